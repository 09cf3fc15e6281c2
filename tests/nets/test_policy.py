from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from a3c.errors import UsageError
from a3c.models import loading
from a3c.nets.running_stats import RunningMeanStd, batch_moments
from a3c.runs import checkpoint
from tests.helpers import built, command, summary, train


@pytest.mark.parametrize("memory", ["lstm", "gru"])
def test_gradients_flow_through_time_but_not_across_episodes(memory):
    policy = built("CartPole-v1", memory=memory)[3]
    observations, first = torch.randn(6, 2, 4, requires_grad=True), torch.zeros(6, 2, dtype=torch.bool)
    first[3, 1] = True
    policy([observations], policy.initial_state(2), first)[1][-1].sum().backward()
    assert observations.grad.any(-1).T.tolist() == [[True] * 6, [False] * 3 + [True] * 3]


@pytest.mark.parametrize("preset", ["fast", "large"])
@pytest.mark.parametrize("env", ["Breakout-v5", "MsPacman-v5", "Qbert-v5", "Freeway-v5", "Adventure-v5"])
def test_every_pixel_reaches_the_network(env, preset):
    _, _, spaces, policy = built(env, preset=preset, activation="tanh", hidden_size=4, net_arch=8)
    picture = torch.randn(1, *spaces.parts()[0].shape, requires_grad=True)
    policy.encoders[0](picture)[0, 0].backward()
    assert picture.grad.abs().sum(-1).all()


def test_pooled_features_do_not_depend_on_where_a_pattern_is():
    _, _, spaces, policy = built("Pong-v5", normalize_observations=False)
    encoder = policy.encoders[0]
    nn.init.zeros_(encoder.dense[0].weight)
    pictures = torch.zeros(3, *spaces.parts()[0].shape)
    pictures[0, 20:24, 20:24] = pictures[1, 36:40, 52:56] = pictures[2, 20:22, 20:30] = 1
    here, elsewhere, other = encoder(pictures)
    torch.testing.assert_close(here, elsewhere)
    assert (here - other).abs().max() > 0.1


def test_running_moments_match_the_whole_sample():
    moments, sample = RunningMeanStd((3,)), torch.randn(40, 16, 3) * 5 + torch.arange(40.0).view(40, 1, 1)
    for batch in sample:
        moments.merge(*batch_moments(batch))
    torch.testing.assert_close(moments.mean, sample.mean((0, 1)))
    torch.testing.assert_close(moments.variance, sample.var((0, 1), correction=0))


def classic_layers(actions):
    return nn.ModuleDict(
        {
            "conv1": nn.Conv2d(1, 32, 5, padding=2),
            "conv2": nn.Conv2d(32, 32, 5, padding=1),
            "conv3": nn.Conv2d(32, 64, 4, padding=1),
            "conv4": nn.Conv2d(64, 64, 3, padding=1),
            "lstm": nn.LSTMCell(1024, 512),
            "critic_linear": nn.Linear(512, 1),
            "actor_linear": nn.Linear(512, actions),
        }
    )


@pytest.mark.slow
def test_a_bare_classic_state_dict_computes_the_same_here():
    layers, frames = classic_layers(6), torch.randn(3, 1, 80, 80)
    torch.save(layers.state_dict(), "Pong-v0.dat", _use_new_zipfile_serialization=False)
    policy = loading.restore_policy(loading.open_model(Path("Pong-v0.dat"), "Pong-v0"))
    distribution, values, _ = policy([frames[..., None]], policy.initial_state(1), torch.zeros(3, 1, dtype=torch.bool))
    state = None
    for t, x in enumerate(frames[:, None]):
        for n in "1234":
            x = F.relu(F.max_pool2d(layers[f"conv{n}"](x), 2, 2))
        state = layers["lstm"](x.view(1, -1), state)
        torch.testing.assert_close(distribution.parameters[t], layers["actor_linear"](state[0]))
        torch.testing.assert_close(values[t], layers["critic_linear"](state[0])[0])

    assert summary(command("play", "Pong-v0.dat", "--env", "Pong-v0", "-n", 5, "--json"))["lengths"] == [5]
    result = train("Pong-v0", load=Path("Pong-v0.dat"), steps=1, max_episode_length=5, lr=1e-9)
    torch.testing.assert_close(checkpoint.load(result.best).weights["encoders.0.conv2.weight"], layers["conv2"].weight)
    with pytest.raises(UsageError, match="add --env"):
        loading.open_model(Path("Pong-v0.dat"), None)
    with pytest.raises(UsageError, match="6 actions, and ALE/MsPacman-v5 has 9"):
        loading.open_model(Path("Pong-v0.dat"), "MsPacman-v5")


def test_the_classic_network_starts_as_defined():
    policy = built("Pong-v5", preset="classic")[3]
    torch.testing.assert_close(policy.actor.weight.norm(dim=1), torch.full((6,), 0.01))
    torch.testing.assert_close(policy.critic.weight.norm(dim=1), torch.ones(1))
    assert not any(value.any() for name, value in policy.named_parameters() if "bias" in name)
