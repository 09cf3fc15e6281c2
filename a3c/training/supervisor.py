"""A run from start to end: claim its folder, share its model, train until a budget or a signal, and save."""

from __future__ import annotations

import contextlib
import dataclasses
import signal
from collections.abc import Callable

import torch

from a3c import algos
from a3c.cluster.exchange import HostExchange
from a3c.config.algorithms import Mode
from a3c.console import say
from a3c.errors import RunError, UsageError
from a3c.optim.shared_model import SharedModel
from a3c.rollouts.mailbox import mailbox_bytes
from a3c.runs import checkpoint as checkpoints
from a3c.runs import upgrade
from a3c.runs.folder import RunFolder
from a3c.runtime.counters import SharedCounters
from a3c.runtime.evaluator import Evaluator
from a3c.runtime.job import Job, RoleFactory
from a3c.runtime.learner import create_worker
from a3c.runtime.process_pool import ProcessPool
from a3c.system import machine
from a3c.system.signals import StopRequest
from a3c.training.callback import Callback
from a3c.training.display import Display
from a3c.training.opening import open_run
from a3c.training.plan import Plan, make_plan
from a3c.training.recorder import Recorder
from a3c.training.request import Request
from a3c.training.saving import Scores
from a3c.training.serial_runner import SerialRunner
from a3c.training.summary import Result, closing_lines, opening_lines, result_of, resume_command
from a3c.training.tensorboard import TensorBoard
from a3c.training.trackers import Tracker

Watcher = Callable[[float, float | None], None]  # is told the budget's spent fraction and the latest score


def train(request: Request, stop: StopRequest, *, quiet: bool = False, watcher: Watcher | None = None) -> Result:
    """Raises UsageError before any worker starts, or RunError after saving what it can."""
    with contextlib.ExitStack() as held:
        with stop.abandoning_if_slow(lambda: None if quiet else say("Waiting for the environment to start ...")):
            plan = make_plan(request, held)
        model, mailbox = _shared_memory(plan)
        run, run_id = open_run(request, plan, held)
        steps, seconds = (plan.start.steps, plan.start.seconds) if plan.start else (0, 0.0)
        cells = SharedCounters.cells(plan.settings.worker_count, steps, seconds)
        if plan.settings.workers:
            cells.share_memory_()
        cores = machine.usable_cores()
        best_path = None if request.is_trial else run.best.resolve()
        job = Job(
            plan.settings,
            plan.spaces,
            model,
            cells,
            best_path,
            run_id,
            steps,
            cores,
            mailbox,
            plan.experiment.provenance,
        )

        display = held.enter_context(contextlib.closing(Display(run.logs / "train.log", quiet)))
        for line in opening_lines(job, run, plan.notes):
            display.say(line)
        callback = Callback(request.callback)
        tensorboard = TensorBoard(job.settings.tensorboard_log, run.name, steps, display.say)
        tracker = Tracker(job.settings.track, run.name, run_id, dataclasses.asdict(job.settings), run.logs, display.say)
        held.push(
            lambda error, *_: tracker.close("FAILED" if error else "KILLED" if stop.signal_number else "FINISHED")
        )
        mirrors = [tensorboard.add, tracker.add, callback.add]
        scores = Scores(plan.start.best_score, plan.start.highest_mean) if plan.start else Scores()
        recorder = Recorder(job, run, display, scores, mirrors)
        recorder.emit("start", format=upgrade.FORMAT, resumed=plan.resumed is not None)
        if not recorder.save():
            raise UsageError(f"Cannot write a checkpoint in {run.models}. Free some space, or use --model-dir.")

        resume = request.command if request.is_one_of_many else resume_command(run)
        try:
            _supervise(job, plan, recorder, stop, callback, watcher)
        except RunError as error:
            display.record(f"Error: {error}")
            _conclude(job, run, recorder, display, resume)
            raise
        if stop.signal_number:
            display.say(f"Stopped by {signal.Signals(stop.signal_number).name}.")
        result = _conclude(job, run, recorder, display, resume if stop.signal_number else None)
        if callback.error:
            raise callback.error
        if result is None:
            raise RunError(f"The last save failed, so {run.last} is from earlier in the run.")
        return result


