"""What a script or a notebook has changed in imported modules, as with `Maze.size = 9`. A worker imports them afresh.

Constants and functions are compared, in the user's own modules and in those of the environment's classes. Each is known
by a name such as `mazes:Maze.size`.
"""

from __future__ import annotations

import dataclasses
import enum
import functools
import hashlib
import importlib
import sys
import sysconfig
import types
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np
from gymnasium import Space

from a3c.config.importing import is_installed

MAX_DEPTH = 8
NOT_THE_USERS = ("a3c", "builtins", "typing", "abc", "__main__", "__mp_main__")
Snapshot = dict[str, str]  # a digest for each name


def modules_of(classes: Iterable[type]) -> list[str]:
    """Those that define some classes and their bases."""
    names = {base.__module__ for each in classes for base in each.__mro__}
    return sorted(name for name in names if name.partition(".")[0] not in NOT_THE_USERS)


def users_modules() -> list[str]:
    """Those that are imported here, and neither installed nor part of Python."""
    python = Path(sysconfig.get_path("stdlib"))
    files = {name: getattr(module, "__dict__", {}).get("__file__") for name, module in list(sys.modules.items())}
    paths = {name: file for name, file in files.items() if file and name.partition(".")[0] not in NOT_THE_USERS}
    return [name for name, file in paths.items() if not is_installed(file) and not Path(file).is_relative_to(python)]


def snapshot(modules: Iterable[str]) -> Snapshot:
    """Of those among the modules that are imported."""
    digests: Snapshot = {}
    for module in (sys.modules[name] for name in modules if name in sys.modules):
        for name, value in _attributes(module):
            digests |= _digests(f"{module.__name__}:{name}", value)
            if isinstance(value, type) and value.__module__ == module.__name__:
                for inner, each in _attributes(value):
                    digests |= _digests(f"{module.__name__}:{name}.{inner}", each)
    return digests


def _attributes(holder: Any) -> list[tuple[str, Any]]:
    return [(name, value) for name, value in vars(holder).items() if name == "__init__" or not name.startswith("__")]


def _digests(name: str, value: Any) -> Snapshot:
    digest = hashlib.sha256()
    try:
        for chunk in _chunks(value, 0):
            digest.update(chunk if isinstance(chunk, bytes) else f"{chunk!r},".encode())
    except TypeError:
        return {}
    return {name: digest.hexdigest()}


def _chunks(value: Any, depth: int) -> Iterator[Any]:
    """Raises TypeError for what is neither data nor code, such as an open connection."""
    inner: Iterable[Any] = ()
    if depth > MAX_DEPTH:
        raise TypeError
    if isinstance(value, str | bytes | int | float | complex | np.generic | enum.Enum | Path | range | Space | None):
        yield value
    elif isinstance(value, np.ndarray) and value.dtype != object:
        yield from (value.shape, value.tobytes())
    elif isinstance(value, type):
        yield value.__qualname__
    elif isinstance(value, types.FunctionType):
        inner = [value.__code__]
    elif isinstance(value, types.CodeType):
        inner = [value.co_code, value.co_names, value.co_consts]
    elif isinstance(value, list | tuple | dict):
        inner = value.items() if isinstance(value, dict) else value
    elif isinstance(value, set | frozenset):
        inner = sorted(value, key=repr)
    elif dataclasses.is_dataclass(value) or isinstance(value, types.SimpleNamespace):
        inner = vars(value).items()
    else:
        raise TypeError
    for each in inner:
        yield from _chunks(each, depth + 1)
    yield "end"


def _holder(name: str) -> tuple[Any, str]:
    module, _, path = name.partition(":")
    *outer, last = path.split(".")
    return functools.reduce(getattr, outer, importlib.import_module(module)), last


def pickled(name: str) -> bytes:
    """Its value here. A function travels by value if it is the script's, or if its name now leads to another."""
    holder, last = _holder(name)
    return bytes(cloudpickle.dumps(vars(holder)[last]))


def apply(changes: Mapping[str, bytes]) -> None:
    """A list or a dict is changed in place, as other modules may have imported it by name."""
    for name, data in changes.items():
        holder, last = _holder(name)
        old, new = vars(holder).get(last), cloudpickle.loads(data)
        if type(old) is type(new) and isinstance(old, dict | list) and old is not new:
            old.clear()
            old.update(new) if isinstance(old, dict) else old.extend(new)
        else:
            setattr(holder, last, new)
