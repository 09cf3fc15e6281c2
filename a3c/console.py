"""What all commands share: where output goes, how flags are refused, and the exit statuses."""

from __future__ import annotations

import argparse
import contextlib
import io
import json
import os
import signal
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NoReturn, TextIO

from a3c.credentials import scrubbed
from a3c.errors import Interrupted, RunError, UsageError, plain_message, suggestion

_reserved: list[TextIO] = []  # the real standard output, once it is reserved


def _discard(stream: TextIO) -> None:
    """Lead a broken stream nowhere, or Python's last flush would fail the process."""
    with contextlib.suppress(OSError, ValueError, AttributeError), open(os.devnull, "wb") as void:
        os.dup2(void.fileno(), stream.fileno())


class SafeStream:
    """A text stream that outlives its pipe, terminal or disk."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self.encoding = getattr(stream, "encoding", "utf-8")

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
            self._stream.flush()
        except (OSError, ValueError, AttributeError):
            _discard(self._stream)
        return len(text)

    def flush(self) -> None:
        self.write("")

    def fileno(self) -> int:
        """Rich asks for it on a Windows console."""
        return self._stream.fileno()

    def isatty(self) -> bool:
        return self._stream is not None and self._stream.isatty()


def format_score(value: float | None) -> str:
    """Whole numbers from 100 up, two decimals below that, and three significant digits below 0.1."""
    if value is None:
        return "-"
    return f"{value:.3g}" if 0 < abs(value) < 0.1 else f"{value:,.{2 if abs(value) < 100 else 0}f}"


def say(text: str) -> None:
    """For people: standard error."""
    SafeStream(sys.stderr).write(scrubbed(text) + "\n")


@contextlib.contextmanager
def transient(text: str) -> Iterator[None]:
    """Show a line on a terminal while the block runs. Logs and pipes do not get it."""
    stream = SafeStream(sys.stderr)
    shown = text * stream.isatty()
    stream.write(shown)
    try:
        yield
    finally:
        stream.write(shown and f"\r{' ' * len(shown)}\r")


def emit(text: str) -> None:
    """For programs: standard output, in UTF-8. Raises RunError if it is lost, unless the reader has had enough."""
    stream = _reserved[0] if _reserved else sys.stdout
    try:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
        print(text, file=stream, flush=True)
    except OSError as error:
        _discard(stream)
        if not isinstance(error, BrokenPipeError):
            raise RunError(f"Cannot write to standard output: {error.strerror}.") from None


def _reserve_standard_output() -> None:
    """Keep it for `emit`. What environments and their C libraries print there goes to standard error instead."""
    with contextlib.suppress(OSError):
        _reserved.append(os.fdopen(os.dup(1), "w", encoding="utf-8"))
        os.dup2(2, 1)


def emit_json(content: Mapping[str, Any]) -> None:
    emit(json.dumps(content, default=str))


class Parser(argparse.ArgumentParser):
    def __init__(self, command: str, description: str | None, usage: str = "[options]") -> None:
        super().__init__(
            prog=sys.argv[0] if sys.argv[0].startswith("a3c ") else f"python -m a3c.{command}",
            usage=f"%(prog)s {usage}",
            description=description,
            allow_abbrev=False,
            formatter_class=lambda prog: argparse.RawDescriptionHelpFormatter(prog, max_help_position=34),
        )

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message[0].upper()}{message[1:]}. See {self.prog} --help.")

    def parse(self, words: Sequence[str] | None) -> argparse.Namespace:
        words = list(sys.argv[1:] if words is None else words)
        for index in reversed(range(1, len(words))):  # argparse takes -1e3 and -5k for flags
            if words[index][:1] == "-" and words[index][1:2].isdigit() and words[index - 1][:1] == "-":
                words[index - 1 : index + 1] = [f"{words[index - 1]}={words[index]}"]
        arguments, unknown = self.parse_known_args(words)
        if unknown:
            word = unknown[0].partition("=")[0]
            hint = suggestion(word, self._option_string_actions) if word.startswith("-") else ""
            raise UsageError(f"There is no option {word}.{hint or f' See {self.prog} --help.'}")
        if getattr(arguments, "json", False) or getattr(arguments, "dry_run", False):
            _reserve_standard_output()
        return arguments


def run_command(command: Callable[[], None]) -> NoReturn:
    """Exit with 0, 2 for a mistake in the call, 1 for a failed run, or 128 plus a signal's number."""

    def terminate(number: int, frame: object) -> None:
        raise Interrupted(number)

    signal.signal(signal.SIGTERM, terminate)
    status = 0
    try:
        command()
    except (UsageError, RunError) as error:
        say(f"Error: {error}")
        status = 2 if isinstance(error, UsageError) else 1
    except OSError as error:
        say(f"Error: {error}")
        status = 1
    except KeyboardInterrupt as error:
        status = 128 + getattr(error, "signal_number", signal.SIGINT)
    except (MemoryError, RuntimeError) as error:
        if plain_message(error) is None:
            raise
        say(f"Error: {plain_message(error)}")
        status = 1
    for number in (signal.SIGINT, signal.SIGTERM):  # the work is over: a late signal has nothing to stop
        signal.signal(number, signal.SIG_IGN)
    sys.exit(status)
