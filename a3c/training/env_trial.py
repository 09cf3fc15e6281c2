"""Trying a new run's environment, and fitting the defaults to a slow, a batched or a single-instance one."""

from __future__ import annotations

import math
from typing import Any

from a3c.config.algorithms import Mode
from a3c.config.layers import Layer, Merged
from a3c.config.schema import Settings
from a3c.envs import trial as trials
from a3c.envs.instances import USE_A_FUNCTION, Copies
from a3c.envs.packing import unpacked
from a3c.envs.probe import Probe
from a3c.envs.spaces import Spaces
from a3c.envs.trial import Trial
from a3c.errors import BadEnvironment, UsageError
from a3c.runtime.job import Send
from a3c.system.child_process import answer_of

SLOW_EVAL_EPISODES = 3
MAX_ONE_HOT = 100_000  # values of one discrete part of an observation
CHEAP_ROW = 4e-6  # seconds. Simulators in NumPy or C++ are well below it, and those in plain Python well above.
CHEAP_ROWS = 64
MAX_CHEAP_INPUTS = 256  # with more numbers in an observation, the network is what a row costs
MIN_UPDATES = 900  # that more rows must leave in a budget of steps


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
    if trial.is_slow and not is_batched:
        changes["eval_episodes"] = min(settings.eval_episodes, SLOW_EVAL_EPISODES)
    if is_batched:
        reason, changes = _for_batched(probed, trial, draft)
    elif trial.only_one or trial.is_slow:
        changes["envs_per_worker"] = 1
        if settings.reads("reference_batch") and "envs_per_worker" not in draft.chosen:
            changes["reference_batch"] = settings.envs_per_worker * settings.num_steps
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


def _for_batched(probed: Probe, trial: Trial, draft: Merged) -> tuple[str, dict[str, Any]]:
    settings = draft.settings
    if probed.fixed_rows:
        reason = f"{settings.env} has {probed.fixed_rows} rows"
        if "envs_per_worker" in draft.chosen and settings.envs_per_worker != probed.fixed_rows:
            raise UsageError(
                f"{reason}, so envs_per_worker cannot be {settings.envs_per_worker}. Let it take num_envs."
            )
        rows = probed.fixed_rows
    else:
        reason = f"A row of {settings.env} costs little"
        rows = settings.envs_per_worker if "envs_per_worker" in draft.chosen else _rows_for(trial, probed, settings)
    changes = {"envs_per_worker": rows}
    if settings.traits.mode is Mode.ON_POLICY and settings.reads("batch_size") and rows > settings.envs_per_worker:
        changes["batch_size"] = settings.batch_size * rows // settings.envs_per_worker
    return reason, changes


def _rows_for(trial: Trial, probed: Probe, settings: Settings) -> int:
    """A step of the trainer has a fixed cost, which cheap rows share. Replay's cost is in its updates instead.

    A shipped entry was tuned for its own batch.
    """
    inputs = sum(math.prod(part.shape) for part in probed.spaces.parts())
    is_cheap = trial.row_seconds < CHEAP_ROW and inputs <= MAX_CHEAP_INPUTS
    if not is_cheap or settings.traits.off_policy or probed.factory.kind.defaults(settings.preset):
        return settings.envs_per_worker
    affordable = (settings.steps or math.inf) / (MIN_UPDATES * settings.num_steps)
    return max(settings.envs_per_worker, int(min(CHEAP_ROWS, affordable)))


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
