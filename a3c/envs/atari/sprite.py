"""The sprite that the joystick moves: finding out which it is, and where it is on a screen.

Nothing here knows any game. Before a run starts, two different moves are played from one state, a few dozen times,
and what differs between the two screens is the player. From then on it is followed by its colour, on the screen alone.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
from ale_py import Action, ALEInterface

MOVE_FRAMES = 16  # for which a trial holds its move
MAX_TRIALS = 400
PAIRS = 40  # of screens that differ, to judge by
MIN_EXPLAINED = 0.6  # the share of them in which a sprite must be what differs. Where the whole scene moves, none is.
REACH = 16  # pixels from a sprite's centre to its far edge, at most
BLUR = (9, 7)  # about a sprite's width and height, on the halved screen

Place = tuple[int, int]  # a row and a column of the screen


class Sprite(NamedTuple):
    color: int  # in the emulator's palette
    top: int  # the rows in which to look, as others may have the score or the spare lives in the same colour
    bottom: int

    def locate(self, screens: np.ndarray) -> list[Place | None]:
        """In each of the emulator's screens [N, rows, 160], where the colour is densest. None if it does not show."""
        places: list[Place | None] = []
        for marks in (halved(screens[:, self.top : self.bottom]) == self.color).view(np.uint8):
            left, top, width, height = cv2.boundingRect(marks)
            if not width:
                places.append(None)
                continue
            around = marks[top : top + height, left : left + width].astype(np.float32)
            row, column = divmod(int(cv2.GaussianBlur(around, BLUR, 0, borderType=cv2.BORDER_CONSTANT).argmax()), width)
            places.append((self.top + 2 * (top + row), 2 * (left + column)))
        return places


def halved(screens: np.ndarray) -> np.ndarray:
    """Every other row and column of the bytes [..., rows, 160]. A cast is quicker than a strided copy."""
    return screens[..., ::2, :].view("<u2").astype(np.uint8)


def find_player(ale: ALEInterface) -> Sprite | None:
    """Plays on this emulator, which must have no frame skip and no sticky actions. None if no sprite fits."""
    pairs = np.array(list(itertools.islice(_differing_pairs(ale), PAIRS)))
    if len(pairs) < PAIRS / 4:
        return None
    colors = np.unique(pairs.swapaxes(0, 1)[:, pairs[:, 0] != pairs[:, 1]]).tolist()
    explained, best = max((_explained(sprite, pairs), sprite) for sprite in (_candidate(pairs, c) for c in colors))
    return best if explained >= MIN_EXPLAINED else None


def _differing_pairs(ale: ALEInterface) -> Iterator[np.ndarray]:
    """Plays at random, and yields the screens [2, rows, 160] to which two moves from one state lead."""
    rng = np.random.default_rng(0)
    actions = ale.getMinimalActionSet()
    moves = [action for action in actions if "FIRE" not in action.name]  # a shot is not the player

    def screen_after(action: Action) -> np.ndarray:
        for _ in range(MOVE_FRAMES):
            ale.act(action)
        return np.asarray(ale.getScreen())

    for _ in range(MAX_TRIALS if len(moves) > 1 else 0):
        if ale.game_over():
            ale.reset_game()
        screen_after(actions[rng.integers(len(actions))])
        state = ale.cloneState()
        one, other = rng.choice(len(moves), 2, replace=False)
        first = screen_after(moves[one])
        ale.restoreState(state)
        second = screen_after(moves[other])
        if (first != second).any():
            yield np.stack((first, second))


def _candidate(pairs: np.ndarray, color: int) -> Sprite:
    """This colour in the stretch of rows where it moves most, which ends at rows where it mostly stays put."""
    marks = halved(pairs) == color
    shown = marks.any((1, 3)).mean(0)
    moved = (marks[:, 0] != marks[:, 1]).any(2).mean(0)
    still = np.flatnonzero((shown > 0.2) & (moved < 0.3 * shown)).tolist()
    stretches = zip([0, *(row + 1 for row in still)], [*still, len(shown)], strict=True)
    top, bottom = max(stretches, key=lambda rows: moved[slice(*rows)].sum())
    return Sprite(color, 2 * top, 2 * max(bottom, top + 1))


def _explained(sprite: Sprite, pairs: np.ndarray) -> float:
    """The share of the pairs in which the sprite is at two places, and most of what differs lies around those."""
    count = 0
    for pair in pairs:
        one, other = sprite.locate(pair)
        if one and other and one != other:
            differences = 2 * np.argwhere(np.not_equal(*halved(pair)))
            distances = np.abs(differences[:, None] - [one, other]).max(2).min(1)
            count += int(np.median(distances) <= REACH)
    return count / len(pairs)
