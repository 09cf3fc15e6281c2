"""A run's part on another machine: the usual workers on a replica, under the usual supervision. Ray calls it."""

from __future__ import annotations

import dataclasses
import hashlib
import pickle
import time
from pathlib import Path
from typing import Any, NamedTuple

import a3c
from a3c.cluster.replica import Payload, Replica
from a3c.errors import RunError
from a3c.nets import devices
from a3c.runtime.counters import SharedCounters
from a3c.runtime.job import Job
from a3c.runtime.learner import create_worker
from a3c.runtime.process_pool import ProcessPool
from a3c.system.child_process import Message
from a3c.system.stopwatch import Stopwatch


def exact_version() -> str:
    """With a digest of the source, as two checkouts between releases have one number."""
    sources = (path.read_text(encoding="utf-8") for path in sorted(Path(a3c.__file__).parent.rglob("*.py")))
    return f"{a3c.__version__} ({hashlib.sha256(''.join(sources).encode()).hexdigest()[:8]})"


class Work(NamedTuple):
    steps: int = 0
    updates: int = 0
    cpu_seconds: float = 0.0


class Answer(NamedTuple):
    change: Payload
    work: Work  # that the change comes from
    messages: list[Message]


class Forwarder:
    """The pool's listener. It keeps what it hears for the recorder, which is on the command's machine."""

    def __init__(self) -> None:
        self.messages: list[Message] = []
        self.workers_alive = 0
        self._stopwatch = Stopwatch()

    def tick(self) -> float:
        return self._stopwatch.tick()

    def name_of(self, rank: int) -> str:
        return f"worker {rank}"

    def process_event(self, rank: int, pid: int, event: str, **fields: Any) -> None:
        self.hear({"kind": "worker", "rank": rank, "pid": pid, "event": event, **fields})

    def failure(self, rank: int, pid: int, event: str, cause: str, detail: str) -> None:
        self.process_event(rank, pid, event, cause=cause, detail=detail)

    def hear(self, message: Message) -> None:
        self.messages.append(message)


class RemoteHost:
    def start(self, version: str, packed_job: bytes, packed_factory: bytes) -> None:
        """Both are pickled by the command, and come through the cluster's authenticated channel."""
        if version != exact_version():
            raise RunError(f"it has a3c {exact_version()}, and this machine has {version}")
        job: Job = pickle.loads(packed_job)
        devices.check(job.settings)
        job = dataclasses.replace(job, counter_cells=SharedCounters.cells(job.workers, 0, 0))
        for tensor in (*job.model.tensors(), job.counter_cells):
            tensor.share_memory_()
        self._interval = job.settings.exchange_interval
        self._counters = SharedCounters(job.counter_cells)
        self._replica = Replica(job.model)
        self._forwarder = Forwarder()
        self._reported = Work()
        self._pool = ProcessPool(job, packed_factory, [create_worker] * job.workers, self._forwarder, lambda: False)
        self._pool.start()

    def exchange(self, model: Payload, steps: int, updates: int, seconds: float) -> Answer:
        """Take the head's model and the run's counters, train for one interval, and hand back what changed."""
        self._replica.adopt(model)
        self._counters.set_remote_work(steps - self._reported.steps, updates - self._reported.updates, seconds)
        deadline = time.monotonic() + self._interval
        while (left := deadline - time.monotonic()) > 0:
            self._pool.work(min(left, 0.1))
        total = Work(*self._counters.local_work())
        work = Work._make(now - before for now, before in zip(total, self._reported, strict=True))
        self._reported = total
        messages = self._forwarder.messages
        self._forwarder.messages = []
        return Answer(self._replica.take_change(), work, messages)
