"""Asynchronous advantage actor-critic (Mnih et al. 2016, arXiv 1602.01783).

Each worker makes one gradient step from its own rollout, on a model that the others change meanwhile.

Where this file departs from the paper (docs/how_a3c_works.md lists the departures of the whole trainer):
- A worker steps a batch of environments, not one.
- Advantages and value targets come from GAE. With `tau` 1 they are the paper's n-step returns.
- A time limit is not a terminal state: the return goes on from the value of the final observation.
- With `normalize_loss`, both errors are measured in units of the advantages' running size. One entropy
  weight then suits games of any reward scale, and the bonus does not take over as the critic gets accurate.
- With `log_barrier`, no action becomes so rare that it is never tried again (Agarwal et al. 2021, arXiv 1908.00261).
- With `action_repeat`, the policy also chooses whether to hold its action, and `repeat_bonus` leans it that way.
"""

from __future__ import annotations

from typing import cast

from torch import Tensor

from a3c.algos import losses
from a3c.algos.base import Algorithm, Metrics, Store
from a3c.algos.diagnostics import explained_variance
from a3c.algos.returns import advantages_of
from a3c.config.schema import Settings
from a3c.nets.distributions import Categorical
from a3c.nets.policy import Policy
from a3c.rollouts.rollout import Rollout

MIN_SCALE = 1e-2  # below this, advantages are noise that should not be magnified


class A3C(Algorithm):
    def update(self, rollout: Rollout, store: Store) -> Metrics:
        loss, metrics = self.loss(rollout, store)
        metrics["gradient_norm"] = store.apply_gradient(loss)
        return metrics

    def loss(self, rollout: Rollout, store: Store) -> tuple[Tensor, Metrics]:
        """What `update` minimises, and figures for the log. A subclass may add to both."""
        advantages = advantages_of(rollout, store.gamma, self.settings.tau)
        returns = rollout.values.detach() + advantages
        scale = running_scale(advantages, self.policy, store) if self.settings.normalize_loss else 1.0
        return actor_critic_loss(rollout, advantages, returns, scale, self.settings)


def actor_critic_loss(
    rollout: Rollout, advantages: Tensor, returns: Tensor, scale: float, settings: Settings
) -> tuple[Tensor, Metrics]:
    """(policy loss + value_coef x value loss) / scale - entropy_coef x entropy, and figures for the log.

    The gradient flows through the rollout's `distribution` and `values`. The advantages and the returns are [T, B].
    """
    policy_loss = losses.policy_gradient_loss(rollout.distribution.log_prob(rollout.actions), advantages)
    value_loss = losses.value_loss(rollout.values, returns)
    entropy = rollout.distribution.entropy().mean()

    loss = (policy_loss + settings.value_coef * value_loss) / scale - settings.entropy_coef * entropy
    metrics = {"policy_loss": policy_loss, "value_loss": value_loss, "entropy": entropy}
    if settings.log_barrier:
        loss = loss - settings.log_barrier * cast(Categorical, rollout.distribution).mean_log_prob().mean()
    if settings.action_repeat > 1:  # an action's last component is 1 to hold it
        metrics["repeat_probability"] = cast(Categorical, rollout.distribution).component_probs(-1)[..., 1].mean()
        loss = loss - settings.repeat_bonus * metrics["repeat_probability"]
    if settings.loss_reduction == "sum":
        loss = loss * len(advantages)  # over time; still the mean over environments
    figures = {name: each.item() for name, each in metrics.items()}
    return loss, figures | {"explained_variance": explained_variance(rollout.values, returns)}


def running_scale(advantages: Tensor, policy: Policy, store: Store) -> float:
    """The root mean square of all workers' recent advantages, these included."""
    statistics = policy.advantage_moments
    store.update_statistics(statistics, advantages.flatten())
    return (statistics.variance + statistics.mean**2).sqrt().item() + MIN_SCALE
