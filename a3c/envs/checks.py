"""Checking what an environment returns against Gymnasium's interface. Observations are checked as they are encoded."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from a3c.envs.observations import as_array
from a3c.errors import BadEnvironment, brief

INTERFACE = (
    "In Gymnasium, reset(self, *, seed=None, options=None) returns (observation, info), and step(self, action) returns "
    "(observation, reward, terminated, truncated, info)."
)
# What Python says when the old interface meets Gymnasium's wrappers, or us:
OLD_INTERFACE_ERRORS = (
    "reset() got an unexpected keyword argument 'seed'",
    "reset() got an unexpected keyword argument 'options'",
    "not enough values to unpack (expected 5, got 4)",
)


@contextlib.contextmanager
def explaining_the_old_interface() -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        if isinstance(error, BadEnvironment) or not any(text in str(error) for text in OLD_INTERFACE_ERRORS):
            raise
        raise BadEnvironment(f"The environment has the old gym interface ({error}). {INTERFACE}") from None


def checked_reset(env: Any, seed: int | None = None) -> tuple[Any, Mapping[str, Any]]:
    with explaining_the_old_interface():
        result = env.reset() if seed is None else env.reset(seed=seed)
    if not (isinstance(result, tuple | list) and len(result) == 2 and isinstance(result[1], Mapping | None)):
        raise BadEnvironment(f"The environment's reset returned {brief(result)}. {INTERFACE}")
    return result[0], result[1] or {}


def _not_a_step(result: Any) -> BadEnvironment:
    came = f"{len(result)} values" if isinstance(result, tuple | list) else brief(result)
    return BadEnvironment(f"The environment's step returned {came}. {INTERFACE}")


def checked_step(result: Any) -> tuple[Any, float, bool, bool, Mapping[str, Any]]:
    if not isinstance(result, tuple | list) or len(result) != 5:
        raise _not_a_step(result)
    observation, reward, terminated, truncated, info = result
    if type(reward) is not float:
        reward = _one_number(reward, "reward")
    if type(terminated) is not bool or type(truncated) is not bool:
        terminated = terminated is not None and bool(_one_number(terminated, "terminated flag"))
        truncated = truncated is not None and bool(_one_number(truncated, "truncated flag"))
    if type(info) is not dict and not isinstance(info, Mapping | None):
        raise BadEnvironment(f"The environment's step returned {brief(info)} as its info. {INTERFACE}")
    return observation, reward, terminated, truncated, info or {}


def checked_batch_step(result: Any, rows: int) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, Mapping[str, Any]]:
    """That of a vector environment. The rewards and flags are copies."""
    if not isinstance(result, tuple | list) or len(result) != 5:
        raise _not_a_step(result)
    observations, *columns, info = result
    try:
        rewards, terminated, truncated = (as_array(column).astype(float).reshape(rows) for column in columns)
    except (TypeError, ValueError):
        came = ", ".join(map(brief, columns))
        raise BadEnvironment(f"Rewards and flags need one number for each of {rows} rows, not {came}.") from None
    if not isinstance(info, Mapping | None):
        raise BadEnvironment(f"A vector environment's info must be one dict of arrays, not {brief(info)}.")
    return observations, rewards, terminated != 0, truncated != 0, info or {}


def _one_number(value: Any, name: str) -> float:
    """Also from an array or a list that holds just one."""
    with contextlib.suppress(TypeError, ValueError):
        if not isinstance(value, str):
            return float(as_array(value).item())
    raise BadEnvironment(
        f"The {name} must be one number, but the environment's step returned {brief(value)}. "
        "Return one, or add a wrapper that makes one of it."
    )


def harmless_faults(space: spaces.Space[Any], value: Any, name: str = "observation") -> Iterator[str]:
    """How an observation that could be encoded differs from its space. Training goes on, but the user should know."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        keys: list[Any] = list(space.keys() if isinstance(space, spaces.Dict) else range(len(space)))
        for key in value if isinstance(value, Mapping) else range(len(value)):
            if key not in keys:
                yield f"The {name} has a part {key!r} that its space does not declare, so the agent does not see it."
        for key in keys:
            yield from harmless_faults(space.spaces[key], value[key], f"{name}_{key}")
    elif isinstance(space, spaces.Box | spaces.MultiBinary):
        low, high = (space.low, space.high) if isinstance(space, spaces.Box) else (0, 1)
        values = as_array(value).reshape(space.shape)
        slack = 1e-6 * np.abs(values.astype(float))
        if ((values + slack < low) | (values - slack > high)).any():
            yield f"The {name} has values outside the bounds that its space declares. They are used as they come."
