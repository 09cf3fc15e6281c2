"""What the user sees of a run, and its timestamped copy in train.log. A closed terminal never stops training."""

from __future__ import annotations

import contextlib
import datetime
import sys
import time
from pathlib import Path
from typing import NamedTuple

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from a3c.console import SafeStream, format_score
from a3c.credentials import scrubbed
from a3c.runs.events import LineFile

PLAIN_SECONDS = 10  # between status lines without a terminal, and in train.log


class Status(NamedTuple):
    steps: int
    speed: float
    progress: float
    seconds_left: float | None
    training_return: float | None
    best: float | None
    workers_alive: int
    workers: int

    def fields(self) -> dict[str, str]:
        return {
            "steps": f"{self.steps:,}",
            "steps/s": f"{self.speed:,.0f}",
            "time left": "-" if self.seconds_left is None else format_duration(self.seconds_left),
            "return": format_score(self.training_return),
            "best eval": format_score(self.best),
            "workers": f"{self.workers_alive}/{self.workers}",
        }


def format_duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"


class Display:
    def __init__(self, log: Path, quiet: bool = False) -> None:
        self._log = LineFile(log)
        self._quiet = quiet
        self._stream = SafeStream(sys.stderr)
        self._live: Live | None = None
        self._said: set[str] = set()
        self._last_line = time.monotonic()
        if self._stream.isatty() and not quiet:
            console = Console(file=self._stream, markup=False, highlight=False, emoji=False)  # type: ignore[arg-type]
            if not console.is_dumb_terminal:
                self._live = Live(console=console, auto_refresh=False, redirect_stdout=False, redirect_stderr=False)

    def record(self, text: str) -> None:
        self._log.append(f"{datetime.datetime.now():%Y-%m-%d %H:%M:%S} {scrubbed(text)}")

    def say(self, text: str) -> None:
        text = scrubbed(text)
        self.record(text)
        if self._live:
            self._live.console.print(text, soft_wrap=True)
        elif not self._quiet:
            print(text, file=self._stream, flush=True)

    def say_once(self, text: str, key: str | None = None) -> None:
        """Unless this text, or another with this `key`, has been said."""
        if (key or text) not in self._said:
            self._said.add(key or text)
            self.say(text)

    def show(self, status: Status, final: bool = False) -> None:
        fields = status.fields()
        if self._live:
            table = Table(*fields, box=None, pad_edge=False, header_style="dim")
            table.add_row(*fields.values())
            self._live.start()
            self._live.update(Group(table, ProgressBar(1, status.progress, width=60)), refresh=True)
        if final or time.monotonic() - self._last_line >= PLAIN_SECONDS:
            self._last_line = time.monotonic()
            line = "  ".join(f"{name} {value}" for name, value in fields.items())
            (self.record if self._live else self.say)(line)

    def close(self) -> None:
        if self._live:
            with contextlib.suppress(OSError):
                self._live.stop()
            self._live = None
