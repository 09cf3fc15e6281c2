"""Playing a few random steps before a run: what do they cost, and do two instances keep out of each other's way?"""

from __future__ import annotations

import contextlib
import dataclasses
import hashlib
import itertools
import math
import random
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from a3c.envs import masks
from a3c.envs.batches import Batch, batch_class
from a3c.envs.factory import EnvFactory
from a3c.envs.probe import layers_of
from a3c.envs.spaces import Spaces
from a3c.errors import BadEnvironment

TIMED_STEPS = 3
TIMED_ROWS = 64  # of a batched simulator,
QUICK_RESET = 0.02  # if one row resets within these seconds
PLAYED_STEPS = 64  # at most, in one play
PLAY_SECONDS = 0.05  # after which a play ends, once it has had the timed steps
# In seconds. Beyond these, stepping several environments in one worker saves nothing, and delays the first update.
SLOW_STEP = 0.1
SLOW_RESET = 2.0
SLOW_BUILD = 10.0


class Trial(NamedTuple):
    """The times leave out what happens only once in a process, such as an import or a compilation."""

    build_seconds: float = 0.0
    reset_seconds: float = 0.0
    step_seconds: float = 0.0  # of the whole batch
    row_seconds: float = math.inf  # what each further row adds to a step of a batched simulator
    only_one: str | None = None  # why a process can hold only one instance
    refusal: str | None = None

    @property
    def is_slow(self) -> bool:
        return self.step_seconds > SLOW_STEP or self.reset_seconds > SLOW_RESET or self.build_seconds > SLOW_BUILD


def run(factory: EnvFactory, spaces: Spaces, heartbeat: Callable[[], object] = lambda: None) -> Trial:
    """`heartbeat` is called after each call to an environment."""
    settings = factory.settings
    trial = Trial()
    try:
        with contextlib.ExitStack() as held:
            held.enter_context(_own_global_generators())

            def build(index: int, rows: int = 1) -> Batch:
                envs = batch_class(factory)(factory, spaces, range(rows), first_index=index, heartbeat=heartbeat)
                return held.enter_context(contextlib.closing(envs))

            first = build(0)
            trial = Trial(reset_seconds=_seconds(lambda: first.restart([0])), step_seconds=_step_seconds(first, spaces))
            if trial.is_slow and settings.workers:
                return trial
            try:
                began = time.perf_counter()
                second = build(1, TIMED_ROWS if factory.is_batched and trial.reset_seconds < QUICK_RESET else 1)
            except Exception as error:
                return trial._replace(only_one=f"{type(error).__name__}: {error}")
            trial = trial._replace(build_seconds=time.perf_counter() - began - trial.reset_seconds)
            if len(second) > len(first):
                more_seconds = _step_seconds(second, spaces) - trial.step_seconds
                trial = trial._replace(row_seconds=max(0, more_seconds) / (len(second) - len(first)))
            return trial._replace(only_one=_dependence(first, second, spaces, trial.is_slow))
    except BadEnvironment as error:
        return Trial(refusal=str(error))
    except Exception:  # a worker will meet it too, and show its traceback
        return trial


def _seconds(call: Callable[[], object]) -> float:
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def _step_seconds(envs: Batch, spaces: Spaces) -> float:
    """The quickest of a few. The first may compile something, so one slow step proves nothing."""
    steps = _steps(envs, spaces, np.random.default_rng(0))
    least = math.inf
    for count in range(PLAYED_STEPS):
        least = min(least, _seconds(lambda: next(steps)))
        if (count and least > SLOW_RESET) or (count >= TIMED_STEPS and count * least > PLAY_SECONDS / 10):
            break
    return least


def _steps(envs: Batch, spaces: Spaces, rng: np.random.Generator) -> Iterator[bytes]:
    """Plays at random, and yields a digest of each step."""
    while True:
        step = envs.step(masks.random_actions(envs.observations(), spaces, rng))
        yield hashlib.sha256(
            b"".join(each.tobytes() for each in (*step.observations, step.rewards, step.done))
        ).digest()


@contextlib.contextmanager
def _own_global_generators() -> Iterator[None]:
    states = random.getstate(), np.random.get_state()
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])


def _layers(envs: Batch) -> list[Any]:
    return list(layers_of(envs.envs[0]))


def _seeded_steps(envs: Batch, spaces: Spaces, seed: int) -> Iterator[bytes]:
    """Many environments ignore the seed of a reset, and draw from a global generator or from one of their own."""
    random.seed(seed)
    np.random.seed(seed)
    for layer in _layers(envs):
        for held in vars(layer).values():
            if isinstance(held, random.Random | np.random.RandomState):
                held.seed(seed)
            elif isinstance(held, np.random.Generator):
                held.bit_generator.state = type(held.bit_generator)(seed).state
    envs.restart([seed])
    return _steps(envs, spaces, np.random.default_rng(seed))


def _play(envs: Batch, spaces: Spaces, count: int | None = None) -> list[bytes]:
    """So many steps, or as many as are quick."""
    deadline = time.monotonic() + PLAY_SECONDS
    steps = enumerate(itertools.islice(_seeded_steps(envs, spaces, 0), count or PLAYED_STEPS))
    timely = itertools.takewhile(lambda each: count or each[0] < TIMED_STEPS or time.monotonic() < deadline, steps)
    return [digest for _, digest in timely]


def _dependence(first: Batch, second: Batch, spaces: Spaces, is_slow: bool) -> str | None:
    """How two instances depend on each other, if a play that repeats goes otherwise while the second plays too."""
    if _layers(first)[-1] is _layers(second)[-1]:
        return "every call returns the same object"
    if is_slow:
        return None
    alone = _play(first, spaces)

    def is_disturbed() -> bool:
        steps = _seeded_steps(first, spaces, 0)
        with _own_global_generators():
            others = _seeded_steps(second, spaces, 1)
        for expected in alone:
            with _own_global_generators():  # to share those is harmless
                next(others)
            if next(steps) != expected:
                return True
        return False

    is_dependent = all(is_disturbed() and _play(first, spaces, len(alone)) == alone for _ in range(2))
    return "they share state, so stepping one changes the other" if is_dependent else None


def plays_alike(factory: EnvFactory, spaces: Spaces, original: Any) -> bool:
    """Whether the factory's environment plays as `original` does, as far as that repeats. `original` stays open."""
    of_original = dataclasses.replace(factory, source=lambda: original)
    with _own_global_generators(), contextlib.closing(batch_class(factory)(factory, spaces, [0])) as copy:
        theirs = batch_class(factory)(of_original, spaces, [0])
        played = _play(theirs, spaces)
        return _play(copy, spaces, len(played)) == played or _play(theirs, spaces, len(played)) != played
