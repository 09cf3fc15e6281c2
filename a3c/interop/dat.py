"""The bare state dict of the classic network, as older A3C code keeps it in a `.dat` file (docs/older_models.md)."""

from __future__ import annotations

import io
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from a3c.config.presets import PRESETS
from a3c.config.schema import Settings
from a3c.envs import defaults
from a3c.envs.atari import a3g
from a3c.envs.atari.ids import atari_id
from a3c.envs.atari.settings import shipped_crop
from a3c.envs.factory import EnvFactory
from a3c.envs.probe import probe
from a3c.errors import UsageError
from a3c.runs.checkpoint import Checkpoint

OUR_NAMES = {"lstm": "core.cell", "actor_linear": "actor", "critic_linear": "critic"}
OUR_NAMES |= {f"conv{n}": f"encoders.0.conv{n}" for n in range(1, 5)}
SOURCES = {
    "rgb2gray": "--preset classic and its notebook",
    "mean": "earlier versions of rl_a3c_pytorch",
    "area": "today's rl_a3c_pytorch",
}
A3G_DEFAULT_CROP = {"crop1": 34, "crop2": 34, "dimension2": 80}


def is_state_dict(content: Any) -> bool:
    return isinstance(content, dict) and "conv1.weight" in content and "lstm.weight_hh" in content


def _forget_gate(bias: Tensor) -> Tensor:
    return bias[len(bias) // 4 : len(bias) // 2]


def _is_from_present_a3g(state_dict: dict[Any, Tensor]) -> bool:
    """Only that code starts one of the forget gate's two biases at 1. Both get the same gradients, so the gap stays."""
    biases = [state_dict.get(f"lstm.bias_{side}", torch.zeros(0)).flatten().float() for side in ("ih", "hh")]
    return bool(_forget_gate(biases[0]).mean() - _forget_gate(biases[1]).mean() > 0.5)


def _frames_of(settings: Settings) -> str:
    """One of `a3g.KINDS`."""
    return str(settings.env_kwargs.get(a3g.ARGUMENT, a3g.KINDS[0])).lower()


def describe_frames(settings: Settings) -> str:
    """A `.dat` file does not state its frames, so the user is told."""
    kind = _frames_of(settings)
    return f"the frames of {SOURCES[kind]} (--env-kwargs {a3g.ARGUMENT}:{kind})"


def to_checkpoint(content: dict[Any, Any], path: Path, env: str | None, crop_file: str | None) -> Checkpoint:
    """The state dict `content` of the file `path`, for the game `env` with its row of the table `crop_file`."""
    if env is None:
        raise UsageError(f"{path} is a bare state dict, which does not say what it plays: add --env.")
    if not all(isinstance(tensor, Tensor) for tensor in content.values()) or content["lstm.weight_hh"].dim() != 2:
        raise UsageError(f"{path} is not a state dict of the classic network.")
    wanted = {"env": env, "preset": "classic", "hidden_size": content["lstm.weight_hh"].shape[1]}
    if _is_from_present_a3g(content):
        wanted["env_kwargs"] = {a3g.ARGUMENT: "area"}
        if (game := atari_id(env)) and shipped_crop(game, "fast") is None:
            wanted["crop"] = A3G_DEFAULT_CROP
    settings = defaults.resolve(wanted, crop_file)
    spaces = probe(EnvFactory.of(settings)).spaces
    weights = {}
    for name, tensor in content.items():
        layer, _, kind = str(name).rpartition(".")
        weights[f"{OUR_NAMES.get(layer, layer)}.{kind}"] = tensor
    actions = len(weights.get("actor.bias", ()))
    needed = spaces.actions().sizes[0]
    if actions != needed:
        raise UsageError(f"{path} is for a game with {actions} actions, and {settings.env} has {needed}.")
    checkpoint = Checkpoint(settings, spaces, weights, {})
    if not checkpoint.is_finite():
        raise UsageError(f"{path} holds NaN or infinite numbers.")
    return checkpoint


def to_state_dict(checkpoint: Checkpoint, path: Path) -> bytes:
    """The content of a `.dat` file, in the format that every version of torch reads. `path` is the checkpoint's."""
    settings = checkpoint.settings
    if PRESETS[settings.preset].encoder != "classic" or settings.encoder:
        raise UsageError(f"A .dat file holds only the network of --preset classic, and {path} has another. Use .onnx.")
    their_names = {ours: theirs for theirs, ours in OUR_NAMES.items()}
    state_dict = {}
    for name, tensor in checkpoint.weights.items():
        layer, _, kind = name.rpartition(".")
        if layer not in their_names or (layer == "critic" and len(tensor) != 1):
            raise UsageError(f"A .dat file has no place for the {name} that {settings.algo} gave {path}. Use .onnx.")
        state_dict[f"{their_names[layer]}.{kind}"] = tensor.clone(memory_format=torch.contiguous_format)
    # The LSTM adds its two biases. So the gap between them can tell of the frames, and the network stays the same.
    if shift := (_frames_of(settings) == "area") - _is_from_present_a3g(state_dict):
        _forget_gate(state_dict["lstm.bias_ih"]).add_(shift / 2)
        _forget_gate(state_dict["lstm.bias_hh"]).sub_(shift / 2)
    buffer = io.BytesIO()
    torch.save(state_dict, buffer, _use_new_zipfile_serialization=False)
    return buffer.getvalue()
