"""How to build a run's environment, in a form that can be sent to another process."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec, load_env_creator
from gymnasium.vector import VectorEnv
from gymnasium.wrappers import FrameStackObservation, TimeLimit

from a3c import boundary
from a3c.config import user_classes
from a3c.config.arguments import restored
from a3c.config.importing import import_module
from a3c.config.schema import OPEN_ENDED_CAP, Settings
from a3c.envs import ids, packing
from a3c.envs.batched import envpool
from a3c.envs.batched.one_row import OneRow
from a3c.envs.batched.simulators import holds_single_envs
from a3c.envs.kind import FUNCTION, Env, Kind
from a3c.envs.multi import games
from a3c.envs.multi.env import MultiAgentEnv
from a3c.envs.multi.opponents import SavedOpponent
from a3c.envs.spaces import Spaces
from a3c.errors import OLD_GYM_ADVICE, UsageError, brief, suggestion

EnvFunction = Callable[..., Any]
Source = EnvSpec | EnvFunction | str | None  # text is EnvPool's id or a game's module; with None, the kind builds it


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
    is_batched: bool = False  # `probe` finds out
    script_changes: dict[str, bytes] = field(default_factory=dict)  # see `envs.script_changes`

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
        if kind.id.startswith(envpool.PREFIX):
            return cls(settings, kind, kind.id)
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
        return replace(self, settings=settings, kind=other.kind, source=other.source, is_batched=other.is_batched)

    def packed(self) -> bytes:
        """For `packing.unpacked`, in one of our own children."""
        return packing.packed(self, user_classes.names_in(self.settings).values(), self.names, self.script_changes)

    @property
    def names(self) -> list[object]:
        """Of the functions and classes that the settings refer to."""
        settings = self.settings
        wrappers = [name for entry in settings.env_wrapper for name in entry]
        own = packing.entry_points(self.source) if isinstance(self.source, EnvSpec) else []
        return [settings.opponent, settings.eval_opponent, *wrappers, *own]

    def make(self, seed: int | None = None, render_mode: str | None = None, index: int = 0, rows: int = 1) -> Env:
        """One environment, wrapped as in training. A batched simulator comes as a `OneRow`.

        Args:
            seed: That of its first reset, if known.
            render_mode: Gymnasium's.
            index: It differs among a run's environments on one machine. One that has an argument `env_index` gets it.
            rows: The `num_envs` of a batched simulator.
        """
        settings = self.settings
        self.import_modules()
        with boundary.Inside(is_building=True):
            env = self._built(seed, render_mode, index, rows)
            if isinstance(env, VectorEnv):
                return OneRow(self._wrapped(envpool.with_seeds(env)))
            env = self._wrapped(env)
            if games.is_game(env):
                return MultiAgentEnv(env, settings, self.saved_opponents.get(settings.opponent))
            if settings.frame_stack > 1 and not self.kind.frame_keywords(settings):
                env = FrameStackObservation(env, settings.frame_stack)
            return env  # type: ignore[no-any-return]

    def import_modules(self) -> None:
        """Those that are known to be needed."""
        for package in self.settings.gym_packages:
            import_module(package)
        if isinstance(self.source, EnvSpec):
            with boundary.Inside(is_importing=True):
                _creator(self.source)
        elif isinstance(self.source, str) and not self.source.startswith(envpool.PREFIX):
            import_module(self.source)

    @property
    def takes_rows(self) -> bool:
        """Whether we choose the size of a batched simulator."""
        source = self.source
        is_given = "num_envs" in {**self.settings.env_kwargs, **getattr(source, "keywords", {})}
        is_single = isinstance(source, type) and not issubclass(source, VectorEnv)
        return not is_given and not is_single and (not callable(source) or _takes(source, "num_envs"))

    def _built(self, seed: int | None, render_mode: str | None, index: int, rows: int) -> Any:
        source = self.source
        limit = self.settings.max_episode_length
        env_kwargs = restored(self.settings.env_kwargs)
        arguments: dict[str, Any] = env_kwargs | ({"render_mode": render_mode} if render_mode else {})
        limits: dict[str, Any] = {"max_episode_steps": limit} if limit else {}
        if isinstance(source, EnvSpec):
            creator = _creator(source)
            arguments = _index_for(creator, index) | arguments
            if source.entry_point is not None:
                arguments.setdefault("disable_env_checker", True)
                return gymnasium.make(source, **arguments | limits)
            arguments |= limits if _takes(creator, "max_episode_steps") or source.max_episode_steps else {}
            return gymnasium.make_vec(source, arguments.pop("num_envs", rows), **arguments)
        if source is None:
            env = self.kind.build(self.settings, seed, render_mode)
        elif not isinstance(source, str):
            size = {"num_envs": rows} if self.takes_rows else {}
            env = _checked(source(**_index_for(source, index) | size | env_kwargs))
        elif source.startswith(envpool.PREFIX):
            return envpool.make(source, **{"num_envs": rows} | arguments | limits)
        else:
            builder = games.builder(import_module(source))
            env = builder(**_index_for(builder, index) | arguments)
        is_plain = not games.is_game(env) and not isinstance(env, VectorEnv)
        return TimeLimit(env, limit) if limit and is_plain else env

    def _wrapped(self, env: Any) -> Any:
        for entry in restored(self.settings.env_wrapper):
            for name, keywords in entry.items():
                wrapper = _wrapper(name)
                if isinstance(env, VectorEnv) and isinstance(wrapper, type) and issubclass(wrapper, gymnasium.Wrapper):
                    raise UsageError(f"{name} wraps single environments. Use one like gymnasium.wrappers.vector's.")
                is_gymnasiums = name.startswith("gymnasium.") and isinstance(keywords.get("shape"), list)
                shape = {"shape": tuple(keywords["shape"])} if is_gymnasiums else {}  # YAML has only lists
                env = wrapper(env, **keywords | shape)
        return env

    def render_modes(self) -> list[str]:
        with closing(self.make()) as env:
            return list(env.metadata.get("render_modes", []))

    def step_cap(self, env: Env) -> int:
        """The most steps that an episode may take."""
        if self.settings.max_episode_length:
            return self.settings.max_episode_length
        if isinstance(env, MultiAgentEnv):
            return OPEN_ENDED_CAP * len(env.agent_spaces.names)
        return self.kind.own_step_limit(env) or own_limit(env) or OPEN_ENDED_CAP


@contextlib.contextmanager
def closing(env: Env) -> Iterator[Env]:
    try:
        yield env
    finally:
        with boundary.Inside():
            env.close()


def _creator(spec: EnvSpec) -> Any:
    entry_point = spec.entry_point or spec.vector_entry_point
    return load_env_creator(entry_point) if isinstance(entry_point, str) else entry_point


def _takes(creator: Any, argument: str) -> bool:
    try:
        return argument in inspect.signature(creator).parameters
    except (TypeError, ValueError):  # it has no signature, as a class from C may not
        return False


def _index_for(creator: Any, index: int) -> dict[str, Any]:
    return {"env_index": index} if _takes(creator, "env_index") else {}


def is_env(value: object) -> bool:
    return isinstance(value, gymnasium.Env | VectorEnv) or (games.is_game(value) and not isinstance(value, type))


def _checked(env: Any) -> Any:
    """What a user's function returned."""
    if any(kind.__module__.startswith("gym.") for kind in type(env).__mro__):
        raise UsageError(f"The environment is from the old gym package. {OLD_GYM_ADVICE}")
    if not is_env(env):
        raise UsageError(
            f"The function returned {brief(env)}, which is no gymnasium.Env, VectorEnv or PettingZoo game."
        )
    return env


def own_limit(env: Env) -> int | None:
    if isinstance(env, OneRow):
        inner: Any = env.simulator.unwrapped
        holder = inner.get_attr("spec")[0] if holds_single_envs(inner) else getattr(inner.spec, "config", inner.spec)
        return getattr(holder, "max_episode_steps", None)
    while isinstance(env, gymnasium.Wrapper):
        if isinstance(env, TimeLimit):
            return env._max_episode_steps
        env = env.env
    return None


def _wrapper(path: str) -> Callable[..., Any]:
    module_name, _, name = path.rpartition(".")
    module = import_module(module_name)
    found = getattr(module, name, None)
    if not callable(found):
        raise UsageError(f"{module_name} has no wrapper {name}.{suggestion(name, dir(module))}")
    return found  # type: ignore[no-any-return]
