"""Turning what a run's processes report into events and messages."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from a3c.console import format_score
from a3c.credentials import scrubbed
from a3c.envs.batch import Episode
from a3c.errors import RunError
from a3c.runs.events import Event, LineFile
from a3c.runs.folder import RunFolder
from a3c.runtime.counters import Phase, SharedCounters
from a3c.runtime.job import Job
from a3c.system.child_process import Message
from a3c.system.stopwatch import Stopwatch
from a3c.training.display import Display
from a3c.training.progress import Progress
from a3c.training.saving import Saver, Scores
from a3c.training.skipped import SkippedUpdates

WAITING_SECONDS = 5.0
WAITING_FOR = {
    Phase.STARTING: "the workers to build their environments",
    Phase.TRAINING: "the environments: steps are counted when a rollout is complete",
    Phase.SCORING: "the last evaluation; the run is saved, and Ctrl-C skips it",
}


def _fields_of(episode: Episode) -> dict[str, Any]:
    fields = {"return": episode.score, "length": episode.length, "truncated": episode.truncated}
    return {**fields, **(episode.agent_scores or {}), **({"info": episode.info} if episode.info else {})}


class Recorder:
    """The listener of the run's `ProcessPool` or `SerialRunner`.

    `scores` are those of a resumed run. Each of `mirrors` is given every event, after the log.
    """

    def __init__(
        self,
        job: Job,
        run: RunFolder,
        display: Display,
        scores: Scores,
        mirrors: Sequence[Callable[[Event], None]] = (),
    ) -> None:
        self._job = job
        self._settings = job.settings
        self._display = display
        self._counters = SharedCounters(job.counter_cells)
        self._events = LineFile(run.events)
        self._mirrors = mirrors
        self._stopwatch = Stopwatch()
        self._saver = Saver(job, run, display)
        self._cluster_figures: Message = {}
        self._standing = (Phase.STARTING, 0)
        self._still_seconds = 0.0
        self._waiting_for = WAITING_FOR
        self.progress = Progress(job)
        self.skipped = SkippedUpdates()
        self.scores = scores
        self.latest_score: float | None = None
        self.final_score: float | None = None
        self.workers_alive = 0

    def tick(self, awake: bool = False) -> float:
        """Advance the training clock and do what is due. Returns the seconds awake since the last tick."""
        elapsed = self._stopwatch.tick(awake)
        self._say_if_waiting(elapsed)
        if self._counters.phase == Phase.STARTING:
            self._display.show(self.progress.status(self.scores.best, self.workers_alive))
        elif self._counters.phase == Phase.TRAINING:
            self._counters.add_seconds(elapsed)
            if self.progress.is_due():
                self.show_progress()
            self._saver.save_if_due(self.scores)
        return elapsed

    def _say_if_waiting(self, elapsed: float) -> None:
        """Once in each phase, when the count of steps has stood still for a while."""
        standing = (self._counters.phase, self._counters.steps)
        self._still_seconds = self._still_seconds + elapsed if standing == self._standing else 0.0
        self._standing = standing
        if self._still_seconds > WAITING_SECONDS and standing[0] in self._waiting_for:
            self._display.say_once(f"Waiting for {self._waiting_for[standing[0]]} ...")

    @contextlib.contextmanager
    def pausing_for_evaluation(self) -> Iterator[None]:
        """In a single process, the steps stand still while it evaluates."""
        self._waiting_for = {Phase.TRAINING: "an evaluation: with --workers 0, training pauses for it"}
        try:
            yield
        finally:
            self._waiting_for = WAITING_FOR

    def show_progress(self, final: bool = False) -> None:
        self.emit("progress", **self.progress.take_event(), **self._cluster_figures, skipped=self.skipped.total)
        self._display.show(self.progress.status(self.scores.best, self.workers_alive), final)

    def save(self) -> bool:
        """Write last.pt now. False if that failed."""
        return self._saver.save(self.scores)

    def emit(self, kind: str, **fields: Any) -> None:
        self._record([self._event(kind, fields)])

    def _event(self, kind: str, fields: dict[str, Any]) -> Event:
        return {"kind": kind, "steps": self._counters.steps, "seconds": round(self._counters.seconds, 3), **fields}

    def _record(self, events: list[Event]) -> None:
        if events:
            self._events.append("\n".join(map(json.dumps, events)))
        for event in events:
            for mirror in self._mirrors:
                mirror(event)

    def hear(self, message: Message) -> None:
        """Take in a process's message. Raises RunError if training cannot go on."""
        match kind := message.pop("kind"):
            case "warning":
                self._display.say_once(message["text"])
            case "fatal":
                raise RunError(message["text"])
            case "eval":
                self._hear_evaluation(message)
            case "report":
                self._hear_report(message)
            case "cluster":
                self._cluster_figures = message
            case _:
                self._hear_of_remote_host(kind, message)

    def _hear_evaluation(self, result: Message) -> None:
        self.emit("eval", **result)
        mean = result["mean"]
        highest_mean = self.scores.highest_mean
        self.scores = Scores(result["best_score"], mean if highest_mean is None else max(mean, highest_mean))
        self.latest_score = mean
        if result["final"]:
            self.final_score = mean
        if self._settings.eval_freq or result["final"]:  # these lines are not picked by their means
            count = len(result["returns"])
            truncated = sum(result["truncated"])
            self._display.say(
                f"Evaluation at {result['steps']:,} steps: mean {format_score(mean)} over {count} "
                + ("episode" if count == 1 else "episodes")
                + "".join(f", {name} {format_score(score)}" for name, score in result.get("agents", {}).items())
                + (f", {truncated} truncated by the time limit." if truncated else ".")
            )
        if result["saved"] and not result["final"]:
            self._saver.save_soon()  # so that last.pt is never older than the best model
            self._display.say(
                f"Saved the model of {result['steps']:,} steps as the best. "
                f"It scores {format_score(self.scores.best)} on fresh episodes."
            )

    def _hear_report(self, report: Message) -> None:
        report["episodes"] = list(map(Episode._make, report["episodes"]))
        self.progress.add(report)
        self._record([self._event("episode", _fields_of(episode)) for episode in report["episodes"]])
        for source, count in report["skipped"].items():
            self.emit("skipped", source=source, count=count)
            self._display.say_once(f"Skipped an update: a NaN or infinite {source}. The event log counts any others.")
        self.skipped.add(report["updates"], report["skipped"])

    def _hear_of_remote_host(self, kind: str, news: Message) -> None:
        """Of another machine, or of a worker on one."""
        detail = news.pop("detail", "")
        news |= {"cause": scrubbed(news["cause"])} if "cause" in news else {}
        self.emit(kind, **news)
        who = f"Machine {news['address']}" if kind == "machine" else f"Worker {news['rank']} of {news['machine']}"
        if "cause" in news:
            self._say_failure(who, news["event"], news["cause"].rstrip("."), detail)
        elif kind == "machine":
            self._display.say(f"{who} joined, with {news['workers']} worker{'s' * (news['workers'] > 1)}.")

    def name_of(self, rank: int) -> str:
        names = {"worker": f"worker {rank}", "tester": "the test process", "relay": "the cluster's exchange"}
        return names[self._event_kind(rank)]

    def _event_kind(self, rank: int) -> str:
        return "worker" if rank < self._job.workers else "tester" if rank == self._job.workers else "relay"

    def process_event(self, rank: int, pid: int, event: str, **fields: Any) -> None:
        self.emit(self._event_kind(rank), rank=rank, pid=pid, event=event, **fields)

    def failure(self, rank: int, pid: int, event: str, cause: str, detail: str) -> None:
        self.process_event(rank, pid, event, cause=cause)
        self._say_failure(f"{self.name_of(rank).capitalize()} (pid {pid})", event, cause, detail)

    def _say_failure(self, who: str, event: str, cause: str, detail: str) -> None:
        self._display.say(f"{who} {event}: {cause}.")
        if detail:  # the same lines of code are shown once, whatever the message
            places = [line for line in detail.splitlines() if line.startswith("  File ")]
            self._display.say_once(detail, key=places[-1] if places and event == "died" else None)
