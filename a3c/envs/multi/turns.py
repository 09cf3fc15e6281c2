"""PettingZoo's two interfaces, each as a sequence of turns. A game that breaks its rules is refused, with the rule."""

from __future__ import annotations

import collections
from collections.abc import Mapping
from typing import Any, NamedTuple

from a3c.errors import BadEnvironment, brief, require

PARALLEL = (
    "In PettingZoo, a parallel game's reset returns (observations, infos), and its step returns (observations, "
    "rewards, terminations, truncations, infos). Each is a dict by agent."
)


class View(NamedTuple):
    """Where an agent stands, as PettingZoo's `last` gives it."""

    observation: Any
    reward: float  # all that it has got since its last move
    terminated: bool
    truncated: bool
    info: Mapping[str, Any]


class InTurns:
    """A game of the AEC interface."""

    def __init__(self, game: Any, conversion: Any = None) -> None:
        self.game = game
        self._conversion = conversion  # PettingZoo's, if a parallel game lies beneath some wrappers

    @property
    def agents(self) -> list[Any]:
        """Those that have not left."""
        return self.game.agents  # type: ignore[no-any-return]

    @property
    def current(self) -> Any:
        return self.game.agent_selection

    def reset(self, seed: int | None) -> None:
        self.game.reset(seed=seed)
        self._paid: dict[Any, tuple[float, float]] = {}  # by agent: a reward that it was shown, and its rewards since

    def view(self, agent: Any) -> View:
        game = self.game
        if agent == game.agent_selection:
            observation, reward, terminated, truncated, info = game.last()
        else:
            observation, reward, info = game.observe(agent), game._cumulative_rewards[agent], game.infos[agent]
            terminated, truncated = game.terminations[agent], game.truncations[agent]
        shown, since = self._paid.pop(agent, (0, 0))
        if shown and reward != since and reward == shown + since:
            raise BadEnvironment(
                f"The game pays {agent} its earlier rewards again. In PettingZoo, `step` must set the mover's "
                "_cumulative_rewards to 0 before it calls _accumulate_rewards."
            )
        self._paid.update({agent: (reward, 0)} if reward else {})
        return View(observation, float(reward), bool(terminated), bool(truncated), info or {})

    def move(self, action: Any) -> None:
        mover = self.current
        is_mid_round = self._conversion is not None and not self._conversion._agent_selector.is_last()
        self.game.step(action)
        if is_mid_round:  # the conversion keeps the last round's reward until this round's end
            self._conversion._cumulative_rewards[mover] = 0
        else:
            rewards = self.game.rewards
            self._paid = {agent: (shown, since + rewards.get(agent, 0)) for agent, (shown, since) in self._paid.items()}

    def leave(self) -> None:
        agent = self.current
        self.game.step(None)
        self._paid.pop(agent, None)
        if agent in self.agents and agent == self.current:
            raise BadEnvironment(
                f"{agent} has finished, but it stays in the game. In PettingZoo, the `step` of a finished agent must "
                "remove it from `agents`, as _was_dead_step does."
            )


class AtOnce:
    """A game of the parallel interface. Its agents choose one after another, and none sees another's choice."""

    def __init__(self, game: Any) -> None:
        self.game = game

    @property
    def agents(self) -> list[Any]:
        return list(self._views)

    @property
    def current(self) -> Any:
        return self._waiting[0]

    def reset(self, seed: int | None) -> None:
        self._views: dict[Any, View] = {}
        observations, infos = _checked(self.game.reset(seed=seed), 2)
        self._begin_round(observations, {}, {}, {}, infos)

    def _begin_round(self, observations: Any, rewards: Any, terminations: Any, truncations: Any, infos: Any) -> None:
        """An agent that has ended needs no observation, and one that the game drops without a flag is terminated."""
        living = self.game.agents
        self._actions: dict[Any, Any] = {}
        for agent in [*self._views, *(each for each in living if each not in self._views)]:
            truncated = bool(truncations.get(agent))
            terminated = bool(terminations.get(agent)) or (agent not in living and not truncated)
            if agent not in self._views and (terminated or truncated):  # it has left, and the game still lists it
                continue
            if agent not in observations and not (terminated or truncated):
                raise BadEnvironment(f"{agent} is among the game's `agents`, but it got no observation. {PARALLEL}")
            observation = observations[agent] if agent in observations else self._views[agent].observation
            reward = float(rewards.get(agent, 0))
            self._views[agent] = View(observation, reward, terminated, truncated, infos.get(agent) or {})
        ended_first = sorted(self._views.items(), key=lambda item: not (item[1].terminated or item[1].truncated))
        self._waiting = collections.deque(agent for agent, _ in ended_first)

    def view(self, agent: Any) -> View:
        view = self._views[agent]
        return view._replace(reward=0.0) if agent in self._actions else view

    def move(self, action: Any) -> None:
        self._actions[self._waiting.popleft()] = action
        if not self._waiting:
            self._begin_round(*_checked(self.game.step(self._actions), 5))

    def leave(self) -> None:
        del self._views[self._waiting.popleft()]


def _checked(result: Any, count: int) -> list[Any]:
    is_whole = isinstance(result, tuple | list) and len(result) == count
    if not is_whole or not all(isinstance(each, Mapping | None) for each in result):
        raise BadEnvironment(f"The game returned {brief(result)}. {PARALLEL}")
    return [each or {} for each in result]


def turns_of(game: Any) -> InTurns | AtOnce:
    """A parallel game is stepped as it is, also where its module has converted it."""
    tools = require("pettingzoo.utils", "pettingzoo")
    conversion = require("pettingzoo.utils.conversions", "pettingzoo").parallel_to_aec_wrapper
    while type(game) in (tools.OrderEnforcingWrapper, tools.AssertOutOfBoundsWrapper):  # they only check us, slowly
        game = game.env
    if type(game) is conversion:
        game = game.env
    if not hasattr(game, "agent_iter"):
        return AtOnce(game)
    inner = game
    while isinstance(inner, tools.BaseWrapper):
        inner = inner.env
    return InTurns(game, inner if isinstance(inner, conversion) else None)
