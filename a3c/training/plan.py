"""From what the user asked for to a run that is known to be possible. Every refusal happens here."""

from __future__ import annotations

import contextlib
import dataclasses
import multiprocessing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from a3c import algos
from a3c.cluster import connection
from a3c.config import concurrency, layers, user_classes, values
from a3c.config.schema import Settings, parse_value
from a3c.envs.atari import game as atari
from a3c.envs.atari import settings as atari_settings
from a3c.envs.factory import FUNCTION, EnvFactory
from a3c.envs.probe import Probe, probe
from a3c.envs.spaces import Spaces
from a3c.errors import UsageError
from a3c.models import catalogue, loading, transfer, trust
from a3c.nets import devices
from a3c.runs.checkpoint import Checkpoint
from a3c.runs.folder import RunFolder
from a3c.system import machine
from a3c.training import env_trial, resuming, tensorboard, trackers
from a3c.training.request import Request
from a3c.training.sizes import check_sizes


@dataclass
class Plan:
    factory: EnvFactory
    spaces: Spaces
    notes: list[str]  # for the start-up lines
    start: Checkpoint | None = None  # where the weights come from
    resumed: RunFolder | None = None
    unusable: list[Path] = field(default_factory=list)  # that run's checkpoints which could not be read

    @property
    def settings(self) -> Settings:
        return self.factory.settings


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


def _with_workers(settings: Settings) -> Settings:
    """With `workers` settled."""
    is_daemon = multiprocessing.current_process().daemon
    if settings.workers and settings.simulate_cores:
        raise UsageError("--simulate-cores runs in one process. Give --workers 0, or --simulate-cores none.")
    if settings.workers and is_daemon:
        raise UsageError(
            "A process of a multiprocessing.Pool may not start workers. Give workers=0, or use "
            "concurrent.futures.ProcessPoolExecutor."
        )
    if settings.workers is not None:
        return settings
    workers = 0 if settings.simulate_cores or is_daemon else min(machine.usable_cores(), 256)
    return dataclasses.replace(settings, workers=workers)


def _probed(settings: Settings, request: Request) -> tuple[Plan, Probe]:
    factory = loading.with_opponents(EnvFactory.of(_with_workers(settings), request.env_function))
    if factory.settings.workers:
        factory.packed()
    probed = probe(factory)
    details = probed.details
    if settings.eval_env:
        factory = dataclasses.replace(factory, eval_source=factory.for_scoring().source)
    scoring = factory.for_scoring()
    if not probed.spaces.agents:
        scoring = dataclasses.replace(
            scoring, settings=dataclasses.replace(scoring.settings, opponent=settings.opponent)
        )
    if probed.spaces.agents or settings.eval_env or settings.eval_env_kwargs:
        _check_alike(probed.spaces, probe(scoring).spaces, scoring.settings.env)
    if probed.spaces.agents:
        details += f"; trained against {settings.opponent}, and scored against {scoring.settings.opponent}"
    notes = [f"Environment {settings.env}: {details}"]
    if settings.eval_env or settings.eval_env_kwargs:
        arguments = "".join(f" {key}:{value}" for key, value in settings.eval_env_kwargs.items())
        notes.append(f"Evaluations play {scoring.settings.env}{arguments}")
    return Plan(factory, probed.spaces, notes), probed


def _check_alike(training: Spaces, scoring: Spaces, env: str) -> None:
    """One network must serve both."""
    if scoring.summary() != training.summary():
        raise UsageError(f"Evaluations cannot play {env}: it has {scoring.summary()}, not {training.summary()}.")
    layouts = [[(part.path, part.declared_shape) for part in each.parts()] for each in (training, scoring)]
    if scoring.action != training.action or layouts[0] != layouts[1]:
        raise UsageError(f"Evaluations cannot play {env}: its spaces have other keys, shapes or action bounds.")


def _loaded(request: Request) -> tuple[Path, Checkpoint]:
    """The model that --load names."""
    path, _ = catalogue.choose(str(request.load), request.model_dir)
    start = loading.open_model(path, request.flags.get("env"), request.crop_file)
    trust.allow_classes(start, path, request.flags)
    trust.check_imports(start, path, request.flags)
    return path, start


