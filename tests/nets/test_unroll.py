"""The tapes' hand-written passes, against the policy's own forward pass and autograd."""

import contextlib

import pytest
import torch

from a3c.nets.fused_unroll import FusedUnroll, fastest_unroll
from a3c.nets.running_stats import batch_moments
from a3c.nets.unroll import Unroll
from tests.helpers import built

STEPS, BATCH = 5, 4
NETWORKS = [
    ("MsPacman-v5", {}),
    ("Freeway-v5", {}),  # an odd height
    ("Pong-v5", {"preset": "large", "hidden_size": 16, "net_arch": 24}),  # kernels that overlap
    # Strides that fit nothing, over a single channel, and no pooled features.
    (
        "Pong-v5",
        {"conv_layers": [[4, 7, 3], [5, 4, 3], [3, 5, 2]], "frame_stack": 1, "color": False, "global_pool": False},
    ),
    ("Pong-v5", {"conv_layers": [[4, 8, 8]]}),
    ("Pong-v5", {"conv_layers": [[4, 16, 16], [4, 8, 2]]}),  # a kernel larger than its input
]


def played(opened, env, given):
    """Every output and gradient of one rollout, by name."""
    settings, _, spaces, policy = built(env, num_steps=STEPS, **given)
    policy.for_training()
    torch.manual_seed(0)
    (part,) = spaces.parts()
    images = torch.randint(0, 256, (STEPS + 1, 1, BATCH, *part.shape), dtype=getattr(torch, part.dtype.__name__))
    for weight in policy.parameters():  # biases start at 0 and gains at 1, which would hide them
        weight.data = torch.randn_like(weight) * (0.3 if weight.dim() == 1 else weight[0].numel() ** -0.5)
    for moments, batch in policy.input_batches([images[0]]):
        moments.merge(*batch_moments(batch))
    first, state = torch.rand(STEPS + 1, 1, BATCH) < 0.3, torch.randn_like(policy.initial_state(BATCH))
    acted, looked = [], []
    with opened(policy, state, settings) as network:
        for t in range(STEPS):
            acted.append(network.step([images[t]], first[t]).parameters)
            looked.append(torch.tensor(network.next_values([images[0][:, :2]], first[0][:, :2], [3, 1])))
        final = torch.tensor(network.next_values([images[-1]], first[-1]))
        logits, values = network.outputs()
    loss = (logits * torch.randn_like(logits)).sum() + (values * torch.randn_like(values)).sum()
    names, weights = zip(*policy.named_parameters(), strict=True)
    gradients = dict(zip(names, torch.autograd.grad(loss, weights), strict=True))
    outputs = {"acted": torch.cat(acted), "looked": torch.cat(looked), "final": final, "state": network.state}
    return outputs | {"logits": logits, "values": values} | gradients


@pytest.mark.parametrize(("env", "given"), NETWORKS)
@pytest.mark.parametrize(("kind", "tolerance"), [("float32", 1e-4), ("bfloat16", 0.2)])
@pytest.mark.slow
def test_tapes_agree_with_autograd(env, given, kind, tolerance):
    plain = played(lambda policy, state, _: contextlib.nullcontext(Unroll(policy, state)), env, given)
    taped = played(lambda *arguments: contextlib.nullcontext(FusedUnroll(*arguments)), env, given | {"precision": kind})
    errors = {name: ((taped[name] - plain[name]).norm() / plain[name].norm()).item() for name in plain}
    assert {name: error for name, error in errors.items() if not error < tolerance} == {}


@pytest.mark.parametrize(
    "env", ["Acrobot-v1", "MountainCar-v0", "MountainCarContinuous-v0", "tests.simulators:Grid-v0"]
)
def test_they_agree_for_vectors_and_grids(env):
    settings, _, _, policy = built(env, net_arch=16)
    assert FusedUnroll.fits(policy, settings)
    plain = played(lambda policy, state, _: contextlib.nullcontext(Unroll(policy, state)), env, {"net_arch": 16})
    torch.testing.assert_close(played(fastest_unroll, env, {"net_arch": 16}), plain, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(
    ("given", "taped"),
    [
        ({}, True),
        ({"preset": "classic"}, False),
        ({"memory": "gru"}, False),
        ({"memory": "none"}, False),
        ({"activation": "tanh"}, False),
        ({"net_arch": [8, 8]}, False),
        ({"conv_layers": []}, False),
        ({"conv_layers": [[4, 4, 4], [4, 1, 2]]}, False),
        ({"normalize_observations": False}, False),
        ({"algo": "acer"}, False),
    ],
)
def test_tapes_serve_only_the_network_that_they_were_written_for(given, taped):
    settings, _, _, policy = built("Pong-v5", **given)
    with fastest_unroll(policy, policy.initial_state(1), settings) as network:
        assert isinstance(network, FusedUnroll) == taped
