"""`a3c.train` and `a3c.load`."""

from __future__ import annotations

import functools
import os
import re
import signal
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from a3c.agent import Agent, Decision
from a3c.config.zoo_keys import parse_layer
from a3c.envs.recipe import FUNCTION, Factory, Recipe
from a3c.errors import Interrupted, UsageError, brief
from a3c.runs import catalogue, folder, models
from a3c.runtime import supervisor
from a3c.runtime.plan import Request
from a3c.runtime.signals import StopRequest
from a3c.runtime.supervisor import Result

__all__ = ["Agent", "Decision", "Result", "load", "train"]

StrPath = str | os.PathLike[str]
_trained_here: dict[str | None, Factory | None] = {}  # by run id: this process's own runs, and their functions


def _split(env: str | Factory | None) -> tuple[dict[str, Any], Factory | None]:
    if env is None or isinstance(env, str):
        return ({} if env is None else {"env": env}), None
    if not callable(env):
        raise UsageError(f"env must be an id or a function that builds an environment, not {brief(env)}.")
    named = env.func if isinstance(env, functools.partial) else env
    return {"env": FUNCTION + re.sub(r"\W", "", getattr(named, "__name__", "env"))}, env


def train(
    env: str | Factory | None = None,
    *,
    settings: StrPath | None = None,
    hyperparams: Mapping[str, Any] | None = None,
    env_config: StrPath | None = None,
    run: str | None = None,
    resume: str | bool = False,
    load: StrPath | None = None,
    log_dir: StrPath = "logs",
    model_dir: StrPath = "modeldata",
    quiet: bool = False,
    **flags: Any,
) -> Result:
    """Train as `python -m a3c.main` does. Its flags are the keywords: `train("Pong-v5", workers=2, steps="2M")`.

    `env` is an id, or a function or class that builds a Gymnasium environment. Raises UsageError for a mistake in
    the call, and RunError for a run that failed. Ctrl-C saves the run, then raises KeyboardInterrupt.
    """
    named, factory = _split(env)
    given = parse_layer(hyperparams or {}, "hyperparams") | parse_layer(flags | named, "a3c.train")
    request = Request(
        given,
        settings_file=None if settings is None else os.fspath(settings),
        crop_file=None if env_config is None else os.fspath(env_config),
        factory=factory,
        run=run,
        resume=resume,
        load=None if load is None else Path(load),
        log_dir=Path(log_dir),
        model_dir=Path(model_dir),
        command=f"a3c.train({', '.join(f'{name}={value!r}' for name, value in given.items())})",
    )
    with StopRequest(owns_process=False).listening() as stop:
        result = supervisor.train(request, stop, quiet=quiet)
    _trained_here[folder.recorded_id(result.last.parent)] = factory
    if stop.signal_number:
        raise Interrupted if stop.signal_number == signal.SIGINT else SystemExit(128 + stop.signal_number)
    return result


def load(
    model: StrPath | None,
    *,
    env: str | Factory | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    gym_packages: Sequence[str] = (),
    model_dir: StrPath = "modeldata",
    seed: int | None = None,
) -> Agent:
    """Open a checkpoint file, the best model of a run, or a shipped agent such as "Pong-v5".

    `env` is needed for a classic `.dat` file, and to rebuild an environment that a function made in another
    process. `gym_packages` names the modules that a checkpoint from elsewhere may import.
    """
    if model is None:
        raise UsageError("There is no model to load: a run that saved no best model has only `result.last`.")
    named, factory = _split(env)
    changes = parse_layer(named | {"env_kwargs": env_kwargs, "gym_packages": gym_packages}, "a3c.load")
    path, _ = catalogue.choose(os.fspath(model), Path(model_dir))
    checkpoint = models.open_model(path, changes.get("env"))

    def recipe() -> Recipe:
        if checkpoint.run_id not in _trained_here:
            models.check_imports(checkpoint, path, Path(model_dir), changes)
        return models.recipe_for(checkpoint, path, changes, factory or _trained_here.get(checkpoint.run_id))[0]

    return Agent(checkpoint, recipe, seed)
