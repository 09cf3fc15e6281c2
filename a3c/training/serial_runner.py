"""`--workers 0`: the workers and the evaluator take turns in this process, on a schedule of steps alone."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import os
import time
import traceback
from collections.abc import Iterator

import torch

from a3c import boundary
from a3c.envs.factory import EnvFactory
from a3c.errors import Interrupted, RunError, plain_message
from a3c.rollouts.evaluation_schedule import EvaluationSchedule, steps_before_first_evaluation
from a3c.rollouts.seeding import seed_globals
from a3c.runtime.counters import Phase, SharedCounters
from a3c.runtime.evaluator import Evaluator
from a3c.runtime.job import Job
from a3c.runtime.learner import create_worker
from a3c.runtime.worker import Worker
from a3c.system.child_process import Message, Stopped
from a3c.system.machine import keep_freed_memory
from a3c.system.signals import StopRequest, on_waking
from a3c.training.recorder import Recorder

FIRST_EVALUATION = 20  # rollouts
SLOW_SECONDS = 0.5


@contextlib.contextmanager
def _failing_the_run() -> Iterator[None]:
    try:
        yield
    except RunError:
        raise
    except Stopped:
        pass
    except (Exception, SystemExit) as error:
        raise RunError(plain_message(error) or f"Training failed:\n{traceback.format_exc().rstrip()}") from error


class SerialRunner:
    """Offers what `ProcessPool` does."""

    def __init__(self, job: Job, factory: EnvFactory, recorder: Recorder, stop: StopRequest) -> None:
        self._job = dataclasses.replace(job, on_heartbeat=self._on_heartbeat)
        self._ticked_at = time.monotonic()
        self._was_suspended = False  # since the last tick
        self._factory = factory
        self._recorder = recorder
        self._stop = stop
        self._counters = SharedCounters(job.counter_cells)
        self._cleanup = contextlib.ExitStack()
        self._workers: collections.deque[Worker] = collections.deque()  # the next to play is first

    def start(self) -> None:
        job = self._job
        settings = self._job.settings
        self._cleanup.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(1)
        keep_freed_memory()
        self._cleanup.enter_context(on_waking(self._note_suspension))
        self._cleanup.enter_context(torch.random.fork_rng(devices=[]))
        torch.manual_seed(job.seed_for(0, 0))
        seed_globals(job.seed_for(0, 0))
        with _failing_the_run(), self._leaving_slow_calls():
            for rank in range(job.workers):
                self._workers.append(create_worker(job, self._factory, rank, job.seed_for(rank, 0), self._hear))
                self._cleanup.callback(self._workers[-1].close)
            rank = job.workers
            self._evaluator = Evaluator(job, self._factory, rank, job.seed_for(rank, 0), self._hear)
            self._cleanup.callback(self._evaluator.close)
        if self._stopping():
            return
        for rank in range(job.workers):
            self._recorder.process_event(rank, os.getpid(), "start", seed=job.seed_for(rank, 0))
        self._recorder.workers_alive = job.workers
        warmed_up = job.first_step + FIRST_EVALUATION * settings.num_steps * settings.envs_per_worker
        self._schedule = EvaluationSchedule(max(warmed_up, steps_before_first_evaluation(self._factory)))
        self._due = self._evaluator.next_due(job.first_step)
        self._recorder.tick()
        self._counters.phase = Phase.TRAINING

    def _evaluate_if_due(self) -> None:
        steps = self._counters.steps
        work = steps - self._job.first_step
        if steps >= self._due and (self._job.settings.eval_freq or self._schedule.is_due(steps, work)):
            self._due = self._evaluator.next_due(steps)
            with self._leaving_slow_calls(), self._recorder.pausing_for_evaluation():
                self._schedule.record(steps, work, cost=self._evaluator.evaluate(self._go_on))

    @contextlib.contextmanager
    def _leaving_slow_calls(self) -> Iterator[None]:
        """Around work that builds environments, and changes no weights."""
        with contextlib.suppress(Interrupted), self._stop.abandoning_if_slow():
            yield

    def _on_heartbeat(self) -> None:
        """Keeps the display alive, and Ctrl-C answered, through a rollout or an evaluation of slow environments."""
        if time.monotonic() - self._ticked_at > SLOW_SECONDS:
            with boundary.outside():
                self._tick()
            if self._stopping():
                raise Stopped

    def _hear(self, message: Message) -> None:
        with boundary.outside():
            self._recorder.hear(message)

    def _stopping(self) -> bool:
        return self._stop.signal_number is not None

    def _note_suspension(self) -> None:
        self._was_suspended = True

    def _tick(self) -> None:
        self._ticked_at = time.monotonic()
        self._recorder.tick(awake=not self._was_suspended)
        self._was_suspended = False

    def _go_on(self) -> bool:
        self._recorder.tick()
        return not self._stopping()

    def has_workers(self) -> bool:
        """Whether more `work` may yet bring a first update: simulated workers hold a rollout for one round."""
        return bool(self._job.settings.simulate_cores) and not self._counters.updates

    def work(self) -> None:
        with _failing_the_run():
            with self._workers[0].bookkeeping():
                self._workers[0].train_once()
            self._workers.rotate(-1)
            if self._workers[0].has_work():
                self._evaluate_if_due()
        self._tick()

    def stop_workers(self) -> None:
        self._counters.phase = Phase.DRAINING
        for worker in self._workers:
            worker.report()

    def score_last(self) -> None:
        self._counters.phase = Phase.SCORING
        with _failing_the_run(), self._leaving_slow_calls():
            self._evaluator.evaluate(self._go_on)

    def close(self) -> None:
        self._counters.phase = Phase.STOPPED
        with contextlib.suppress(Exception):
            self._cleanup.close()
