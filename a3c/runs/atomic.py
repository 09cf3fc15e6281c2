"""Writing a file so that a crash at any moment leaves the old one or the new one, whole."""

from __future__ import annotations

import contextlib
import os
import secrets
import time
from collections.abc import Callable, Iterator
from pathlib import Path

BUSY_SECONDS = 2.0 if os.name == "nt" else 0.0


def _once_free(change: Callable[[], object]) -> None:
    """Windows neither replaces nor deletes a file while a reader, such as `play` or a virus scanner, has it open."""
    deadline = time.monotonic() + BUSY_SECONDS
    while time.monotonic() < deadline:
        with contextlib.suppress(PermissionError):
            change()
            return
        time.sleep(0.05)
    change()


@contextlib.contextmanager
def replacing(path: Path, keep_old_as: Path | None = None) -> Iterator[Path]:
    """Yields a temporary name. If the block ends well, that file is flushed to disk and renamed to `path`."""
    temporary = path.with_name(f".{path.name}.partial")
    try:
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        if keep_old_as and path.exists():
            _once_free(lambda: keep_old_as.unlink(missing_ok=True))
            try:
                os.link(path, keep_old_as)
            except OSError:  # a file system without hard links
                path.replace(keep_old_as)
        _once_free(lambda: temporary.replace(path))
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()
    with contextlib.suppress(OSError):  # not every system can open or flush a folder
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def write_atomically(path: Path, data: bytes | memoryview, keep_old_as: Path | None = None) -> None:
    with replacing(path, keep_old_as) as temporary:
        temporary.write_bytes(data)


def try_writing_in(folder: Path) -> None:
    """Make the folder, and raise OSError if it takes no file. On Windows, `tempfile` would go on trying for ever."""
    folder.mkdir(parents=True, exist_ok=True)
    probe = folder / f".{secrets.token_hex(4)}.partial"
    probe.touch()
    probe.unlink(missing_ok=True)
