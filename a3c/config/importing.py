"""Importing the modules that a user names in their settings."""

from __future__ import annotations

import importlib
import os
import sys
from pathlib import Path
from types import ModuleType

from a3c import boundary
from a3c.errors import UsageError


def import_module(name: str) -> ModuleType:
    """Looks in the working directory too, as `python -m` does, even after an environment has left that."""
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        with boundary.Inside(is_importing=True):
            return importlib.import_module(name)
    except Exception as error:
        raise UsageError(f"Cannot import {name}: {type(error).__name__}: {error}") from error


def is_installed(file: str) -> bool:
    """Whether a module's file belongs to an installed package, and so is not the user's own."""
    return not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)
