"""Trying a few steps of a new run's environment, and fitting the defaults to a slow or a single-instance one."""

from __future__ import annotations

import contextlib
import math
import time
from typing import Any, NamedTuple

import numpy as np

from a3c.config.layers import Layer, Merged
from a3c.envs.batch import EnvBatch
from a3c.envs.factory import EnvFactory
from a3c.envs.packing import unpacked
from a3c.envs.probe import Probe
from a3c.envs.spaces import Spaces
from a3c.errors import BadEnvironment, UsageError
from a3c.runtime.job import Send
from a3c.system.child_process import ChildProcess, wait_for_any

TRIAL_STEPS = 3
# In seconds. Beyond these, stepping several environments in one worker saves nothing, and delays the first update.
SLOW_STEP = 0.1
SLOW_RESET = 2.0
SLOW_BUILD = 10.0
SLOW_EVAL_EPISODES = 3


class Trial(NamedTuple):
    step_seconds: float = 0.0  # of the quickest step
    second_instance_error: str | None = None
    refusal: str | None = None


def for_environment(factory: EnvFactory, probed: Probe, draft: Merged) -> tuple[list[Layer], list[str]]:
    """The defaults that suit this environment, and lines that say so. Raises UsageError."""
    settings = draft.settings
    given = draft.chosen
    is_slow = probed.reset_seconds > SLOW_RESET or probed.build_seconds > SLOW_BUILD
    if factory.kind.is_ours or (probed.spaces.agents and not is_slow):  # their steps go through our own code
        return [], []
    trial = Trial() if is_slow else _try(factory, probed.spaces)
    if trial.refusal:
        raise BadEnvironment(trial.refusal)

    changes: dict[str, Any] = {"envs_per_worker": 1}
    if settings.reads("reference_batch") and "envs_per_worker" not in given:
        changes["reference_batch"] = settings.envs_per_worker * settings.num_steps
    if trial.second_instance_error:
        reason = f"A process cannot hold two of {settings.env} ({trial.second_instance_error})"
        if not settings.workers or "envs_per_worker" in given:
            raise UsageError(f"{reason}. Train with --envs-per-worker 1 and --workers 1 or more.")
    elif is_slow or trial.step_seconds > SLOW_STEP:
        times = {"start": probed.build_seconds, "reset": probed.reset_seconds, "step": trial.step_seconds}
        slowest = max(times, key=times.__getitem__)
        reason = f"{settings.env} takes {times[slowest]:.1f} s to {slowest}"
        changes["eval_episodes"] = min(settings.eval_episodes, SLOW_EVAL_EPISODES)
        changes["heartbeat"] = max(settings.heartbeat, float(math.ceil(4 * sum(times.values()))))
    else:
        return [], []
    changes = {name: value for name, value in changes.items() if name not in given and getattr(settings, name) != value}
    said = ", ".join(f"{name} {value:g}" for name, value in changes.items())
    return [Layer(reason, changes)], [f"{reason}, so this run has {said}."] if changes else []


def _try(factory: EnvFactory, spaces: Spaces) -> Trial:
    """With workers, in a process of its own: an environment that crashes or hangs is theirs to report."""
    settings = factory.settings
    if not settings.workers:
        return _trial(factory, spaces)
    child = ChildProcess(settings.start_method, _trial_main, factory.packed(), spaces)
    deadline = time.monotonic() + max(settings.heartbeat, SLOW_BUILD)
    trial = None
    try:
        while trial is None and not child.is_gone and time.monotonic() < deadline:
            wait_for_any([child], 0.1)
            trial = next((Trial(*message["trial"]) for message in child.messages()), None)
    finally:
        child.interrupt()
        child.end(patience=1)
    return trial or Trial()


def _trial_main(packed_factory: bytes, spaces: Spaces, send: Send) -> None:
    send({"kind": "trial", "trial": _trial(unpacked(packed_factory), spaces)})


def _trial(factory: EnvFactory, spaces: Spaces) -> Trial:
    settings = factory.settings
    step_seconds = math.inf
    try:
        with contextlib.closing(EnvBatch(factory, spaces, [settings.seed or 0])) as envs:
            for _ in range(TRIAL_STEPS):
                began = time.monotonic()
                envs.step(_first_legal_action(envs, spaces))
                step_seconds = min(step_seconds, time.monotonic() - began)
                if step_seconds > SLOW_RESET:
                    break
            if settings.envs_per_worker > 1 or not settings.workers:  # the evaluator then shares the process
                try:
                    envs.add([1])
                except Exception as error:
                    return Trial(step_seconds, f"{type(error).__name__}: {error}")
    except BadEnvironment as error:
        return Trial(refusal=str(error))
    except Exception:  # a worker will meet it too, and show its traceback
        return Trial()
    return Trial(step_seconds)


def _first_legal_action(envs: EnvBatch, spaces: Spaces) -> np.ndarray:
    codec = spaces.actions()
    action: np.ndarray = np.zeros((1, len(codec.sizes)), codec.dtype)
    if spaces.mask_source:
        mask = envs.observations()[spaces.mask_index()][0, -sum(codec.discrete_sizes) :]
        for component, own in enumerate(np.split(mask, np.cumsum(codec.discrete_sizes)[:-1])):
            action[0, component] = own.argmax()
    return action
