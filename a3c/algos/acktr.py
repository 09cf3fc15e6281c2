"""Actor-critic with a Kronecker-factored trust region (Wu et al. 2017, arXiv 1708.05144).

A2C's gradient is turned into a natural gradient by K-FAC. The step is at most `lr` times that, and no longer than
`max_kl` allows. For the Fisher matrix, the critic's output counts as the mean of a unit Gaussian.

Where it departs from the paper:
- Advantages come from GAE, and with `normalize_loss` are scaled as in A3C.
- After the first updates, the factors are measured and inverted only now and then, by the learner itself.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from a3c.algos.a3c import actor_critic_loss, running_scale
from a3c.algos.base import Algorithm, Metrics, Store
from a3c.algos.returns import advantages_of
from a3c.config.schema import Settings
from a3c.envs.factory import Task
from a3c.errors import NotFinite
from a3c.nets.distributions import Distribution
from a3c.nets.policy import Policy
from a3c.optim.kfac import KFAC
from a3c.rollouts.rollout import Rollout

MOMENTUM = 0.9
# In updates:
WARM_UP = 10
OBSERVE_EVERY = 2
INVERT_EVERY = 10


class ACKTR(Algorithm):
    def __init__(self, settings: Settings, policy: Policy, task: Task) -> None:
        super().__init__(settings, policy, task)
        self._kfac = KFAC(policy, settings.damping)
        self._updates = 0
        self._velocity: dict[Tensor, Tensor] = {weight: torch.zeros_like(weight) for weight in policy.parameters()}
        self._rng = np.random.default_rng(torch.initial_seed())

    @classmethod
    def check(cls, settings: Settings, policy: Policy, task: Task) -> int:
        sides = [(len(layer.weight), layer.weight[0].numel()) for layer in KFAC(policy, 0).layers]
        return 4 * 4 * sum(outputs**2 + inputs**2 for outputs, inputs in sides)  # factors, inverses and their updates

    def update(self, rollout: Rollout, store: Store) -> Metrics:
        settings = self.settings
        advantages = advantages_of(rollout, store.gamma, settings.tau)
        returns = rollout.values + advantages
        scale = running_scale(advantages, self.policy, store) if settings.normalize_loss else 1.0
        with self._kfac.watching():
            distribution, values, _ = self.policy(rollout.observations, rollout.state, rollout.first)
        self._update_fisher(distribution, values)

        rollout = replace(rollout, distribution=distribution, values=values)
        loss, metrics = actor_critic_loss(rollout, advantages, returns, scale, settings)
        self._take_natural_step(loss, store.learning_rate)
        store.push()
        return metrics

    def _update_fisher(self, distribution: Distribution, values: Tensor) -> None:
        """The Fisher matrix is an expectation over the network's own outputs, not over those of the rollout."""
        if self._updates < WARM_UP or self._updates % OBSERVE_EVERY == 0:
            actions = torch.from_numpy(distribution.sample(self._rng))
            returns = values.detach() + torch.randn_like(values)
            self._kfac.observe(distribution.log_prob(actions) - 0.5 * (returns - values).square())
        if self._updates < WARM_UP or self._updates % INVERT_EVERY == 0:
            self._kfac.invert()
        self._updates += 1

    def _take_natural_step(self, loss: Tensor, max_step_size: float) -> None:
        weights = list(self._velocity)
        gradients = dict(zip(weights, torch.autograd.grad(loss, weights, materialize_grads=True), strict=True))
        natural = self._kfac.natural(gradients)
        curvature = sum((direction * gradients[weight]).sum().item() for weight, direction in natural.items())  # v'Fv
        if not math.isfinite(curvature):
            raise NotFinite("gradient")
        step_size = min(max_step_size, math.sqrt(2 * self.settings.max_kl / max(curvature, 1e-20)))
        with torch.no_grad():
            for weight, direction in natural.items():
                weight -= self._velocity[weight].lerp_(step_size * direction, 1 - MOMENTUM)
