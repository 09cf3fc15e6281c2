"""Simulated cores, the age of gradients, and what makes old gradients cheap."""

import statistics

import pytest
import torch

from a3c import algos
from a3c.config.layers import Layer
from a3c.config.spellings import parse_layer
from a3c.envs.defaults import draft_of
from a3c.errors import UsageError
from a3c.optim import optimizers
from a3c.optim.shared_model import SharedModel
from a3c.runs import checkpoint
from a3c.runtime.counters import SharedCounters
from a3c.runtime.store import SharedStore
from a3c.training.many_workers import for_many_workers
from tests.helpers import built, events, settings_for, train, train_briefly


def ages(result):
    return [event["gradient_age"] for event in events(result.run, "progress") if "gradient_age" in event]


@pytest.mark.parametrize("cores", [1, 2, 5])
@pytest.mark.slow
def test_simulated_gradients_are_one_update_of_each_other_core_old(cores):
    result = train_briefly(simulate_cores=cores, steps=4000)
    assert ages(result)[-1] == pytest.approx(cores - 1, rel=0.02)


@pytest.mark.slow
def test_real_processes_have_the_same_age():
    result = train_briefly("Faulty-v0", workers=4, take_turns=False, steps=8000)
    assert max(ages(result)) > 2  # on a busy machine, the first workers train for a while before the last has started
    assert statistics.median(ages(result)) < 3.2


def test_a_simulation_repeats_exactly():
    first, second = (checkpoint.load(train_briefly(simulate_cores=4, steps=400).last) for _ in range(2))
    torch.testing.assert_close(first.weights, second.weights, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("flags", "message"), [({"workers": 2}, "--workers 0"), ({"algo": "ppo"}, "no meaning for ppo, only for a3c, acer")]
)
def test_what_cannot_be_simulated_is_refused(flags, message):
    with pytest.raises(UsageError, match=message):
        train_briefly(simulate_cores=4, **flags)


def swing_around_a_minimum(cores, predict_weights):
    """Workers in turn descend a noisy parabola. Returns the mean square distance from its minimum, late on."""
    settings, _, spaces, policy = built("CartPole-v1", optimizer="Adam", lr=0.01, net_arch=4, max_grad_norm=1e6)
    settings = type(settings)(**vars(settings) | {"predict_weights": predict_weights})
    model, counters = SharedModel.of(policy, settings), SharedCounters(SharedCounters.cells(cores, 0, 0))
    policies = [algos.create_policy(settings, spaces) for _ in range(cores)]
    stores = [SharedStore(model, each, settings, counters, row) for row, each in enumerate(policies)]
    for store in stores:
        store.pull()
    distances = []
    for turn in range(800):
        store, bias = stores[turn % cores], policies[turn % cores].critic.bias
        store.apply_gradient((bias + 0.01 * torch.randn(1)).square().sum())
        store.pull()
        distances.append(policy.critic.bias.item() ** 2)
    return statistics.fmean(distances[400:])


def test_predicting_the_weights_damps_the_swing_that_late_gradients_cause():
    fresh, late, predicted = (swing_around_a_minimum(*case) for case in [(1, False), (8, False), (8, True)])
    assert late > 30 * fresh and predicted < late / 3


def test_the_horizon_is_what_momentum_adds_up_to():
    settings = settings_for("CartPole-v1", num_steps=8, envs_per_worker=4, reference_batch=128)
    expected = sum(0.9 ** (update / 4) for update in range(1, 8))
    assert optimizers.prediction_horizon(settings, 7) == pytest.approx(expected)


@pytest.mark.parametrize("optimizer", ["Adam", "RMSprop", "Soap"])
def test_four_quarter_batches_move_the_weights_as_far_as_one_whole(optimizer):
    """Each sample's gradient is a small signal under much noise. A quarter of the samples has twice the noise."""
    shapes, moved = {"dense": torch.Size([150, 150])}, []
    for pieces in (1, 4):
        settings = settings_for(
            "CartPole-v1", optimizer=optimizer, num_steps=8 // pieces, envs_per_worker=16, reference_batch=128
        )
        state = {name: torch.zeros(shape) for name, shape in optimizers.state_shapes(settings, shapes).items()}
        stepper, weights = optimizers.create(settings, shapes, state), torch.zeros(22_500)
        for _ in range(200 * pieces):
            stepper.step(weights, 0.02 + pieces**0.5 * torch.randn(22_500), 0.01)
        moved.append(weights)
    assert moved[1].mean().item() == pytest.approx(moved[0].mean().item(), rel=0.25)
    assert moved[1].std().item() == pytest.approx(moved[0].std().item(), rel=0.1)


@pytest.mark.parametrize(
    ("cores", "given", "expected"),
    [
        (2, {"workers": 8}, (False, 16, None)),
        (8, {"workers": 2}, (False, 16, None)),
        (3, {"workers": 3}, (True, 11, 128)),
        (8, {"workers": 8}, (True, 8, 128)),
        (2, {"workers": 32, "take_turns": False}, (True, 4, 128)),
        (2, {"simulate_cores": 16}, (True, 8, 128)),
        (64, {"workers": 64}, (True, 2, 128)),
        (2, {"workers": 2, "cluster": "head:1"}, (True, 16, None)),
        (64, {"workers": 64, "envs_per_worker": 20, "predict_weights": False}, (False, 20, None)),
        (32, {"workers": 32, "preset": "classic"}, (False, 1, None)),
        (32, {"workers": 32, "algo": "ppo"}, (False, 16, None)),
    ],
)
def test_defaults_follow_the_workers_that_run_at_once(cores, given, expected):
    draft = draft_of([Layer("a test", parse_layer({"env": "Breakout-v5", **given}), is_chosen=True)])
    settings = draft.adapted(for_many_workers(draft.merged(), cores, draft.kind.cheap_batch)).checked().settings
    assert (settings.predict_weights, settings.envs_per_worker, settings.reference_batch) == expected


@pytest.mark.parametrize(("env", "fraction"), [("Breakout-v5", 0.5), ("CartPole-v1", 1)])
def test_only_atari_batches_shrink_on_a_few_cores(env, fraction):
    result = train(env, simulate_cores=4, steps=8, eval_episodes=1, max_episode_length=20)
    assert checkpoint.load(result.last).settings.batch_fraction == fraction


@pytest.mark.parametrize("before", [False, True])
def test_a_resumed_run_keeps_its_own_remedy_unless_told_otherwise(before):
    run = train_briefly(simulate_cores=4, predict_weights=before).run
    assert checkpoint.load(train(resume=run, steps=128, simulate_cores=8).last).settings.predict_weights == before
    changed = checkpoint.load(train(resume=run, steps=256, predict_weights=not before).last)
    assert ("velocity" in changed.optimizer) != before
