"""Policies that wrap others, so that no algorithm needs to know of action masks or of several agents."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from a3c.envs.spaces import Spaces
from a3c.errors import UsageError
from a3c.nets.distributions import ILLEGAL, Distribution
from a3c.nets.policy import Heads, Policy
from a3c.nets.running_stats import RunningMeanStd


class PolicyWrapper(Policy):
    """Its `members` read the first `parts` of its observations. The others are for the wrapper."""

    def __init__(self, members: list[Policy], parts: int) -> None:
        nn.Module.__init__(self)
        self._members = members
        self._parts = parts
        self.members = nn.ModuleList(members)

    def __getattr__(self, name: str) -> Any:
        """What the wrapper lacks is the first member's: its scales, its sizes and its layers.

        A method that the members' class adds to `Policy`, such as `q_values`, goes to `call_members`. It must take N
        observations, perhaps with further tensors [N, ...], and return a tensor [K, N].
        """
        if name.startswith("_") or name == "members":
            return super().__getattr__(name)
        if callable(getattr(type(self._members[0]), name, None)):
            return functools.partial(self.call_members, name)
        return getattr(self._members[0], name)

    def features(self, observations: Sequence[Tensor]) -> Tensor:
        if self._members[1:]:
            raise UsageError("With --policies each, every agent has features of its own: ask policy.members[agent].")
        return self._members[0].features(observations[: self._parts])

    def call_members(self, method: str, observations: Sequence[Tensor], *tensors: Tensor) -> Any:
        return getattr(self._members[0], method)(observations[: self._parts], *tensors)

    def initialize(self) -> None:
        for member in self._members:
            member.initialize()

    def for_training(self) -> None:
        for member in self._members:
            member.for_training()

    def distribution(self, parameters: Tensor) -> Distribution:
        return self._members[0].distribution(parameters)

    def value(self, parameters: Tensor, values: Tensor) -> Tensor:
        return self._members[0].value(parameters, values)

    def explore(self, progress: float, warming_up: bool) -> None:
        for member in self._members:
            member.explore(progress, warming_up)

    def input_batches(self, observations: Sequence[Tensor]) -> Iterator[tuple[RunningMeanStd, Tensor]]:
        return self._members[0].input_batches(observations[: self._parts])


class MaskedPolicy(PolicyWrapper):
    """A single agent's policy, which gives illegal actions no probability."""

    def __init__(self, policy: Policy, spaces: Spaces) -> None:
        super().__init__([policy], len(spaces.observation_parts()))
        self._mask_indices = spaces.mask_indices()
        self._sizes = spaces.actions().discrete_sizes

    def heads(self, observations: Sequence[Tensor], state: Tensor, first: Tensor) -> Heads:
        parameters, values, state = self._members[0].heads(observations[: self._parts], state, first)
        mask = torch.cat([observations[index] for index in self._mask_indices], -1)
        newest = mask[..., -sum(self._sizes) :]  # of stacked observations
        return masked(parameters, newest, self._sizes), values, state


def masked(parameters: Tensor, mask: Tensor, sizes: list[int]) -> Tensor:
    """The parameters [..., P] with the illegal actions of a mask [..., sum(sizes)] ruled out.

    A component with no legal action keeps them all: a terminal state may allow nothing, yet needs a value.
    """
    illegal = [(own == 0) & (own != 0).any(-1, keepdim=True) for own in mask.split(sizes, -1)]
    continuous = torch.zeros_like(parameters[..., sum(sizes) :], dtype=torch.bool)
    return parameters.masked_fill(torch.cat((*illegal, continuous), -1), ILLEGAL)
