"""Deleting runs: only those named, only the files that a3c wrote, and none unless all can go."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Sequence
from pathlib import Path

from a3c.errors import UsageError
from a3c.runs import folder, marks
from a3c.runs.finding import Run
from a3c.runs.folder import RunFolder


def delete(typed: Sequence[str], log_dir: Path, model_dir: Path) -> list[Run]:
    """Delete the runs with these names or paths, and return them."""
    found = [Run.locate(each, log_dir, model_dir) for each in typed]
    runs = list({run.present[-1].resolve(): run for run in found}.values())
    remove_files(runs)
    return runs


def remove_files(runs: Sequence[Run]) -> None:
    """Remove what a3c wrote in the runs' folders, and then each folder that is empty. All must be free to go."""
    paths = [path for run in runs for path in reversed(run.present)]
    for path in paths:
        _check_removable(path)
    with contextlib.ExitStack() as held:
        for run in runs:
            if run.models:
                held.enter_context(RunFolder(run.name, run.present[0], run.models).locked("delete"))
        for path in paths:
            # What marks a run goes last, so that a deletion which was cut short can be given again.
            for file in sorted(
                folder.own_files(path), key=lambda file: (file.name == marks.NAME, file.name == "events.jsonl")
            ):
                file.unlink()
    for path in paths:
        (path / folder.LOCK).unlink(missing_ok=True)
        with contextlib.suppress(OSError):  # it holds something else
            path.resolve().rmdir()


def _check_removable(path: Path) -> None:
    marks.check_format(path)
    if path.is_symlink():
        raise UsageError(f"{path} is a link to {path.resolve()}. Remove the link, or give that path.")
    # The owner's write bit counts even for root, as taking it away is how people protect results.
    for each in (path, *folder.own_files(path)):
        if not each.is_symlink() and not (os.access(each, os.W_OK) and each.stat().st_mode & stat.S_IWUSR):
            raise UsageError(f"{each} is read-only, so nothing was deleted.")
