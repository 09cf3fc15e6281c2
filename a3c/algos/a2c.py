"""Advantage actor-critic: A3C's update, made by one learner from all workers' rollouts.

The synchronous form is from Wu et al. 2017 (arXiv 1708.05144). It departs from it as A3C here does from its paper.
"""

from __future__ import annotations

import dataclasses

from a3c.algos.a3c import A3C
from a3c.algos.contracts import Algorithm, Metrics, Rollout, Store, Task
from a3c.config.schema import Settings
from a3c.nets import precision
from a3c.nets.policy import Policy


class A2C(Algorithm):
    def __init__(self, settings: Settings, policy: Policy, task: Task) -> None:
        super().__init__(settings, policy, task)
        self._rule = A3C(settings, policy, task)

    def update(self, rollout: Rollout, store: Store) -> Metrics:
        with precision.for_training(self.settings):  # a graph cannot travel between processes, so it is built again
            distribution, values, _ = self.policy(rollout.observations, rollout.state, rollout.first)
        return self._rule.update(dataclasses.replace(rollout, distribution=distribution, values=values), store)
