"""Action distributions. Each is a view of `parameters` [..., P], over actions [..., components]."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Protocol, Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

ILLEGAL = -1e9  # the logit or value of an action that may not be taken; an infinity would make gradients NaN


class Distribution(Protocol):
    parameters: Tensor

    def sample(self, rng: np.random.Generator, temperature: float = 1.0) -> np.ndarray:
        """Temperature 0 gives `mode`, and 1 the distribution itself."""

    def mode(self) -> Tensor: ...

    def log_prob(self, actions: Tensor) -> Tensor: ...

    def entropy(self) -> Tensor: ...

    def kl(self, other: Self) -> Tensor:
        """KL(self, other)"""


class Categorical:
    """Independent choices: component i takes one of `sizes[i]` values. The parameters are logits."""

    def __init__(self, parameters: Tensor, sizes: list[int]) -> None:
        self.parameters = parameters
        self._sizes = sizes

    def _log_probs(self) -> list[Tensor]:
        return [logits.log_softmax(-1) for logits in self.parameters.split(self._sizes, -1)]

    def sample(self, rng: np.random.Generator, temperature: float = 1.0) -> np.ndarray:
        logits = self.parameters.detach().numpy()  # the largest logit plus Gumbel noise is a sample from the softmax
        scores = logits + temperature * rng.gumbel(size=logits.shape)
        if len(self._sizes) == 1:
            return np.asarray(scores.argmax(-1, keepdims=True))
        return np.stack([part.argmax(-1) for part in np.split(scores, np.cumsum(self._sizes[:-1]), -1)], -1)

    def mode(self) -> Tensor:
        return torch.stack([part.argmax(-1) for part in self.parameters.split(self._sizes, -1)], -1)

    def probs(self) -> Tensor:
        return torch.cat(self._log_probs(), -1).exp()

    def component_probs(self, index: int) -> Tensor:
        return torch.softmax(self.parameters.split(self._sizes, -1)[index], -1)

    def log_prob(self, actions: Tensor) -> Tensor:
        chosen = [log_probs.gather(-1, actions[..., i, None]) for i, log_probs in enumerate(self._log_probs())]
        return torch.cat(chosen, -1).sum(-1)

    def entropy(self) -> Tensor:
        log_probs = torch.cat(self._log_probs(), -1)
        return -(log_probs.exp() * log_probs).sum(-1)

    def mean_log_prob(self) -> Tensor:
        """Over all values of all components. Unlike the entropy's, its gradient does not vanish for a rare one."""
        return torch.cat(self._log_probs(), -1).mean(-1)

    def kl(self, other: Self) -> Tensor:
        log_probs = torch.cat(self._log_probs(), -1)
        return (log_probs.exp() * (log_probs - torch.cat(other._log_probs(), -1))).sum(-1)


class EpsilonGreedy(Categorical):
    """The parameters are action values. The best is taken, or with probability `epsilon` any legal one."""

    def __init__(self, parameters: Tensor, epsilon: float) -> None:
        super().__init__(parameters, [parameters.shape[-1]])
        self._epsilon = epsilon

    def _log_probs(self) -> list[Tensor]:
        is_legal = (self.parameters > ILLEGAL / 2).float()
        probs = self._epsilon * is_legal / is_legal.sum(-1, keepdim=True)
        best = torch.zeros_like(is_legal).scatter(-1, self.mode(), 1 - self._epsilon)
        return [(probs + best).log().clamp(min=ILLEGAL)]

    def sample(self, rng: np.random.Generator, temperature: float = 1.0) -> np.ndarray:
        values = self.parameters.detach().numpy()
        explores = rng.random((*values.shape[:-1], 1)) < temperature * self._epsilon
        scores = np.where(explores & (values > ILLEGAL / 2), rng.random(values.shape), values)
        return np.asarray(scores.argmax(-1, keepdims=True))


class Gaussian:
    """Means, then log standard deviations. A sample may pass -1..1; it is clipped on its way to the environment."""

    def __init__(self, parameters: Tensor) -> None:
        self.parameters = parameters
        self._mean, self._log_std = parameters.chunk(2, -1)

    def sample(self, rng: np.random.Generator, temperature: float = 1.0) -> np.ndarray:
        noise = temperature * rng.standard_normal(self._mean.shape, np.float32)
        return np.asarray(self._mean.detach().numpy() + np.exp(self._log_std.detach().numpy()) * noise)

    def mode(self) -> Tensor:
        return self._mean

    def log_prob(self, actions: Tensor) -> Tensor:
        distance = (actions - self._mean) * (-self._log_std).exp()
        return -(0.5 * distance**2 + self._log_std + 0.5 * math.log(2 * math.pi)).sum(-1)

    def entropy(self) -> Tensor:
        return (self._log_std + 0.5 * math.log(2 * math.pi * math.e)).sum(-1)

    def kl(self, other: Self) -> Tensor:
        log_ratio = self._log_std - other._log_std
        distance = (self._mean - other._mean) * (-other._log_std).exp()
        return (0.5 * ((2 * log_ratio).exp() + distance**2 - 1) - log_ratio).sum(-1)


