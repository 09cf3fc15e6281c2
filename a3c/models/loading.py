"""Opening a model that a user points at, and rebuilding its policy and its environment."""

from __future__ import annotations

import dataclasses
from pathlib import Path
from typing import Any

import torch

from a3c import algos
from a3c.config import user_classes
from a3c.config.layers import Layer, values_of
from a3c.config.schema import Settings
from a3c.envs import ids
from a3c.envs.factory import EnvFactory, EnvFunction
from a3c.envs.probe import probe
from a3c.envs.spaces import Spaces
from a3c.errors import UsageError
from a3c.interop import dat
from a3c.models.opponents import FromCheckpoint, is_checkpoint
from a3c.models.transfer import is_other_task
from a3c.nets.policy import Policy
from a3c.runs import checkpoint as checkpoints
from a3c.runs.checkpoint import Checkpoint


def open_model(path: Path, env: str | None, crop_file: str | None = None) -> Checkpoint:
    """Read a checkpoint, or a classic `.dat` file for the game `env`. None of the modules it names is imported.

    A checkpoint that names classes of the user's goes to `trust.allow_classes` next.
    """
    content = checkpoints.read_tensors(path)
    if dat.is_state_dict(content):
        checkpoint = dat.to_checkpoint(content, path, env, crop_file)
    else:
        checkpoint = checkpoints.from_content(content, path)
    if not user_classes.names_in(checkpoint.settings):
        check_fit(checkpoint, checkpoint.settings, checkpoint.spaces, path)
    return checkpoint


def check_same_task(checkpoint: Checkpoint, env: str, path: Path) -> None:
    """Another version of the same game will do."""
    if is_other_task(checkpoint, env):
        raise UsageError(f"{path} was trained on {checkpoint.settings.env}, not on {env}.")


def check_fit(checkpoint: Checkpoint, settings: Settings, spaces: Spaces, path: Path) -> None:
    """Refuse weights that are not those of the network that `settings` and `spaces` describe."""
    try:
        network = algos.outline_policy(settings, spaces)
        theirs = checkpoint.spaces.summary()
    except (KeyError, TypeError, IndexError, RuntimeError, AttributeError):
        raise UsageError(f"{path} is damaged: its spaces describe no environment.") from None
    if spaces.summary() != theirs:
        raise UsageError(f"{path} has {theirs}, but {settings.env} has {spaces.summary()}.")
    needed = {name: list(tensor.shape) for name, tensor in [*network.named_parameters(), *network.named_buffers()]}
    found = {name: list(tensor.shape) for name, tensor in (checkpoint.weights | checkpoint.statistics).items()}
    for name in sorted({*found, *dict(network.named_parameters())}):
        if found.get(name) != needed.get(name):
            has = found.get(name, "missing")
            needs = needed.get(name, "none")
            raise UsageError(f"{path} does not fit this network: its {name} is {has}, and the network needs {needs}.")


def restore_policy(checkpoint: Checkpoint) -> Policy:
    with torch.device("cpu"), torch.random.fork_rng(devices=[]):
        policy = algos.create_policy(checkpoint.settings, checkpoint.spaces).float()  # whatever the default
    policy.load_state_dict(checkpoint.weights | checkpoint.statistics, strict=False)
    return policy.requires_grad_(False).eval()


def with_opponents(factory: EnvFactory) -> EnvFactory:
    """Read the checkpoints that a multi-agent game's settings name as opponents."""
    settings = factory.settings
    saved = {}
    for name in filter(is_checkpoint, {settings.opponent, settings.eval_opponent or ""}):
        checkpoint = open_model(Path(name), None)
        check_same_task(checkpoint, settings.env, Path(name))
        check_fit(checkpoint, checkpoint.settings, checkpoint.spaces, Path(name))
        saved[name] = FromCheckpoint(name, restore_policy(checkpoint), checkpoint.spaces)
    return dataclasses.replace(factory, saved_opponents=dict(saved))


def factory_for(
    checkpoint: Checkpoint, path: Path, changes: dict[str, Any], env_function: EnvFunction | None = None
) -> tuple[EnvFactory, Spaces]:
    """The environment to play a model in: its own, or another version of it with other arguments."""
    merged = dataclasses.asdict(checkpoint.settings)
    changes = {name: value for name, value in changes.items() if name not in user_classes.SETTINGS}
    if agents := checkpoint.spaces.agents:  # the opponents of its training may be files or code that are not here
        plays_all_agents = len(agents) != 2 and checkpoint.settings.opponent == "self" and "agents" not in changes
        merged |= {"opponent": "self" if plays_all_agents else "random", "eval_opponent": None}
    merged = values_of([Layer(str(path), merged), Layer("the call", changes)])
    merged["gym_packages"] = list(dict.fromkeys([*checkpoint.settings.gym_packages, *merged["gym_packages"]]))
    if "env" in changes and env_function is None:
        merged["env"] = ids.identify(changes["env"], merged["gym_packages"]).id
        check_same_task(checkpoint, merged["env"], path)
    factory = with_opponents(EnvFactory.of(Settings(**merged), env_function))
    factory, spaces, *_ = probe(factory)
    spaces = spaces.as_trained(checkpoint.spaces)
    check_fit(checkpoint, factory.settings, spaces, path)
    return factory, spaces
