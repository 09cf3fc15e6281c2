"""What a run's logs say of it, as plain data. No module that the run names is imported."""

from __future__ import annotations

import dataclasses
import enum
from dataclasses import dataclass
from pathlib import Path

from a3c.errors import UsageError
from a3c.runs import folder, marks, settings_file, upgrade
from a3c.runs.events import Event, finite_number, read_events
from a3c.runs.experiment import Experiment
from a3c.runs.finding import Run


class Status(enum.StrEnum):
    LIVE = "live"
    FINISHED = "finished"
    INTERRUPTED = "interrupted"
    UNKNOWN = "unknown"  # its logs are gone or cannot be read


@dataclass(frozen=True)
class RunRecord:
    """One run.

    Attributes:
        name: That of its folders.
        logs: Its log folder.
        env: The id of the environment that it trains on.
        experiment: As settings.yml has it. None if that is gone, cannot be read or was edited.
        status: A finished run reached its budget or its target, and ended in good order.
        steps: As of its latest event.
        seconds: Of training, as of its latest event.
        best_score: That of its best model.
        final_score: The last weights' mean on fresh episodes. Only a finished run has one.
        skipped_updates: Since it was last started.
        has_every_episode: Whether its log has an event for each training episode.
        is_score_inferred: Whether it logged no final score, so that its closing evaluation serves.
        problem: Why its logs cannot be read, or not all of them.
    """

    name: str
    logs: Path
    env: str
    experiment: Experiment | None = None
    status: Status = Status.UNKNOWN
    steps: int | None = None
    seconds: float | None = None
    best_score: float | None = None
    final_score: float | None = None
    skipped_updates: int = 0
    has_every_episode: bool = True
    is_score_inferred: bool = False
    problem: str | None = None

    @property
    def algo(self) -> str:
        return self.experiment.settings.algo if self.experiment else "unknown"

    @property
    def seed(self) -> int | None:
        return self.experiment.settings.seed if self.experiment else None

    @property
    def loaded_from(self) -> str | None:
        """The model that it was started from with --load."""
        return self.experiment.provenance.inputs.get("load", {}).get("name") if self.experiment else None


def _score(event: Event, key: str) -> float | None:
    if not isinstance(event.get(key), int | float | None) or isinstance(event.get(key), bool):
        raise TypeError(key)
    return finite_number(event.get(key))


def _with_events(record: RunRecord) -> RunRecord:
    """One pass over the event log."""
    settings = record.experiment and record.experiment.settings
    steps, seconds, skipped = 0, 0.0, 0
    best_score = None
    means = []
    end: Event | None = None  # None again once the run is resumed
    for event in upgrade.events(
        read_events(record.logs / "events.jsonl", "start", "progress", "eval", "end"), settings
    ):
        steps = max(steps, int(event["steps"]))
        seconds = max(seconds, event["seconds"])
        end = {"start": None, "end": event}.get(event["kind"], end)
        best_score = _score(event, "best_score") if "best_score" in event else best_score
        skipped = int(_score(event, "skipped") or 0) if event["kind"] == "progress" else skipped
        means += [_score(event, "mean")] if event["kind"] == "eval" else []
    is_live = record.status is Status.LIVE
    final_score = _score(end, "final_score") if end and not is_live else None
    highest_mean = max((mean for mean in means if mean is not None), default=None)
    is_finished = final_score is not None or (end and settings and settings.is_spent(steps, seconds, highest_mean))
    return dataclasses.replace(
        record,
        status=Status.LIVE if is_live else Status.FINISHED if is_finished else Status.INTERRUPTED,
        steps=steps,
        seconds=seconds,
        best_score=best_score,
        final_score=final_score,
        skipped_updates=skipped,
        is_score_inferred=final_score is not None and "is_inferred" in (end or ()),
    )


def read_record(run: Run) -> RunRecord:
    """Never raises for a damaged run, so that one such run does not hide the others: see `RunRecord.problem`."""
    logs = run.present[0]
    mark = marks.read(logs)
    is_live = run.models and folder.is_live(run.models)  # first, as the run may end meanwhile
    record = RunRecord(run.name, logs, mark.env or run.name, status=Status.LIVE if is_live else Status.UNKNOWN)
    if run.logs is None:
        return dataclasses.replace(record, problem=f"The logs of {logs} are gone, or are under another --log-dir.")
    try:
        recorded = settings_file.read(logs)
        if recorded.is_intact is False:
            raise UsageError(f"{logs / settings_file.NAME} was edited, so it no longer says how the run was trained.")
        known = {"env": recorded.experiment.settings.env, "has_every_episode": recorded.has_every_episode}
        record = dataclasses.replace(record, experiment=recorded.experiment, **known)  # type: ignore[arg-type]
    except UsageError as error:
        record = dataclasses.replace(record, problem=str(error))
    try:
        return dataclasses.replace(record, problem=mark.problem) if mark.problem else _with_events(record)
    except UsageError as error:
        return dataclasses.replace(record, problem=str(error))
    except (TypeError, KeyError):
        return dataclasses.replace(record, problem=f"{logs / 'events.jsonl'} is damaged: a score is not a number.")
