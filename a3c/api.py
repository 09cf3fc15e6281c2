"""`a3c.train` and `a3c.load`."""

from __future__ import annotations

import dataclasses
import functools
import os
import re
import signal
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, overload

from a3c import boundary
from a3c.agent import Agent, Decision
from a3c.config import user_classes, values
from a3c.config.flags import DIALECTS
from a3c.config.schema import parse_jobs, parse_seeds, parse_setting, parse_value
from a3c.config.spellings import parse_layer
from a3c.envs import ids
from a3c.envs.batched.simulators import Simulator
from a3c.envs.factory import EnvFactory, EnvFunction, is_env
from a3c.envs.instances import Copies
from a3c.envs.kind import FUNCTION, Env
from a3c.errors import Interrupted, UsageError, brief
from a3c.models import catalogue, loading, transfer, trust
from a3c.runs import marks
from a3c.system.signals import StopRequest
from a3c.training import many_runs, supervisor
from a3c.training.request import Request
from a3c.training.summary import Result

__all__ = ["Agent", "Decision", "Result", "load", "train"]

AnyEnv = str | EnvFunction | Env | Simulator
StrPath = str | os.PathLike[str]
_trained_here: dict[str | None, EnvFunction | None] = {}  # by run id: this process's own runs, and their functions


def _split(env: Any) -> tuple[dict[str, Any], EnvFunction | None]:
    if env is None or isinstance(env, str):
        return ({} if env is None else {"env": env}), None
    if is_env(env):
        env = Copies(env)
    if not callable(env):
        raise UsageError(f"env must be an id, an environment or a function that builds one, not {brief(env)}.")
    named = env.func if isinstance(env, functools.partial) else env
    return {"env": FUNCTION + re.sub(r"\W", "", getattr(named, "__name__", "env"))}, env


def _with_class_names(given: Mapping[str, Any]) -> dict[str, Any]:
    """Settings hold a class as its name."""
    classes = {name: given[name] for name in user_classes.SETTINGS if isinstance(given.get(name), type)}
    return {**given, **{name: user_classes.allow(each) for name, each in classes.items()}}


