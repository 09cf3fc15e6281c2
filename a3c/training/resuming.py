"""The checkpoint that a run resumes from, what the resume changes, and the resumes that are refused."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import os
import time
from pathlib import Path
from typing import NamedTuple

from a3c.config import user_classes
from a3c.config.flags import words_for
from a3c.config.layers import Layer, values_of
from a3c.config.schema import Marker, Settings, marked
from a3c.errors import UsageError
from a3c.runs import checkpoint as checkpoints
from a3c.runs import finding, marks, settings_file
from a3c.runs.checkpoint import Checkpoint
from a3c.runs.finding import Run
from a3c.runs.folder import RunFolder
from a3c.shell import shell_line
from a3c.training.request import Request


class ResumePoint(NamedTuple):
    path: Path
    checkpoint: Checkpoint  # with the run's best score and highest mean, which may be from another of its files
    best: Checkpoint | None
    set_aside: dict[Path, Path]  # new names for the run's files that saving must not overwrite
    notes: list[str]  # for the start-up lines

    @property
    def place(self) -> str | None:
        """Where the run stands, in words that are the same for its other seeds if they stand alike."""
        saved = self.checkpoint
        if saved.settings.is_spent(saved.steps, saved.seconds, saved.highest_mean):
            return "its end"
        return f"{saved.steps:,} steps" if saved.steps else None


def hold_run(request: Request, held: contextlib.ExitStack) -> RunFolder:
    """The run to resume, which stays locked until `held` closes."""
    name = request.resume if isinstance(request.resume, str) else request.run
    if request.load or request.crop_file or request.run not in (None, name):
        raise UsageError("--resume continues a run as it is, and cannot take --load, --env-config or another --run.")
    if name is None and not (name := next(map(str, finding.newest_first(request.model_dir)), None)):
        raise UsageError(f"There is no run in {request.model_dir}.")
    if os.path.isfile(name) and not os.path.isdir(request.model_dir / name):
        raise UsageError(
            f"{name} is a file, and --resume takes a run's name or folder. To start from a file, use --load."
        )
    run = Run.locate(name, request.log_dir, request.model_dir, needs="models").to_resume(request.log_dir)
    held.enter_context(run.locked())
    return run


def resume_point(run: RunFolder) -> ResumePoint:
    """last.pt, or else the readable checkpoint that is furthest on."""
    try:
        recorded = settings_file.read_if_there(run.logs)
    except UsageError as error:
        raise UsageError(
            f"{error} Mend that file, or remove it: the checkpoint holds the run's settings too."
        ) from None
    good, problems = _read_checkpoints(run, recorded and recorded.experiment.settings.env)
    path = run.last if run.last in good else max(good, key=lambda path: (good[path].steps, path != run.best))
    saved, best = good[path], good.get(run.best)
    notes = list(problems.values())
    level = saved.settings.save_score_level
    if not run.best.exists() and saved.best_score is not None and (level is None or saved.best_score >= level):
        notes.append(f"{run.best}, which scored {saved.best_score:g}, is gone. The best model is chosen anew.")
    notes.append(
        f"{'Resuming from' if path == run.last else 'Falling back to the older file'} {path}, at {saved.steps:,} steps"
    )
    if not run.events.exists():
        notes.append(f"There is no {run.events}, so the run's curve starts here.")
    means = [each.highest_mean for each in (saved, best) if each and each.highest_mean is not None]
    saved = dataclasses.replace(saved, best_score=best.score if best else None, highest_mean=max(means, default=None))
    if recorded and recorded.experiment.settings == saved.settings:  # the logs may know more of how it came about
        saved = dataclasses.replace(saved, provenance=recorded.experiment.provenance)
    set_aside = {each: each.with_name(f"{each.name}.unreadable-{time.time_ns()}") for each in problems}
    return ResumePoint(path, saved, best, set_aside, notes)


def _read_checkpoints(run: RunFolder, recorded_env: str | None) -> tuple[dict[Path, Checkpoint], dict[Path, str]]:
    """Those that may serve, of which there is at least one, and what is wrong with any others that were tried."""
    mark = marks.read(run.models)
    env = mark.env or recorded_env
    good: dict[Path, Checkpoint] = {}
    problems: dict[Path, str] = {}

    def read_first_good(*paths: Path) -> None:
        for path in filter(Path.exists, paths):
            try:
                checkpoint = checkpoints.load(path)
                if env not in (None, checkpoint.settings.env):
                    raise UsageError(f"{path} was trained on {checkpoint.settings.env}, not on {env}.")
                # A run that was given a new id keeps its best.pt, so that file may differ from a good last.pt.
                if mark.id not in (None, checkpoint.run_id) and run.last not in good:
                    raise UsageError(f"{path} was written by another run. To start a new run from it, use --load.")
            except UsageError as error:
                problems[path] = str(error)
            else:
                good[path] = checkpoint
                return

    read_first_good(run.last)
    read_first_good(run.best)
    if run.last not in good:
        read_first_good(run.previous)
        numbered = sorted(run.models.glob("step_*.pt"), key=lambda path: (len(path.name), path.name), reverse=True)
        read_first_good(*numbered)
    if not good:
        raise UsageError(next(iter(problems.values()), f"{run.models} holds no checkpoint to resume from."))
    return good, problems


def changes(request: Request, point: ResumePoint) -> list[Layer]:
    """What the request chooses. One of many is the same experiment, and changes only what is incidental."""
    stored = point.checkpoint.settings
    chosen = request.layers(stored.env)
    given = values_of(chosen)
    if request.is_one_of_many:
        return [Layer(request.source, {name: given[name] for name in marked(Marker.INCIDENTAL) if name in given}, True)]
    kept: dict[str, object] = {"base_algo": stored.base_algo}
    for setting, name in user_classes.names_in(stored).items():
        if str(given.get(setting)).partition(":")[2] == name.partition(":")[2]:  # it may be in another module by now
            kept[setting] = name
    has_new_budget = given.get("steps") or given.get("time")
    if has_new_budget and "target_score" not in given and stored.has_reached_target(point.checkpoint.highest_mean):
        kept["target_score"] = None
    return [*chosen, Layer(request.source, kept, is_chosen=True)]


def check_unedited(run: RunFolder, stored: Settings, settings: Settings) -> None:
    """Refuse to overwrite an edit of settings.yml, unless the resumed run's `settings` follow it."""
    recorded = settings_file.read_if_there(run.logs)
    if recorded is None or recorded.is_intact:
        return
    written = vars(recorded.experiment.settings)
    edited = [name for name, value in written.items() if value not in (getattr(stored, name), getattr(settings, name))]
    problem = f"{run.logs / settings_file.NAME} was edited, but it only records the run's settings."
    if fixed := [name for name in edited if name in marked(Marker.FIXED | Marker.SHAPES_WEIGHTS)]:
        raise UsageError(f"{problem} {fixed[0]} cannot change on --resume: set it back to {getattr(stored, fixed[0])}.")
    if edited:
        flags = shell_line(word for name in edited for word in words_for(name, written[name]))
        raise UsageError(f"{problem} To make that change, add to --resume: {flags}")


