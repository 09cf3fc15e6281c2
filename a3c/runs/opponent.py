"""A checkpoint as the opponent in a multi-agent game."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from a3c.envs.multi.opponents import Opponent, Turn
from a3c.envs.multi.seats import Seats
from a3c.envs.spaces import Spaces
from a3c.errors import UsageError
from a3c.nets.policy import Policy


@dataclass(frozen=True)
class FromCheckpoint:
    """The file is read once, so the opponent stays as it is if the file changes. It samples as in its training."""

    path: str
    policy: Policy
    spaces: Spaces

    def __call__(self, seats: Seats) -> Opponent:
        """The opponent for one table."""
        spaces, needed = self.spaces, Spaces.of(seats.observation_space, seats.action_space, seats.names)
        if spaces.summary() != needed.summary():
            raise UsageError(f"{self.path} has {spaces.summary()}, but this game has {needed.summary()}.")
        parts, codec, states = spaces.parts(), spaces.actions(), {}

        def act(turn: Turn, rng: np.random.Generator) -> Any:
            if turn.is_first:
                states[turn.seat] = self.policy.initial_state(1)
            seen = [torch.from_numpy(part.encode([turn.view])[None]) for part in parts]
            distribution, _, states[turn.seat] = self.policy(seen, states[turn.seat], torch.zeros(1, 1) > 0)
            return seats.own_action(turn.seat, codec.decode(distribution.sample(rng)[0])[0])

        return act
