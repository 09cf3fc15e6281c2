"""A copy of the event log's numbers for TensorBoard. Once training has begun, nothing here raises."""

from __future__ import annotations

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from a3c.errors import require
from a3c.runs.events import Event

_TAGS = {"progress": "train", "eval": "eval"}


def check_installed() -> None:
    require("tensorboard.summary.writer.record_writer", "tensorboard")


class TensorBoard:
    """Writes records itself: TensorBoard's own writer blocks for ever once its thread has met a full disk."""

    def __init__(self, folder: str | None, run: str, first_step: int, warn: Callable[[str], None]) -> None:
        self._path = Path(folder).expanduser() / run / f"events.out.tfevents.{time.time_ns()}.a3c" if folder else None
        self._warn = warn
        self._write(file_version="brain.Event:2")
        self._write(step=first_step, session_log={"status": "START"})  # hides what a resume undid

    def _write(self, **fields: Any) -> None:
        if self._path is None:
            return
        try:
            from tensorboard.compat.proto.event_pb2 import Event as Record
            from tensorboard.summary.writer.record_writer import RecordWriter

            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("ab") as file:
                RecordWriter(file).write(Record(wall_time=time.time(), **fields).SerializeToString())
        except Exception as error:
            self._warn(f"TensorBoard logging has stopped, and training goes on: {error}")
            self._path = None

    def add(self, event: Event) -> None:
        if event["kind"] in _TAGS:
            numbers = {name: value for name, value in event.items() if type(value) in (int, float) and name != "steps"}
            values = [{"tag": f"{_TAGS[event['kind']]}/{name}", "simple_value": x} for name, x in numbers.items()]
            self._write(step=event["steps"], summary={"value": values})
