import random
import statistics

import numpy as np
import pytest

from a3c.results.statistics import iqm_estimate, mean_estimate


def naive_iqm(scores):
    cut = len(scores) // 4
    return statistics.fmean(sorted(scores)[cut : len(scores) - cut])


@pytest.mark.parametrize(("seeds", "t"), [(2, 12.7062), (5, 2.77645), (10, 2.26216)])
def test_the_interval_of_a_mean_is_students(seeds, t):
    scores = np.random.default_rng(seeds).normal(size=seeds).tolist()
    mean, margin = statistics.fmean(scores), t * statistics.stdev(scores) / seeds**0.5
    assert mean_estimate(scores) == pytest.approx((mean, mean - margin, mean + margin), abs=1e-4)


def test_one_seed_has_no_interval_and_equal_seeds_have_a_point():
    assert mean_estimate([3.0]) == iqm_estimate([[1.0, 3.0], [5.0]]) == (3, None, None)
    assert mean_estimate([3.0, 3.0]) == iqm_estimate([[3.0, 3.0], [3.0, 3.0]]) == (3, 3, 3)


def test_the_iqm_and_its_interval_match_a_naive_stratified_bootstrap():
    rng = random.Random(0)
    strata = [[rng.gauss(mean, 1) for _ in range(seeds)] for mean, seeds in ((0, 5), (2, 7), (3, 5), (50, 4))]
    resamples = [naive_iqm([x for each in strata for x in rng.choices(each, k=len(each))]) for _ in range(8000)]
    low, *_, high = statistics.quantiles(resamples, n=40)
    estimate = iqm_estimate(strata)
    assert estimate.value == pytest.approx(naive_iqm([x for each in strata for x in each]))
    assert estimate[1:] == pytest.approx((low, high), abs=0.04) and high - low > 0.5
    assert iqm_estimate([each[::-1] for each in reversed(strata)]) == estimate


def test_the_spread_between_environments_does_not_widen_the_interval():
    assert iqm_estimate([[0.0] * 4, [100.0] * 4]) == (50, 50, 50)
