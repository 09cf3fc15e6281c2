"""From the Atari screen to an observation: the fast way, the classic way, or as Gymnasium gives it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

import cv2
import numpy as np
from ale_py import ALEInterface
from gymnasium.spaces import Box

from a3c.config.schema import Settings
from a3c.envs.atari.sprite import Place, Sprite, halved
from a3c.errors import UsageError

MIN_OPENCV = (4, 13)  # the first whose look-up tables take 16 bits
EDGE = 32  # the bit of grey that is flipped along the edges of a picture that wraps around, so that they still show
Advance = Callable[[int], float]  # plays one step without looking at it, and returns its reward


def _rows(crop: Mapping[str, int] | None) -> slice:
    return slice(crop["crop1"], crop["crop2"] + 160) if crop else slice(None)


@functools.lru_cache(maxsize=16)  # so that a worker's games share them
def _for_pairs(table: bytes) -> np.ndarray:
    """A table that does to two bytes at once what `table` does to each."""
    single = np.frombuffer(table, np.uint8).astype(np.uint16)
    return np.ravel(np.add.outer(single << 8, single))


class Palette:
    """A level for each of a game's colours. Looking it up is much quicker than the emulator's own conversion.

    The emulator does not tell its palette, so each entry is read from a screen of `levels` when it first appears.
    """

    UNSEEN = 255  # no Atari colour is this bright, or this yellow

    def __init__(self, levels: Callable[[ALEInterface], np.ndarray]) -> None:
        self._levels = levels
        self._table = np.full(256, self.UNSEEN, np.uint8)

    def _as_far_as_known(self, colours: np.ndarray) -> np.ndarray:
        pairs: np.ndarray = cv2.LUT(colours.view(np.uint16), _for_pairs(self._table.tobytes()))
        return pairs.view(np.uint8)

    def look_up(self, colours: np.ndarray, emulators: Sequence[ALEInterface]) -> np.ndarray:
        """`colours` has two dimensions and an even width, and comes from the present screens of the `emulators`."""
        levels = self._as_far_as_known(colours)
        if levels.max() == self.UNSEEN:
            for ale in emulators:
                self._table[ale.getScreen()] = self._levels(ale)
            levels = self._as_far_as_known(colours)
        return levels


def _hues(ale: ALEInterface) -> np.ndarray:
    """How yellow (towards 255) or blue (towards 0) each pixel is. In grey, Ms. Pac-Man looks like a ghost."""
    return np.asarray(np.clip(ale.getScreenRGB() @ np.array([0.1, 0.4, -0.5]) + 128.5, 1, 255))


class Frames(Protocol):
    """Turns one game's screens into observations. Only `observe` must be defined."""

    space: Box

    def observe(self, first: bool) -> np.ndarray:
        """The observation of the present screen. `first` marks the one that begins a game."""

    def hold(self) -> None:
        """Take in a screen that comes shortly before a step's last one."""
        return

    def begin_game(self, rng: np.random.Generator, advance: Advance) -> None:
        """Make any moves between a reset and its observation."""
        return

    def begin_life_if_lost(self, advance: Advance) -> float:
        """Make any moves between a step and its observation, and return their reward."""
        return 0.0


