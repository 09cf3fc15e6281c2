"""Running statistics, kept as buffers so that they are shared and saved with the weights."""

from __future__ import annotations

import torch
from torch import Tensor, nn

EPSILON = 1e-8  # added to a variance
SMALLEST = 1e-37  # about the smallest that float32 holds
ROUNDING = 1e-5  # a value that varies by less than this fraction of itself is taken for a constant


def batch_moments(batch: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and the variance of a batch [N, ...]."""
    batch = batch.float()
    mean = batch.mean(0)
    return mean, (batch - mean).square_().mean(0)


class RunningMeanStd(nn.Module):
    """The mean and variance of all batches so far, and of the last `window` or so once there are more.

    Every update is a weighted average of finite values, so two processes that race lose a batch at worst.
    """

    mean: Tensor
    variance: Tensor
    count: Tensor

    def __init__(
        self,
        shape: tuple[int, ...] = (),
        *,
        variance: float = 1.0,
        prior: int = 0,
        window: int = 10_000,
        any_size: bool = False,
    ) -> None:
        """`prior` is how many batches the starting values count for.

        The usual epsilon hides whatever varies by less than 1e-4. With `any_size` it hides only rounding errors.
        """
        super().__init__()
        self._min_weight = 1 / window
        self._is_any_size = any_size
        self.register_buffer("mean", torch.zeros(shape))
        self.register_buffer("variance", torch.full(shape, variance))
        self.register_buffer("count", torch.full((), float(prior)))

    def merge(self, mean: Tensor, variance: Tensor) -> None:
        """Take in a batch's mean and variance."""
        if self._is_any_size:
            variance = variance + (ROUNDING * mean).square().clamp(max=EPSILON)
        self.count += 1
        weight = max(1 / self.count.item(), self._min_weight)
        self.variance.lerp_(variance + (1 - weight) * (mean - self.mean) ** 2, weight)
        self.mean.lerp_(mean, weight)

    def std(self) -> Tensor:
        return (self.variance + (SMALLEST if self._is_any_size else EPSILON)).sqrt()

    def standardized(self, x: Tensor) -> Tensor:
        return ((x - self.mean) / self.std()).clamp(-10, 10)
