"""EnvPool's environments: `--env envpool:ID`, or one that a user's function has made."""

from __future__ import annotations

import warnings
from typing import Any

from gymnasium.vector import VectorWrapper
from gymnasium.vector.utils import batch_space

from a3c.envs.batched.simulators import Simulator, layers
from a3c.errors import UsageError, brief, require, suggestion

PREFIX = "envpool:"


def resolve(typed: str) -> str | None:
    """The id that `typed` names, or None if it is not EnvPool's."""
    if not typed.lower().startswith(PREFIX):
        return None
    name = typed[len(PREFIX) :]
    known = require("envpool", "envpool").list_all_envs()
    if found := [each for each in known if each.lower() == name.lower()]:
        return PREFIX + str(name if name in found else found[0])
    raise UsageError(f"EnvPool has no environment {brief(name)}.{suggestion(name, known)}")


def make(env: str, num_envs: int, **arguments: Any) -> Any:
    """With one thread, as each worker has a pool and a core of its own."""
    envpool = require("envpool", "envpool")
    return envpool.make_gymnasium(env.removeprefix(PREFIX), num_envs=num_envs, **{"num_threads": 1} | arguments)


def with_seeds(simulator: Simulator) -> Simulator:
    """The simulator, with `_SeededPool` around its innermost layer if that is a pool."""
    *wrappers, inner = layers(simulator)
    if not hasattr(inner, "all_env_ids"):
        return simulator
    if not wrappers:
        return _SeededPool(inner)
    wrappers[-1].env = _SeededPool(inner)
    return simulator


class _SeededPool(VectorWrapper):  # type: ignore[type-arg]
    """A pool ignores the seed of a reset, so all workers would play the same episodes. This builds it anew instead."""

    def __init__(self, pool: Any) -> None:
        if pool.is_async or pool.config["max_num_players"] > 1:
            raise UsageError("An EnvPool must have one player, and step all its environments at once: drop batch_size.")
        super().__init__(pool)
        with warnings.catch_warnings(action="ignore"):  # that its float64 bounds become float32
            self.single_observation_space = pool.observation_space
            self.single_action_space = pool.action_space
            self.observation_space = batch_space(pool.observation_space, pool.num_envs)
            self.action_space = batch_space(pool.action_space, pool.num_envs)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        if seed is not None:
            old: Any = self.env
            config = old.spec.config._replace(seed=seed % (2**31 - old.num_envs), env_seed=[])
            self.env = type(old)(type(old.spec)(config))
            vars(self.env).update(vars(old) | {"spec": self.env.spec})  # how to render, and the spaces
            old.close()
        return self.env.reset()
