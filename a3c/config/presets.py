"""The Atari presets. Each is a section of settings/atari.yml, and what this file says of its network and frames."""

from __future__ import annotations

from typing import NamedTuple


class Preset(NamedTuple):
    encoder: str  # a key of `nets.encoders.IMAGE_ENCODERS`
    frames: str  # a key of `envs.atari.frames.PIPELINES`
    base: str | None = None  # the preset whose settings lie under its own
    is_fixed: bool = False  # it reproduces other code: its network, its frames and its defaults do not adapt


PRESETS = {
    "fast": Preset(encoder="convolutional", frames="fast"),
    "classic": Preset(encoder="classic", frames="classic", is_fixed=True),
    "large": Preset(encoder="convolutional", frames="fast", base="fast"),
}
