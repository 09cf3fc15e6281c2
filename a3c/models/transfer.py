"""Starting a new run from a saved model: on its own task, or on another, which is fine-tuning."""

from __future__ import annotations

import dataclasses
from pathlib import Path
from typing import Any

from a3c import algos
from a3c.config.layers import OF_ONE_GAME, Identity
from a3c.config.registry import with_role
from a3c.config.schema import Role, Settings
from a3c.envs import ids
from a3c.envs.factory import FUNCTION
from a3c.envs.spaces import Spaces
from a3c.errors import UsageError
from a3c.nets.flat import shared_buffers
from a3c.runs.checkpoint import Checkpoint

ATARI_FRAMES = ("preset", "crop", "color", "max_pool", "egocentric", "frame_stack")
REWARD_SCALES = ("return_moments", "advantage_moments", "reward_moments")


def is_other_task(checkpoint: Checkpoint, env: str) -> bool:
    return ids.task_name(checkpoint.settings.env) != ids.task_name(env) and not env.startswith(FUNCTION)


def inherited(checkpoint: Checkpoint, target: Identity | None = None) -> dict[str, Any]:
    """The settings that a new run from these weights starts with. `target` is the environment that the user named."""
    stored = dataclasses.asdict(checkpoint.settings)
    names = {*with_role(Role.SHAPES_WEIGHTS), "env", "algo", "algo_kwargs", "env_kwargs", "env_wrapper", "gym_packages"}
    if target and is_other_task(checkpoint, target.env):
        source = checkpoint.settings.env
        was_atari = ids.atari_id(source) is not None
        names -= {*OF_ONE_GAME, "env_kwargs", "memory_inputs", "action_masks", "policies"}
        if was_atari != bool(target.game):
            names -= {*ATARI_FRAMES, "env_wrapper", "action_repeat"}
        elif not was_atari and _family(source) != _family(target.env):
            names -= {"env_wrapper"}
    return {name: stored[name] for name in stored if name in names}


def without_repeats(checkpoint: Checkpoint) -> Checkpoint:
    """Less the layer that chooses to hold actions, which only training with `action_repeat` uses."""
    weights = {name: tensor for name, tensor in checkpoint.weights.items() if _layer(name) != "repeat"}
    return dataclasses.replace(checkpoint, weights=weights)


def _family(env: str) -> str:
    """What the levels of one environment share: MiniGrid for MiniGrid-Empty-8x8-v0."""
    return ids.short_name(env).partition("-")[0]


def fitting_layers(checkpoint: Checkpoint, settings: Settings, spaces: Spaces, path: Path) -> tuple[Checkpoint, str]:
    """The layers whose shapes fit the new run's network, and a line that names the others.

    The scales of rewards belong to the old task, and start afresh.
    """
    network = algos.outline_policy(settings, spaces)
    parameters = dict(network.named_parameters())
    saved = checkpoint.weights | checkpoint.statistics
    needed = {_bare(name): name for name in parameters | shared_buffers(network) if not _is_reward_scale(name)}
    shapes = {name: tensor.shape for name, tensor in [*parameters.items(), *network.named_buffers()]}
    found = {needed[_bare(name)]: tensor for name, tensor in saved.items() if _bare(name) in needed}
    misfits = [name for name in needed.values() if name not in found or found[name].shape != shapes[name]]
    fresh = list(dict.fromkeys(map(_layer, misfits)))
    kept = {name: tensor for name, tensor in found.items() if _layer(name) not in fresh}
    weights = {name: tensor for name, tensor in kept.items() if name in parameters}
    if not weights:
        raise UsageError(f"No layer of {path} fits the network for {settings.env}, which has {spaces.summary()}.")
    statistics = {name: tensor for name, tensor in kept.items() if name not in parameters}
    note = (
        f"These layers do not fit, and start afresh: {', '.join(map(_bare, fresh))}." if fresh else "Every layer fits."
    )
    return Checkpoint(settings, spaces, weights, statistics), note


def _bare(name: str) -> str:
    """Action masks wrap a policy, and so lengthen the names of its tensors."""
    return name.removeprefix("members.0.")


def _layer(name: str) -> str:
    return name.rpartition(".")[0] or name


def _is_reward_scale(name: str) -> bool:
    return _layer(name).endswith(REWARD_SCALES)
