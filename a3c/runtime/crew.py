"""The children of a run, seen from the supervisor: start them, hear them, and replace those that die or hang."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import socket
import time
from collections.abc import Callable
from multiprocessing.connection import wait
from typing import Any, Protocol

import torch.multiprocessing  # noqa: F401 (teaches multiprocessing to pass shared tensors)

from a3c.errors import RunError
from a3c.runtime import launcher
from a3c.runtime.board import Board, Phase
from a3c.runtime.job import Job, Message

MOST_FAILURES, MOST_KILLS = 5, 20  # in a row, of one child; a kill from outside says less about its health
HEALTHY_SECONDS = 60  # work for this long ends the row
START_SECONDS = 120  # the least silence allowed before a child is ready
STRAGGLER_SECONDS = 20  # how long ready workers wait for the others
DRAIN_SECONDS = 2  # how long a stopping worker may take over its last rollout


def _live(*arguments: Any) -> None:
    from a3c.runtime import child  # only in the child: a cluster's relay has crews of its own

    child.main(*arguments)


class Listener(Protocol):
    """Is told what the children do. On the command's own machine it is the `Recorder`."""

    workers_alive: int

    def tick(self) -> float: ...

    def name_of(self, row: int) -> str: ...

    def process_event(self, row: int, pid: int, event: str, **fields: Any) -> None: ...

    def failure(self, row: int, pid: int, event: str, cause: str, detail: str) -> None: ...

    def hear(self, message: Message) -> None: ...


class Child:
    """One process and the socket that it writes to. Reading never blocks, so a half-sent message cannot hang us."""

    def __init__(self, job: Job, recipe: bytes, row: int, generation: int, failures: int) -> None:
        self.row, self.generation, self.failures = row, generation, failures
        self.seed = job.seed_for(row, generation)
        self.channel, theirs = socket.socketpair()
        self.channel.setblocking(False)
        with theirs:
            arguments = (job, recipe, dict(os.environ), row, self.seed, theirs)
            self.process = launcher.start(job.settings.start_method, _live, *arguments)
        self.pid = self.process.pid or 0
        self.ready = self.done = self.gone = self.was_killed = False
        self.age = self.silence = self.last_beat = 0.0
        self.text: list[str] = []  # its traceback or stack, if it sent one
        self._partial = b""

    def messages(self) -> list[dict[str, object]]:
        try:
            while data := self.channel.recv(2**16):
                self._partial += data
            self.gone = True
        except BlockingIOError:
            # A process that the environment started may hold the socket open after ours has died.
            self.gone = self.process.exitcode not in (None, 255)  # 255: only the fork server died
        except OSError:
            self.gone = True
        *lines, self._partial = self._partial.split(b"\n")
        messages = []
        for line in lines:
            try:
                messages.append(dict(json.loads(line)))
            except (ValueError, TypeError):
                self.text.append(line.decode(errors="replace"))
        return messages

    def ask_for_stack(self) -> None:
        if os.name == "posix":
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGUSR1)
                os.kill(self.pid, signal.SIGCONT)
            time.sleep(0.3)

    def end(self, patience: float = 0) -> str:
        """Make sure that the process is over, and say how it ended."""
        self.process.join(patience)
        if self.process.exitcode is None:
            self.process.kill()
            self.process.join(5)
        elif self.process.exitcode == 255 and not self.gone:  # it outlived its fork server
            with contextlib.suppress(OSError):
                os.kill(self.pid, getattr(signal, "SIGKILL", signal.SIGTERM))
        code = self.process.exitcode
        self.channel.close()
        if code is None:
            return "it cannot be killed"
        self.process.close()
        self.was_killed = -code in (9, 15)  # SIGKILL, SIGTERM
        return f"exit status {code}" if code >= 0 else f"signal {-code}, {signal.strsignal(-code)}"


