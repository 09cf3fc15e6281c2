"""Choosing the kind of batch that an environment needs."""

from __future__ import annotations

from a3c.envs.batch import EnvBatch
from a3c.envs.factory import EnvFactory
from a3c.envs.vector_batch import VectorBatch

Batch = EnvBatch | VectorBatch


def batch_class(factory: EnvFactory) -> type[Batch]:
    """`factory` is one that `probe` has returned."""
    return VectorBatch if factory.is_batched else EnvBatch
