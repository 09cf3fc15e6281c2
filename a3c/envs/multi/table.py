"""A PettingZoo game as one Gymnasium environment, whose steps are the learner's turns, at whichever seat."""

from __future__ import annotations

from typing import Any, NamedTuple

import gymnasium
import numpy as np

from a3c.config.schema import Settings
from a3c.envs.multi import games, opponents
from a3c.envs.multi.opponents import SavedOpponent, Turn
from a3c.envs.multi.seats import Seats
from a3c.errors import UsageError, suggestion

View = dict[str, Any]


class Outcome(NamedTuple):
    """What came of a seat's move. It is known only at that seat's next turn, or when the seat leaves the game."""

    seat: int
    reward: float  # all that it got meanwhile, on anyone's turn
    view: View
    ended: bool
    cut: bool  # by a time limit


def learner_seats(settings: Settings, names: list[str]) -> list[int]:
    """The seats that the learner holds at once. If that is just one, and none is named, it moves on each game."""
    by_name = {name.lower(): seat for seat, name in enumerate(names)}
    for agent in settings.agents:
        if agent.lower() not in by_name:
            hint = suggestion(agent, names) or f" It has {', '.join(names[:12])}."
            raise UsageError(f"{settings.env} has no agent {agent}.{hint}")
    if settings.opponent == "self":
        return list(range(len(names)))
    return sorted({by_name[agent.lower()] for agent in settings.agents}) or [0]


class Table(gymnasium.Env[View, Any]):
    """Its reward is the mean over the learner's seats. Learning needs each seat's own, which `outcomes` collects."""

    def __init__(self, game: Any, settings: Settings, saved: SavedOpponent | None = None) -> None:
        self.game = game = games.turn_based(game)
        self.seats = seats = Seats(game)
        self.observation_space, self.action_space = seats.observation_space, seats.action_space
        self.metadata, self.render_mode = game.metadata, getattr(game.unwrapped, "render_mode", None)
        self._seat_of = {agent: seat for seat, agent in enumerate(seats.agents)}
        self._held, self._limit = learner_seats(settings, seats.names), settings.max_episode_length
        self._rotates = settings.opponent != "self" and not settings.agents
        if settings.opponent != "self":
            self._opponent = saved(seats) if saved else opponents.create(settings.opponent, game, seats)
        self.outcomes: list[Outcome] | None = None  # a collector sets a list here, and empties it

    @property
    def seat(self) -> int:
        """Whose turn it is."""
        return int(self._view["agent"])

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[View, dict[str, Any]]:
        super().reset(seed=seed)
        self.game.reset(seed=seed)
        if self._rotates:
            self._held = [(self._held[0] + 1 if seed is None else seed) % len(self._seat_of)]
        self._scores, self._paid, self._turns = np.zeros(len(self._seat_of)), 0.0, 0
        self._moved: set[int] = set()  # the seats that have moved, and have not left
        self._was_cut = False
        self._view: View = {}
        self._advance()
        if not self._view:
            raise ValueError("The game ended without any of the learner's agents having taken part.")
        return self._view, {}

    def _advance(self) -> None:
        """Play on until one of the learner's seats must move, or the game is over."""
        game = self.game
        while game.agents:
            seat = self._seat_of[game.agent_selection]
            observation, reward, terminated, truncated, info = game.last()
            self._scores[seat] += reward
            view, leaves = self.seats.view(seat, observation, info), bool(terminated or truncated)
            if seat in self._held:
                self._view, self._was_cut = view, bool(truncated and not terminated)
                self._settle(Outcome(seat, float(reward), view, leaves, self._was_cut))
                if not leaves:
                    return
            if leaves:
                self._moved.discard(seat)
                game.step(None)
            else:
                game.step(self._opponent(Turn(seat, observation, view, seat not in self._moved), self.np_random))
                self._moved.add(seat)

    def _settle(self, outcome: Outcome) -> None:
        if self.outcomes is not None and outcome.seat in self._moved and outcome.seat in self._held:
            self.outcomes.append(outcome)

    def step(self, action: Any) -> tuple[View, float, bool, bool, dict[str, Any]]:
        game, seat = self.game, self.seat
        self._moved.add(seat)
        self._turns += 1
        if game.agents:
            game.step(self.seats.own_action(seat, action))
        else:  # it was over before the learner's first turn, as when the other player folds
            self._settle(Outcome(seat, 0.0, self._view, True, False))
        if game.agents and self._turns == self._limit:
            self._cut()
        else:
            self._advance()

        over = not game.agents or self._turns == self._limit
        mean = float(self._scores[self._held].mean())
        reward, self._paid = mean - self._paid, mean
        return self._view, reward, over and not self._was_cut, over and self._was_cut, self._results() if over else {}

    def _cut(self) -> None:
        game, self._was_cut = self.game, not all(self.game.terminations.values())
        for agent in game.agents:
            seat, reward = self._seat_of[agent], float(game._cumulative_rewards[agent])
            self._scores[seat] += reward
            view = self.seats.view(seat, game.observe(agent), game.infos[agent])
            self._settle(Outcome(seat, reward, view, True, not game.terminations[agent]))

    def _results(self) -> dict[str, Any]:
        sides: dict[str, dict[str, float]] = {"agents": {}, "opponents": {}}
        for seat, name in enumerate(self.seats.names):
            sides["agents" if seat in self._held else "opponents"][name] = float(self._scores[seat])
        return {"seat_scores": sides}

    def render(self) -> Any:
        return self.game.render()

    def close(self) -> None:
        self.game.close()
