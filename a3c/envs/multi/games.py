"""Finding and building a PettingZoo game."""

from __future__ import annotations

import glob
import importlib.util
import re
from typing import Any

from a3c.config.values import MODULE
from a3c.errors import UsageError, brief, require, suggestion

PREFIX = "pettingzoo:"
FAMILIES = ("atari", "butterfly", "classic", "sisl")
BUNDLED = {"JobAuction-v0": "a3c.envs.job_auction"}


def own_games() -> dict[str, str]:
    """PettingZoo's own games, such as classic.tictactoe_v3, and the module that its registry gives for each."""
    specs = require("pettingzoo.env_registry.registration", "pettingzoo").aec_registry.values()
    return {
        f"{spec.namespace}.{spec.name}_v{spec.version}": spec.entry_point.partition(":")[0]
        for spec in specs
        if spec.namespace in FAMILIES and str(spec.entry_point).startswith("pettingzoo.")
    }


def resolve(typed: str) -> str | None:
    """The id of the game that `typed` names, or None if it is no PettingZoo id."""
    for name in BUNDLED:
        if typed.lower() in (name.lower(), name.lower().partition("-")[0]):
            require("pettingzoo", "pettingzoo")
            return name
    if not typed.lower().startswith(PREFIX):
        return None
    name = typed[len(PREFIX) :].removeprefix("pettingzoo.")
    games = list(own_games())
    plain = re.sub(r"-v(\d+)$", r"_v\1", name.lower().replace("/", "."))
    for game in games:  # the family and the version may be left out
        if re.search(rf"(^|\.){re.escape(plain)}(_v\d+)?$", game):
            return PREFIX + game
    package = name.partition(".")[0]
    is_module = re.fullmatch(MODULE, name) and (importlib.util.find_spec(package) or glob.glob(f"{package}*"))
    if package.lower() in FAMILIES or not is_module:
        hint = suggestion(name, games) or suggestion(name, [game.partition(".")[2] for game in games])
        raise UsageError(f"{brief(name)} is neither a game of PettingZoo nor a module that is here.{hint}")
    return PREFIX + name


def module_of(env: str) -> str | None:
    """The module that builds a resolved id."""
    if not env.startswith(PREFIX):
        return BUNDLED.get(env)
    name = env.removeprefix(PREFIX)
    return own_games().get(name, name)


def foreign_module(env: str) -> str | None:
    """That module, if it is neither ours nor PettingZoo's."""
    return module_of(env) if PREFIX + str(module_of(env)) == env else None


def builder(module: Any) -> Any:
    found = getattr(module, "env", None) or getattr(module, "parallel_env", None)
    if not callable(found):
        raise UsageError(f"{module.__name__} has no function env or parallel_env to build a game with.")
    return found


def is_game(env: Any) -> bool:
    return hasattr(env, "possible_agents")
