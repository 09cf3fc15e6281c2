"""Curves from event logs: reading any logged number, smoothing it, and lining up the seeds."""

from __future__ import annotations

import collections
import itertools
import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from a3c.runs.events import RECENT_EPISODES, Event, finite_number, read_events

Points = tuple[np.ndarray, np.ndarray]
RETURNS = {"train": "mean_return", "eval": "eval.mean"}  # short names for two keys
EVAL = "eval."  # starts the keys of `eval` events. Any other key is one of `progress` events.
FEW_POINTS = 100  # a training curve with fewer is filled in from its episodes
MIN_POINTS = 1000  # a mean over seeds is never thinned below this


class Curve(NamedTuple):
    x: np.ndarray
    y: np.ndarray


def smoothed(y: np.ndarray, fraction: float) -> np.ndarray:
    """A centred moving mean over `fraction` of the points. It narrows at the ends, and so neither lags nor invents."""
    index = np.arange(len(y))
    totals = np.concatenate(([0], np.cumsum(y)))
    reach = np.minimum(int(fraction * len(y) / 2), np.minimum(index, index[::-1]))
    return np.asarray((totals[index + reach + 1] - totals[index - reach]) / (2 * reach + 1))


def _numbers(event: Event) -> dict[str, float]:
    """By key. An entry of a mapping has a key such as info.is_success."""
    prefix = EVAL if event["kind"] == "eval" else ""
    entries: dict[str, object] = {}
    for name, value in event.items():
        entries |= {f"{name}.{key}": each for key, each in value.items()} if isinstance(value, dict) else {name: value}
    return {prefix + key: number for key, value in entries.items() if (number := finite_number(value)) is not None}


def logged_keys(logs: Path) -> set[str]:
    """What `read_curve` can take as `y`."""
    keys = {key for event in read_events(logs / "events.jsonl", "progress", "eval") for key in _numbers(event)}
    short_names = {key: name for name, key in RETURNS.items()}
    return {short_names.get(key, key) for key in keys if key.removeprefix(EVAL) not in ("steps", "seconds", "saved")}


def is_of_evaluations(key: str) -> bool:
    return RETURNS.get(key, key).startswith(EVAL)


def _mean_returns(logs: Path, x: str) -> Iterator[tuple[float, float]]:
    """What `mean_return` was after each batch of episodes. A resumed run starts that mean afresh."""
    recent: collections.deque[float] = collections.deque(maxlen=RECENT_EPISODES)
    events = read_events(logs / "events.jsonl", "start", "episode")
    for (kind, position), batch in itertools.groupby(events, lambda event: (event["kind"], event[x])):
        if kind == "start":
            recent.clear()
        elif scores := [score for event in batch if (score := finite_number(event.get("return"))) is not None]:
            recent.extend(scores)
            yield position, statistics.fmean(recent)


def read_curve(logs: Path, x: str, y: str, smoothing: float = 0, has_every_episode: bool = False) -> Curve:
    """`x` is steps or seconds, and `y` is one of `logged_keys`. Events that lack it are skipped.

    Progress is logged every few seconds, which is seldom for a short run. If the log `has_every_episode`, its training
    curve gets the points in between.
    """
    key = RETURNS.get(y, y)
    events = read_events(logs / "events.jsonl", "eval" if is_of_evaluations(y) else "progress")
    values = [(event[x], value) for event in events if (value := _numbers(event).get(key)) is not None]
    if has_every_episode and key == RETURNS["train"] and len(values) < FEW_POINTS:
        values = list((dict(_mean_returns(logs, x)) | dict(values)).items())
    points = np.array(sorted(values), dtype=float).reshape(-1, 2)
    return Curve(points[:, 0], smoothed(points[:, 1], smoothing))


def common_part(seeds: Sequence[Curve]) -> Points:
    """x [n] over the range that every seed covers, and y [seeds, n]. Empty if they do not overlap."""
    start = max(curve.x[0] for curve in seeds)
    end = min(curve.x[-1] for curve in seeds)
    x = np.unique(np.concatenate([curve.x for curve in seeds]))
    x = x[(x >= start) & (x <= end)]
    most = max(MIN_POINTS, *(len(curve.x) for curve in seeds))
    if len(x) > most:  # every seed at every seed's x would grow with the square of their number
        x = x[np.linspace(0, len(x) - 1, most).round().astype(int)]
    return x, np.array([np.interp(x, curve.x, curve.y) for curve in seeds])