@overload
def train(env: list[str] | tuple[str, ...] | Literal["atari57"], **keywords: Any) -> list[Result]: ...  # type: ignore[overload-overlap]
@overload
def train(env: AnyEnv | None = None, *, seeds: Iterable[int], **keywords: Any) -> list[Result]: ...
@overload
def train(env: AnyEnv | None = None, *, seeds: None = None, **keywords: Any) -> Result: ...
def train(
    env: AnyEnv | list[str] | tuple[str, ...] | None = None,
    *,
    settings: StrPath | None = None,
    dialect: str | None = None,
    hyperparams: Mapping[str, Any] | None = None,
    env_config: StrPath | None = None,
    run: str | None = None,
    resume: str | bool = False,
    load: StrPath | None = None,
    log_dir: StrPath = "logs",
    model_dir: StrPath = "modeldata",
    quiet: bool = False,
    seeds: Iterable[int] | None = None,
    jobs: int = 1,
    callback: Callable[[dict[str, Any]], object] | None = None,
    **flags: Any,
) -> Result | list[Result]:
    """Train as `python -m a3c.main` does. Its flags are the keywords: `train("Pong-v5", workers=2, steps="2M")`.

    Ctrl-C saves the run, then raises KeyboardInterrupt.

    Args:
        env: An id, a Gymnasium or PettingZoo environment, or a function or class that builds one. A function that
            takes `num_envs` may build a `gymnasium.vector.VectorEnv`. With a list of ids, or "atari57", it trains one
            run for each, and returns a list.
        settings: A YAML or JSON file of settings.
        dialect: "zoo" reads that file, and `hyperparams`, as RL Baselines3 Zoo does, and "a3c" as our own. By
            default the file's looks decide.
        hyperparams: Settings by name. They lie over the file, and under the keywords.
        env_config: A file with a table of Atari crops.
        run: The run's name. By default it is the environment's, with the next free number.
        resume: The name of a run to continue, or True for the newest.
        load: The model whose weights a new run starts from: anything that `a3c.load` takes.
        log_dir: The folder that holds each run's logs.
        model_dir: The folder that holds each run's checkpoints.
        quiet: Print nothing. The run's train.log still gets every line.
        seeds: Train one run for each, and return a list. The same call later skips the finished runs.
        jobs: With `seeds` or several environments, how many runs train at once.
        callback: Is called in this process with each event of the log, as a dict. If it returns False, the run ends
            as at the end of its budget. If it raises, the run is saved first.
        **flags: Any of the settings in docs/settings.md. `encoder` and `algo` may be classes.

    Raises:
        UsageError: There is a mistake in the call or its files. No training has begun.
        RunError: The run failed. What could be saved was saved. Of several runs, the others were trained first.
    """
    is_list = isinstance(env, list | tuple)
    envs = [
        parse_setting("env", each)
        for each in ([env] if isinstance(env, str) else env if isinstance(env, list | tuple) else [])
    ]
    if is_list and not envs:
        raise UsageError("env is an empty list.")
    named, env_function = _split(envs[0] if envs else env)
    if callback is not None and not callable(callback):
        raise UsageError(f"callback must be a function that takes an event, not {brief(callback)}.")
    if seeds is not None:
        seeds = parse_seeds(list(seeds) if isinstance(seeds, Iterable) and not isinstance(seeds, str) else seeds)
    request = Request.of(
        parse_layer(_with_class_names(flags) | named, "a3c.train"),
        _with_class_names(hyperparams or {}),
        settings_file=None if settings is None else os.fspath(settings),
        dialect=dialect and parse_value("dialect", values.choice(*DIALECTS), dialect),
        source="a3c.train",
        is_from_python=True,
        crop_file=None if env_config is None else os.fspath(env_config),
        env_function=env_function,
        run=run,
        resume=resume,
        load=None if load is None else Path(load),
        log_dir=Path(log_dir),
        model_dir=Path(model_dir),
        callback=callback,
    )
    others: dict[str, Any] = {
        "env": is_list and envs,
        "seeds": seeds,
        "settings": request.settings_file,
        "load": load and str(load),
    }
    others |= {"dialect": dialect, "hyperparams": request.entry_changes}
    shown = request.flags | {name: value for name, value in others.items() if value}
    request = dataclasses.replace(
        request, command=f"a3c.train({', '.join(f'{name}={value!r}' for name, value in shown.items())})"
    )
    is_many = bool(seeds) or is_list or len(ids.expanded(envs)) > 1
    with StopRequest(owns_process=False).listening() as stop, boundary.for_a_run():
        if is_many:
            outcome = many_runs.train_many(request, envs, seeds or [], parse_jobs("jobs", jobs), stop, quiet=quiet)
        else:
            outcome = many_runs.Outcome([supervisor.train(request, stop, quiet=quiet)])
    _trained_here.update({marks.read(result.last.parent).id: env_function for result in outcome.results})
    if stop.signal_number:
        raise Interrupted if stop.signal_number == signal.SIGINT else SystemExit(128 + stop.signal_number)
    outcome.raise_if_failed()
    return outcome.results if is_many else outcome.results[0]


def load(
    model: StrPath | None,
    *,
    env: AnyEnv | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    gym_packages: Sequence[str] = (),
    model_dir: StrPath = "modeldata",
    seed: int | None = None,
    encoder: str | type | None = None,
    algo: str | type | None = None,
) -> Agent:
    """Open a trained agent.

    Args:
        model: A checkpoint file, the name of a run (its best model is taken), or a shipped agent such as "Pong-v5".
        env: The game of a classic `.dat` file, another environment with the model's spaces, or the function
            that built the model's environment in another process.
        env_kwargs: Changes to the environment's arguments, for `Agent.make_env`.
        gym_packages: Modules that a checkpoint from elsewhere may import.
        model_dir: The folder that holds each run's checkpoints.
        seed: For sampling actions. By default it is random.
        encoder: The class, or `module:Class`, of a model that has an encoder of the user's own.
        algo: The same, for an algorithm of the user's own.

    Raises:
        UsageError: The model cannot be found or read, or does not fit `env`.
    """
    if model is None:
        raise UsageError("There is no model to load: a run that saved no best model has only `result.last`.")
    named, env_function = _split(env)
    changes = parse_layer(named | {"env_kwargs": env_kwargs, "gym_packages": gym_packages}, "a3c.load")
    path, _ = catalogue.choose(os.fspath(model), Path(model_dir))
    checkpoint = loading.open_model(path, changes.get("env"))
    trust.allow_classes(checkpoint, path, changes | {"encoder": encoder, "algo": algo})

    def factory() -> EnvFactory:
        if checkpoint.run_id not in _trained_here:
            trust.check_imports(checkpoint, path, changes)
        return loading.factory_for(checkpoint, path, changes, env_function or _trained_here.get(checkpoint.run_id))[0]

    if transfer.is_other_task(checkpoint, changes.get("env", checkpoint.settings.env)):
        factory()  # refuses it now, if its spaces are not the model's
    return Agent(checkpoint, factory, seed)
