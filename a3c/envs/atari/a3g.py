"""What the classic network sees in A3G (dgriff777/rl_a3c_pytorch), whose `.dat` files play well on nothing else.

docs/older_models.md compares these frames with those of the `classic` preset.
"""

from __future__ import annotations

import collections
from collections.abc import Mapping, Sequence

import cv2
import numpy as np
from ale_py import Action, ALEInterface

from a3c.envs.atari.frames import Advance, ClassicFrames

ARGUMENT = "classic_frames"  # of an Atari game
KINDS = ("rgb2gray", "mean", "area")  # the preset's own, A3G's earlier ones, and A3G's present ones
FRAME_SKIP = 4  # of a NoFrameskip id
HELD_SCREENS = 2  # with a NoFrameskip id, an observation is the brightest of the present screen and so many before it
MAX_NO_OPS = 30


class A3GFrames(ClassicFrames):
    """A3G also makes the first moves of each game and each life itself, so its agents may never learn to serve.

    Args:
        ale: The emulator.
        crop: The game's row of a crop table.
        kind: "mean" or "area".
        actions: The emulator's action for each of the agent's.
        is_no_frameskip: Whether the game has a NoFrameskip id.
    """

    def __init__(
        self,
        ale: ALEInterface,
        crop: Mapping[str, int] | None,
        kind: str,
        actions: Sequence[Action],
        is_no_frameskip: bool,
    ) -> None:
        super().__init__(ale, crop)
        self._kind = kind
        self._serve = [1, 2] if len(actions) > 2 and actions[1] == Action.FIRE else []
        self._starts_with_no_ops = is_no_frameskip
        self._held: collections.deque[np.ndarray] = collections.deque(maxlen=HELD_SCREENS)
        self._lives = 0

    def hold(self) -> None:
        self._held.append(self._ale.getScreenRGB())

    def _grey_frame(self) -> np.ndarray:
        screen = np.max([*self._held, self._ale.getScreenRGB()], axis=0)[self._rows]
        if self._kind == "mean":
            return self._resized(screen.mean(2).astype(np.float32) / 255)
        small = cv2.resize(screen, (80, 80), interpolation=cv2.INTER_AREA)
        return np.asarray(small @ np.array([0.2989, 0.587, 0.114]), np.float32)

    def begin_game(self, rng: np.random.Generator, advance: Advance) -> None:
        self._held.clear()
        for _ in range(rng.integers(1, MAX_NO_OPS + 1) if self._starts_with_no_ops else 0):
            self._ale.act(Action.NOOP)
        for action in self._serve:
            advance(action)
        self._lives = self._ale.lives()

    def begin_life_if_lost(self, advance: Advance) -> float:
        reward = 0.0
        if 0 < self._ale.lives() < self._lives and not self._ale.game_over():
            self.observe(first=False)  # the running statistics count the frame that ended the life
            reward = sum(advance(action) for action in [0, *self._serve])
        self._lives = self._ale.lives()
        return reward
