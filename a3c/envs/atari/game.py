"""One Atari game, straight on the emulator. It plays exactly as `gymnasium.make` does for the same seed."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from ale_py import Action, ALEInterface, LoggerMode, roms
from ale_py.env import AtariEnv
from gymnasium.utils import seeding

from a3c.config import values
from a3c.config.presets import PRESETS
from a3c.config.schema import Settings, parse_value
from a3c.envs.atari import a3g
from a3c.envs.atari.a3g import A3GFrames
from a3c.envs.atari.frames import PIPELINES, FastFrames, Frames, RawFrames
from a3c.envs.atari.ids import AtariId
from a3c.envs.atari.settings import wrappers_frame_skip
from a3c.envs.atari.sprite import Sprite, find_player
from a3c.errors import UsageError, suggestion

FRAMES_PER_SECOND = 60
StepResult = tuple[np.ndarray, float, bool, bool, dict[str, Any]]


def _frameskip(value: Any) -> int | tuple[int, int]:
    skips = values.list_of(values.count(1, 60), 2)(value)
    if not skips or (len(skips) == 2 and skips[0] >= skips[1]):
        raise ValueError("must be a number of frames, or [lowest, highest + 1]")
    return skips[0] if len(skips) == 1 else (skips[0], skips[1])


_ARGUMENTS: dict[str, values.Parser] = {
    "frameskip": _frameskip,
    "repeat_action_probability": values.real(0, 1),
    "full_action_space": values.switch,
    "max_num_frames_per_episode": values.count(1, 2**31 - 1),
    "mode": values.count(0, 255),
    "difficulty": values.count(0, 3),
    "obs_type": values.choice("rgb", "grayscale", "ram"),
    "continuous": values.switch,
    "continuous_action_threshold": values.real(0, 1),
    a3g.ARGUMENT: values.choice(*a3g.KINDS),
}


def game_options(game: AtariId, settings: Settings) -> dict[str, Any]:
    options: dict[str, Any] = {
        "frameskip": game.frameskip,
        "repeat_action_probability": game.sticky,
        "max_num_frames_per_episode": 108_000,
    }
    for name, value in settings.env_kwargs.items():
        if name not in _ARGUMENTS:
            hint = suggestion(name, _ARGUMENTS) or f" They take {', '.join(_ARGUMENTS)}."
            raise UsageError(f"Atari games have no argument {name}.{hint}")
        options[name] = parse_value(name, _ARGUMENTS[name], value, "env_kwargs")
    if a3g.ARGUMENT in options and (PRESETS[settings.preset].frames != "classic" or options.get("continuous")):
        raise UsageError(f"{a3g.ARGUMENT} is for --preset classic, with discrete actions.")
    if _is_a3g(options) and game.frameskip == 1 and "frameskip" not in settings.env_kwargs:
        options["frameskip"] = a3g.FRAME_SKIP
    return options


def _is_a3g(options: dict[str, Any]) -> bool:
    return options.get(a3g.ARGUMENT) in a3g.KINDS[1:]


def held_screens(game: AtariId, settings: Settings) -> int:
    """How many screens before a step's last one its observation takes in. The frames' `hold` is to get each."""
    options = game_options(game, settings)
    if _is_a3g(options):
        return a3g.HELD_SCREENS if game.frameskip == 1 else 0
    return int(settings.max_pool and "obs_type" not in options)


def make_frames(ale: ALEInterface, actions: Sequence[Action], game: AtariId, settings: Settings) -> Frames:
    options = game_options(game, settings)
    if "obs_type" in options:
        return RawFrames(ale, options["obs_type"])
    if _is_a3g(options):
        return A3GFrames(ale, settings.crop, options[a3g.ARGUMENT], actions, game.frameskip == 1)
    return PIPELINES[PRESETS[settings.preset].frames](ale, settings)


class AtariGame(gymnasium.Env[np.ndarray, Any]):
    """An episode is a whole game. With `count_lives`, `info["life_lost"]` marks the steps that cost a life."""

    def __init__(self, game: AtariId, settings: Settings, seed: int | None, render_mode: str | None = None) -> None:
        self._game = game
        self._options = game_options(game, settings)
        self._frameskip = self._options["frameskip"]  # Gymnasium's AtariPreprocessing looks for this name
        self._wrappers_skip = wrappers_frame_skip(settings)
        self._count_lives = settings.count_lives
        view = ", centred on the player" if settings.player_sprite else ", no player found to centre on"
        self._view = view if settings.egocentric else ""
        self._held_screens = held_screens(game, settings)
        # The emulator's own skip is quickest, but shows only the last frame and cannot vary.
        self._emulator_skips = isinstance(self._frameskip, int) and not self._held_screens and not render_mode
        frames_per_step = self._frameskip if isinstance(self._frameskip, int) else (sum(self._frameskip) - 1) / 2
        self.screens: list[np.ndarray] = []  # with a render mode: every frame of the last step
        self.frame_limit = self._options["max_num_frames_per_episode"]
        self.render_mode = render_mode
        self.metadata = {"render_modes": ["rgb_array"], "render_fps": FRAMES_PER_SECOND / frames_per_step}

        ALEInterface.setLoggerMode(LoggerMode.Error)
        self.ale = ALEInterface()
        self.ale.setFloat("repeat_action_probability", self._options["repeat_action_probability"])
        self.ale.setInt("max_num_frames_per_episode", self.frame_limit)
        self.ale.setInt("frame_skip", self._frameskip if self._emulator_skips else 1)
        self._load(seed)

        self._is_continuous = self._options.get("continuous", False)
        full = self._options.get("full_action_space") or self._is_continuous
        self._actions = self.ale.getLegalActionSet() if full else self.ale.getMinimalActionSet()
        self.action_space = gymnasium.spaces.Discrete(len(self._actions))
        if self._is_continuous:  # the joystick's radius and angle, and the fire button
            self.action_space = gymnasium.spaces.Box(*np.array([[0, -np.pi, 0], [1, np.pi, 1]], np.float32))
        self._frames = make_frames(self.ale, self._actions, game, settings)
        self.total_reward = 0  # since it was built
        self.observation_space = self._frames.space
        self._lives = 0

    def describe(self) -> str:
        skip = (
            self._frameskip
            if isinstance(self._frameskip, int)
            else f"{self._frameskip[0]} to {self._frameskip[1] - 1} at random"
        )
        advice = " (for the usual 4, add --env-kwargs frameskip:4)" if self._frameskip == 1 else ""
        if self._wrappers_skip > 1:
            advice = f" (times {self._wrappers_skip} in the wrapper)"
        frames = f", {a3g.ARGUMENT} {self._options[a3g.ARGUMENT]}" if a3g.ARGUMENT in self._options else ""
        sticky = self._options["repeat_action_probability"]
        return f"frame skip {skip}{advice}, sticky actions {sticky:g}{frames}{self._view}"

    def _load(self, seed: int | None) -> None:
        """Seed the emulator, which reads its seed only when it loads a ROM."""
        skip_seed, emulator_seed = np.random.SeedSequence(seed).generate_state(2)
        self.np_random = seeding.np_random(int(skip_seed))[0]
        self.ale.setInt("random_seed", int(emulator_seed.astype(np.int32)))
        rom = roms.get_rom_path(self._game.rom)
        assert rom is not None
        self.ale.loadROM(rom)  # given as text, a path beyond ASCII ends the process on Windows
        self._unused_seed = seed
        for name, available, choose in (
            ("mode", self.ale.getAvailableModes(), self.ale.setMode),
            ("difficulty", self.ale.getAvailableDifficulties(), self.ale.setDifficulty),
        ):
            if name in self._options:
                if self._options[name] not in available:
                    raise UsageError(f"{self._game.game} has no {name} {self._options[name]}, only {available}.")
                choose(self._options[name])

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        if seed is not None and seed != self._unused_seed:  # loading takes 0.1 s: do not do it twice
            self._load(seed)
        self._unused_seed = None
        self.ale.reset_game()
        self._frames.begin_game(self.np_random, self.advance)
        self._lives = self.ale.lives()
        return self._frames.observe(first=True), {}

    def _frame_by_frame(self, code: Action, strength: float) -> int:
        reward = 0
        self.screens = []
        for left in reversed(
            range(self._frameskip if isinstance(self._frameskip, int) else self.np_random.integers(*self._frameskip))
        ):
            if left < self._held_screens:
                self._frames.hold()
            reward += self.ale.act(code, strength)
            if self.render_mode:
                self.screens.append(self.render())
        return reward

    def step(self, action: Any) -> StepResult:
        reward = self.advance(action) + self._frames.begin_life_if_lost(self.advance)
        return self.step_result(self._frames.observe(first=False), reward)

    def advance(self, action: Any, frames: int | None = None) -> int:
        """The first half of a step, or only some `frames` of it: run the emulator, and return the reward."""
        code, strength = self._joystick(action) if self._is_continuous else (self._actions[action], 1.0)
        if frames is not None:
            reward: int = sum([self.ale.act(code, strength) for _ in range(frames)])
        else:
            reward = self.ale.act(code, strength) if self._emulator_skips else self._frame_by_frame(code, strength)
        self.total_reward += reward
        return reward

    def _joystick(self, action: np.ndarray) -> tuple[Action, float]:
        radius, angle, fire = action
        threshold = self._options.get("continuous_action_threshold", 0.5)
        right, up = (int(np.sign(x) * (abs(x) > threshold)) for x in (radius * np.cos(angle), radius * np.sin(angle)))
        return AtariEnv.map_action_idx(right, up, bool(fire > threshold)), radius

    def get_action_meanings(self) -> list[str]:
        return [action.name for action in self._actions]

    def step_result(self, observation: np.ndarray, reward: float) -> StepResult:
        ale = self.ale
        lives = ale.lives()
        before = self._lives
        self._lives = lives
        info = {"life_lost": True} if lives < before and self._count_lives else {}
        terminated = ale.game_over(with_truncation=False)
        return observation, float(reward), terminated, ale.game_truncated(), info

    def render(self) -> Any:
        return self.ale.getScreenRGB()


def player_of(game: AtariId, settings: Settings) -> Sprite | None:
    """The sprite that the joystick moves, in the run's mode and difficulty."""
    options = game_options(game, settings)
    return _player_of(game, *((name, options[name]) for name in ("mode", "difficulty") if name in options))


