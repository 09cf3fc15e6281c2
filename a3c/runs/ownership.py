"""Which runs were trained here, and what the user let each of them import and contact.

That is written in the user's state folder, not in the run's, so it does not travel with a run that is passed on.
"""

from __future__ import annotations

import contextlib
import hashlib
from collections.abc import Iterable
from pathlib import Path

import platformdirs


def _file(models: Path, run_id: str) -> Path:
    """A folder keeps its inode when it is moved or renamed. A copy has another."""
    name = hashlib.sha256(f"{run_id} {models.stat().st_ino}".encode()).hexdigest()
    return platformdirs.user_state_path("a3c", appauthor=False) / "runs" / name


def remember(models: Path, run_id: str, allowed: Iterable[str]) -> None:
    """If it cannot be written, later commands ask for those names again."""
    if lines := "\n".join(sorted({*allowed, *remembered(models, run_id)})):
        with contextlib.suppress(OSError):
            _file(models, run_id).parent.mkdir(parents=True, exist_ok=True)
            _file(models, run_id).write_text(lines, encoding="utf-8")


def remembered(models: Path, run_id: str) -> set[str]:
    try:
        return set(_file(models, run_id).read_text(encoding="utf-8").splitlines())
    except OSError:
        return set()
