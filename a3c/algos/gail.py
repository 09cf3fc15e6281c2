"""Generative adversarial imitation learning (Ho and Ermon 2016, arXiv 1606.03476).

A discriminator learns to tell the expert's steps from the policy's own, and the policy is rewarded for fooling it. The
environment's rewards are never used for learning.

Where it departs from the paper:
- The policy is trained by PPO, not TRPO.
- The reward, -log(1 - D), is multiplied by 1 - gamma, which keeps values near 1.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from a3c.algos import losses
from a3c.algos.base import Metrics, Store
from a3c.algos.ppo import PPO, minibatches
from a3c.config.schema import Settings
from a3c.envs import demonstrations
from a3c.envs.demonstrations import Demonstrations
from a3c.envs.factory import Task
from a3c.envs.spaces import Spaces
from a3c.errors import UsageError
from a3c.nets.policy import Policy
from a3c.nets.q_networks import QNetworks
from a3c.rollouts.rollout import Rollout


class GAILPolicy(Policy):
    """The actor-critic, beside a discriminator. That has the shape of one Q-network."""

    def __init__(self, settings: Settings, spaces: Spaces) -> None:
        super().__init__(settings, spaces)
        self.helpers["discriminator"] = QNetworks(settings, spaces, 1, reads_actions=True)

    def discriminate(self, observations: Sequence[Tensor], actions: Tensor) -> Tensor:
        """Logits [1, N] for "the expert took this step"."""
        logits: Tensor = self.helpers["discriminator"](observations, actions)
        return logits


class GAIL(PPO):
    policy_class = GAILPolicy
    policy: GAILPolicy

    def __init__(self, settings: Settings, policy: Policy, task: Task) -> None:
        super().__init__(settings, policy, task)
        expert = _read_demonstrations(settings, task)
        self._expert_observations = [torch.from_numpy(part) for part in expert.observations]
        self._expert_actions = torch.from_numpy(expert.actions)

    @classmethod
    def check(cls, settings: Settings, policy: Policy, task: Task) -> int:
        expert = _read_demonstrations(settings, task)
        return super().check(settings, policy, task) + sum(
            array.nbytes for array in (expert.actions, *expert.observations)
        )

    def update(self, rollout: Rollout, store: Store) -> Metrics:
        observations = [part.flatten(0, 1) for part in rollout.observations]
        actions = rollout.actions.flatten(0, 1)
        for rows in minibatches(len(actions), self.settings.batch_size):
            expert_rows = torch.randint(len(self._expert_actions), (len(rows),))
            expert_observations = [part[expert_rows] for part in self._expert_observations]
            expert_logits = self.policy.discriminate(expert_observations, self._expert_actions[expert_rows])
            policy_logits = self.policy.discriminate([part[rows] for part in observations], actions[rows])
            loss = losses.discriminator_loss(expert_logits, policy_logits)
            store.apply_gradient(loss, "discriminator")
            store.pull()

        with torch.no_grad():
            rewards = losses.imitation_rewards(self.policy.discriminate(observations, actions))
        scaled_rewards = rewards.view(rollout.first.shape).numpy() * max(1 - self.settings.gamma, 1e-3)
        scaled_rewards[rollout.is_idle] = 0
        return super().update(replace(rollout, rewards=scaled_rewards), store) | {"discriminator_loss": loss.item()}


def _read_demonstrations(settings: Settings, task: Task) -> Demonstrations:
    path = settings.demonstrations
    if path is None:
        raise UsageError("gail needs --demonstrations FILE. Write one with: python -m a3c.play --record FILE")
    return demonstrations.read(Path(path), settings.env, task.spaces)
