"""Opening a model that a user points at: a checkpoint from anywhere, or a bare classic state dict."""

from __future__ import annotations

import dataclasses
from pathlib import Path
from typing import Any

import gymnasium
import torch
from torch import Tensor

from a3c.config import layers
from a3c.config.schema import Settings
from a3c.envs import ids
from a3c.envs.multi import games
from a3c.envs.recipe import FUNCTION, Factory, Recipe
from a3c.envs.spaces import Spaces
from a3c.errors import UsageError
from a3c.nets import families
from a3c.nets.policy import Policy
from a3c.runs import checkpoint as checkpoints
from a3c.runs.checkpoint import Checkpoint
from a3c.runs.folder import recorded_id
from a3c.runs.opponent import FromCheckpoint

ALLOWED_MODULES = {"a3c.wrappers", "gymnasium", "gymnasium.wrappers", "ale_py"}
ALLOWED_MODULES |= {"minigrid", "minigrid.wrappers", "pybullet_envs_gymnasium"}
_CLASSIC_NAMES = {"lstm": "core.cell", "actor_linear": "actor", "critic_linear": "critic"}
_CLASSIC_NAMES |= {f"conv{n}": f"encoders.0.conv{n}" for n in range(1, 5)}


def open_model(path: Path, env: str | None, crop_file: str | None = None) -> Checkpoint:
    """Read a checkpoint, or a classic `.dat` file for the game `env`. None of the modules it names is imported."""
    content = checkpoints.read_tensors(path)
    if isinstance(content, dict) and "conv1.weight" in content and "lstm.weight_hh" in content:
        checkpoint = _from_classic(content, path, env, crop_file)
    else:
        checkpoint = checkpoints.from_content(content, path)
    check_fit(checkpoint, checkpoint.settings, checkpoint.spaces, path)
    return checkpoint


def _from_classic(content: dict[Any, Any], path: Path, env: str | None, crop_file: str | None) -> Checkpoint:
    if env is None:
        raise UsageError(f"{path} is a bare state dict, which does not say what it plays: add --env.")
    if not all(isinstance(tensor, Tensor) for tensor in content.values()) or content["lstm.weight_hh"].dim() != 2:
        raise UsageError(f"{path} is not a state dict of the classic network.")
    wanted = {"env": env, "preset": "classic", "hidden_size": content["lstm.weight_hh"].shape[1]}
    settings = layers.resolve(wanted, ids.identify, crop_file)
    spaces, _ = Recipe.of(settings).probe()
    weights = {}
    for name, tensor in content.items():
        layer, _, kind = str(name).rpartition(".")
        weights[f"{_CLASSIC_NAMES.get(layer, layer)}.{kind}"] = tensor
    actions, needed = len(weights.get("actor.bias", ())), spaces.actions().sizes[0]
    if actions != needed:
        raise UsageError(f"{path} is for a game with {actions} actions, and {settings.env} has {needed}.")
    checkpoint = Checkpoint(settings, spaces, weights, {})
    check_fit(checkpoint, settings, spaces, path)
    if not checkpoint.is_finite():
        raise UsageError(f"{path} holds NaN or infinite numbers.")
    return checkpoint


def check_same_task(checkpoint: Checkpoint, env: str, path: Path) -> None:
    """Another version of the same game will do."""
    if ids.task_name(checkpoint.settings.env) != ids.task_name(env) and not env.startswith(FUNCTION):
        raise UsageError(f"{path} was trained on {checkpoint.settings.env}, not on {env}.")


def check_fit(checkpoint: Checkpoint, settings: Settings, spaces: Spaces, path: Path) -> None:
    """Refuse weights that are not those of the network that `settings` and `spaces` describe."""
    try:
        network, theirs = families.outline(settings, spaces), checkpoint.spaces.summary()
    except (KeyError, TypeError, IndexError, RuntimeError, AttributeError):
        raise UsageError(f"{path} is damaged: its spaces describe no environment.") from None
    if spaces.summary() != theirs:
        raise UsageError(f"{path} has {theirs}, but {settings.env} has {spaces.summary()}.")
    needed = {name: list(tensor.shape) for name, tensor in network.state_dict().items()}
    found = {name: list(tensor.shape) for name, tensor in (checkpoint.weights | checkpoint.statistics).items()}
    for name in sorted({*found, *dict(network.named_parameters())}):
        if found.get(name) != needed.get(name):
            has, needs = found.get(name, "missing"), needed.get(name, "none")
            raise UsageError(f"{path} does not fit this network: its {name} is {has}, and the network needs {needs}.")


