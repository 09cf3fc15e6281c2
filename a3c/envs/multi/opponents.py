"""Opponents: they play the agents that the learner does not."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from a3c.config.importing import import_module
from a3c.envs.multi.agent_spaces import AgentSpaces
from a3c.envs.spaces import MASK
from a3c.errors import UsageError, brief


class Turn(NamedTuple):
    agent: int  # its index
    observation: Any  # as the game gave it
    common_observation: dict[str, Any]  # as a policy sees it
    is_first: bool  # the agent's first turn of this episode


Opponent = Callable[[Turn, np.random.Generator], Any]  # gives an action in the agent's own space
SavedOpponent = Callable[[AgentSpaces], Opponent]  # a checkpoint, which this package cannot read by itself


def _random(agent_spaces: AgentSpaces) -> Opponent:
    space = copy.deepcopy(agent_spaces.action_space)

    def act(turn: Turn, rng: np.random.Generator) -> Any:
        if not agent_spaces.action_count:
            mask = turn.common_observation.get(MASK)
            if mask is not None and not mask.all():
                return agent_spaces.actions.decode(agent_spaces.actions.at_random(1, rng, mask[None]))[0]
            space._np_random = rng
            return space.sample()
        legal = np.flatnonzero(turn.common_observation[MASK])
        return agent_spaces.own_action(turn.agent, legal[rng.integers(len(legal))])

    return act


def create(name: str, game: Any, agent_spaces: AgentSpaces) -> Opponent:
    """`random`, `first` (the lowest legal action), one of the game's `baselines`, or `module:function`."""
    if name == "random":
        return _random(agent_spaces)
    if name == "first" and agent_spaces.action_count:
        return lambda turn, rng: agent_spaces.own_action(turn.agent, turn.common_observation[MASK].argmax())
    baselines = getattr(game.unwrapped, "baselines", {})
    module, _, function = name.rpartition(":")
    rule = getattr(import_module(module), function, None) if module else baselines.get(name)
    if not callable(rule):
        known = ", ".join(["self", "random", *["first"] * bool(agent_spaces.action_count), *baselines])
        raise UsageError(f"There is no opponent {brief(name)}. Use {known}, a .pt file, or module:function.")
    return lambda turn, rng: rule(turn.observation, agent_spaces.agents[turn.agent])
