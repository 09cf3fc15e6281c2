"""Turning signals into an orderly stop."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from types import FrameType

from a3c.errors import Interrupted

STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]
ECHO_SECONDS = 0.05  # `timeout` and other wrappers pass on a signal that the whole group already got
SLOW_SECONDS = 4.0


def _signal_main_thread() -> None:
    """In a way that also ends its sleep."""
    if os.name == "posix":
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
    else:
        signal.raise_signal(signal.SIGINT)


class StopRequest:
    """The first signal is noted, for the supervisor to act on. A second Ctrl-C ends everything at once."""

    def __init__(self, *, owns_process: bool) -> None:
        self.signal_number: int | None = None
        self._owns_process = owns_process
        self._when = 0.0
        self._is_abandoning = False

    def _handle(self, number: int, frame: FrameType | None) -> None:
        if self._is_abandoning:
            self._is_abandoning = False
            raise Interrupted(self.signal_number or number)
        if self.signal_number is None:
            self.signal_number = number
            self._when = time.monotonic()
        elif number == signal.SIGINT and time.monotonic() - self._when > ECHO_SECONDS:
            if not self._owns_process:
                raise Interrupted
            with contextlib.suppress(OSError):
                os.write(2, b"\x1b[?25h\n" if os.isatty(2) else b"")  # show the cursor again
            os._exit(128 + number)  # the children follow by themselves

    @contextlib.contextmanager
    def abandoning_if_slow(self, on_slow: Callable[[], object] = lambda: None) -> Iterator[None]:
        """For work that cannot look at `signal_number` itself, such as building a user's environment.

        Once it has taken a few seconds, `on_slow` is called, and a stop signal raises Interrupted inside it.
        """
        finished = threading.Event()

        def watch() -> None:
            if not finished.wait(SLOW_SECONDS):
                on_slow()
            while not finished.wait(0.1):
                if self.signal_number is not None:
                    self._is_abandoning = True
                    _signal_main_thread()
                    return

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield
        finally:
            finished.set()
            watcher.join()

    @contextlib.contextmanager
    def listening(self) -> Iterator[StopRequest]:
        numbers = STOP_SIGNALS if threading.current_thread() is threading.main_thread() else []
        # nohup's wish to ignore SIGHUP is kept.
        numbers = [n for n in numbers if n.name != "SIGHUP" or signal.getsignal(n) != signal.SIG_IGN]
        before = {number: signal.signal(number, self._handle) for number in numbers}
        try:
            yield self
        finally:
            if not self._owns_process:
                for number, handler in before.items():
                    signal.signal(number, handler or signal.SIG_DFL)


@contextlib.contextmanager
def postponed() -> Iterator[None]:
    """A stop signal that comes inside acts at the end: for calls that would swallow its handler's exception."""
    with StopRequest(owns_process=False).listening() as request:
        yield
    if request.signal_number is not None:
        signal.raise_signal(request.signal_number)


@contextlib.contextmanager
def on_waking(callback: Callable[[], object]) -> Iterator[None]:
    """Call back whenever this process goes on after Ctrl-Z. Only the main thread hears of it, and Windows never."""
    with contextlib.ExitStack() as restore:
        if sys.platform != "win32" and threading.current_thread() is threading.main_thread():
            before = signal.signal(signal.SIGCONT, lambda number, frame: callback())
            restore.callback(signal.signal, signal.SIGCONT, before or signal.SIG_DFL)
        yield


@contextlib.contextmanager
def blocked_in_children() -> Iterator[None]:
    """Processes started inside are born deaf to the stop signals, so none dies noisily while it imports."""
    with contextlib.ExitStack() as restore:
        if sys.platform == "win32":
            ignore_ctrl_c = functools.partial(ctypes.windll.kernel32.SetConsoleCtrlHandler, None)  # children inherit it
            ignore_ctrl_c(True)
            restore.callback(ignore_ctrl_c, False)
        else:
            before = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
            restore.callback(signal.pthread_sigmask, signal.SIG_SETMASK, before)
        yield


def leave_signals_to_parent() -> None:
    """In a child: the terminal's signals are the parent's to act on. SIGTERM ends us, as anyone would expect."""
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_DFL if number == signal.SIGTERM else signal.SIG_IGN)
    if os.name == "posix":
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
