"""Playing whole episodes with a fixed policy: the one loop behind evaluation and `play`."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np
import torch

from a3c.envs.batch import Episode, Observations
from a3c.envs.batches import Batch
from a3c.nets.policy import Policy

StepCallback = Callable[[Observations, np.ndarray], None]


def play_episodes(
    policy: Policy,
    envs: Batch,
    count: int,
    temperature: float,
    rng: np.random.Generator,
    on_step: StepCallback | None = None,
) -> Iterator[list[Episode]]:
    """Yield, after every step, the episodes that it finished.

    Each episode that starts is played out, so short ones are not over-represented.

    Args:
        policy: The policy that acts.
        envs: Freshly reset environments, which are played side by side.
        count: How many episodes to play.
        temperature: 0 acts greedily, and 1 samples from the policy.
        rng: For sampling actions.
        on_step: Is called with the observations and the actions of each step.
    """
    playing = list(range(min(count, len(envs))))
    unstarted = count - len(playing)
    state = policy.initial_state(len(playing))
    first = torch.ones(1, len(playing), dtype=torch.bool)
    observations = envs.observations(playing)
    while playing:
        with torch.no_grad():
            distribution, _, state = policy([torch.from_numpy(part[None]) for part in observations], state, first)
        actions = np.nan_to_num(distribution.sample(rng, temperature)[0])
        if on_step:
            on_step(observations, actions)
        step = envs.step(actions, playing)
        observations = step.observations
        first = torch.from_numpy(step.done[None])
        retired = {episode.env_index for episode in step.episodes[unstarted:]}
        unstarted = max(0, unstarted - len(step.episodes))
        if retired:
            rows = [row for row, index in enumerate(playing) if index not in retired]
            playing = [playing[row] for row in rows]
            observations = tuple(part[rows] for part in observations)
            state = state[rows]
            first = first[:, rows]
        yield step.episodes
