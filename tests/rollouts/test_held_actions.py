"""Held actions, against the same steps taken one at a time."""

import copy
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch

import a3c
from a3c.algos.returns import advantages_of
from a3c.envs.batch import EnvBatch
from a3c.errors import UsageError
from a3c.rollouts.collector import Collector
from a3c.rollouts.held_actions import HeldActions
from a3c.runs import checkpoint
from tests.helpers import built, events, train, train_briefly


@pytest.mark.parametrize("env", ["CartPole-v1", "Breakout-v5"])
def test_a_held_action_is_its_single_steps(env):
    _, factory, spaces, _ = built(env, max_episode_length=17 if env == "CartPole-v1" else 70)
    together = EnvBatch(factory, spaces, range(3))
    alone = [EnvBatch(factory, spaces, [seed]) for seed in range(3)]
    rng, cut_short, finals = np.random.default_rng(0), 0, 0
    for _ in range(150):
        actions, repeats = rng.integers(2, size=(3, 1)), rng.choice([1, 3], size=3)
        step = HeldActions(together, 3).step(np.c_[actions, repeats > 1])
        scores = []
        for row, one in enumerate(alone):
            singles = [one.step(actions[[row]])]
            while len(singles) < repeats[row] and not singles[-1].done[0]:
                singles.append(one.step(actions[[row]]))
            last = singles[-1]
            assert step.durations[row] == len(singles)
            assert step.rewards[row] == sum(each.rewards[0] for each in singles)
            assert (step.done[row], step.truncated[row]) == (last.done[0], last.truncated[0])
            assert np.array_equal(step.observations[0][row], last.observations[0][0])
            assert (row in step.final_rows) == bool(last.final_rows)
            if last.final_rows:
                final = step.final_observations[0][step.final_rows.index(row)]
                assert np.array_equal(final, last.final_observations[0][0])
                finals += 1
            scores += [(episode.score, episode.length) for episode in last.episodes]
            cut_short += len(singles) < repeats[row]
        assert sorted(scores) == sorted((episode.score, episode.length) for episode in step.episodes)
    assert cut_short and finals


def test_a_held_action_is_discounted_for_all_its_steps():
    settings, factory, spaces, policy = built(
        "Endless-v0", training=True, action_repeat=3, normalize_rewards=False, num_steps=6
    )
    collector = Collector(
        HeldActions(EnvBatch(factory, spaces, range(4)), 3), policy, settings, np.random.default_rng(0), lambda: None
    )
    rollout = collector.collect(None)
    durations = np.where(rollout.actions[..., 1], 3, 1)
    assert set(durations.flat) == {1, 3}
    assert collector.extra_steps == durations.sum() - 24
    starts = durations.cumsum(0) - durations
    expected = (0.9**starts * durations).sum(0) + 0.9 ** durations.sum(0) * rollout.next_value
    returns = advantages_of(rollout, 0.9, 1)[0] + rollout.values[0].detach()
    assert returns.numpy() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("repeat", [2, 3])
def test_in_play_the_memory_takes_in_the_steps_that_it_would_in_training(repeat):
    torch.manual_seed(0)
    playing = built("CartPole-v1", action_repeat=repeat, memory="lstm")[-1]
    torch.nn.init.normal_(playing.repeat.weight)
    playing.repeat.weight.data[1] -= playing.repeat.weight.data[1].mean()
    playing.repeat.weight.data[0] = 0
    training = copy.deepcopy(playing)
    training.for_training()
    observations, first = torch.randn(60, 3, 4) * 3, torch.rand(60, 3) < 0.1
    logits, _, final_state = playing.heads([observations], playing.initial_state(3), first)

    decisions = 0
    for row in range(3):
        memory, next_decision = training.initial_state(1), 0
        for t in range(60):
            expected, _, after = training.heads([observations[t, row][None, None]], memory, first[t, row][None, None])
            assert torch.allclose(logits[t, row], expected[0, 0, :2], atol=1e-6)
            if t == next_decision or first[t, row]:
                memory, next_decision = after, t + (repeat if expected[0, 0, 3] > expected[0, 0, 2] else 1)
                decisions += 1
        assert torch.allclose(final_state[row, :-1], memory[0], atol=1e-6)
    assert 180 / repeat + 20 < decisions < 160  # some actions were held, and some were not


@pytest.mark.parametrize(("bonus", "score"), [(0, 1), (5, 0.5)])
def test_an_action_is_held_unless_that_costs_more_than_the_bonus(bonus, score):
    """To hold Detour's first action loses half of the games."""
    train("Detour-v0", run="held", action_repeat=2, repeat_bonus=bonus, steps="20k", num_steps=4, lr=1e-2)
    returns = [episode["return"] for episode in events("held", "episode")]
    assert np.mean(returns[-1000:]) == pytest.approx(score, abs=0.1)


def test_the_budget_counts_the_held_steps():
    train("CartPole-v1", run="held", action_repeat=4, steps=3000, envs_per_worker=1, num_steps=4)
    assert 2800 < sum(each["length"] for each in events("held", "episode")) <= events("held", "end")[0]["steps"] < 3016


def test_a_saved_model_acts_for_one_step_and_serves_other_algorithms():
    train_briefly(run="held", action_repeat=2)
    weights = checkpoint.load(Path("modeldata/held/last.pt")).weights
    env = gymnasium.make("CartPole-v1")
    assert env.action_space.contains(a3c.load("modeldata/held/last.pt").act(env.reset(seed=0)[0]))
    for run, given in {"same": {}, "ppo": {"algo": "ppo"}, "single": {"action_repeat": 1}}.items():
        train_briefly(run=run, load="held", lr=1e-12, **given)
        loaded = checkpoint.load(Path("modeldata", run, "last.pt")).weights
        assert ("repeat.weight" in loaded) == (run == "same")
        assert torch.allclose(loaded["actor.weight"], weights["actor.weight"], atol=1e-6)


@pytest.mark.parametrize(
    ("env", "given", "message"),
    [
        ("Pendulum-v1", {"action_repeat": 2}, "discrete actions"),
        ("CartPole-v1", {"action_repeat": 2, "algo": "a2c"}, "only for a3c"),
        ("Pendulum-v1", {"log_barrier": 0.1}, "log_barrier needs one agent, with discrete actions"),
        ("CartPole-v1", {"repeat_bonus": 0.1}, "without an action_repeat"),
    ],
)
def test_what_cannot_hold_actions_is_refused(env, given, message):
    with pytest.raises(UsageError, match=message):
        train_briefly(env, **given)


@pytest.mark.parametrize(
    ("given", "expected"),
    [({}, 2), ({"algo": "a2c"}, 1), ({"algo": "a3c.algos.a3c:A3C"}, 2), ({"env_kwargs": {"continuous": True}}, 1)],
)
def test_atari_holds_actions_by_default_only_where_that_fits(given, expected):
    result = train_briefly("Breakout-v5", max_episode_length=10, **given)
    assert checkpoint.load(result.last).settings.action_repeat == expected
