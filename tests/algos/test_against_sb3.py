"""With `--dialect zoo`, updates from the same weights and the same batch are those of Stable-Baselines3 itself."""

import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.env_util import make_atari_env, make_vec_env
from stable_baselines3.common.sb2_compat.rmsprop_tf_like import RMSpropTFLike
from stable_baselines3.common.vec_env import VecFrameStack

from a3c import algos
from a3c.envs.batch import EnvBatch
from a3c.envs.factory import EnvFactory, Task
from a3c.envs.probe import probe
from a3c.optim.shared_model import SharedModel
from a3c.replay.buffer import Batch
from a3c.rollouts.collector import Collector
from a3c.rollouts.rollout import Rollout
from a3c.runtime.counters import SharedCounters
from a3c.runtime.store import SharedStore
from tests.helpers import zoo_settings

ATARI = {
    "policy": "CnnPolicy",
    "frame_stack": 4,
    "env_wrapper": ["stable_baselines3.common.atari_wrappers.AtariWrapper"],
}
PONG = "PongNoFrameskip-v4"
NAMES = {  # how the names of their weights begin, and ours
    "features_extractor.cnn.": "encoders.0.convolutions.",
    "features_extractor.linear.": "encoders.0.dense.",
    "mlp_extractor.policy_net.": "actor_mlp.dense.",
    "mlp_extractor.value_net.": "critic_network.mlp.dense.",
    "q_net.4.": "actor.",
    "q_net.": "encoders.0.dense.",
    "action_net.": "actor.",
    "value_net.": "critic_network.output.",
}


class Ours:
    """Our algorithm for an entry, on the real store and optimizer, with the weights of their `network`."""

    def __init__(self, algo, env, entry, network):
        settings = zoo_settings(algo, env, entry, workers=0, precision="float32")
        factory = EnvFactory.of(settings)
        spaces = probe(factory).spaces
        self.model = SharedModel.of(algos.create_policy(settings, spaces), settings)
        self.policy = algos.create_policy(settings, spaces)
        self.store = SharedStore(self.model, self.policy, settings, SharedCounters(SharedCounters.cells(1, 0, 0)))
        self.algorithm = algos.algorithm_class(algo)(settings, self.policy, Task(spaces, factory.make))
        self._network = network
        self.start = {name: weight.clone() for name, weight in self.theirs().items()}
        assert self.start.keys() == self.model.named()[0].keys()
        self.model.restore(self.start)
        self.store.pull()

    def theirs(self):
        """Their weights, under our names. They count activations among their layers."""
        weights = {}
        for name, weight in self._network.named_parameters():
            if name == "log_std":
                weights["sde.log_std" if weight.dim() == 2 else "log_deviation"] = weight.detach()
                continue
            prefix = next(each for each in NAMES if name.startswith(each))
            *index, kind = name.removeprefix(prefix).split(".")
            weights[NAMES[prefix] + "".join(f"{int(each) // 2}." for each in index) + kind] = weight.detach()
        return weights

    def assert_moved_alike(self):
        ours, theirs = (
            torch.cat([(weights[name] - start).flatten() for name, start in self.start.items()])
            for weights in (self.model.named()[0], self.theirs())
        )
        assert (ours - theirs).norm() < 0.01 * theirs.norm()


@pytest.fixture
def losses(monkeypatch):
    """Every loss that is differentiated, by either side."""
    seen = []
    backward = torch.Tensor.backward

    def recording(loss, *arguments, **keywords):
        seen.append(loss.item())
        backward(loss, *arguments, **keywords)

    monkeypatch.setattr(torch.Tensor, "backward", recording)
    return seen


def assert_halves_agree(losses, updates):
    assert len(losses) == 2 * updates
    assert losses[updates:] == pytest.approx(losses[:updates], rel=1e-4, abs=1e-5)


def rollout_of(model, ours):
    """What they have just played, as our collector would hold it."""
    buffer = model.rollout_buffer
    observations = torch.tensor(buffer.observations)
    observations = observations.permute(0, 1, 3, 4, 2) if observations.dim() == 5 else observations
    first = torch.tensor(buffer.episode_starts).bool()
    done = np.vstack((buffer.episode_starts[1:], model._last_episode_starts)).astype(bool)
    actions = torch.tensor(buffer.actions)
    if hasattr(model.action_space, "high"):
        actions = actions / torch.tensor(model.action_space.high)
    state = ours.policy.initial_state(first.shape[1])
    with torch.no_grad():
        distribution, values, _ = ours.policy([observations], state, first)
        next_value = model.policy.predict_values(torch.tensor(model._last_obs))[:, 0].numpy()
    actions = actions if hasattr(model.action_space, "high") else actions.long()
    cut = np.zeros_like(done)
    return Rollout(
        (observations,), state, first, actions, buffer.rewards, done, cut, cut * 0.0, next_value, distribution, values
    )