class SquashedGaussian(Gaussian):
    """The tanh of a Gaussian."""

    def sample(self, rng: np.random.Generator, temperature: float = 1.0) -> np.ndarray:
        return np.asarray(np.tanh(super().sample(rng, temperature)))

    def mode(self) -> Tensor:
        return self._mean.tanh()

    def _log_density(self, unsquashed: Tensor) -> Tensor:
        log_slope = 2 * (math.log(2) - unsquashed - F.softplus(-2 * unsquashed))  # log(1 - tanh^2), without overflow
        return super().log_prob(unsquashed) - log_slope.sum(-1)

    def log_prob(self, actions: Tensor) -> Tensor:
        return self._log_density(actions.clamp(-1 + 1e-6, 1 - 1e-6).atanh())

    def rsample(self) -> tuple[Tensor, Tensor]:
        """Actions that a gradient can pass through, and their log density."""
        unsquashed = self._mean + self._log_std.exp() * torch.randn_like(self._mean)
        return unsquashed.tanh(), self._log_density(unsquashed)

    def entropy(self) -> Tensor:
        """An estimate from one sample: there is no closed form."""
        return -self.rsample()[1]


class Beta:
    """A Beta distribution stretched over -1..1. Both concentrations stay above 1, so it has one peak."""

    def __init__(self, parameters: Tensor) -> None:
        self.parameters = parameters
        self._alpha, self._beta = (F.softplus(parameters) + 1).chunk(2, -1)

    def _unit(self) -> torch.distributions.Beta:
        return torch.distributions.Beta(self._alpha, self._beta, validate_args=False)

    def sample(self, rng: np.random.Generator, temperature: float = 1.0) -> np.ndarray:
        if temperature == 0:
            return self.mode().detach().numpy()
        sharpened = (torch.stack((self._alpha, self._beta)).detach().nan_to_num(1.0) - 1) / temperature + 1
        alpha, beta = sharpened.numpy()
        return np.asarray(2 * rng.beta(alpha, beta) - 1, np.float32)

    def mode(self) -> Tensor:
        return (self._alpha - self._beta) / (self._alpha + self._beta - 2 + 1e-6)

    def log_prob(self, actions: Tensor) -> Tensor:
        log_probs: Tensor = self._unit().log_prob(((actions + 1) / 2).clamp(1e-6, 1 - 1e-6))
        return (log_probs - math.log(2)).sum(-1)

    def entropy(self) -> Tensor:
        entropies: Tensor = self._unit().entropy()
        return (entropies + math.log(2)).sum(-1)

    def kl(self, other: Self) -> Tensor:
        return torch.distributions.kl_divergence(self._unit(), other._unit()).sum(-1)


class Mixed:
    """Discrete components and then continuous ones, independent of each other. Its actions are all floats."""

    def __init__(self, parameters: Tensor, sizes: list[int], continuous: Callable[[Tensor], Distribution]) -> None:
        self.parameters = parameters
        self.discrete = Categorical(parameters[..., : sum(sizes)], sizes)
        self.continuous = continuous(parameters[..., sum(sizes) :])
        self._count = len(sizes)

    def sample(self, rng: np.random.Generator, temperature: float = 1.0) -> np.ndarray:
        samples = (self.discrete.sample(rng, temperature), self.continuous.sample(rng, temperature))
        return np.concatenate(samples, -1, dtype=np.float32)

    def mode(self) -> Tensor:
        return torch.cat((self.discrete.mode().float(), self.continuous.mode()), -1)

    def log_prob(self, actions: Tensor) -> Tensor:
        discrete = self.discrete.log_prob(actions[..., : self._count].long())
        return discrete + self.continuous.log_prob(actions[..., self._count :])

    def entropy(self) -> Tensor:
        return self.discrete.entropy() + self.continuous.entropy()

    def kl(self, other: Self) -> Tensor:
        return self.discrete.kl(other.discrete) + self.continuous.kl(other.continuous)
