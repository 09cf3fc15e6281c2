"""What an algorithm gets: a rollout to learn from, and a store to apply its gradient to."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from torch import Tensor

from a3c.nets.distributions import Distribution
from a3c.nets.moments import Moments


@dataclass
class Rollout:
    """T steps of B environments, time-major."""

    observations: tuple[Tensor, ...]  # [T, B, ...] for each part
    state: Tensor  # [B, S], the memory before the first step
    first: Tensor  # [T, B], the step began an episode
    actions: Tensor  # [T, B, components]
    rewards: np.ndarray  # [T, B], transformed and scaled for learning
    ended: np.ndarray  # [T, B], the step ended an episode
    cut_values: np.ndarray  # [T, B], where a time limit ended it: the value of the true last observation
    final_value: np.ndarray  # [B], of the observation after the last step
    # What the policy gave while acting. The graph is kept, so an update needs no second forward pass.
    distribution: Distribution  # over [T, B]
    values: Tensor  # [T, B]


class NotFinite(ArithmeticError):
    """A NaN or an infinity makes this update unusable. Its one argument is the source."""


class Store(Protocol):
    """Where the one true model lives. The caller's policy is a private copy of it."""

    def pull(self) -> None:
        """Refresh the private copy."""

    def descend(self, loss: Tensor) -> float:
        """Apply the clipped gradient of `loss` to the true model, and return its norm. May raise NotFinite."""

    def observe(self, moments: Moments, batch: Tensor) -> None:
        """Add a batch to one of the policy's shared `Moments`. May raise NotFinite."""
