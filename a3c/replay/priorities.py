"""Drawing indices in proportion to their priorities, in logarithmic time."""

from __future__ import annotations

import numpy as np

FAN = 32  # children of a node: few levels, each one NumPy call


class SumTree:
    """A tree of sums. All priorities start at 0, and an index at 0 is never drawn."""

    def __init__(self, size: int) -> None:
        self._levels: list[np.ndarray] = []  # [nodes, FAN] each, from the leaves up
        while size > 1 or not self._levels:
            size = -(-size // FAN)
            self._levels.append(np.zeros((size, FAN)))
        self._changed: set[int] = set()  # the nodes of the lowest level whose sums are yet to be passed up

    def __getitem__(self, indices: np.ndarray) -> np.ndarray:
        return np.asarray(self._levels[0].ravel()[indices])

    def __setitem__(self, indices: np.ndarray, priorities: np.ndarray | float) -> None:
        self._levels[0].ravel()[indices] = priorities
        self._changed.update((indices // FAN).tolist())

    def _update_sums(self) -> None:
        if self._changed:
            nodes = np.array(list(self._changed))
            self._changed.clear()
            for below, above in zip(self._levels, self._levels[1:], strict=False):
                above.ravel()[nodes] = below[nodes].sum(1)
                nodes //= FAN

    @property
    def total(self) -> float:
        self._update_sums()
        return float(self._levels[-1].sum())

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        self._update_sums()
        indices = np.zeros(count, np.int64)
        for level in reversed(self._levels):
            sums = level[indices].cumsum(1)
            marks = (1 - rng.random((count, 1))) * sums[:, -1:]  # above 0, so no empty child is reached
            indices = indices * FAN + (sums < marks).sum(1)
        return indices
