"""The life of a child process, from its first instruction to its last message."""

from __future__ import annotations

import contextlib
import faulthandler
import json
import os
import pickle
import signal
import socket
import sys
import traceback

import cv2
import torch

from a3c.runtime.cluster.relay import Relay
from a3c.runtime.evaluator import Evaluator
from a3c.runtime.job import Job, Message, seed_globals
from a3c.runtime.launcher import die_with_parent
from a3c.runtime.learner import worker_for
from a3c.runtime.machine import keep_freed_memory
from a3c.runtime.signals import leave_signals_to_parent


def main(job: Job, recipe: bytes, environment: dict[str, str], row: int, seed: int, channel: socket.socket) -> None:
    """Be worker `row` or, past the workers, the test process or the relay. Messages go out as lines of JSON."""

    def send(message: Message) -> None:
        channel.sendall(json.dumps(message).encode() + b"\n")

    die_with_parent()
    leave_signals_to_parent()
    if os.name == "posix":  # a crash, or the supervisor's SIGUSR1, sends it our stack
        faulthandler.enable(channel.fileno(), all_threads=False)
        faulthandler.register(signal.SIGUSR1, channel.fileno(), all_threads=False)
    os.environ.update(environment)  # a fork server still has the variables from when it started
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    cv2.setNumThreads(1)
    keep_freed_memory()
    torch.manual_seed(seed)
    seed_globals(seed)
    try:
        role = worker_for if row < job.workers else Evaluator if row == job.workers else Relay
        part = role(job, pickle.loads(recipe), row, seed, send)  # pickled by our own parent, a moment ago
        send({"kind": "ready"})
        part.run()
        send({"kind": "done"})
        with contextlib.suppress(Exception):
            part.close()
    except BaseException:  # an environment's sys.exit() included
        with contextlib.suppress(OSError):
            send({"kind": "error", "traceback": traceback.format_exc()})
        sys.exit(1)
