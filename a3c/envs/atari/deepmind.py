"""The Atari preprocessing of the DQN paper (Mnih et al. 2015), in the form that Stable-Baselines3 gives it."""

from __future__ import annotations

from typing import Any, cast

import cv2
import gymnasium
import numpy as np
from gymnasium.spaces import Box


class DeepMindAtari(gymnasium.Wrapper[np.ndarray, int, np.ndarray, int]):
    """Square grey frames, stacked along the last axis. Before an episode's first frame, the stack holds zeros.

    It presses FIRE at each start, if the game has that action. The rewards stay raw.

    Args:
        env: An Atari game with RGB observations. Any frame skip of its own multiplies `frame_skip`.
        noop_max: A game starts with 1 to this many steps of no action.
        frame_skip: How often each action is repeated. The frame is the brighter of the last two screens.
        screen_size: The frames' height and width.
        terminal_on_life_loss: Report a lost life as `info["life_lost"]`, and start the stack afresh.
        frame_stack: The frames in an observation.
    """

    def __init__(
        self,
        env: gymnasium.Env[Any, Any],
        noop_max: int = 30,
        frame_skip: int = 4,
        screen_size: int = 84,
        terminal_on_life_loss: bool = True,
        frame_stack: int = 1,
    ) -> None:
        super().__init__(env)
        self._game = cast(Any, env.unwrapped)
        if not hasattr(self._game, "ale") or (env.observation_space.shape or ())[2:] != (3,):
            raise ValueError("DeepMindAtari needs an Atari game with RGB observations")
        self._noop_max = noop_max
        self._frame_skip = frame_skip
        self._counts_lives = terminal_on_life_loss
        self._serve = [1, 2] if "FIRE" in self._game.get_action_meanings() else []
        self._stack = np.zeros((screen_size, screen_size, frame_stack), np.uint8)
        self.observation_space = Box(0, 255, self._stack.shape, np.uint8)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        self._screen, info = self.env.reset(seed=seed, options=options)
        self._terminated = self._truncated = False
        self._shown: list[np.ndarray] = []
        for _ in range(self.np_random.integers(1, self._noop_max + 1) if self._noop_max else 0):
            self._screen = self.env.step(0)[0]
        return self._begin(self._serve), info

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        lives = self._game.ale.lives()
        self._shown = []
        reward = self._repeat(action)
        if self._counts_lives and 0 < self._game.ale.lives() < lives:
            observation, info = self._begin([0, *self._serve]), {"life_lost": True}
        else:
            observation, info = self._observe(), {}
        self._game.screens = self._shown  # for a video
        return observation, reward, self._terminated, self._truncated, info

    def _repeat(self, action: int) -> float:
        total = 0.0
        screens: list[np.ndarray] = []
        while len(screens) < self._frame_skip and not (self._terminated or self._truncated):
            screen, reward, self._terminated, self._truncated, _ = self.env.step(action)
            total += float(reward)
            screens.append(screen)
        if screens:
            self._screen = np.maximum(screens[-1], screens[-2:][0])
        self._shown += screens
        return total

    def _begin(self, actions: list[int]) -> np.ndarray:
        for action in actions:
            self._repeat(action)
        self._stack = np.zeros_like(self._stack)
        return self._observe()

    def _observe(self) -> np.ndarray:
        grey = cv2.cvtColor(self._screen, cv2.COLOR_RGB2GRAY)
        frame = cv2.resize(grey, self._stack.shape[:2], interpolation=cv2.INTER_AREA)
        self._stack = np.dstack((self._stack[..., 1:], frame))
        return self._stack
