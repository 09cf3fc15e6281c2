"""Resizing the images of environments other than Atari, whose frames are a preset's work."""

from __future__ import annotations

import itertools

import cv2
import numpy as np

LARGE_PIXELS = 100 * 100  # with more than these, an image of bytes is reduced unasked,
REDUCED_PIXELS = 84 * 84  # to at most these
SMALLEST_SIDE = 5  # of anything that counts as an image
MAX_CHANNELS = 4  # that OpenCV averages at once


def automatic_size(height: int, width: int) -> list[int] | None:
    """A whole factor keeps the proportions, and is the quickest."""
    if height * width <= LARGE_PIXELS:
        return None
    factor = next(each for each in itertools.count(2) if (height // each) * (width // each) <= REDUCED_PIXELS)
    return [max(SMALLEST_SIDE, side // factor) for side in (height, width)]


def resized(images: np.ndarray, height: int, width: int) -> np.ndarray:
    """[B, H, W, C] -> [B, height, width, C]. Each new pixel is the mean of the area that it covers."""
    count, _, old_width, channels = images.shape
    if channels > MAX_CHANNELS:
        return np.concatenate([resized(images[..., [channel]], height, width) for channel in range(channels)], -1)
    column = images.reshape(-1, old_width, channels)  # one tall image: no area reaches from one into the next
    return cv2.resize(column, (width, count * height), interpolation=cv2.INTER_AREA).reshape(count, height, width, -1)
