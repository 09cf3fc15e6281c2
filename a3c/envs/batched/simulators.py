"""What vector environments differ in: how they reset, where their methods are, and how they batch an info."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv

from a3c.errors import BadEnvironment, brief

if TYPE_CHECKING:
    Simulator = VectorEnv[Any, Any, Any]
else:  # Gymnasium's versions differ in its type parameters
    Simulator = VectorEnv
MODES = "Set metadata['autoreset_mode'] to the gymnasium.vector.AutoresetMode that it follows."


def layers(env: Any) -> Iterator[Any]:
    """An environment's wrappers, from the outside in, and last the environment."""
    yield env
    if getattr(env, "unwrapped", env) is not env and hasattr(env, "env"):
        yield from layers(env.env)


def autoreset_mode(simulator: Simulator) -> AutoresetMode:
    """An attribute goes before the metadata, which ale-py's instances share. Gymnasium's default is NEXT_STEP."""
    given = getattr(simulator.unwrapped, "autoreset_mode", None) or simulator.metadata.get("autoreset_mode")
    try:
        return AutoresetMode(given or AutoresetMode.NEXT_STEP)
    except ValueError:
        raise BadEnvironment(f"The environment's autoreset mode is {brief(given)}. {MODES}") from None


def holds_single_envs(simulator: Simulator) -> bool:
    return isinstance(simulator.unwrapped, SyncVectorEnv | AsyncVectorEnv)


def resets_single_rows(simulator: Simulator) -> bool:
    """Whether it is sure to obey a `reset_mask`. Many ignore one and reset every row, as Gymnasium's CartPole does."""
    is_bare = holds_single_envs(simulator) and simulator.unwrapped is simulator  # a wrapper may forget all its rows
    return is_bare or autoreset_mode(simulator) is AutoresetMode.DISABLED


def method(simulator: Simulator, name: str) -> Callable[..., Any] | None:
    """One that serves all rows. If it is that of single environments inside, it returns an array of their results."""
    for layer in layers(simulator):
        if hasattr(layer, name):
            found = getattr(layer, name)
            return found if callable(found) else functools.partial(getattr, layer, name)
    inner: Any = simulator.unwrapped
    if holds_single_envs(simulator) and inner.call("has_wrapper_attr", name)[0]:
        return lambda *arguments: np.fromiter(inner.call(name, *arguments), object)
    return None


def row_of(batch: Any, row: int) -> Any:
    """Of batched observations."""
    if isinstance(batch, Mapping):
        return {key: row_of(part, row) for key, part in batch.items()}
    return tuple(row_of(part, row) for part in batch) if isinstance(batch, tuple) else batch[row]


def info_of(info: Mapping[str, Any], row: int) -> dict[str, Any]:
    """Of a batched info, in which `_key` marks the rows that have `key`. A single value holds for every row."""
    own = {}
    for key, value in info.items():
        is_marks = str(key).startswith("_") and key[1:] in info
        if not is_marks and (f"_{key}" not in info or info[f"_{key}"][row]):
            has_rows = isinstance(value, list | tuple) or bool(getattr(value, "shape", ()))
            own[key] = info_of(value, row) if isinstance(value, Mapping) else value[row] if has_rows else value
    return own


def last_info(info: Mapping[str, Any], row: int) -> dict[str, Any]:
    """That of the step which ended a row's episode. In SAME_STEP mode, the rest is of the reset."""
    own = info_of(info, row)
    return dict(own.get("final_info") or own)
