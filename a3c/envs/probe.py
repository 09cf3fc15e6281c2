"""Building one environment to learn its spaces, and to refuse a bad one before any worker starts."""

from __future__ import annotations

import dataclasses
import math
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import gymnasium
from gymnasium.vector import SyncVectorEnv

from a3c import boundary
from a3c.config.schema import Marker, Settings, marked
from a3c.envs import checks, masks
from a3c.envs.batched import simulators
from a3c.envs.batched.one_row import OneRow
from a3c.envs.factory import EnvFactory, closing, own_limit
from a3c.envs.kind import Env
from a3c.envs.multi.env import MultiAgentEnv
from a3c.envs.spaces import Spaces
from a3c.errors import OLD_GYM_ADVICE, UsageError, install_command

MASK_SOURCES = {
    "observation": "the observation's action_mask",
    "info": 'info["action_mask"]',
    "method": "action_masks()",
}


class Probe(NamedTuple):
    factory: EnvFactory  # it now knows whether it is batched
    spaces: Spaces
    details: str  # for the start-up lines
    seconds: float  # to build and reset, with all that happens only once in a process
    fixed_rows: int | None  # the size of a batched simulator, if we cannot choose it
    layers: list[type]  # the classes of its wrappers, and its own
    keeps_statistics: str | None  # the name of a wrapper that does


def probe(factory: EnvFactory) -> Probe:
    began = time.monotonic()
    settings = factory.settings
    try:
        env = factory.make(settings.seed)
    except UsageError:
        raise
    except (Exception, SystemExit) as error:
        raise UsageError(_explain(error, factory)) from error
    with closing(env), boundary.Inside():
        for name in ("observation_space", "action_space"):
            if not hasattr(env, name):
                raise UsageError(f"{settings.env} has no {name}. Set it to one of gymnasium.spaces.")
        agents = _agents(env, settings)
        spaces = Spaces.of(env.observation_space, env.action_space, agents, has_bounds=bool(settings.encoder))
        spaces = _completed_by_a_reset(spaces.with_image_size(settings.image_size), env, settings)
        details = [*factory.kind.describe(env), _described(spaces)]
        fixed_rows = None
        if isinstance(env, OneRow):
            _check_batched(env, settings)
            factory = dataclasses.replace(factory, is_batched=True)
            rows = env.simulator.num_envs
            fixed_rows = None if factory.takes_rows and rows == 1 else rows
            details.insert(0, "a batched simulator")
        layers = list(layers_of(env))
        keeper = next((type(layer).__name__ for layer in layers[:-1] if _keeps_statistics(layer)), None)
        classes = list(map(type, layers))
        return Probe(factory, spaces, ", ".join(details), time.monotonic() - began, fixed_rows, classes, keeper)


def _described(spaces: Spaces) -> str:
    text = spaces.summary() + (f" from {MASK_SOURCES[spaces.mask_source]}" if spaces.mask_source else "")
    shapes = [part.declared_shape for part in spaces.observation_parts() if part.seen_shape != part.declared_shape]
    return text + "".join(f"; an image of {'x'.join(map(str, shape))} is resized (--image-size)" for shape in shapes)


def layers_of(env: Any) -> Iterator[Any]:
    """From the outside in. Of the single environments in a `SyncVectorEnv`, those of the first."""
    *wrappers, inner = simulators.layers(env)
    yield from wrappers
    if isinstance(inner, OneRow | MultiAgentEnv):
        yield from layers_of(inner.simulator if isinstance(inner, OneRow) else inner.game)
    else:
        yield from layers_of(inner.envs[0]) if isinstance(inner, SyncVectorEnv) else [inner]


def _keeps_statistics(wrapper: Any) -> bool:
    """As Gymnasium's NormalizeObservation and NormalizeReward do, and their many copies, unless they are frozen."""
    held = [each for each in vars(wrapper).values() if not hasattr(each, "shape")]  # arrays have a mean too
    has_moments = any(all(hasattr(each, name) for name in ("mean", "var", "update")) for each in held)
    return has_moments and getattr(wrapper, "update_running_mean", True)


def _check_batched(env: OneRow, settings: Settings) -> None:
    if settings.frame_stack > 1 or settings.action_repeat > 1:
        raise UsageError("frame_stack and action_repeat are not for batched simulators, whose rows all step at once.")
    simulator = env.simulator
    inner = simulator.unwrapped
    if isinstance(inner, SyncVectorEnv) and len({id(each.unwrapped) for each in inner.envs}) < inner.num_envs:
        raise UsageError("The rows of the SyncVectorEnv are one object. Give it functions that each build a new one.")
    limit = settings.max_episode_length
    if limit and (own_limit(env) or math.inf) > limit and not simulators.resets_single_rows(simulator):
        raise UsageError(
            "max_episode_length needs a simulator that can reset single rows (autoreset mode DISABLED), or a "
            "registered one with an argument max_episode_steps. Give this one a limit through its own arguments."
        )


def _completed_by_a_reset(spaces: Spaces, env: Env, settings: Settings) -> Spaces:
    """With the source of action masks, and the offsets and units of extreme numbers, which a real observation shows."""
    try:
        observation, info = checks.checked_reset(env, settings.seed)
    except UsageError:
        raise
    except Exception:  # a worker will meet it too, and show its traceback
        return spaces
    parts = spaces.observation_parts()
    for part in parts:
        part.encode([observation])
    spaces = spaces.with_leaves(offset=[part.offset_for(observation) for part in parts])
    if settings.scale_each_input and settings.normalize_observations:
        spaces = spaces.with_leaves(unit=[part.unit_for(observation, env.observation_space) for part in parts])
    source = masks.find_source(env, spaces, info) if settings.action_masks and not spaces.agents else None
    if source:
        mask = masks.current_mask(source, env, observation, info)
        is_stacked = source == "observation" and settings.frame_stack > 1
        masks.checked_mask(simulators.row_of(mask, -1) if is_stacked else mask, spaces.actions())
    return spaces.with_mask(source)


def _agents(env: Env, settings: Settings) -> list[str]:
    """Those of a multi-agent game. Refuses the settings that are for the other kind of environment."""
    if isinstance(env, MultiAgentEnv):
        if settings.frame_stack > 1:
            raise UsageError("frame_stack is not for multi-agent games. Use an LSTM, or a PettingZoo wrapper.")
        return env.agent_spaces.names
    for name, default in marked(Marker.MULTI_AGENT).items():
        if getattr(settings, name) != default:
            raise UsageError(f"{name} is for multi-agent games, and {settings.env} is not one.")
    return []


def _explain(error: BaseException, factory: EnvFactory) -> str:
    env = factory.settings.env
    entry_point = str(getattr(factory.source, "entry_point", ""))
    for extra in ("box2d", "mujoco"):
        missing = isinstance(error, gymnasium.error.DependencyNotInstalled | ImportError)
        if missing and entry_point.startswith(f"gymnasium.envs.{extra}"):
            return f"{env} needs {extra}. Run: {install_command(extra)}"
    if "gym.Env" in str(error):
        return f"{env} is an environment of the old gym package. {OLD_GYM_ADVICE}"
    cause = " ".join(str(error).partition(" was raised from the environment creator")[0].split())
    return f"Cannot build {env}: {type(error).__name__}: {cause}"
