"""Return estimators, as pure functions of time-major arrays."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from a3c.rollouts.rollout import Rollout


def generalized_advantages(
    rewards: np.ndarray,  # [T, B]
    values: np.ndarray,  # [T, B], of the observations acted on
    done: np.ndarray,  # [T, B], true where the step ended an episode
    truncation_values: np.ndarray,  # [T, B], the value of the final observation at a time limit, else 0
    next_value: np.ndarray,  # [B], of the observation after the last step
    gamma: float | np.ndarray,  # one for all steps, or [T, B]
    gae_lambda: float,
) -> np.ndarray:
    """A_t = sum_k (gamma lambda)^k delta_(t+k): GAE (Schulman et al. 2016, arXiv 1506.02438, equation 16).

    With lambda 1, advantages plus values are the n-step returns.
    """
    next_values = np.where(done, truncation_values, np.concatenate((values[1:], next_value[None])))
    advantages: np.ndarray = rewards + gamma * next_values - values
    decays = gamma * gae_lambda * ~done
    for step in reversed(range(len(advantages) - 1)):
        advantages[step] += decays[step] * advantages[step + 1]
    return advantages


def advantages_of(rollout: Rollout, gamma: float, gae_lambda: float) -> Tensor:
    """The generalized advantages [T, B] of a rollout. They carry no gradient."""
    values = rollout.values.detach().numpy()
    discounts = gamma**rollout.durations
    advantages = generalized_advantages(
        rollout.rewards, values, rollout.done, rollout.truncation_values, rollout.next_value, discounts, gae_lambda
    )
    return torch.from_numpy(advantages).float()


def standardized(advantages: Tensor, correction: int = 0) -> Tensor:
    """With mean 0 and standard deviation 1. A `correction` of 1 is Bessel's."""
    if advantages.numel() <= correction:
        return advantages
    return (advantages - advantages.mean()) / (advantages.std(correction=correction) + 1e-8)


def retrace(
    rewards: np.ndarray,  # [T, B]
    q_values: np.ndarray,  # [T, B], of the actions taken
    values: np.ndarray,  # [T + 1, B], under the present policy, the observation after the last step included
    ratios: np.ndarray,  # [T, B], each action's probability now, over that when it was taken
    done: np.ndarray,  # [T, B]
    truncation_values: np.ndarray,  # [T, B]
    gamma: float,
) -> np.ndarray:
    """Retrace (Munos et al. 2016, arXiv 1606.02647): targets for the Q-values, from another policy's steps.

    Q_ret(t) = r_t + gamma (V(t+1) + min(1, ratio(t+1)) (Q_ret(t+1) - Q(t+1)))
    """
    targets = np.empty_like(q_values)
    next_value = values[-1]
    for step in reversed(range(len(rewards))):
        targets[step] = rewards[step] + gamma * np.where(done[step], truncation_values[step], next_value)
        next_value = values[step] + np.minimum(1, ratios[step]) * (targets[step] - q_values[step])
    return targets
