"""Those who play the seats that the learner does not."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from a3c.envs import ids
from a3c.envs.multi.seats import MASK, Seats
from a3c.errors import UsageError, brief


class Turn(NamedTuple):
    seat: int
    observation: Any  # as the game gave it
    view: dict[str, Any]  # as a policy sees it
    is_first: bool  # the seat's first turn of this game


Opponent = Callable[[Turn, np.random.Generator], Any]  # gives an action in the seat's own space
SavedOpponent = Callable[[Seats], Opponent]  # a checkpoint, which this package cannot read by itself


def _random(seats: Seats) -> Opponent:
    space = copy.deepcopy(seats.action_space)

    def act(turn: Turn, rng: np.random.Generator) -> Any:
        if not seats.choices:
            space._np_random = rng
            return space.sample()
        legal = np.flatnonzero(turn.view[MASK])
        return seats.own_action(turn.seat, legal[rng.integers(len(legal))])

    return act


def create(name: str, game: Any, seats: Seats) -> Opponent:
    """`random`, `first` (the lowest legal action), one of the game's `baselines`, or `module:function`."""
    if name == "random":
        return _random(seats)
    if name == "first" and seats.choices:
        return lambda turn, rng: seats.own_action(turn.seat, turn.view[MASK].argmax())
    baselines = getattr(game.unwrapped, "baselines", {})
    module, _, function = name.rpartition(":")
    rule = getattr(ids.import_module(module), function, None) if module else baselines.get(name)
    if not callable(rule):
        known = ", ".join(["self", "random", *["first"] * bool(seats.choices), *baselines])
        raise UsageError(f"There is no opponent {brief(name)}. Use {known}, a .pt file, or module:function.")
    return lambda turn, rng: rule(turn.observation, seats.agents[turn.seat])
