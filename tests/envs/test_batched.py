"""A batched simulator gives the learner what the same environments give one by one."""

import functools
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorWrapper

import a3c
from a3c.algos.a3c import A3C
from a3c.algos.dqn import DQN
from a3c.algos.returns import advantages_of
from a3c.config.algorithms import ALGORITHMS
from a3c.envs import masks
from a3c.envs.batches import batch_class
from a3c.envs.factory import EnvFactory
from a3c.envs.probe import probe
from a3c.runs import checkpoint
from tests.helpers import SMALL, command, events, settings_for, summary
from tests.simulators import Lamps, ManyLamps, Walk

MANY = "tests.simulators:ManyLamps-v0"


def batch_of(source, seeds, **given):
    function = None if isinstance(source, str) else source
    factory, spaces, *_ = probe(EnvFactory.of(settings_for("function/f" if function else source, **given), function))
    return batch_class(factory)(factory, spaces, seeds, keep_final=True, capped=True), spaces


def episodes_by_row(source, **given):
    """For each row, its real steps. An action is the first legal one."""
    envs, spaces = batch_of(source, [5, 17, 3], log_info=["reached"], **given)
    rows = [[] for _ in range(len(envs))]
    while min(map(len, rows)) < 40:
        before = envs.observations()
        step = envs.step(masks.among(before, spaces).argmax(1)[:, None])
        for row in np.flatnonzero(np.broadcast_to(step.durations, len(rows))):
            finals = [part[step.final_rows.index(row)] for part in step.final_observations if row in step.final_rows]
            ended = [
                (each.score, each.length, each.truncated, each.info) for each in step.episodes if each.env_index == row
            ]
            seen = [part[row].tolist() for part in before]
            flags = step.done[row], step.truncated[row]
            rows[row].append((seen, step.rewards[row], *flags, [each.tolist() for each in finals[:2]], ended))
    envs.close()
    return [steps[:40] for steps in rows]


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize(
    ("kind", "source", "given"),
    [
        (SyncVectorEnv, "info", {}),
        (SyncVectorEnv, "method", {"max_episode_length": 3}),
        (AsyncVectorEnv, "info", {"max_episode_length": 3}),
        ("wrapped", "info", {}),
        ("wrapped", "method", {}),
    ],
)
def test_every_mode_gives_the_episodes_of_single_environments(mode, kind, source, given):
    single = functools.partial(Walk, source)

    def batched(num_envs):
        if kind == "wrapped":  # it may not pass a reset of single rows on, so they idle
            return VectorWrapper(SyncVectorEnv([single] * num_envs, autoreset_mode=mode, copy=False))
        return kind([single] * num_envs, autoreset_mode=mode)

    expected = episodes_by_row(single, **given)
    assert {step[2:4] for step in expected[0]} == {(False, False), (True, False), (True, True)}
    assert episodes_by_row(batched, **given) == expected


def test_an_idle_step_is_not_counted_and_teaches_nothing():
    seen = []

    class Watching(A3C):
        def update(self, rollout, store):
            seen.append((rollout.is_idle, advantages_of(rollout, store.gamma, 0.9).numpy()))
            return super().update(rollout, store)

    class Replaying(DQN):
        def learn(self, batch, store):
            seen.append(batch.rewards)
            return super().learn(batch, store)

    result = a3c.train(MANY, algo=Watching, workers=0, steps=600, envs_per_worker=8)
    is_idle, advantages = map(np.concatenate, zip(*seen, strict=True))
    assert is_idle.mean() > 0.15
    assert result.steps == np.count_nonzero(~is_idle)
    assert np.abs(advantages[is_idle]).max() < 1e-6 < np.abs(advantages[~is_idle]).min()

    class Paid(ManyLamps):
        def step(self, actions):
            was_over = self.left == 0
            observations, _, *rest = super().step(actions)
            return observations, 1.0 * ~was_over, *rest

    seen.clear()
    a3c.train(Paid, algo=Replaying, workers=0, steps=400, return_steps=1)
    assert torch.cat(seen).min() == 1


