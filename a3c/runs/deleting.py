"""Deleting runs: only those named, only the files that a3c wrote, and none unless all can go."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Sequence
from pathlib import Path

from a3c.errors import UsageError, suggestion
from a3c.runs import folder, identity, inventory
from a3c.runs.folder import RUN_FILES, RunFolder
from a3c.runs.inventory import Folders

# With those that a crash left half-written, and those that a resume set aside.
OWN_FILES = re.compile(rf"\.?({RUN_FILES.pattern})(\.partial|\.unreadable-\d+)?")


def delete(names: Sequence[str], log_dir: Path, model_dir: Path) -> list[Folders]:
    """Delete the runs with these names or paths, and return them. A folder stays if it holds anything else."""
    runs: dict[Path, Folders] = {}
    for name in names:
        run = _find(name, log_dir, model_dir)
        _check(run)
        runs[(run.models or run.present[0]).resolve()] = run
    paths = [path for run in runs.values() for path in reversed(run.present)]
    with contextlib.ExitStack() as held:
        for run in runs.values():
            if run.models:
                held.enter_context(RunFolder(run.name, run.present[0], run.models).locked("delete"))
        for path in paths:
            files = [file for file in path.iterdir() if OWN_FILES.fullmatch(file.name) and not file.is_dir()]
            # What marks a run goes last, so that a deletion which was cut short can be given again.
            for file in sorted(files, key=lambda file: (file.name == "run.json", file.name == "events.jsonl")):
                file.unlink()
    for path in paths:
        (path / folder.LOCK).unlink(missing_ok=True)
        if not any(path.iterdir()):
            path.resolve().rmdir()
    return list(runs.values())


def _find(name: str, log_dir: Path, model_dir: Path) -> Folders:
    path = Path(os.path.expanduser(name))
    is_bare = name == path.name and name not in ("", "..")
    places = [log_dir / name, model_dir / name] if is_bare else [path] if name else []
    found = [run for place in places if (run := inventory.folders_at(place, log_dir, model_dir))]
    if not found:
        hint = suggestion(name, [run.name for run in inventory.every_run(log_dir, model_dir)])
        raise UsageError(f"There is no run {name}{f' in {log_dir} or {model_dir}' * is_bare}.{hint}")
    if len({tuple(each.resolve() for each in run.present) for run in found}) > 1:
        raise UsageError(f"{places[0]} and {places[1]} belong to different runs. Give the path of the one to delete.")
    return found[0]


def _check(run: Folders) -> None:
    for path in run.present:
        identity.check_format(path)
        if path.is_symlink():
            raise UsageError(f"{path} is a link to {path.resolve()}. Remove the link, or give that path.")
    if run.logs and run.models and len(run.present) == 2 and identity.recorded_id(run.logs) is None:
        _check_same_seed(RunFolder(run.name, run.logs, run.models))


def _check_same_seed(run: RunFolder) -> None:
    """The logs of version 0.1 hold no id, so only the seed tells its models from those of a namesake."""
    from a3c.runs import checkpoint  # torch: only for such runs

    settings = checkpoint.load(run.last).settings if run.last.exists() else None
    recorded = run.recorded_settings()
    if settings is None or (settings.env, settings.seed) != (recorded.get("env"), recorded.get("seed")):
        raise UsageError(f"{run.logs} and {run.models} may belong to different runs. Remove the one you mean by hand.")
