"""Optimizers over flat weights. Their state is given to them, so it is shared or private as the caller chooses.

A rollout may be only a fraction f of `reference_batch`. The learning rate is then multiplied by the root of f, and each
decay is raised to the power f, so that 1 / f such updates act like one full one (Malladi et al. 2022,
arXiv 2205.10287).
"""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from typing import Protocol

import torch
from torch import Tensor
from torch.optim.adam import adam

from a3c.config.schema import Settings
from a3c.nets.flat import Shapes, by_network, size_of
from a3c.optim import soap


class Optimizer(Protocol):
    def step(self, weights: Tensor, gradient: Tensor, learning_rate: float) -> None:
        """Update the flat `weights` in place. The gradient may be overwritten."""


class Adam:
    """torch's Adam, as one fused call."""

    def __init__(
        self, state: Mapping[str, Tensor], batch_fraction: float, beta1: float, beta2: float = 0.999, eps: float = 1e-8
    ) -> None:
        self._state = state
        self._eps = eps
        self._beta1 = beta1**batch_fraction
        self._beta2 = beta2**batch_fraction
        self._scale = math.sqrt(batch_fraction)

    def step(self, weights: Tensor, gradient: Tensor, learning_rate: float) -> None:
        state = self._state
        largest = [state["largest_square"]] if "largest_square" in state else []
        adam(
            [weights], [gradient], [state["average"]], [state["square"]], largest, [state["step"]],
            fused=True, amsgrad=bool(largest), beta1=self._beta1, beta2=self._beta2, lr=learning_rate * self._scale,
            weight_decay=0, eps=self._eps, maximize=False,
        )  # fmt: skip


class RMSprop:
    """torch's RMSprop, with decay 0.99."""

    def __init__(self, state: Mapping[str, Tensor], batch_fraction: float, eps: float = 1e-5) -> None:
        self._state = state
        self._eps = eps
        self._decay = 0.99**batch_fraction
        self._scale = math.sqrt(batch_fraction)

    def step(self, weights: Tensor, gradient: Tensor, learning_rate: float) -> None:
        self._state["step"].add_(1)
        square = self._state["square"].lerp_(gradient.square(), 1 - self._decay)
        weights.addcdiv_(gradient, square.sqrt().add_(self._eps), value=-learning_rate * self._scale)


class RMSpropTFLike(RMSprop):
    """TensorFlow's: the mean square starts at 1, and epsilon is inside the root. Its first steps are far smaller."""

    def step(self, weights: Tensor, gradient: Tensor, learning_rate: float) -> None:
        if self._state["step"].add_(1) == 1:
            self._state["square"].fill_(1)
        square = self._state["square"].lerp_(gradient.square(), 1 - self._decay)
        weights.addcdiv_(gradient, square.add(self._eps).sqrt_(), value=-learning_rate * self._scale)


WITHOUT_MOMENTUM = {"RMSprop": RMSprop, "RMSpropTFLike": RMSpropTFLike}


class WithVelocity:
    """Another optimizer, which also keeps its latest change of the weights, for `prediction_horizon`."""

    def __init__(self, optimizer: Optimizer, velocity: Tensor) -> None:
        self._optimizer = optimizer
        self._velocity = velocity

    def step(self, weights: Tensor, gradient: Tensor, learning_rate: float) -> None:
        change = torch.zeros_like(gradient)
        self._optimizer.step(change, gradient, learning_rate)
        weights.add_(change)
        self._velocity.copy_(change)


def prediction_horizon(settings: Settings, updates: float) -> float:
    """How far momentum alone will carry the weights in so many updates, as a multiple of the latest step."""
    momentum = settings.momentum**settings.batch_fraction
    return float(momentum * (1 - momentum**updates) / (1 - momentum))


class WithWeightDecay:
    """Another optimizer, with AdamW's weight decay. Biases, gains and `frozen` weights are spared."""

    def __init__(self, optimizer: Optimizer, weights: Shapes, decay: float, frozen: Collection[str]) -> None:
        self._optimizer = optimizer
        decays = {name: decay if len(shape) > 1 and name not in frozen else 0.0 for name, shape in weights.items()}
        self._decays = torch.cat([torch.full([shape.numel()], decays[name]) for name, shape in weights.items()])

    def step(self, weights: Tensor, gradient: Tensor, learning_rate: float) -> None:
        weights.addcmul_(weights, self._decays, value=-learning_rate)
        self._optimizer.step(weights, gradient, learning_rate)


def state_shapes(settings: Settings, weights: Shapes) -> dict[str, torch.Size]:
    """The tensors that the optimizer keeps. All start as zeros."""
    return {
        _prefix(network) + name: shape
        for network, shapes in by_network(weights).items()
        for name, shape in _network_state(settings, shapes).items()
    }


def _prefix(network: str) -> str:
    return f"{network}." if network else ""


def _network_state(settings: Settings, weights: Shapes) -> dict[str, torch.Size]:
    flat = torch.Size([size_of(weights)])
    shapes = {"step": torch.Size([]), "square": flat}
    if settings.optimizer not in WITHOUT_MOMENTUM:
        shapes["average"] = flat
    if settings.optimizer not in WITHOUT_MOMENTUM and settings.predict_weights:
        shapes["velocity"] = flat
    if settings.amsgrad:
        shapes["largest_square"] = flat
    return shapes | (soap.state_shapes(weights) if settings.optimizer == "Soap" else {})


def create(
    settings: Settings,
    weights: Shapes,
    state: Mapping[str, Tensor],
    network: str = "",
    rank: int = 0,
    frozen: Collection[str] = (),
) -> Optimizer:
    """For one network's `weights`, given the state of all. `rank` is the caller's among those who share it."""
    state = {name: state[_prefix(network) + name] for name in _network_state(settings, weights)}
    fraction = settings.batch_fraction
    eps = {"eps": settings.optimizer_eps} if settings.optimizer_eps else {}
    optimizer: Optimizer
    if settings.optimizer == "Soap":

        def make_adam(own: soap.State) -> soap.Step:
            return Adam(own, fraction, settings.momentum, beta2=0.99, **eps).step

        optimizer = soap.Soap(weights, state, make_adam, fraction, rank, settings.conv_lr_scale)
    elif settings.optimizer in WITHOUT_MOMENTUM:
        optimizer = WITHOUT_MOMENTUM[settings.optimizer](state, fraction, **eps)
    else:
        optimizer = Adam(state, fraction, settings.momentum, **eps)
    if "velocity" in state:
        optimizer = WithVelocity(optimizer, state["velocity"])
    decay = settings.weight_decay * fraction
    return WithWeightDecay(optimizer, weights, decay, frozen) if decay else optimizer
