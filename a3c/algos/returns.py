"""Return estimators, as pure functions of time-major arrays."""

from __future__ import annotations

import numpy as np


def generalized_advantages(
    rewards: np.ndarray,  # [T, B]
    values: np.ndarray,  # [T, B], of the observations acted on
    ended: np.ndarray,  # [T, B], true where the step ended an episode
    cut_values: np.ndarray,  # [T, B], the value of the true last observation at a time limit, else 0
    final_value: np.ndarray,  # [B], of the observation after the last step
    gamma: float,
    tau: float,
) -> np.ndarray:
    """GAE (Schulman et al. 2016, arXiv 1506.02438). With `tau` 1, advantages plus values are the n-step returns."""
    next_values = np.where(ended, cut_values, np.concatenate((values[1:], final_value[None])))
    advantages: np.ndarray = rewards + gamma * next_values - values
    carried = gamma * tau * ~ended
    for step in reversed(range(len(advantages) - 1)):
        advantages[step] += carried[step] * advantages[step + 1]
    return advantages


def retrace(
    rewards: np.ndarray,  # [T, B]
    action_values: np.ndarray,  # [T, B], of the actions taken
    values: np.ndarray,  # [T + 1, B], under the present policy, the observation after the last step included
    ratios: np.ndarray,  # [T, B], each action's probability now, over that when it was taken
    ended: np.ndarray,  # [T, B]
    cut_values: np.ndarray,  # [T, B]
    gamma: float,
) -> np.ndarray:
    """Retrace (Munos et al. 2016, arXiv 1606.02647): targets for the action values, from another policy's steps."""
    targets, ahead = np.empty_like(action_values), values[-1]
    for step in reversed(range(len(rewards))):
        targets[step] = rewards[step] + gamma * np.where(ended[step], cut_values[step], ahead)
        ahead = values[step] + np.minimum(1, ratios[step]) * (targets[step] - action_values[step])
    return targets
