"""A worker's handle on the shared model. Nothing here takes a lock."""

from __future__ import annotations

import copy
import math
from typing import NamedTuple

import torch
from torch import Tensor

from a3c.config.schema import Settings
from a3c.errors import NotFinite
from a3c.nets.flat import Flat, by_network, size_of, views
from a3c.nets.policy import Policy
from a3c.nets.running_stats import RunningMeanStd, batch_moments
from a3c.optim import optimizers, schedules
from a3c.optim.shared_model import SharedModel
from a3c.runtime.counters import SharedCounters

AGE_SMOOTHING = 0.25  # the weight of the latest gradient's age in the forecast of the next one's


class _ParameterGroup(NamedTuple):
    private_weights: list[Tensor]
    gradient: Tensor
    shared_weights: Tensor
    optimizer: optimizers.Optimizer


class SharedStore:
    """The `algos.base.Store` of the worker `rank`: it connects that worker's private policy to the shared model."""

    def __init__(
        self, shared: SharedModel, policy: Policy, settings: Settings, counters: SharedCounters, rank: int = 0
    ) -> None:
        self._shared = shared
        self._settings = settings
        self._counters = counters
        self._rank = rank
        self._private = Flat(policy)
        flat_state = shared.optimizer_state if settings.shared_optimizer else torch.zeros_like(shared.optimizer_state)
        state = views(flat_state, shared.optimizer_shapes)
        frozen = {name for name, weight in self._private.parameters.items() if not weight.requires_grad}
        self._groups = {}
        start = 0
        for network, shapes in by_network(shared.weight_shapes).items():
            place = slice(start, start + size_of(shapes))
            start = place.stop
            self._groups[network] = _ParameterGroup(
                [self._private.parameters[name] for name in shapes if name not in frozen],
                self._private.gradient[place],
                shared.weights[place],
                optimizers.create(settings, shapes, state, network, rank if settings.shared_optimizer else 0, frozen),
            )
        self._velocity = state.get("velocity")
        self._shared_statistics = _shared_twins(policy, views(shared.statistics, shared.statistic_shapes))
        self._updates_at_pull = -1
        self._expected_age = 0.0
        self.gradient_ages: list[int] = []  # for the worker to take
        # The worker keeps these up to date:
        self.progress = 0.0
        self.gamma = settings.gamma
        self.gradient_scale = 1.0

    @property
    def learning_rate(self) -> float:
        return schedules.learning_rate_at(self._settings, self.progress)

    @property
    def is_current(self) -> bool:
        """Whether no gradient has been applied since the last pull."""
        return self._updates_at_pull == self._counters.updates

    def pull(self) -> None:
        """With `predict_weights`, take the weights that momentum will have made when our gradient arrives.

        A late gradient pushes on after the minimum is passed, and the weights swing ever wider. Taken at the predicted
        weights it is not late (Hakimi et al. 2019, arXiv 1907.11612).
        """
        self._updates_at_pull = self._counters.updates
        self._private.weights.copy_(self._shared.weights)
        if self._velocity is not None:
            horizon = optimizers.prediction_horizon(self._settings, self._expected_age)
            self._private.weights.add_(self._velocity.to(self._private.weights.device), alpha=horizon)
        self._private.statistics.copy_(self._shared.statistics)

    def apply_gradient(self, loss: Tensor, network: str = "") -> float:
        private_weights, gradient, shared_weights, optimizer = self._groups[network]
        gradient.zero_()
        (loss * self.gradient_scale).backward(inputs=private_weights)
        norm = math.sqrt(gradient.dot(gradient))
        if not math.isfinite(norm + loss.item()):
            raise NotFinite("gradient")
        max_norm = self._settings.max_grad_norm / math.sqrt(self._settings.batch_fraction)  # small batches are noisier
        if norm > max_norm:
            gradient *= max_norm / norm

        age = self._counters.updates - self._updates_at_pull
        optimizer.step(shared_weights, gradient.cpu(), self.learning_rate)
        self._counters.add(self._rank, updates=1)
        self._counters.heartbeat(self._rank)
        self._expected_age += AGE_SMOOTHING * (age - self._expected_age)
        self.gradient_ages.append(age)
        return norm

    def push(self) -> None:
        if not math.isfinite(self._private.weights.sum()):
            raise NotFinite("gradient")
        self._shared.weights.copy_(self._private.weights)

    def update_statistics(self, statistics: RunningMeanStd, batch: Tensor) -> None:
        """The shared statistics change in place. Writing a private copy back would undo what others did meanwhile."""
        shared = self._shared_statistics[statistics]
        mean, variance = batch_moments(batch)
        if not math.isfinite(variance.sum() + (mean - shared.mean).square().sum()):
            raise NotFinite("statistic")
        shared.merge(mean, variance)
        for private_buffer, shared_buffer in zip(statistics.buffers(), shared.buffers(), strict=True):
            private_buffer.copy_(shared_buffer)


def _shared_twins(policy: Policy, shared_buffers: dict[str, Tensor]) -> dict[RunningMeanStd, RunningMeanStd]:
    """For each of a private policy's running statistics, a twin whose buffers are the shared ones."""
    twins = {}
    for path, module in policy.named_modules():
        if isinstance(module, RunningMeanStd):
            twins[module] = copy.deepcopy(module)
            for name, _ in module.named_buffers():
                twins[module].register_buffer(name, shared_buffers[f"{path}.{name}"])
    return twins
