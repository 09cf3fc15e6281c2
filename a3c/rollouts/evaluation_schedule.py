"""When to evaluate, if the user has not said."""

from __future__ import annotations

import math

from a3c.envs.factory import EnvFactory

# The most that evaluation may cost, as a fraction of the work that training does:
STEADY_FRACTION = 0.03
EARLY_FRACTION = 0.1
EARLY_GROWTH = 1.25  # the larger fraction is used only once the steps have grown by this factor


class EvaluationSchedule:
    """Evaluation takes a small fraction of the work, and a larger one while the run is young and improves quickly.

    Work and cost have one unit: CPU seconds or, where a run must repeat exactly, steps.
    """

    def __init__(self, first_steps: float) -> None:
        self._early_steps = first_steps
        self._early_work = 0.0
        self._steady_work = math.inf
        self._total_cost = 0.0

    def is_due(self, steps: int, work: float) -> bool:
        return work >= self._steady_work or (steps >= self._early_steps and work >= self._early_work)

    def record(self, steps: int, work: float, cost: float) -> None:
        """An evaluation began at these steps and this work. The next is expected to cost as much."""
        self._total_cost += cost
        self._steady_work = work + cost / STEADY_FRACTION
        self._early_steps = EARLY_GROWTH * steps
        self._early_work = (self._total_cost + cost) / EARLY_FRACTION


def steps_before_first_evaluation(factory: EnvFactory) -> float:
    """With long episodes, scoring an untrained model would use up the early allowance."""
    return factory.settings.eval_episodes * factory.kind.shortest_episode / EARLY_FRACTION