class FastFrames(Frames):
    """Bytes [height, 80, channels]: the grey screen at half size, what changed in each of the last steps, and hues.

    A change is `new - old + 128`, saturated. Halving is an exact 2 x 2 mean, which loses no one-pixel ball and is
    an order of magnitude quicker than any other resize.

    With a `player`, the picture is shifted so that this sprite is in the middle, and wraps around at the edges. What
    an enemy just to its left means is then learned once, and not again for each place where the two can meet.
    """

    def __init__(
        self, ale: ALEInterface, crop: Mapping[str, int] | None, stack: int, color: bool, player: Sprite | None = None
    ) -> None:
        if tuple(map(int, cv2.__version__.split(".")[:2])) < MIN_OPENCV:
            raise UsageError(
                f"Atari needs OpenCV 4.13 or later, and {cv2.__version__} is installed. Run: pip uninstall "
                "opencv-python; pip install --force-reinstall opencv-python-headless"
            )
        self._screen_shape = ale.getScreenDims()
        kept = range(self._screen_shape[0])[_rows(crop)]
        height = len(kept) // 2
        self._ale = ale
        self._stack = stack
        self._rows = slice(kept.start, kept.start + 2 * height)
        self._greys = Palette(ALEInterface.getScreenGrayscale)
        self._hues = Palette(_hues) if color else None
        self.space = Box(0, 255, (height, 80, stack + color), np.uint8)
        self._player = player
        self._corner = (0, 0)  # the pixel of the halved screen with which the observation starts
        self._held: np.ndarray | None = None
        self._earlier: list[np.ndarray] = []  # the last frame, then the changes that the next observation repeats

    def hold(self) -> None:
        """Remember the screen, so that the next observation is the brighter of it and the one after."""
        self.hold_all([self])

    def hold_all(self, games: Sequence[FastFrames]) -> None:
        for game, grey in zip(games, self._screens(games)[1], strict=True):
            game._held = grey

    def _screens(self, games: Sequence[FastFrames]) -> tuple[np.ndarray, np.ndarray]:
        """The screens [games, rows, 160]: whole in the emulator's colours, and cropped in grey."""
        emulators = [game._ale for game in games]
        screens = np.empty((len(games), *self._screen_shape), np.uint8)
        for ale, screen in zip(emulators, screens, strict=True):
            ale.getScreen(screen)
        colours = screens[:, self._rows]
        return screens, self._greys.look_up(colours.reshape(len(games), -1), emulators).reshape(colours.shape)

    def observe(self, first: bool) -> np.ndarray:
        return np.asarray(self.observe_all([self], first)[0])

    def observe_all(self, games: Sequence[FastFrames], first: bool = False) -> np.ndarray:
        """The observations of several games that are like this one. They are processed as one tall picture."""
        height, width, channels = self.space.shape
        count = len(games)
        screens, greys = self._screens(games)
        for game, grey in zip(games, greys, strict=True):
            if game._held is not None:
                np.maximum(grey, game._held, out=grey)
                game._held = None
        frame = cv2.resize(greys.reshape(-1, 2 * width), (width, count * height), interpolation=cv2.INTER_AREA)

        planes = [frame]
        if first:
            planes += [np.full_like(frame, 128)] * (self._stack - 1)
        elif self._stack > 1:
            last, *changes = map(np.concatenate, zip(*(game._earlier for game in games), strict=True))
            planes += [cv2.addWeighted(frame, 1, last, -1, 128), *changes]
        for index, game in enumerate(games):
            game._earlier = [plane[index * height : (index + 1) * height] for plane in planes[:-1]]
        if self._hues:
            sampled = halved(screens[:, self._rows])
            planes.append(self._hues.look_up(sampled.reshape(-1, width), [game._ale for game in games]))
        pictures: np.ndarray = cv2.merge(planes).reshape(count, height, width, channels)
        if self._player:
            pictures[:, 0, :, 0] ^= EDGE
            pictures[:, 1:, 0, 0] ^= EDGE
            for game, picture, place in zip(games, pictures, self._player.locate(screens), strict=True):
                game._centre(picture, place, first)
        return pictures

    def _centre(self, picture: np.ndarray, place: Place | None, first: bool) -> None:
        """Shift the picture in place. While the player does not show, the view stays where it was."""
        height, width, _ = picture.shape
        if place:
            self._corner = ((place[0] - self._rows.start) // 2 - height // 2) % height, (place[1] - width) // 2 % width
        elif first:
            self._corner = (0, 0)
        row, column = self._corner
        lifted = np.concatenate((picture[row:], picture[:row]))
        np.concatenate((lifted[:, column:], lifted[:, :column]), 1, out=picture)


class ClassicFrames(Frames):
    """Floats of shape [80, 80, 1], standardised by this game's own running statistics."""

    DECAY = 0.9999

    def __init__(self, ale: ALEInterface, crop: Mapping[str, int] | None) -> None:
        from skimage.color import rgb2gray  # slow to import, and only this preset needs it

        self._ale = ale
        self._rows = _rows(crop)
        self._height = crop["dimension2"] if crop else 80
        self._to_grey = rgb2gray
        self.space = Box(-np.inf, np.inf, (80, 80, 1), np.float32)
        self._mean = self._std = 0.0
        self._count = 0

    def _resized(self, grey: np.ndarray) -> np.ndarray:
        return cv2.resize(cv2.resize(grey, (80, self._height)), (80, 80))

    def _grey_frame(self) -> np.ndarray:
        return self._resized(self._to_grey(self._ale.getScreenRGB()[self._rows]))

    def observe(self, first: bool) -> np.ndarray:
        frame = self._grey_frame()
        self._count += 1
        self._mean += (1 - self.DECAY) * (float(frame.mean()) - self._mean)
        self._std += (1 - self.DECAY) * (float(frame.std()) - self._std)
        bias = 1 - self.DECAY**self._count
        return np.asarray((frame - self._mean / bias) / (self._std / bias + 1e-8), np.float32)[..., None]


class RawFrames(Frames):
    """What Gymnasium's own Atari environment gives for an `obs_type`."""

    def __init__(self, ale: ALEInterface, obs_type: str) -> None:
        self._read = {"ram": ale.getRAM, "rgb": ale.getScreenRGB, "grayscale": ale.getScreenGrayscale}[obs_type]
        self.space = Box(0, 255, self.observe(True).shape, np.uint8)

    def observe(self, first: bool) -> np.ndarray:
        return np.asarray(self._read())  # type: ignore[operator]


def _fast_frames(ale: ALEInterface, settings: Settings) -> FastFrames:
    player = Sprite(**settings.player_sprite) if settings.egocentric and settings.player_sprite else None
    return FastFrames(ale, settings.crop, settings.frame_stack, settings.color, player)


PIPELINES: dict[str, Callable[[ALEInterface, Settings], Frames]] = {
    "fast": _fast_frames,
    "classic": lambda ale, settings: ClassicFrames(ale, settings.crop),
}
