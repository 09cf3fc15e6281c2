"""Using an agent in a loop of one's own: `policy`, `act_batch` and `AtariFrames`."""

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.vector import SyncVectorEnv

import a3c
from a3c.envs.factory import EnvFactory
from a3c.envs.ids import kind_of
from a3c.wrappers import AtariFrames
from tests.helpers import settings_for, train_briefly, with_sprite
from tests.toys import Endless


class Nested(Endless):
    def __init__(self):
        super().__init__()
        steer = gymnasium.spaces.Tuple((gymnasium.spaces.Discrete(3, start=1), gymnasium.spaces.Box(0, 2, (2,))))
        self.action_space = gymnasium.spaces.Dict(steer=steer)


def test_the_policy_is_the_module_that_acts():
    agent = a3c.load("CartPole-v1")
    assert isinstance(agent.policy, torch.nn.Module) and agent.atari_frames is None
    agent.policy.requires_grad_(True)
    for action in (0, 1):
        agent.policy.actor.bias.data[action] += 1000 * (action + 1)
        assert agent.step(np.zeros(4)).action == action


def test_a_batch_acts_as_separate_agents_do():
    agent, *alone = (a3c.load("CartPoleNoVel-v1") for _ in range(4))
    rng = np.random.default_rng(0)
    taken = []
    for step in range(60):
        observations = rng.normal(0, 0.02, (3, 2)).astype(np.float32)
        starts = rng.random(3) < 0.1
        for index in np.flatnonzero(starts):
            alone[index].reset()
        agent.act(observations[0])  # its memory is another
        taken.append(agent.act_batch(list(observations) if step % 2 else observations, starts, deterministic=True))
        assert taken[-1].tolist() == [
            each.act(x, deterministic=True) for each, x in zip(alone, observations, strict=True)
        ]
    assert 0.2 < np.mean(taken) < 0.8

    with pytest.raises(a3c.UsageError, match="had 3 environments, not 2"):
        agent.act_batch(observations[:2], [False, True])
    with pytest.raises(a3c.UsageError, match="each of 3 observations"):
        agent.act_batch(observations, [False])
    with pytest.raises(a3c.UsageError, match="at least one"):
        agent.act_batch([], [])
    assert agent.act_batch(observations[:2], [True, True]).shape == (2,)


def test_nested_observations_and_actions_suit_a_vector_environment():
    agent = a3c.load(train_briefly("Answer-v0", steps=8, env_kwargs={"sees": "nested", "does": "box"}).best)
    envs = SyncVectorEnv([agent.make_env] * 3)
    actions = agent.act_batch(envs.reset(seed=0)[0], [True] * 3, deterministic=True)
    listed = [env.reset(seed=seed)[0] for seed, env in enumerate(envs.envs)]
    assert np.array_equal(agent.act_batch(listed, [True] * 3, deterministic=True), actions)
    assert actions in envs.action_space and len(np.unique(actions, axis=0)) == 2

    agent = a3c.load(a3c.train(Nested, workers=0, steps=8, max_episode_length=2, quiet=True).best)
    envs = SyncVectorEnv([Nested] * 2)
    assert agent.act_batch(envs.reset()[0], [True, True]) in envs.action_space


def test_each_environment_has_its_own_mask():
    agent = a3c.load(train_briefly("Taxi-v4", steps=8, max_episode_length=3).best)
    masks = np.eye(6, dtype=np.int8)[[5, 0, 3]]
    assert agent.act_batch([1, 2, 3], [True] * 3, deterministic=False, action_masks=masks).tolist() == [5, 0, 3]
    with pytest.raises(a3c.UsageError, match="each of 3 observations"):
        agent.act_batch([1, 2, 3], [True] * 3, action_masks=masks[:2])
    with pytest.warns(UserWarning, match="pass action_masks"):
        agent.act_batch([1], [True])


@pytest.mark.parametrize(
    ("env", "given"),
    [
        ("ALE/Breakout-v5", {}),
        ("ALE/MsPacman-v5", {"crop": None, "frame_stack": 3, "env_kwargs": {"mode": 1}}),
        ("Breakout-v0", {"preset": "large", "count_lives": False}),
        ("Breakout-v0", {"preset": "classic"}),
        ("BreakoutNoFrameskip-v4", {"preset": "classic", "env_kwargs": {"classic_frames": "area"}}),
    ],
)
@pytest.mark.slow
def test_atari_frames_are_the_bytes_of_training(env, given):
    settings = with_sprite(settings_for(env, **given))
    training = EnvFactory.of(settings).make(3)
    kind = kind_of(settings.env)
    wrapped = AtariFrames(gymnasium.make(env, **kind.gymnasium_kwargs(settings)), **kind.frame_keywords(settings))
    assert wrapped.observation_space == training.observation_space
    lives_lost = 0
    for seed in (3, None):
        assert wrapped.reset(seed=seed)[0].tobytes() == training.reset(seed=seed)[0].tobytes()
        for action in np.random.default_rng(0).integers(4, size=70):
            ours, theirs = training.step(action), wrapped.step(action)
            assert ours[0].tobytes() == theirs[0].tobytes() and ours[1:4] == theirs[1:4]
            assert ours[4].get("life_lost") == theirs[4].get("life_lost")
            lives_lost += "life_lost" in ours[4]
    assert bool(lives_lost) == ("Breakout" in env and settings.count_lives)


def test_atari_frames_default_to_those_of_a_new_run_and_refuse_mistakes():
    env = gymnasium.make("ALE/MsPacman-v5")
    assert AtariFrames(env).observation_space == EnvFactory.of(settings_for("MsPacman-v5")).make().observation_space
    both = [AtariFrames(gymnasium.make("ALE/Pong-v5"), **keywords) for keywords in ({}, {"player_sprite": None})]
    _, (centred, plain) = [each.reset(seed=1) for each in both], [each.step(0)[0] for each in both]
    assert centred.shape == plain.shape and (centred != plain).any()
    centred_hues, plain_hues = centred[..., -1], plain[..., -1]  # which have no marked edges
    assert (centred_hues != plain_hues).any() and (np.sort(centred_hues, None) == np.sort(plain_hues, None)).all()
    assert AtariFrames(env, frame_stack=4).spec.additional_wrappers[-1].kwargs["frame_stack"] == 4
    for keywords, message in [
        ({"colour": True}, "Did you mean color"),
        ({"frame_stack": 0}, "frame_stack is 0"),
        ({"classic_frames": "area"}, "is for --preset classic"),
    ]:
        with pytest.raises(a3c.UsageError, match=message):
            AtariFrames(env, **keywords)
    with pytest.raises(a3c.UsageError, match="needs an Atari game"):
        AtariFrames(gymnasium.make("Blackjack-v1"))
