"""A run's first writes: claiming its folders or taking them up again, and recording what it is."""

from __future__ import annotations

import contextlib
import secrets
from pathlib import Path

from a3c.envs.kind import short_name
from a3c.models import trust
from a3c.runs import events, finding, folder, marks, settings_file
from a3c.runs.checkpoint import Checkpoint
from a3c.runs.folder import RunFolder
from a3c.training.plan import Plan
from a3c.training.request import Request


def open_run(request: Request, plan: Plan, held: contextlib.ExitStack) -> tuple[RunFolder, str]:
    """The run's folders, locked until `held` closes, and its id."""
    if plan.resumed and plan.start:
        run = plan.resumed
        _take_up(run, plan.start, plan.set_aside)
    else:
        run = folder.claim(request.run, short_name(plan.settings.env), request.log_dir, request.model_dir)
        held.enter_context(run.locked())
    run_id = marks.read(run.models).id or marks.read(run.logs).id or secrets.token_hex(16)
    run.mark(run_id, plan.settings.env)
    if not request.is_trial:
        trust.remember(run.models, run_id, plan.settings)
    with folder.writing(run.logs):
        settings_file.write(run.logs, plan.experiment, request.command)
    return run, run_id


def _take_up(run: RunFolder, start: Checkpoint, set_aside: dict[Path, Path]) -> None:
    finding.check_logs(run.logs, run.models)  # again, as another run may have claimed a vacant folder meanwhile
    folder.ensure_writable(run.logs, run.models)
    with folder.writing(run.logs):
        events.rewind(run.events, start.steps, start.seconds)
    with folder.writing(run.models):
        for path, new_name in set_aside.items():
            path.rename(new_name)
