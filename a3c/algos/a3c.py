"""Asynchronous advantage actor-critic (Mnih et al. 2016, arXiv 1602.01783).

Each worker makes one gradient step from its own rollout, on a model that the others change meanwhile.

Where it departs from the paper:
- A worker steps a batch of environments, not one.
- Advantages and value targets come from GAE. With `tau` 1 they are the paper's n-step returns.
- A time limit is no ending: the return goes on from the value of the last observation.
- With `normalize_loss`, both errors are measured in units of the advantages' running deviation. One entropy
  weight then suits games of any reward scale, and the bonus does not take over as the critic gets accurate.
"""

from __future__ import annotations

import torch

from a3c.algos.contracts import Rollout, Store
from a3c.algos.returns import generalized_advantages
from a3c.config.schema import Settings
from a3c.nets.policy import Policy

LEAST_SCALE = 1e-2  # below this, advantages are noise that should not be magnified


class A3C:
    def __init__(self, settings: Settings, policy: Policy) -> None:
        self.settings, self.policy = settings, policy

    def update(self, rollout: Rollout, store: Store) -> dict[str, float]:
        settings = self.settings
        values = rollout.values  # [T, B]
        estimates = generalized_advantages(
            rollout.rewards,
            values.detach().numpy(),
            rollout.ended,
            rollout.cut_values,
            rollout.final_value,
            settings.gamma,
            settings.tau,
        )
        advantages = torch.from_numpy(estimates).float()
        returns = values.detach() + advantages

        scale = 1.0
        if settings.normalize_loss:
            moments = self.policy.advantage_moments
            store.observe(moments, advantages.flatten())
            scale = (moments.variance + moments.mean**2).sqrt().item() + LEAST_SCALE

        policy_loss = -(rollout.distribution.log_probability(rollout.actions) * advantages).mean()
        value_loss = 0.5 * (returns - values).square().mean()
        entropy = rollout.distribution.entropy().mean()
        loss = (policy_loss + settings.value_coef * value_loss) / scale - settings.entropy_coef * entropy
        if settings.loss_reduction == "sum":
            loss = loss * len(values)  # over time; still the mean over environments

        return {
            "gradient_norm": store.descend(loss),
            "policy_loss": policy_loss.item(),
            "value_loss": value_loss.item(),
            "entropy": entropy.item(),
        }
