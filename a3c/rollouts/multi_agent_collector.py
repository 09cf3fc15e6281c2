"""Acting in multi-agent games: sorts the learner's turns by agent, so that each column of a rollout is one agent's."""

from __future__ import annotations

import collections
import math
from collections.abc import Callable
from typing import NamedTuple, cast

import numpy as np
import torch
from torch import Tensor

from a3c.config.schema import Settings
from a3c.envs.batch import EnvBatch
from a3c.envs.multi.env import MultiAgentEnv, Outcome, learner_agents
from a3c.envs.spaces import Spaces
from a3c.nets import precision
from a3c.nets.policy import Policy
from a3c.nets.unroll import Unroll
from a3c.rollouts.collector import Collector, StatisticsStore
from a3c.rollouts.rollout import Rollout

Key = tuple[int, int]  # the index of an environment, and of an agent in it


def games_per_worker(settings: Settings, spaces: Spaces) -> int:
    """Each agent that the learner plays counts as one of the worker's environments."""
    return math.ceil(settings.envs_per_worker / len(learner_agents(settings, spaces.agents)))


class Move(NamedTuple):
    observation: tuple[np.ndarray, ...]
    is_first: bool
    state: np.ndarray
    next_state: np.ndarray
    parameters: np.ndarray
    action: np.ndarray


class MultiAgentCollector(Collector):
    """Agents move at their own pace. A column is ready once one has `num_steps` moves whose outcomes are known."""

    _envs: EnvBatch

    def __init__(
        self,
        envs: EnvBatch,
        policy: Policy,
        settings: Settings,
        rng: np.random.Generator,
        heartbeat: Callable[[], None],
    ) -> None:
        super().__init__(envs, policy, settings, rng, heartbeat)
        self._games = [cast(MultiAgentEnv, env.unwrapped) for env in envs.envs]
        for game in self._games:
            game.outcomes = []
        # One agent alone may be another in each episode, and they then fill one column in turn.
        self._plays_one_agent = len(learner_agents(settings, self._games[0].agent_spaces.names)) == 1
        self._awaiting_outcome: dict[Key, Move] = {}
        self._in_episode: set[Key] = set()
        self._growing: dict[Key, list[tuple[Move, Outcome]]] = collections.defaultdict(list)
        self._ready: collections.deque[list[tuple[Move, Outcome]]] = collections.deque()

    def _move_in_every_game(self) -> None:
        with torch.no_grad():
            distribution, _, state = self._policy(self._observations, self._state, self._first)
        actions = self._finite(distribution.sample(self._rng)[0], "action")
        state = state.nan_to_num(0, 0, 0)
        observations = zip(*(part[0].numpy() for part in self._observations), strict=True)
        parameters = distribution.parameters[0].numpy()
        rows = zip(observations, self._state.numpy(), state.numpy(), parameters, actions, strict=True)
        for index, (observation, *rest) in enumerate(rows):
            key = index, self._games[index].current_agent
            self._awaiting_outcome[key] = Move(observation, key not in self._in_episode, *rest)
            self._in_episode.add(key)

        step = self._envs.step(actions)
        self.episodes += step.episodes
        self._observations = self._tensors(step.observations)
        self._first = torch.from_numpy(step.done[None])
        self._state = state
        for index, game in enumerate(self._games):
            for outcome in game.outcomes or ():
                key = index, outcome.agent
                if outcome.done:
                    self._in_episode.remove(key)
                column = (index, 0) if self._plays_one_agent else key
                self._growing[column].append((self._awaiting_outcome.pop(key), outcome))
                if len(self._growing[column]) == self._settings.num_steps:
                    self._ready.append(self._growing.pop(column))
            game.outcomes = []
        self._heartbeat()

    def collect(self, store: StatisticsStore) -> Rollout:
        shape = (self._settings.num_steps, self._settings.envs_per_worker)
        with precision.for_training(self._settings):
            while len(self._ready) < shape[1]:
                self._move_in_every_game()
        columns = [self._ready.popleft() for _ in range(shape[1])]
        steps = [step for row in zip(*columns, strict=True) for step in row]  # time-major
        moves = Move._make(zip(*(move for move, _ in steps), strict=True))  # each field now holds that of every step
        outcomes = Outcome._make(zip(*(outcome for _, outcome in steps), strict=True))

        def array(values: object) -> np.ndarray:
            flat = np.asarray(values)
            return flat.reshape(*shape, *flat.shape[1:])

        def tensor(values: object) -> Tensor:
            return torch.from_numpy(array(values))

        observations = tuple(map(tensor, zip(*moves.observation, strict=True)))
        encoded = self._envs.encode([outcome.observation for _, outcome in steps])
        next_observations = tuple(tensor(self._finite(part, "observation", n)) for n, part in enumerate(encoded))
        rewards = self._finite(array(outcomes.reward), "reward")
        done = array(outcomes.done)
        truncated = array(outcomes.truncated)
        self._raise_if_not_finite()

        state = tensor(moves.state)[0]
        first = tensor(moves.is_first)
        bootstraps = truncated.copy()
        bootstraps[-1] = True
        next_values = np.zeros(shape)
        with precision.for_training(self._settings):
            # This comes first, as bfloat16 weights are converted once, and would keep the lack of a gradient.
            distribution, values, _ = self._policy(observations, state, first)
            next_values[bootstraps] = Unroll(self._policy, tensor(moves.next_state)[bootstraps]).next_values(
                tuple(part[bootstraps][None] for part in next_observations),
                torch.zeros(1, bootstraps.sum(), dtype=torch.bool),
            )
        # A column may have begun under older weights. The numbers are those that acted; the graph is the present one.
        parameters = tensor(moves.parameters) + (distribution.parameters - distribution.parameters.detach())
        return Rollout(
            observations=observations,
            state=state,
            first=first,
            actions=tensor(moves.action),
            rewards=self._rewards_for_learning(rewards, done, store),
            done=done,
            truncated=truncated,
            truncation_values=next_values * truncated,
            next_value=next_values[-1].astype(np.float32),
            distribution=self._policy.distribution(parameters),
            values=values,
            next_observations=next_observations if self._settings.traits.off_policy else (),
        )
