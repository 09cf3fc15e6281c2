"""The search space: which settings and environment arguments vary, and over what."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from a3c.config import values
from a3c.config.algorithms import ALGORITHMS, applies
from a3c.config.arguments import stored
from a3c.config.files import read_mapping, shipped
from a3c.config.presets import PRESETS
from a3c.config.schema import parse_value
from a3c.config.spellings import parse_layer
from a3c.errors import UsageError

ARGUMENT = "env_kwargs."
NOT_SEARCHABLE = ("env", "steps", "time", "seed", "workers", "preset", "algo")
Space = dict[str, Any]  # a name -> a list of choices, or {low, high, log}


def _range(entry: Any) -> dict[str, Any]:
    given = {key.lower(): value for key, value in values.keywords(entry).items()} if isinstance(entry, dict) else {}
    if not {"low", "high"} <= set(given) <= {"low", "high", "log"}:
        raise ValueError("must be a list of choices, or have low, high and perhaps log")
    number = values.real(-1e12, 1e12)
    low, high = (end if type(end) is int else number(end) for end in (given["low"], given["high"]))
    log = values.switch(given.get("log", False))
    if low >= high or (log and low <= 0):
        raise ValueError("must have low below high, and above 0 if log is true")
    return {"low": low, "high": high, "log": log}


def _one_setting(key: str, value: Any, source: str) -> tuple[str, Any]:
    """The name and value as the trainer knows them."""
    if key.startswith(ARGUMENT):
        return key, parse_value(key, stored, value, source)
    (name, parsed), *others = parse_layer({key: value}, source).items()
    if others or name in NOT_SEARCHABLE:
        raise UsageError(f"{source}: {key} cannot be searched.")
    return name, parsed


def read_space(path: str | None, fixed: Mapping[str, Any]) -> Space:
    """Every choice and both ends of every range are checked. What `fixed` sets is not searched."""
    source = path or str(shipped("settings") / "search_space.yml")
    content = read_mapping(source)
    arguments = parse_value("env_kwargs", values.keywords, content.pop("env_kwargs", None), source)
    space: Space = {}
    for key, entry in (content | {ARGUMENT + name: entry for name, entry in arguments.items()}).items():
        if isinstance(entry, list) and entry:
            names, choices = zip(*(_one_setting(key, choice, source) for choice in entry), strict=True)
            space[names[0]] = list(choices)
        else:
            span = parse_value(key, _range, entry, source)
            (name, low), (_, high) = (_one_setting(key, span[end], source) for end in ("low", "high"))
            space[name] = span | {"low": low, "high": high}
    taken = {*fixed, *(ARGUMENT + name for name in fixed.get("env_kwargs", {}))}
    taken |= {"net_arch"} if PRESETS[fixed.get("preset", "fast")].is_fixed else set()
    algo = fixed.get("algo", "a3c")
    from a3c import algos  # it brings torch, which --help does not wait for

    algo = algos.base_of(algo) or algo
    unread = [name for name in space if not name.startswith(ARGUMENT) and not applies(name, algo)]
    if path is None:  # the shipped file serves every algorithm
        taken |= set(unread)
        taken |= set() if ALGORITHMS[algo].recurrent else {"hidden_size"}
    elif unread:
        raise UsageError(f"{source}: {unread[0]} has no meaning for {algo}.")
    space = {name: entry for name, entry in space.items() if name not in taken}
    if not space:
        raise UsageError(f"There is nothing left to search in {source}.")
    return space


def suggest(trial: Any, space: Space) -> dict[str, Any]:
    """Ask an Optuna trial for one point, as settings."""
    point: dict[str, Any] = {}
    for name, entry in space.items():
        if isinstance(entry, list):  # as text, for Optuna stores only scalars
            value = json.loads(trial.suggest_categorical(name, [json.dumps(choice) for choice in entry]))
        elif isinstance(entry["low"], int) and isinstance(entry["high"], int):
            value = trial.suggest_int(name, **entry)
        else:
            value = min(max(float(f"{trial.suggest_float(name, **entry):.3g}"), entry["low"]), entry["high"])
        if name.startswith(ARGUMENT):
            point.setdefault("env_kwargs", {})[name.removeprefix(ARGUMENT)] = value
        else:
            point[name] = value
    return point
