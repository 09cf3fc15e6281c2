import copy
import multiprocessing

import pytest
import torch
import torch.multiprocessing

from a3c.errors import NotFinite
from a3c.nets.flat import views
from a3c.nets.policy import Policy
from a3c.optim import optimizers, schedules, soap
from a3c.optim.shared_model import SharedModel
from a3c.runtime.counters import SharedCounters
from a3c.runtime.store import SharedStore
from tests.helpers import built, settings_for

TINY = {"env_kwargs": {"sees": "nested"}, "hidden_size": 4, "net_arch": 4, "max_grad_norm": 2}
REFERENCES = {
    "Adam": lambda weights, amsgrad: torch.optim.Adam(weights, 0.01, amsgrad=amsgrad),
    "LrSchedAdam": lambda weights, amsgrad: torch.optim.Adam(weights, 0.01, amsgrad=amsgrad),
    "RMSprop": lambda weights, amsgrad: torch.optim.RMSprop(weights, 0.01, eps=1e-5),
}


def noisy_loss(policy, step):
    generator = torch.Generator().manual_seed(step)
    size = 10.0 ** -(step % 3)  # some gradients are clipped, and some are not
    return size * sum((p * torch.randn(p.shape, generator=generator)).sum() for p in policy.parameters())


def take_steps(model, settings, spaces, steps):
    policy = Policy(settings, spaces)
    store = SharedStore(model, policy, settings, SharedCounters(SharedCounters.cells(1, 0, 0)))
    for step in steps:
        store.progress = step / 12
        store.pull()
        store.apply_gradient(noisy_loss(policy, step))


@pytest.mark.parametrize(
    ("name", "amsgrad"), [("Adam", False), ("Adam", True), ("RMSprop", False), ("LrSchedAdam", False)]
)
def test_matches_torch_step_for_step(name, amsgrad):
    settings, _, spaces, policy = built("Answer-v0", optimizer=name, amsgrad=amsgrad, lr=0.01, **TINY)
    twin = copy.deepcopy(policy)
    model, reference = SharedModel.of(policy, settings), REFERENCES[name](twin.parameters(), amsgrad)
    for step in range(12):
        take_steps(model, settings, spaces, [step])
        reference.param_groups[0]["lr"] = 0.01 * (min(1, (12 - step) / 6) if name == "LrSchedAdam" else 1)
        reference.zero_grad()
        noisy_loss(twin, step).backward()
        torch.nn.utils.clip_grad_norm_(twin.parameters(), 2)
        reference.step()
        torch.testing.assert_close(model.named()[0], dict(twin.named_parameters()))


def test_weight_decay_matches_adamw_and_spares_biases_and_gains():
    settings, _, spaces, policy = built("Answer-v0", optimizer="Adam", weight_decay=0.5, lr=0.01, **TINY)
    twin = copy.deepcopy(policy)
    groups = [{"params": [each], "weight_decay": 0.5 if each.dim() > 1 else 0} for each in twin.parameters()]
    model, reference = SharedModel.of(policy, settings), torch.optim.AdamW(groups, 0.01)
    take_steps(model, settings, spaces, range(6))
    for step in range(6):
        reference.zero_grad()
        noisy_loss(twin, step).backward()
        torch.nn.utils.clip_grad_norm_(twin.parameters(), 2)
        reference.step()
    torch.testing.assert_close(model.named()[0], dict(twin.named_parameters()))


def test_only_convolutions_take_the_scaled_learning_rate():
    changes = []
    for scale in (1, 4):
        settings, _, spaces, policy = built("Pong-v5", conv_lr_scale=scale, hidden_size=4, net_arch=4)
        before = {name: weight.detach().clone() for name, weight in policy.named_parameters()}
        model = SharedModel.of(policy, settings)
        take_steps(model, settings, spaces, range(3))
        changes.append({name: weight - before[name] for name, weight in model.named()[0].items()})
    expected = {name: change * (4 if "convolutions" in name else 1) for name, change in changes[0].items()}
    torch.testing.assert_close(changes[1], expected, atol=1e-6, rtol=1e-3)


def first_steps_of_each(jobs):
    torch.set_num_threads(1)
    for job in jobs:
        take_steps(*job, range(3))


