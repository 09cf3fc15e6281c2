"""One run for each seed. The same request finds its runs again: it skips the finished ones and resumes the others."""

from __future__ import annotations

import contextlib
import dataclasses
import hashlib
import json
from collections.abc import Iterator, Sequence
from typing import Any

from a3c.config import layers, values
from a3c.config.registry import DEFINITIONS
from a3c.config.schema import parse_value
from a3c.console import format_score, say
from a3c.envs.ids import short_name
from a3c.errors import UsageError
from a3c.runs import deleting, events, identity
from a3c.runs.folder import RunFolder, own_files
from a3c.runs.inventory import Folders
from a3c.system.signals import StopRequest
from a3c.training import resuming, supervisor
from a3c.training.request import Request
from a3c.training.summary import Result, result_of


def train_seeds(request: Request, seeds: Sequence[int], stop: StopRequest, *, quiet: bool = False) -> Iterator[Result]:
    """Train one after the other, until a signal stops one."""
    if request.resume or "seed" in request.flags:
        raise UsageError("--seeds takes neither --seed nor --resume. To continue, give the same command again.")
    user = request.user_layer(None if request.load is None else DEFINITIONS["env"].default)
    user.pop("seed", None)
    stem = request.run or _stem(request, user)
    runs = {
        seed: RunFolder.at(
            parse_value("run", values.run_name, f"{stem}_seed{seed}"), request.log_dir, request.model_dir
        )
        for seed in seeds
    }
    for seed, run in runs.items():
        own = dataclasses.replace(request, flags=request.flags | {"seed": seed}, run=run.name, is_one_of_seeds=True)
        if any(file.suffix == ".pt" for file in own_files(run.models)):
            own = dataclasses.replace(own, resume=run.name, load=None, crop_file=None)
            if result := _result_if_finished(own, user | {"seed": seed}):
                if not quiet:
                    say(f"The run {run.name} is finished. Its final model scored {format_score(result.final_score)}.")
                yield result
                continue
        else:
            _remove_if_unsaved(run)
        yield supervisor.train(own, stop, quiet=quiet)
        if stop.signal_number:
            return


def _stem(request: Request, user: dict[str, Any]) -> str:
    """The environment's name, and a digest of what was asked for."""
    env = user.get("env") or (request.load.stem if request.load else DEFINITIONS["env"].default)
    asked = json.dumps([user, str(request.load), request.crop_file], sort_keys=True)
    return f"{short_name(env)[:60]}_{hashlib.sha256(asked.encode()).hexdigest()[:6]}"


def _remove_if_unsaved(run: RunFolder) -> None:
    """A run that was killed before its first save has only taken its name."""
    if not (run.models / "run.json").exists():
        return
    has_trained = run.events.exists() and any(event["steps"] for event in events.read_events(run.events))
    if not has_trained and identity.recorded_id(run.logs) in (None, identity.recorded_id(run.models)):
        deleting.remove_files([Folders(run.logs if (run.logs / "run.json").exists() else None, run.models)])


def _result_if_finished(request: Request, user: dict[str, Any]) -> Result | None:
    """Refuses a run of this name that has other settings, which a table would take for the same experiment."""
    with contextlib.ExitStack() as held:
        run = resuming.hold_run(request, held)
        point = resuming.resume_point(run)
    stored = dataclasses.asdict(point.checkpoint.settings)
    env = request.identify(user.get("env", stored["env"]), stored["gym_packages"]).env
    for name, value in layers.overlay(stored, user | {"env": env}).items():
        if value != stored[name] and name != "base_algo":
            raise UsageError(f"The run {run.name} has {name} {stored[name]}, not {value}. Choose another --run.")

    latest = {event["kind"]: event for event in events.read_events(run.events)} if run.events.exists() else {}
    end = latest.get("end", {})
    if end.get("final_score") is None or end["steps"] != point.checkpoint.steps:
        return None
    return result_of(
        run,
        point.checkpoint.settings,
        end["steps"],
        point.checkpoint.seconds,
        best_score=end["best_score"],
        final_score=end["final_score"],
        has_best=run.best.exists(),
        skipped_updates=latest.get("progress", {}).get("skipped", 0),
    )
