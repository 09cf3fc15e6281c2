"""Hindsight experience replay (Andrychowicz et al. 2017, arXiv 1707.01495), with the paper's "future" strategy.

A sampled step is told that its goal was one which its episode went on to reach, and is rewarded accordingly.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from a3c import boundary
from a3c.config.schema import Settings
from a3c.envs.factory import Task
from a3c.errors import UsageError


class Goals:
    """What a goal environment knows. It is asked about a batch at a time, with empty infos.

    The methods take goals as the network sees them. The environment gets them as its spaces declare them.
    """

    def __init__(self, settings: Settings, task: Task) -> None:
        parts = {part.name.removeprefix("observation_"): index for index, part in enumerate(task.spaces.parts())}
        if not ({"achieved_goal", "desired_goal"} <= set(parts) and task.env.has_wrapper_attr("compute_reward")):
            raise UsageError(
                f"hindsight needs a goal environment, and {settings.env} is not one: its observations must have "
                "an achieved_goal and a desired_goal, and it must have compute_reward."
            )
        if settings.normalize_rewards or settings.reward_transform != "none" or settings.return_steps > 1:
            raise UsageError(
                "hindsight works on single raw rewards: drop normalize_rewards, reward_transform and return_steps."
            )
        # The indices of those two parts:
        self.achieved = parts["achieved_goal"]
        self.desired = parts["desired_goal"]
        self._env = task.env
        self._parts = task.spaces.parts()
        self._frame_stack = settings.frame_stack
        observation_space: Any = task.env.observation_space
        self._spaces = {parts[name]: observation_space[name] for name in ("achieved_goal", "desired_goal")}
        self._check_alike(task)
        self._as_column = False  # Stable-Baselines3 gives Discrete goals as [N, 1], and Gymnasium as [N]
        if (cause := self._failure()) and self._parts[self.desired].declared_shape == ():
            self._as_column = True
            cause = self._failure() and cause
        if cause:
            raise UsageError(f"hindsight needs a compute_reward that takes batches and no info ({cause}).")

    def _failure(self) -> str | None:
        goals = np.zeros((2, *self._parts[self.desired].shape), np.float32)
        try:
            self.relabel(goals, goals, np.zeros(2, bool))
        except Exception as error:
            return f"{type(error).__name__}: {error}"
        return None

    def _check_alike(self, task: Task) -> None:
        """An achieved goal takes a desired one's place, so the network must see both in the same way."""
        described = dict(task.spaces.observation["parts"])
        achieved = described["achieved_goal"]
        desired = described["desired_goal"]
        has_same_values = all(achieved.get(key) == desired.get(key) for key in ("sizes", "starts"))
        if not has_same_values or self._parts[self.achieved].shape != self._parts[self.desired].shape:
            raise UsageError(
                f"hindsight needs one space for both goals, but achieved_goal is {self._spaces[self.achieved]} "
                f"and desired_goal is {self._spaces[self.desired]}."
            )

    def _declared(self, index: int, goals: np.ndarray) -> np.ndarray:
        """With `frame_stack`, the newest goal of each stack."""
        goals = self._parts[index].decode(goals)
        goals = goals[:, None] if self._as_column else goals
        return goals[:, -1] if self._frame_stack > 1 else goals

    def as_desired(self, achieved: np.ndarray) -> np.ndarray:
        """Achieved goals as desired ones. A desired goal stands still, so a stack of it repeats one value."""
        if self._frame_stack == 1:
            return achieved
        stacks = self._declared(self.achieved, achieved)[:, None].repeat(self._frame_stack, 1)
        return self._parts[self.desired].encode([{"desired_goal": stack} for stack in stacks])

    def relabel(self, achieved: np.ndarray, desired: np.ndarray, terminal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rewards and terminal flags [N] of steps under other goals. Without compute_terminated the flags stay."""
        infos = np.array([{}] * len(achieved))
        arguments = (self._declared(self.achieved, achieved), self._declared(self.desired, desired), infos)
        with boundary.Inside():
            if self._env.has_wrapper_attr("compute_terminated"):
                terminal = np.broadcast_to(self._env.get_wrapper_attr("compute_terminated")(*arguments), len(achieved))
            return np.reshape(self._env.get_wrapper_attr("compute_reward")(*arguments), len(achieved)), terminal
