"""The actor-critic: an encoder for each part of the observation, a memory, and two heads."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn

from a3c.config.schema import Settings
from a3c.envs.spaces import Spaces
from a3c.errors import UsageError
from a3c.nets.cores import Core
from a3c.nets.distributions import Beta, Categorical, Distribution, Gaussian
from a3c.nets.encoders import ClassicEncoder, Encoder, ImageEncoder, VectorEncoder
from a3c.nets.moments import Moments


def _encoder(shape: tuple[int, ...], settings: Settings) -> Encoder:
    if settings.preset == "classic":
        return ClassicEncoder(shape)
    return VectorEncoder(shape[0], settings) if len(shape) == 1 else ImageEncoder(shape, settings)


class Policy(nn.Module):
    def __init__(self, settings: Settings, spaces: Spaces) -> None:
        super().__init__()
        self._classic = settings.preset == "classic"
        self._encoders = [_encoder(part.shape, settings) for part in spaces.parts()]
        self.encoders = nn.ModuleList(self._encoders)
        features = sum(encoder.size for encoder in self._encoders)
        self.core = Core(settings.memory, features, settings.hidden_size)
        # The heads also read the core's input, so that learning need not wait for the memory to pass it on.
        summary = self.core.size + (0 if self._classic else features)

        actions = spaces.actions()
        self._sizes = actions.sizes
        self._kind = settings.distribution if actions.kind == "Box" else "categorical"
        if self._kind == "beta" and not actions.bounded.all():
            raise UsageError("The beta distribution needs bounded actions. Use --distribution gaussian.")
        components = len(self._sizes)
        outputs = {"categorical": sum(self._sizes), "gaussian": components, "beta": 2 * components}[self._kind]
        self.actor = nn.Linear(summary, outputs)
        self.critic = nn.Linear(summary, 1)
        if self._kind == "gaussian":
            self.log_deviation = nn.Parameter(torch.full((components,), settings.log_std_init))

        # Scales that training keeps. Playing does not use them.
        self.return_moments = Moments(prior=1, memory=2000)
        self.advantage_moments = Moments(memory=100)
        self.footprint = sum(encoder.footprint for encoder in self._encoders) + 10 * self.core.size + summary + outputs
        self._low_precision = False

    def initialise(self) -> None:
        """Draw starting weights from torch's generator."""
        for name, parameter in self.named_parameters():
            if "bias" in name:
                nn.init.zeros_(parameter)
            elif parameter.dim() == 1:
                continue
            elif not self._classic:
                gain = {"encoders": math.sqrt(2), "core": 1.0, "actor": 0.01, "critic": 0.1}[name.split(".")[0]]
                nn.init.orthogonal_(parameter, gain)
            elif name.startswith("encoders"):
                nn.init.xavier_uniform_(parameter, math.sqrt(2))
            elif not name.startswith("core"):
                rows = nn.functional.normalize(torch.randn(parameter.shape), dim=1)
                parameter.data.copy_(rows * (0.01 if name.startswith("actor") else 1.0))

    def initial_state(self, batch: int) -> Tensor:
        return torch.zeros(batch, self.core.state_size)

    def forward(
        self, observations: Sequence[Tensor], state: Tensor, first: Tensor
    ) -> tuple[Distribution, Tensor, Tensor]:
        """One [T, B, ...] tensor for each part, state [B, S], first [T, B] -> distribution, value [T, B], state.

        `first` marks the steps that begin an episode: the memory is cleared before them.
        """
        parts = [encoder(part.flatten(0, 1)) for encoder, part in zip(self._encoders, observations, strict=True)]
        with torch.autocast("cpu", enabled=False) if self._low_precision else contextlib.nullcontext():
            features = (torch.cat(parts, 1) if parts[1:] else parts[0]).float().unflatten(0, first.shape)
            memory, state = self.core(features, state, first)
            summary = memory if self._classic else torch.cat((memory, features), -1)
            parameters = self.actor(summary)
            if self._kind == "gaussian":
                parameters = torch.cat((parameters, self.log_deviation.clamp(-5, 2).expand_as(parameters)), -1)
            return self.distribution(parameters), self.critic(summary).squeeze(-1), state

    def distribution(self, parameters: Tensor) -> Distribution:
        if self._kind == "categorical":
            return Categorical(parameters, self._sizes)
        return Gaussian(parameters) if self._kind == "gaussian" else Beta(parameters)

    @contextlib.contextmanager
    def encoders_in_bfloat16(self) -> Iterator[None]:
        """Inside, the encoders compute in bfloat16 and the weights must not change: they are converted once."""
        self._low_precision = True
        try:
            with torch.autocast("cpu", torch.bfloat16):
                yield
        finally:
            self._low_precision = False

    def observe(self, observations: Sequence[Tensor]) -> None:
        """Update the input statistics from a rollout's observations."""
        for encoder, part in zip(self._encoders, observations, strict=True):
            encoder.observe(part)


def outline(settings: Settings, spaces: Spaces) -> Policy:
    """A policy with shapes but no storage, to check sizes before allocating anything."""
    with torch.device("meta"):
        return Policy(settings, spaces)
