"""Acting: plays a batch of environments for one rollout."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from a3c.config.schema import Settings
from a3c.envs.batch import Episode, Observations, Step
from a3c.envs.observations import ObservationPart
from a3c.errors import NotFinite
from a3c.nets.exploration import create_explorer
from a3c.nets.fused_unroll import fastest_unroll
from a3c.nets.policy import Policy
from a3c.nets.running_stats import RunningMeanStd
from a3c.rollouts.rollout import Rollout

REWARD_TRANSFORMS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "none": lambda rewards: rewards,
    "clip": lambda rewards: rewards.clip(-1, 1),
    "sqrt": lambda rewards: np.sign(rewards) * np.sqrt(np.abs(rewards)),
}
MAX_NORMALIZED_REWARD = 10

Tensors = tuple[Tensor, ...]  # one for each part of the observation


class Environments(Protocol):
    """An `EnvBatch`, or something around one."""

    parts: list[ObservationPart]

    def __len__(self) -> int: ...

    def add(self, seeds: Sequence[int]) -> None: ...

    def observations(self) -> Observations: ...

    def step(self, actions: np.ndarray) -> Step: ...


class StatisticsStore(Protocol):
    """What a collector needs of the algorithm's store, to normalise rewards."""

    gamma: float

    def update_statistics(self, statistics: RunningMeanStd, batch: Tensor) -> None: ...


class _Ending(NamedTuple):
    step: int
    rows: list[int]
    final_observations: Tensors


def _concatenated(steps: list[Tensors]) -> Tensors:
    return tuple(torch.from_numpy(np.concatenate(part)) for part in zip(*steps, strict=True))


def _next_observations(following: list[Tensors], endings: list[_Ending]) -> Tensors:
    """The observation after each step: where an episode ended, its final one and not the next episode's first."""
    next_observations = _concatenated(following)
    for ending in endings:
        for part, final_part in zip(next_observations, ending.final_observations, strict=True):
            part[ending.step, ending.rows] = final_part[0]
    return next_observations


def reward_unit(size: float) -> float:
    """What to divide rewards of this typical size by.

    It is 1 for sizes from 0.01 to 100, which every algorithm can take, and the size itself beyond 0.0001 and 10,000.
    In between it moves smoothly from the one to the other.
    """
    if size < 1:
        return min(1.0, max(size, (size / 0.01) ** 2)) or 1.0
    return max(1.0, min(size, (size / 100) ** 2))


