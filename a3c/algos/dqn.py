"""Deep Q-learning (Mnih et al. 2015, Nature 518), with four later additions, each a setting.

They are double Q-learning (arXiv 1509.06461), dueling heads (1511.06581), n-step returns and prioritised
replay (1511.05952).

Where it departs from the papers:
- The gradient's norm is clipped, not each error. A clipped error all but ignores rare terminal states, and
  values run away. `huber_loss` clips the errors too.
- A time limit is not a terminal state.
- Epsilon falls over a fraction of the budget or, in a run without one, of `schedule_steps`.
- The target network moves by `target_rate` every `target_update_interval` steps. At 1, that is the paper's copy.
"""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor

from a3c.algos import losses
from a3c.algos.base import Metrics, Store
from a3c.algos.off_policy import OffPolicyAlgorithm
from a3c.config.schema import Settings
from a3c.envs.spaces import Spaces
from a3c.nets import precision
from a3c.nets.distributions import Distribution, EpsilonGreedy
from a3c.nets.policy import Heads, Policy
from a3c.replay.buffer import Batch


class DQNPolicy(Policy):
    """The actor head gives Q-values or, with `dueling`, their advantages over the critic head's state value."""

    def __init__(self, settings: Settings, spaces: Spaces) -> None:
        super().__init__(settings, spaces, critic_outputs=int(settings.dueling))
        self._settings = settings
        self._epsilon = settings.exploration_final_eps

    def heads(self, observations: Sequence[Tensor], state: Tensor, first: Tensor) -> Heads:
        q_values, values, state = super().heads(observations, state, first)
        if self._settings.dueling:
            q_values = q_values - q_values.mean(-1, keepdim=True) + values
        return q_values, values, state

    def distribution(self, parameters: Tensor) -> Distribution:
        return EpsilonGreedy(parameters, self._epsilon)

    def value(self, parameters: Tensor, values: Tensor) -> Tensor:
        return parameters.amax(-1)

    def explore(self, progress: float, warming_up: bool) -> None:
        span = self._settings.exploration_fraction
        final = self._settings.exploration_final_eps
        self._epsilon = 1 - (1 - final) * progress / span if progress < span else final


class DQN(OffPolicyAlgorithm):
    policy_class = DQNPolicy

    def learn(self, batch: Batch, store: Store) -> Metrics:
        settings = self.settings
        with precision.for_training(settings):
            q_values = self.policy.on_batch(batch.observations).parameters.gather(1, batch.actions)[:, 0]
            with torch.no_grad():
                next_values = self._next_values(batch.next_observations)
        metrics = self.fit_q_values(q_values[None], next_values, batch, store, network="")

        if self.updates % max(1, round(settings.target_update_interval * settings.updates_per_step)) == 0:
            self.target.polyak_update(settings.target_rate)
        return metrics

    def td_loss(self, errors: Tensor, weights: Tensor) -> Tensor:
        return (losses.huber_loss if self.settings.huber_loss else losses.td_loss)(errors, weights)

    def _next_values(self, observations: Sequence[Tensor]) -> Tensor:
        target_q_values: Tensor = self.target.policy.on_batch(observations).parameters
        if not self.settings.double_q:
            return target_q_values.amax(-1)
        return losses.double_q_values(target_q_values, self.policy.on_batch(observations).parameters)
