"""The entries of an episode's last `info` that a run logs, and their means."""

from __future__ import annotations

import math
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from a3c.envs.observations import as_array
from a3c.errors import brief

ALWAYS_LOGGED = "is_success"
Info = dict[str, bool | float | str]


def logged_entries(info: Mapping[str, Any], keys: Sequence[str], warn: Callable[[str], object]) -> Info:
    """Those that are one finite number, a truth value or text, as plain values."""
    entries: Info = {}
    for key in (*keys, ALWAYS_LOGGED):
        value = info.get(key)
        if hasattr(value, "item") and as_array(value).size == 1:
            value = as_array(value).item()
        if isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
            entries[key] = value
        elif key in keys and key not in info:
            warn(f"--log-info {key}: an episode ended without it. Its last info had the keys {brief(list(info))}.")
        elif key in keys:
            warn(f"--log-info {key}: a {type(value).__name__} that is no finite number or text is left out.")
    return entries


def mean_info(infos: Iterable[Info | None]) -> dict[str, float]:
    """Each entry's mean over the episodes in which it was a number."""
    numbers: dict[str, list[float]] = {}
    for info in infos:
        for key, value in (info or {}).items():
            if not isinstance(value, str):
                numbers.setdefault(key, []).append(value)
    return {key: statistics.fmean(each) for key, each in numbers.items()}
