"""A copy of a run's settings and numbers for Weights & Biases or MLflow (docs/tracking.md).

The tracker's library runs in a process of its own, which the trainer never waits for until the run is over. So a
tracker that raises, crashes or hangs costs only its copy.
"""

from __future__ import annotations

import contextlib
import importlib.util
import json
import os
import re
import socket
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from a3c.errors import UsageError, install_command
from a3c.runs.events import Event
from a3c.system.child_process import ChildProcess, Message

PROJECT = "a3c"  # unless the library's own environment variable names one
MAX_BACKLOG_BYTES = 2**24  # about a day of events
QUIET_SECONDS = 5.0
CLOSING_SECONDS = 60.0
_SECTIONS = {"progress": "train", "eval": "eval", "end": "final"}


class _Run(NamedTuple):
    name: str
    id: str
    settings: dict[str, Any]
    log_folder: Path


class _Connection(NamedTuple):
    place: str  # where the user finds the tracked run
    log: Callable[[int, dict[str, float]], object]  # takes a count of steps, and the numbers at it
    end: Callable[[str], object]  # takes a status, in MLflow's words


@contextlib.contextmanager
def _wandb(run: _Run) -> Iterator[_Connection]:
    import wandb

    tracked = wandb.init(
        project=os.environ.get("WANDB_PROJECT", PROJECT),
        name=run.name,
        id=run.id,
        resume="allow",
        dir=run.log_folder,
        # The console, command line and load that it would record are this process's, not the trainer's.
        settings=wandb.Settings(console="off", x_disable_meta=True, x_disable_stats=True, x_disable_machine_info=True),
    )
    with tracked:
        tracked.config.update(run.settings, allow_val_change=True)
        tracked.define_metric("*", step_metric="steps")  # its own step cannot go back, as evaluations and resumes do
        place = str(Path(tracked.dir).parent if tracked.offline else tracked.url)
        yield _Connection(
            place,
            lambda steps, numbers: tracked.log({"steps": steps, **numbers}),
            lambda status: tracked.finish(exit_code=int(status == "FAILED")),
        )


@contextlib.contextmanager
def _mlflow(run: _Run) -> Iterator[_Connection]:
    import mlflow

    if "MLFLOW_EXPERIMENT_ID" not in os.environ:
        mlflow.set_experiment(os.environ.get("MLFLOW_EXPERIMENT_NAME", PROJECT))
    earlier: Any = mlflow.search_runs(filter_string=f"tags.a3c_run_id = '{run.id}'", output_format="list")
    earlier_id = earlier[0].info.run_id if earlier else None
    with mlflow.start_run(earlier_id, run_name=run.name, tags={"a3c_run_id": run.id}) as tracked:
        stored = tracked.data.params
        settings = {name: str(value) for name, value in run.settings.items()}
        mlflow.log_params({name: value for name, value in settings.items() if name not in stored})
        # A parameter can never change, so what a resume changed becomes a tag.
        changed = {name: value for name, value in settings.items() if stored.get(name, value) != value}
        mlflow.set_tags({f"resumed.{name}": value for name, value in changed.items()})
        yield _Connection(
            f"run {tracked.info.run_id}", lambda steps, numbers: mlflow.log_metrics(numbers, steps), mlflow.end_run
        )


_CONNECT = {"wandb": _wandb, "mlflow": _mlflow}


def _numbers(fields: Mapping[str, Any], section: str) -> dict[str, float]:
    """Those at any depth, under names that both libraries take."""
    numbers: dict[str, float] = {}
    for key, value in fields.items():
        name = section + "/" + re.sub(r"[^\w-]", "_", key)
        if isinstance(value, dict):
            numbers |= _numbers(value, name)
        elif type(value) in (int, float):
            numbers[name] = value
    return numbers


