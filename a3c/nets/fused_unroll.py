"""The usual Atari network's steps through a rollout, on fused layers. It computes what `Unroll` does, but sooner."""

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
from a3c.nets.encoders import ImageEncoder
from a3c.nets.fused_layers import FusedImageEncoder, FusedLstm, in_graph
from a3c.nets.policy import Policy
from a3c.nets.unroll import ALL, Rows, Unroll


class FusedUnroll(Unroll):
    @staticmethod
    def fits(policy: Policy) -> bool:
        if type(policy) is not Policy or not policy.actor.weight.is_cpu or policy.log_deviation is not None:
            return False
        encoder, *others = policy.encoders.children()
        return not others and FusedImageEncoder.fits(encoder) and isinstance(policy.core.cell, nn.LSTMCell)

    def __init__(self, policy: Policy, state: Tensor, settings: Settings) -> None:
        super().__init__(policy, state)
        encoder = cast(ImageEncoder, next(policy.encoders.children()))
        self._cell = cast(nn.LSTMCell, policy.core.cell)
        self._images = FusedImageEncoder(encoder, precision.of_encoders(settings), settings.num_steps, len(state))
        self._lstm = FusedLstm(self._cell)
        self._norm = encoder.norm
        self._actor = policy.actor_outputs
        self._critic = cast(nn.Linear, policy.critic)

    def _forward(self, images: Tensor, state: Tensor, first: Tensor, record: bool) -> tuple[Tensor, Tensor]:
        """What the heads read [B, ...], and the next state."""
        features = self._norm(self._images.forward(images[0], record)).relu_()
        lstm_outputs, state = self._lstm.forward(features, state, first.T, record)
        return torch.cat((lstm_outputs, features), 1), state

    @torch.inference_mode()
    def step(self, observations: Sequence[Tensor], first: Tensor) -> Distribution:
        head_inputs, self.state = self._forward(observations[0], self.state, first, record=True)
        return self._policy.distribution(self._actor(head_inputs)[None])

    @torch.inference_mode()
    def next_values(self, observations: Sequence[Tensor], first: Tensor, rows: Rows = ALL) -> np.ndarray:
        head_inputs, _ = self._forward(observations[0], self.state[rows], first, record=False)
        return cast(Tensor, self._critic(head_inputs))[:, 0].numpy()

    def outputs(self) -> tuple[Tensor, Tensor]:
        """The small layers run again, for all steps at once, so that autograd can serve them."""
        features = self._norm(in_graph(self._images, *self._images.sources)).relu()
        head_inputs = torch.cat((in_graph(self._lstm, features, *self._cell.parameters()), features), -1)
        return self._actor(head_inputs), self._critic(head_inputs).squeeze(-1)


@contextlib.contextmanager
def fastest_unroll(policy: Policy, state: Tensor, settings: Settings) -> Iterator[Unroll]:
    """The quickest that fits, for `num_steps` steps at the training precision."""
    if FusedUnroll.fits(policy):
        yield FusedUnroll(policy, state, settings)
    else:
        with precision.for_training(settings):
            yield Unroll(policy, state)
