"""Playing whole games with a fixed policy: the one loop behind evaluation and `play`."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np
import torch

from a3c.envs.batch import EnvBatch, Game, Observations
from a3c.nets.policy import Policy

Witness = Callable[[Observations, np.ndarray], None]  # is shown what the policy saw and did at each step


def play_games(
    policy: Policy,
    envs: EnvBatch,
    count: int,
    temperature: float,
    rng: np.random.Generator,
    witness: Witness | None = None,
) -> Iterator[list[Game]]:
    """Play `count` games, yielding after every step the games that it finished.

    Each game that starts is played out, so short games are not over-represented.
    """
    playing = list(range(min(count, len(envs.envs))))
    unstarted = count - len(playing)
    state = policy.initial_state(len(playing))
    first = torch.ones(1, len(playing), dtype=torch.bool)
    observations = envs.observations(playing)
    while playing:
        with torch.no_grad():
            distribution, _, state = policy([torch.from_numpy(part[None]) for part in observations], state, first)
        actions = np.nan_to_num(distribution.sample(rng, temperature)[0])
        if witness:
            witness(observations, actions)
        step = envs.step(actions, playing)
        observations, first = step.observations, torch.from_numpy(step.ended[None])
        retired = [game.env_index for game in step.games[unstarted:]]
        unstarted = max(0, unstarted - len(step.games))
        if retired:
            rows = [row for row, index in enumerate(playing) if index not in retired]
            playing = [playing[row] for row in rows]
            observations, state, first = tuple(part[rows] for part in observations), state[rows], first[:, rows]
        yield step.games