def _mirror(name: str, run: _Run, feed: socket.socket, send: Callable[[Message], None]) -> None:
    """The tracker's process. It ends when the feed of events does."""
    with (run.log_folder / "tracker.log").open("ab") as log:
        for stream in (1, 2):
            os.dup2(log.fileno(), stream)
    with _CONNECT[name](run) as connection, feed.makefile("rb") as lines:
        send({"kind": "connected", "text": connection.place})
        for event in map(json.loads, lines):
            if event["kind"] == "status":
                connection.end(event["status"])
            else:
                connection.log(event.pop("steps"), _numbers(event, _SECTIONS[event["kind"]]))
    send({"kind": "finished"})


def check_installed(name: str) -> None:
    """It imports nothing, as these libraries take seconds. A folder of that name, as wandb leaves, is no library."""
    found = importlib.util.find_spec(name)
    if found is None or found.origin is None:
        raise UsageError(f"--track {name} needs {name}. Run: {install_command(name)}")


class Tracker:
    """Nothing here raises, and only `close` waits.

    Args:
        name: "wandb" or "mlflow". With None it does nothing.
        run_name: The name to show there.
        run_id: The run's random id, by which a resumed run finds its tracked run again.
        settings: The run's settings, as plain values.
        log_folder: The run's own. It gets tracker.log, and wandb's files.
        warn: Shows the user a line.
    """

    def __init__(
        self,
        name: str | None,
        run_name: str,
        run_id: str,
        settings: dict[str, Any],
        log_folder: Path,
        warn: Callable[[str], None],
    ) -> None:
        self._name = name
        self._warn = warn
        self._backlog = bytearray()
        self._child: ChildProcess | None = None
        if name is None:
            return
        try:
            self._feed, theirs = socket.socketpair()
            self._feed.setblocking(False)
            with theirs:  # spawned, as a fork server would first import torch
                run = _Run(run_name, run_id, settings, log_folder.resolve())
                self._child = ChildProcess("spawn", _mirror, name, run, theirs)
        except OSError as error:
            self._give_up(str(error))

    def add(self, event: Event) -> None:
        if self._child is None or event["kind"] not in _SECTIONS:
            return
        self._backlog += json.dumps(event, default=str).encode() + b"\n"
        self._exchange()
        if self._child and len(self._backlog) > MAX_BACKLOG_BYTES:
            self._give_up("it takes no more events")

    def close(self, status: str = "FINISHED") -> None:
        """Give the tracker a limited time to take what is left. `status` may also be FAILED or KILLED."""
        self._backlog += json.dumps({"kind": "status", "status": status}).encode() + b"\n"
        began = time.monotonic()
        has_said_so = False
        try:
            while self._child:
                if not self._backlog:
                    with contextlib.suppress(OSError):
                        self._feed.shutdown(socket.SHUT_WR)
                time.sleep(0.02)
                self._exchange()
                waited = time.monotonic() - began
                if self._child and waited > CLOSING_SECONDS:
                    self._give_up(f"it did not finish within {CLOSING_SECONDS:g} seconds")
                elif self._child and waited > QUIET_SECONDS and not has_said_so:
                    self._warn(f"The run is saved. Waiting up to {CLOSING_SECONDS:g} seconds for {self._name} ...")
                    has_said_so = True
        finally:
            self._end()

    def _exchange(self) -> None:
        """Send as much as the feed takes now, and hear what the process has to say."""
        assert self._child is not None
        with contextlib.suppress(OSError):  # it is full, or the process has gone
            del self._backlog[: self._feed.send(self._backlog)]
        for message in self._child.messages():
            if message["kind"] == "connected":
                self._warn(f"Tracking in {self._name}: {message['text']}")
            elif message["kind"] == "finished":
                self._end(patience=QUIET_SECONDS)
            else:
                self._child.traceback.append(message["text"])
        if self._child and self._child.is_gone:
            lines = "\n".join(self._child.traceback).strip().splitlines()
            errors = [line for line in lines if re.match(r"[\w.]+(Error|Exception)\b", line)]
            self._give_up((errors or lines or ["its process ended"])[-1][:300])

    def _give_up(self, cause: str) -> None:
        self._end()
        self._warn(f"Tracking in {self._name} has stopped, and events.jsonl still gets every event: {cause}")

    def _end(self, patience: float = 0) -> None:
        if self._child:
            self._child.end(patience)
            self._feed.close()
        self._child = None
