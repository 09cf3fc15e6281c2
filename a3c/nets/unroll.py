"""A policy's steps through one rollout, kept so that learning needs no second forward pass.

`Unroll` is the plain way, for any policy. `nets.fused_unroll` computes the same sooner, for the usual networks.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

import numpy as np
import torch
from torch import Tensor

from a3c.nets.distributions import Distribution
from a3c.nets.policy import Policy

Rows = list[int] | slice
ALL = slice(None)


class Unroll:
    """Observations are [1, B, ...] for each part, and `first` is [1, B]. The weights must not change meanwhile."""

    def __init__(self, policy: Policy, state: Tensor) -> None:
        self._policy = policy
        self.state = state
        self._parameters: list[Tensor] = []
        self._values: list[Tensor] = []

    def step(self, observations: Sequence[Tensor], first: Tensor) -> Distribution:
        distribution, value, self.state = self._policy(observations, self.state, first)
        self._parameters.append(distribution.parameters)
        self._values.append(value)
        return cast(Distribution, distribution)

    @torch.no_grad()
    def next_values(self, observations: Sequence[Tensor], first: Tensor, rows: Rows = ALL) -> np.ndarray:
        """The values that the next step of these rows would give."""
        if not self._policy.has_state_value:
            return np.zeros(first.shape[1], np.float32)
        return cast(Tensor, self._policy(observations, self.state[rows], first)[1])[0].numpy()

    def outputs(self) -> tuple[Tensor, Tensor]:
        """The distribution's parameters [T, B, P] and the values [T, B] of all steps, with their graph."""
        return torch.cat(self._parameters), torch.cat(self._values)
