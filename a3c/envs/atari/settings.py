"""Settings for an Atari run that takes Gymnasium's own observations in place of a preset's frames."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

from a3c.config.presets import PRESETS
from a3c.config.schema import Settings
from a3c.errors import UsageError

SKIP_FRAMES = ("AtariPreprocessing", "DeepMindAtari")  # wrappers with a `frame_skip` of their own
NEED_THE_SCREEN = ("GrayscaleObservation", *SKIP_FRAMES)  # wrappers that would misread a preset's frames
FRAME_SETTINGS: dict[str, Any] = {"crop": None, "color": False, "max_pool": False, "egocentric": False}


def with_gymnasium_observations(settings: Settings, given: Mapping[str, Any]) -> Settings:
    """If `obs_type` or a wrapper asks for them. Otherwise the settings stay as they are."""
    wrappers = [path.rpartition(".")[2] for entry in settings.env_wrapper for path in entry]
    env_kwargs = ({"obs_type": "rgb"} if set(wrappers) & set(NEED_THE_SCREEN) else {}) | settings.env_kwargs
    if "obs_type" not in env_kwargs:
        return settings
    if PRESETS[settings.preset].is_fixed:
        raise UsageError(f"The {settings.preset} preset has fixed frames, and cannot take an obs_type.")
    for name in FRAME_SETTINGS:
        if given.get(name):
            raise UsageError(f"{name} is for a preset's frames, and this run has obs_type {env_kwargs['obs_type']}.")
    if "AtariPreprocessing" in wrappers:  # it skips frames itself
        env_kwargs = {"frameskip": 1} | env_kwargs
    frame_stack = given.get("frame_stack", 1)
    return dataclasses.replace(settings, env_kwargs=env_kwargs, frame_stack=frame_stack, **FRAME_SETTINGS)


def wrappers_frame_skip(settings: Settings) -> int:
    """How many of the game's own steps the run's wrappers make for one."""
    wrappers = [(path.rpartition(".")[2], own) for entry in settings.env_wrapper for path, own in entry.items()]
    return math.prod(int(arguments.get("frame_skip", 4)) for name, arguments in wrappers if name in SKIP_FRAMES)
