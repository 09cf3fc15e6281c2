"""A policy as an ONNX model of one step (docs/commands.md)."""

from __future__ import annotations

import contextlib
import io
import json
import logging
import sys
import warnings
from typing import Any
from unittest import mock

import numpy as np
import torch
from torch import Tensor, nn

from a3c.config.arguments import as_json
from a3c.config.schema import Settings
from a3c.envs import ids
from a3c.envs.actions import ActionPart
from a3c.envs.observations import ObservationPart
from a3c.envs.spaces import Spaces
from a3c.errors import RunError, require
from a3c.nets.distributions import Categorical, Distribution, Mixed
from a3c.nets.policy import Policy

VERSION = 1


class OneStep(nn.Module):
    """(each part of the observation, state) -> the likeliest action's parts, the distribution, the value, the state."""

    def __init__(self, policy: Policy, spaces: Spaces) -> None:
        super().__init__()
        self.policy = policy
        self._actions = spaces.actions()
        self._parts = spaces.parts()

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        is_recurrent = self.policy.core.size > 0
        parts = [_encoded(part, values) for part, values in zip(self._parts, inputs, strict=False)]
        state = inputs[-1] if is_recurrent else self.policy.initial_state(1)
        first = torch.zeros(1, inputs[0].shape[0], dtype=torch.bool)
        distribution, value, state = self.policy([part[None] for part in parts], state, first)
        mode = distribution.mode()[0]
        outputs = [_decoded(part, mode[:, part.columns]) for part in self._actions.parts]
        outputs += [tensor[0] for tensor in _described(distribution)]
        return (*outputs, value[0], state) if is_recurrent else (*outputs, value[0])


def _encoded(part: ObservationPart, values: Tensor) -> Tensor:
    """What `ObservationPart.encode` does to very large and very small numbers, which come as float64."""
    if part.offset is not None:
        values = values - torch.tensor(part.offset.ravel()).double()
    if part.unit is not None:
        values = values / torch.tensor(part.unit.ravel())
    return values.float() if values.dtype == torch.float64 else values


def _decoded(part: ActionPart, components: Tensor) -> Tensor:
    """As `ActionPart.decode`."""
    if part.kind != "Box":
        return (components.long() + torch.tensor(part.starts)).reshape(-1, *part.shape)
    middle, half, low, high = torch.tensor(np.array([part.middle, part.half, part.low, part.high])).float()
    action = torch.minimum(torch.maximum(middle + half * components, low), high)
    return (action if part.dtype.kind == "f" else action.round()).reshape(-1, *part.shape)


def _described(distribution: Distribution) -> list[Tensor]:
    """The probabilities of discrete components, and the parameters of continuous ones."""
    if isinstance(distribution, Mixed):
        return [distribution.discrete.probs(), distribution.continuous.parameters]
    return [distribution.probs() if isinstance(distribution, Categorical) else distribution.parameters]


def _traceable_len(value: Any) -> Any:
    return value.shape[0] if isinstance(value, Tensor) else len(value)


def _exported(step: OneStep, inputs: dict[str, Tensor], outputs: list[str]) -> Any:
    """torch's ONNX program, for a batch of any size. The ONNX exporter's own trace may fix the size in silence."""
    tensors = tuple(inputs.values())
    batch = torch.export.Dim("batch")
    shapes = (tuple({0: batch} for _ in tensors),)
    with contextlib.ExitStack() as held:
        # Python's own `len` must return a plain number, and users' networks often say `x.view(len(x), -1)`.
        for name in {type(layer).__module__ for layer in step.modules()} & set(sys.modules):
            if name.partition(".")[0] not in ("torch", "a3c"):
                held.enter_context(mock.patch.object(sys.modules[name], "len", _traceable_len, create=True))
        held.enter_context(contextlib.redirect_stderr(io.StringIO()))  # a failure prints the whole graph
        traced = torch.export.export(step, tensors, dynamic_shapes=shapes, strict=False)
    return torch.onnx.export(
        traced,
        tensors,
        input_names=list(inputs),
        output_names=outputs,
        dynamic_shapes=shapes,
        dynamo=True,
        verbose=False,
    )


def _metadata(settings: Settings) -> dict[str, str]:
    """What a loop of the user's own needs to build the environment."""
    kind = ids.kind_of(settings.env)
    metadata = {"a3c_format": str(VERSION), "env": settings.env}
    metadata["env_kwargs"] = json.dumps(as_json(kind.gymnasium_kwargs(settings)))
    if keywords := kind.frame_keywords(settings):
        metadata["atari_frames"] = json.dumps(keywords)
    return metadata


def to_onnx(policy: Policy, spaces: Spaces, settings: Settings) -> tuple[bytes, list[str], list[str]]:
    """The model, checked against torch, with the names of its inputs and outputs."""
    require("onnxscript", "export")
    runtime = require("onnxruntime", "export")
    rng = np.random.default_rng(0)
    examples: dict[str, Any] = {}
    largest_byte = 2 if settings.encoder else 255  # the user's encoder may read bytes as indices
    for part in spaces.parts():
        high = largest_byte if part.dtype == np.uint8 else 1
        example: np.ndarray = rng.uniform(0, high, (2, *part.shape)).astype(part.dtype)
        example = example if part.unit is None else example * part.unit.ravel()
        examples[part.name] = example if part.offset is None else example + part.offset.ravel().astype(np.float64)
    codec = spaces.actions()
    outputs = [part.name for part in codec.parts]
    outputs += ["probabilities"] * bool(codec.discrete_sizes) + ["parameters"] * bool(len(codec.bounded)) + ["value"]
    if policy.core.size:
        examples["state"] = rng.uniform(-1, 1, policy.initial_state(2).shape).astype(np.float32)
        outputs.append("next_state")

    step = OneStep(policy, spaces).eval()
    tensors = {name: torch.from_numpy(example) for name, example in examples.items()}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        try:
            program = _exported(step, tensors, outputs)
        except Exception as error:  # of many kinds, from a network of the user's own
            cause = str(error.__cause__ or error).strip().partition("\n")[0][:300]
            raise RunError(
                "torch cannot export this network for batches of any size. It must not branch on the values of its "
                f"input, or leave torch for NumPy. The cause: {cause}"
            ) from error
    for node in program.model.graph:
        node.metadata_props.clear()  # stack traces, with the paths of this computer
    program.model.metadata_props.update(_metadata(settings))
    model: bytes = program.model_proto.SerializeToString()

    results = runtime.InferenceSession(model, providers=["CPUExecutionProvider"]).run(None, examples)
    for name, theirs, ours in list(zip(outputs, results, step(*tensors.values()), strict=True))[len(codec.parts) :]:
        if not np.allclose(theirs, ours.numpy(), rtol=1e-3, atol=1e-3):
            raise RunError(f"The ONNX model's {name} differs from torch's, so it was not written.")
    return model, list(examples), outputs