@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
def test_it_is_learned(mode):
    assert a3c.train(MANY, env_kwargs={"mode": mode}, workers=0, seed=0, steps=8000, gamma=0.5).final_score == 0


@pytest.mark.parametrize("algo", [name for name in ALGORITHMS if name != "gail"])
def test_every_algorithm_takes_one(algo):
    arguments = {"continuous": "Discrete" not in ALGORITHMS[algo].actions}
    result = a3c.train(MANY, algo=algo, env_kwargs=arguments, workers=0, steps=300, net_arch=8, eval_episodes=5)
    (final,) = events(result.run, "eval", final=True)
    assert len(final["lengths"]) == 5
    assert set(final["lengths"]) <= {2, 3, 4}


@pytest.mark.slow
def test_the_commands_work_as_for_a_single_environment():
    flags = ["--algo", "ppo", "--workers", "2", "--log-info", "lit", "--json"]
    first = summary(command("main", "--env", MANY, "-n", "3k", *flags))
    assert summary(command("main", "--resume", "-n", "6k", "--json"))["steps"] > first["steps"]
    assert {event["info"]["lit"] for event in events(first["run"], "episode")} == {0, 1, 2}
    played = summary(command("play", "--episodes", "9", "--record", "d.npz", "--video", "v.gif", "--json"))
    assert len(np.load("d.npz")["actions"]) == sum(played["lengths"])
    assert Path("v.gif").exists()
    assert summary(command("main", "--env", MANY, "--algo", "gail", "--demonstrations", "d.npz", "-n", "1k", "--json"))
    assert command("export", first["run"], "-o", "m.onnx").returncode == 0

    agent = a3c.load(first["last"], gym_packages=["tests.simulators"])
    env = agent.make_env()
    assert env.step(agent.act(env.reset(seed=0)[0]))[0].shape == (3,)


def test_the_number_of_rows_follows_their_cost_and_the_budget():
    def rows(env, **given):
        result = a3c.train(env, workers=0, callback=lambda event: False, eval_episodes=1, **given)
        return checkpoint.load(result.last).settings.envs_per_worker

    cartpoles = functools.partial(gymnasium.make_vec, "CartPole-v1")
    assert rows(cartpoles) == 96
    assert rows(cartpoles, steps=320_000) == 40
    assert rows(functools.partial(gymnasium.make_vec, "Acrobot-v1")) == 16
    assert rows(lambda: ManyLamps(5)) == rows(ManyLamps(5)) == 5


@pytest.mark.parametrize(
    ("env", "given", "cause"),
    [
        (MANY, {"env_kwargs": {"mode": "SameStep", "declared": "NextStep"}}, "autoreset_mode"),
        (MANY, {"max_episode_length": 2}, "reset single rows"),
        (MANY, {"frame_stack": 2}, "not for batched"),
        (MANY, {"env_wrapper": ["gymnasium.wrappers.FlattenObservation"]}, "wraps single environments"),
        (MANY, {"env_wrapper": ["gymnasium.wrappers.vector.NormalizeObservation"]}, "normalize_observations"),
        (lambda: ManyLamps(5), {"envs_per_worker": 8}, "has 5 rows"),
        (lambda: SyncVectorEnv([lambda env=Lamps(): env] * 2), {}, "one object"),  # noqa: B008
    ],
)
def test_what_cannot_work_is_refused(env, given, cause):
    with pytest.raises(a3c.UsageError, match=cause):
        a3c.train(env, workers=0, steps=100, **given)


def test_envpool_takes_seeds_and_limits():
    pytest.importorskip("envpool")

    def starts(seed):
        return batch_of("envpool:Acrobot-v1", [seed, 0])[0].observations()[0].tolist()

    assert starts(1) == starts(1) != starts(2)
    result = a3c.train("envpool:acrobot-v1", workers=0, steps=200, max_episode_length=7, **SMALL)
    assert result.env == "envpool:Acrobot-v1"
    assert {(event["length"], event["return"]) for event in events(result.run, "episode")} == {(7, -7)}
    assert summary(command("play", "--episodes", "2", "--json"))["lengths"] == [7, 7]
