"""Encoders: each turns one part of N observations into features [N, size]."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import cast

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from a3c.config.presets import PRESETS
from a3c.config.schema import Settings
from a3c.envs.spaces import Spaces
from a3c.errors import UsageError
from a3c.nets.running_stats import RunningMeanStd
from a3c.nets.user_encoder import UserEncoder

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {  # they may work in place
    "relu": torch.relu_,
    "tanh": torch.tanh_,
    "elu": F.elu_,
    "gelu": F.gelu,
}
GRID_SAMPLES = 64  # of a rollout's observations, for a grid's statistics
MAX_FAINTNESS = 3  # no cell of a grid is divided by more than this many of its own standard deviations


class Encoder(nn.Module):
    """`forward` maps N observations to features [N, size]."""

    size: int  # of its output
    footprint: int  # floats that one observation keeps alive until the backward pass
    # True for the classic network: the heads read the LSTM alone, and all weights start as that network's do.
    is_classic = False
    moments: RunningMeanStd | None  # the running statistics of its input

    def sample_inputs(self, observations: Tensor) -> Tensor:
        """Of a rollout's observations [T, B, ...], the batch [N, ...] that `moments` is to take in."""
        return observations.flatten(0, 1)


def dense_layers(inputs: int, sizes: list[int]) -> nn.ModuleList:
    return nn.ModuleList(nn.Linear(before, after) for before, after in zip([inputs, *sizes], sizes, strict=False))


class VectorEncoder(Encoder):
    def __init__(self, length: int, settings: Settings, sizes: list[int]) -> None:
        super().__init__()
        moments = RunningMeanStd((length,), any_size=settings.scale_each_input)
        self.moments = moments if settings.normalize_observations else None
        self.dense = dense_layers(length, sizes)
        self.activation = ACTIVATIONS[settings.activation]
        self.length = length
        self.size = [length, *sizes][-1]
        self.footprint = length + sum(sizes)

    @torch.no_grad()
    def spread_a_single_input(self) -> None:
        """With one input and no biases, every unit would bend at the same value, and could tell only its two sides."""
        if self.length == 1 and len(self.dense):
            first = cast(nn.Linear, self.dense[0])
            first.weight.normal_()
            first.bias.uniform_(-1.5, 1.5).mul_(first.weight[:, 0])

    def normalized(self, x: Tensor) -> Tensor:
        return x if self.moments is None else self.moments.standardized(x)

    def forward(self, x: Tensor) -> Tensor:
        x = self.normalized(x)
        for layer in self.dense:
            x = self.activation(layer(x))
        return x


def covering_padding(length: int, kernel: int, stride: int) -> int:
    """The least padding with which a convolution sees every pixel.

    Without it a stride that does not fit drops the last rows, and with them Breakout's paddle.
    """
    if length < kernel:
        return math.ceil((kernel - length) / 2)
    for padding in range(kernel):
        unseen = (length + 2 * padding - kernel) % stride
        if unseen <= padding:
            return padding
    return 0  # a kernel smaller than its stride skips pixels by design


