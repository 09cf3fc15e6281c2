"""From observations to the network's arrays, with no reshaping or casting that would lose information."""

from __future__ import annotations

import functools
import math
import operator
from typing import Any

import numpy as np

from a3c.envs.images import SMALLEST_SIDE, resized
from a3c.errors import BadEnvironment, brief

Description = dict[str, Any]  # a space, in the plain values that a checkpoint stores
Path = tuple[Any, ...]  # the keys and indices that lead to one leaf of a Dict or Tuple
LARGE = 2**16  # from here on float32 keeps less than three decimals
TINY = 1e-17  # below this, float32 cannot hold a variance


def as_array(value: Any) -> np.ndarray:
    """Also of a torch tensor, on any device and with any graph."""
    return np.asarray(value.detach().cpu() if hasattr(value, "detach") else value)


class ObservationPart:
    """One leaf of an observation. The network gets a float vector, or an image of [height, width, channels].

    A leaf's description may hold an `offset`, which is subtracted before the values become float32. That keeps the last
    digits of large numbers such as timestamps. They are then divided by its `unit`, if it has one, which keeps tiny
    numbers. An image's may hold `resized`, the height and the width at which the network sees it.
    """

    def __init__(self, path: Path, space: Description, name: str | None = None) -> None:
        self.name = name or "_".join(["observation", *map(str, path)])
        self.path = path
        self.offset = np.array(space["offset"], space["dtype"]).reshape(space["shape"]) if "offset" in space else None
        self.unit = np.reshape(space["unit"], space["shape"]) if "unit" in space else None
        self.declared_shape = self.seen_shape = tuple(space["shape"])  # they differ for a resized image
        self._declared_dtype = np.dtype(space.get("dtype", np.int8 if space["type"] == "MultiBinary" else np.int64))
        self._first_columns = None  # of each component's one-hot code
        self.sizes = None  # of a discrete leaf: how many values each component has
        self.axes = None  # of an image: where the axes of a batch go
        self.dtype: type = np.float32
        self.shape: tuple[int, ...] = (math.prod(self.declared_shape),)
        if "sizes" in space:
            self.sizes = np.array(space["sizes"])
            self.starts = np.array(space["starts"])
            self._first_columns = np.cumsum(self.sizes) - self.sizes
            self.shape = (int(self.sizes.sum()),)
        elif space["type"] == "Box" and (axes := self._picture_axes(space["dtype"] == "uint8")):
            self.axes = (0, *(axis + 1 for axis in axes))
            new_sides = dict(zip(axes, space.get("resized", ()), strict=False))
            self.seen_shape = tuple(new_sides.get(axis, side) for axis, side in enumerate(self.declared_shape))
            height, width, *rest = (self.seen_shape[axis] for axis in axes)
            self.shape = (height, width, math.prod(rest))
            self.dtype = np.uint8 if space["dtype"] == "uint8" else np.float32

    @property
    def bytes(self) -> int:
        return math.prod(self.shape) * int(np.dtype(self.dtype).itemsize)

    def _picture_axes(self, is_bytes: bool) -> tuple[int, ...] | None:
        """The axes in the order height, width, others; None if this is no picture."""
        shape = self.declared_shape
        if len(shape) < (2 if is_bytes else 3) or len(shape) > 4:
            return None
        channels_last = len(shape) > 2 and (shape[-1] <= shape[-3] or shape[-2] == shape[-3] != shape[-1])
        row = len(shape) - (3 if channels_last else 2)
        if min(shape[row : row + 2]) < SMALLEST_SIDE:
            return None
        return (row, row + 1, *(axis for axis in range(len(shape)) if axis not in (row, row + 1)))

    def values(self, observations: Any, is_batch: bool = False) -> np.ndarray:
        """A copy of this leaf of each observation, [B, *declared shape], in the type that came. Raises BadEnvironment.

        They come as a list or, with `is_batch`, as a vector environment gives them.
        """
        if is_batch:
            observations = np.atleast_1d(self._numbers(self._leaf_of(observations)))
        elif self.path:
            observations = [self._leaf_of(observation) for observation in observations]
        try:
            batch: np.ndarray = np.array(observations)
        except (ValueError, TypeError, RuntimeError):  # their shapes differ, or they are tensors that NumPy cannot read
            batch = np.concatenate([self._reshaped(self._numbers(each)[None]) for each in observations])
        if batch.dtype.kind not in "biuf":
            batch = np.stack([self._numbers(each) for each in observations])
        return batch if batch.shape[1:] == self.declared_shape else self._reshaped(batch)

    def encode(self, observations: Any, is_batch: bool = False) -> np.ndarray:
        """The network's input [B, *shape], of observations as for `values`. Raises BadEnvironment."""
        batch = self.values(observations, is_batch)
        if self._first_columns is not None:
            return self._one_hot(batch)
        if self.offset is not None:
            batch = np.where(batch >= self.offset, batch - self.offset, -(self.offset - batch).astype(np.float64))
        if self.unit is not None:
            batch = batch / self.unit
        if batch.dtype != self.dtype:
            batch = self._exactly(batch, np.uint8) if self.dtype is np.uint8 else batch.astype(np.float32)
        if self.axes is not None:
            batch = np.ascontiguousarray(batch.transpose(self.axes))
        if self.seen_shape != self.declared_shape:
            batch = resized(batch.reshape(*batch.shape[:3], -1), *self.shape[:2])
        return batch.reshape(len(batch), *self.shape)

    def decode(self, batch: np.ndarray) -> np.ndarray:
        """The inverse of `encode`: values [B, *seen shape] of the declared type."""
        if self._first_columns is not None:
            codes = np.split(batch, self._first_columns[1:], axis=1)
            batch = np.stack([code.argmax(1) for code in codes], 1) + self.starts
        elif self.axes is not None:
            permuted_shape = [self.seen_shape[axis - 1] for axis in self.axes[1:]]
            batch = batch.reshape(-1, *permuted_shape).transpose(np.argsort(self.axes))
        batch = batch.reshape(-1, *self.seen_shape)
        batch = batch if self.unit is None else batch * self.unit
        return np.asarray(batch if self.offset is None else batch + self.offset, self._declared_dtype)

    def place_of(self, index: Any) -> str:
        """An entry of the network's input, as the environment's author would name it."""
        if self.axes is None:
            index = np.unravel_index(index[0], self.declared_shape)
        else:
            rest = np.unravel_index(index[2], [self.seen_shape[axis - 1] for axis in self.axes[3:]])
            index = np.array([*index[:2], *rest])[np.argsort(self.axes[1:])].tolist()
        return self.name + (str(list(map(int, index))) if len(index) else "")

    def unit_for(self, observation: Any, whole_space: Any) -> list[float] | None:
        """The unit that suits the declared bounds and a first observation, or None if float32 needs none."""
        if self._declared_dtype.kind != "f" or self.axes is not None:
            return None
        space = self._leaf_of(whole_space)
        bounds = np.maximum(np.abs(space.low), np.abs(space.high))
        largest = np.abs(self.values([observation])).max()
        sizes = np.where((bounds > 0) & (bounds < TINY), bounds, largest).ravel().astype(float)
        is_tiny = (sizes > 0) & (sizes < TINY)
        return list(np.where(is_tiny, sizes, 1).tolist()) if is_tiny.any() else None

    def offset_for(self, observation: Any) -> list[Any] | None:
        """The offset that suits a first observation, or None if float32 holds it well enough."""
        values = self.values([observation])[0].ravel()
        is_large = np.isfinite(values) & (np.abs(values) >= np.float64(LARGE))
        is_wide = self._declared_dtype.itemsize >= 4 and self._declared_dtype != np.float32
        if not (is_large.any() and is_wide and self._first_columns is None and self.axes is None):
            return None
        return list(np.where(is_large, values, 0).astype(self._declared_dtype).tolist())

    def _leaf_of(self, observation: Any) -> Any:
        try:
            return functools.reduce(operator.getitem, self.path, observation)
        except (KeyError, IndexError, TypeError):
            where = "".join(f"[{key!r}]" for key in self.path)
            raise BadEnvironment(
                f"observation_space declares a part {where}, but the environment returned {brief(observation)}. "
                "Return that part too, or remove it from the space."
            ) from None

    def _numbers(self, value: Any) -> np.ndarray:
        try:
            array = as_array(value)
            if value is not None and array.dtype.kind in "biufO":
                return array.astype(np.float64) if array.dtype.kind == "O" else array
        except (ValueError, TypeError):
            pass
        raise BadEnvironment(
            f"The {self.name} is declared as {self._declared_dtype} of shape {self.declared_shape}, but the "
            f"environment returned {brief(value)}. Return an array of numbers, or declare a Dict or Tuple space."
        )

    def _reshaped(self, batch: np.ndarray) -> np.ndarray:
        """Axes of length 1 may be missing or extra, and either side may be flat. Any other shape could be scrambled."""
        came, declared = ([side for side in shape if side != 1] for shape in (batch.shape[1:], self.declared_shape))
        if came != declared and not (math.prod(came) == math.prod(declared) and 1 in (len(came), len(declared))):
            fix = "Transpose it, or declare" if sorted(came) == sorted(declared) else "Change it, or declare"
            raise BadEnvironment(
                f"The {self.name} has shape {batch.shape[1:]}, but its space has {self.declared_shape}. "
                f"{fix} that shape in observation_space."
            )
        return batch.reshape(len(batch), *self.declared_shape)

    def _exactly(self, batch: np.ndarray, dtype: type) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            cast: np.ndarray = batch.astype(dtype)
        if (cast != batch).any():
            raise BadEnvironment(
                f"The {self.name} is declared as {self._declared_dtype}, but the environment returned {batch.dtype} "
                f"values that it cannot hold, such as {batch[cast != batch][0]:g}. Return {self._declared_dtype} "
                "values, or declare a Box of float32."
            )
        return cast

    def _one_hot(self, batch: np.ndarray) -> np.ndarray:
        assert self.sizes is not None
        values = (batch if batch.dtype == np.int64 else self._exactly(batch, np.int64)).reshape(len(batch), -1)
        indices = values - self.starts
        is_outside = (indices < 0) | (indices >= self.sizes)
        if is_outside.any():
            row, column = np.argwhere(is_outside)[0]
            low = self.starts[column]
            raise BadEnvironment(
                f"The {self.name} lies outside its space: it is {values[row, column]}, where "
                f"{low} to {low + self.sizes[column] - 1} are declared. Widen the space, or mend the environment."
            )
        one_hot = np.zeros((len(batch), *self.shape), np.float32)
        np.put_along_axis(one_hot, indices + self._first_columns, 1.0, axis=1)
        return one_hot
