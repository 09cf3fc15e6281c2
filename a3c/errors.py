"""The errors that users meet, and the helpers that word them."""

from __future__ import annotations

import difflib
import importlib
import signal
from collections.abc import Iterable
from types import ModuleType

OLD_GYM_ADVICE = (
    "Port it to Gymnasium (`import gymnasium as gym`, with the reset and step of its migration guide), or wrap it with "
    "the package shimmy."
)
OUT_OF_MEMORY = "Out of memory. Lower --workers, --envs-per-worker, --num-steps, --buffer-size or the network's size."


class UsageError(ValueError):
    """A mistake in the call or its files. Commands print it and exit with status 2."""


class BadEnvironment(UsageError):
    """An environment returned something other than it declares. Once training has begun, this ends the run."""


class RunError(RuntimeError):
    """A run that started and then failed. Commands print it and exit with status 1."""


class NotFinite(ArithmeticError):
    """A NaN or an infinity in its `source` makes an update unusable. The worker skips that update and goes on."""

    def __init__(self, source: str, place: str | None = None) -> None:
        super().__init__(source)
        self.source = source
        self.place = place  # in an observation


class Interrupted(KeyboardInterrupt):
    """A signal ended the work. Commands exit with status 128 plus its number."""

    def __init__(self, signal_number: int = signal.SIGINT) -> None:
        super().__init__()
        self.signal_number = signal_number


def plain_message(error: BaseException) -> str | None:
    """What to tell the user of an error that no traceback would explain, or None for any other."""
    if isinstance(error, BadEnvironment):
        return str(error)
    is_torch_allocation = isinstance(error, RuntimeError) and any(
        text in str(error) for text in ("can't allocate memory", "not enough memory", "out of memory", "std::bad_alloc")
    )
    return OUT_OF_MEMORY if isinstance(error, MemoryError) or is_torch_allocation else None


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence naming the choice nearest to `word`, or nothing if none is near."""
    by_lower = {choice.lower(): choice for choice in choices}
    near = difflib.get_close_matches(word.lower()[:100], by_lower, n=1)
    return f" Did you mean {by_lower[near[0]]}?" if near else ""


def brief(value: object) -> str:
    """A user's value, short enough to quote in a message."""
    text = " ".join(repr(value).split("\n"))
    return text if len(text) <= 60 else text[:57] + "..."


def install_command(extra: str) -> str:
    return f'pip install ".[{extra}]" (in the a3c source folder)'


def require(module: str, extra: str) -> ModuleType:
    """Import an optional package, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UsageError(f"This needs {module} ({error}). Run: {install_command(extra)}") from None