@pytest.mark.parametrize(
    ("algo", "env", "entry"),
    [
        ("a2c", "CartPole-v1", {}),
        ("a2c", "CartPole-v1", {"normalize_advantage": True, "vf_coef": 0.4, "ent_coef": 0.02, "gae_lambda": 0.9}),
        ("a2c", "MountainCarContinuous-v0", {"use_sde": True, "use_rms_prop": False, "ent_coef": 0.01}),
        ("a2c", PONG, {"vf_coef": 0.25, "ent_coef": 0.01}),
        ("ppo", "CartPole-v1", {"batch_size": 96, "n_epochs": 5, "ent_coef": 0.01, "learning_rate": 0.01}),
        ("ppo", "Pendulum-v1", {"batch_size": 96, "n_epochs": 5, "clip_range": 0.1, "learning_rate": 0.003}),
        ("ppo", "CartPole-v1", {"batch_size": 96, "n_epochs": 50, "target_kl": 0.01, "learning_rate": 0.003}),
    ],
)
def test_a2c_and_ppo_have_the_same_losses_and_take_the_same_steps(algo, env, entry, losses):
    entry = {"n_steps": 4 if env == PONG else 32} | entry
    if env == PONG:
        optimizer = {"optimizer_class": RMSpropTFLike, "optimizer_kwargs": {"eps": 1e-5}}
        model = sb3.A2C("CnnPolicy", VecFrameStack(make_atari_env(env, 3), 4), seed=0, policy_kwargs=optimizer, **entry)
        entry |= ATARI | {"policy_kwargs": "dict(optimizer_class=RMSpropTFLike, optimizer_kwargs=dict(eps=1e-5))"}
    else:
        model = getattr(sb3, algo.upper())("MlpPolicy", make_vec_env(env, 3), seed=0, **entry)
    ours = Ours(algo, env, entry | {"n_envs": 3}, model.policy)
    _, callback = model._setup_learn(10_000)
    model.collect_rollouts(model.env, callback, model.rollout_buffer, model.n_steps)
    rollout = rollout_of(model, ours)

    model.train()
    updates = len(losses)
    ours.algorithm.update(rollout, ours.store)

    assert 1 < updates < 50 if "target_kl" in entry else updates == entry.get("n_epochs", 1)
    assert_halves_agree(losses, updates)
    ours.assert_moved_alike()


def test_ppo_keeps_in_step_through_play_time_limits_and_shuffled_minibatches(monkeypatch):
    """Our collector plays their actions in equally seeded environments, and both sides draw the same minibatches."""
    env, limit = "LunarLander-v3", {"max_episode_steps": 90}
    entry = {"n_steps": 128, "batch_size": 64, "gae_lambda": 0.98, "gamma": 0.999, "n_epochs": 4, "ent_coef": 0.01}
    model = sb3.PPO("MlpPolicy", make_vec_env(env, 4, env_kwargs=limit), seed=0, **entry)
    ours = Ours("ppo", env, entry | {"n_envs": 4, "env_kwargs": limit}, model.policy)
    settings = ours.algorithm.settings
    factory = EnvFactory.of(settings)
    envs = EnvBatch(factory, probe(factory).spaces, range(4))
    collector = Collector(envs, ours.policy, settings, np.random.default_rng(0), lambda: None)
    order = np.random.default_rng(0).permutation(512)  # theirs counts by environment, and ours by time
    monkeypatch.setattr(np.random, "permutation", lambda count: order)
    monkeypatch.setattr(torch, "randperm", lambda count: torch.tensor(order % 128 * 4 + order // 128))
    _, callback = model._setup_learn(10_000)
    for _ in range(3):
        model.collect_rollouts(model.env, callback, model.rollout_buffer, model.n_steps)
        actions = model.rollout_buffer.actions.astype(np.int64)
        collector.explorer.act = lambda distribution, first, step, actions=actions: actions[step][None]
        with torch.no_grad():
            rollout = collector.collect(ours.store)
        assert rollout.truncated.any()
        model.train()
        ours.algorithm.update(rollout, ours.store)
        ours.assert_moved_alike()


def test_dqn_has_the_same_losses_and_takes_the_same_steps(losses, monkeypatch):
    model = sb3.DQN("MlpPolicy", "CartPole-v1", seed=0, learning_starts=1000, learning_rate=0.01).learn(300)
    ours = Ours("dqn", "CartPole-v1", {"learning_rate": 0.01}, model.q_net)
    ours.algorithm.target.polyak_update(1.0)
    sample = model.replay_buffer.sample(64)
    sample.rewards.uniform_(-3, 3)  # on both sides of the Huber loss's bend
    monkeypatch.setattr(model.replay_buffer, "sample", lambda *_, **__: sample)
    discounts = 0.99 * (1 - sample.dones[:, 0])
    batch = Batch(
        [sample.observations],
        sample.actions,
        sample.rewards[:, 0],
        [sample.next_observations],
        discounts,
        torch.ones(64),
        np.zeros(64, int),
    )

    model.train(gradient_steps=5)
    for _ in range(5):
        ours.algorithm.updates += 1
        ours.algorithm.learn(batch, ours.store)

    assert sample.dones.any()
    assert_halves_agree(losses, 5)
    ours.assert_moved_alike()


@pytest.mark.parametrize("env", ["BreakoutNoFrameskip-v4", "MsPacmanNoFrameskip-v4"])
def test_atari_frames_are_the_same_bytes_through_lost_lives(env):
    theirs = VecFrameStack(make_atari_env(env, 1, wrapper_kwargs={"noop_max": 0, "clip_reward": False}), 4)
    wrapper = {ATARI["env_wrapper"][0]: {"noop_max": 0}}
    ours = EnvFactory.of(zoo_settings("ppo", env, ATARI | {"env_wrapper": [wrapper]})).make(seed=0)
    assert np.array_equal(ours.reset(seed=0)[0], theirs.reset()[0])
    lost = 0
    for action in np.random.default_rng(0).integers(4, size=1000):
        observations, rewards, dones, _ = theirs.step([action])
        observation, reward, _, _, info = ours.step(action)
        assert np.array_equal(observation, observations[0])
        assert (reward, "life_lost" in info) == (rewards[0], dones[0])
        if (lost := lost + dones[0]) == 2:
            break
    assert lost == 2
