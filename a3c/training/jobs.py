"""`--jobs`: several runs at once, each with a supervisor in a process of its own."""

from __future__ import annotations

import collections
import contextlib
import json
import multiprocessing
import threading
from collections.abc import Iterator, Sequence
from multiprocessing.connection import Connection
from pathlib import Path

from a3c.config import user_classes
from a3c.console import format_score, say
from a3c.envs import packing
from a3c.envs.factory import EnvFactory
from a3c.envs.probe import probe
from a3c.errors import Interrupted, RunError, UsageError
from a3c.runtime.job import Send
from a3c.system.child_process import ChildProcess, wait_for_any
from a3c.system.signals import StopRequest
from a3c.training import deciding, script_set_up, supervisor
from a3c.training.request import Request
from a3c.training.summary import Result

Ending = Result | UsageError | RunError
CLOSING_SECONDS = 10


def _child_main(packed: bytes, orders: Connection, send: Send) -> None:
    request = packing.unpacked(packed)
    with StopRequest(owns_process=True).listening() as stop:

        def obey() -> None:
            with contextlib.suppress(EOFError):
                stop.signal_number = orders.recv()

        threading.Thread(target=obey, daemon=True).start()
        try:
            result = supervisor.train(request, stop, quiet=True)
            send({"kind": "result", "fields": json.loads(json.dumps(vars(result), default=str))})
        except (UsageError, RunError) as error:
            send({"kind": "refused" if isinstance(error, UsageError) else "fatal", "text": str(error)})
        except Interrupted:
            pass


def _from_script(request: Request) -> tuple[list[object], dict[str, bytes]]:
    """What the calling program has defined and changed, for `packing.packed`."""
    with contextlib.suppress(UsageError):  # the child says what is wrong
        if request.is_from_python:
            factory = EnvFactory.of(deciding.wish_of(request).experiment.settings, request.env_function)
            factory = factory if factory.kind.is_ours else script_set_up.with_changes(probe(factory))[0]
            return factory.names, factory.script_changes
    return [], {}


class _Job:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.ending: Ending | None = None
        classes = user_classes.allowed_names(request.flags.values())
        packed = packing.packed(request, classes, *_from_script(request))
        theirs, self._orders = multiprocessing.Pipe(duplex=False)
        with theirs:
            self.process = ChildProcess(request.flags.get("start_method"), _child_main, packed, theirs)

    def stop(self, signal_number: int) -> None:
        """By a pipe, as Windows has no signal that a process may answer."""
        with contextlib.suppress(OSError), self._orders:
            self._orders.send(signal_number)

    def hear(self) -> None:
        for message in self.process.messages():
            if message["kind"] == "result":
                paths = {name: (path := message["fields"][name]) and Path(path) for name in ("best", "last")}
                self.ending = Result(**message["fields"] | paths)
            else:
                self.ending = (UsageError if message["kind"] == "refused" else RunError)(message["text"])

    def close(self, patience: float) -> Ending:
        cause = self.process.end(patience)
        self._orders.close()
        return self.ending or RunError("\n".join([f"Its process ended: {cause}.", *self.process.traceback]).strip())


def side_by_side(
    requests: Sequence[Request], at_once: int, stop: StopRequest, quiet: bool
) -> Iterator[tuple[Request, Ending]]:
    """Yields each run as it ends. They print nothing themselves, and their train.log has every line."""
    tell = (lambda text: None) if quiet else say
    waiting = collections.deque(requests)
    active: list[_Job] = []
    try:
        while active or (waiting and not stop.signal_number):
            if waiting and len(active) < at_once and not stop.signal_number:
                active.append(_Job(request := waiting.popleft()))
                tell(f"The run {request.run} {'resumes' if request.resume else 'starts'}. {len(waiting)} more wait.")
                continue
            wait_for_any([job.process for job in active], 0.2)
            for job in list(active):
                job.hear()
                if stop.signal_number:
                    job.stop(stop.signal_number)
                if job.ending or job.process.is_gone:
                    active.remove(job)
                    ending = job.close(CLOSING_SECONDS)
                    if job.ending or not stop.signal_number:
                        tell(f"The run {job.request.run} {_in_words(ending)}")
                        yield job.request, ending
    finally:
        for job in active:
            job.close(patience=0)
    if stop.signal_number:
        tell("Stopped. Give the same command to continue.")


def _in_words(ending: Ending) -> str:
    if not isinstance(ending, Result):
        return f"failed: {ending}"
    if ending.final_score is None:
        return f"is saved, at {ending.steps:,} steps."
    return f"is finished. Its final model scored {format_score(ending.final_score)}."