def restore_policy(checkpoint: Checkpoint) -> Policy:
    with torch.random.fork_rng(devices=[]):
        policy = families.create(checkpoint.settings, checkpoint.spaces)
    policy.load_state_dict(checkpoint.weights | checkpoint.statistics, strict=False)
    return policy.requires_grad_(False)


def _is_harmless_wrapper(path: str) -> bool:
    """An allowed module also holds functions, and wrappers that write files or open windows."""
    module, _, name = path.rpartition(".")
    found = getattr(ids.import_module(module), name, None)
    is_wrapper = isinstance(found, type) and issubclass(found, gymnasium.Wrapper)
    return is_wrapper and found.__module__ != "gymnasium.wrappers.rendering"


def _module_of(env: str) -> str:
    """The module that an id makes us import, unless it is ours or PettingZoo's."""
    if env.lower().startswith(games.PREFIX):
        return games.foreign_module(str(games.resolve(env))) or ""
    return env.rpartition(":")[0]


def _is_file(opponent: str) -> bool:
    return opponent.lower().endswith(".pt")


def with_opponents(recipe: Recipe) -> Recipe:
    """Read the checkpoints that a multi-agent game's settings name as opponents."""
    settings, saved = recipe.settings, {}
    for name in filter(_is_file, {settings.opponent, settings.eval_opponent or ""}):
        checkpoint = open_model(Path(name), None)
        check_same_task(checkpoint, settings.env, Path(name))
        saved[name] = FromCheckpoint(name, restore_policy(checkpoint), checkpoint.spaces)
    return dataclasses.replace(recipe, saved_opponents=dict(saved))


def check_imports(
    checkpoint: Checkpoint, path: Path, model_dir: Path, flags: dict[str, Any], resuming: bool = False
) -> None:
    """A checkpoint is data: one from outside the user's own runs may import only allowed or named modules."""
    folder = path.resolve().parent
    if folder.parent == model_dir.resolve() and recorded_id(folder) == checkpoint.run_id:
        return
    settings, named = checkpoint.settings, [*flags.get("gym_packages", []), _module_of(flags.get("env", ""))]
    if resuming and settings.cluster and "cluster" not in flags:
        raise UsageError(f"{path} would join the cluster at {settings.cluster}. Name it with --cluster, or say none.")
    wrappers = [name for entry in settings.env_wrapper for name in entry]
    modules = [*settings.gym_packages, *(name.rpartition(".")[0] for name in wrappers), _module_of(settings.env)]
    missing = [module for module in modules if module and module not in named and module not in ALLOWED_MODULES]
    rules = [rule for rule in (settings.opponent, settings.eval_opponent) if resuming and rule and not _is_file(rule)]
    missing += sorted({rule.rpartition(":")[0] for rule in rules} - {"", *named})
    for name in wrappers:
        module = name.rpartition(".")[0]
        if module in ALLOWED_MODULES and module not in named and not _is_harmless_wrapper(name):
            missing.append(module)
    if missing:
        listed = " ".join(dict.fromkeys(missing))
        raise UsageError(f"{path} would run code from {listed}. If you trust that, add: --gym-packages {listed}")


def inherited(checkpoint: Checkpoint) -> dict[str, Any]:
    """The settings that a new run from these weights starts with."""
    stored = dataclasses.asdict(checkpoint.settings)
    names = (*layers.SHAPES_WEIGHTS, "env", "algo", "env_kwargs", "env_wrapper", "gym_packages", "max_pool")
    return {name: stored[name] for name in names}


def recipe_for(
    checkpoint: Checkpoint, path: Path, changes: dict[str, Any], factory: Factory | None = None
) -> tuple[Recipe, Spaces]:
    """The environment to play a model in: its own, or another version of it with other arguments."""
    merged = dataclasses.asdict(checkpoint.settings)
    if agents := checkpoint.spaces.agents:  # the opponents of its training may be files or code that are not here
        all_seats = len(agents) != 2 and checkpoint.settings.opponent == "self" and "agents" not in changes
        merged |= {"opponent": "self" if all_seats else "random", "eval_opponent": None}
    merged = layers.overlay(merged, changes)
    merged["gym_packages"] = list(dict.fromkeys([*checkpoint.settings.gym_packages, *merged["gym_packages"]]))
    if "env" in changes and factory is None:
        merged["env"] = ids.identify(changes["env"], merged["gym_packages"]).env
        check_same_task(checkpoint, merged["env"], path)
    recipe = with_opponents(Recipe.of(Settings(**merged), factory))
    spaces, _ = recipe.probe()
    check_fit(checkpoint, recipe.settings, spaces, path)
    return recipe, spaces
