"""The kept graph and bfloat16, against one plain forward pass over the rollout."""

import numpy as np
import pytest
import torch

from a3c.envs.batch import EnvBatch
from a3c.rollouts.collector import Collector
from a3c.rollouts.held_actions import HeldActions
from tests.helpers import built


def collector_for(env, envs=3, **given):
    settings, factory, spaces, policy = built(env, training=True, normalize_rewards=False, **given)
    batch = EnvBatch(factory, spaces, range(envs))
    batch = HeldActions(batch, settings.action_repeat) if settings.action_repeat > 1 else batch
    return Collector(batch, policy, settings, np.random.default_rng(0), lambda: None), policy


def gradient(policy, distribution, values, actions):
    loss = distribution.log_prob(actions).sum() + (values - 1).square().sum()
    return torch.cat([each.flatten() for each in torch.autograd.grad(loss, list(policy.parameters()))])


@pytest.mark.parametrize(
    ("env", "precision", "tolerance"),
    [("Recall-v0", "float32", 1e-5), ("Breakout-v5", "float32", 1e-4), ("Breakout-v5", "bfloat16", 0.15)],
)
def test_the_kept_graph_gives_the_plain_gradient(env, precision, tolerance):
    collector, policy = collector_for(env, precision=precision, num_steps=7)
    collector.collect(None)
    rollout = collector.collect(None)
    assert rollout.state.any()
    distribution, values, _ = policy(rollout.observations, rollout.state, rollout.first)
    plain = gradient(policy, distribution, values, rollout.actions)
    kept = gradient(policy, rollout.distribution, rollout.values, rollout.actions)
    assert (kept - plain).norm() < tolerance * plain.norm()
    assert precision == "float32" or not torch.equal(kept, plain)


def test_a_time_limit_bootstraps_from_the_true_last_observation_and_the_old_memory():
    collector, policy = collector_for("Endless-v0", envs=1, max_episode_length=3, num_steps=4)
    rollout = collector.collect(None)
    seen = torch.arange(4.0).view(4, 1, 1)
    values = policy([seen], policy.initial_state(1), torch.zeros(4, 1, dtype=torch.bool))[1]
    assert rollout.observations[0].flatten().tolist() == [0, 1, 2, 0]
    assert rollout.first.flatten().tolist() == [True, False, False, True]
    assert rollout.truncation_values.flatten() == pytest.approx([0, 0, values[3].item(), 0], abs=1e-6)


@pytest.mark.parametrize(("transform", "expected"), [("none", -9), ("clip", -1), ("sqrt", -3)])
def test_rewards_are_transformed_and_scores_are_not(transform, expected):
    options = {"env_kwargs": {"reward": -9}, "reward_transform": transform, "max_episode_length": 2}
    collector, _ = collector_for("Endless-v0", **options)
    assert (collector.collect(None).rewards == expected).all()
    assert {game.score for game in collector.episodes} == {-18}
