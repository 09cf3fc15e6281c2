"""A run's settings.yml: the record of its experiment, which is read without opening a checkpoint."""

from __future__ import annotations

import dataclasses
import hashlib
import json
import platform
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import a3c
from a3c.config.files import read_mapping, to_yaml
from a3c.credentials import scrubbed
from a3c.errors import UsageError
from a3c.runs import upgrade
from a3c.runs.atomic import write_atomically
from a3c.runs.experiment import Experiment, Provenance

NAME = "settings.yml"
MAX_COMMANDS = 100


class Recorded(NamedTuple):
    experiment: Experiment
    commands: list[str]
    is_intact: bool | None  # whether its settings are as they were written. None if it cannot tell.
    has_every_episode: bool  # in the run's event log


def _checksum(settings: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:16]


def read(logs: Path) -> Recorded:
    """Raises UsageError if it is gone or cannot be read."""
    path = logs / NAME
    stored = read_mapping(path)
    try:
        settings, about = upgrade.run_settings(stored, dict(stored.pop("about", None) or {}), path)
        is_intact = about["checksum"] == _checksum(stored) if "checksum" in about else None
        experiment = Experiment(settings, Provenance.of(about))
        return Recorded(experiment, list(map(str, about["commands"])), is_intact, about.get("has_every_episode", True))
    except UsageError:
        raise
    except (TypeError, KeyError, ValueError):
        raise UsageError(f"{path} is damaged: an entry of its `about` is missing or of the wrong kind.") from None


def read_if_there(logs: Path) -> Recorded | None:
    return read(logs) if (logs / NAME).exists() else None


def write(logs: Path, experiment: Experiment, command: str) -> None:
    settings = dataclasses.asdict(experiment.settings)
    earlier = read_if_there(logs)
    commands = [*(earlier.commands if earlier else []), scrubbed(command)]
    versions = {"a3c": a3c.__version__, "python": platform.python_version()}
    versions |= {name: metadata.version(name) for name in ("torch", "gymnasium", "ale-py", "numpy")}
    about = {"format": upgrade.FORMAT, "commands": commands[-MAX_COMMANDS:], "versions": versions}
    about |= dataclasses.asdict(experiment.provenance) | {"checksum": _checksum(settings)}
    about |= {"has_every_episode": False} if earlier and not earlier.has_every_episode else {}
    write_atomically(logs / NAME, to_yaml(settings | {"about": about}).encode())
