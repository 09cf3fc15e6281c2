"""The event log: one JSON object a line, each with `kind`, `steps` and `seconds`."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from a3c.errors import UsageError
from a3c.runs.atomic import replacing

VERSION = 1  # carried by each `start` event
Event = dict[str, Any]


class LineFile:
    """Appends lines. A full disk loses the line, and never raises or garbles the next one."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def append(self, line: str) -> None:
        try:
            with self._path.open("ab+", buffering=0) as file:
                torn = file.seek(0, 2) > 0 and file.seek(-1, 2) >= 0 and file.read(1) != b"\n"
                file.write(b"\n" * torn + line.encode(errors="replace") + b"\n")
        except OSError:
            pass


def _parse(line: bytes) -> Event | None:
    try:
        event = json.loads(line)
        return event if event["kind"] and event["steps"] >= 0 and event["seconds"] >= 0 else None
    except (ValueError, TypeError, KeyError, RecursionError):
        return None


def read_events(path: Path) -> Iterator[Event]:
    """Every whole event. Half-written lines are skipped."""
    try:
        with path.open("rb") as file:
            for event in filter(None, map(_parse, file)):
                if event["kind"] == "start" and event.get("format", VERSION) != VERSION:
                    raise UsageError(f"{path} has the newer format {event['format']}: upgrade a3c.")
                yield event
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None


def rewind(path: Path, steps: int, seconds: float) -> None:
    """Move what happened after a checkpoint to `undone.jsonl`, so that a resumed run draws one unbroken curve."""
    if not path.exists():
        return
    undone = LineFile(path.with_name("undone.jsonl"))
    with replacing(path) as temporary, temporary.open("w", encoding="utf-8") as kept:
        for event in read_events(path):
            if event["steps"] <= steps and event["seconds"] <= round(seconds, 3):
                kept.write(json.dumps(event) + "\n")
            else:
                undone.append(json.dumps(event))