def with_comparable_scores(point: ResumePoint, settings: Settings) -> ResumePoint:
    """If episodes are now played otherwise, the best model is chosen anew, and the old one is kept."""
    earlier = [each.settings for each in (point.checkpoint, point.best) if each]
    changed = [
        name
        for name in marked(Marker.SCORES)
        if any(getattr(each, name) != getattr(settings, name) for each in earlier)
    ]
    if not changed:
        return point
    point = point._replace(checkpoint=dataclasses.replace(point.checkpoint, best_score=None, highest_mean=None))
    if point.best is None:
        return point
    kept = point.path.with_name(f"best_until_{point.checkpoint.steps}.pt")
    while kept.exists():  # from an earlier resume at this very step
        kept = kept.with_stem(f"{kept.stem}0")
    note = f"{changed[0]} has changed, so the best score starts afresh. The best model so far is kept as {kept}."
    return point._replace(set_aside=point.set_aside | {kept.with_name("best.pt"): kept}, notes=[*point.notes, note])


def check_unfinished(name: str, settings: Settings, start: Checkpoint) -> None:
    larger = f"--steps {2 * start.steps}"
    if settings.steps and start.steps >= settings.steps:
        reason = f"has done {start.steps:,} steps"
    elif settings.time and start.seconds >= settings.time:
        reason = f"has trained for {start.seconds:,.0f} s"
        larger = f"--time {math.ceil(2 * start.seconds)}s"
    elif settings.has_reached_target(start.highest_mean):
        reason = "has reached its target score"
    else:
        return
    raise UsageError(f"The run {name} {reason}, so it is finished. Budgets are totals: give a larger one, as {larger}.")
