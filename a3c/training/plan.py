"""From what the user asked for to a run that is known to be possible. Every refusal happens here."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, field
from pathlib import Path

from a3c.cluster import connection
from a3c.config import values
from a3c.config.schema import Settings, parse_value
from a3c.envs.factory import EnvFactory
from a3c.envs.kind import FUNCTION
from a3c.envs.spaces import Spaces
from a3c.models import loading, transfer, trust
from a3c.nets import devices, user_encoder
from a3c.runs.checkpoint import Checkpoint
from a3c.runs.experiment import Experiment
from a3c.runs.folder import RunFolder
from a3c.training import deciding, resuming, tensorboard, trackers
from a3c.training.deciding import Decided, Loaded
from a3c.training.request import Request
from a3c.training.sizes import check_sizes


@dataclass(frozen=True)
class Plan:
    experiment: Experiment
    factory: EnvFactory
    spaces: Spaces
    notes: list[str]  # for the start-up lines
    start: Checkpoint | None = None  # where the weights come from
    resumed: RunFolder | None = None
    set_aside: dict[Path, Path] = field(default_factory=dict)  # new names for files that saving must not overwrite

    @property
    def settings(self) -> Settings:
        return self.experiment.settings


def make_plan(request: Request, held: contextlib.ExitStack) -> Plan:
    """Writes nothing. A resumed run stays locked until `held` closes."""
    if request.run is not None:
        parse_value("run", values.run_name, request.run)
    plan = _resumed(request, held) if request.resume else _new(request)
    if plan.settings.tensorboard_log:
        tensorboard.check_installed()
    if plan.settings.track:
        trackers.check_installed(plan.settings.track)
    check_sizes(plan.settings, plan.spaces, plan.factory)
    devices.check(plan.settings)
    if plan.settings.cluster:
        connection.check(plan.settings)
    return plan


def _new(request: Request) -> Plan:
    wish = deciding.wish_of(request)
    decided = deciding.decide(wish, request)
    if decided.experiment.settings.encoder:
        user_encoder.check_same_in_every_process(decided.experiment.settings, decided.spaces)
    plan = _starting_from(wish.loaded, decided) if wish.loaded else Plan(**vars(decided))
    if request.dialect == "zoo":
        plan.notes.append(
            f"{request.settings_file} is read as RL Baselines3 Zoo reads it. For a3c's way: --dialect a3c"
        )
    return plan


def _starting_from(loaded: Loaded, decided: Decided) -> Plan:
    """On the model's own task every weight must fit. On another, or with other heads, those that fit are kept."""
    settings, spaces = decided.experiment.settings, decided.spaces
    start = transfer.without_unused_aids(loaded.checkpoint, settings, spaces)
    has_other_spaces = settings.env.startswith(FUNCTION) and spaces.summary() != start.spaces.summary()
    is_other_task = transfer.is_other_task(start, settings.env) or has_other_spaces
    spaces = spaces if is_other_task else spaces.as_trained(start.spaces)
    if is_other_task or transfer.has_other_heads(start, settings):
        was = (
            f"on {start.settings.env}" if is_other_task else f"by {start.settings.algo}, whose heads mean other things"
        )
        start, fitting = transfer.fitting_layers(start, settings, spaces, loaded.path)
        note = f"Fine-tuning {loaded.path}, which was trained {was}. {fitting}"
    else:
        loading.check_fit(start, settings, spaces, loaded.path)
        start = Checkpoint(settings, spaces, start.weights, start.statistics)
        note = f"Starting from the weights of {loaded.path}"
    return Plan(decided.experiment, decided.factory, spaces, [*decided.notes, note], start)


def _resumed(request: Request, held: contextlib.ExitStack) -> Plan:
    run = resuming.hold_run(request, held)
    point = resuming.resume_point(run)
    trust.allow_classes(point.checkpoint, point.path, request.flags)
    trust.check_imports(point.checkpoint, point.path, request.flags, resuming=True)
    decided = deciding.continued(point.checkpoint.experiment, resuming.changes(request, point), point.place, request)
    settings = decided.experiment.settings
    resuming.check_unedited(run, point.checkpoint.settings, settings)
    point = resuming.with_comparable_scores(point, settings)
    if not request.is_one_of_many:
        resuming.check_unfinished(run.name, settings, point.checkpoint)
    spaces = decided.spaces.as_trained(point.checkpoint.spaces)
    loading.check_fit(point.checkpoint, settings, spaces, point.path)
    notes = [*decided.notes, *point.notes]
    return Plan(decided.experiment, decided.factory, spaces, notes, point.checkpoint, run, point.set_aside)
