"""A run's first writes: claiming its folders or taking them up again, and recording what it is."""

from __future__ import annotations

import contextlib
import secrets
import time
from pathlib import Path

from a3c.envs.ids import short_name
from a3c.models import trust
from a3c.runs import events, folder, identity
from a3c.runs.checkpoint import Checkpoint
from a3c.runs.folder import RunFolder
from a3c.training import pairing
from a3c.training.plan import Plan
from a3c.training.request import Request


def open_run(request: Request, plan: Plan, held: contextlib.ExitStack) -> tuple[RunFolder, str]:
    """The run's folders, locked until `held` closes, and its id."""
    if plan.resumed and plan.start:
        run = plan.resumed
        _take_up(run, plan.start, plan.unusable)
    else:
        run = folder.claim(request.run, short_name(plan.settings.env), request.log_dir, request.model_dir)
        held.enter_context(run.locked())
    run_id = identity.recorded_id(run.models) or identity.recorded_id(run.logs) or secrets.token_hex(16)
    run.record_id(run_id, plan.settings.env)
    trust.remember(run.models, run_id, plan.settings)
    with folder.writing(run.logs):
        run.record_settings(plan.settings, request.command)
    return run, run_id


def _take_up(run: RunFolder, start: Checkpoint, unusable: list[Path]) -> None:
    pairing.check_logs(run, start)  # again, as another run may have claimed a vacant folder since the plan was made
    folder.ensure_writable(run.logs, run.models)
    with folder.writing(run.logs):
        events.rewind(run.events, start.steps, start.seconds)
    with folder.writing(run.models):
        for path in unusable:  # set aside, so that saving does not overwrite them
            path.rename(path.with_name(f"{path.name}.unreadable-{time.time_ns()}"))
