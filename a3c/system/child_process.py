"""A child process that reports to its parent through a socket of its own, in lines of JSON."""

from __future__ import annotations

import contextlib
import faulthandler
import json
import os
import selectors
import signal
import socket
import sys
import time
import traceback
from collections.abc import Callable, Iterable
from typing import Any

from a3c.errors import plain_message
from a3c.system import launcher
from a3c.system.signals import leave_signals_to_parent

Message = dict[str, Any]  # plain values, with a `kind`
FORK_SERVER_DIED = 255  # the exit status that multiprocessing then reports, though the child may live on


class Stopped(BaseException):
    """The run is ending: leave what is under way, and clean up."""


def _raise_stopped(number: int, frame: object) -> None:
    signal.signal(number, signal.SIG_IGN)
    raise Stopped


def ignore_interrupts() -> None:
    """In a child that is ending anyway."""
    if os.name == "posix":
        signal.signal(signal.SIGUSR2, signal.SIG_IGN)


def _main(target: Callable[..., None], arguments: Any, environment: dict[str, str], channel: socket.socket) -> None:
    def send(message: Message) -> None:
        channel.sendall(json.dumps(message).encode() + b"\n")

    launcher.die_with_parent()
    leave_signals_to_parent()
    if os.name == "posix":  # a crash, or the parent's SIGUSR1, sends it our stack
        faulthandler.enable(channel.fileno(), all_threads=False)
        faulthandler.register(signal.SIGUSR1, channel.fileno(), all_threads=False)
        signal.signal(signal.SIGUSR2, _raise_stopped)
    os.environ.update(environment)  # a fork server still has the variables from when it started
    try:
        target(*arguments, send)
        ignore_interrupts()
    except Stopped:
        pass
    except BaseException as error:  # an environment's sys.exit() included
        ignore_interrupts()
        with contextlib.suppress(OSError):
            if text := plain_message(error):
                send({"kind": "fatal", "text": text})
            else:
                send({"kind": "error", "traceback": traceback.format_exc()})
        sys.exit(1)


class ChildProcess:
    """Runs `target(*arguments, send)`. Reading never blocks, so a half-sent message cannot hang the parent."""

    def __init__(self, start_method: str | None, target: Callable[..., None], *arguments: Any) -> None:
        self.channel, theirs = socket.socketpair()
        self.channel.setblocking(False)
        with theirs:
            self._process = launcher.start(start_method, _main, target, arguments, dict(os.environ), theirs)
        self.pid = self._process.pid or 0
        self.is_gone = False
        self.was_killed = False  # by SIGKILL or SIGTERM; known after `end`
        self.traceback: list[str] = []  # or its stack, if it sent one
        self._partial_line = b""

    def messages(self) -> list[Message]:
        """Those that have arrived whole."""
        try:
            while data := self.channel.recv(2**16):
                self._partial_line += data
            self.is_gone = True
        except BlockingIOError:
            # A process that the environment started may hold the socket open after ours has died.
            self.is_gone = self._process.exitcode not in (None, FORK_SERVER_DIED)
        except OSError:
            self.is_gone = True
        *lines, self._partial_line = self._partial_line.split(b"\n")
        messages = []
        for line in lines:
            try:
                message = dict(json.loads(line))
            except (ValueError, TypeError):
                message = {"kind": "error", "traceback": line.decode(errors="replace")}
            if message["kind"] == "error":
                self.traceback.append(message["traceback"])
            else:
                messages.append(message)
        return messages

    def ask_for_stack(self) -> None:
        if os.name == "posix":
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGUSR1)
                os.kill(self.pid, signal.SIGCONT)
            time.sleep(0.3)

    def interrupt(self) -> None:
        """Raise `Stopped` in the process, even inside a call that waits. Windows has no way to."""
        if os.name == "posix" and self._process.exitcode is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGUSR2)

    def end(self, patience: float = 0) -> str:
        """Wait up to `patience` seconds for the process to exit, then kill it. Says how it ended."""
        self._process.join(patience)
        if self._process.exitcode is None:
            self._process.kill()
            self._process.join(5)
        elif self._process.exitcode == FORK_SERVER_DIED and not self.is_gone:
            with contextlib.suppress(OSError):
                os.kill(self.pid, getattr(signal, "SIGKILL", signal.SIGTERM))
        code = self._process.exitcode
        self.channel.close()
        if code is None:
            return "it cannot be killed"
        self._process.close()
        self.was_killed = -code in (9, 15)
        return f"exit status {code}" if code >= 0 else f"signal {-code}, {signal.strsignal(-code)}"


def answer_of(start_method: str | None, patience: float, target: Callable[..., None], *arguments: Any) -> Any:
    """The `answer` that a child sends. None if it ends first, or sends nothing at all for `patience` seconds."""
    child = ChildProcess(start_method, target, *arguments)
    deadline = time.monotonic() + patience
    try:
        while not child.is_gone and time.monotonic() < deadline:
            wait_for_any([child], 0.1)
            for message in child.messages():
                if message["kind"] == "answer":
                    return message["answer"]
                deadline = time.monotonic() + patience
    finally:
        child.interrupt()
        child.end(patience=1)
    return None


def wait_for_any(processes: Iterable[ChildProcess], seconds: float) -> None:
    """Until one has sent something, or has ended. On Windows, `multiprocessing.connection.wait` takes 63 at most."""
    with selectors.DefaultSelector() as selector:
        for process in processes:
            selector.register(process.channel, selectors.EVENT_READ)
        if selector.get_map():
            selector.select(seconds)
        else:  # Windows refuses to select among none
            time.sleep(seconds)
