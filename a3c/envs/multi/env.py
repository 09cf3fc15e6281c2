"""A PettingZoo game as one Gymnasium environment, whose steps are the turns of the learner's agents.

Agents are known by their index in `possible_agents`.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import gymnasium
import numpy as np

from a3c.config.schema import OPEN_ENDED_CAP, Settings
from a3c.envs.multi import opponents
from a3c.envs.multi.agent_spaces import AgentSpaces
from a3c.envs.multi.opponents import SavedOpponent, Turn
from a3c.envs.multi.turns import turns_of
from a3c.errors import BadEnvironment, UsageError, suggestion

Observation = dict[str, Any]  # in the space that all agents have in common
AGENT_SCORES = "agent_scores"  # the key of an episode's last info
MAX_TURNS_OF_OTHERS = 100_000  # in a row


class Outcome(NamedTuple):
    """What came of an agent's move. It is known only at that agent's next turn, or when it leaves the game."""

    agent: int
    reward: float  # all that it got meanwhile, on anyone's turn
    observation: Observation
    done: bool
    truncated: bool


def learner_agents(settings: Settings, names: list[str]) -> list[int]:
    """The agents that the learner plays at once. If that is just one, and none is named, it changes each episode."""
    by_name = {name.lower(): index for index, name in enumerate(names)}
    for name in settings.agents:
        if name.lower() not in by_name:
            hint = suggestion(name, names) or f" It has {', '.join(names[:12])}."
            raise UsageError(f"{settings.env} has no agent {name}.{hint}")
    if settings.opponent == "self":
        return list(range(len(names)))
    return sorted({by_name[name.lower()] for name in settings.agents}) or [0]


class MultiAgentEnv(gymnasium.Env[Observation, Any]):
    """Its reward is the mean over the learner's agents. Learning needs each one's own, which `outcomes` collects."""

    def __init__(self, game: Any, settings: Settings, saved: SavedOpponent | None = None) -> None:
        self._order = turns_of(game)
        self.game = self._order.game
        self.agent_spaces = AgentSpaces(self.game, settings.action_masks)
        self.observation_space = self.agent_spaces.observation_space
        self.action_space = self.agent_spaces.action_space
        self.metadata = getattr(game, "metadata", {})
        self.render_mode = getattr(self.game.unwrapped, "render_mode", None)
        self._index_of = {name: index for index, name in enumerate(self.agent_spaces.agents)}
        self._learners = learner_agents(settings, self.agent_spaces.names)
        cap = OPEN_ENDED_CAP * len(self._index_of) if settings.cap_episodes else None
        self._max_turns = settings.max_episode_length or cap
        self._rotates = settings.opponent != "self" and not settings.agents
        if saved:
            self._opponent = saved(self.agent_spaces)
        elif settings.opponent != "self":
            self._opponent = opponents.create(settings.opponent, self.game, self.agent_spaces)
        self.outcomes: list[Outcome] | None = None  # a collector sets a list here, and empties it

    @property
    def current_agent(self) -> int:
        """Whose turn it is."""
        return int(self._observation["agent"])

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        self._order.reset(seed)
        if self._rotates:
            self._learners = [(self._learners[0] + 1 if seed is None else seed) % len(self._index_of)]
        self._scores = np.zeros(len(self._index_of))
        self._return = 0.0  # the sum of our own rewards so far
        self._turns = 0
        self._moved: set[int] = set()  # the agents that have moved, and have not left
        self._was_truncated = False
        self._observation: Observation = {}
        self._advance()
        if not self._observation:
            raise ValueError("The game ended without any of the learner's agents having taken part.")
        return self._observation, {}

    def _advance(self) -> None:
        """Play on until one of the learner's agents must move, or the game is over."""
        order = self._order
        for _ in range(MAX_TURNS_OF_OTHERS):
            if not order.agents:
                return
            agent = self._index_of[order.current]
            own_observation, reward, terminated, truncated, info = order.view(order.current)
            self._scores[agent] += reward
            observation = self.agent_spaces.common_observation(agent, own_observation, info)
            done = terminated or truncated
            if agent in self._learners:
                self._observation = observation
                self._was_truncated = truncated and not terminated
                self._record(Outcome(agent, reward, observation, done, self._was_truncated))
                if not done:
                    return
            if done:
                self._moved.discard(agent)
                order.leave()
            else:
                turn = Turn(agent, own_observation, observation, agent not in self._moved)
                order.move(self._opponent(turn, self.np_random))
                self._moved.add(agent)
        raise BadEnvironment(
            f"The game has gone on for {MAX_TURNS_OF_OTHERS:,} turns without the learner's. In PettingZoo, `step` must "
            "pass the turn on, by setting agent_selection, and the game must end."
        )

    def _record(self, outcome: Outcome) -> None:
        if self.outcomes is not None and outcome.agent in self._moved and outcome.agent in self._learners:
            self.outcomes.append(outcome)

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        order = self._order
        agent = self.current_agent
        self._moved.add(agent)
        self._turns += 1
        if order.agents:
            order.move(self.agent_spaces.own_action(agent, action))
        else:  # it was over before the learner's first turn, as when the other player folds
            self._record(Outcome(agent, 0.0, self._observation, True, False))
        if order.agents and self._turns == self._max_turns:
            self._truncate()
        else:
            self._advance()

        done = not order.agents or self._turns == self._max_turns
        mean_score = float(self._scores[self._learners].mean())
        reward = mean_score - self._return
        self._return = mean_score
        info = self._final_info() if done else {}
        return self._observation, reward, done and not self._was_truncated, done and self._was_truncated, info

    def _truncate(self) -> None:
        views = {self._index_of[name]: self._order.view(name) for name in self._order.agents}
        self._was_truncated = not all(view.terminated for view in views.values())
        for agent, view in views.items():
            self._scores[agent] += view.reward
            observation = self.agent_spaces.common_observation(agent, view.observation, view.info)
            self._record(Outcome(agent, view.reward, observation, True, not view.terminated))

    def _final_info(self) -> dict[str, Any]:
        sides: dict[str, dict[str, float]] = {"agents": {}, "opponents": {}}
        for agent, name in enumerate(self.agent_spaces.names):
            sides["agents" if agent in self._learners else "opponents"][name] = float(self._scores[agent])
        return {AGENT_SCORES: sides}

    def set_progress(self, fraction: float) -> None:
        if tell := getattr(self.game, "set_progress", None) or getattr(self.game.unwrapped, "set_progress", None):
            tell(fraction)

    def render(self) -> Any:
        return self.game.render()

    def close(self) -> None:
        self.game.close()
