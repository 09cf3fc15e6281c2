"""From the network's actions to an environment's.

The network's action is one row of components: first the discrete ones, as indices from 0, and then the continuous ones,
with their bounds at -1 and 1. The leaves of a Dict or Tuple space each take their components in order.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from a3c.envs.observations import Description, Path

UNBOUNDED = 1e9  # simulators write "no bound" as float32's or int32's maximum, or as a round number of that size


def leaves(space: Description, path: Path = ()) -> Iterator[tuple[Path, Description]]:
    if "parts" not in space:
        yield path, space
    for key, part in space.get("parts", ()):
        yield from leaves(part, (*path, key))


class ActionPart:
    """One leaf of an action."""

    def __init__(self, path: Path, space: Description) -> None:
        self.name = "_".join(["action", *map(str, path)])
        self.path = path
        self.kind = space["type"]
        self.shape = tuple(space["shape"])
        self.sizes: list[int] = space.get("sizes") or [2] * math.prod(self.shape)
        self.columns = slice(0)  # of the network's action; the codec sets them
        self.dtype: np.dtype[Any] = np.dtype(space.get("dtype", np.int8 if self.kind == "MultiBinary" else np.int64))
        if self.kind != "Box":
            self.starts = np.array(space.get("starts", 0))
            return
        self.low = np.array(space["low"], float)
        self.high = np.array(space["high"], float)
        self.bounded = (self.low > -UNBOUNDED) & (self.high < UNBOUNDED)
        low = np.where(self.bounded, self.low, -1)
        high = np.where(self.bounded, self.high, 1)
        self.middle = np.where(self.bounded, (low + high) / 2, np.clip(0, self.low, self.high))
        self.half = (high - low) / 2

    def decode(self, actions: np.ndarray) -> np.ndarray:
        """The network's actions [B, components] -> this leaf's values [B, *shape], always within its bounds."""
        own = actions[:, self.columns]
        if self.kind == "Box":
            own = np.clip(self.middle + self.half * own, self.low, self.high)
            own = own if self.dtype.kind == "f" else np.rint(own)
        else:
            own = own.astype(np.int64, copy=False) + self.starts
        return np.asarray(own.astype(self.dtype).reshape(len(own), *self.shape))

    def decode_each(self, actions: np.ndarray) -> list[Any]:
        return list(self.decode(actions).tolist() if self.kind == "Discrete" else self.decode(actions))


class ActionCodec:
    """Converts whole actions.

    Attributes:
        kind: The type of the space. A Dict or Tuple counts as the one space that would hold the same components, or as
            "Mixed" if it has both discrete and continuous ones.
        sizes: For each component, how many values it takes. A continuous one counts as 2.
        discrete_sizes: Those of the discrete components alone.
        bounded: For each continuous component, whether it has both bounds.
        dtype: Of the network's actions.
    """

    def __init__(self, space: Description) -> None:
        self._space = space
        self.parts = [ActionPart(path, leaf) for path, leaf in leaves(space)]
        discrete = [part for part in self.parts if part.kind != "Box"]
        continuous = [part for part in self.parts if part.kind == "Box"]
        self.sizes: list[int] = []
        for part in discrete + continuous:
            part.columns = slice(len(self.sizes), len(self.sizes) + len(part.sizes))
            self.sizes += part.sizes
        self.discrete_sizes = [size for part in discrete for size in part.sizes]
        self.bounded = np.array([bounded for part in continuous for bounded in part.bounded], bool)
        self.dtype: type = np.float32 if continuous else np.int64
        self.kind: str = "Mixed" if discrete and continuous else "Box" if continuous else "MultiDiscrete"
        if len(self.parts) == 1:
            self.kind = self.parts[0].kind

    def decode(self, actions: np.ndarray) -> list[Any]:
        """[B, components] -> one action for each environment."""
        if "parts" not in self._space:
            return self.parts[0].decode_each(actions)
        by_leaf = [part.decode_each(actions) for part in self.parts]
        return [_nested(self._space, iter(values)) for values in zip(*by_leaf, strict=True)]

    def decode_batch(self, actions: np.ndarray) -> Any:
        """[B, components] -> the actions as a vector environment takes them."""
        return _nested(self._space, (part.decode(actions) for part in self.parts))

    def at_random(self, count: int, rng: np.random.Generator, masks: np.ndarray | None = None) -> np.ndarray:
        """[count, components], all equally likely among those that `masks` [count, sum(discrete_sizes)] allow."""
        scores = rng.random((count, sum(self.discrete_sizes))) + (0 if masks is None else masks)
        ends = np.cumsum(self.discrete_sizes, dtype=int)
        discrete = [own.argmax(1, keepdims=True) for own in np.split(scores, ends, 1)[:-1]]
        return np.hstack([*discrete, rng.uniform(-1, 1, (count, len(self.bounded)))]).astype(self.dtype)


def _nested(space: Description, values: Iterator[Any]) -> Any:
    if "parts" not in space:
        return next(values)
    parts = {key: _nested(part, values) for key, part in space["parts"]}
    return parts if space["type"] == "Dict" else tuple(parts.values())
