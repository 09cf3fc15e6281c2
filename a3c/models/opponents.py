"""A checkpoint as the opponent in a multi-agent game."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from a3c import boundary
from a3c.envs.actions import leaves
from a3c.envs.multi.agent_spaces import AgentSpaces
from a3c.envs.multi.opponents import Opponent, Turn
from a3c.envs.spaces import Spaces
from a3c.errors import UsageError
from a3c.nets.policy import Policy


def is_checkpoint(opponent: str) -> bool:
    return opponent.lower().endswith(".pt")


@dataclass(frozen=True)
class FromCheckpoint:
    """The file is read once, so the opponent stays as it is if the file changes. It samples as in its training."""

    path: str
    policy: Policy
    spaces: Spaces

    def __call__(self, agent_spaces: AgentSpaces) -> Opponent:
        """The opponent for one environment."""
        spaces = self.spaces
        needed = Spaces.of(agent_spaces.observation_space, agent_spaces.action_space, agent_spaces.names)
        needed = needed.with_leaves(resized=[leaf.get("resized") for _, leaf in leaves(spaces.observation)])
        if spaces.summary() != needed.summary():
            raise UsageError(f"{self.path} has {spaces.summary()}, but this game has {needed.summary()}.")
        parts = spaces.parts()
        codec = spaces.actions()
        states = {}

        @boundary.outside()
        def act(turn: Turn, rng: np.random.Generator) -> Any:
            if turn.is_first:
                states[turn.agent] = self.policy.initial_state(1)
            observations = [torch.from_numpy(part.encode([turn.common_observation])[None]) for part in parts]
            distribution, _, states[turn.agent] = self.policy(observations, states[turn.agent], torch.zeros(1, 1) > 0)
            return agent_spaces.own_action(turn.agent, codec.decode(distribution.sample(rng)[0])[0])

        return act
