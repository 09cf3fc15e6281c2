"""Writing the checkpoints that a run resumes from: last.pt, and the numbered ones."""

from __future__ import annotations

from typing import NamedTuple

from a3c.optim.shared_model import copied
from a3c.runs import checkpoint as checkpoints
from a3c.runs.checkpoint import Checkpoint
from a3c.runs.folder import RunFolder
from a3c.runtime.counters import SharedCounters
from a3c.runtime.job import Job
from a3c.training.display import Display

SAVE_SECONDS = 30.0


class Scores(NamedTuple):
    """A run's, so far."""

    best: float | None = None  # that of its best model
    highest_mean: float | None = None  # of its evaluations


class Saver:
    def __init__(self, job: Job, run: RunFolder, display: Display) -> None:
        self._job = job
        self._run = run
        self._display = display
        self._counters = SharedCounters(job.counter_cells)
        self._due_seconds = self._counters.seconds + SAVE_SECONDS
        self._numbered_steps = job.first_step

    def save_soon(self) -> None:
        self._due_seconds = 0.0

    def save_if_due(self, scores: Scores) -> None:
        every = self._job.settings.save_freq
        if every and self._counters.steps // every > self._numbered_steps // every:
            self._numbered_steps = self._counters.steps
            self.save(scores, numbered=True)
        if self._counters.seconds >= self._due_seconds:
            self.save(scores)

    def save(self, scores: Scores, numbered: bool = False) -> bool:
        """Write last.pt, or a numbered checkpoint. A failure is reported, and leaves the old file whole."""
        job = self._job
        steps = self._counters.steps
        weights, statistics, optimizer_state = map(copied, job.model.named())
        checkpoint = Checkpoint(
            settings=job.settings,
            spaces=job.spaces,
            weights=weights,
            statistics=statistics,
            steps=steps,
            seconds=self._counters.seconds,
            best_score=scores.best,
            highest_mean=scores.highest_mean,
            provenance=job.provenance,
            run_id=job.run_id,
            optimizer=optimizer_state if job.settings.shared_optimizer else None,
        )
        path = self._run.numbered(steps) if numbered else self._run.last
        if not checkpoint.is_finite():
            self._display.say_once(f"The model holds NaN or infinite numbers, so {path} is left as it was.")
            return False
        if not numbered:
            self._due_seconds = checkpoint.seconds + SAVE_SECONDS
        try:
            checkpoints.save(checkpoint, path, keep_old_as=None if numbered else self._run.previous)
        except OSError as error:
            self._display.say(f"Cannot save {path}: {error.strerror}. Earlier checkpoints are untouched.")
            return False
        return True
