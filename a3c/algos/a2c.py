"""Advantage actor-critic: A3C's update, made by one learner from all workers' rollouts.

The synchronous form is from Wu et al. 2017 (arXiv 1708.05144). It departs from it as A3C here does from its paper.
"""

from __future__ import annotations

from dataclasses import replace

from torch import Tensor

from a3c.algos.a3c import A3C, actor_critic_loss
from a3c.algos.base import Metrics, Store
from a3c.algos.returns import advantages_of, standardized
from a3c.nets import precision
from a3c.nets.sb3_policy import SB3Policy
from a3c.rollouts.rollout import Rollout


class A2C(A3C):
    sb3_policy_class = SB3Policy

    def update(self, rollout: Rollout, store: Store) -> Metrics:
        with precision.for_training(self.settings):  # a graph cannot travel between processes, so it is built again
            distribution, values, _ = self.policy(rollout.observations, rollout.state, rollout.first)
        return super().update(replace(rollout, distribution=distribution, values=values), store)

    def loss(self, rollout: Rollout, store: Store) -> tuple[Tensor, Metrics]:
        if not self.settings.standardize_advantages:
            return super().loss(rollout, store)
        advantages = advantages_of(rollout, store.gamma, self.settings.tau)
        returns = rollout.values.detach() + advantages
        return actor_critic_loss(rollout, standardized(advantages, correction=1), returns, 1.0, self.settings)
