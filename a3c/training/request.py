"""A call to train, from the command line or from Python. It needs no torch, so mistakes are answered at once."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from a3c.config import layers
from a3c.config.files import read_mapping
from a3c.config.layers import Layer
from a3c.config.spellings import parse_layer
from a3c.errors import UsageError
from a3c.interop import zoo_dialect
from a3c.runs import upgrade
from a3c.runs.events import Event
from a3c.runs.folder import LOG_DIR, MODEL_DIR
from a3c.system import machine

if TYPE_CHECKING:
    from a3c.envs.factory import EnvFunction


@dataclass(frozen=True)
class Request:
    flags: dict[str, Any]  # parsed settings
    source: str = "the command line"  # of the flags
    is_from_python: bool = False  # then a program may have changed the environment's modules
    settings_file: str | None = None
    crop_file: str | None = None
    env_function: EnvFunction | None = None
    run: str | None = None
    resume: str | bool = False
    load: Path | None = None
    log_dir: Path = LOG_DIR
    model_dir: Path = MODEL_DIR
    command: str = ""
    callback: Callable[[Event], object] | None = None
    dialect: str = "a3c"  # of the settings file
    entry_changes: dict[str, Any] = field(default_factory=dict)  # to a Zoo entry, under the Zoo's keys
    is_one_of_many: bool = False  # then a run whose budget is spent resumes too, for its last evaluation
    is_trial: bool = False  # then only its final score counts, and its folders will be thrown away
    # By setting. They are taken once for all runs, as the user's code may change its own variables while it trains.
    code_digests: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        flags: Mapping[str, Any],
        hyperparams: Mapping[str, Any],
        settings_file: str | None,
        dialect: str | None,
        **fields: Any,
    ) -> Request:
        """With the `hyperparams` under the `flags`. Without a `dialect`, the file's looks decide."""
        if dialect is None and settings_file:
            algo = flags.get("algo") or hyperparams.get("algo")
            dialect = "zoo" if zoo_dialect.is_meant(read_mapping(settings_file), settings_file, algo) else None
        changes, by_name = zoo_dialect.split_hyperparams(hyperparams) if dialect == "zoo" else ({}, hyperparams)
        flags = parse_layer(by_name, "--hyperparams") | dict(flags)
        return cls(flags, settings_file=settings_file, dialect=dialect or "a3c", entry_changes=changes, **fields)

    def layers(self, env: str | None = None) -> list[Layer]:
        """The user's file, and their flags. `env` serves if neither names one."""
        from a3c.envs import ids

        flags = Layer(self.source, self.flags, is_chosen=True)
        path = self.settings_file
        if self.dialect == "zoo":
            if path is None or (env := self.flags.get("env", env)) is None:
                raise UsageError("A file of RL Baselines3 Zoo needs --settings FILE and --env ID.")
            kind = ids.identify(env, self.flags.get("gym_packages", []))
            cores = machine.usable_cores()
            return [zoo_dialect.layer_of(read_mapping(path), path, self.entry_changes, self.flags, kind, cores), flags]
        if path is None:
            return [flags]
        content = upgrade.settings_file(read_mapping(path), path)
        return [*layers.of_file(content, path, self.flags, env, ids.identify), flags]