def _shared_memory(plan: Plan) -> tuple[SharedModel, torch.Tensor]:
    """The model, and the mailbox for rollouts."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # the starting weights must not depend on the number of cores
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(plan.settings.seed)
        policy = algos.create_policy(plan.settings, plan.spaces)
        if plan.resumed is None:
            policy.initialize()
    torch.set_num_threads(threads)
    model = SharedModel.of(policy, plan.settings)
    if plan.start:
        model.restore(plan.start.weights, plan.start.statistics, plan.start.optimizer)
    mailbox = torch.zeros(mailbox_bytes(plan.settings, plan.spaces, policy), dtype=torch.uint8)
    tensors = (*model.tensors(), mailbox)
    if plan.settings.workers:
        try:
            for tensor in tensors:
                tensor.share_memory_()
        except RuntimeError as error:
            needed = machine.size_text(sum(tensor.nbytes for tensor in tensors))
            raise UsageError(f"This run needs {needed} of shared memory: {error}. Try --workers 0.") from None
    return model, mailbox


def _supervise(
    job: Job, plan: Plan, recorder: Recorder, stop: StopRequest, callback: Callback, watcher: Watcher | None
) -> None:
    def stopping() -> bool:
        return stop.signal_number is not None or callback.error is not None

    def is_done_early() -> bool:
        return (
            stopping()
            or job.settings.has_reached_target(recorder.scores.highest_mean)
            or callback.wants_end
            or was_spent
        )

    counters = SharedCounters(job.counter_cells)
    was_spent = counters.progress(job.settings) >= 1
    pool: ProcessPool | SerialRunner
    if job.settings.workers:
        roles: list[RoleFactory] = [*[create_worker] * job.workers, Evaluator]
        roles += [HostExchange] if job.settings.cluster else []
        pool = ProcessPool(job, plan.factory.packed(), roles, recorder, stopping)
    else:
        pool = SerialRunner(job, plan.factory, recorder, stop)
    with contextlib.closing(pool):
        pool.start()
        while not is_done_early():
            progress = counters.progress(job.settings)
            awaits_first_update = not (recorder.progress.updates or recorder.skipped.total) and pool.has_workers()
            if progress >= 1 and not awaits_first_update:
                break
            if watcher:
                watcher(progress, recorder.latest_score)
            pool.work()
        alive = recorder.workers_alive
        pool.stop_workers()
        recorder.workers_alive = alive
        recorder.show_progress(final=True)
        if not recorder.progress.updates and not is_done_early():
            if recorder.skipped.total:
                raise recorder.skipped.error()
            raise RunError("The budget ran out before the first update. Give a larger one, or lower --num-steps.")
        if job.settings.traits.mode is Mode.REPLAY and not counters.updates and not is_done_early():
            text = f"No update was made: they begin after {job.settings.learning_starts:,} steps (--learning-starts)."
            recorder.hear({"kind": "warning", "text": text})
        if not stopping():
            recorder.save()  # now, as the last evaluation may take a while
            pool.score_last()


def _conclude(job: Job, run: RunFolder, recorder: Recorder, display: Display, resume: str | None) -> Result | None:
    """Save and sum up. None if the save failed."""
    counters = SharedCounters(job.counter_cells)
    display.close()
    with contextlib.suppress(UsageError):  # the file may be ahead of the test process's last report, or behind it
        recorder.scores = recorder.scores._replace(best=checkpoints.load(run.best).score)
    recorder.emit("end", best_score=recorder.scores.best, final_score=recorder.final_score)
    is_saved = recorder.save()

    result = result_of(
        run,
        job.settings,
        counters.steps,
        counters.seconds,
        best_score=recorder.scores.best,
        final_score=recorder.final_score,
        skipped_updates=recorder.skipped.total,
    )
    for line in closing_lines(result, is_saved):
        display.say(line)
    if resume:
        display.say(f"Continue with: {resume}")
    return result if is_saved else None