def _asked_for(request: Request, start: Checkpoint | None) -> dict[str, Any]:
    """The user's settings, over those that a loaded model passes on."""
    if start is None:
        return request.user_layer(None)
    user = request.user_layer(start.settings.env)
    packages = [*start.settings.gym_packages, *user.get("gym_packages", [])]
    target = request.identify(user["env"], packages) if "env" in user else None
    inherited = transfer.inherited(start, target)
    if user.get("algo", start.settings.algo) != start.settings.algo:
        del inherited["algo_kwargs"]
        inherited["action_repeat"] = 1
    return layers.overlay(inherited, user)


def _with_classes(user: dict[str, Any]) -> dict[str, Any]:
    """Import the classes that the user has named."""
    if user.get("encoder"):
        user_classes.allow(user["encoder"])
    return user | {"base_algo": algos.base_of(user.get("algo", "a3c"))}


def _start_from(start: Checkpoint, path: Path, plan: Plan) -> None:
    """On the model's own task every weight must fit. On another, those that fit are kept."""
    is_function = plan.settings.env.startswith(FUNCTION)
    has_other_spaces = plan.spaces.summary() != start.spaces.summary()
    if transfer.is_other_task(start, plan.settings.env) or (is_function and has_other_spaces):
        plan.start, note = transfer.fitting_layers(start, plan.settings, plan.spaces, path)
        plan.notes.append(f"Fine-tuning {path}, which was trained on {start.settings.env}. {note}")
        return
    loading.check_fit(start, plan.settings, plan.spaces, path)
    plan.spaces = plan.spaces.with_offsets_of(start.spaces)
    plan.start = Checkpoint(plan.settings, plan.spaces, start.weights, start.statistics)
    plan.notes.append(f"Starting from the weights of {path}")


def _new(request: Request) -> Plan:
    path, start = _loaded(request) if request.load else (None, None)
    user = _with_classes(_asked_for(request, start))
    settings = layers.resolve(user, request.identify, request.crop_file)
    if request.identify(settings.env, settings.gym_packages).game:
        settings = atari.with_player_sprite(atari_settings.with_gymnasium_observations(settings, user))

    plan, probed = _probed(settings, request)
    if not plan.spaces.has_plain_choices:
        unfit = {"action_repeat": user.get("action_repeat", 1), "log_barrier": user.get("log_barrier", 0.0)}
        plan.factory = dataclasses.replace(plan.factory, settings=dataclasses.replace(plan.settings, **unfit))
    if path and start:
        _start_from(start if plan.settings.action_repeat > 1 else transfer.without_repeats(start), path, plan)
    settings, notes = env_trial.fit_to_environment(plan.factory, probed, user)
    settings = concurrency.with_defaults_for(machine.usable_cores(), settings, user, plan.factory.is_atari)
    plan.factory = dataclasses.replace(plan.factory, settings=settings)
    plan.notes += notes
    return plan


def _resumed(request: Request, held: contextlib.ExitStack) -> Plan:
    run = resuming.hold_run(request, held)
    point = resuming.resume_point(run)
    path = point.path
    start = point.checkpoint
    best_score = point.best_score
    trust.allow_classes(start, path, request.flags)
    trust.check_imports(start, path, request.flags, resuming=True)

    user = request.user_layer(start.settings.env)
    user.pop("base_algo", None)
    for setting, stored in user_classes.names_in(start.settings).items():
        if str(user.get(setting)).partition(":")[2] == stored.partition(":")[2]:  # it may be in another module by now
            user[setting] = stored
    identity = request.identify(user.get("env", start.settings.env), start.settings.gym_packages)
    has_new_budget = user.get("steps") or user.get("time")
    if "target_score" not in user and has_new_budget and resuming.has_reached_target(start.settings, best_score):
        user["target_score"] = None
    settings = layers.continued(start.settings, user, identity)
    if not request.is_one_of_seeds:
        resuming.check_unfinished(run.name, settings, point)

    plan, _ = _probed(settings, request)
    loading.check_fit(start, settings, plan.spaces, path)
    plan.spaces = plan.spaces.with_offsets_of(start.spaces)
    plan.start = dataclasses.replace(start, best_score=best_score)
    plan.resumed = run
    plan.unusable = point.unusable
    plan.notes += point.notes
    return plan