@pytest.mark.slow
def test_moments_are_shared_across_processes_unless_asked_not_to():
    """Three steps there and three here must equal six here, which they do only if the moments travel."""
    jobs, alone = [], []
    for options in (
        {"optimizer": "Adam", "amsgrad": True},
        {"optimizer": "RMSprop"},
        {"optimizer": "LrSchedAdam"},
        {"optimizer": "Soap"},
        {"optimizer": "Adam", "shared_optimizer": False},
    ):
        settings, _, spaces, policy = built("Answer-v0", lr=0.01, **TINY, **options)
        alone.append(SharedModel.of(copy.deepcopy(policy), settings))
        jobs.append((SharedModel.of(policy, settings), settings, spaces))
    other = multiprocessing.get_context("spawn").Process(target=first_steps_of_each, args=(jobs,))
    other.start()
    other.join()
    assert other.exitcode == 0
    for (model, settings, spaces), reference in zip(jobs, alone, strict=True):
        assert model.named()[2]["step"] == (3 if settings.shared_optimizer else 0)
        take_steps(model, settings, spaces, range(3, 6))
        take_steps(reference, settings, spaces, range(6))
        assert torch.allclose(model.weights, reference.weights, atol=1e-5) == settings.shared_optimizer


def test_a_gradient_that_is_not_finite_changes_nothing():
    settings, _, spaces, policy = built("Answer-v0", **TINY)
    model, private = SharedModel.of(policy, settings), Policy(settings, spaces)
    before, store = (
        model.weights.clone(),
        SharedStore(model, private, settings, SharedCounters(SharedCounters.cells(1, 0, 0))),
    )
    store.pull()
    with pytest.raises(NotFinite, match="gradient"):
        store.apply_gradient(private.actor.bias.abs().sqrt().sum())  # a finite loss, whose slope at 0 is not
    with pytest.raises(NotFinite, match="statistic"):
        store.update_statistics(private.return_moments, torch.tensor([1e30, -1e30]))
    assert torch.equal(model.weights, before) and not model.optimizer_state.any() and model.statistics.isfinite().all()


def test_schedules_never_reach_zero():
    linear, held = settings_for("CartPole-v1", lr="lin_1e-3"), settings_for("CartPole-v1", lr=1e-3, optimizer="Soap")
    assert [schedules.learning_rate_at(linear, at) for at in (0, 0.75, 1.5)] == pytest.approx([1e-3, 2.5e-4, 1e-6])
    assert [schedules.learning_rate_at(held, at) for at in (0.5, 0.75, 1)] == pytest.approx([1e-3, 5e-4, 1e-6])


@pytest.mark.parametrize(("longest", "momentum"), [(300, 0.9), (6, 0.7)])
def test_soap_matches_adam_under_an_explicit_kronecker_rotation(monkeypatch, longest, momentum):
    monkeypatch.setattr(soap, "MAX_SIDE", longest)
    shapes = {"conv": torch.Size([3, 2, 2, 2]), "dense": torch.Size([4, 12]), "tall": torch.Size([7, 5])}
    shapes["bias"] = torch.Size([2])
    sides = {"conv": [3, 8], "dense": [4, 12] if longest == 300 else [4, 4, 3], "tall": [7, 5]}
    settings = settings_for("CartPole-v1", optimizer="Soap", momentum=momentum)
    state = {name: torch.zeros(shape) for name, shape in optimizers.state_shapes(settings, shapes).items()}
    optimizer, weights = optimizers.create(settings, shapes, state), torch.zeros(109)
    average, square = torch.zeros(2, 109)
    for step in range(1, 45):
        gradient, before = torch.randn(109), weights.clone()
        optimizer.step(weights, gradient.clone(), 0.1)

        blocks, now = [], "second." * int(state["version"] // 2 % 2)
        for name, sizes in sides.items():
            blocks.append(torch.ones(1, 1))
            for axis, size in enumerate(sizes):
                blocks[-1] = torch.kron(
                    blocks[-1], state.get(f"{now}basis.{name}.{axis}", torch.eye(size)).contiguous()
                )
        basis = torch.block_diag(*blocks, torch.eye(2))
        average = momentum * average + (1 - momentum) * gradient  # kept unrotated here
        square = 0.99 * square + 0.01 * (basis.T @ gradient) ** 2
        direction = basis.T @ average / (1 - momentum**step) / ((square / (1 - 0.99**step)).sqrt() + 1e-8)
        expected = -0.1 * min(1, step / 20) * basis @ direction.clamp(-1, 1)
        if step > 1:  # the first gradient is zero in most of its own eigenbasis, and rounding decides the signs
            torch.testing.assert_close(weights - before, expected, atol=1e-4, rtol=1e-3)
        if step == 1:
            rows = views(gradient, shapes)["tall"]
            torch.testing.assert_close(state["covariance.tall.1"], 0.05 * rows.T @ rows)
        if step == 41:
            diagonal = state[f"{now}basis.tall.1"].T @ state["covariance.tall.1"] @ state[f"{now}basis.tall.1"]
            torch.testing.assert_close(diagonal, diagonal.diag().diag(), atol=1e-4, rtol=0)
