"""The processes of a run, seen from the supervisor: start them, hear them, and replace those that die or hang."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import cv2
import torch
import torch.multiprocessing  # teaches multiprocessing to pass shared tensors

from a3c.envs.packing import unpacked
from a3c.errors import RunError
from a3c.rollouts.seeding import seed_globals
from a3c.runtime.counters import Phase, SharedCounters
from a3c.runtime.job import Job, RoleFactory, Send
from a3c.system.child_process import ChildProcess, Message, ignore_interrupts, wait_for_any
from a3c.system.machine import keep_freed_memory

MAX_FAILURES = 5  # of one rank, in a row
MAX_KILLS = 20  # a kill from outside says less about a process's health
HEALTHY_SECONDS = 60  # working for this long clears a rank's failures
START_SECONDS = 120  # the least silence allowed before a process is ready, for each one that shares its core
STRAGGLER_SECONDS = 20  # how long ready workers wait for the others
DRAIN_SECONDS = 2  # how long a stopping worker may take over its last step
CLOSE_SECONDS = 10  # how long a process may take to close its environments


def _child_main(create_role: RoleFactory, job: Job, packed_factory: bytes, rank: int, seed: int, send: Send) -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    cv2.setNumThreads(1)
    keep_freed_memory()
    torch.manual_seed(seed)
    seed_globals(seed)
    role = create_role(job, unpacked(packed_factory), rank, seed, send)
    try:
        send({"kind": "ready"})
        role.run()
        send({"kind": "done"})
    finally:
        ignore_interrupts()
        with contextlib.suppress(OSError):
            send({"kind": "closing"})
        with contextlib.suppress(Exception):
            role.close()


class Listener(Protocol):
    """Is told what the processes do. On the command's own machine it is the `Recorder`."""

    workers_alive: int

    def tick(self) -> float:
        """Do what is due, and return the seconds awake since the last call."""

    def name_of(self, rank: int) -> str: ...

    def process_event(self, rank: int, pid: int, event: str, **fields: Any) -> None: ...

    def failure(self, rank: int, pid: int, event: str, cause: str, detail: str) -> None: ...

    def hear(self, message: Message) -> None: ...


@dataclass
class _Member:
    process: ChildProcess
    rank: int
    generation: int  # how many had this rank before
    failures: int
    is_ready: bool = False
    is_done: bool = False
    is_closing: bool = False
    age: float = 0.0
    silence: float = 0.0
    last_heartbeat: float = 0.0


