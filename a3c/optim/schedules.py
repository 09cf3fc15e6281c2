"""Values that change over a run. `progress` is the fraction of the budget that is spent."""

from __future__ import annotations

import math

import numpy as np

from a3c.config.schema import Settings

MIN_FRACTION = 1e-3  # of its first value, which a falling schedule keeps at the end
GAP_WINDOW = 20_000  # steps of one worker, over which the gap between rewards is averaged


def scheduled(setting: float | str, progress: float) -> float:
    """A number as it is, or the present value of `lin_X`, which falls from X to zero over the budget."""
    if isinstance(setting, str):
        return float(setting.removeprefix("lin_")) * max(1 - progress, MIN_FRACTION)
    return setting


def learning_rate_at(settings: Settings, progress: float) -> float:
    """`lin_X` falls over the whole budget. LrSchedAdam and Soap hold still, then fall over the second half."""
    if not isinstance(settings.lr, str) and settings.optimizer in ("LrSchedAdam", "Soap"):
        return settings.lr * max(min(1, 2 * (1 - progress)), MIN_FRACTION)
    return scheduled(settings.lr, progress)


class RewardGap:
    """The mean number of steps from one reward to the next, in recent rollouts."""

    def __init__(self) -> None:
        self._steps = 0.0
        self._rewards = 0.0

    def add(self, rewards: np.ndarray, steps: int) -> None:
        kept = math.exp(-steps / GAP_WINDOW)
        self._steps = self._steps * kept + steps
        self._rewards = self._rewards * kept + np.count_nonzero(rewards)

    @property
    def mean(self) -> float:
        return self._steps / max(self._rewards, 1)


def gamma_at(settings: Settings, progress: float, steps: int, reward_gap: float = 0) -> float:
    """With `final_gamma`, the horizon 1 / (1 - gamma) grows geometrically, over the budget or over `gamma_steps`.

    With `adaptive_gamma`, it also reaches from one reward to the next, as far as `final_gamma` allows.
    """
    if settings.final_gamma is None:
        return settings.gamma
    fraction = min(steps / settings.gamma_steps if settings.gamma_steps else progress, 1)
    gamma = float(1 - (1 - settings.gamma) ** (1 - fraction) * (1 - settings.final_gamma) ** fraction)
    if settings.adaptive_gamma and reward_gap:
        return max(gamma, min(1 - 1 / reward_gap, settings.final_gamma))
    return gamma


def exploration_progress(settings: Settings, progress: float, steps: int) -> float:
    """How far epsilon and replay's importance weights have come: `progress`, if the run has a budget."""
    if settings.steps or settings.time:
        return progress
    return min(1.0, steps / settings.schedule_steps)
