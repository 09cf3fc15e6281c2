"""From an id as people type it to one that we can build."""

from __future__ import annotations

import contextlib
import importlib.util
import re
import sys
from collections.abc import Iterable

import gymnasium

from a3c.config.importing import import_module
from a3c.envs import bundled
from a3c.envs.atari.human_scores import BASELINES
from a3c.envs.atari.ids import atari_id
from a3c.envs.atari.kind import AtariKind
from a3c.envs.batched import envpool
from a3c.envs.kind import FUNCTION, Kind
from a3c.envs.multi import games
from a3c.errors import OLD_GYM_ADVICE, UsageError, brief, install_command, suggestion

SUITES = {"atari57": [f"ALE/{game}-v5" for game in BASELINES]}
# Ids that exist once a module is imported: (prefix or part of the id, module, extra)
_REGISTERED_BY = (
    ("minigrid-", "minigrid", "minigrid"),
    ("babyai-", "minigrid", "minigrid"),
    ("bulletenv", "pybullet_envs_gymnasium", "pybullet"),
    ("vizdoom", "vizdoom.gymnasium_wrapper", "vizdoom"),
)


def _register_extras(typed: str) -> None:
    for mark, module, extra in _REGISTERED_BY:
        if mark in typed.lower():
            if importlib.util.find_spec(module.partition(".")[0]) is None:
                raise UsageError(f"{typed} needs {module}. Run: {install_command(extra)}")
            import_module(module)


def identify(typed: str, packages: list[str]) -> Kind:
    """Resolve an id, importing the modules that register it."""
    if typed.startswith(FUNCTION):
        return Kind(typed)
    if prefixed := games.resolve(typed) or envpool.resolve(typed):
        return Kind(prefixed)
    module, _, name = typed.rpartition(":")
    for package in [*packages, *([module] if module else [])]:
        import_module(package)
    spec = gymnasium.registry.get(name)
    users_own = spec is not None and "ale_py" not in str(spec.entry_point)
    if not users_own and (atari := atari_id(name)):
        return AtariKind(atari.name, atari)
    if spec is None:
        _register_extras(name)
    specs = gymnasium.registry
    found = [key for key in specs if key.lower() == name.lower()] if spec is None else [name]
    if not found:  # no version given: take the newest
        unversioned = (key for key in specs if re.sub(r"-v\d+$", "", key).lower() == name.lower())
        found = sorted(unversioned, key=lambda key: -(specs[key].version or 0))
    if not found and name in getattr(sys.modules.get("gym.envs.registration"), "registry", ()):
        raise UsageError(f"{name} is registered with the old gym package. {OLD_GYM_ADVICE}")
    if not found:
        hint = suggestion(name, [key.removeprefix("ALE/") for key in [*specs, *games.BUNDLED, *SUITES]])
        raise UsageError(f"There is no environment {brief(typed)}.{hint or ' If it is yours, add --gym-packages.'}")
    return Kind(f"{module}:{found[0]}" if module else found[0])


def kind_of(resolved: str) -> Kind:
    """That of a stored run's id. Nothing is imported."""
    with contextlib.suppress(UsageError):
        if (atari := atari_id(resolved)) and atari.name == resolved:  # Gymnasium has a Blackjack too
            return AtariKind(resolved, atari)
    return Kind(resolved)


def bare(resolved: str) -> str:
    """An id without the module that registers it."""
    return resolved if resolved.startswith((games.PREFIX, envpool.PREFIX)) else resolved.rpartition(":")[2]


def modules_of(resolved: Iterable[str], packages: Iterable[str]) -> list[str]:
    """The user's modules behind some ids, be they named in the ids or as packages."""
    named = {env.removesuffix(bare(env)).rstrip(":") for env in resolved}
    usual = {"", "gymnasium", "ale_py", bundled.__name__, *(module for _, module, _ in _REGISTERED_BY)}
    return sorted({*named, *packages} - usual)


def expanded(typed: Iterable[str]) -> list[str]:
    """With the games of a suite in the place of its name."""
    return [env for each in typed for env in SUITES.get(each.lower(), [each])]
