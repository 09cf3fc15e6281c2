"""B environments stepped together, each reset in the step that ends its episode."""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from a3c import boundary
from a3c.config.schema import OPEN_ENDED_CAP
from a3c.envs import checks, masks
from a3c.envs.episode_info import Info, logged_entries
from a3c.envs.factory import EnvFactory
from a3c.envs.kind import Env
from a3c.envs.multi.env import AGENT_SCORES
from a3c.envs.spaces import MASK, Spaces

SPOT_CHECK_STEPS = 256  # between the checks that are too dear for every step
CUT_BY_US = (
    f"a3c cut an episode at {OPEN_ENDED_CAP:,} steps, as the environment declares no time limit. If its episodes are "
    "meant to be longer, give --max-episode-length."
)
Observations = tuple[np.ndarray, ...]  # one [B, ...] array for each part
AgentScores = dict[str, dict[str, float]]  # "agents" (the learner's) and "opponents": each one's score, by name


class Episode(NamedTuple):
    """A finished episode. On Atari it is a whole game, with all its lives."""

    score: float  # the sum of the raw rewards
    length: int
    truncated: bool
    env_index: int
    agent_scores: AgentScores | None = None  # in a multi-agent game
    info: Info | None = None  # the entries of its last info that the run logs
    number: int = 0  # how many of the batch's episodes had begun before it, since the last `restart`


def mean_agent_scores(episodes: Sequence[Episode]) -> AgentScores:
    """Each agent's mean over the episodes in which it was on that side. Empty for a single-agent environment."""
    scores: dict[str, dict[str, list[float]]] = {}
    for episode in episodes:
        for side, agents in (episode.agent_scores or {}).items():
            for agent, score in agents.items():
                scores.setdefault(side, {}).setdefault(agent, []).append(score)
    return {
        side: {name: float(np.mean(each)) for name, each in sorted(agents.items())} for side, agents in scores.items()
    }


class Step(NamedTuple):
    observations: Observations  # where an episode ended, the first of the next
    rewards: np.ndarray  # [B], raw
    done: np.ndarray  # [B], terminated, truncated, or a counted life was lost
    truncated: np.ndarray  # [B], by a time limit
    final_rows: list[int]  # those that were truncated or, with `keep_final`, whose episode ended in any way
    final_observations: Observations  # of those rows, [len(final_rows), ...]
    episodes: list[Episode]  # those that finished
    durations: np.ndarray | int = 1  # [B], how many of the environment's own steps this one stands for


@dataclass(slots=True)
class _Latest:
    """Where one environment stands."""

    observation: Any
    mask: np.ndarray | None
    number: int
    count_at_start: float  # see `Kind.reward_count`
    score: float = 0.0
    length: int = 0


