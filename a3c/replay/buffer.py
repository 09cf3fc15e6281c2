"""The replay buffer of DQN, DDPG, TD3 and SAC. It lives in the learner's private memory, and is not saved.

Each environment has a ring of slots, and each slot one observation. A step leads from its slot to the next, so an
observation is stored once. The final observation of an episode gets a slot of its own, from which no step leads.

When a rollout is lost, an episode goes on after a gap. An Atari observation is rebuilt from the frames before it, so
the steps whose frames fell into the gap are never sampled.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from a3c.config.schema import Settings
from a3c.envs import ids
from a3c.envs.factory import Task
from a3c.errors import UsageError
from a3c.replay.hindsight import Goals
from a3c.replay.priorities import SumTree
from a3c.replay.storage import ArrayStorage, FrameStorage
from a3c.rollouts.rollout import Rollout

FIRST_BETA = 0.4  # the exponent of the importance weights, which rises to 1 over the run
MIN_PRIORITY = 1e-3
SAMPLED_AT_ONCE = 1024  # steps. Small minibatches are drawn together, which costs little more than one.


class Batch(NamedTuple):
    observations: list[Tensor]  # [N, ...] for each part
    actions: Tensor  # [N, components]
    rewards: Tensor  # [N], discounted over up to `return_steps` steps
    next_observations: list[Tensor]  # the observations after those steps
    discounts: Tensor  # [N], of those observations' values: 0 at a terminal state
    weights: Tensor  # [N], which undo the bias of prioritised sampling
    indices: np.ndarray

    def rows(self, which: slice) -> Batch:
        return Batch(
            [part[which] for part in self.observations],
            self.actions[which],
            self.rewards[which],
            [part[which] for part in self.next_observations],
            self.discounts[which],
            self.weights[which],
            self.indices[which],
        )


def _ring_sizes(settings: Settings) -> tuple[int, int]:
    columns = settings.envs_per_worker * max(1, settings.workers or 0)
    return columns, -(-settings.buffer_size // columns)


def _storage(settings: Settings, task: Task, columns: int, slots: int) -> list[ArrayStorage | FrameStorage]:
    parts = task.spaces.parts()
    if ids.kind_of(settings.env).frame_keywords(settings) and not settings.env_wrapper and not settings.egocentric:
        return [FrameStorage(parts[0], columns, slots, settings.frame_stack)]
    return [ArrayStorage(part, columns, slots) for part in parts]


class ReplayBuffer:
    def __init__(self, settings: Settings, task: Task) -> None:
        shape = columns, self._slots = _ring_sizes(settings)
        codec = task.spaces.actions()
        self._settings = settings
        self._rng = np.random.default_rng(torch.initial_seed())
        self._goals = Goals(settings, task) if settings.hindsight else None
        self._parts = _storage(settings, task, *shape)
        self._actions: np.ndarray = np.zeros(
            (*shape, len(codec.sizes)), np.float32 if codec.kind == "Box" else np.int64
        )
        self._rewards = np.zeros(shape, np.float32)
        self._terminal = np.zeros(shape, bool)
        self._left = np.zeros(shape, np.int64)  # stored steps from here to the episode's end; 0 if none leads on
        self._priorities = SumTree(columns * self._slots)
        self._max_priority = 1.0
        # For each ring: its newest slot, counted without wrapping, what that holds, and where its episode began.
        self._newest, self._began = np.zeros((2, columns), np.int64)
        self._readable_from = np.zeros(columns, np.int64)  # the first slot whose frames all come after the last gap
        self._latest: list[np.ndarray] = [np.zeros((columns, *part.shape), part.dtype) for part in task.spaces.parts()]
        self.added = 0  # steps, including those that have been overwritten since
        self._updates_due = 0.0

    @staticmethod
    def check(settings: Settings, task: Task) -> int:
        """Refuse what cannot work, and return the buffer's size in bytes."""
        columns, slots = _ring_sizes(settings)
        least = 2 * settings.num_steps + settings.frame_stack + 2
        if slots < least:
            raise UsageError(f"buffer_size must be at least {columns * least:,} for {columns} environments.")
        if settings.hindsight:
            Goals(settings, task)
        slot = sum(part.bytes for part in _storage(settings, task, 1, 1)) + 8 * len(task.spaces.actions().sizes) + 22
        return columns * slots * slot

    def batches_after(self, rollout: Rollout, progress: float) -> Iterator[Batch]:
        """Store a rollout, and yield the minibatches that are then due."""
        self.add(rollout)
        if self.added >= self._settings.learning_starts and self._priorities.total:
            self._updates_due += self._settings.updates_per_step * rollout.done.size
        if self._settings.update_after_episodes and not rollout.done.any():
            return
        # Priorities change with each update, so with them each minibatch is drawn only when it is needed.
        most = 1 if self._settings.priority_exponent else max(1, SAMPLED_AT_ONCE // self._settings.batch_size)
        while count := min(most, int(self._updates_due)):
            self._updates_due -= count
            drawn = self.sample(progress, count)
            for first in range(count):
                yield drawn.rows(slice(first, None, count))  # interleaved, as hindsight relabels the first rows

    def add(self, rollout: Rollout) -> None:
        length, width = rollout.done.shape
        columns = np.arange(width)
        ring = self._slots
        # A step follows on from the one before if it starts where that ended. If not, it leaves a slot between them.
        has_gap = np.zeros((length, width), bool)
        for latest, observations, next_observations in zip(
            self._latest, rollout.observations, rollout.next_observations, strict=True
        ):
            before = np.concatenate((latest[None, :width], next_observations.numpy()[:-1]))
            has_gap |= (before != observations.numpy()).reshape(length, width, -1).any(-1)
            latest[:width] = next_observations.numpy()[-1]
        places = self._newest[:width] + np.arange(length)[:, None] + has_gap.cumsum(0)
        slots = places % ring
        after = (places + 1) % ring
        for storage, observations, next_observations in zip(
            self._parts, rollout.observations, rollout.next_observations, strict=True
        ):
            storage.put(columns, after, next_observations.numpy())
            storage.put(np.nonzero(has_gap)[1], slots[has_gap], observations.numpy()[has_gap])
        actions = rollout.actions.numpy()
        # Exploration noise may pass the bounds. The critic must learn of the action that the environment got.
        self._actions[columns, slots] = actions.clip(-1, 1) if actions.dtype.kind == "f" else actions
        self._rewards[columns, slots] = rollout.rewards
        self._terminal[columns, slots] = rollout.done & ~rollout.truncated

        # No step leads from a slot that was just overwritten, or from one whose earlier frames were.
        invalid = np.concatenate((after, (after[-1] + 1 + np.arange(self._parts[0].history)[:, None]) % ring))
        self._left[columns, invalid] = 0
        self._priorities[(columns * ring + invalid).ravel()] = 0.0
        is_readable = ~self._unreadable(rollout, places, has_gap) & ~rollout.is_idle
        self._priorities[(columns * ring + slots).ravel()] = self._max_priority * is_readable.ravel()
        self._newest[:width] = places[-1] + 1
        self._count_left(places, has_gap | rollout.first.numpy())
        self._began[:width] = np.where(rollout.done[-1], self._newest[:width], self._began[:width])
        self.added += rollout.done.size

    def _unreadable(self, rollout: Rollout, places: np.ndarray, has_gap: np.ndarray) -> np.ndarray:
        """[T, B]: the steps whose observations need a frame that was lost in a gap, in this rollout or before it."""
        storage = self._parts[0]
        width = places.shape[1]
        lacks_history = np.zeros_like(has_gap)
        lacks_history[has_gap] = storage.needs_history(rollout.observations[0].numpy()[has_gap])
        readable_from = np.where(lacks_history, places + storage.history, self._readable_from[:width])
        readable_from = np.maximum.accumulate(readable_from)
        self._readable_from[:width] = readable_from[-1]
        return np.asarray(places < readable_from)

    def _count_left(self, places: np.ndarray, begins: np.ndarray) -> None:
        """Tell each step of the episodes that just grew how far they now go, as far back as sampling looks ahead."""
        reach = self._slots - 2 - self._parts[0].history
        reach = reach if self._goals else min(reach, 2 * len(places) + self._settings.return_steps)
        for column, (steps, marks) in enumerate(zip(places.T.tolist(), begins.T.tolist(), strict=True)):
            began = int(self._began[column])
            for place, begins_here, ends_here in zip(steps, marks, [*marks[1:], True], strict=True):
                began = place if begins_here else began
                if ends_here:
                    span = np.arange(max(began, steps[-1] - reach), place + 1)
                    self._left[column, span % self._slots] = place + 1 - span
            self._began[column] = began

    def sample(self, progress: float, minibatches: int = 1) -> Batch:
        settings = self._settings
        ring = self._slots
        indices = self._priorities.draw(minibatches * settings.batch_size, self._rng)
        columns, slots = np.divmod(indices, ring)
        left = self._left[columns, slots]
        steps = np.minimum(left, settings.return_steps)
        offsets = np.arange(settings.return_steps)
        rewards = self._rewards[columns[:, None], (slots[:, None] + offsets) % ring]
        rewards = (rewards * (offsets < steps[:, None])) @ settings.gamma**offsets
        terminal = self._terminal[columns, (slots + steps - 1) % ring]
        observations = [part.get(columns, slots) for part in self._parts]
        next_observations = [part.get(columns, (slots + steps) % ring) for part in self._parts]

        if goals := self._goals:
            rows = slice(max(1, round(settings.hindsight * len(indices))))
            later = (slots[rows] + 1 + self._rng.integers(left[rows])) % ring
            reached = self._parts[goals.achieved].get(columns[rows], later)
            observations[goals.desired][rows] = next_observations[goals.desired][rows] = goals.as_desired(reached)
            rewards[rows], terminal[rows] = goals.relabel(
                next_observations[goals.achieved][rows], reached, terminal[rows]
            )

        weights = self._priorities[indices] ** -(FIRST_BETA + (1 - FIRST_BETA) * min(1, progress))
        numbers = np.array([rewards, settings.gamma**steps * ~terminal, weights / weights.max()], np.float32)
        reward_tensor, discounts, weight_tensor = torch.from_numpy(numbers)
        before, after = ([torch.from_numpy(part) for part in parts] for parts in (observations, next_observations))
        return Batch(
            before,
            torch.from_numpy(self._actions[columns, slots]),
            reward_tensor,
            after,
            discounts,
            weight_tensor,
            indices,
        )

    def update_priorities(self, batch: Batch, errors: Tensor) -> None:
        """With prioritised replay, steps with larger errors [N] are sampled more often from now on."""
        if self._settings.priority_exponent:
            priorities = (errors.detach().abs().numpy() + MIN_PRIORITY) ** self._settings.priority_exponent
            self._priorities[batch.indices] = priorities
            self._max_priority = max(self._max_priority, float(priorities.max()))
