"""Proximal policy optimisation, with the clipped objective (Schulman et al. 2017, arXiv 1707.06347).

Where it departs from the paper:
- With an LSTM or a GRU, a minibatch is some environments' whole rollouts, or pieces of `sequence_length` steps. Each
  begins from the state that it was played with.
- Advantages are standardised over the whole batch with `normalize_loss`, or each minibatch with
  `standardize_advantages`.
- With `early_stop_kl`, a batch's updates end once a minibatch's KL divergence passes 1.5 times that.
- A time limit is not a terminal state: the return goes on from the value of the final observation.
"""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor

from a3c.algos import losses
from a3c.algos.base import Algorithm, Metrics, Store
from a3c.algos.diagnostics import explained_variance
from a3c.algos.returns import advantages_of, standardized
from a3c.envs.factory import Task
from a3c.errors import UsageError
from a3c.nets import precision
from a3c.nets.policy import Policy
from a3c.nets.sb3_policy import SB3Policy
from a3c.optim.schedules import scheduled
from a3c.rollouts.rollout import Rollout


def minibatches(count: int, size: int) -> tuple[Tensor, ...]:
    """The numbers below `count`, shuffled and split evenly into batches of at most `size`."""
    return torch.randperm(count).tensor_split(math.ceil(count / size))


class PPO(Algorithm):
    sb3_policy_class = SB3Policy

    @classmethod
    def check(cls, settings: Any, policy: Policy, task: Task) -> int:
        if settings.num_steps % (settings.sequence_length or 1):
            raise UsageError(f"sequence_length must divide num_steps, which is {settings.num_steps}.")
        return 0

    def update(self, rollout: Rollout, store: Store) -> Metrics:
        settings = self.settings
        advantages = advantages_of(rollout, store.gamma, settings.tau)
        returns = rollout.values + advantages
        if settings.normalize_loss:
            advantages = standardized(advantages)
        old_log_probs = rollout.distribution.log_prob(rollout.actions)

        # Columns are shuffled, and time stays whole. Without an LSTM or a GRU, every step is a column of its own.
        batch = [rollout.first, rollout.actions, old_log_probs, advantages, returns, *rollout.observations]
        state = rollout.state
        if settings.memory == "none":
            batch = [tensor.flatten(0, 1)[None] for tensor in batch]
            state = self.policy.initial_state(returns.numel())
        elif length := settings.sequence_length:
            batch = [torch.cat(tensor.split(length), 1) for tensor in batch]
            state = self._states_every(length, rollout)
        columns_per_minibatch = max(1, settings.batch_size // len(batch[0]))

        metrics = {"explained_variance": explained_variance(rollout.values, returns)}
        for _ in range(settings.epochs):
            for columns in minibatches(len(state), columns_per_minibatch):
                latest = self._learn([tensor[:, columns] for tensor in batch], state[columns], store)
                if latest is None:
                    return metrics
                metrics |= latest
        return metrics

    @torch.no_grad()
    def _states_every(self, length: int, rollout: Rollout) -> Tensor:
        """[T / length x B, S]: the state before each piece of the rollout."""
        states = [rollout.state]
        for start in range(0, len(rollout.first) - length, length):
            piece = slice(start, start + length)
            states.append(
                self.policy([part[piece] for part in rollout.observations], states[-1], rollout.first[piece])[2]
            )
        return torch.cat(states)

    def _learn(self, minibatch: list[Tensor], state: Tensor, store: Store) -> Metrics | None:
        """None, and no step, if the policy has moved too far already."""
        settings = self.settings
        clip_range = scheduled(settings.clip_range, store.progress)
        first, actions, old_log_probs, advantages, returns, *observations = minibatch
        with precision.for_training(settings):
            distribution, state_values, _ = self.policy(observations, state, first)

        ratios = losses.probability_ratios(distribution.log_prob(actions), old_log_probs)
        if settings.early_stop_kl and (ratios - 1 - ratios.log()).mean() > 1.5 * settings.early_stop_kl:
            return None
        if settings.standardize_advantages:
            advantages = standardized(advantages, correction=1)
        policy_loss = losses.clipped_surrogate_loss(ratios, advantages, clip_range)
        value_loss = losses.value_loss(state_values, returns)
        entropy = distribution.entropy().mean()
        loss = policy_loss + settings.value_coef * value_loss - settings.entropy_coef * entropy
        gradient_norm = store.apply_gradient(loss)
        store.pull()
        return {
            "gradient_norm": gradient_norm,
            "policy_loss": policy_loss.item(),
            "value_loss": value_loss.item(),
            "entropy": entropy.item(),
            "clipped": ((ratios - 1).abs() > clip_range).float().mean().item(),
        }
