"""Where a replay buffer keeps one part of its observations: rings of [columns, slots]."""

from __future__ import annotations

import numpy as np

from a3c.envs.observations import ObservationPart

STILL = 128  # a change of nothing


class ArrayStorage:
    """Each observation as it is."""

    history = 0  # earlier slots that reading one needs

    def __init__(self, part: ObservationPart, columns: int, slots: int) -> None:
        self._array: np.ndarray = np.zeros((columns, slots, *part.shape), part.dtype)

    @property
    def bytes(self) -> int:
        return self._array.nbytes

    def put(self, columns: np.ndarray, slots: np.ndarray, observations: np.ndarray) -> None:
        self._array[columns, slots] = observations

    def get(self, columns: np.ndarray, slots: np.ndarray) -> np.ndarray:
        return np.asarray(self._array[columns, slots])

    def needs_history(self, observations: np.ndarray) -> np.ndarray:
        return np.zeros(len(observations), bool)


class FrameStorage:
    """Atari observations (`FastFrames`), each frame once. The changes are worked out again when read."""

    def __init__(self, part: ObservationPart, columns: int, slots: int, stack: int) -> None:
        height, width, channels = self._shape = part.shape
        self.history = stack - 1
        self._kept = [0, *range(stack, channels)]  # the frame, and any hues
        self._planes = np.zeros((len(self._kept), columns, slots, height, width), np.uint8)
        self._still = np.zeros(
            (columns, slots, self.history), bool
        )  # as at an episode's start, which has no earlier frame

    @property
    def bytes(self) -> int:
        return self._planes.nbytes + self._still.nbytes

    def put(self, columns: np.ndarray, slots: np.ndarray, observations: np.ndarray) -> None:
        for planes, channel in zip(self._planes, self._kept, strict=True):
            planes[columns, slots] = observations[..., channel]
        for age in range(self.history):
            self._still[columns, slots, age] = (observations[..., 1 + age] == STILL).all((-1, -2))

    def get(self, columns: np.ndarray, slots: np.ndarray) -> np.ndarray:
        newer, *hues = self._planes[:, columns, slots]
        channels = [newer]
        for age in range(self.history):
            older = self._planes[0, columns, slots - age - 1]  # a negative slot counts from the ring's end
            channels.append((newer.astype(np.int16) - older + STILL).clip(0, 255).astype(np.uint8))
            channels[-1][self._still[columns, slots, age]] = STILL
            newer = older
        return np.stack(channels + hues, -1)

    def needs_history(self, observations: np.ndarray) -> np.ndarray:
        """[N]: whether each shows a change, so that reading it back takes the frames of the slots before it."""
        return np.asarray((observations[..., 1 : 1 + self.history] != STILL).any((1, 2, 3)))
