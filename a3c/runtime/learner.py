"""Algorithms with one learner. Worker 0 is it: each round it learns from its own rollout and one of every actor."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterator

import torch

from a3c.config.algorithms import Mode
from a3c.envs.factory import EnvFactory
from a3c.errors import NotFinite
from a3c.optim.schedules import exploration_progress
from a3c.rollouts.mailbox import Slot, as_arrays, joined, slot_layout
from a3c.rollouts.rollout import Rollout
from a3c.runtime.job import Job, Send
from a3c.runtime.simulation import SimulatedWorker
from a3c.runtime.worker import Worker

MIN_PATIENCE = 2.0  # seconds of silence after which the learner goes on without an actor
THREADED_FLOATS = 5000  # the footprint from which a network is worth several threads


class Actor(Worker):
    def __init__(self, job: Job, factory: EnvFactory, rank: int, seed: int, send: Send) -> None:
        super().__init__(job, factory, rank, seed, send)
        layout = slot_layout(job.settings, job.spaces, self._policy)
        self._slots = [Slot(job.mailbox, layout, actor) for actor in ([rank] if rank else range(1, job.workers))]

    def train_once(self) -> None:
        self._wait_until(lambda: self._slots[0].is_wanted)
        if self.has_work():
            self._slots[0].answer(self._play())

    def _play(self) -> Rollout | None:
        settings = self._settings
        steps = self._counters.steps
        progress = exploration_progress(settings, self._counters.progress(settings), steps)
        self._collector.explorer.is_warming_up = steps < settings.learning_starts
        self._policy.explore(progress, warming_up=steps < settings.learning_starts)
        try:
            with torch.no_grad():
                return self._collect()
        except NotFinite as error:
            self._skip(error)
            return None

    def _wait_until(self, condition: Callable[[], bool]) -> None:
        began = time.monotonic()
        while not condition() and self.has_work():
            self._heartbeat()
            time.sleep(min(0.005, 0.1 * (time.monotonic() - began)))


class Learner(Actor):
    """It plays as an actor does, and reads the slots of all the others."""

    def train_once(self) -> None:
        on_policy = self._settings.traits.mode is Mode.ON_POLICY
        if on_policy:
            for slot in self._slots:
                slot.ask()
        began = time.monotonic()
        own = self._play()
        patience = max(MIN_PATIENCE, time.monotonic() - began)
        self._wait_until(
            lambda: all(not slot.is_wanted or self._counters.silence(slot.rank) > patience for slot in self._slots)
        )

        answered = [slot for slot in self._slots if not slot.is_wanted]
        others = [piece for slot in answered for piece in slot.contents()]
        rollout = joined([as_arrays(own), *others] if own else others, self._policy) if others else own
        if not on_policy:  # older weights do replay no harm, so its actors play on
            for slot in answered:
                slot.ask()
        if rollout:
            with self._with_the_waiting_cores() if on_policy else contextlib.nullcontext():
                self._learn(rollout)

    def _pull(self) -> None:
        """A replay algorithm pulls after its updates. With no other actor, nothing shared has changed since."""
        if self._settings.traits.mode is not Mode.REPLAY or self._slots or not self._store.is_current:
            super()._pull()

    @contextlib.contextmanager
    def _with_the_waiting_cores(self) -> Iterator[None]:
        if self._policy.footprint > THREADED_FLOATS:
            torch.set_num_threads(min(self._job.workers, self._job.cores))
        try:
            yield
        finally:
            torch.set_num_threads(1)


def create_worker(job: Job, factory: EnvFactory, rank: int, seed: int, send: Send) -> Worker:
    """The kind of worker that this rank is, for the run's algorithm."""
    if job.settings.traits.mode is Mode.ASYNCHRONOUS:
        worker_class = SimulatedWorker if job.settings.simulate_cores else Worker
    else:
        worker_class = Actor if rank else Learner
    return worker_class(job, factory, rank, seed, send)
