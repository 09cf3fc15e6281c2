"""What an algorithm learns from."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from a3c.nets.distributions import Distribution


@dataclass
class Rollout:
    """T steps of B environments, time-major. An episode may end, and the next begin, anywhere in it."""

    observations: tuple[Tensor, ...]  # [T, B, ...] for each part of the observation
    state: Tensor  # [B, S], of the LSTM or GRU before the first step
    first: Tensor  # [T, B], the step began an episode
    actions: Tensor  # [T, B, components]
    rewards: np.ndarray  # [T, B], transformed and scaled for learning
    done: np.ndarray  # [T, B], the step ended an episode: it was terminated or truncated
    truncated: np.ndarray  # [T, B], a time limit ended it
    truncation_values: np.ndarray  # [T, B], the value of the final observation where it was truncated, else 0
    next_value: np.ndarray  # [B], of the observation after the last step
    # What the policy gave while acting. An asynchronous worker keeps the graph, and needs no second forward pass.
    distribution: Distribution  # over [T, B]
    values: Tensor  # [T, B]
    next_observations: tuple[Tensor, ...] = ()  # for off-policy algorithms; where `done`, the episode's final one
    durations: np.ndarray | int = 1  # [T, B], how many of the environment's own steps each one stands for

    @property
    def is_idle(self) -> np.ndarray:
        """[T, B]: the steps in which a batched simulator only reset that row. Their advantage is 0."""
        return np.broadcast_to(np.equal(self.durations, 0), self.done.shape)
