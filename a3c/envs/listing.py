"""The ids that can be trained here, for `--list-envs`."""

from __future__ import annotations

import contextlib
import importlib.util
import io
import warnings
from collections.abc import Iterator, Sequence

import gymnasium
from gymnasium.envs.registration import EnvSpec

from a3c.config.importing import import_module
from a3c.envs import ids
from a3c.envs.multi import games
from a3c.errors import UsageError


def _imports(module: str) -> bool:
    """An environment whose simulator is not installed fails here."""
    try:
        import_module(module)
    except UsageError:
        return False
    return True


def _can_be_built(spec: EnvSpec) -> bool:
    entry_point = spec.entry_point or spec.vector_entry_point
    if isinstance(entry_point, str):
        return _imports(entry_point.partition(":")[0])
    # Gymnasium keeps its retired ids, with a function that only raises an error.
    is_retired = getattr(entry_point, "__module__", None) == "gymnasium.envs"
    return entry_point is not None and not is_retired


def _gymnasium_ids(text: str) -> Iterator[str]:
    for _, module, _ in ids._REGISTERED_BY:
        _imports(module)
    for name, spec in list(gymnasium.registry.items()):
        needs_a_wrapper = name.startswith("BabyAI-")  # its observations hold text
        if text in name.lower() and not needs_a_wrapper and _can_be_built(spec):
            yield name.removeprefix("ALE/")


def _pettingzoo_ids(text: str) -> Iterator[str]:
    if importlib.util.find_spec("pettingzoo"):
        for name in [*games.BUNDLED, *(games.PREFIX + game for game in games.own_games())]:
            if text in name.lower():
                with contextlib.suppress(UsageError, ImportError):  # some import their engine only as they are built
                    games.builder(import_module(str(games.module_of(name))))().close()
                    yield name


def list_envs(text: str, gym_packages: Sequence[str]) -> list[str]:
    """The ids whose packages are installed, in alphabetical order and as `--env` takes them.

    Args:
        text: Only the ids that hold this, in any letter case.
        gym_packages: Modules that register further ids.
    """
    for package in gym_packages:
        import_module(package)
    text = text.strip().lower()
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):  # some greet on import
        return sorted({*_gymnasium_ids(text), *_pettingzoo_ids(text)}, key=str.lower)
