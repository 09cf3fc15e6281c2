"""The discount that follows the gaps between rewards."""

import numpy as np
import pytest

from a3c.optim.schedules import GAP_WINDOW, RewardGap, gamma_at
from tests.helpers import settings_for, train


def test_the_gap_is_that_of_recent_rewards_of_either_sign():
    rng, gap = np.random.default_rng(0), RewardGap()
    assert gap.mean == 0
    for steps in (50, 5):
        for _ in range(5 * GAP_WINDOW // 256):
            gap.add(rng.normal(size=(8, 32)) * (rng.random((8, 32)) < 1 / steps), 256)
        assert gap.mean == pytest.approx(steps, rel=0.1)


def test_without_rewards_the_gap_is_all_the_steps():
    gap = RewardGap()
    gap.add(np.zeros((8, 32)), 256)
    assert gap.mean == 256


@pytest.mark.parametrize(
    ("steps", "gap", "horizon"), [(0, 0, 10), (0, 3, 10), (0, 40, 40), (0, 1e6, 1000), (500, 40, 100), (500, 200, 200)]
)
def test_the_horizon_is_the_longer_of_schedule_and_gap(steps, gap, horizon):
    settings = settings_for("Pong-v5", gamma=0.9, final_gamma=0.999, gamma_steps=1000, adaptive_gamma=True)
    assert 1 / (1 - gamma_at(settings, 0, steps, gap)) == pytest.approx(horizon)


@pytest.mark.parametrize("adaptive", [True, False])
def test_a_worker_discounts_by_the_gap_that_it_plays(adaptive, monkeypatch):
    used = []

    def recording(*arguments):
        used.append(gamma_at(*arguments))
        return used[-1]

    monkeypatch.setattr("a3c.optim.schedules.gamma_at", recording)
    discount = {"gamma": 0.1, "final_gamma": 0.999, "gamma_steps": 10**12, "adaptive_gamma": adaptive}
    train("Pong-v5", workers=0, envs_per_worker=2, steps=1500, eval_episodes=1, **discount)
    assert 1 / (1 - used[-1]) == (pytest.approx(45, abs=20) if adaptive else pytest.approx(1 / 0.9))