class ProcessPool:
    """One process for each of `roles`, whose index is its rank. `packed_factory` is from `EnvFactory.packed`."""

    def __init__(
        self,
        job: Job,
        packed_factory: bytes,
        roles: Sequence[RoleFactory],
        listener: Listener,
        stopping: Callable[[], bool],
    ) -> None:
        self._job = job
        self._packed_factory = packed_factory
        self._roles = roles
        self._listener = listener
        self._stopping = stopping
        self._counters = SharedCounters(job.counter_cells)
        self._members: dict[int, _Member] = {}
        self._waited = 0.0
        self._start_seconds = START_SECONDS * max(1, len(roles) / job.cores)  # spawned ones each import torch

    def start(self) -> None:
        for rank in range(len(self._roles)):
            if not self._stopping():
                self._start(rank, generation=0, failures=0)

    def _start(self, rank: int, generation: int, failures: int) -> None:
        seed = self._job.seed_for(rank, generation)
        arguments = (self._roles[rank], self._job, self._packed_factory, rank, seed)
        try:
            process = ChildProcess(self._job.settings.start_method, _child_main, *arguments)
        except (OSError, EOFError) as error:
            raise RunError(f"Cannot start {self._listener.name_of(rank)}: {error}.") from error
        self._members[rank] = _Member(process, rank, generation, failures)
        self._listener.process_event(rank, process.pid, "start", seed=seed)

    def _workers(self) -> list[_Member]:
        return [member for member in self._members.values() if member.rank < self._job.workers]

    def has_workers(self) -> bool:
        """Whether any has begun its work, and has not finished."""
        return any(member.is_ready and not member.is_done for member in self._workers())

    def work(self, seconds: float = 0.1) -> None:
        """Watch the processes for a moment. Raises RunError if one keeps failing."""
        wait_for_any([member.process for member in self._members.values()], seconds)
        elapsed = self._listener.tick()
        for member in list(self._members.values()):
            self._watch(member, elapsed)
        ready = [member.is_ready for member in self._workers()]
        self._listener.workers_alive = sum(ready)
        if self._counters.phase == Phase.STARTING and any(ready):
            self._waited += elapsed
            if all(ready) or self._waited > STRAGGLER_SECONDS:
                self._counters.phase = Phase.TRAINING

    def _hear(self, member: _Member) -> None:
        for message in member.process.messages():
            match message["kind"]:
                case "ready":
                    member.is_ready = True
                case "done":
                    member.is_done = True
                case "closing":
                    member.is_closing = True
                case _:
                    self._listener.hear(message)

    def _watch(self, member: _Member, elapsed: float) -> None:
        self._hear(member)
        # Silence is counted in our own waking time, so a suspended group wakes with nobody late.
        heartbeat = self._counters.heartbeats[member.rank]
        member.silence = member.silence + elapsed if heartbeat == member.last_heartbeat else 0.0
        member.last_heartbeat = heartbeat
        member.age += elapsed * member.is_ready
        limit = max(self._job.settings.heartbeat, 0 if member.is_ready else self._start_seconds)
        if member.process.is_gone or (member.is_done and member.silence > CLOSE_SECONDS):
            self._retire(member, has_stalled=False)
        elif member.silence > limit and not member.is_done:
            member.process.ask_for_stack()
            self._retire(member, has_stalled=True)

    def _retire(self, member: _Member, has_stalled: bool) -> None:
        """End a process and, if it had work left, replace it."""
        self._hear(member)
        del self._members[member.rank]
        ending = member.process.end(patience=0 if has_stalled else 1)
        if member.is_done or self._stopping():
            return
        cause = f"silent for {member.silence:.0f} s" if has_stalled else ending
        detail = "\n".join(member.process.traceback).strip()
        self._listener.failure(member.rank, member.process.pid, "stalled" if has_stalled else "died", cause, detail)
        failures = 1 + (member.failures if member.age - member.silence < HEALTHY_SECONDS else 0)
        if failures >= (MAX_KILLS if member.process.was_killed and not has_stalled else MAX_FAILURES):
            name = self._listener.name_of(member.rank)
            hint = " The system may be killing it for lack of memory." * (member.process.was_killed and not has_stalled)
            raise RunError(f"Giving up: {name} failed {failures} times in a row ({cause}).{hint}")
        is_evaluator = member.rank == self._job.workers
        if self._counters.phase <= (Phase.SCORING if is_evaluator else Phase.TRAINING):
            self._start(member.rank, member.generation + 1, failures)

    def stop_workers(self) -> None:
        self._counters.phase = Phase.DRAINING
        deadline = time.monotonic() + DRAIN_SECONDS
        while self.has_workers() and time.monotonic() < deadline:
            self.work()
        self._end([member for member in self._members.values() if member.rank != self._job.workers])

    def score_last(self) -> None:
        self._counters.phase = Phase.SCORING
        while any(not member.is_done for member in self._members.values()) and not self._stopping():
            self.work()

    def close(self) -> None:
        self._counters.phase = Phase.STOPPED
        self._end(list(self._members.values()))

    def _end(self, members: list[_Member]) -> None:
        """Let each close its environments. One that does not begin to, within a second, is killed."""
        for member in members:
            del self._members[member.rank]
            member.process.interrupt()
        began = time.monotonic()
        while members:
            wait_for_any([member.process for member in members], 0.1)
            for member in list(members):
                with contextlib.suppress(RunError):
                    self._hear(member)
                if member.process.is_gone or time.monotonic() - began > (CLOSE_SECONDS if member.is_closing else 1):
                    members.remove(member)
                    member.process.end()
