"""A trained policy, for users' own loops."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from a3c.envs.recipe import Env, Recipe
from a3c.nets.distributions import Categorical
from a3c.runs.checkpoint import Checkpoint
from a3c.runs.models import restore_policy


@dataclass(frozen=True)
class Decision:
    action: Any  # ready for `env.step`
    probabilities: np.ndarray | None  # of each choice, component after component; None for continuous actions
    value: float  # the critic's estimate, in the transformed and scaled rewards of training


class Agent:
    """Made by `a3c.load`. It remembers what it has seen, so call `reset` when an episode starts."""

    def __init__(self, checkpoint: Checkpoint, recipe: Callable[[], Recipe], seed: int | None) -> None:
        self._policy, self._recipe = restore_policy(checkpoint), recipe
        self._parts, self._actions = checkpoint.spaces.parts(), checkpoint.spaces.actions()
        self._temperature, self._rng = checkpoint.settings.eval_temperature, np.random.default_rng(seed)
        self.reset()

    def make_env(self, render_mode: str | None = None) -> Env:
        """A Gymnasium environment, wrapped as in training. Its rewards are raw, and an episode is a whole game."""
        return self._recipe().make(render_mode=render_mode)

    def reset(self) -> None:
        """Clear the memory."""
        self._state = self._policy.initial_state(1)

    def step(self, observation: Any, *, deterministic: bool | None = None) -> Decision:
        """Decide on one observation. By default actions are chosen as in evaluation."""
        temperature = self._temperature if deterministic is None else float(not deterministic)
        inputs = [torch.from_numpy(part.encode([observation])[None]) for part in self._parts]
        distribution, value, self._state = self._policy(inputs, self._state, torch.zeros(1, 1, dtype=torch.bool))
        action = self._actions.decode(distribution.sample(self._rng, temperature)[0])[0]
        probabilities = distribution.probabilities()[0, 0].numpy() if isinstance(distribution, Categorical) else None
        return Decision(action, probabilities, value.item())

    def act(self, observation: Any, *, deterministic: bool | None = None) -> Any:
        """Like `step`, but returns only the action."""
        return self.step(observation, deterministic=deterministic).action
