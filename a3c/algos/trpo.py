"""Trust region policy optimisation (Schulman et al. 2015, arXiv 1502.05477).

The policy takes the natural gradient step, found by conjugate gradient, and shortens it until it gains without
leaving the trust region.

Where it departs from the paper:
- Advantages come from GAE and are standardised. The critic is a separate network, fitted by minibatches at `lr`.
- An entropy bonus may be added to the objective.
- With `normalize_observations`, the statistics change between steps, which the trust region does not measure.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from a3c.algos import losses
from a3c.algos.base import Algorithm, Metrics, Store
from a3c.algos.diagnostics import explained_variance
from a3c.algos.ppo import minibatches
from a3c.algos.returns import advantages_of, standardized
from a3c.config.schema import Settings
from a3c.envs.spaces import Spaces
from a3c.errors import NotFinite
from a3c.nets.distributions import Distribution
from a3c.nets.flat import network_of
from a3c.nets.policy import Heads, Policy
from a3c.nets.q_networks import QNetworks
from a3c.nets.sb3_policy import SB3Policy
from a3c.rollouts.rollout import Rollout

LINE_SEARCH_SHRINK = 0.8
LINE_SEARCH_TRIES = 10
MatrixProduct = Callable[[Tensor], Tensor]


class TRPOPolicy(Policy):
    """The critic shares no weight with the actor, so fitting it cannot move the policy."""

    def __init__(self, settings: Settings, spaces: Spaces) -> None:
        super().__init__(settings, spaces, critic_outputs=0)
        self.helpers["critic"] = QNetworks(settings, spaces, 1, reads_actions=False)

    def state_values(self, observations: Sequence[Tensor]) -> Tensor:
        """[1, N]"""
        values: Tensor = self.helpers["critic"](observations)
        return values

    def heads(self, observations: Sequence[Tensor], state: Tensor, first: Tensor) -> Heads:
        values = self.state_values([part.flatten(0, 1) for part in observations])
        parameters, _, _ = super().heads(observations, state, first)
        return parameters, values.view(*first.shape, 1), state


class SB3TRPOPolicy(SB3Policy):
    has_own_critic_optimizer = True


class TRPO(Algorithm):
    policy_class = TRPOPolicy
    sb3_policy_class = SB3TRPOPolicy
    policy: TRPOPolicy

    def update(self, rollout: Rollout, store: Store) -> Metrics:
        self._start_input_statistics(rollout, store)
        advantages = advantages_of(rollout, store.gamma, self.settings.tau)
        returns = rollout.values + advantages
        observations = [part.flatten(0, 1) for part in rollout.observations]
        metrics = self._improve_policy(rollout, observations, advantages.flatten())
        store.push()
        metrics["explained_variance"] = explained_variance(rollout.values, returns)
        return metrics | self._fit_critic(observations, returns.flatten(), store)

    def _start_input_statistics(self, rollout: Rollout, store: Store) -> None:
        """The first batch may rescale an input tenfold. After the step, that would magnify it far beyond `max_kl`.

        Before the step it changes next to nothing, as an untrained actor hardly depends on its inputs.
        """
        for statistics, batch in self.policy.input_batches(rollout.observations):
            if statistics.count == 0:
                store.update_statistics(statistics, batch)

    def _improve_policy(self, rollout: Rollout, observations: list[Tensor], advantages: Tensor) -> Metrics:
        settings = self.settings
        weights = [weight for name, weight in self.policy.named_parameters() if not network_of(name)]
        # Every n-th step of each environment. With n at 1, that is all of them.
        rows = torch.arange(len(advantages)).view(rollout.first.shape)[:: settings.sub_sampling_factor].flatten()
        observations = [part[rows] for part in observations]
        advantages = standardized(advantages[rows])
        actions = rollout.actions.flatten(0, 1)[rows]
        old_log_probs = rollout.distribution.log_prob(rollout.actions).flatten()[rows]

        def loss_of(distribution: Distribution) -> Tensor:
            ratios = losses.probability_ratios(distribution.log_prob(actions), old_log_probs)
            return losses.surrogate_loss(ratios, advantages, distribution.entropy(), settings.entropy_coef)

        distribution = self.policy.on_batch(observations)
        old_distribution = self.policy.distribution(distribution.parameters.detach())
        old_loss = loss_of(distribution)
        gradient = flat_gradient(-old_loss, weights)
        if not gradient.isfinite().all():
            raise NotFinite("gradient")
        product = fisher_product(old_distribution.kl(distribution).mean(), weights, settings.damping)
        direction = conjugate_gradient(product, gradient, settings.cg_steps)
        full_step = direction * math.sqrt(2 * settings.max_kl / max(float(direction @ product(direction)), 1e-20))

        old_weights = [weight.detach().clone() for weight in weights]
        steps = full_step.split([weight.numel() for weight in weights])
        fractions = [LINE_SEARCH_SHRINK**tries for tries in range(LINE_SEARCH_TRIES)]
        with torch.no_grad():
            for fraction in [*fractions, 0.0]:  # the last try restores the old weights
                for weight, old_weight, step in zip(weights, old_weights, steps, strict=True):
                    weight.copy_(old_weight + fraction * step.view(weight.shape))
                distribution = self.policy.on_batch(observations)
                kl = old_distribution.kl(distribution).mean().item()
                if kl <= settings.max_kl and loss_of(distribution) < old_loss:
                    break
        return {"policy_loss": old_loss.item(), "entropy": old_distribution.entropy().mean().item(), "divergence": kl}

    def _fit_critic(self, observations: list[Tensor], returns: Tensor, store: Store) -> Metrics:
        for _ in range(self.settings.epochs):
            for rows in minibatches(len(returns), self.settings.batch_size):
                values = self.policy.state_values([part[rows] for part in observations])[0]
                loss = losses.value_loss(values, returns[rows])
                store.apply_gradient(loss, "critic")
                store.pull()
        return {"value_loss": loss.item()}


def flat_gradient(output: Tensor, weights: Sequence[Tensor], create_graph: bool = False) -> Tensor:
    pieces = torch.autograd.grad(output, weights, retain_graph=True, create_graph=create_graph, materialize_grads=True)
    return torch.cat([piece.flatten() for piece in pieces])


def fisher_product(kl: Tensor, weights: Sequence[Tensor], damping: float) -> MatrixProduct:
    """v -> (F + damping) v. F is the Hessian of the policy's mean KL divergence from a frozen copy of itself."""
    kl_gradient = flat_gradient(kl, weights, create_graph=True)
    return lambda vector: flat_gradient(kl_gradient @ vector, weights) + damping * vector


def conjugate_gradient(product: MatrixProduct, target: Tensor, steps: int) -> Tensor:
    """Approach the x for which `product(x)` is `target`."""
    solution = torch.zeros_like(target)
    residual = target
    direction = target
    first_error = error = residual @ residual
    for _ in range(steps):
        if error <= 1e-12 * first_error:
            break
        image = product(direction)
        step_size = error / (direction @ image)
        solution = solution + step_size * direction
        residual = residual - step_size * image
        new_error = residual @ residual
        direction = residual + new_error / error * direction
        error = new_error
    return solution
