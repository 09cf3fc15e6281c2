import numpy as np
import pytest

from a3c.algos.returns import generalized_advantages


def naive(rewards, values, done, truncation_values, next_value, gamma, tau):
    """One column, as the paper first defines it: a weighted mean of the n-step advantages."""
    advantages = []
    for start in range(len(rewards)):
        n_step, gathered = [], 0.0
        for t in range(start, len(rewards)):
            gathered += gamma ** (t - start) * rewards[t]
            after = truncation_values[t] if done[t] else [*values, next_value][t + 1]
            n_step.append(gathered + gamma ** (t - start + 1) * after - values[start])
            if done[t]:
                break
        weights = [(1 - tau) * tau**n for n in range(len(n_step) - 1)] + [tau ** (len(n_step) - 1)]
        advantages.append(np.dot(weights, n_step))
    return advantages


@pytest.mark.parametrize("tau", [0, 0.8, 1])
@pytest.mark.parametrize("steps", [1, 9])
def test_gae_matches_its_definition(tau, steps):
    rng = np.random.default_rng(0)
    rewards, values, cut = rng.normal(size=(3, steps, 20))
    done, final = rng.random((steps, 20)) < 0.25, rng.normal(size=20)
    cut *= done & (rng.random((steps, 20)) < 0.5)
    got = generalized_advantages(rewards, values, done, cut, final, 0.9, tau)
    for b in range(20):
        assert got[:, b] == pytest.approx(naive(rewards[:, b], values[:, b], done[:, b], cut[:, b], final[b], 0.9, tau))
