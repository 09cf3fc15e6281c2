"""The arguments of users' environments, wrappers and classes, as data that YAML, JSON and checkpoints can all hold.

What those formats lack is tagged, and `restored` before the call: (1, 2) is stored as {"<tuple>": [1, 2]}, and the key
3 as "<key> 3".
"""

from __future__ import annotations

import ast
import contextlib
import math
import numbers
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path, PurePath
from typing import Any

from a3c import credentials

MAX_DEPTH = 16
MAX_CHARACTERS = 80_000  # of a new run, so that its settings.yml stays within the limit for a settings file
KEY = "<key> "
IN_A_FUNCTION = "From Python, pass it in a function that builds the environment"
TOO_LONG = f"takes more than {MAX_CHARACTERS:,} characters to store. Give the name of a file. {IN_A_FUNCTION}"


def _array(content: list[Any]) -> Any:
    import numpy as np  # only now, so that --help does not wait for it

    dtype, shape, values = content
    return np.array(values, dtype).reshape(shape)


_BUILDERS: dict[str, Callable[[Any], Any]] = {"<tuple>": tuple, "<set>": set, "<path>": Path, "<array>": _array}


def stored(value: Any, depth: int = 0) -> Any:
    """Raises ValueError for what would not come back as it is. What is already stored stays as it is."""
    if depth > MAX_DEPTH:
        raise ValueError(f"is nested more than {MAX_DEPTH} levels deep")
    kind = type(value)
    if kind.__module__ == "numpy" and hasattr(value, "flat") and value.dtype.kind in "biufU":
        if kind.__name__ != "ndarray":
            return stored(value.item(), depth)
        if value.size > MAX_CHARACTERS:
            raise ValueError(TOO_LONG)
        return {"<array>": stored([value.dtype.str, list(value.shape), value.ravel().tolist()], depth)}
    if value is None or kind in (bool, int, str):
        return value
    if isinstance(value, float) and not math.isnan(value):
        return float(value)
    if isinstance(value, PurePath):
        return {"<path>": str(value)}
    if kind in (list, tuple, set):
        items = [stored(item, depth + 1) for item in (sorted(value, key=repr) if kind is set else value)]
        return items if kind is list else {f"<{kind.__name__}>": items}
    if kind in (dict, OrderedDict):
        return {_stored_key(key): stored(item, depth + 1) for key, item in value.items()}
    what = "NaN" if isinstance(value, float) else f"a {kind.__name__}"
    raise ValueError(f"holds {what}, which a checkpoint cannot store. {IN_A_FUNCTION}")


def _stored_key(key: Any) -> str:
    if type(key) is str:
        return key
    key = key.item() if isinstance(key, numbers.Number) and hasattr(key, "item") else key
    try:
        if ast.literal_eval(repr(key)) == key:
            return KEY + repr(key)
    except (ValueError, SyntaxError):
        pass
    raise ValueError(f"has the key {key!r}, which a checkpoint cannot store. {IN_A_FUNCTION}")


def restored(value: Any) -> Any:
    """What `stored` was given, with its secrets."""
    return _rebuilt(credentials.revealed(value))


def _rebuilt(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_rebuilt, value))
    if not isinstance(value, dict):
        return value
    if len(value) == 1 and (tag := next(iter(value))) in _BUILDERS:
        return _BUILDERS[tag](_rebuilt(value[tag]))
    return {_rebuilt_key(key): _rebuilt(item) for key, item in value.items()}


def _rebuilt_key(key: str) -> Any:
    with contextlib.suppress(ValueError, SyntaxError):
        return ast.literal_eval(key.removeprefix(KEY)) if key.startswith(KEY) else key
    return key


def as_json(value: Any) -> Any:
    """For a reader that knows no tags: as `json` itself writes tuples and keys, and with no secrets."""
    if isinstance(value, list):
        return list(map(as_json, value))
    if not isinstance(value, dict):
        return value
    if len(value) == 1 and (tag := next(iter(value))) in _BUILDERS:
        return _rebuilt(value).tolist() if tag == "<array>" else as_json(value[tag])
    return {key.removeprefix(KEY): as_json(item) for key, item in value.items()}
