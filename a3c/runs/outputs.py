"""Refusing an output file that would replace something of value, before the work is done."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from a3c.errors import UsageError
from a3c.runs.atomic import try_writing_in
from a3c.runs.folder import RUN_FILES

STORED = {".pt": "a model", ".pth": "a model", ".db": "a database"}  # no command's output is one of these


def check_outputs(*outputs: Path | None, inputs: object = ()) -> None:
    """Make the folders of the files that a command is asked to write, or refuse.

    Args:
        outputs: Those files.
        inputs: What the command reads: paths, and lists or settings in which any text may be a path.
    """
    paths = [path for path in outputs if path]
    for index, path in enumerate(paths):
        if reason := _why_not(path, paths[:index], inputs):
            raise UsageError(f"Cannot write {path}: {reason}. Choose another name.")
    for path in paths:
        try:
            try_writing_in(path.parent)
        except OSError as error:
            raise UsageError(f"Cannot write {path}: {error.strerror}.") from None


def _why_not(path: Path, other_outputs: list[Path], inputs: object) -> str | None:
    if os.path.isdir(path):
        return "it is a folder"
    if any(_is_same_file(path, other) for other in other_outputs):
        return "two outputs cannot both go there"
    if any(_is_same_file(path, each) for each in _paths_in(inputs)):
        return "the command reads that file"
    is_in_a_run = any(os.path.exists(path.parent / name) for name in ("run.json", "train.log"))
    if is_in_a_run and RUN_FILES.fullmatch(path.name):
        return "that file belongs to a run"
    if os.path.exists(path) and path.suffix.lower() in STORED:
        return f"it would replace {STORED[path.suffix.lower()]}"
    return None


def _paths_in(value: object) -> Iterator[Path]:
    if isinstance(value, str | Path):
        yield Path(os.path.expanduser(value))
    elif isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _paths_in(each)


def _is_same_file(one: Path, other: Path) -> bool:
    with contextlib.suppress(OSError, ValueError):  # the second is any text, and may be no path at all
        return one.resolve() == other.resolve() or one.samefile(other)
    return False
