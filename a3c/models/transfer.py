"""Starting a new run from a saved model: on its own task, or on another, which is fine-tuning."""

from __future__ import annotations

import dataclasses
from pathlib import Path
from typing import Any

from a3c import algos
from a3c.config.algorithms import applies
from a3c.config.schema import Marker, Settings, marked
from a3c.envs import ids
from a3c.envs.kind import FUNCTION, Kind, task_name
from a3c.envs.spaces import Spaces
from a3c.errors import UsageError
from a3c.nets.flat import shared_buffers
from a3c.nets.policy import TRAINING_AIDS
from a3c.runs.checkpoint import Checkpoint

HEADS = ("actor", "critic", "log_deviation")
REWARD_SCALES = ("return_moments", "advantage_moments", "reward_moments")


def is_other_task(checkpoint: Checkpoint, env: str) -> bool:
    return task_name(checkpoint.settings.env) != task_name(env) and not env.startswith(FUNCTION)


def inherited(checkpoint: Checkpoint, target: Kind, algo: str, base_algo: str) -> dict[str, Any]:
    """The settings that a new run from these weights starts with, given its environment and its algorithm."""
    stored = dataclasses.asdict(checkpoint.settings)
    names = {*marked(Marker.SHAPES_WEIGHTS), "env", "algo", "algo_kwargs", "env_kwargs", "env_wrapper", "gym_packages"}
    source = ids.kind_of(checkpoint.settings.env)
    if is_other_task(checkpoint, target.id):
        names -= {*marked(Marker.ONE_GAME), "env_kwargs", "memory_inputs", "action_masks", "policies"}
        if source.series != target.series:
            names -= {"env_wrapper"}
        if source.group != target.group:
            names -= {*marked(Marker.ATARI | Marker.PLAIN_CHOICES), "frame_stack"}
    if algo != checkpoint.settings.algo:
        names -= {"algo_kwargs"}
    return {name: value for name, value in stored.items() if name in names and applies(name, base_algo)}


def without_unused_aids(checkpoint: Checkpoint, settings: Settings, spaces: Spaces) -> Checkpoint:
    """Less the layers that only served the old run's way of training."""
    unused = set(TRAINING_AIDS) - {
        _layer(name) for name, _ in algos.outline_policy(settings, spaces).named_parameters()
    }
    weights = {name: tensor for name, tensor in checkpoint.weights.items() if _layer(name) not in unused}
    return dataclasses.replace(checkpoint, weights=weights)


def has_other_heads(checkpoint: Checkpoint, settings: Settings) -> bool:
    """Logits are no Q-values, though they have the same shape."""
    return checkpoint.settings.traits.outputs != settings.traits.outputs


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
    if has_other_heads(checkpoint, settings):
        misfits += [name for name in parameters if _layer(name).rpartition(".")[2] in HEADS or "helpers." in name]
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
