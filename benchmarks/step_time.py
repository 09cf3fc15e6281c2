"""Where one step's CPU time goes, in one worker. Settings may follow as key:value pairs."""

from __future__ import annotations

import collections
import contextlib
import sys
import time
from pathlib import Path
from typing import Any

import cv2
import torch

from a3c.config import values
from a3c.config.spellings import parse_layer
from a3c.envs.factory import EnvFactory
from a3c.envs.probe import probe
from a3c.nets.fused_unroll import FusedUnroll
from a3c.nets.policy import Policy
from a3c.nets.unroll import Unroll
from a3c.optim.shared_model import SharedModel
from a3c.runtime.counters import SharedCounters
from a3c.runtime.job import Job
from a3c.runtime.worker import Worker
from a3c.system.machine import keep_freed_memory
from a3c.training.plan import make_plan
from a3c.training.request import Request
from benchmarks.common import hardware

ROLLOUTS = 40
spent: dict[str, float] = collections.defaultdict(float)
running: list[str] = []


def timed(owner: Any, method: str, label: str) -> None:
    """Count a method's time under `label`, less the time of the timed methods that it calls."""
    inner = getattr(owner, method)

    def outer(*arguments: Any, **keywords: Any) -> Any:
        running.append(label)
        began = time.perf_counter()
        result = inner(*arguments, **keywords)
        elapsed = time.perf_counter() - began
        spent[running.pop()] += elapsed
        if running:
            spent[running[-1]] -= elapsed
        return result

    setattr(owner, method, outer)


def main() -> None:
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    keep_freed_memory()
    settings = make_plan(Request(parse_layer(values.pairs(sys.argv[1:]))), contextlib.ExitStack()).settings
    factory = EnvFactory.of(settings)
    spaces = probe(factory).spaces
    policy = Policy(settings, spaces)
    policy.initialize()
    job = Job(settings, spaces, SharedModel.of(policy, settings), SharedCounters.cells(1, 0, 0), Path(), "", 0, 1)
    worker = Worker(job, factory, 0, 0, lambda message: None)
    for _ in range(ROLLOUTS // 2):
        worker.train_once()

    for env in worker.envs.envs:
        timed(env.unwrapped, "advance", "Emulator")
        timed(env, "reset", "Emulator")
        for method in ("hold", "hold_all", "observe", "observe_all"):
            if hasattr(env.unwrapped._frames, method):
                timed(env.unwrapped._frames, method, "Screen to observation")
    for method in ("__init__", "step", "next_values", "outputs"):
        timed(FusedUnroll if FusedUnroll.fits(policy, settings) else Unroll, method, "Network, forward")
    timed(worker._store, "apply_gradient", "Network, backward")
    timed(worker._store._groups[""].optimizer, "step", "Optimizer")
    timed(worker, "train_once", "Batching, sampling, returns and statistics")
    counters = SharedCounters(job.counter_cells)
    steps_before = counters.steps
    for _ in range(ROLLOUTS):
        worker.train_once()

    steps, total = counters.steps - steps_before, sum(spent.values())
    print(f"{settings.env} on one of {hardware()}\n\n| Part | Microseconds a step | Share |\n|---|---|---|")
    for label, seconds in [*sorted(spent.items(), key=lambda item: -item[1]), ("All", total)]:
        print(f"| {label} | {1e6 * seconds / steps:.0f} | {seconds / total:.0%} |")


if __name__ == "__main__":
    main()
