"""A copy of a policy that trails it."""

from __future__ import annotations

import copy

import torch

from a3c.nets.policy import Policy


class Target:
    def __init__(self, live: Policy) -> None:
        self.policy = copy.deepcopy(live).requires_grad_(False)
        self._own, self._live = ([*each.parameters(), *each.buffers()] for each in (self.policy, live))

    def follow(self, rate: float) -> None:
        """Move this share of the way to the live weights and statistics."""
        with torch.no_grad():
            torch._foreach_lerp_(self._own, self._live, rate)
