"""Layers that run step by step with no graph, keep what they computed, and go backward over all steps at once.

Autograd would go back through each step alone, and on a small network the calls cost more than the arithmetic.
A fused layer serves one rollout, during which its weights must not change.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from a3c.nets.encoders import GridEncoder, ImageEncoder

FEW_CHANNELS = 32  # from here on, folding gains nothing


class FusedLayer(Protocol):
    def outputs(self) -> Tensor:
        """Of all recorded steps."""

    def backward(self, gradient: Tensor) -> Sequence[Tensor]:
        """From the gradient of those outputs, that of each source."""


class _Recorded(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, layer: FusedLayer, *sources: Tensor) -> Tensor:
        context.layer = layer
        return layer.outputs()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return None, *context.layer.backward(gradient)


def in_graph(layer: FusedLayer, *sources: Tensor) -> Tensor:
    """The layer's outputs, as if autograd had computed them from `sources`."""
    return cast(Tensor, _Recorded.apply(layer, *sources))  # type: ignore[no-untyped-call]


def _folded(x: Tensor, columns: int) -> Tensor:
    """Channels-last [N, C, H, W] as [N, C x columns, H, W / columns], with no copy.

    Vector instructions run along the channels, so a convolution over few of them leaves most lanes idle.
    """
    count, channels, height, width = x.shape
    return x.permute(0, 2, 3, 1).reshape(count, height, width // columns, channels * columns).permute(0, 3, 1, 2)


def _unfolded(x: Tensor, columns: int) -> Tensor:
    count, channels, height, width = x.shape
    return x.permute(0, 2, 3, 1).reshape(count, height, width * columns, channels // columns).permute(0, 3, 1, 2)


class _Convolution(NamedTuple):
    weight: Tensor
    bias: Tensor
    stride: Any
    padding: Any

    def weight_gradients(self, gradient: Tensor, x: Tensor) -> list[Tensor]:
        _, weight, bias = torch.ops.aten.convolution_backward(
            gradient, x, self.weight, self.bias.shape, self.stride, self.padding, [1, 1], False, [0, 0], 1,
            [False, True, True],
        )  # fmt: skip
        return [weight, bias]

    def input_gradient(self, gradient: Tensor, x: Tensor) -> Tensor:
        down, across = self.stride
        top, left = self.padding
        channels, height, width = x.shape[1:]
        fold = across if channels < FEW_CHANNELS else 1
        weight = _folded(F.pad(self.weight, (0, -self.weight.shape[3] % fold)), fold)
        padded = _unfolded(F.conv_transpose2d(gradient, weight, stride=(down, across // fold)), fold)
        return padded[:, :, top : top + height, left : left + width]


def _before_relu(gradient: Tensor, output: Tensor) -> Tensor:
    return cast(Tensor, torch.ops.aten.threshold_backward(gradient, output, 0))


class _GlobalPool:
    """A linear layer over each filter's largest output, in the maps [N, filters, height, width] of all convolutions."""

    def __init__(self, weight: Tensor) -> None:
        self._weight = weight
        self._steps: list[tuple[Tensor, Tensor]] = []

    def forward(self, maps: list[Tensor], record: bool) -> Tensor:
        found = [F.max_pool2d_with_indices(each, each.shape[2:]) for each in maps]
        peaks, places = (torch.cat(parts, 1).flatten(1) for parts in zip(*found, strict=True))
        if record:
            self._steps.append((peaks, places))
        return F.linear(peaks, self._weight)

    def backward(self, gradient: Tensor, filters: list[int]) -> tuple[Tensor, list[tuple[Tensor, Tensor]]]:
        """The weight's gradient. For each map, the places of its peaks and their gradients, both [N, 1, filters]."""
        peaks, places = map(torch.cat, zip(*self._steps, strict=True))
        peaks_grad = _before_relu(gradient @ self._weight, peaks)
        by_map = zip(places[:, None].split(filters, 2), peaks_grad[:, None].split(filters, 2), strict=True)
        return gradient.T @ peaks, list(by_map)


class FusedImageEncoder:
    """An image encoder up to its norm. Its sources are the parameters of its convolutions and its linear layers."""

    @staticmethod
    def fits(encoder: nn.Module) -> bool:
        if not isinstance(encoder, ImageEncoder) or encoder.moments is None or encoder.activation is not torch.relu_:
            return False
        layers = cast(list[nn.Conv2d], list(encoder.convolutions))
        return len(encoder.dense) == 1 and bool(layers) and all(each.kernel_size >= each.stride for each in layers)

    def __init__(self, encoder: ImageEncoder, dtype: torch.dtype, steps: int, batch: int) -> None:
        assert encoder.moments is not None
        first, *others = layers = cast(list[nn.Conv2d], list(encoder.convolutions))
        dense = cast(nn.Linear, encoder.dense[0])
        self.sources = [weight for layer in (*layers, dense, encoder.pooled) if layer for weight in layer.parameters()]
        self._mean = encoder.moments.mean.to(dtype)
        self._grid = encoder if isinstance(encoder, GridEncoder) else None  # its cells have scales of their own
        self._scale = 1 if self._grid else encoder.input_scale()
        self._images = torch.empty(steps + 1, batch, *self._mean.shape, dtype=dtype)  # one more, to look ahead
        self._steps: list[list[Tensor]] = []  # each layer's output

        def copy(weight: Tensor | None) -> Tensor:
            return cast(Tensor, weight).detach().to(dtype)

        down, across = first.stride
        whole = first.padding[1] == first.kernel_size[1] % across == self._mean.shape[1] % across == 0
        self._fold = across if whole else 1
        scaled = _folded(copy(first.weight * self._scale), self._fold)  # scaling the weights spares scaling each image
        self._layers = [_Convolution(scaled, copy(first.bias), (down, across // self._fold), first.padding)]
        self._layers += [_Convolution(copy(each.weight), copy(each.bias), each.stride, each.padding) for each in others]
        self._dense = copy(dense.weight), copy(dense.bias)
        self._pool = _GlobalPool(copy(encoder.pooled.weight)) if encoder.pooled else None

    def forward(self, images: Tensor, record: bool) -> Tensor:
        """[B, height, width, channels] -> [B, size]"""
        x = self._images[len(self._steps), : len(images)]
        x = x.copy_(self._grid.normalized(images, x.dtype)) if self._grid else x.copy_(images).sub_(self._mean)
        x = _folded(x.permute(0, 3, 1, 2), self._fold)
        outputs = []
        for layer in self._layers:
            outputs.append(x := F.conv2d(x, *layer).relu_())
        encoded = F.linear(x.permute(0, 2, 3, 1).flatten(1), *self._dense).float()
        if self._pool:
            encoded += self._pool.forward(outputs, record)
        if record:
            self._steps.append([*outputs, encoded])
        return encoded

    def outputs(self) -> Tensor:
        return torch.stack([step[-1] for step in self._steps])

    def backward(self, gradient: Tensor) -> list[Tensor]:
        images = _folded(self._images[: len(self._steps)].flatten(0, 1).permute(0, 3, 1, 2), self._fold)
        maps = [images, *(torch.cat([step[index] for step in self._steps]) for index in range(len(self._layers)))]
        gradient = gradient.flatten(0, 1).to(images.dtype)
        last = maps[-1].permute(0, 2, 3, 1)
        gradients = [gradient.T @ last.flatten(1), gradient.sum(0)]
        if self._pool:
            pool_grad, peaks = self._pool.backward(gradient, [each.shape[1] for each in maps[1:]])
            gradients.append(pool_grad)
        gradient = (gradient @ self._dense[0]).view(last.shape).permute(0, 3, 1, 2)
        for index, layer in reversed(list(enumerate(self._layers))):
            gradient = _before_relu(gradient, maps[index + 1])
            if self._pool:
                gradient.permute(0, 2, 3, 1).view(len(gradient), -1, gradient.shape[1]).scatter_add_(1, *peaks[index])
            gradients[:0] = layer.weight_gradients(gradient, maps[index])
            if index:
                gradient = layer.input_gradient(gradient, maps[index])
        return [_unfolded(gradients[0], self._fold).float() * self._scale, *gradients[1:]]


class FusedLstm:
    """An LSTM cell. Its sources are its inputs [T, B, inputs], then the cell's two weights and two biases."""

    def __init__(self, cell: nn.LSTMCell) -> None:
        self._input_weight = cell.weight_ih.detach()
        self._hidden_weight = cell.weight_hh.detach()
        self._bias = (cell.bias_ih + cell.bias_hh).detach()
        self._size = cell.hidden_size
        self._steps: list[tuple[Tensor, ...]] = []

    def forward(self, inputs: Tensor, state: Tensor, first: Tensor, record: bool) -> tuple[Tensor, Tensor]:
        """inputs [B, inputs], state [B, 2 x size], first [B, 1] -> outputs [B, size] and the next state."""
        hidden, cells = state.masked_fill(first, 0.0).chunk(2, 1)
        gates = torch.addmm(self._bias, inputs, self._input_weight.T).addmm_(hidden, self._hidden_weight.T)
        input_gate, forget_gate, candidate, output_gate = gates.chunk(4, 1)
        candidate = candidate.tanh()
        gates.sigmoid_()
        next_cells = torch.addcmul(forget_gate * cells, input_gate, candidate)
        tanh_cells = next_cells.tanh()
        output = output_gate * tanh_cells
        if record:
            self._steps.append((inputs, first, hidden, cells, gates, candidate, tanh_cells, output))
        return output, torch.cat((output, next_cells), 1)

    def outputs(self) -> Tensor:
        return torch.stack([step[-1] for step in self._steps])

    def backward(self, gradient: Tensor) -> list[Tensor]:
        inputs, first, hidden, cells, gates, candidate, tanh_cells, _ = map(torch.stack, zip(*self._steps, strict=True))
        input_gate, forget_gate, _, output_gate = gates.chunk(4, -1)
        # How each gate's input moves the cells or, for the last gate, the output. The loop makes these gradients.
        slopes = torch.addcmul(gates, gates, gates, value=-1).unflatten(-1, (4, self._size))
        slopes[:, :, 0] *= candidate
        slopes[:, :, 1] *= cells
        slopes[:, :, 2] = input_gate * (1 - candidate.square())
        slopes[:, :, 3] *= tanh_cells
        to_cells = output_gate * (1 - tanh_cells.square())
        not_first = (~first).float()
        carried = forget_gate * not_first

        hidden_grad = cells_grad = torch.zeros_like(gradient[0])
        for t in reversed(range(len(gradient))):
            hidden_grad = hidden_grad + gradient[t]
            cells_grad = torch.addcmul(cells_grad, hidden_grad, to_cells[t])
            slopes[t, :, :3].mul_(cells_grad[:, None])
            slopes[t, :, 3].mul_(hidden_grad)
            if t:
                hidden_grad = slopes[t].flatten(1) @ self._hidden_weight * not_first[t]
                cells_grad = cells_grad * carried[t]
        gates_grad = slopes.view(-1, 4 * self._size)
        inputs_grad = (gates_grad @ self._input_weight).view(inputs.shape)
        bias_grad = gates_grad.sum(0)
        return [
            inputs_grad,
            gates_grad.T @ inputs.flatten(0, 1),
            gates_grad.T @ hidden.flatten(0, 1),
            bias_grad,
            bias_grad,
        ]
