"""All settings and all traits, gathered from `config.schema` and from each algorithm's file."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

from a3c.config import credentials
from a3c.config.algorithms import ALGORITHMS, Mode, Traits
from a3c.config.declarations import declarations
from a3c.config.schema import Definition, Role, Settings, parse_value, setting
from a3c.errors import UsageError, brief, suggestion


def _definitions(settings_class: type[Settings]) -> dict[str, Definition]:
    return {field.name: field.metadata["definition"] for field in dataclasses.fields(settings_class)}


_CLASSES: dict[str, type[Settings]] = {
    algo: declarations(algo).get(f"{class_name}Settings", Settings) for algo, class_name in ALGORITHMS.items()
}
_SHARED = _definitions(Settings)
_OF_ALGORITHM = {algo: _definitions(settings_class) for algo, settings_class in _CLASSES.items()}

TRAITS = {algo: settings_class.traits for algo, settings_class in _CLASSES.items()}
DEFINITIONS = {name: definition for each in _OF_ALGORITHM.values() for name, definition in each.items()}
for _algo, _own in _OF_ALGORITHM.items():
    for _name, _definition in _own.items():
        if _definition is not DEFINITIONS[_name]:
            raise TypeError(f"{_algo} and another algorithm each declare {_name}. Give a new value in Traits.defaults.")

# A run's settings are one flat record, as in its files. It has the fields of every algorithm's settings class.
RunSettings: Callable[..., Settings] = dataclasses.make_dataclass(
    "RunSettings",
    [(name, Any, setting(**vars(definition))) for name, definition in DEFINITIONS.items() if name not in _SHARED],
    bases=(Settings,),
    namespace={"traits": property(lambda settings: TRAITS[settings.builtin_algo])},
    frozen=True,
)
RunSettings.__module__ = __name__  # where pickle looks for it


def with_role(role: Role) -> list[str]:
    """The settings that have any of these roles."""
    return [name for name, definition in DEFINITIONS.items() if definition.role & role]


def applies(name: str, algo: str) -> bool:
    """Whether the algorithm reads this setting."""
    if name not in _SHARED:
        return name in _OF_ALGORITHM[algo]
    if Role.ASYNCHRONOUS in _SHARED[name].role:
        return TRAITS[algo].mode is Mode.ASYNCHRONOUS
    return Role.OPTIONAL not in _SHARED[name].role or name in TRAITS[algo].reads


def algorithms_that_read(name: str) -> str:
    """Their names, for a message."""
    return ", ".join(algo for algo in TRAITS if applies(name, algo))


def algorithms_that(fit: Callable[[Traits], bool]) -> str:
    """Their names, for a message."""
    return ", ".join(algo for algo, traits in TRAITS.items() if fit(traits))


_INSTEAD = dict.fromkeys(("train_freq", "gradient_steps"), " Set updates_per_step to gradient_steps / train_freq.")
_INSTEAD |= dict.fromkeys(("replay_buffer_class", "replay_buffer_kwargs"), " For HER, set hindsight to 0.8.")


def parse_settings(given: Mapping[str, Any], source: str = "") -> dict[str, Any]:
    """Check the names and values of some settings. `source` names their file; flags have none."""
    parsed: dict[str, Any] = {}
    for name, value in given.items():
        if name not in DEFINITIONS:
            where = f"{source}: " if source else ""
            hint = _INSTEAD.get(name) or suggestion(name, DEFINITIONS)
            raise UsageError(f"{where}{brief(name)} is not a setting here.{hint}")
        unset = value is None or (isinstance(value, str) and value.strip().lower() in ("none", "null"))
        if unset and DEFINITIONS[name].default is None:
            parsed[name] = None
        else:
            parsed[name] = parse_value(name, DEFINITIONS[name].parse, value, source)
            parsed[name] = credentials.hidden(parsed[name], name)
    return parsed
