import numpy as np
import pytest
import torch
from scipy import special, stats

from a3c.nets.distributions import Beta, Categorical, Gaussian

DRAWS = 20_000


@pytest.mark.parametrize("temperature", [1, 0.5])
def test_categorical_draws_have_the_softmax_frequencies(temperature):
    logits = torch.tensor([0.0, 1, -1, 0.5, 0])
    actions = Categorical(logits.expand(DRAWS, 5), [3, 2]).sample(np.random.default_rng(0), temperature)
    for column, part in zip(actions.T, logits.split([3, 2]), strict=True):
        assert np.bincount(column) / DRAWS == pytest.approx(special.softmax(part.numpy() / temperature), abs=0.015)


def test_categorical_components_add_up():
    distribution = Categorical(torch.tensor([0.0, 1, -1, 0.5, 0]), [3, 2])
    first, second = special.softmax([0, 1, -1]), special.softmax([0.5, 0])
    assert distribution.log_probability(torch.tensor([2, 0])) == pytest.approx(np.log(first[2] * second[0]))
    assert distribution.entropy() == pytest.approx(stats.entropy(np.outer(first, second).ravel()))
    assert distribution.sample(np.random.default_rng(0), 0).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("kind", "reference"),
    [
        (Gaussian, stats.norm(0.3, np.exp(-1))),
        (Beta, stats.beta(1 + np.log1p(np.exp(0.3)), 1 + np.log1p(np.exp(-1)), loc=-1, scale=2)),
    ],
)
def test_continuous_distributions_match_scipy(kind, reference):
    parameters, rng = torch.tensor([0.3, -1]), np.random.default_rng(0)
    assert kind(parameters).log_probability(torch.tensor([0.6])) == pytest.approx(reference.logpdf(0.6), abs=1e-5)
    assert kind(parameters).entropy() == pytest.approx(reference.entropy(), abs=1e-5)
    assert stats.kstest(kind(parameters.expand(DRAWS, 2)).sample(rng)[:, 0], reference.cdf).statistic < 0.015
    grid = np.linspace(-1, 1, 2001)
    assert kind(parameters).sample(rng, 0)[0] == pytest.approx(grid[reference.pdf(grid).argmax()], abs=2e-3)
