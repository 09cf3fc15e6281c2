"""The replay buffer against a plain list of every step."""

import numpy as np
import pytest
import torch

from a3c.envs.batch import EnvBatch
from a3c.envs.factory import Task
from a3c.replay.buffer import ReplayBuffer
from a3c.replay.priorities import SumTree
from a3c.rollouts.collector import Collector
from tests.helpers import built


def filled(env, rollouts, drop=(), **given):
    """A buffer, and for each environment the steps that went into it. `drop` names rollouts that are lost."""
    settings, factory, spaces, policy = built(
        env, algo="dqn", workers=0, envs_per_worker=2, rescale_rewards=False, **given
    )
    envs = EnvBatch(factory, spaces, [1, 2], keep_final=True)
    policy.explore(0, True)
    collector = Collector(envs, policy, settings, np.random.default_rng(0), lambda: None)
    replay, steps = ReplayBuffer(settings, Task(spaces, envs.envs[0])), [[], []]
    for number in range(rollouts):
        with torch.no_grad():
            rollout = collector.collect(None)
        if number in drop:
            for column in filter(None, steps):
                column[-1]["last"] = True
            continue
        replay.add(rollout)
        for t, b in np.ndindex(rollout.done.shape):
            step = {
                "seen": [part[t, b] for part in rollout.observations],
                "after": [p[t, b] for p in rollout.next_observations],
            }
            step |= {"action": rollout.actions[t, b].item(), "reward": rollout.rewards[t, b]}
            steps[b].append(
                step | {"last": rollout.done[t, b], "terminal": rollout.done[t, b] > rollout.truncated[t, b]}
            )
    return replay, steps


def key(*tensors):
    return b"".join(tensor.numpy().tobytes() for tensor in tensors)


def naive_returns(steps, length, gamma):
    """Every sample that could be drawn, with its age in steps."""
    samples = {}
    for column in steps:
        for start, step in enumerate(column):
            reward = 0
            for count, last in enumerate(column[start : start + length], 1):
                reward += gamma ** (count - 1) * last["reward"]
                if last["last"]:
                    break
            numbers = (step["action"], round(reward, 3), round(gamma**count * (not last["terminal"]), 3))
            samples[key(*step["seen"], *last["after"]), *numbers] = len(column) - start
    return samples


def drawn(replay):
    batch = replay.sample(0)
    for n, action in enumerate(batch.actions):
        pictures = key(*(part[n] for part in batch.observations + batch.next_observations))
        yield pictures, action.item(), round(batch.rewards[n].item(), 3), round(batch.discounts[n].item(), 3)


@pytest.mark.parametrize("length", [1, 3, 7])
@pytest.mark.parametrize("size", [60, 1000])
def test_samples_are_the_naive_n_step_returns(length, size):
    options = {"num_steps": 5, "max_episode_length": 14, "gamma": 0.5, "batch_size": 5000}
    replay, steps = filled("CartPole-v1", 23, drop=[19], return_steps=length, buffer_size=size, **options)
    assert {step["terminal"] for column in steps for step in column if step["last"]} == {True, False}
    expected, found = naive_returns(steps, length, 0.5), set(drawn(replay))
    assert found <= set(expected)
    assert found >= {sample for sample, age in expected.items() if age < 0.4 * size}
    assert max(expected[sample] for sample in found) <= size / 2


@pytest.mark.parametrize(("env", "stack"), [("Breakout-v5", 4), ("MsPacman-v5", 2)])
def test_atari_frames_are_stored_once_and_come_back_exactly(env, stack):
    options = {"num_steps": 8, "max_episode_length": 70, "gamma": 0.5, "batch_size": 400, "net_arch": 4}
    replay, steps = filled(env, 20, buffer_size=220, frame_stack=stack, return_steps=2, **options)
    found = set(drawn(replay))
    assert len(found) > 50 and found <= set(naive_returns(steps, 2, 0.5))
    height, width, channels = steps[0][0]["seen"][0].shape
    assert replay._parts[0].bytes < 1.01 * 220 * height * width * (1 + channels - stack)


def test_atari_frames_that_follow_the_player_come_back_exactly():
    options = {"num_steps": 8, "gamma": 0.5, "batch_size": 400, "net_arch": 4, "buffer_size": 220, "return_steps": 2}
    paddle = {"color": 200, "top": 22, "bottom": 210}
    replay, steps = filled("Pong-v5", 8, egocentric=True, player_sprite=paddle, **options)
    found = set(drawn(replay))
    assert len(found) > 50 and found <= set(naive_returns(steps, 2, 0.5))


