"""The usual networks' steps through a rollout, on fused layers. It computes what `Unroll` does, but sooner."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from a3c.config.schema import Settings
from a3c.nets import precision
from a3c.nets.distributions import Distribution
from a3c.nets.encoders import ImageEncoder, VectorEncoder
from a3c.nets.fused_layers import FusedImageEncoder, FusedLstm, in_graph
from a3c.nets.policy import Policy
from a3c.nets.unroll import ALL, Rows, Unroll


class _Images:
    """The features of an observation that is one image."""

    def __init__(self, encoder: ImageEncoder, settings: Settings, batch: int) -> None:
        self._fused = FusedImageEncoder(encoder, precision.of_encoders(settings), settings.num_steps, batch)
        self._norm = encoder.norm

    def forward(self, observations: Sequence[Tensor], record: bool) -> Tensor:
        return cast(Tensor, self._norm(self._fused.forward(observations[0][0], record))).relu_()

    def outputs(self) -> Tensor:
        return cast(Tensor, self._norm(in_graph(self._fused, *self._fused.sources))).relu()


class _Vectors:
    """The features of vectors. They cost so little that they are simply computed again, for all steps at once."""

    def __init__(self, policy: Policy) -> None:
        self._features = policy.features
        self._steps: list[Sequence[Tensor]] = []

    def forward(self, observations: Sequence[Tensor], record: bool) -> Tensor:
        if record:
            self._steps.append(observations)
        return self._features(observations)[0]

    def outputs(self) -> Tensor:
        return self._features([torch.cat(part) for part in zip(*self._steps, strict=True)])


class FusedUnroll(Unroll):
    @staticmethod
    def fits(policy: Policy, settings: Settings) -> bool:
        is_usual = type(policy) is Policy and settings.memory != "gru" and not settings.memory_inputs
        if not is_usual or not policy.actor.weight.is_cpu or settings.encoder:
            return False
        encoders = list(policy.encoders.children())
        if all(isinstance(each, VectorEncoder) for each in encoders):
            return precision.of_encoders(settings) == torch.float32
        return len(encoders) == 1 and FusedImageEncoder.fits(encoders[0]) and settings.memory == "lstm"

    def __init__(self, policy: Policy, state: Tensor, settings: Settings) -> None:
        super().__init__(policy, state)
        first = next(policy.encoders.children())
        self._encoder = _Images(first, settings, len(state)) if isinstance(first, ImageEncoder) else _Vectors(policy)
        self._cell = cast(nn.LSTMCell, policy.core.cell)
        self._lstm = FusedLstm(self._cell) if policy.core.size else None
        self._critic = cast(nn.Linear, policy.critic)

    def _forward(
        self, observations: Sequence[Tensor], state: Tensor, first: Tensor, record: bool
    ) -> tuple[Tensor, Tensor]:
        """What the heads read [B, ...], and the next state."""
        features = self._encoder.forward(observations, record)
        if self._lstm is None:
            return features, state
        lstm_outputs, state = self._lstm.forward(features, state, first.T, record)
        return torch.cat((lstm_outputs, features), 1), state

    @torch.inference_mode()
    def step(self, observations: Sequence[Tensor], first: Tensor) -> Distribution:
        head_inputs, self.state = self._forward(observations, self.state, first, record=True)
        return self._policy.distribution(self._policy.action_parameters(head_inputs)[None])

    @torch.inference_mode()
    def next_values(self, observations: Sequence[Tensor], first: Tensor, rows: Rows = ALL) -> np.ndarray:
        head_inputs, _ = self._forward(observations, self.state[rows], first, record=False)
        return cast(Tensor, self._critic(head_inputs))[:, 0].numpy()

    def outputs(self) -> tuple[Tensor, Tensor]:
        """The small layers run again, for all steps at once, so that autograd can serve them."""
        head_inputs = features = self._encoder.outputs()
        if self._lstm:
            head_inputs = torch.cat((in_graph(self._lstm, features, *self._cell.parameters()), features), -1)
        return self._policy.action_parameters(head_inputs), self._critic(head_inputs).squeeze(-1)


@contextlib.contextmanager
def fastest_unroll(policy: Policy, state: Tensor, settings: Settings) -> Iterator[Unroll]:
    """The quickest that fits, for `num_steps` steps at the training precision."""
    if FusedUnroll.fits(policy, settings):
        yield FusedUnroll(policy, state, settings)
    else:
        with precision.for_training(settings):
            yield Unroll(policy, state)
