"""Holding an action for several steps in training, where the policy chooses to (Sharma et al. 2017, arXiv 1702.06054).

One Atari step changes little, so its advantage is lost in noise and random actions cancel out. A held action has a
clearer effect, and spares the network a step. The policy still takes single steps where it needs the precision.
Evaluations choose anew at every step, but their memory skips the same steps (`Policy._remember_as_in_training`).
"""

from __future__ import annotations

import numpy as np

from a3c.envs.batch import EnvBatch, Step


def step_with_repeats(envs: EnvBatch, actions: np.ndarray, repeats: np.ndarray) -> tuple[Step, np.ndarray]:
    """Take each environment's action `repeats` [B] times, or until its episode ends, as if that were one step.

    Also returns how many steps each one took.
    """
    step = envs.step(actions)
    durations = np.ones(len(actions), int)
    while rows := np.flatnonzero((durations < repeats) & ~step.done).tolist():
        step = _followed_by(step, envs.step(actions[rows], rows), rows)
        durations[rows] += 1
    return step, durations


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