class ImageEncoder(Encoder):
    """Convolutions, then dense layers, over [N, height, width, channels]. The last layer is normalised.

    With `global_pool`, each filter's largest output in the whole image also reaches the last layer. What a pattern
    means, such as a ghost beside the player, is then learned once, and not again for each place where it can be.
    """

    def __init__(self, shape: tuple[int, ...], settings: Settings) -> None:
        super().__init__()
        height, width, channels = shape
        self.moments = RunningMeanStd(shape, variance=32.0**2, window=1000) if settings.normalize_observations else None
        self.convolutions = nn.ModuleList()
        self.footprint = math.prod(shape) + sum(settings.net_arch)
        by_size = [[16, 8, 4] if min(height, width) >= 36 else [16, 3, 1], [32, 3, 2]]
        for filters, kernel, stride in by_size if settings.conv_layers is None else settings.conv_layers:
            rows, columns = (covering_padding(side, kernel, stride) for side in (height, width))
            self.convolutions.append(nn.Conv2d(channels, filters, kernel, stride, (rows, columns)))
            height = (height + 2 * rows - kernel) // stride + 1
            width = (width + 2 * columns - kernel) // stride + 1
            channels = filters
            self.footprint += height * width * channels
        self.dense = dense_layers(height * width * channels, settings.net_arch)
        self.size = [height * width * channels, *settings.net_arch][-1]
        self.norm = nn.LayerNorm(self.size)
        all_filters = sum(cast(nn.Conv2d, layer).out_channels for layer in self.convolutions)
        has_pool = settings.global_pool and all_filters and settings.net_arch
        self.pooled = nn.Linear(all_filters, self.size, bias=False) if has_pool else None
        self.activation = ACTIVATIONS[settings.activation]

    def sample_inputs(self, observations: Tensor) -> Tensor:
        return observations[-1, :8]  # one frame of a few environments says enough

    def input_scale(self) -> Tensor:
        """Less the mean image, only what moves is left. One scale for all pixels keeps still ones quiet."""
        return 1 / (4 * cast(RunningMeanStd, self.moments).variance.mean().sqrt() + 1e-3)

    def normalized(self, images: Tensor, dtype: torch.dtype) -> Tensor:
        x = images.to(dtype, copy=True)
        if self.moments is not None:
            return x.sub_(self.moments.mean.to(dtype)).mul_(self.input_scale())
        return x.div_(255) if images.dtype == torch.uint8 else x

    def forward(self, images: Tensor) -> Tensor:
        dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else torch.float32
        x = self.normalized(images, dtype).permute(0, 3, 1, 2)  # no copy: the convolutions run channels-last
        maps = []
        for layer in self.convolutions:
            maps.append(x := self.activation(layer(x)))
        x = x.permute(0, 2, 3, 1).flatten(1)
        for index, layer in enumerate(self.dense):
            x = layer(self.activation(x) if index else x)
        if self.pooled:
            x = x + self.pooled(torch.cat([F.max_pool2d(each, each.shape[2:]) for each in maps], 1).flatten(1))
        return self.activation(self.norm(x.float()))


class GridEncoder(ImageEncoder):
    """For floats in the shape of an image. They may be a table, whose rows and channels have units of their own."""

    def __init__(self, shape: tuple[int, ...], settings: Settings) -> None:
        super().__init__(shape, settings)
        self.moments = RunningMeanStd(shape, any_size=True)

    def sample_inputs(self, observations: Tensor) -> Tensor:
        return observations.flatten(0, 1)[-GRID_SAMPLES:]

    def normalized(self, images: Tensor, dtype: torch.dtype) -> Tensor:
        """The cells of a channel share a scale, as convolutions expect, but for those that it would make too faint."""
        moments = cast(RunningMeanStd, self.moments)
        own = moments.std()
        scale = torch.minimum(own.square().mean((0, 1)).sqrt(), MAX_FAINTNESS * own)
        return ((images - moments.mean) / scale).clamp(-10, 10).to(dtype)


class ClassicEncoder(Encoder):
    """Four convolutions, each with max-pooling, over one 80 x 80 frame."""

    is_classic = True
    size = 1024
    footprint = 2 * (32 * 80 * 80 + 32 * 38 * 38 + 64 * 18 * 18 + 64 * 9 * 9)

    def __init__(self, shape: tuple[int, ...], settings: Settings | None = None) -> None:
        super().__init__()
        if shape != (80, 80, 1):
            raise UsageError(f"The classic network reads 80 x 80 x 1 frames, and a wrapper made them {shape}.")
        self.moments = None
        self.conv1 = nn.Conv2d(1, 32, 5, padding=2)
        self.conv2 = nn.Conv2d(32, 32, 5, padding=1)
        self.conv3 = nn.Conv2d(32, 64, 4, padding=1)
        self.conv4 = nn.Conv2d(64, 64, 3, padding=1)

    def forward(self, images: Tensor) -> Tensor:
        x = images.permute(0, 3, 1, 2)
        for layer in (self.conv1, self.conv2, self.conv3, self.conv4):
            x = F.relu(F.max_pool2d(layer(x), 2))
        return x.float().flatten(1)


