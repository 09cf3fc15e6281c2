"""Pairings that make no sense, and demonstrations that do not fit."""

from pathlib import Path

import numpy as np
import pytest

from a3c.config.algorithms import ALGORITHMS, applies
from a3c.config.files import read_mapping, shipped
from a3c.config.spellings import parse_layer
from a3c.envs import demonstrations
from a3c.errors import UsageError
from tests.helpers import built, command, summary, train


@pytest.mark.parametrize(
    ("env", "flags", "message"),
    [
        ("Pendulum-v1", {"algo": "dqn"}, "dqn cannot take the continuous actions.*ppo, trpo, acktr, ddpg, td3, sac"),
        ("Pong-v5", {"algo": "sac"}, "sac cannot take the Discrete actions.*acer, dqn"),
        ("CartPole-v1", {"algo": "trpo", "memory": "lstm"}, "memory. These can: a3c, a2c, ppo, acer, gail"),
        ("Pong-v5", {"algo": "dqn", "preset": "classic"}, "cannot train a network with memory"),
        ("CartPole-v1", {"clip_range": 0.1}, "clip_range has no meaning for a3c, only for ppo, gail"),
        ("Pendulum-v1", {"algo": "sac", "tau": 0.02}, "Did you mean target_rate"),
        ("Pendulum-v1", {"algo": "sac", "train_freq": 4}, "updates_per_step"),
        ("CartPole-v1", {"algo": "ppo2"}, "Did you mean ppo"),
        ("Pong-v5", {"algo": "dqn", "buffer_size": "1G"}, r"needs about [\d,.]+ GB of memory.*--buffer-size"),
        ("Pong-v5", {"algo": "acer", "buffer_size": "1G"}, "GB of memory"),
        ("CartPole-v1", {"algo": "dqn", "buffer_size": 10}, "buffer_size must be at least"),
        ("CartPole-v1", {"algo": "dqn", "hindsight": 0.8}, "needs a goal environment"),
        ("BitFlip-v0", {"algo": "dqn", "return_steps": 3}, "single raw rewards"),
        ("CartPole-v1", {"algo": "gail"}, "play --record"),
        ("CartPole-v1", {"algo": "gail", "demonstrations": "absent.npz"}, "Cannot read absent.npz"),
    ],
)
def test_it_is_refused_before_anything_is_written(env, flags, message):
    with pytest.raises(UsageError, match=message):
        train(env, **flags)
    assert not list(Path().iterdir())


@pytest.mark.parametrize("algo", ALGORITHMS)
def test_shipped_settings_are_all_read(algo):
    for file in set(ALGORITHMS[algo].files) - {"textbook.yml", "entropy.yml"}:  # those two also turn A3C's off
        for section in read_mapping(shipped("settings") / file).values():
            assert [name for name in parse_layer(section) if not applies(name, algo)] == []


@pytest.mark.slow
def test_what_play_records_is_read_back_and_anything_else_is_refused():
    played = summary(command("play", "--env", "Acrobot-v1", "--episodes", 2, "--record", "shown.npz", "--json"))
    spaces = built("Acrobot-v1")[2]
    shown = demonstrations.read(Path("shown.npz"), "Acrobot-v1", spaces)
    assert shown.observations[0].shape == (sum(played["lengths"]), 6) and len(np.unique(shown.actions)) > 1

    arrays, whole = dict(np.load("shown.npz")), Path("shown.npz").read_bytes()
    for change, message in [
        ({"env": "Pendulum-v1"}, "was recorded on Pendulum-v1"),
        ({"version": 2}, "newer format 2"),
        ({"format": "other"}, "not a file that play"),
        ({"actions": arrays["actions"] + 1}, "actions that Acrobot-v1 does not have"),
        ({"actions": arrays["actions"][1:]}, "does not fit"),
        ({"observation": arrays["observation"] * np.nan}, "NaN"),
        ({"actions": np.array([print], object)}, "damaged"),
    ]:
        np.savez("bad.npz", **arrays | change)
        with pytest.raises(UsageError, match=message):
            demonstrations.read(Path("bad.npz"), "Acrobot-v1", spaces)
    for length in np.random.default_rng(0).integers(len(whole), size=20):
        Path("bad.npz").write_bytes(whole[:length])
        with pytest.raises(UsageError, match="damaged"):
            demonstrations.read(Path("bad.npz"), "Acrobot-v1", spaces)
