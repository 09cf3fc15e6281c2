"""A batched simulator's first row as an ordinary environment: to probe it, to draw it, and for `Agent.make_env`."""

from __future__ import annotations

from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import concatenate, create_empty_array

from a3c.envs import checks, masks
from a3c.envs.batched import simulators
from a3c.envs.batched.simulators import Simulator, info_of, last_info, row_of
from a3c.envs.observations import as_array
from a3c.errors import UsageError


class OneRow(gymnasium.Env[Any, Any]):
    """If the simulator has more rows, they take the same actions."""

    def __init__(self, simulator: Simulator) -> None:
        for name in ("num_envs", "single_observation_space", "single_action_space"):
            if not hasattr(simulator, name):
                raise UsageError(f"The vector environment has no {name}, which Gymnasium's interface asks for.")
        self.simulator = simulator
        self.observation_space = simulator.single_observation_space
        self.action_space = simulator.single_action_space
        self.metadata = simulator.metadata
        self.render_mode = simulator.render_mode
        self._mode = simulators.autoreset_mode(simulator)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        observations, info = checks.checked_reset(self.simulator, seed)
        return row_of(observations, 0), info_of(info, 0)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        rows = self.simulator.num_envs
        empty: Any = create_empty_array(self.action_space, rows)
        actions = concatenate(self.action_space, [action] * rows, empty)
        observations, rewards, terminated, truncated, info = self.simulator.step(actions)
        observation = row_of(observations, 0)
        has_ended = as_array(terminated).astype(bool) | as_array(truncated).astype(bool)
        if has_ended[0] and "final_obs" in info:
            observation = row_of(info["final_obs"], 0)
        elif not has_ended[0] and has_ended.any() and self._mode is AutoresetMode.DISABLED:
            self.simulator.reset(options={"reset_mask": has_ended})
        own_info = last_info(info, 0) if has_ended[0] else info_of(info, 0)
        return observation, float(rewards[0]), bool(terminated[0]), bool(truncated[0]), own_info

    def has_wrapper_attr(self, name: str) -> bool:
        return simulators.method(self.simulator, name) is not None

    def get_wrapper_attr(self, name: str) -> Any:
        """The simulator's method, with this row's part of a result that has one for each."""
        found = simulators.method(self.simulator, name)
        if found is None:
            raise AttributeError(f"The vector environment has no {name}.")

        def call(*arguments: Any) -> Any:
            result = found(*arguments)
            is_of_each = isinstance(result, np.ndarray) and result.dtype == object
            return row_of(result, 0) if is_of_each or name == masks.METHOD else result

        return call

    def render(self) -> Any:
        pictures: Any = self.simulator.render()
        return None if pictures is None else pictures[0]

    def close(self) -> None:
        self.simulator.close()
