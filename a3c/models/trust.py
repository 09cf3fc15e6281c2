"""Which modules a checkpoint may make us import (docs/files.md). A file from elsewhere is data, and runs no code."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gymnasium

from a3c.config import user_classes
from a3c.config.importing import import_module
from a3c.config.schema import Settings
from a3c.envs.multi import games
from a3c.errors import UsageError
from a3c.models.loading import check_fit
from a3c.models.opponents import is_checkpoint
from a3c.runs import ownership
from a3c.runs.checkpoint import Checkpoint

ALLOWED_MODULES = {"a3c.wrappers", "gymnasium", "gymnasium.wrappers", "ale_py"}
ALLOWED_MODULES |= {"minigrid", "minigrid.wrappers", "pybullet_envs_gymnasium", "envpool"}


def _is_harmless_wrapper(path: str) -> bool:
    """An allowed module also holds functions, and wrappers that write files or open windows."""
    module, _, name = path.rpartition(".")
    found = getattr(import_module(module), name, None)
    is_wrapper = isinstance(found, type) and issubclass(found, gymnasium.Wrapper)
    return is_wrapper and found.__module__ != "gymnasium.wrappers.rendering"


def _module_of(env: str) -> str:
    """The module that an id makes us import, unless it is ours or PettingZoo's."""
    if env.lower().startswith(games.PREFIX):
        return games.foreign_module(str(games.resolve(env))) or ""
    return env.rpartition(":")[0]


def _modules_to_play(settings: Settings) -> list[str]:
    wrappers = [name for entry in settings.env_wrapper for name in entry]
    modules = [*settings.gym_packages, *(name.rpartition(".")[0] for name in wrappers), _module_of(settings.env)]
    needed = [module for module in modules if module and module not in ALLOWED_MODULES]
    ours = [name for name in wrappers if name.rpartition(".")[0] in ALLOWED_MODULES]
    return needed + [name.rpartition(".")[0] for name in ours if not _is_harmless_wrapper(name)]


def _modules_to_train(settings: Settings) -> list[str]:
    """Besides those. `play` uses neither the run's opponents nor its `eval_env`."""
    rules = [rule for rule in (settings.opponent, settings.eval_opponent) if rule and not is_checkpoint(rule)]
    modules = [_module_of(settings.eval_env or ""), *(rule.rpartition(":")[0] for rule in rules)]
    return [module for module in modules if module and module not in ALLOWED_MODULES]


def _contacts(settings: Settings) -> dict[str, str]:
    """Whom training would talk to, by the setting that says so."""
    return {name: getattr(settings, name) for name in ("cluster", "track") if getattr(settings, name)}


def remember(models: Path, run_id: str, settings: Settings) -> None:
    """A run that trains here may later import what it has now, and contact whom it does now, without being asked."""
    classes = [name.partition(":")[0] for name in user_classes.names_in(settings).values()]
    modules = [
        each for each in (*classes, *_modules_to_play(settings), *_modules_to_train(settings)) if each in sys.modules
    ]
    ownership.remember(
        models, run_id, [*modules, *(f"--{name} {value}" for name, value in _contacts(settings).items())]
    )


def _allowed(checkpoint: Checkpoint, path: Path, flags: Mapping[str, Any]) -> set[str]:
    """What the command names, and what the user allowed as the run that holds this file trained here."""
    named = [*flags.get("gym_packages", []), *(_module_of(flags.get(name) or "") for name in ("env", "eval_env"))]
    return {*named, *ownership.remembered(path.resolve().parent, checkpoint.run_id)}


def allow_classes(checkpoint: Checkpoint, path: Path, flags: Mapping[str, Any]) -> None:
    """Find the encoder and the algorithm of the user's that a checkpoint names, and check that its weights fit them.

    `flags` may name them as `encoder` and `algo`: a class or `module:Class`, which stands in for the stored one.
    """
    names = user_classes.names_in(checkpoint.settings)
    missing = []
    for setting, name in names.items():
        given = flags.get(setting)
        if given and (isinstance(given, type) or user_classes.is_name(given)):
            user_classes.allow(given, alias=name)
        elif user_classes.is_allowed(name) or name.partition(":")[0] in _allowed(checkpoint, path, flags):
            user_classes.allow(name)
        else:
            missing.append(f"--{setting} {name}")
    if missing:
        raise UsageError(
            f"{path} would run code from {' and '.join(names.values())}. If you trust that, add: {' '.join(missing)} "
            "(in Python, the keywords of those names)"
        )
    if names:
        check_fit(checkpoint, checkpoint.settings, checkpoint.spaces, path)


def check_imports(checkpoint: Checkpoint, path: Path, flags: Mapping[str, Any], resuming: bool = False) -> None:
    """Refuse a checkpoint whose environment needs a module, or whose training a contact, that is not allowed."""
    settings = checkpoint.settings
    allowed = _allowed(checkpoint, path, flags)
    for name, value in _contacts(settings).items() if resuming else ():
        if name not in flags and f"--{name} {value}" not in allowed:
            action = "join the cluster at" if name == "cluster" else "send its events to"
            raise UsageError(f"{path} would {action} {value}. Name it with --{name}, or say none.")
    needed = _modules_to_play(settings) + (_modules_to_train(settings) if resuming else [])
    if missing := " ".join(dict.fromkeys(module for module in needed if module not in allowed)):
        raise UsageError(f"{path} would run code from {missing}. If you trust that, add: --gym-packages {missing}")
