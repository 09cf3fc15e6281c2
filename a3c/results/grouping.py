"""Sorting runs into groups that are seeds of one setting, and labelling each by what sets it apart.

A label means the same on every environment, so that a setting has one colour in a figure and one aggregate in a report.
"""

from __future__ import annotations

import contextlib
import functools
import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from a3c.config.layers import Identity, crop_for, shipped_layer
from a3c.config.presets import PRESETS
from a3c.config.registry import DEFINITIONS, TRAITS, applies
from a3c.envs.ids import atari_id
from a3c.errors import UsageError
from a3c.runs.record import RunRecord

# These change neither what is learnt nor what the final score measures.
INCIDENTAL = {"seed", "device", "start_method", "heartbeat", "eval_freq", "eval_episodes", "save_freq"}
INCIDENTAL |= {"save_score_level", "tensorboard_log", "track", "log_info", "player_sprite"}
# Nobody tunes these for each environment, so they are named even if they differ only from one environment to the next.
ALWAYS_NAMED = ("encoder", "load")
PART_OF_ALGORITHM = ("algo_kwargs", "base_algo")
DEFAULT = "default"

Flat = dict[str, str]  # settings as text, with a key such as env_kwargs.size for each entry of a mapping


@dataclass
class Group:
    """The runs of one setting on one environment.

    Attributes:
        env: The environment that they train on.
        algo: Their algorithm.
        label: The settings that set them apart from other groups. It is empty if there are none.
        runs: In the order given.
        settings: All that could have split the group.
        defaults: What a3c would choose for those, with this algorithm on this environment.
    """

    env: str
    algo: str
    label: str
    runs: list[RunRecord]
    settings: Flat
    defaults: Flat

    @property
    def method(self) -> str:
        """What it shares with the groups of the same setting on other environments."""
        return f"{self.algo}, {self.label}" if self.label else self.algo

    @property
    def eval_env(self) -> str | None:
        """Where its runs are scored, if not where they train."""
        eval_env = self.runs[0].settings.get("eval_env")
        return None if eval_env in (None, self.env) else str(eval_env)

    def is_default(self, key: str) -> bool:
        return self.settings.get(key) == self.defaults.get(key)


def atari_game(env: str) -> str | None:
    with contextlib.suppress(UsageError):
        if (atari := atari_id(env)) and atari.name == env:
            return atari.game
    return None


def _text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        value = int(value)
    return (
        "none" if value is None else value if isinstance(value, str) else json.dumps(value, sort_keys=True, default=str)
    )


def _builtin_algo(run: RunRecord) -> str:
    """Its algorithm, or the one that the user's own extends."""
    return str(run.settings.get("base_algo") or run.algo)


def _reads(algo: str, key: str) -> bool:
    """An algorithm that we do not know may read anything."""
    return algo not in TRAITS or key not in DEFINITIONS or applies(key, algo)


def _flat(settings: Mapping[str, Any], algo: str) -> Flat:
    """A setting that is absent has its built-in default, as when the run is resumed."""
    whole = {name: definition.default for name, definition in DEFINITIONS.items()} | dict(settings)
    whole["cluster"] = whole["cluster"] and "yes"  # wherever it is
    flat: Flat = {}
    for name, value in whole.items():
        if name in INCIDENTAL or name in ("env", "algo") or not _reads(algo, name):
            continue
        if isinstance(value, dict):
            flat |= {f"{name}.{key}": _text(entry) for key, entry in sorted(value.items())}
        else:
            flat[name] = _text(value)
    return flat


@functools.cache
def _defaults(env: str, algo: str, preset: str, has_own_encoder: bool) -> Flat:
    game = atari_game(env)
    preset = preset if game and preset in PRESETS else DEFINITIONS["preset"].default
    layer = shipped_layer(Identity(env, game), preset, algo if algo in TRAITS else "a3c")
    if game:
        layer.setdefault("crop", crop_for(game, preset, None))
    if has_own_encoder:
        layer["normalize_observations"] = False
    return _flat(layer, algo)


def _settings_of(run: RunRecord) -> Flat:
    if not run.settings:  # nothing says that it is like any other
        return {"run": str(run.logs)}
    return _flat(run.settings | ({"load": run.loaded_from} if run.loaded_from else {}), _builtin_algo(run))


def differing(groups: Sequence[Group]) -> set[str]:
    """The keys on which these groups disagree, other than because each has its own default."""
    keys = set()
    for key in {key for group in groups for key in group.settings}:
        readers = [group for group in groups if _reads(_builtin_algo(group.runs[0]), key)]
        are_defaults = all(group.is_default(key) for group in readers)
        if len({group.settings.get(key) for group in readers}) > 1 and not are_defaults:
            keys.add(key)
    return keys


def _split(groups: Iterable[Group], *by: str) -> Iterable[list[Group]]:
    parts = defaultdict(list)
    for group in groups:
        parts[tuple(getattr(group, name) for name in by)].append(group)
    return parts.values()


def _keys_to_name(groups: Sequence[Group]) -> set[str]:
    """That PPO has other defaults than A3C goes without saying, and so does a setting that only one of them has."""
    known = [group for group in groups if group.algo != "unknown"]
    shared = DEFINITIONS.keys() - PART_OF_ALGORITHM
    keys = {"run", *differing(known).intersection(ALWAYS_NAMED)}
    for part in _split(known, "env"):
        keys |= {key for key in differing(part) if key.partition(".")[0] in shared}
    for part in _split(known, "env", "algo"):
        keys |= differing(part)
    return keys


def _goes_by_default(groups: Sequence[Group], key: str) -> bool:
    """Whether groups on several environments match better by `lr default` than by each environment's own value."""
    by_value = {group.settings.get(key) for group in groups}
    by_default = {DEFAULT if group.is_default(key) else group.settings.get(key) for group in groups}
    return len(by_default) < len(by_value)


def _labels(groups: Sequence[Group], keys: set[str]) -> list[str]:
    """For the groups of one algorithm."""
    by_default = {key for key in keys if _goes_by_default(groups, key)}
    in_order = [key for key in DEFINITIONS if key in keys] + sorted(keys - DEFINITIONS.keys())
    labels = []
    for group in groups:
        present = (key for key in in_order if key in group.settings or not group.is_default(key))
        values = {key: group.settings.get(key, "unset") for key in present}
        unsaid = {
            key for key in values if group.is_default(key) and (key in by_default or values[key] in ("none", "[]"))
        }
        labels.append(", ".join(f"{key} {value}" for key, value in values.items() if key not in unsaid))
    return [label or DEFAULT for label in labels] if any(labels) else labels


def grouped(runs: Iterable[RunRecord]) -> list[Group]:
    """Environments come in the order of their first runs, and so do the settings within each."""
    by_settings: dict[tuple[str, str, frozenset[tuple[str, str]]], Group] = {}
    for run in runs:
        settings = _settings_of(run)
        network = (str(run.settings.get("preset")), bool(run.settings.get("encoder")))
        defaults = _defaults(run.env, _builtin_algo(run), *network) if run.settings else {}
        empty = Group(run.env, run.algo, "", [], settings, defaults)
        by_settings.setdefault((run.env, run.algo, frozenset(settings.items())), empty).runs.append(run)
    groups = list(by_settings.values())
    keys = _keys_to_name(groups)
    for part in _split(groups, "algo"):
        for group, label in zip(part, _labels(part, keys), strict=True):
            group.label = label
    order = {method: place for place, method in enumerate(dict.fromkeys(group.method for group in groups))}
    return [group for part in _split(groups, "env") for group in sorted(part, key=lambda each: order[each.method])]
