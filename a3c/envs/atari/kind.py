"""What general code needs to know of an Atari game."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from a3c.config.layers import Layer, Merged
from a3c.config.schema import Settings
from a3c.envs.atari import a3g
from a3c.envs.atari import settings as atari_settings
from a3c.envs.atari.game import FRAMES_PER_SECOND, AtariGame, game_options, player_of, step_together
from a3c.envs.atari.human_scores import BASELINES
from a3c.envs.atari.ids import AtariId
from a3c.envs.kind import Env, Kind


def _game(env: Env) -> AtariGame:
    return cast(AtariGame, env.unwrapped)


@dataclass(frozen=True)
class AtariKind(Kind):
    game: AtariId

    group = "atari"
    is_ours = True
    loads_slowly = True  # a seed is read only as the ROM loads, which takes 0.1 to 0.4 s
    shortest_episode = 500
    has_human_scores = True
    cheap_batch = 8  # as a step's time goes to the emulator

    @property
    def series(self) -> str:
        return self.group

    @property
    def entries(self) -> tuple[str, ...]:
        return self.group, self.game.game, self.id

    def defaults(self, preset: str) -> list[Layer]:
        return atari_settings.defaults(self.game, preset)

    def implied(self, draft: Merged) -> list[Layer]:
        return atari_settings.implied(self.game, draft.settings)

    def crop_table(self, path: str) -> list[Layer]:
        row = atari_settings.crop_in(path, self.game)
        return [Layer(path, {"crop": row}, is_chosen=True)] if row else []

    def found(self, settings: Settings) -> list[Layer]:
        if not settings.egocentric or settings.player_sprite or "obs_type" in settings.env_kwargs:
            return []
        sprite = player_of(self.game, settings)
        return [Layer("found by trying the joystick", {"player_sprite": sprite._asdict()})] if sprite else []

    def check(self, merged: Merged, is_new: bool) -> None:
        atari_settings.check(self.game, merged.settings, is_new)

    def frame_keywords(self, settings: Settings) -> dict[str, Any] | None:
        if "obs_type" in settings.env_kwargs:
            return None
        keywords = {name: getattr(settings, name) for name in atari_settings.FRAME_SETTINGS}
        return keywords | {name: value for name, value in settings.env_kwargs.items() if name == a3g.ARGUMENT}

    def gymnasium_kwargs(self, settings: Settings) -> dict[str, Any]:
        if "obs_type" in settings.env_kwargs:
            return settings.env_kwargs
        options = game_options(self.game, settings)
        changed = [*settings.env_kwargs, *(["frameskip"] if options["frameskip"] != self.game.frameskip else [])]
        return {name: options[name] for name in changed if name != a3g.ARGUMENT}

    def build(self, settings: Settings, seed: int | None, render_mode: str | None) -> Env:
        return AtariGame(self.game, settings, seed, render_mode)

    def describe(self, env: Env) -> list[str]:
        return [_game(env).describe()]

    def own_step_limit(self, env: Env) -> int | None:
        return int(_game(env).frame_limit)

    def step_all(self, envs: Sequence[Env], actions: Sequence[Any], heartbeat: Callable[[], object]) -> list[Any]:
        return step_together(envs, actions) or super().step_all(envs, actions, heartbeat)

    def reward_count(self, env: Env, sum_of_rewards: float) -> float:
        return float(_game(env).total_reward)  # a wrapper may have changed the rewards

    def pictures(self, env: Env) -> tuple[list[np.ndarray], float]:
        return _game(env).screens or [_game(env).render()], FRAMES_PER_SECOND

    def human_normalized(self, score: float) -> float | None:
        baseline = BASELINES.get(self.game.game)
        return baseline.normalised(score) if baseline else None