class Collector:
    """Plays rollouts, and keeps what carries over from one to the next.

    Args:
        envs: The environments to play. They go on from one rollout to the next.
        policy: The policy that acts.
        settings: The run's settings.
        rng: For sampling actions.
        heartbeat: Is called after each step, as a sign of life.
    """

    def __init__(
        self,
        envs: Environments,
        policy: Policy,
        settings: Settings,
        rng: np.random.Generator,
        heartbeat: Callable[[], None],
    ) -> None:
        self._envs = envs
        self._policy = policy
        self._settings = settings
        self._rng = rng
        self.explorer = create_explorer(settings, policy, rng)
        self._heartbeat = heartbeat
        self._not_finite: NotFinite | None = None  # the first NaN in this rollout
        self._observations = self._tensors(envs.observations())
        self._state = policy.initial_state(len(envs))
        self._first = torch.ones(1, len(envs), dtype=torch.bool)
        self._returns = np.zeros(1)  # discounted, so far in each episode
        # For the caller to take:
        self.episodes: list[Episode] = []
        self.raw_reward = 0.0  # the sum over all steps
        self.extra_steps = 0  # of the latest rollout: by how much its durations exceed one step each

    def add_envs(self, seeds: Sequence[int]) -> None:
        """Between two rollouts, start one more environment for each seed."""
        self._returns = np.concatenate((np.broadcast_to(self._returns, len(self._state)), np.zeros(len(seeds))))
        self._envs.add(seeds)
        self._observations = self._tensors(self._envs.observations())
        self._state = torch.cat((self._state, self._policy.initial_state(len(seeds))))
        self._first = torch.cat((self._first, torch.ones(1, len(seeds), dtype=torch.bool)), 1)

    def collect(self, store: StatisticsStore) -> Rollout:
        """Play `num_steps` steps. Raises NotFinite, after playing them all, if a NaN or an infinity came up."""
        shape = (self._settings.num_steps, len(self._envs))
        rewards = np.zeros(shape)
        done = np.zeros(shape, bool)
        truncated = np.zeros(shape, bool)
        truncation_values = np.zeros(shape)
        durations = np.ones(shape, int)
        observations = []
        firsts = []
        actions = []
        endings = []
        first_state = self._state

        with fastest_unroll(self._policy, first_state, self._settings) as network:
            for t in range(shape[0]):
                distribution = network.step(self._observations, self._first)
                action = self._finite(self.explorer.act(distribution, self._first, t)[0], "action")
                step = self._envs.step(action)
                if rows := step.final_rows:
                    final_observations = self._tensors(step.final_observations)
                    not_first = torch.zeros(1, len(rows), dtype=torch.bool)
                    final_values = network.next_values(final_observations, not_first, rows)
                    truncation_values[t, rows] = step.truncated[rows] * final_values
                    endings.append(_Ending(t, rows, final_observations))

                observations.append(self._observations)
                firsts.append(self._first)
                actions.append(action)
                rewards[t] = step.rewards
                durations[t] = step.durations
                done[t] = step.done
                truncated[t] = step.truncated
                self.episodes += step.episodes
                self._observations = self._tensors(step.observations)
                self._first = torch.from_numpy(step.done[None])
                self._heartbeat()
            next_value = network.next_values(self._observations, self._first)
            parameters, values = network.outputs()

        self.extra_steps = int(durations.sum()) - durations.size
        if (is_idle := durations == 0).any():  # undiscounted, such a step's value leads to itself, with no error
            truncated |= is_idle
            truncation_values[is_idle] = values.detach().numpy()[is_idle]
        self._state = network.state.detach().clone()
        rewards = self._finite(rewards, "reward")
        if not np.isfinite(self._state.numpy()).all():
            self._state = self._state.nan_to_num(0, 0, 0)
            self._not_finite = self._not_finite or NotFinite("memory")
        self._raise_if_not_finite()
        next_observations: Tensors = ()
        if self._settings.traits.off_policy:
            next_observations = _next_observations([*observations[1:], self._observations], endings)
        return Rollout(
            observations=_concatenated(observations),
            state=first_state,
            first=torch.cat(firsts),
            actions=torch.from_numpy(np.stack(actions)),
            rewards=self._rewards_for_learning(rewards, done, store, durations),
            done=done,
            truncated=truncated,
            truncation_values=truncation_values,
            next_value=next_value,
            distribution=self._policy.distribution(parameters),
            values=values,
            next_observations=next_observations,
            durations=durations if self.extra_steps else 1,
        )

    def _rewards_for_learning(
        self, rewards: np.ndarray, done: np.ndarray, store: StatisticsStore, durations: np.ndarray | int = 1
    ) -> np.ndarray:
        """Transform the rewards and, if asked, scale them so that discounted returns have standard deviation 1."""
        self.raw_reward += float(rewards.sum())
        rewards = REWARD_TRANSFORMS[self._settings.reward_transform](rewards)
        if self._settings.rescale_rewards:
            rewards = self._rescaled(rewards, store)
        if not self._settings.normalize_rewards:
            return rewards
        returns = np.empty_like(rewards)
        running = self._returns
        discounts = np.broadcast_to(store.gamma**durations, rewards.shape)
        for t in range(len(rewards)):
            returns[t] = running * discounts[t] + rewards[t]
            running = returns[t] * ~done[t]
        store.update_statistics(
            self._policy.return_moments, torch.from_numpy(returns[np.broadcast_to(durations, returns.shape) > 0])
        )
        self._returns = running  # only now, so that an overflow is not carried on
        normalized = np.asarray(rewards / self._policy.return_moments.std().item())
        return normalized.clip(-MAX_NORMALIZED_REWARD, MAX_NORMALIZED_REWARD)

    def _rescaled(self, rewards: np.ndarray, store: StatisticsStore) -> np.ndarray:
        if not rewards.any():
            return rewards
        sizes = self._policy.reward_moments
        store.update_statistics(sizes, torch.from_numpy(np.abs(rewards[rewards != 0])))
        return np.asarray(rewards / reward_unit(math.sqrt(sizes.variance.item() + sizes.mean.item() ** 2)))

    def _tensors(self, observations: Observations) -> Tensors:
        return tuple(
            torch.from_numpy(self._finite(part, "observation", n)[None]) for n, part in enumerate(observations)
        )

    def _finite(self, array: np.ndarray, source: str, part: int | None = None) -> np.ndarray:
        """Zeros in place of NaNs, so that the state and the next action stay valid. The rollout is then dropped."""
        if array.dtype.kind != "f" or np.isfinite(array).all():
            return array
        place = None if part is None else self._envs.parts[part].place_of(np.argwhere(~np.isfinite(array))[0, 1:])
        self._not_finite = self._not_finite or NotFinite(source, place)
        return np.where(np.isfinite(array), array, 0)

    def _raise_if_not_finite(self) -> None:
        error = self._not_finite
        self._not_finite = None
        if error:
            raise error
