"""The public wrappers: `AtariFrames` for your own loops, and the others for `env_wrapper` lists."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from ale_py import ALEInterface
from ale_py.env import AtariEnv
from gymnasium.spaces import Box, Tuple

from a3c.config.layers import Layer
from a3c.config.schema import parse_settings
from a3c.envs.atari import a3g
from a3c.envs.atari.deepmind import DeepMindAtari
from a3c.envs.atari.game import held_screens, make_frames
from a3c.envs.atari.ids import atari_id
from a3c.envs.atari.settings import FRAME_SETTINGS
from a3c.envs.defaults import draft_of
from a3c.errors import UsageError, suggestion

__all__ = ["AtariFrames", "DeepMindAtari", "KeepIndices", "TimeRemaining"]


class TimeRemaining(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Adds the fraction of the time limit that is left: at the end of a vector, else as a second part of a Tuple.

    Args:
        env: The environment to wrap.
        max_steps: The length of an episode. By default it is the limit in the environment's spec.
    """

    def __init__(self, env: gymnasium.Env[Any, Any], max_steps: int | None = None) -> None:
        super().__init__(env)
        limit = max_steps or (env.spec and env.spec.max_episode_steps)
        if not limit or limit < 0:
            raise ValueError("TimeRemaining needs a positive max_steps, as the environment has no time limit")
        self._limit = limit
        self._steps = 0
        space = env.observation_space
        if isinstance(space, Box) and len(space.shape) == 1:
            low, high = (np.append(*ends).astype(np.float32) for ends in ((space.low, 0), (space.high, 1)))
            self.observation_space = Box(low, high)
        else:
            self.observation_space = Tuple((space, Box(0, 1, (1,))))

    def _observe(self, observation: Any) -> Any:
        left = np.array([max(0.0, 1 - self._steps / self._limit)], np.float32)
        if isinstance(self.observation_space, Box):
            return np.append(observation, left).astype(np.float32)
        return observation, left

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._steps = 0
        return self._observe(observation), info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._steps += 1
        return self._observe(observation), reward, terminated, truncated, info


class KeepIndices(gymnasium.ObservationWrapper[Any, Any, Any]):
    """Keeps only some entries of a vector: `indices: [0, 2]` hides CartPole's velocities.

    Args:
        env: The environment to wrap. Its observation must be a vector.
        indices: The entries to keep, in this order.
    """

    def __init__(self, env: gymnasium.Env[Any, Any], indices: list[int]) -> None:
        super().__init__(env)
        space = env.observation_space
        if not isinstance(space, Box) or len(space.shape) != 1:
            raise ValueError(f"KeepIndices needs a vector observation, not {space}")
        self._indices = np.array(indices)
        self.observation_space = Box(space.low[self._indices], space.high[self._indices], dtype=space.dtype.type)

    def observation(self, observation: Any) -> Any:
        return observation[self._indices]


class _WatchedEmulator:
    """Calls `before_frame` before each frame. Gymnasium's step shows only the last of the frames that it skips."""

    def __init__(self, ale: ALEInterface, before_frame: Callable[[], None]) -> None:
        self._ale = ale
        self._before_frame = before_frame

    def __getattr__(self, name: str) -> Any:
        return getattr(self._ale, name)

    def act(self, *arguments: Any) -> int:
        self._before_frame()
        return int(self._ale.act(*arguments))


class AtariFrames(gymnasium.Wrapper[Any, Any, Any, Any], gymnasium.utils.RecordConstructorArgs):
    """Turns the screens of a game from `gymnasium.make` into the very observations that training sees.

    `AtariFrames(env, **agent.atari_frames)` suits a trained agent. With `count_lives`, `info` has `life_lost` at the
    steps that cost a life, where training clears the agent's memory.

    Args:
        env: An Atari game, with any `obs_type`. The frames are read from its emulator.
        preset: As `--preset`.
        classic_frames: For the `classic` preset: "rgb2gray", "mean" or "area" (docs/older_models.md).
        **settings: Any of `crop`, `frame_stack`, `color`, `max_pool`, `egocentric`, `player_sprite` and
            `count_lives`. One that is left out is as a new run on this game has it.
    """

    def __init__(
        self, env: gymnasium.Env[Any, Any], preset: str = "fast", classic_frames: str | None = None, **settings: Any
    ) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self, preset=preset, classic_frames=classic_frames, **settings)
        gymnasium.Wrapper.__init__(self, env)
        inner = env.unwrapped
        game = atari_id(inner.spec.id) if isinstance(inner, AtariEnv) and inner.spec else None
        if game is None or not isinstance(inner, AtariEnv):
            raise UsageError(f"AtariFrames needs an Atari game from gymnasium.make, not {inner}.")
        for name in settings:
            if name not in FRAME_SETTINGS:
                raise UsageError(f"AtariFrames has no argument {name}.{suggestion(name, FRAME_SETTINGS)}")
        given = parse_settings({"env": game.name, "preset": preset, **settings}, "AtariFrames")
        given["env_kwargs"] = {a3g.ARGUMENT: classic_frames} if classic_frames else {}
        draft = draft_of([Layer("AtariFrames", given, is_chosen=True)])
        if "player_sprite" not in given:  # an agent's None stands: it was trained with none
            draft = draft.filled_in(draft.kind.found(draft.merged().settings))
        resolved = draft.checked().settings

        self._ale = inner.ale
        self._frames = make_frames(self._ale, inner._action_set, game, resolved)
        if held_screens(game, resolved):
            inner.ale = _WatchedEmulator(self._ale, self._frames.hold)  # type: ignore[assignment]
        self._count_lives = resolved.count_lives
        self._lives = 0
        self.observation_space = self._frames.space

    def _advance(self, action: int) -> float:
        return float(self.unwrapped.step(action)[1])

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        _, info = self.env.reset(seed=seed, options=options)
        self._frames.begin_game(self.np_random, self._advance)
        self._lives = self._ale.lives()
        return self._frames.observe(first=True), info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        _, reward, terminated, truncated, info = self.env.step(action)
        reward = float(reward) + self._frames.begin_life_if_lost(self._advance)
        if self._count_lives and self._ale.lives() < self._lives:
            info = info | {"life_lost": True}
        self._lives = self._ale.lives()
        return self._frames.observe(first=False), reward, terminated, truncated, info
