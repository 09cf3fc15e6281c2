"""A call to train, from the command line or from Python."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from a3c.config import layers
from a3c.config.layers import Identity
from a3c.envs import ids
from a3c.envs.factory import FUNCTION, EnvFunction
from a3c.interop import zoo_dialect
from a3c.runs.events import Event
from a3c.system import machine


@dataclass(frozen=True)
class Request:
    flags: dict[str, Any]  # parsed settings
    settings_file: str | None = None
    crop_file: str | None = None
    env_function: EnvFunction | None = None
    run: str | None = None
    resume: str | bool = False
    load: Path | None = None
    log_dir: Path = Path("logs")
    model_dir: Path = Path("modeldata")
    command: str = ""
    callback: Callable[[Event], object] | None = None
    is_one_of_seeds: bool = False  # then a run whose budget is spent resumes too, for its last evaluation
    dialect: str = "a3c"  # of the settings file
    entry_changes: dict[str, Any] = field(default_factory=dict)  # to a Zoo entry, under the Zoo's keys

    def identify(self, env: str, packages: list[str]) -> Identity:
        return Identity(env, None) if env.startswith(FUNCTION) else ids.identify(env, packages)

    def user_layer(self, env: str | None) -> dict[str, Any]:
        """The user's file under their flags. `env` serves if neither names one."""
        if self.dialect == "zoo":
            cores = machine.usable_cores()
            return zoo_dialect.user_layer(self.settings_file, self.entry_changes, self.flags, env, self.identify, cores)
        return layers.user_layer(self.settings_file, self.flags, env, self.identify)

    def advice(self) -> str | None:
        """A line to show before anything else."""
        return None if self.dialect == "zoo" else zoo_dialect.advice(self.settings_file)