class NatureEncoder(Encoder):
    """The three convolutions and the dense layer of Mnih et al. 2015, then further dense layers of `sizes`."""

    def __init__(self, shape: tuple[int, ...], settings: Settings, features: int, sizes: list[int]) -> None:
        super().__init__()
        height, width, channels = shape
        if min(height, width) < 36 or settings.normalize_observations:
            raise UsageError("network sb3 needs images of at least 36 x 36 pixels, and does not normalise them.")
        self.moments = None
        self.convolutions = nn.ModuleList()
        self.footprint = math.prod(shape) + features + sum(sizes)
        for filters, kernel, stride in ((32, 8, 4), (64, 4, 2), (64, 3, 1)):
            self.convolutions.append(nn.Conv2d(channels, filters, kernel, stride))
            height, width = ((side - kernel) // stride + 1 for side in (height, width))
            channels = filters
            self.footprint += height * width * channels
        self.dense = dense_layers(height * width * channels, [features, *sizes])
        self.size = [features, *sizes][-1]
        self.activation = ACTIVATIONS[settings.activation]

    def forward(self, images: Tensor) -> Tensor:
        x = (images / 255 if images.dtype == torch.uint8 else images).permute(0, 3, 1, 2)
        for layer in self.convolutions:
            x = layer(x).relu_()
        x = x.flatten(1)
        for index, layer in enumerate(self.dense):
            x = self.activation(layer(x)) if index else layer(x).relu_()
        return x


IMAGE_ENCODERS: dict[str, Callable[[tuple[int, ...], Settings], Encoder]] = {
    "convolutional": ImageEncoder,
    "classic": ClassicEncoder,
}


class Encoders(nn.ModuleList):
    """An encoder for each part of an observation, side by side. A vector passes through dense layers of `sizes`."""

    def __init__(self, settings: Settings, spaces: Spaces, sizes: list[int]) -> None:
        def encoder(shape: tuple[int, ...], dtype: type) -> Encoder:
            preset = PRESETS[settings.preset]
            if len(shape) == 1 and not preset.is_fixed:
                return VectorEncoder(shape[0], settings, sizes)
            if settings.network == "sb3":
                return NatureEncoder(shape, settings, 256 if spaces.parts()[1:] else 512, sizes)
            if dtype is np.float32 and settings.scale_each_input and settings.normalize_observations:
                return GridEncoder(shape, settings)
            return IMAGE_ENCODERS[preset.encoder](shape, settings)

        each = [encoder(part.shape, part.dtype) for part in spaces.parts()]
        super().__init__(each)
        self._each = each
        self.is_classic = each[0].is_classic
        self.size = sum(one.size for one in each)
        self.footprint = sum(one.footprint for one in each)

    def check_entries(self, indices: list[int]) -> None:
        only = self._each[0]
        if self._each[1:] or not isinstance(only, VectorEncoder):
            raise UsageError("memory_inputs needs an observation that is one vector.")
        if max(indices) >= only.length:
            raise UsageError(
                f"memory_inputs holds {max(indices)}, but the observation's entries are 0-{only.length - 1}."
            )

    def entries(self, observations: Sequence[Tensor], indices: list[int]) -> Tensor:
        """Some entries of an observation that is one vector, normalised but not encoded."""
        return cast(VectorEncoder, self._each[0]).normalized(observations[0])[..., indices]

    def input_batches(self, observations: Sequence[Tensor]) -> Iterator[tuple[RunningMeanStd, Tensor]]:
        for encoder, part in zip(self._each, observations, strict=True):
            if encoder.moments is not None:
                yield encoder.moments, encoder.sample_inputs(part)

    def forward(self, observations: Sequence[Tensor]) -> Tensor:
        """One [N, ...] tensor for each part -> features [N, size]."""
        parts = [encoder(part) for encoder, part in zip(self._each, observations, strict=True)]
        return (torch.cat(parts, 1) if parts[1:] else parts[0]).float()


def create_encoders(settings: Settings, spaces: Spaces, sizes: list[int]) -> Encoders | UserEncoder:
    return UserEncoder(settings, spaces) if settings.encoder else Encoders(settings, spaces, sizes)
