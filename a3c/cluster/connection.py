"""Joining a Ray cluster, and finding out quickly if that cannot be done."""

from __future__ import annotations

import importlib.util
import logging
import multiprocessing
import os
import socket
from multiprocessing.connection import Connection
from typing import Any

from a3c.config.algorithms import Mode, algorithms_that
from a3c.config.schema import Settings
from a3c.errors import UsageError, install_command
from a3c.system import launcher
from a3c.system.signals import leave_signals_to_parent

PORT_SECONDS = 3
JOIN_SECONDS = 15
# Weights of up to 8 MB travel inside the call. Through Ray's object store, they would cost three times the CPU.
INLINE_WEIGHTS = {"RAY_max_direct_call_object_size": str(8 * 2**20)}


def join(address: str) -> Any:
    """The `ray` module, connected. Only for a child process: Ray takes over signals, and exits if its head goes."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    os.environ.update(INLINE_WEIGHTS)
    ray = importlib.import_module("ray")
    ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    return ray


def _try_joining(address: str, environment: dict[str, str], channel: Connection) -> None:
    launcher.die_with_parent()
    leave_signals_to_parent()
    os.environ.update(environment)
    for stream in (1, 2):  # Ray's native code writes a line for each retry
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    channel.send(importlib.import_module("ray").__version__)
    try:
        join(address)
        channel.send(None)
    except Exception as error:
        channel.send(" ".join(str(error).split())[:600] or type(error).__name__)


def check(settings: Settings) -> None:
    """Refuse a run that cannot use its cluster."""
    address = str(settings.cluster)
    if settings.traits.mode is not Mode.ASYNCHRONOUS:
        able = algorithms_that(lambda traits: traits.mode is Mode.ASYNCHRONOUS)
        raise UsageError(f"{settings.algo} has one learner, and cannot use --cluster. These can: {able}.")
    if not settings.workers:
        raise UsageError("--workers 0 runs in one process, and cannot use --cluster.")
    if importlib.util.find_spec("ray") is None:
        raise UsageError(f"--cluster needs ray. Run: {install_command('cluster')}")
    host, _, port = address.rpartition(":")
    advice = "Start it with `ray start`, on this machine too, or train here alone with --cluster none."
    try:
        socket.create_connection((host.strip("[]"), int(port)), PORT_SECONDS).close()
    except OSError as error:
        raise UsageError(f"No Ray cluster answers at {address} ({error.strerror or error}). {advice}") from None

    ours, theirs = multiprocessing.Pipe(duplex=False)
    with theirs:
        process = launcher.start(settings.start_method, _try_joining, address, dict(os.environ), theirs)
    try:
        version = ours.recv()  # the clock starts once Ray is imported
        problem = ours.recv() if ours.poll(JOIN_SECONDS) else f"no answer in {JOIN_SECONDS} s. {advice}"
    except EOFError:
        version = "here"
        problem = "it ended the process that tried."
    finally:
        process.kill()
        process.join()
        ours.close()
    if problem:
        raise UsageError(f"Ray {version} cannot join the cluster at {address}: {problem}")