@functools.cache
def _player_of(game: AtariId, *variant: tuple[str, int]) -> Sprite | None:
    env = AtariGame(game, Settings(env_kwargs={**dict(variant), "frameskip": 1, "repeat_action_probability": 0}), 0)
    env.reset()
    return find_player(env.ale)


def step_together(envs: Sequence[Any], actions: Sequence[Any]) -> list[Any] | None:
    """Advance all of several like games before any is looked at. None, with no step made, if they are of another sort.

    An emulator pushes all other code out of the CPU's caches, which doubles the cost of the picture work behind it.
    """
    if not isinstance(envs[0], AtariGame) or not isinstance(envs[0]._frames, FastFrames):
        return None
    first, frames = envs[0], [env._frames for env in envs]
    if first._held_screens and isinstance(first._frameskip, int) and not first.render_mode:
        rewards = [env.advance(action, first._frameskip - 1) for env, action in zip(envs, actions, strict=True)]
        frames[0].hold_all(frames)
        rewards = [so_far + env.advance(action, 1) for so_far, env, action in zip(rewards, envs, actions, strict=True)]
    else:
        rewards = [env.advance(action) for env, action in zip(envs, actions, strict=True)]
    observations = frames[0].observe_all(frames)
    return [env.step_result(*result) for env, *result in zip(envs, observations, rewards, strict=True)]
