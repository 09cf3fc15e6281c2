"""The replay loop that DQN, DDPG, TD3 and SAC share."""

from __future__ import annotations

import abc
from collections.abc import Sequence
from typing import Any

from torch import Tensor

from a3c.algos import losses
from a3c.algos.base import Algorithm, Metrics, Store
from a3c.config.schema import Settings
from a3c.envs.factory import Task
from a3c.envs.spaces import Spaces
from a3c.nets.policy import Policy
from a3c.nets.q_networks import QNetworks
from a3c.nets.target import TargetNetwork
from a3c.optim.schedules import exploration_progress
from a3c.replay.buffer import Batch, ReplayBuffer
from a3c.rollouts.rollout import Rollout


class OffPolicyAlgorithm(Algorithm):
    """Stores each rollout, and calls `learn` on `updates_per_step` minibatches for each of its steps."""

    def __init__(self, settings: Settings, policy: Policy, task: Task) -> None:
        super().__init__(settings, policy, task)
        self.buffer = ReplayBuffer(settings, task)
        self.target: TargetNetwork[Any] = TargetNetwork(policy)
        self.updates = 0  # minibatches so far, the present one included

    @classmethod
    def check(cls, settings: Settings, policy: Policy, task: Task) -> int:
        return ReplayBuffer.check(settings, task)

    def update(self, rollout: Rollout, store: Store) -> Metrics:
        metrics: Metrics = {}
        progress = exploration_progress(self.settings, store.progress, self.buffer.added)
        for batch in self.buffer.batches_after(rollout, progress):
            self.updates += 1
            metrics |= self.learn(batch, store)
        return metrics

    @abc.abstractmethod
    def learn(self, batch: Batch, store: Store) -> Metrics:
        """Learn from one minibatch."""

    def td_loss(self, errors: Tensor, weights: Tensor) -> Tensor:
        return losses.td_loss(errors, weights)

    def fit_q_values(self, q_values: Tensor, next_values: Tensor, batch: Batch, store: Store, network: str) -> Metrics:
        """One step on the TD errors of `q_values` [K, N]. The first Q-network's errors set the replay priorities."""
        errors = losses.td_errors(q_values, batch.rewards, batch.discounts, next_values)
        loss = self.td_loss(errors, batch.weights)
        gradient_norm = store.apply_gradient(loss, network)
        store.pull()
        self.buffer.update_priorities(batch, errors[0])
        metrics = {"value_loss": loss.item(), "mean_value": q_values.mean().item()}
        return metrics if network else metrics | {"gradient_norm": gradient_norm}  # that key is the policy's own


class ContinuousQPolicy(Policy):
    """An actor beside `critics` Q-networks. It has no value head, so its state value is 0."""

    def __init__(self, settings: Settings, spaces: Spaces, actor_outputs: int) -> None:
        super().__init__(settings, spaces, actor_outputs=actor_outputs, critic_outputs=0)
        self.helpers["critics"] = QNetworks(settings, spaces, settings.critics, reads_actions=True)
        self.has_state_value = False

    def q_values(self, observations: Sequence[Tensor], actions: Tensor) -> Tensor:
        """[K, N], for N observations and actions [N, components]."""
        q_values: Tensor = self.helpers["critics"](observations, actions)
        return q_values

    def first_q_values(self, observations: Sequence[Tensor], actions: Tensor) -> Tensor:
        """[1, N]: the first row of `q_values`, at a fraction of the cost."""
        q_values: Tensor = self.helpers["critics"](observations, actions, count=1)
        return q_values
