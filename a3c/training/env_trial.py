"""Trying a new run's environment, and fitting the defaults to a slow, a batched or a single-instance one."""

from __future__ import annotations

import math
from typing import Any

from a3c.config.layers import Layer, Merged
from a3c.envs import trial as trials
from a3c.envs.instances import USE_A_FUNCTION, Copies
from a3c.envs.packing import unpacked
from a3c.envs.probe import Probe
from a3c.envs.spaces import Spaces
from a3c.envs.trial import Trial
from a3c.errors import BadEnvironment, UsageError
from a3c.runtime.job import Send
from a3c.system.child_process import answer_of
from a3c.training.batched_rows import for_batched

SLOW_EVAL_EPISODES = 3
MAX_ONE_HOT = 100_000  # values of one discrete part of an observation


def for_environment(probed: Probe, draft: Merged) -> tuple[list[Layer], list[str]]:
    """The defaults that suit this environment, and lines that say so. Raises UsageError."""
    _check_trainable(probed)
    if probed.factory.kind.is_ours:
        return [], []
    settings = draft.settings
    trial = _try(probed)
    if trial.refusal:
        raise BadEnvironment(trial.refusal)

    is_batched = probed.factory.is_batched
    changes: dict[str, Any] = {}
    reason = f"{settings.env} takes {probed.seconds:.1f} s to start"
    if trial.only_one:
        reason = f"A process cannot hold two of {settings.env} ({trial.only_one})"
        wants_several = "envs_per_worker" in draft.chosen and settings.envs_per_worker > 1 and not is_batched
        if wants_several or not settings.workers:
            fix = "--workers 1 or more" if is_batched else "--envs-per-worker 1 and --workers 1 or more"
            raise UsageError(f"{reason}. Train with {fix}.")
    elif trial.is_slow:
        times = {"start": trial.build_seconds, "reset": trial.reset_seconds, "step": trial.step_seconds}
        slowest = max(times, key=times.__getitem__)
        reason = f"{settings.env} takes {times[slowest]:.1f} s to {slowest}"
    if is_batched:
        reason, changes = for_batched(probed, trial, draft)
    elif trial.only_one or trial.is_slow:
        changes["envs_per_worker"] = 1
        if settings.reads("reference_batch") and "envs_per_worker" not in draft.chosen:
            changes["reference_batch"] = settings.envs_per_worker * settings.num_steps
        if trial.is_slow:
            changes["eval_episodes"] = min(settings.eval_episodes, SLOW_EVAL_EPISODES)
    changes["heartbeat"] = max(settings.heartbeat, float(math.ceil(4 * (probed.seconds + trial.step_seconds))))
    changes = {
        name: each for name, each in changes.items() if name not in draft.chosen and getattr(settings, name) != each
    }
    said = ", ".join(f"{name} {value:g}" for name, value in changes.items())
    return [Layer(reason, changes)], [f"{reason}, so this run has {said}."] if changes else []


def _check_trainable(probed: Probe) -> None:
    factory = probed.factory
    if probed.keeps_statistics:
        raise UsageError(
            f"The wrapper {probed.keeps_statistics} keeps running statistics, which would differ between environments "
            "and be lost to evaluations and checkpoints. Remove it, with any clipping after it: normalize_observations "
            "and normalize_rewards do the same, and are saved."
        )
    for part in probed.spaces.observation_parts():
        if part.sizes is not None and part.shape[0] > MAX_ONE_HOT:
            raise UsageError(
                f"The {part.name} has {part.shape[0]:,} values, and the limit is {MAX_ONE_HOT:,}, as each is an input "
                "of the network. Give what it stands for, such as a row and a column, as a MultiDiscrete or a Box."
            )
    original = factory.source.original if isinstance(factory.source, Copies) else None
    if original is not None and not trials.plays_alike(factory, probed.spaces, original):
        raise UsageError(
            "A run needs copies of the environment, and a copy of this one plays differently: it may have lost what "
            f"was changed after building. {USE_A_FUNCTION}"
        )


def _try(probed: Probe) -> Trial:
    """With workers, in a process of its own: an environment that crashes or hangs is theirs to report."""
    factory = probed.factory
    settings = factory.settings
    if not settings.workers:
        return trials.run(factory, probed.spaces)
    patience = max(settings.heartbeat, trials.SLOW_BUILD, 4 * probed.seconds)
    answer = answer_of(settings.start_method, patience, _trial_main, factory.packed(), probed.spaces)
    return Trial(*answer) if answer else Trial()


def _trial_main(packed_factory: bytes, spaces: Spaces, send: Send) -> None:
    send({"kind": "answer", "answer": trials.run(unpacked(packed_factory), spaces, lambda: send({"kind": "alive"}))})
