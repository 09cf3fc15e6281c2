"""Short digests of what a setting can only point to: weights, a file, or a function or class of the user's."""

from __future__ import annotations

import hashlib
import json
import random
import sys
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from a3c.config.importing import is_installed
from a3c.runs.checkpoint import Checkpoint, checksum

LENGTH = 12
MAX_DEPTH = 50
# Their states change as they are used, and say nothing of the task.
GENERATORS = (random.Random, np.random.Generator, np.random.RandomState)


def of_plain(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:LENGTH]


def of_weights(checkpoint: Checkpoint) -> str:
    return checksum(checkpoint.weights | checkpoint.statistics)[:LENGTH]


def of_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:LENGTH]


def of_code(code: Any) -> str:
    """That of a function or a class, with all that it refers to in its own module. Other modules count by name.

    So `lambda: make(size)` has another for each `size`. Comments and line numbers do not count.
    """
    own = getattr(getattr(code, "func", code), "__module__", None) or ""  # `func` is that of a functools.partial
    is_users = not is_installed(getattr(sys.modules.get(own), "__file__", None) or "") and not own.startswith("a3c.")
    return _Walk({"__main__", own} if is_users else {"__main__"}).digest(code)[:LENGTH]


class _Walk:
    """A pickle would not do: it holds file names and line numbers, and sets in an order that varies."""

    def __init__(self, modules: set[str]) -> None:
        self._modules = modules
        self._seen: dict[int, tuple[object, str]] = {}  # each object is kept, so that no other gets its id

    def digest(self, value: Any, depth: int = 0) -> str:
        if isinstance(value, str | int | float | complex | None):
            return repr(value)
        if id(value) not in self._seen and depth < MAX_DEPTH:
            self._seen[id(value)] = value, "itself"
            digest = hashlib.sha256(type(value).__name__.encode())
            for part in self._parts(value, depth + 1):
                digest.update(part if isinstance(part, bytes) else self.digest(part, depth + 1).encode() + b",")
            self._seen[id(value)] = value, digest.hexdigest()
        return self._seen.get(id(value), (None, ""))[1]

    def _parts(self, value: Any, depth: int) -> Iterator[Any]:
        match value:
            case bytes() | bytearray():
                yield bytes(value)
            case Tensor():
                yield value.detach().cpu().double().numpy()
            case np.ndarray():
                yield from (str(value.dtype), value.shape, value.tolist() if value.dtype == object else value.tobytes())
            case dict():
                yield from sorted(self.digest(item, depth) for item in value.items())
            case set() | frozenset():
                yield from sorted(self.digest(item, depth) for item in value)
            case list() | tuple():
                yield from value
            case types.ModuleType():
                yield value.__name__
            case types.CodeType():
                yield from (value.co_code, value.co_consts, value.co_names)
            case types.FunctionType() | type() if not self._is_users(value):
                yield from (value.__module__, value.__qualname__)
            case types.FunctionType():
                yield from (value.__code__, value.__defaults__, value.__kwdefaults__, value.__closure__)
                yield {name: value.__globals__[name] for name in _names(value.__code__) if name in value.__globals__}
            case type():
                yield value.__bases__
                yield {name: each for name, each in vars(value).items() if callable(each) or not name.startswith("_")}
            case staticmethod() | classmethod() | types.MethodType():
                yield from (value.__func__, getattr(value, "__self__", None))
            case property():
                yield value.fget
            case _ if not isinstance(value, GENERATORS):
                yield _state_of(value)

    def _is_users(self, definition: Any) -> bool:
        return definition.__module__ in self._modules or "<" in definition.__qualname__


def _names(code: types.CodeType) -> set[str]:
    return set(code.co_names).union(*(_names(each) for each in code.co_consts if isinstance(each, types.CodeType)))


def _state_of(value: Any) -> Any:
    """As pickle would take it. None for what has none to give, such as an open file or a lock."""
    try:
        if isinstance(value, types.CellType):
            return value.cell_contents
        return [list(each) if isinstance(each, Iterator) else each for each in value.__reduce_ex__(4)]
    except Exception:  # any, from the user's own class
        return None
