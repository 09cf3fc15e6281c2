"""Holding an action for several steps in training, where the policy chooses to (Sharma et al. 2017, arXiv 1702.06054).

One Atari step changes little, so its advantage is lost in noise and random actions cancel out. A held action has a
clearer effect, and spares the network a step. The policy still takes single steps where it needs the precision.
Evaluations choose anew at every step, but their memory skips the same steps (`Policy._remember_as_in_training`).
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from a3c.envs.batch import Observations, Step
from a3c.envs.batches import Batch


class HeldActions:
    """A batch of environments whose actions have one more component, the last: whether to take them `repeat` times."""

    def __init__(self, envs: Batch, repeat: int) -> None:
        self._envs = envs
        self._repeat = repeat
        self.parts = envs.parts

    def __len__(self) -> int:
        return len(self._envs)

    def add(self, seeds: Sequence[int]) -> None:
        self._envs.add(seeds)

    def observations(self) -> Observations:
        return self._envs.observations()

    def step(self, actions: np.ndarray) -> Step:
        """A held action is one step, with its duration. It ends early if its episode does."""
        actions, repeats = actions[:, :-1], np.where(actions[:, -1], self._repeat, 1)
        step = self._envs.step(actions)
        durations = np.ones(len(actions), int)
        while rows := np.flatnonzero((durations < repeats) & ~step.done).tolist():
            step = _followed_by(step, self._envs.step(actions[rows], rows), rows)
            durations[rows] += 1
        return step._replace(durations=durations)


def _followed_by(step: Step, later: Step, rows: list[int]) -> Step:
    """`later` is of these rows alone. The arrays of `step` are overwritten."""
    for part, later_part in zip(step.observations, later.observations, strict=True):
        part[rows] = later_part
    step.rewards[rows] += later.rewards
    step.done[rows] = later.done
    step.truncated[rows] = later.truncated
    finals = [each.final_observations for each in (step, later) if each.final_rows]
    return step._replace(
        final_rows=step.final_rows + [rows[row] for row in later.final_rows],
        final_observations=tuple(map(np.concatenate, zip(*finals, strict=True))),
        episodes=step.episodes + later.episodes,
    )
