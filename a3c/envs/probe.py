"""Building one environment to learn its spaces, and to refuse a bad one before any worker starts."""

from __future__ import annotations

import contextlib
import time
from typing import NamedTuple

import gymnasium

from a3c.config.schema import Marker, Settings, marked
from a3c.envs import checks, masks
from a3c.envs.factory import EnvFactory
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
    spaces: Spaces
    details: str  # for the start-up lines
    build_seconds: float
    reset_seconds: float


def probe(factory: EnvFactory) -> Probe:
    began = time.monotonic()
    try:
        env = factory.make(factory.settings.seed)
    except UsageError:
        raise
    except (Exception, SystemExit) as error:
        raise UsageError(_explain(error, factory)) from error
    built = time.monotonic()
    with contextlib.closing(env):
        for name in ("observation_space", "action_space"):
            if not hasattr(env, name):
                raise UsageError(f"{factory.settings.env} has no {name}. Set it to one of gymnasium.spaces.")
        agents = _agents(env, factory.settings)
        spaces = Spaces.of(env.observation_space, env.action_space, agents, has_bounds=bool(factory.settings.encoder))
        spaces = _completed_by_a_reset(spaces, env, factory.settings)
        details = spaces.summary() + (f" from {MASK_SOURCES[spaces.mask_source]}" if spaces.mask_source else "")
        details = ", ".join([*factory.kind.describe(env), details])
        return Probe(spaces, details, built - began, time.monotonic() - built)


def _completed_by_a_reset(spaces: Spaces, env: Env, settings: Settings) -> Spaces:
    """With the source of action masks and the offsets of large numbers, which only a real observation shows."""
    try:
        observation, info = checks.checked_reset(env, settings.seed)
    except UsageError:
        raise
    except Exception:  # a worker will meet it too, and show its traceback
        return spaces
    for part in spaces.observation_parts():
        part.encode([observation])
    spaces = spaces.with_offsets([part.offset_for(observation) for part in spaces.observation_parts()])
    source = masks.find_source(env, spaces, info) if settings.action_masks and not spaces.agents else None
    if source:
        mask = masks.current_mask(source, env, observation, info)
        is_stacked = source == "observation" and settings.frame_stack > 1
        masks.checked_mask(mask[-1] if is_stacked else mask, spaces.actions().discrete_sizes)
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
