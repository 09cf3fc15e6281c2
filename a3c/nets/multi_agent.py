"""The policy of a multi-agent game: one member for all agents or one for each, behind the interface of one policy.

It reads an `MultiAgentEnv`, whose observations end with whose turn it is and, for discrete actions, which are
legal. So no algorithm knows that there are several agents.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from a3c.envs.spaces import Spaces
from a3c.nets.policy import Heads, Policy
from a3c.nets.running_stats import RunningMeanStd
from a3c.nets.wrapper import PolicyWrapper, masked


class MultiAgentPolicy(PolicyWrapper):
    def __init__(self, members: list[Policy], spaces: Spaces) -> None:
        super().__init__(members, len(spaces.of_one_agent().parts()))
        self._agents = len(spaces.agents)
        self._sizes = spaces.actions().discrete_sizes

    def initial_state(self, batch: int) -> Tensor:
        """Each agent has its own recurrent state."""
        return torch.zeros(batch, self._agents * self.core.state_size, dtype=torch.float32)

    def heads(self, observations: Sequence[Tensor], state: Tensor, first: Tensor) -> Heads:
        """Along a column, the agent may change only where `first` is true."""
        own_observations = observations[: self._parts]
        turns, *masks = observations[self._parts :]  # turns are one-hot [T, B, agents]
        states = state.unflatten(1, (self._agents, self.core.state_size))
        own_state = (states * turns[0, ..., None]).sum(1)
        if len(self._members) == 1:
            parameters, values, own_state = self._members[0].heads(own_observations, own_state, first)
        else:

            def run(member: Policy, columns: Tensor | slice, own: Tensor) -> list[Tensor]:
                *outputs, after = member.heads(
                    [part[:, columns] for part in own_observations], own_state[columns], first[:, columns]
                )
                return [*(output * own for output in outputs), after[None] * own[-1:]]

            parameters, values, last = self._dispatch(turns, run)
            own_state = last[0]
        states = torch.where(turns[-1, ..., None] > 0, own_state[:, None], states * ~first.any(0)[:, None, None])
        return masked(parameters, masks[0], self._sizes) if masks else parameters, values, states.flatten(1)

    def _dispatch(self, turns: Tensor, run: Callable[[Policy, Tensor | slice, Tensor], list[Tensor]]) -> list[Tensor]:
        """Run each member on the columns in which it has a turn, and add the results up by column (axis 1)."""
        if torch.compiler.is_exporting():  # a graph cannot depend on whose turn it is, so all members answer
            answers = [run(member, slice(None), turns[..., agent, None]) for agent, member in enumerate(self._members)]
            return [torch.stack(each).sum(0) for each in zip(*answers, strict=True)]
        columns_of = [(agent, turns[..., agent].any(0).nonzero()[:, 0]) for agent in range(self._agents)]
        results = [run(self._members[agent], at, turns[:, at, agent, None]) for agent, at in columns_of if len(at)]
        columns = torch.cat([at for _, at in columns_of])
        pieces = [torch.cat(each, 1) for each in zip(*results, strict=True)]
        return [
            each.new_zeros(len(each), turns.shape[1], *each.shape[2:]).index_add(1, columns, each) for each in pieces
        ]

    def call_members(self, method: str, observations: Sequence[Tensor], *tensors: Tensor) -> Any:
        own_observations = observations[: self._parts]
        if len(self._members) == 1:
            return getattr(self._members[0], method)(own_observations, *tensors)

        def run(member: Policy, rows: Tensor | slice, own: Tensor) -> list[Tensor]:
            selected = [part[rows] for part in own_observations]
            return [getattr(member, method)(selected, *(tensor[rows] for tensor in tensors))]

        return self._dispatch(observations[self._parts][None], run)[0]

    def input_batches(self, observations: Sequence[Tensor]) -> Iterator[tuple[RunningMeanStd, Tensor]]:
        own_observations = observations[: self._parts]
        turns = observations[self._parts]
        for agent, member in enumerate(self._members):
            own = turns[..., agent] > 0
            if len(self._members) == 1:
                yield from member.input_batches(own_observations)
            elif own.any():
                yield from member.input_batches([part[own][None] for part in own_observations])
