"""Defaults that depend on how many workers really run at once. docs/scaling.md has the measurements behind them."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

from a3c.config.algorithms import Mode
from a3c.config.presets import PRESETS
from a3c.config.schema import Settings

TUNED_FOR = 2  # workers at once
MAX_FULL_WORKERS = 8  # predicted weights make up for this many full rollouts under way. More workers divide them.
# An Atari step's time goes to the emulator, so a batch of down to this many games is nearly as quick as a full one.
CHEAP_ATARI_ENVS = 8
MIN_ENVS_PER_WORKER = 2


def workers_at_once(settings: Settings, cores: int) -> int:
    if settings.simulate_cores or not settings.take_turns:
        return settings.worker_count
    return min(settings.worker_count, cores)


def workers_sharing(envs: int, cores: int) -> int:
    """The most workers, each with a core, that can share these environments evenly."""
    return max(workers for workers in range(1, min(cores, 256) + 1) if envs % workers == 0)


def with_defaults_for(cores: int, settings: Settings, given: Mapping[str, Any], is_atari: bool) -> Settings:
    """Adapt a new run's settings to its stale gradients. What the user has `given` stays as it is."""
    workers = workers_at_once(settings, cores)
    is_stale = workers > TUNED_FOR or settings.cluster is not None
    if not is_stale or settings.traits.mode is not Mode.ASYNCHRONOUS or PRESETS[settings.preset].is_fixed:
        return settings
    changes: dict[str, Any] = {"predict_weights": True}
    fraction = MAX_FULL_WORKERS / workers
    if is_atari:  # as few games at once as the workers of the tuning had, as far as that is cheap
        fraction = min(fraction, max(TUNED_FOR / workers, CHEAP_ATARI_ENVS / settings.envs_per_worker))
    envs = max(MIN_ENVS_PER_WORKER, round(settings.envs_per_worker * fraction))
    if envs < settings.envs_per_worker and "envs_per_worker" not in given:
        changes["envs_per_worker"] = envs
        changes["reference_batch"] = settings.envs_per_worker * settings.num_steps
    return dataclasses.replace(settings, **{name: value for name, value in changes.items() if name not in given})
