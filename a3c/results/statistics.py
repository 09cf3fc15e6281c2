"""Estimates over seeds, each with its 95% confidence interval."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

CONFIDENCE = 0.95
RESAMPLES = 10_000


class Estimate(NamedTuple):
    """The interval is None where a single seed says nothing of the spread."""

    value: float
    low: float | None = None
    high: float | None = None


def margin_of_error(scores: np.ndarray) -> np.ndarray:
    """Half the width of Student's t interval for the mean over the first axis, which has two or more seeds."""
    seeds = len(scores)
    return np.asarray(stats.t.ppf((1 + CONFIDENCE) / 2, seeds - 1) * scores.std(0, ddof=1) / np.sqrt(seeds))


def mean_estimate(scores: Sequence[float]) -> Estimate:
    mean = float(np.mean(scores))
    if len(scores) < 2:
        return Estimate(mean)
    margin = float(margin_of_error(np.array(scores)))
    return Estimate(mean, mean - margin, mean + margin)


def _interquartile_mean(*scores: np.ndarray, axis: int = -1) -> np.ndarray:
    return np.asarray(stats.trim_mean(np.concatenate(scores, axis), 0.25, axis))


def iqm_estimate(scores_by_env: Sequence[Sequence[float]]) -> Estimate:
    """The mean of the middle half of all runs, with a stratified bootstrap (Agarwal et al. 2021, arXiv 2108.13264).

    Each resample draws every environment's runs anew, with replacement, and from that environment alone. The interval
    is between percentiles of the resamples. The same scores always give the same interval, in whatever order.
    """
    strata = [np.array(scores) for scores in sorted(map(sorted, scores_by_env))]
    iqm = float(_interquartile_mean(*strata))
    if min(map(len, strata)) < 2:
        return Estimate(iqm)
    interval = stats.bootstrap(
        strata,
        _interquartile_mean,
        n_resamples=RESAMPLES,
        batch=1000,
        confidence_level=CONFIDENCE,
        method="percentile",
        rng=np.random.default_rng(0),
    ).confidence_interval
    return Estimate(iqm, float(interval.low), float(interval.high))
