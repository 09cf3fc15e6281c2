"""What a resolved id stands for. General code asks this, and so never has to ask whether an environment is Atari."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import gymnasium
import numpy as np

from a3c.config.layers import Layer, Merged, shipped_entries
from a3c.config.schema import Marker, Settings, marked
from a3c.errors import UsageError

Env = gymnasium.Env[Any, Any]
FUNCTION = "function/"  # starts the id of an environment that a user's function builds


def short_name(env: str) -> str:
    """An id as a folder name: MsPacman-v5 for ALE/MsPacman-v5."""
    return re.sub(r"[^\w.-]", "_", re.split("[:/]", env)[-1]).lstrip(".-")[:80]


def task_name(env: str) -> str:
    """What the versions of one task have in common: mspacman for ALE/MsPacman-v5 and MsPacmanNoFrameskip-v4."""
    return re.sub(r"(noframeskip|deterministic)?(-v\d+)?$", "", short_name(env).lower()).replace("_", "")


@dataclass(frozen=True)
class Kind:
    """Any environment of Gymnasium or PettingZoo. `envs.atari.kind.AtariKind` overrides what differs for its games."""

    id: str

    group: ClassVar[str] = "gymnasium"  # its entry in settings files, after `default`
    is_ours: ClassVar[bool] = False  # `build` makes it, so it needs no trial
    loads_slowly: ClassVar[bool] = False  # seeding one costs as much as building it, and all its episodes start alike
    shortest_episode: ClassVar[int] = 0  # in steps, roughly, as far as it is known
    has_human_scores: ClassVar[bool] = False  # most of its kind do, so its raw score joins no aggregate
    cheap_batch: ClassVar[int | None] = None  # stepping so many at once is nearly as quick as stepping more

    @property
    def series(self) -> str:
        """What the levels of one environment share: MiniGrid for MiniGrid-Empty-8x8-v0."""
        return self.id.rpartition(":")[2].partition("-")[0]

    @property
    def entries(self) -> tuple[str, ...]:
        """Its names in a keyed settings file, from the general to the particular."""
        return self.group, self.series, self.id

    # Settings

    def defaults(self, preset: str) -> list[Layer]:
        """A3C's."""
        return shipped_entries("gymnasium.yml", self.entries)

    def implied(self, draft: Merged) -> list[Layer]:
        """Defaults that follow from the other settings."""
        return []

    def crop_table(self, path: str) -> list[Layer]:
        """What the user chose with --env-config."""
        return []

    def found(self, settings: Settings) -> list[Layer]:
        """Values that are unset, and that only playing a little shows."""
        return []

    def check(self, merged: Merged, is_new: bool) -> None:
        settings = merged.settings
        if unfit := [name for name, default in marked(Marker.ATARI).items() if getattr(settings, name) != default]:
            raise UsageError(f"These settings are for Atari games, and {self.id} is not one: {', '.join(unfit)}.")

    def frame_keywords(self, settings: Settings) -> dict[str, Any] | None:
        """If a preset makes and stacks its frames: what `a3c.wrappers.AtariFrames` needs to repeat them."""
        return None

    def gymnasium_kwargs(self, settings: Settings) -> dict[str, Any]:
        """What `gymnasium.make` needs, beside the id, to repeat a run's environment."""
        return settings.env_kwargs

    # Playing

    def build(self, settings: Settings, seed: int | None, render_mode: str | None) -> Env:
        raise NotImplementedError

    def describe(self, env: Env) -> list[str]:
        """For the start-up lines."""
        return []

    def own_step_limit(self, env: Env) -> int | None:
        """Where it ends an episode without a `TimeLimit`."""
        return None

    def step_all(self, envs: Sequence[Env], actions: Sequence[Any], heartbeat: Callable[[], object]) -> list[Any]:
        results = []
        for env, action in zip(envs, actions, strict=True):
            results.append(env.step(action))
            heartbeat()
        return results

    def reward_count(self, env: Env, sum_of_rewards: float) -> float:
        """A count that grows by an episode's score while that is played."""
        return sum_of_rewards

    def pictures(self, env: Env) -> tuple[list[np.ndarray], float]:
        """What happened in the last step, and the frames a second to show it at."""
        picture = env.render()
        if not isinstance(picture, np.ndarray) or picture.ndim != 3:
            raise UsageError("This environment draws no picture: render() must return RGB in the rgb_array mode.")
        return [picture[..., :3]], env.metadata.get("render_fps") or 30

    # Results

    def human_normalized(self, score: float) -> float | None:
        """0 for random play and 1 for a person's, where those are published."""
        return None
