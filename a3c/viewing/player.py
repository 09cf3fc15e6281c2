"""Playing a saved model, one episode after another, on any screens that want to show it."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

import numpy as np
import torch

from a3c import boundary
from a3c.console import say
from a3c.envs.batch import Episode, Observations
from a3c.envs.batches import batch_class
from a3c.envs.factory import EnvFactory
from a3c.envs.kind import Env
from a3c.envs.spaces import Spaces
from a3c.errors import RunError, UsageError
from a3c.nets.policy import Policy
from a3c.rollouts.episodes import StepCallback, play_episodes
from a3c.rollouts.seeding import seed_globals, seeded

PANEL_FPS = 10  # of an overlay with no picture beside it


class Screen(Protocol):
    def show(self, frame: np.ndarray, fps: float) -> bool:
        """Take an RGB frame of a video at `fps` frames a second. False asks to stop."""


def _pictures(factory: EnvFactory, env: Env) -> tuple[list[np.ndarray], float]:
    with boundary.Inside():
        return factory.kind.pictures(env)


def _with_overlay(
    policy: Policy, factory: EnvFactory, spaces: Spaces, env: Env, draws_picture: bool, held: contextlib.ExitStack
) -> Callable[[np.ndarray], tuple[list[np.ndarray], float]]:
    """A function from the action just chosen to the frames that led up to it, each with the panel of that choice."""
    from a3c.viewing.overlay import Overlay, beside  # pygame, which scoring does not need

    may_be_rgb = not factory.kind.frame_keywords(factory.settings)
    overlay = held.enter_context(contextlib.closing(Overlay(policy, spaces, env, may_be_rgb)))

    def frames_for(action: np.ndarray) -> tuple[list[np.ndarray], float]:
        panel = overlay.draw(action)
        if not draws_picture:
            return [panel], PANEL_FPS
        frames, fps = _pictures(factory, env)
        return [beside(frame, panel) for frame in frames], fps

    return frames_for


def play(
    policy: Policy,
    factory: EnvFactory,
    spaces: Spaces,
    count: int,
    seed: int,
    temperature: float,
    step_limit: int | None = None,
    screens: Sequence[Screen] = (),
    on_step: StepCallback | None = None,
    *,
    overlay: bool = False,
    between_steps: Callable[[], bool] = lambda: True,
) -> Iterator[Episode]:
    """Yields each finished episode. If play stops before the first ends, yields that one, as truncated.

    With `overlay`, the screens show the panel of `viewing.overlay` too. `between_steps` may wait, or change the
    policy's weights, and returns False to stop.
    """
    draws_picture = bool(screens) and "rgb_array" in factory.render_modes()
    if screens and not draws_picture and not overlay:
        raise UsageError(
            f"{factory.settings.env} draws no picture: it has no rgb_array render mode. --overlay works without one."
        )
    torch.set_num_threads(1)
    seed_globals(seed)
    rng, seeds = seeded(seed, 1)
    render_mode = "rgb_array" if draws_picture else None
    envs = batch_class(factory)(factory, spaces, seeds, warn=say, capped=True, render_mode=render_mode)
    any_finished = False
    with contextlib.ExitStack() as held:
        held.callback(envs.close)
        overlaid = _with_overlay(policy, factory, spaces, envs.envs[0], draws_picture, held) if overlay else None
        frames: list[np.ndarray] = []
        fps = 0.0

        def before_step(observations: Observations, actions: np.ndarray) -> None:
            nonlocal frames, fps
            if on_step:
                on_step(observations, actions)
            if overlaid:
                frames, fps = overlaid(actions[0])

        for steps, episodes in enumerate(play_episodes(policy, envs, count, temperature, rng, before_step), 1):
            if not all(math.isfinite(episode.score) for episode in episodes):
                raise RunError(f"{factory.settings.env} gave a NaN or infinite reward.")
            if screens and not overlaid:
                frames, fps = _pictures(factory, envs.envs[0])
            shown = all(screen.show(frame, fps) for frame in frames for screen in screens)
            any_finished |= bool(episodes)
            yield from episodes
            if not shown or steps == step_limit or not between_steps():
                break
        if not any_finished:
            yield envs.episode(0, truncated=True)
