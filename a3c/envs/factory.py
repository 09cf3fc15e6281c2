"""How to build a run's environment, in a form that can be sent to another process."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec, load_env_creator
from gymnasium.wrappers import FrameStackObservation, TimeLimit

from a3c import credentials
from a3c.config import user_classes
from a3c.config.importing import import_module
from a3c.config.schema import OPEN_ENDED_CAP, Settings
from a3c.envs import ids, packing
from a3c.envs.kind import FUNCTION, Env, Kind
from a3c.envs.multi import games
from a3c.envs.multi.env import MultiAgentEnv
from a3c.envs.multi.opponents import SavedOpponent
from a3c.envs.spaces import Spaces
from a3c.errors import OLD_GYM_ADVICE, UsageError, brief, suggestion

EnvFunction = Callable[..., Env]
Source = EnvSpec | EnvFunction | str | None  # text names the module of a PettingZoo game; None, the kind builds it


class Task:
    """What an algorithm may know of the environment. `env` may be a function that builds one on first use."""

    def __init__(self, spaces: Spaces, env: Env | Callable[[], Env]) -> None:
        self.spaces = spaces
        self._env = env

    @functools.cached_property
    def env(self) -> Env:
        """One of the run's environments, to ask questions of, not to step."""
        return self._env() if callable(self._env) else self._env


@dataclass(frozen=True)
class EnvFactory:
    settings: Settings
    kind: Kind
    source: Source
    saved_opponents: dict[str, SavedOpponent] = field(default_factory=dict)  # by path
    eval_factory: EnvFactory | None = None  # of `eval_env`, whose id a worker process may not know

    @classmethod
    def of(cls, settings: Settings, env_function: EnvFunction | None = None) -> EnvFactory:
        if env_function is not None:
            return cls(settings, Kind(settings.env), env_function)
        if settings.env.startswith(FUNCTION):
            raise UsageError(
                f"This model's environment came from the Python function {settings.env.removeprefix(FUNCTION)}. "
                "Pass that function again, as a3c.load(file, env=...) or a3c.train(..., resume=...)."
            )
        kind = ids.identify(settings.env, settings.gym_packages)
        source = None if kind.is_ours else games.module_of(kind.id) or gymnasium.spec(ids.bare(kind.id))
        return cls(settings, kind, source)

    def for_scoring(self, is_game: bool = False) -> EnvFactory:
        """The environment of evaluations. In self-play, a score means something only against a fixed opponent."""
        settings = self.settings
        opponent = settings.eval_opponent or (
            "random" if settings.opponent == "self" and is_game else settings.opponent
        )
        if settings.eval_env in (None, settings.env):
            arguments = settings.env_kwargs | settings.eval_env_kwargs
            return replace(self, settings=replace(settings, opponent=opponent, env_kwargs=arguments))
        settings = replace(settings, opponent=opponent, env=settings.eval_env, env_kwargs=settings.eval_env_kwargs)
        other = self.eval_factory or EnvFactory.of(settings)
        return replace(self, settings=settings, kind=other.kind, source=other.source)

    def packed(self) -> bytes:
        """For `packing.unpacked`, in one of our own children."""
        return packing.packed(self, user_classes.names_in(self.settings).values())

    def make(self, seed: int | None = None, render_mode: str | None = None, index: int = 0) -> Env:
        """One environment, wrapped as in training.

        Args:
            seed: That of its first reset, if known.
            render_mode: Gymnasium's.
            index: It differs among a run's environments on one machine. One that has an argument `env_index` gets it.
        """
        settings = self.settings
        source = self.source
        limit = self.settings.max_episode_length
        env_kwargs = credentials.revealed(settings.env_kwargs)
        arguments: dict[str, Any] = env_kwargs | ({"render_mode": render_mode} if render_mode else {})
        for package in settings.gym_packages:
            import_module(package)
        env: Env
        if isinstance(source, EnvSpec):
            arguments |= {"max_episode_steps": limit} if limit else {}
            arguments.setdefault("disable_env_checker", True)
            creator = (
                load_env_creator(source.entry_point) if isinstance(source.entry_point, str) else source.entry_point
            )
            arguments = _index_for(creator, index) | arguments
            env = gymnasium.make(source, **arguments)
        else:
            if source is None:
                env = self.kind.build(settings, seed, render_mode)
            elif isinstance(source, str):
                builder = games.builder(import_module(source))
                env = builder(**_index_for(builder, index) | arguments)
            else:
                env = _checked(source(**_index_for(source, index) | env_kwargs))
            env = TimeLimit(env, limit) if limit and not games.is_game(env) else env
        for entry in credentials.revealed(settings.env_wrapper):
            for name, keywords in entry.items():
                is_gymnasiums = name.startswith("gymnasium.") and isinstance(keywords.get("shape"), list)
                shape = {"shape": tuple(keywords["shape"])} if is_gymnasiums else {}  # settings hold no tuples
                env = _wrapper(name)(env, **keywords | shape)
        if games.is_game(env):
            return MultiAgentEnv(env, settings, self.saved_opponents.get(settings.opponent))
        if settings.frame_stack > 1 and not self.kind.frame_keywords(settings):
            env = FrameStackObservation(env, settings.frame_stack)
        return env

    def render_modes(self) -> list[str]:
        with contextlib.closing(self.make()) as env:
            return list(env.metadata.get("render_modes", []))

    def step_cap(self, env: Env) -> int:
        """The most steps that an episode may take."""
        if self.settings.max_episode_length:
            return self.settings.max_episode_length
        if isinstance(env, MultiAgentEnv):
            return OPEN_ENDED_CAP * len(env.agent_spaces.names)
        return self.kind.own_step_limit(env) or _limit_of(env) or OPEN_ENDED_CAP


def _index_for(creator: Any, index: int) -> dict[str, Any]:
    try:
        return {"env_index": index} if "env_index" in inspect.signature(creator).parameters else {}
    except (TypeError, ValueError):  # it has no signature, as a class from C may not
        return {}


def _checked(env: Any) -> Any:
    """What a user's function returned."""
    if any(kind.__module__.startswith("gym.") for kind in type(env).__mro__):
        raise UsageError(f"The environment is from the old gym package. {OLD_GYM_ADVICE}")
    if not isinstance(env, gymnasium.Env) and not games.is_game(env):
        raise UsageError(f"The function returned {brief(env)}, which is neither a gymnasium.Env nor a PettingZoo game.")
    return env


def _limit_of(env: Env) -> int | None:
    while isinstance(env, gymnasium.Wrapper):
        if isinstance(env, TimeLimit):
            return env._max_episode_steps
        env = env.env
    return None


def _wrapper(path: str) -> Callable[..., Env]:
    module_name, _, name = path.rpartition(".")
    module = import_module(module_name)
    found = getattr(module, name, None)
    if not callable(found):
        raise UsageError(f"{module_name} has no wrapper {name}.{suggestion(name, dir(module))}")
    return found  # type: ignore[no-any-return]
