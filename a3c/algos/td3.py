"""Twin delayed DDPG (Fujimoto et al. 2018, arXiv 1802.09477).

Where it departs from the paper:
- For the first `learning_starts` steps, the exploration noise has standard deviation 1, in place of uniform actions.
  `uniform_warm_up` gives those.
- A time limit is not a terminal state. N-step returns, prioritised replay and hindsight are settings.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from a3c.algos import losses
from a3c.algos.base import Metrics, Store
from a3c.algos.off_policy import ContinuousQPolicy, OffPolicyAlgorithm
from a3c.config.schema import Settings
from a3c.envs.spaces import Spaces
from a3c.nets.policy import Heads
from a3c.replay.buffer import Batch

TARGET_NOISE_CLIP = 0.5
MIN_STD = 1e-8  # stands in for no noise


class TD3Policy(ContinuousQPolicy):
    """One action for each observation, with Gaussian noise to explore."""

    def __init__(self, settings: Settings, spaces: Spaces) -> None:
        super().__init__(settings, spaces, actor_outputs=len(spaces.actions().sizes))
        self._action_noise = settings.action_noise
        self._std = settings.action_noise

    def heads(self, observations: Sequence[Tensor], state: Tensor, first: Tensor) -> Heads:
        actions, values, state = super().heads(observations, state, first)
        log_std = torch.full_like(actions, math.log(max(self._std, MIN_STD)))
        return torch.cat((actions.tanh(), log_std), -1), values, state

    def mean_actions(self, observations: Sequence[Tensor]) -> Tensor:
        """[components, N]: the actions for N observations, with no noise."""
        actions: Tensor = self.actor(self.features([part[None] for part in observations])[0])
        return actions.tanh().T.cpu()

    def explore(self, progress: float, warming_up: bool) -> None:
        self._std = 1.0 if warming_up else self._action_noise


class TD3(OffPolicyAlgorithm):
    policy_class = TD3Policy
    policy: TD3Policy

    def learn(self, batch: Batch, store: Store) -> Metrics:
        settings = self.settings
        target: TD3Policy = self.target.policy
        noise = settings.target_noise * torch.randn_like(batch.actions)
        next_actions = losses.smoothed_actions(target.mean_actions(batch.next_observations).T, noise, TARGET_NOISE_CLIP)
        next_values = target.q_values(batch.next_observations, next_actions).amin(0)
        q_values = self.policy.q_values(batch.observations, batch.actions)
        metrics = self.fit_q_values(q_values, next_values, batch, store, "critics")

        if self.updates % settings.policy_delay == 0:
            actions = self.policy.mean_actions(batch.observations).T
            policy_loss = losses.deterministic_policy_loss(self.policy.first_q_values(batch.observations, actions))
            metrics["gradient_norm"] = store.apply_gradient(policy_loss)
            metrics["policy_loss"] = policy_loss.item()
            store.pull()
            self.target.polyak_update(settings.target_rate)
        return metrics
