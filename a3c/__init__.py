"""Asynchronous advantage actor-critic, for the best score per CPU-minute. `__all__` is the public API."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

from a3c.errors import RunError, UsageError

__version__ = "0.2.0"
__all__ = ["Agent", "Decision", "Result", "RunError", "UsageError", "load", "train"]

if TYPE_CHECKING:
    from a3c.api import Agent, Decision, Result, load, train
else:

    def __getattr__(name: str) -> object:
        """The API needs torch, which `--help` must not wait for."""
        if name in __all__:
            return getattr(importlib.import_module("a3c.api"), name)
        raise AttributeError(f"module 'a3c' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
