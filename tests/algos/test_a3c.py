"""The whole trainer on toys, and its loss against the classic definition."""

from types import SimpleNamespace

import pytest
import torch

from a3c.algos.a3c import A3C, actor_critic_loss
from a3c.models.loading import restore_policy
from a3c.nets.distributions import Categorical
from a3c.rollouts.rollout import Rollout
from a3c.runs import checkpoint
from tests.helpers import built, events, settings_for, train

QUICK = {"hidden_size": 16, "net_arch": 16, "lr": 1e-2, "num_steps": 10}


def last_mean(result):
    return events(result.run, "eval")[-1]["mean"]


@pytest.mark.parametrize(("memory", "workers"), [("lstm", 2), ("gru", 0)])
@pytest.mark.slow
def test_memory_is_learned(memory, workers):
    assert last_mean(train("Recall-v0", memory=memory, workers=workers, steps=30_000, eval_episodes=60, **QUICK)) == 1


def test_the_same_task_fails_without_memory():
    assert last_mean(train("Recall-v0", memory="none", steps=20_000, eval_episodes=100, **QUICK)) < 0.4


@pytest.mark.parametrize("optimizer", ["Adam", "RMSprop", "LrSchedAdam"])
@pytest.mark.slow
def test_every_optimizer_learns(optimizer):
    assert last_mean(train("Answer-v0", optimizer=optimizer, steps=5000, **QUICK)) == 1


@pytest.mark.parametrize(
    ("sees", "does", "distribution"),
    [
        ("discrete", "multidiscrete", "gaussian"),
        ("multidiscrete", "multibinary", "gaussian"),
        ("multibinary", "box", "gaussian"),
        ("vector", "box", "beta"),
        ("image", "discrete", "gaussian"),
        ("nested", "discrete", "gaussian"),
    ],
)
@pytest.mark.slow
def test_every_kind_of_space_is_learned(sees, does, distribution):
    options = QUICK | {"num_steps": 2, "distribution": distribution, "env_kwargs": {"sees": sees, "does": does}}
    assert last_mean(train("Answer-v0", steps=8000, **options)) > 0.75


@pytest.mark.parametrize(
    "discount",
    [{"gamma": 0.8}, {"gamma": 0.7, "final_gamma": 0.8}, {"gamma": 0.1, "final_gamma": 0.8, "gamma_steps": 50}],
)
@pytest.mark.slow
def test_a_time_limit_is_no_ending(discount):
    """A reward of 1 for ever is worth 5 at a discount of 0.8. Counting the limit as an ending would give about 1.4."""
    options = discount | {"max_episode_length": 2, "normalize_rewards": False, "normalize_loss": False}
    options |= {"num_steps": 2, "lr": 0.05}
    result = train("Endless-v0", env_kwargs={"counts": False}, memory="none", steps=20_000, **QUICK | options)
    policy = restore_policy(checkpoint.load(result.last))
    value = policy([torch.zeros(1, 1, 1)], policy.initial_state(1), torch.ones(1, 1, dtype=torch.bool))[1]
    assert value.item() == pytest.approx(5, abs=0.3)


def test_the_classic_loss_is_as_defined():
    settings, _, _, policy = built("Pong-v5", preset="classic", hidden_size=8)
    logits, values = torch.randn(20, 1, 6, requires_grad=True), torch.randn(20, 1, requires_grad=True)
    actions, rewards, final = torch.randint(6, (20, 1, 1)), torch.randn(20, 1).numpy(), torch.randn(1).numpy()
    never = rewards > 99

    expected, gathered = 0, float(final[0])
    for t in reversed(range(20)):
        gathered = 0.99 * gathered + float(rewards[t, 0])
        choice = torch.distributions.Categorical(logits=logits[t, 0])
        error = gathered - values[t, 0]
        expected += -choice.log_prob(actions[t, 0, 0]) * error.detach() + 0.25 * error**2 - 0.01 * choice.entropy()

    class Store:
        gamma = settings.gamma

        def apply_gradient(self, loss):
            self.loss = loss

    store = Store()
    distribution = policy.distribution(logits)
    rollout = Rollout((), None, None, actions, rewards, never, never, 0 * rewards, final, distribution, values)
    A3C(settings, policy, None).update(rollout, store)
    torch.testing.assert_close(*(torch.autograd.grad(loss, (logits, values)) for loss in (store.loss, expected)))
    assert (settings.lr, settings.max_grad_norm, settings.envs_per_worker, settings.num_steps) == (1e-4, 40, 1, 20)


def test_the_log_barrier_raises_an_action_that_the_entropy_has_given_up():
    logits = torch.tensor([[[0.0, 1.0, -40.0]]], requires_grad=True)
    zero = torch.zeros(1, 1)
    rollout = SimpleNamespace(distribution=Categorical(logits, [3]), actions=zero[..., None].long(), values=zero)

    def ascent(**given):
        loss, _ = actor_critic_loss(rollout, zero, zero, 1.0, settings_for("CartPole-v1", **given))
        return -torch.autograd.grad(loss, logits)[0].flatten()

    assert ascent(entropy_coef=1)[2].abs() < 1e-12
    torch.testing.assert_close(
        ascent(entropy_coef=0, log_barrier=2), 2 * (1 / 3 - logits.detach().flatten().softmax(0))
    )
