"""The event log: one JSON object a line, each with `kind`, `steps` and `seconds`."""

from __future__ import annotations

import contextlib
import json
import math
import mmap
import os
import re
import sys
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from a3c.errors import UsageError
from a3c.runs import upgrade

RECENT_EPISODES = 100  # the `mean_return` of a `progress` event is over this many
Event = dict[str, Any]


def _is_torn(file: BinaryIO) -> bool:
    """Whether its last line was left unfinished."""
    return file.seek(0, 2) > 0 and file.seek(-1, 2) >= 0 and file.read(1) != b"\n"


class LineFile:
    """Appends lines. A full disk loses the line, and never raises or garbles the next one."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def append(self, line: str) -> None:
        try:
            with self._path.open("ab+", buffering=0) as file:
                file.write(b"\n" * _is_torn(file) + line.encode(errors="replace") + b"\n")
        except OSError:
            pass


def _parse(line: bytes) -> Event | None:
    try:
        event = json.loads(line)
        is_placed = 0 <= event["steps"] < math.inf and 0 <= event["seconds"] < math.inf
        return event if is_placed and isinstance(event["kind"], str) else None
    except (ValueError, TypeError, KeyError, RecursionError):
        return None


def _check_format(event: Event | None, path: Path) -> None:
    if event and event["kind"] == "start":
        upgrade.checked_format(event.get("format", 1), path)


def read_events(path: Path, *kinds: str) -> Iterator[Event]:
    """Every whole event, or those of these kinds. Half-written lines are skipped."""
    # Most lines are episodes, and searching a line costs far less than parsing it.
    may_be_wanted = re.compile("|".join(f'"{kind}"' for kind in ("start", *kinds)).encode()).search
    try:
        with path.open("rb") as file:
            for event in filter(None, map(_parse, filter(may_be_wanted, file) if kinds else file)):
                _check_format(event, path)
                if not kinds or event["kind"] in kinds:
                    yield event
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None


def finite_number(value: object) -> float | None:
    """An entry of an event as a number, or None if it is missing, text, NaN or infinite."""
    return float(value) if isinstance(value, int | float) and abs(value) <= sys.float_info.max else None


def _lines_backwards(path: Path) -> Generator[tuple[int, bytes], None, None]:
    """Each line and its offset, from the last to the first."""
    # The file is opened anew, as on Windows mapping it moves its position behind the back of a buffered reader.
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        end = len(content)
        while end:
            start = content.rfind(b"\n", 0, end - 1) + 1
            yield start, content[start:end]
            end = start


def rewind(path: Path, steps: int, seconds: float) -> None:
    """Move what happened after a checkpoint to `undone.jsonl`, so that a resumed run draws one unbroken curve.

    Only the end of the log is read. Events are in order of time, and all but evaluations in order of steps too.
    """
    if not path.exists() or not path.stat().st_size:
        return
    seconds = round(seconds, 3)

    def is_undone(event: Event) -> bool:
        return bool(event["steps"] > steps or event["seconds"] > seconds)

    with path.open("rb+") as file:
        _check_format(_parse(file.readline()), path)
        cut = None
        with contextlib.closing(_lines_backwards(path)) as lines:
            for offset, line in lines:
                event = _parse(line)
                _check_format(event, path)
                if event and is_undone(event):
                    cut = offset
                elif event and event["kind"] != "eval" and event["seconds"] < seconds:
                    break
        if cut is None:
            return
        kept = []
        file.seek(cut)
        with path.with_name("undone.jsonl").open("ab+") as undone:
            undone.write(b"\n" * _is_torn(undone))
            for line in file:
                event = _parse(line)
                if event and is_undone(event):
                    undone.write(line.rstrip() + b"\n")
                elif event:
                    kept.append(line)
            undone.flush()
            os.fsync(undone.fileno())  # before the log loses them
        file.seek(cut)
        file.writelines(kept)
        file.truncate()
