"""Timing programs against each other. A noisy machine's speed drifts by more than they may differ, so all are started,
and take short turns on the cores while the others are suspended.
"""

from __future__ import annotations

import abc
import contextlib
import multiprocessing
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import psutil

from a3c.runs.events import read_events

TURN_SECONDS = 1.8  # under the 2 s between a trainer's progress events, so that each turn begins with its only one


def tell(pids: list[int], number: signal.Signals) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


class Contender(contextlib.ExitStack):
    """A running program, which ends with this context."""

    pid: int

    @abc.abstractmethod
    def steps(self) -> int: ...

    def pids(self) -> list[int]:
        return [self.pid, *(each.pid for each in psutil.Process(self.pid).children(recursive=True))]

    def wait_for(self, found: Callable[[], Any]) -> Any:
        while not (result := found()):
            if psutil.Process(self.pid).status() == psutil.STATUS_ZOMBIE:
                sys.exit("The run ended too soon.")
            time.sleep(0.05)
        return result

    @contextlib.contextmanager
    def suspended(self) -> Iterator[list[int]]:
        pids = self.pids()
        try:
            tell(pids, signal.SIGSTOP)
            yield pids
        finally:
            tell(pids, signal.SIGCONT)


class Trainer(Contender):
    """An a3c.main command. Run in the `folder` of a checkout, it uses that checkout's code."""

    def __init__(self, line: list[str], environment: dict[str, str] | None = None, folder: Path | None = None) -> None:
        super().__init__()
        out = self.enter_context(tempfile.TemporaryDirectory())
        self.folder = Path(out, "run")  # of its logs and checkpoints
        self._events = self.folder / "events.jsonl"
        self._read_size = 0
        self._progress: list[dict[str, Any]] = []
        line = [*line, "--run", "run", "--log-dir", out, "--model-dir", out]
        process = subprocess.Popen(line, env=environment, cwd=folder, stdout=subprocess.DEVNULL)
        self.pid = process.pid
        self.callback(process.wait)
        self.callback(process.send_signal, signal.SIGINT)

    def progress(self) -> list[dict[str, Any]]:
        size = self._events.stat().st_size if self._events.exists() else 0
        if size != self._read_size:
            self._read_size = size
            self._progress = list(read_events(self._events, "progress"))
        return self._progress

    def until(self, wanted: Callable[[dict[str, Any]], bool]) -> dict[str, Any]:
        """The first progress event that is wanted."""
        return dict(self.wait_for(lambda: next(filter(wanted, self.progress()), None)))

    def steps(self) -> int:
        return max((int(event["steps"]) for event in self.progress()), default=0)


class Counting(Contender):
    """`function(game, counts)`, which runs for ever. Each of its processes adds its steps to one of the counts."""

    def __init__(self, function: Callable[[str, Any], None], game: str, processes: int) -> None:
        super().__init__()
        context = multiprocessing.get_context("spawn")
        self._counts = context.RawArray("q", processes)
        process = context.Process(target=function, args=(game, self._counts))
        process.start()
        assert process.pid
        self.pid = process.pid
        self.callback(process.join)
        self.callback(lambda: tell(self.pids(), signal.SIGKILL))

    def steps(self) -> int:
        return sum(self._counts) if all(self._counts) else 0


def speeds(contenders: Sequence[Contender], turns: int) -> list[float]:
    """Each one's steps a second: the slope of its steps over its own time awake."""
    steps: list[list[int]] = [[] for _ in contenders]
    with contextlib.ExitStack() as stack:
        groups = [stack.enter_context(contender.suspended()) for contender in contenders]
        for _ in range(turns):
            for contender, pids, counts in zip(contenders, groups, steps, strict=True):
                tell(pids, signal.SIGCONT)
                time.sleep(TURN_SECONDS)
                tell(pids, signal.SIGSTOP)
                counts.append(contender.steps())
    return [statistics.linear_regression(range(turns), counts).slope / TURN_SECONDS for counts in steps]
