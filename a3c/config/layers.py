"""Settings come in layers, and each overrides those before it. Merging them also says where each value came from."""

from __future__ import annotations

import difflib
import functools
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, Protocol

from a3c.config import values
from a3c.config.algorithms import DISCOUNT
from a3c.config.files import read_mapping, shipped
from a3c.config.schema import DEFINITIONS, Settings, parse_value
from a3c.config.spellings import parse_layer
from a3c.errors import UsageError, suggestion


class Layer(NamedTuple):
    source: str  # as --dry-run names it
    values: Mapping[str, Any]
    is_chosen: bool = False  # by the user


class Merged(NamedTuple):
    settings: Settings
    sources: dict[str, str]  # of the values that are chosen, or are not the built-in default
    chosen: dict[str, Any]  # for each value that the user chose, the one that it replaced


def values_of(layers: Iterable[Layer]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for layer in layers:
        merged |= _over(merged, layer.values)
    return merged


def _over(lower: Mapping[str, Any], upper: Mapping[str, Any]) -> dict[str, Any]:
    """All that `upper` sets. A budget replaces the one below whole, so `--time 8h` is not cut short by shipped steps.

    So does a discount: `--gamma 0.9` alone stays 0.9. The environment's arguments add to those below.
    """
    budget = {"steps": None, "time": None} if upper.get("steps") or upper.get("time") else {}
    discount = {name: DEFINITIONS[name].default for name in DISCOUNT} if upper.keys() & {"gamma", "final_gamma"} else {}
    arguments = {"env_kwargs": lower.get("env_kwargs", {}) | upper["env_kwargs"]} if "env_kwargs" in upper else {}
    return {**budget, **discount, **upper, **arguments}


def merge(*layers: Layer) -> Merged:
    settings = Settings(**values_of(layers))
    unchosen = Settings(**values_of(layer for layer in layers if not layer.is_chosen))
    winners = {name: layer for layer in layers for name in _over({}, layer.values)}
    chosen = {name: getattr(unchosen, name) for name in DEFINITIONS if name in winners and winners[name].is_chosen}
    changed = [name for name, each in DEFINITIONS.items() if name in chosen or getattr(settings, name) != each.default]
    return Merged(settings, {name: winners[name].source for name in changed}, chosen)


def _plain(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower().removeprefix("ale/").rpartition(":")[2])


def entries(content: Mapping[str, Any], names: Iterable[str], source: str, is_chosen: bool = False) -> list[Layer]:
    """The entries of a keyed file that apply: `default`, and then those with these names."""
    keys = {_plain(key): key for key in content}
    found = [keys[name] for name in dict.fromkeys(map(_plain, ("default", *names))) if name in keys]
    parsed = {key: parse_layer(parse_value(key, values.mapping, content[key], source), source) for key in found}
    return [Layer(f"{source}: {key}", each, is_chosen) for key, each in parsed.items()]


@functools.cache
def shipped_file(name: str) -> dict[str, Any]:
    return read_mapping(shipped("settings") / name)


def shipped_entries(file: str, names: Iterable[str]) -> list[Layer]:
    return entries(shipped_file(file), names, f"settings/{file}")


class Identified(Protocol):
    @property
    def id(self) -> str: ...

    @property
    def entries(self) -> tuple[str, ...]: ...


def of_file(
    content: Mapping[str, Any],
    path: str,
    flags: Mapping[str, Any],
    env: str | None,
    identify: Callable[[str, list[str]], Identified],
) -> list[Layer]:
    """The layers of a user's file, which is flat or keyed by environment. `env` serves if nothing else names one."""
    flat_keys = {"policy_kwargs", "normalize", *DEFINITIONS}
    keyed = {
        key: value
        for key, value in content.items()
        if isinstance(value, dict) and key.lower().replace("-", "_") not in flat_keys
    }
    for key in keyed:
        if difflib.get_close_matches(key.lower(), [*DEFINITIONS, "policy_kwargs"], cutoff=0.85):  # a setting, misspelt
            parse_layer({key: None}, path)
    common = Layer(path, parse_layer({key: content[key] for key in content if key not in keyed}, path), True)
    if not keyed:
        return [common]
    ids = [key for key in keyed if re.search(r"[-_]v\d+$", key, re.IGNORECASE)]
    env = flags.get("env") or common.values.get("env") or env or (ids[0] if len(ids) == 1 else None)
    if env is None:
        raise UsageError(f"{path} has entries for several environments: choose one with --env.")
    as_typed = entries(keyed, [env.rpartition(":")[2].partition("-")[0], env], path)
    kind = identify(env, (values_of([common, *as_typed]) | dict(flags)).get("gym_packages", []))
    if not (found := entries(keyed, kind.entries, path, is_chosen=True)):
        raise UsageError(f"{path} has no entry for {kind.id}.{suggestion(kind.id, keyed)}")
    return [common, *found, Layer(path, {"env": env}, True)]
