"""The user's own encoder (docs/extending.md), in the place of `Encoders`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from a3c.config import user_classes
from a3c.config.arguments import restored
from a3c.config.schema import Settings
from a3c.envs.observations import Description, ObservationPart
from a3c.envs.spaces import Spaces, rebuilt
from a3c.errors import UsageError, brief
from a3c.nets.flat import shared_buffers
from a3c.nets.running_stats import RunningMeanStd

TRIAL_BATCH = 3


class UserEncoder(nn.Module):
    """Gives the user's module its observations in the shapes that their space declares.

    Discrete values arrive as int64 and all others as float32. Only `normalize_observations` scales them.
    """

    is_classic = False

    def __init__(self, settings: Settings, spaces: Spaces) -> None:
        super().__init__()
        assert settings.encoder is not None
        self._name = settings.encoder
        self._space = spaces.observation
        self._parts = spaces.observation_parts()
        self.moments = nn.ModuleDict()  # by the index of the part
        for index, part in enumerate(self._parts):
            if settings.normalize_observations and part.sizes is None:
                self.moments[str(index)] = RunningMeanStd(part.shape, any_size=settings.scale_each_input)
        with torch.device("cpu"):  # even in a policy's outline: the width is found by a real call
            self.user_module = _build(settings, spaces)  # `nets.flat` knows this name
            self.size, self.footprint = self._measure()

    def _measure(self) -> tuple[int, int]:
        """The width of the features, and the floats that one observation keeps alive until the backward pass."""
        sizes = []

        def count(saved: Tensor) -> Tensor:
            sizes.append(saved.numel() if saved.shape[:1] == (TRIAL_BATCH,) else 0)
            return saved

        batch = [_declared(part, torch.zeros(TRIAL_BATCH, *part.shape)) for part in self._parts]
        try:
            with torch.enable_grad(), torch.autograd.graph.saved_tensors_hooks(count, lambda saved: saved):
                features = self.user_module(_nested(self._space, iter(batch)))
        except Exception as error:
            given = ", ".join(f"{part.name} {list(each.shape)}" for part, each in zip(self._parts, batch, strict=True))
            raise UsageError(f"The encoder {self._name} failed on {given}: {type(error).__name__}: {error}") from error
        if not isinstance(features, Tensor) or features.dim() != 2 or len(features) != TRIAL_BATCH:
            came = list(features.shape) if isinstance(features, Tensor) else brief(features)
            raise UsageError(
                f"The encoder {self._name} must return [N, features], but for N = {TRIAL_BATCH} it returned {came}."
            )
        return features.shape[1], features.shape[1] + sum(sizes) // TRIAL_BATCH

    def input_batches(self, observations: Sequence[Tensor]) -> Iterator[tuple[Any, Tensor]]:
        for index, moments in self.moments.items():
            yield moments, observations[int(index)].flatten(0, 1)

    def forward(self, observations: Sequence[Tensor]) -> Tensor:
        """One [N, ...] tensor for each part -> features [N, size]."""
        inputs = [batch.to(torch.float32, copy=True) for batch in observations]  # the module may change them in place
        for index, moments in self.moments.items():
            inputs[int(index)] = moments.standardized(inputs[int(index)])  # type: ignore[operator]
        declared = map(_declared, self._parts, inputs)
        features: Tensor = self.user_module(_nested(self._space, declared))
        return features.float()


def _build(settings: Settings, spaces: Spaces) -> nn.Module:
    encoder_class = user_classes.find(str(settings.encoder))
    if not issubclass(encoder_class, nn.Module):
        raise UsageError(f"The encoder {settings.encoder} must be a subclass of torch.nn.Module.")
    arguments = restored(settings.encoder_kwargs)
    try:
        module: nn.Module = encoder_class(rebuilt(spaces.observation), **arguments)
    except Exception as error:
        call = f"{encoder_class.__name__}(observation_space, **encoder_kwargs)"
        raise UsageError(f"{call} failed: {type(error).__name__}: {error}") from error
    for path, layer in module.named_modules():
        if getattr(layer, "track_running_stats", False) or isinstance(layer, nn.modules.batchnorm._BatchNorm):
            raise UsageError(
                f"The encoder's layer {path} is a {type(layer).__name__}, whose statistics would differ between "
                "workers, and between training and play. Use LayerNorm or GroupNorm."
            )
    return module


def check_same_in_every_process(settings: Settings, spaces: Spaces) -> None:
    """Each process builds its own module, and only weights and float32 buffers are then shared and saved."""
    with torch.random.fork_rng(devices=[]):
        one, other = (dict(_unshared(_build(settings, spaces))) for _ in range(2))
    for name, array in one.items():
        if not np.array_equal(array, other.get(name, ()), equal_nan=array.dtype.kind == "f"):
            raise UsageError(
                f"The encoder's {name} is random, and is neither a parameter nor a float32 buffer, so each process and "
                "each later play would have another. Use register_buffer, nn.Parameter or nn.ModuleList for it."
            )


def _unshared(encoder: nn.Module) -> Iterator[tuple[str, np.ndarray]]:
    shared = set(map(id, [*encoder.parameters(), *shared_buffers(encoder).values()]))
    seen = set()
    pending: list[tuple[str, Any]] = [("", encoder)]
    while pending:
        name, value = pending.pop()
        if id(value) in seen or id(value) in shared:
            continue
        seen.add(id(value))
        if isinstance(value, np.ndarray | Tensor):
            yield name, value.detach().to_dense().double().numpy() if isinstance(value, Tensor) else value
        elif isinstance(value, nn.Module):
            own = {key: each for key, each in vars(value).items() if key not in ("_modules", "_parameters", "_buffers")}
            parts = own | value._modules | value._parameters | value._buffers
            pending += [(f"{name}.{key}".lstrip("."), each) for key, each in parts.items()]
        elif isinstance(value, dict | list | tuple):
            items = value.items() if isinstance(value, dict) else enumerate(value)
            pending += [(f"{name}[{key!r}]", each) for key, each in items]


def _declared(part: ObservationPart, batch: Tensor) -> Tensor:
    """What `ObservationPart.decode` does, in torch."""
    if part.sizes is not None:
        indices = torch.stack([code.argmax(1) for code in batch.split(part.sizes.tolist(), 1)], 1)
        batch = indices + torch.as_tensor(part.starts, device=batch.device)
    elif part.axes is not None:
        batch = batch.reshape(-1, *(part.seen_shape[axis - 1] for axis in part.axes[1:]))
        batch = batch.permute([part.axes.index(axis) for axis in range(len(part.axes))]).contiguous()
    return batch.reshape(-1, *part.seen_shape)


def _nested(space: Description, leaves: Iterator[Tensor]) -> Any:
    """A dict for a Dict space, and a tuple for a Tuple space."""
    if "parts" not in space:
        return next(leaves)
    parts = {key: _nested(part, leaves) for key, part in space["parts"]}
    return parts if space["type"] == "Dict" else tuple(parts.values())