class Crew:
    def __init__(self, job: Job, recipe: bytes, recorder: Listener, stopping: Callable[[], bool]) -> None:
        """`recipe` is a packed `Recipe`."""
        self._job, self._recorder, self._stopping = job, recorder, stopping
        self._recipe = recipe
        self._board = Board(job.board_cells)
        self._children: dict[int, Child] = {}
        self._waited = 0.0

    def start(self) -> None:
        for row in range(self._job.rows):
            if not self._stopping():
                self._start(row, 0, 0)

    def _start(self, row: int, generation: int, failures: int) -> None:
        try:
            new = self._children[row] = Child(self._job, self._recipe, row, generation, failures)
        except (OSError, EOFError) as error:
            raise RunError(f"Cannot start {self._recorder.name_of(row)}: {error}.") from error
        self._recorder.process_event(row, new.pid, "start", seed=new.seed)

    def _workers(self) -> list[Child]:
        return [each for each in self._children.values() if each.row < self._job.workers]

    def work(self, seconds: float = 0.1) -> None:
        """Watch the children for a moment. Raises RunError if one keeps failing."""
        wait([each.channel for each in self._children.values()], timeout=seconds)
        elapsed = self._recorder.tick()
        for each in list(self._children.values()):
            self._watch(each, elapsed)
        ready = [each.ready for each in self._workers()]
        self._recorder.workers_alive = sum(ready)
        if self._board.phase == Phase.STARTING and any(ready):
            self._waited += elapsed
            if all(ready) or self._waited > STRAGGLER_SECONDS:
                self._board.phase = Phase.TRAINING

    def _hear(self, each: Child) -> None:
        for message in each.messages():
            match message["kind"]:
                case "ready":
                    each.ready = True
                case "done":
                    each.done = True
                case "error":
                    each.text.append(str(message["traceback"]))
                case _:
                    self._recorder.hear(message)

    def _watch(self, each: Child, elapsed: float) -> None:
        self._hear(each)
        # Silence is counted in our own waking time, so a suspended group wakes with nobody late.
        beat = self._board.beats[each.row]
        each.silence = each.silence + elapsed if beat == each.last_beat else 0.0
        each.age, each.last_beat = each.age + elapsed * each.ready, beat
        limit = self._job.settings.heartbeat if each.ready else max(self._job.settings.heartbeat, START_SECONDS)
        stalled = not (each.gone or each.done)
        if stalled and each.silence <= limit:
            return

        if stalled:
            each.ask_for_stack()
        self._hear(each)
        del self._children[each.row]
        ending = each.end(patience=0 if stalled else 1)
        if each.done or self._stopping():
            return
        cause = f"silent for {each.silence:.0f} s" if stalled else ending
        detail = "\n".join(each.text).strip()
        self._recorder.failure(each.row, each.pid, "stalled" if stalled else "died", cause, detail)
        failures = 1 + (each.failures if each.age - each.silence < HEALTHY_SECONDS else 0)
        if failures >= (MOST_KILLS if each.was_killed and not stalled else MOST_FAILURES):
            raise RunError(f"Giving up: {self._recorder.name_of(each.row)} failed {failures} times in a row ({cause}).")
        if self._board.phase <= (Phase.SCORING if each.row == self._job.workers else Phase.TRAINING):
            self._start(each.row, each.generation + 1, failures)

    def stop_workers(self) -> None:
        self._board.phase = Phase.DRAINING
        deadline = time.monotonic() + DRAIN_SECONDS
        while any(each.ready for each in self._workers()) and time.monotonic() < deadline:
            self.work()
        self._end([each for each in self._children.values() if each.row != self._job.workers])

    def score_last(self) -> None:
        self._board.phase = Phase.SCORING
        while self._children and not self._stopping():
            self.work()

    def _end(self, children: list[Child]) -> None:
        for each in children:
            with contextlib.suppress(RunError):
                self._hear(each)
            del self._children[each.row]
            each.end()

    def close(self) -> None:
        self._board.phase = Phase.STOPPED
        self._end(list(self._children.values()))
