"""Deleting runs: only those named, only the files that a3c wrote, and none unless all can go."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Sequence
from pathlib import Path

from a3c.errors import UsageError, suggestion
from a3c.runs import folder, identity, inventory
from a3c.runs.folder import RunFolder
from a3c.runs.inventory import Folders


def delete(names: Sequence[str], log_dir: Path, model_dir: Path) -> list[Folders]:
    """Delete the runs with these names or paths, and return them. A folder stays if it holds anything else."""
    runs: dict[Path, Folders] = {}
    for name in names:
        run = _find(name, log_dir, model_dir)
        _check(run)
        runs[(run.models or run.present[0]).resolve()] = run
    remove_files(list(runs.values()))
    return list(runs.values())


def remove_files(runs: Sequence[Folders]) -> None:
    """Remove what a3c wrote in the runs' folders, and then each folder that is empty. All must be free to go."""
    paths = [path for run in runs for path in reversed(run.present)]
    for path in paths:
        _check_writable(path)
    with contextlib.ExitStack() as held:
        for run in runs:
            if run.models:
                held.enter_context(RunFolder(run.name, run.present[0], run.models).locked("delete"))
        for path in paths:
            # What marks a run goes last, so that a deletion which was cut short can be given again.
            for file in sorted(
                folder.own_files(path), key=lambda file: (file.name == "run.json", file.name == "events.jsonl")
            ):
                file.unlink()
    for path in paths:
        (path / folder.LOCK).unlink(missing_ok=True)
        with contextlib.suppress(OSError):  # it holds something else
            path.resolve().rmdir()


def _check_writable(path: Path) -> None:
    """The owner's write bit counts even for root, as taking it away is how people protect results."""
    for each in (path, *folder.own_files(path)):
        if not each.is_symlink() and not (os.access(each, os.W_OK) and each.stat().st_mode & stat.S_IWUSR):
            raise UsageError(f"{each} is read-only, so nothing was deleted.")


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
