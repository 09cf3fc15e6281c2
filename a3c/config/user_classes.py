"""The user's own encoders and algorithms, which settings name as `module:Class`.

A name in a checkpoint is only text. It stands for a class once the user's command or call has allowed it.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable

from a3c.config.importing import import_module
from a3c.config.schema import Settings
from a3c.errors import UsageError, suggestion

SETTINGS = ("algo", "encoder")  # those that may name a class
_allowed: dict[str, type] = {}


def is_name(value: object) -> bool:
    return isinstance(value, str) and ":" in value


def names_in(settings: Settings) -> dict[str, str]:
    """The classes that a run names, by setting."""
    return {setting: getattr(settings, setting) for setting in SETTINGS if is_name(getattr(settings, setting))}


def allow(given: type | str, alias: str | None = None) -> str:
    """Let a name stand for its class from now on, and return that name. A name that is new here is imported.

    Args:
        given: A class, or its name.
        alias: The name under which a checkpoint knows the class, if that is another.
    """
    if isinstance(given, type):
        name = f"{given.__module__}:{given.__qualname__.replace('<locals>.', '')}"
        _allowed[alias or name] = given
    else:
        name = given
        _allowed[alias or name] = _allowed.get(name) or _imported(name)
    return alias or name


def _imported(name: str) -> type:
    module_name, _, path = name.partition(":")
    module = import_module(module_name)
    try:
        found = functools.reduce(getattr, path.split("."), module)
    except AttributeError:
        if module_name == "__main__":
            raise UsageError(
                f"{path} was defined in a script or a notebook. Give the class again: as encoder= or algo= in Python, "
                "or from a module of its own with --encoder or --algo."
            ) from None
        raise UsageError(f"{module_name} has no class {path}.{suggestion(path, dir(module))}") from None
    if not isinstance(found, type):
        raise UsageError(f"{name} is not a class.")
    return found


def allowed_names(values: Iterable[object]) -> list[str]:
    """Those among some settings' values that stand for a class."""
    return [value for value in values if isinstance(value, str) and value in _allowed]


def is_allowed(name: str) -> bool:
    return name in _allowed


def find(name: str) -> type:
    """Never imports."""
    if name not in _allowed:
        raise UsageError(f"The model needs the class {name}, which this command has not been allowed to import.")
    return _allowed[name]
