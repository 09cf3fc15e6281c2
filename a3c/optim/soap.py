"""SOAP (Vyas et al. 2024, arXiv 2409.11321): Adam, run in the eigenbasis of each layer's gradients.

Adam scales each weight alone, but on Atari most of a layer's gradient lies along a few directions that all its
weights share. Rotated onto those directions, the faint ones (the ball) get steps as large as the loud ones.

Where it departs from the paper:
- The dense layer behind a convolution has three sides: outputs, positions and channels. Each is small.
- Sides longer than MAX_SIDE, biases and gains are not rotated.
- Steps are limited to the learning rate in each rotated coordinate.
- Convolutions may have a higher rate. They have few inputs, so a step of the same size changes their outputs less.

Workers share the state without locks. The bases, and the momentum that is expressed in them, are kept twice. Worker 0
alone refreshes them: it writes the copy that is not in use, and then switches everyone over by raising `version`.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from a3c.nets.flat import Shapes, size_of

MAX_SIDE = 300
# In full-sized updates:
OBSERVE_EVERY = 4
REFRESH_EVERY = 40
WARM_UP = 20
EARLY_REFRESHES = (2, 4, 8, WARM_UP)
COVARIANCE_DECAY = 0.95
SECOND = "second."  # starts the names of the second copy

State = Mapping[str, Tensor]
Step = Callable[[Tensor, Tensor, float], None]


class Side(NamedTuple):
    key: str
    view: tuple[int, int, int]  # of the layer's weights: all before this side, the side, all after it


def _layers(weights: Shapes) -> Iterator[tuple[slice, list[Side]]]:
    """Each weight matrix: its place in the flat tensor, and the sides to rotate."""
    start = 0
    channels = 0
    for name, shape in weights.items():
        if len(shape) > 1:
            sizes = [shape[0], shape[1:].numel()]
            if sizes[1] > MAX_SIDE and channels and sizes[1] % channels == 0:
                sizes[1:] = [sizes[1] // channels, channels]
            channels = shape[0] if len(shape) == 4 else 0
            sides = [
                Side(f"{name}.{axis}", (math.prod(sizes[:axis]), size, math.prod(sizes[axis + 1 :])))
                for axis, size in enumerate(sizes)
                if 1 < size <= MAX_SIDE
            ]
            yield slice(start, start + shape.numel()), sides
        start += shape.numel()


def _rate_scales(weights: Shapes, of_convolutions: float) -> Tensor:
    """For each flat weight, its multiple of the learning rate. A convolution's bias goes with its kernel."""
    convolutions = {name.rpartition(".")[0] for name, shape in weights.items() if len(shape) == 4}
    scales = {name: of_convolutions if name.rpartition(".")[0] in convolutions else 1.0 for name in weights}
    return torch.cat([torch.full([shape.numel()], scales[name]) for name, shape in weights.items()])


def state_shapes(weights: Shapes) -> dict[str, torch.Size]:
    """What SOAP keeps beyond Adam's state."""
    sides = [side for _, sides in _layers(weights) for side in sides]
    kinds = ("covariance", "basis", SECOND + "basis")
    shapes = {f"{kind}.{side.key}": torch.Size([side.view[1]] * 2) for side in sides for kind in kinds}
    return shapes | {SECOND + "average": torch.Size([size_of(weights)]), "version": torch.Size([])}


def _refreshes_due(updates: float) -> int:
    """How many refreshes the schedule holds up to this number of updates."""
    return sum(updates >= mark for mark in EARLY_REFRESHES) + math.floor(updates / REFRESH_EVERY)


class Soap:
    """`version` is odd while a refresh is being written. Half of it, rounded down, counts the finished ones."""

    def __init__(
        self,
        weights: Shapes,
        state: State,
        make_adam: Callable[[State], Step],
        batch_fraction: float,
        rank: int,
        conv_lr_scale: float = 1.0,
    ) -> None:
        self._layers = list(_layers(weights))
        self._rate_scales = _rate_scales(weights, conv_lr_scale)
        self._state = state
        self._copies = [state, {**state, **{key.removeprefix(SECOND): state[key] for key in state if SECOND in key}}]
        self._adams = [make_adam(copy) for copy in self._copies]
        self._batch_fraction = batch_fraction
        self._is_refresher = rank == 0
        self._refreshed = _refreshes_due((state["step"].item() - 1) * batch_fraction)
        self._own_steps = rank  # so that workers do not all observe at the same time

    def step(self, weights: Tensor, gradient: Tensor, learning_rate: float) -> None:
        fraction = self._batch_fraction
        updates = self._state["step"].item() * fraction
        if updates < WARM_UP or self._own_steps % round(OBSERVE_EVERY / fraction) == 0:
            self._observe(gradient)
        self._own_steps += 1
        if self._is_refresher and self._refreshed != _refreshes_due(updates):
            self._refreshed = _refreshes_due(updates)
            self._refresh()

        # A worker may sleep through one refresh and into the next, which overwrites its copy. Its step is then dropped.
        generation = self._version() // 2
        copy = self._copies[generation % 2]
        rotated = self._rotate(gradient, copy)
        if self._is_overwritten(generation):
            return
        change = torch.zeros_like(gradient)
        self._adams[generation % 2](change, rotated, 1.0)
        change = self._rotate(change.clamp_(-fraction, fraction), copy, back=True)
        if not self._is_overwritten(generation):
            weights.addcmul_(change, self._rate_scales, value=learning_rate * min(1, (updates + 1) / WARM_UP))

    def _version(self) -> int:
        return int(self._state["version"].item())

    def _is_overwritten(self, generation: int) -> bool:
        return self._version() > 2 * (generation + 1)

    def _rotate(self, flat: Tensor, copy: State, back: bool = False) -> Tensor:
        """Into the eigenbases of this copy, or back, in place."""
        for place, sides in self._layers:
            x = flat[place]
            whole = math.prod(view[1] for _, view in sides) == place.stop - place.start
            for key, (before, size, after) in sides:
                basis = copy[f"basis.{key}"].T if back else copy[f"basis.{key}"]
                if whole:  # each product moves its side to the end, so after all of them the order is as it was
                    x = x.view(size, -1).T @ basis
                elif after == 1:
                    x = x.view(before, size) @ basis
                else:
                    x = (basis.T @ x.view(before, size, after)).contiguous()
            flat[place] = x.view(-1)
        return flat

    def _observe(self, gradient: Tensor) -> None:
        for place, sides in self._layers:
            for key, view in sides:
                rows = gradient[place].view(view).transpose(0, 1).reshape(view[1], -1)
                self._state[f"covariance.{key}"].lerp_(rows @ rows.T, 1 - COVARIANCE_DECAY)

    def _refresh(self) -> None:
        """New bases. The momentum is carried over; the squares stay with their eigenvalue's rank."""
        generation = self._version() // 2
        old = self._copies[generation % 2]
        new = self._copies[(generation + 1) % 2]
        self._state["version"].fill_(2 * generation + 1)
        for _, sides in self._layers:
            for key, (_, size, _) in sides:
                covariance = self._state[f"covariance.{key}"].double()
                ridged = covariance / (covariance.trace() + 1e-30) + 1e-9 * torch.eye(size)
                basis = old[f"basis.{key}"]
                with contextlib.suppress(RuntimeError):  # no convergence: the old basis will do a while longer
                    basis = torch.linalg.eigh(ridged).eigenvectors.nan_to_num_()
                new[f"basis.{key}"].copy_(basis)
        average = self._rotate(old["average"].clone(), old, back=True)
        new["average"].copy_(self._rotate(average, new))
        self._state["version"].fill_(2 * generation + 2)
