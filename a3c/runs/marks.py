"""`run.json`, in both folders of a run: its random id, its environment, and the way to its other folder.

The id tells a run from another of the same name. The way tells it from a copy of itself, which has the same id.
"""

from __future__ import annotations

import contextlib
import json
import os
from pathlib import Path
from typing import Any, NamedTuple

from a3c.errors import UsageError
from a3c.runs import upgrade
from a3c.runs.atomic import write_atomically

NAME = "run.json"


class Mark(NamedTuple):
    """Whatever the file does not tell is None."""

    id: str | None = None
    env: str | None = None
    other: Path | None = None  # where the run's other folder was when it last trained. It may have gone since.
    problem: str | None = None
    is_newer: bool = False  # than this release, which then must not change the run


def read(folder: Path) -> Mark:
    """Never raises, so that one damaged run hides no other."""
    path = folder / NAME
    content = None
    with contextlib.suppress(OSError):
        content = path.read_bytes()
    try:
        stored: Any = json.loads(content) if content else {"format": upgrade.FORMAT}
        upgrade.checked_format(stored["format"], path)
        run_id, env, way = (stored.get(key) for key in ("id", "env", "other_folder"))
        if not all(isinstance(each, str | None) for each in (run_id, env, way)):
            raise TypeError
        way = way or upgrade.way_to_models(folder)
        return Mark(run_id, env, (folder.resolve() / way).resolve() if way else None)
    except UsageError as error:
        return Mark(problem=str(error), is_newer=type(stored["format"]) is int and stored["format"] > upgrade.FORMAT)
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        return Mark(problem=f"{path} is damaged.")


def check_format(*folders: Path) -> None:
    for mark in map(read, folders):
        if mark.is_newer:
            raise UsageError(str(mark.problem))


def write(folder: Path, run_id: str, env: str, other: Path) -> None:
    """The way is relative, so that it holds when both folders are moved or copied together."""
    way = str(other.resolve())
    with contextlib.suppress(ValueError):  # there is no relative path to another Windows drive
        way = os.path.relpath(way, folder.resolve())
    content = {"format": upgrade.FORMAT, "id": run_id, "env": env, "other_folder": way}
    write_atomically(folder / NAME, json.dumps(content).encode())
