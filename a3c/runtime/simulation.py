"""`--simulate-cores`: workers in one process, in an order that gives each gradient the age that real cores would."""

from __future__ import annotations

from collections.abc import Sequence

from a3c.rollouts.rollout import Rollout
from a3c.runtime.worker import Worker

LEARNING_SHARE = 1 / 3  # of a real worker's time, from the second pull of `recompute` to the update (docs/scaling.md)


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

    def recompute_pending(self) -> None:
        if self._pending is not None:
            self._pending = self._recomputed(self._pending)


def recompute_in_turn(queue: Sequence[Worker]) -> None:
    """Before the turn of the queue's first worker: a later one pulls again, as many turns early as learning takes."""
    worker = queue[round(LEARNING_SHARE * (len(queue) - 1))]
    if isinstance(worker, SimulatedWorker):
        worker.recompute_pending()
