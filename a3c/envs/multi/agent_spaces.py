"""One observation space and one action space for agents whose own may differ."""

from __future__ import annotations

import copy
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from a3c.envs.actions import ActionCodec
from a3c.envs.masks import checked_mask
from a3c.envs.spaces import MASK, describe
from a3c.errors import UsageError


def _without_mask(value: Any) -> Any:
    """Of a space or an observation."""
    if not (isinstance(value, Mapping) and MASK in value.keys()):  # noqa: SIM118 (`in` asks a space for a member)
        return value
    rest = {key: part for key, part in value.items() if key != MASK}
    return (
        next(iter(rest.values())) if len(rest) == 1 else spaces.Dict(rest) if isinstance(value, spaces.Dict) else rest
    )


class AgentSpaces:
    """Shorter vectors are padded with zeros, and the actions that an agent lacks are masked.

    Masks of Discrete actions always hold. Those of other discrete spaces hold if `has_masks`.
    """

    def __init__(self, game: Any, has_masks: bool = True) -> None:
        self.agents: list[Any] = list(game.possible_agents)
        self.names = list(map(str, self.agents))
        self._own_actions = [game.action_space(agent) for agent in self.agents]
        seen = [_without_mask(game.observation_space(agent)) for agent in self.agents]

        self._length = 0  # to pad observations to
        if any(space != seen[0] for space in seen):
            if not all(isinstance(space, spaces.Box) and len(space.shape) == 1 for space in seen):
                raise UsageError("The agents' observation spaces differ, which only plain vectors may.")
            self._length = max(math.prod(space.shape) for space in seen)
        self.action_count = 0
        self.action_space = self._own_actions[0]
        if all(isinstance(space, spaces.Discrete) for space in self._own_actions):
            self.action_count = max(int(space.n) for space in self._own_actions)
            self.action_space = spaces.Discrete(self.action_count)
        elif any(space != self.action_space for space in self._own_actions):
            raise UsageError("The agents' action spaces differ, which only Discrete ones may.")

        self.actions = ActionCodec(describe(self.action_space, "action"))
        self._mask_length = self.action_count or (sum(self.actions.discrete_sizes) if has_masks else 0)
        parts = [("observation", spaces.Box(-np.inf, np.inf, (self._length,)) if self._length else seen[0])]
        parts += [("agent", spaces.Discrete(len(self.agents)))]
        parts += [(MASK, spaces.MultiBinary(self._mask_length))] if self._mask_length else []
        self.observation_space = spaces.Dict(parts)

    def common_observation(self, index: int, observation: Any, info: Mapping[str, Any]) -> dict[str, Any]:
        """A copy of what the game showed to the agent of this index, in the common space."""
        seen = _without_mask(observation)
        seen = seen.copy() if isinstance(seen, np.ndarray) else copy.deepcopy(seen)
        common: dict[str, Any] = {
            "observation": np.pad(seen, (0, self._length - len(seen))) if self._length else seen,
            "agent": index,
        }
        given = observation.get(MASK) if isinstance(observation, Mapping) else None
        given = info.get(MASK) if given is None else given
        if self.action_count:
            common[MASK] = np.zeros(self.action_count, np.int8)
            # A game that is over may allow nothing, yet its last observation still needs a value.
            common[MASK][: self._own_actions[index].n] = given if given is not None and np.any(given) else 1
        elif self._mask_length:
            common[MASK] = np.ones(self._mask_length) if given is None else checked_mask(given, self.actions)
        return common

    def own_action(self, index: int, action: Any) -> Any:
        return int(action + self._own_actions[index].start) if self.action_count else action
