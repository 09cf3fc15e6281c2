"""`--simulate-cores`: workers in one process, in an order that gives each gradient the age that real cores would."""

from __future__ import annotations

from a3c.rollouts.rollout import Rollout
from a3c.runtime.worker import Worker


class SimulatedWorker(Worker):
    """One of several workers, which take one turn each, round and round.

    A turn applies the gradient of the rollout from the turn before, and then plays the next. So between a worker's pull
    and its update every other worker updates once, as when each has a core of its own.
    """

    _pending: Rollout | None = None

    def train_once(self) -> None:
        rollout = self._pending
        self._pending = None
        if rollout is not None:
            self._learn(rollout)
        self._pending = self._collect()