@pytest.mark.parametrize(("num_steps", "drop"), [(8, [0, 3]), (2, [9, 11])])
def test_atari_steps_whose_frames_were_lost_are_not_sampled(num_steps, drop):
    options = {"gamma": 0.5, "batch_size": 600, "net_arch": 4, "buffer_size": 200, "return_steps": 2}
    replay, steps = filled("Pong-v5", 40 // num_steps, drop, num_steps=num_steps, frame_stack=4, **options)
    assert set(drawn(replay)) <= set(naive_returns(steps, 2, 0.5))
    assert len(set(replay.sample(0).indices)) >= 2 * (len(steps[0]) - 2 * 3)  # a gap costs 3 steps at most


def test_no_minibatch_is_due_while_no_step_can_be_read():
    options = {"envs_per_worker": 1, "num_steps": 2, "net_arch": 4, "buffer_size": 100, "batch_size": 2}
    settings, factory, spaces, policy = built(
        "Pong-v5", algo="dqn", workers=0, frame_stack=4, learning_starts=0, updates_per_step=1, **options
    )
    envs = EnvBatch(factory, spaces, [1], keep_final=True)
    collector = Collector(envs, policy, settings, np.random.default_rng(0), lambda: None)
    replay = ReplayBuffer(settings, Task(spaces, envs.envs[0]))
    with torch.no_grad():
        rollouts = [collector.collect(None) for _ in range(12)]
    assert [len(list(replay.batches_after(rollout, 0))) for rollout in rollouts[-2:]] == [0, 2]


def test_hindsight_takes_goals_from_later_in_the_same_episode():
    replay, steps = filled("BitFlip-v0", 12, buffer_size=100, hindsight=0.75, batch_size=2000, env_kwargs={"bits": 20})
    later, own = {}, {}
    for column in steps:
        for start, step in enumerate(column):
            end = next((n for n in range(start, len(column)) if column[n]["last"]), len(column))
            move = key(step["seen"][0], step["after"][0])
            later.setdefault(move, set()).update(key(each["after"][0]) for each in column[start : end + 1])
            own.setdefault(move, set()).add(key(step["seen"][1]))

    batch, taken = replay.sample(0), {}
    for n, (before, goal, after, same_goal) in enumerate(
        zip(*batch.observations, *batch.next_observations, strict=True)
    ):
        assert key(goal) in (later if n < 1500 else own)[key(before, after)] and torch.equal(goal, same_goal)
        reached = torch.equal(after, goal)
        assert (batch.rewards[n], batch.discounts[n] == 0) == (reached - 1, reached)
        taken.setdefault(key(before, after), set()).add(key(goal))
    assert max(map(len, taken.values())) > 9  # more than one rollout's worth


@pytest.mark.parametrize("size", [1, 31, 33, 2000])
def test_priorities_set_the_frequencies(size):
    rng, tree, naive = np.random.default_rng(size), SumTree(size), np.zeros(size)
    for _ in range(5):
        indices = rng.choice(size, min(size, 10), replace=False)
        tree[indices] = naive[indices] = rng.choice([0, 0.1, 1, 5], len(indices))
    tree[np.array([size - 1])] = naive[-1] = 2
    frequencies = np.bincount(tree.draw(50_000, rng), minlength=size) / 50_000
    assert frequencies == pytest.approx(naive / naive.sum(), abs=0.007)
    assert not frequencies[naive == 0].any()


def test_errors_become_priorities_and_weights_undo_them():
    replay, _ = filled("CartPole-v1", 1, priority_exponent=0.5, batch_size=20_000)
    first = replay.sample(0)
    replay.update_priorities(first, torch.where(torch.from_numpy(first.indices == first.indices[0]), -9.0, 1.0))
    batch = replay.sample(1)
    favoured = batch.indices == first.indices[0]
    assert favoured.mean() == pytest.approx(3 / (3 + 15), abs=0.01)
    assert batch.weights[favoured].numpy() == pytest.approx(1 / 3, abs=0.001) and batch.weights[~favoured].min() == 1


def test_minibatches_that_are_drawn_together_share_the_relabelled_rows():
    given = {"hindsight": 0.5, "batch_size": 8, "updates_per_step": 1, "learning_starts": 0, "num_steps": 2}
    settings, factory, spaces, policy = built(
        "BitFlip-v0", algo="dqn", workers=0, envs_per_worker=2, rescale_rewards=False, env_kwargs={"bits": 40}, **given
    )
    envs = EnvBatch(factory, spaces, [1, 2], keep_final=True)
    with torch.no_grad():
        rollout = Collector(envs, policy, settings, np.random.default_rng(0), lambda: None).collect(None)
    batches = list(ReplayBuffer(settings, Task(spaces, envs.envs[0])).batches_after(rollout, 0))
    own_goals = {key(goal) for goal in rollout.observations[1][0]}
    assert [[key(goal) in own_goals for goal in batch.observations[1]] for batch in batches] == [
        [False] * 4 + [True] * 4
    ] * 4
