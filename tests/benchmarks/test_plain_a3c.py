"""The yardstick of the speed benchmark."""

import pytest
import torch

from benchmarks.plain_a3c import Network
from tests.helpers import built


def test_plain_a3c_acts_with_a_network_of_the_classic_size():
    network, classic = Network(6), built("Pong-v5", preset="classic")[-1]
    logs, _, _ = network(torch.zeros(80, 80, 1), None)
    assert logs.exp().sum().item() == pytest.approx(1)
    assert sum(map(torch.numel, network.parameters())) == sum(map(torch.numel, classic.parameters()))
