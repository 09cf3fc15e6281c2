"""The life of a child process, from its first instruction to its last message."""

from __future__ import annotations

import contextlib
import faulthandler
import json
import multiprocessing
import os
import pickle
import signal
import socket
import sys
import threading
import traceback

import cv2
import torch

from a3c.runtime.evaluator import Evaluator
from a3c.runtime.job import Job, Message, seed_globals
from a3c.runtime.machine import keep_freed_memory
from a3c.runtime.signals import STOP_SIGNALS
from a3c.runtime.worker import Worker


def _die_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None

    def watch() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    if sys.platform == "linux":
        # A child that is stopped, or stuck in C code, runs no thread. So the kernel is asked to
        # send SIGKILL when the parent's end of their pipe closes.
        import fcntl

        fcntl.fcntl(parent.sentinel, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(parent.sentinel, getattr(fcntl, "F_SETSIG", 10), signal.SIGKILL)
        fcntl.fcntl(parent.sentinel, fcntl.F_SETFL, fcntl.fcntl(parent.sentinel, fcntl.F_GETFL) | os.O_ASYNC)


def _take_signals(channel: socket.socket) -> None:
    """Signals from the terminal are the supervisor's business. SIGUSR1, or a crash, sends it our stack."""
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_DFL if number == signal.SIGTERM else signal.SIG_IGN)
    if os.name == "posix":
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        faulthandler.enable(channel.fileno(), all_threads=False)
        faulthandler.register(signal.SIGUSR1, channel.fileno(), all_threads=False)


def main(job: Job, recipe: bytes, environment: dict[str, str], row: int, seed: int, channel: socket.socket) -> None:
    """Be worker `row`, or the test process if that is the last row. Messages go out as lines of JSON."""

    def send(message: Message) -> None:
        channel.sendall(json.dumps(message).encode() + b"\n")

    _die_with_parent()
    _take_signals(channel)
    os.environ.update(environment)  # a fork server still has the variables from when it started
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    cv2.setNumThreads(1)
    keep_freed_memory()
    torch.manual_seed(seed)
    seed_globals(seed)
    try:
        role = Worker if row < job.workers else Evaluator
        part = role(job, pickle.loads(recipe), row, seed, send)  # pickled by our own parent, a moment ago
        send({"kind": "ready"})
        part.run()
        send({"kind": "done"})
        with contextlib.suppress(Exception):
            part.envs.close()
    except BaseException:  # an environment's sys.exit() included
        with contextlib.suppress(OSError):
            send({"kind": "error", "traceback": traceback.format_exc()})
        sys.exit(1)
