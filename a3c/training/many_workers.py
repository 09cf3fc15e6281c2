"""Defaults that depend on how many workers really run at once. docs/scaling.md has the measurements behind them."""

from __future__ import annotations

from typing import Any

from a3c.config.algorithms import Mode
from a3c.config.layers import Layer, Merged
from a3c.config.presets import PRESETS
from a3c.config.schema import Settings

TUNED_FOR = 2  # workers at once
MAX_FULL_WORKERS = 8  # predicted weights make up for this many full rollouts under way. More workers divide them.
MIN_ENVS_PER_WORKER = 2


def workers_at_once(settings: Settings, cores: int) -> int:
    if settings.simulate_cores or not settings.take_turns:
        return settings.worker_count
    return min(settings.worker_count, cores)


def for_many_workers(draft: Merged, cores: int, cheap_batch: int | None, may_shrink: bool = True) -> list[Layer]:
    """Defaults for stale gradients. Stepping `cheap_batch` environments is nearly as quick as stepping more."""
    settings = draft.settings
    workers = workers_at_once(settings, cores)
    is_stale = workers > TUNED_FOR or settings.cluster is not None
    if not is_stale or settings.traits.mode is not Mode.ASYNCHRONOUS or PRESETS[settings.preset].is_fixed:
        return []
    changes: dict[str, Any] = {"predict_weights": True}
    fraction = MAX_FULL_WORKERS / workers
    if cheap_batch:  # as few environments at once as the workers of the tuning had, as far as that is cheap
        fraction = min(fraction, max(TUNED_FOR / workers, cheap_batch / settings.envs_per_worker))
    envs = max(MIN_ENVS_PER_WORKER, round(settings.envs_per_worker * fraction))
    if may_shrink and envs < settings.envs_per_worker and "envs_per_worker" not in draft.chosen:
        changes |= {"envs_per_worker": envs, "reference_batch": settings.envs_per_worker * settings.num_steps}
    return [Layer("a cluster" if settings.cluster else f"{workers} workers at once", changes)]