class EnvBatch:
    """One environment for each seed. Raises BadEnvironment for one that returns something other than it declares.

    Args:
        factory: Builds the environments.
        spaces: Their spaces.
        seeds: For their first resets.
        first_index: The `env_index` of the first. The others count on from it.
        heartbeat: Is called after each call to an environment that may be slow, as a sign of life.
        warn: Is told once of each harmless fault in what the environments return.
        capped: Truncate episodes that would never end.
        keep_final: Report the final observation of terminated episodes too.
        render_mode: Gymnasium's.
        progress: For `set_progress`, before the first resets.
    """

    def __init__(
        self,
        factory: EnvFactory,
        spaces: Spaces,
        seeds: Sequence[int],
        *,
        first_index: int = 0,
        heartbeat: Callable[[], object] = lambda: None,
        warn: Callable[[str], object] = lambda text: None,
        capped: bool = False,
        keep_final: bool = False,
        render_mode: str | None = None,
        progress: float | None = None,
    ) -> None:
        self.parts = spaces.observation_parts()
        self._actions = spaces.actions()
        self._mask_source = spaces.separate_mask_source
        self._misses_masks = factory.settings.action_masks and not (spaces.mask_source or spaces.agents)
        self._factory = factory
        is_all_ours = factory.kind.is_ours and not factory.settings.env_wrapper
        self._inside = contextlib.nullcontext() if is_all_ours else boundary.Inside()
        self._first_index = first_index
        self._heartbeat = heartbeat
        self._warn = functools.cache(warn)
        self._render_mode = render_mode
        self._keep_final = keep_final
        self._progress = progress
        self._steps = 0
        self._coming_seeds: Iterator[int] = iter(())
        self._numbers = itertools.count()
        self.envs: list[Env] = []
        self._latest: list[_Latest] = []
        try:
            self.add(seeds)
        except BaseException:
            self.close()
            raise
        self._cap = factory.step_cap(self.envs[0]) if capped else 0

    def add(self, seeds: Sequence[int]) -> None:
        """Build one more environment for each seed."""
        for seed in seeds:
            self.envs.append(self._factory.make(seed, self._render_mode, self._first_index + len(self.envs)))
            self._heartbeat()
            with boundary.Inside():
                self._tell_progress(self.envs[-1:])
                self._latest.append(self._reset(self.envs[-1], seed))

    def set_progress(self, fraction: float) -> None:
        """Tell the environments that have a method of this name how much of the budget is spent."""
        self._progress = fraction
        with boundary.Inside():
            self._tell_progress(self.envs)

    def _tell_progress(self, envs: list[Env]) -> None:
        for env in envs:
            if self._progress is not None and env.has_wrapper_attr("set_progress"):
                env.get_wrapper_attr("set_progress")(self._progress)

    def __len__(self) -> int:
        return len(self.envs)

    def encode(self, observations: Sequence[Any]) -> Observations:
        return tuple(part.encode(observations) for part in self.parts) if observations else ()

    def observations(self, indices: Sequence[int] | None = None) -> Observations:
        """The policy's inputs for every environment, or for those in `indices`."""
        latest = self._latest if indices is None else [self._latest[index] for index in indices]
        encoded = self.encode([each.observation for each in latest])
        return (*encoded, np.array([each.mask for each in latest])) if self._mask_source else encoded

    def episode(self, index: int, truncated: bool, info: Mapping[str, Any] | None = None) -> Episode:
        """The present episode of one environment, as far as it has come. `info` is that of its last step."""
        latest = self._latest[index]
        score = self._factory.kind.reward_count(self.envs[index], latest.score) - latest.count_at_start
        if info is None:
            return Episode(score, latest.length, truncated, index)
        logged = logged_entries(info, self._factory.settings.log_info, self._warn)
        return Episode(score, latest.length, truncated, index, info.get(AGENT_SCORES), logged, latest.number)

    def _reset(self, env: Env, seed: int | None = None) -> _Latest:
        observation, info = checks.checked_reset(env, next(self._coming_seeds, seed))
        self._heartbeat()
        mask = self._mask(env, observation, info)
        return _Latest(observation, mask, next(self._numbers), self._factory.kind.reward_count(env, 0.0))

    def _mask(self, env: Env, observation: Any, info: Mapping[str, Any], is_final: bool = False) -> np.ndarray | None:
        if self._mask_source is None:
            return None
        mask = masks.current_mask(self._mask_source, env, observation, info)
        if mask is None and is_final:
            return np.ones(sum(self._actions.discrete_sizes), np.float32)
        return masks.checked_mask(mask, self._actions)

    def restart(self, seeds: Iterable[int]) -> None:
        """Abandon the episodes that are under way. The next ones to begin have these seeds, as far as they go."""
        self._coming_seeds = iter(seeds)
        self._numbers = itertools.count()
        with boundary.Inside():
            self._latest = list(map(self._reset, self.envs))

    def step(self, actions: np.ndarray, indices: Sequence[int] | None = None) -> Step:
        """Step every environment, or only those in `indices`, with the network's actions [B, components]."""
        with self._inside:
            return self._step(actions, indices)

    def _step(self, actions: np.ndarray, indices: Sequence[int] | None) -> Step:
        rewards = np.zeros(len(actions))
        done = np.zeros(len(actions), bool)
        truncated = np.zeros(len(actions), bool)
        final_rows = []
        finals = []
        episodes = []
        stepped = range(len(actions)) if indices is None else indices
        envs = [self.envs[index] for index in stepped]
        with checks.explaining_the_old_interface():
            results = self._factory.kind.step_all(envs, self._actions.decode(actions), self._heartbeat)
        for row, index in enumerate(stepped):
            observation, reward, terminated, timed_out, info = checks.checked_step(results[row])
            rewards[row] = reward
            latest = self._latest[index]
            latest.observation = observation
            latest.score += reward
            latest.length += 1
            is_over = terminated or timed_out or latest.length == self._cap
            if self._mask_source:
                latest.mask = self._mask(envs[row], observation, info, is_over)
            life_lost = "life_lost" in info and bool(info["life_lost"])
            if is_over:
                if not (terminated or timed_out or self._factory.settings.max_episode_length):
                    self._warn(CUT_BY_US)
                done[row] = True
                truncated[row] = not (terminated or life_lost)
                episodes.append(self.episode(index, not terminated, info))
                if truncated[row] or self._keep_final:
                    final_rows.append(row)
                    finals.append(self.observations([index]))  # now: a reset may overwrite the env's own buffer
                self._latest[index] = self._reset(envs[row])
            elif life_lost:
                done[row] = True
        observations = self.observations(indices)
        if self._steps % SPOT_CHECK_STEPS == 0:
            self._spot_check(stepped[-1], info)
        self._steps += 1
        final_observations = tuple(np.concatenate(part) for part in zip(*finals, strict=True))
        return Step(observations, rewards, done, truncated, final_rows, final_observations, episodes)

    def _spot_check(self, index: int, info: Mapping[str, Any]) -> None:
        for fault in checks.harmless_faults(self.envs[index].observation_space, self._latest[index].observation):
            self._warn(fault)
        if self._misses_masks and MASK in info and self._actions.discrete_sizes:
            self._warn(f"The info of a step has an {MASK}, but that of a reset has none, so masks are not used.")

    def close(self) -> None:
        """One that fails to close does not keep the others open."""
        while self.envs:
            with contextlib.suppress(Exception), boundary.Inside():
                self.envs.pop().close()
