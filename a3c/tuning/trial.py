"""One trial, in a process of its own, so that nothing it does can end the study."""

from __future__ import annotations

import contextlib
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from a3c import credentials
from a3c.errors import RunError, UsageError
from a3c.system import launcher
from a3c.system.signals import StopRequest, leave_signals_to_parent
from a3c.training import supervisor
from a3c.training.request import Request

STAGES = 10  # times that a trial may be pruned


def main(flags: dict[str, Any], secrets: dict[str, Any], folder: Path, channel: Connection) -> None:
    """Sends ("stage", n, score) as it goes, and at last ("done", score) or ("failed", why)."""
    launcher.die_with_parent()
    leave_signals_to_parent()
    credentials.given.update(secrets)
    stop = StopRequest(owns_process=True)
    reported = 0

    def watch(progress: float, score: float | None) -> None:
        nonlocal reported
        if score is not None and int(progress * STAGES) > reported:
            reported = int(progress * STAGES)
            channel.send(("stage", reported, score))

    with contextlib.suppress(BrokenPipeError):
        try:
            request = Request(flags, run="trial", log_dir=folder, model_dir=folder, is_trial=True)
            score = supervisor.train(request, stop, quiet=True, watcher=watch).final_score
        except (UsageError, RunError) as error:
            channel.send(("failed", str(error).splitlines()[-1]))
            return
        channel.send(("failed", "No evaluation gave a finite score.") if score is None else ("done", score))
