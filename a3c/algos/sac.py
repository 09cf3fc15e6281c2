"""Soft actor-critic, with a learned temperature (Haarnoja et al. 2018, arXiv 1812.05905).

Where it departs from the paper:
- The temperature's logarithm is what is learned.
- A time limit is not a terminal state. N-step returns, prioritised replay and hindsight are settings; an n-step
  return counts only the entropy at its end.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from a3c.algos import losses
from a3c.algos.base import Metrics, Store
from a3c.algos.off_policy import ContinuousQPolicy, OffPolicyAlgorithm
from a3c.config.schema import Settings
from a3c.envs.spaces import Spaces
from a3c.nets.distributions import Distribution, SquashedGaussian
from a3c.nets.exploration import StateDependentStd
from a3c.nets.policy import Heads
from a3c.replay.buffer import Batch

MAX_SDE_MEAN = 2.0  # before the tanh


class Scalar(nn.Module):
    """One learned number."""

    def __init__(self, start: float) -> None:
        super().__init__()
        self.value = nn.Parameter(torch.full((1,), start))

    def forward(self, count: int) -> Tensor:
        return self.value.expand(1, count).cpu()


class SACPolicy(ContinuousQPolicy):
    """A squashed Gaussian, whose mean and standard deviation both depend on the observation."""

    def __init__(self, settings: Settings, spaces: Spaces) -> None:
        components = len(spaces.actions().sizes)
        super().__init__(settings, spaces, actor_outputs=components * (1 if settings.use_sde else 2))
        self.sde = StateDependentStd(self.feature_size, components, settings.log_std_init) if settings.use_sde else None
        self.helpers["log_temperature"] = Scalar(math.log(settings.initial_temperature))

    def heads(self, observations: Sequence[Tensor], state: Tensor, first: Tensor) -> Heads:
        if self.sde:
            features = self.features(observations)
            parameters = torch.cat((self.actor(features).clamp(-MAX_SDE_MEAN, MAX_SDE_MEAN), self.sde(features)), -1)
            return parameters.cpu(), torch.zeros(*first.shape, 1), state
        parameters, values, state = super().heads(observations, state, first)
        mean, log_std = parameters.chunk(2, -1)
        return torch.cat((mean, log_std.clamp(-10, 2)), -1), values, state

    def distribution(self, parameters: Tensor) -> Distribution:
        return SquashedGaussian(parameters)

    def log_temperature(self, observations: Sequence[Tensor]) -> Tensor:
        """[1, N]: one number for each observation, as the agents of a multi-agent game may each have their own."""
        log_temperature: Tensor = self.helpers["log_temperature"](len(observations[0]))
        return log_temperature


class SAC(OffPolicyAlgorithm):
    policy_class = SACPolicy
    policy: SACPolicy

    def learn(self, batch: Batch, store: Store) -> Metrics:
        settings = self.settings
        log_temperature = self.policy.log_temperature(batch.observations)[0]
        temperature = log_temperature.detach().exp()
        with torch.no_grad():
            next_actions, next_log_probs = self._rsample(batch.next_observations)
            next_q_values = self.target.policy.q_values(batch.next_observations, next_actions)
            next_values = losses.soft_values(next_q_values, next_log_probs, temperature)
        q_values = self.policy.q_values(batch.observations, batch.actions)
        metrics = self.fit_q_values(q_values, next_values, batch, store, "critics")

        actions, log_probs = self._rsample(batch.observations)
        policy_loss = losses.soft_policy_loss(self.policy.q_values(batch.observations, actions), log_probs, temperature)
        gradient_norm = store.apply_gradient(policy_loss)

        if settings.learn_temperature:
            target_entropy = -actions.shape[-1] if settings.target_entropy is None else settings.target_entropy
            store.apply_gradient(losses.temperature_loss(log_temperature, log_probs, target_entropy), "log_temperature")
        store.pull()
        self.target.polyak_update(settings.target_rate)
        return metrics | {
            "gradient_norm": gradient_norm,
            "policy_loss": policy_loss.item(),
            "entropy": -log_probs.mean().item(),
            "temperature": temperature.mean().item(),
        }

    def _rsample(self, observations: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        distribution = self.policy.on_batch(observations)
        assert isinstance(distribution, SquashedGaussian)
        return distribution.rsample()
