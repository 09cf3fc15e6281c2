"""Actor-critic with experience replay, for discrete actions (Wang et al. 2017, arXiv 1611.01224).

Each worker learns from its new rollout and then from `replays` old ones of its own. Retrace gives the critic its
targets, truncated importance weights with a correction give the policy its gradient, and that gradient is kept
near an average of past policies.

Where it departs from the paper:
- The number of replays is fixed, not drawn. Each worker averages the weights that it pulls.
- A time limit is not a terminal state: the return goes on from the value that the final observation had when
  it was played.
- With `normalize_loss`, errors are scaled as in A3C.
"""

from __future__ import annotations

import collections
import random
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from a3c.algos import losses
from a3c.algos.a3c import running_scale
from a3c.algos.base import Algorithm, Metrics, Store
from a3c.algos.returns import retrace
from a3c.config.schema import Settings
from a3c.envs.factory import Task
from a3c.envs.spaces import Spaces
from a3c.nets import precision
from a3c.nets.policy import Policy
from a3c.nets.target import TargetNetwork
from a3c.rollouts.rollout import Rollout

MAX_RATIO = 10.0  # the paper's c, at which importance weights are truncated
AVERAGE_POLICY_RATE = 0.01
EPSILON = 1e-6


class ACERPolicy(Policy):
    """The critic gives a Q-value for each action. A state's value is their mean under the policy."""

    def __init__(self, settings: Settings, spaces: Spaces) -> None:
        super().__init__(settings, spaces, critic_outputs=spaces.actions().sizes[0])

    def value(self, parameters: Tensor, values: Tensor) -> Tensor:
        return (parameters.softmax(-1) * values).sum(-1)


class StoredRollout(NamedTuple):
    observations: list[Tensor]  # [T + 1, B, ...], with the one after the last step
    state: Tensor
    first: Tensor  # [T + 1, B]
    actions: Tensor  # [T, B, 1]
    behaviour_probs: Tensor  # [T, B, actions], which the actions were sampled from
    rewards: np.ndarray
    done: np.ndarray
    truncation_values: np.ndarray
    is_idle: Tensor


class ACER(Algorithm):
    policy_class = ACERPolicy

    def __init__(self, settings: Settings, policy: Policy, task: Task) -> None:
        super().__init__(settings, policy, task)
        steps = settings.num_steps * settings.envs_per_worker * settings.worker_count  # in a rollout of each worker
        capacity = max(1, settings.buffer_size // steps)
        self._rollouts: collections.deque[StoredRollout] = collections.deque(maxlen=capacity)
        self._min_rollouts = min(settings.learning_starts / steps, capacity)
        self._average = TargetNetwork(policy)
        self._random = random.Random(torch.initial_seed())

    @classmethod
    def check(cls, settings: Settings, policy: Policy, task: Task) -> int:
        step_bytes = sum(part.bytes for part in task.spaces.parts()) + 4 * task.spaces.actions().sizes[0] + 32
        return settings.buffer_size * step_bytes * (settings.num_steps + 1) // settings.num_steps

    def update(self, rollout: Rollout, store: Store) -> Metrics:
        parts = zip(rollout.observations, rollout.next_observations, strict=True)
        new = StoredRollout(
            observations=[torch.cat((part, next_part[-1:])) for part, next_part in parts],
            state=rollout.state,
            first=torch.cat((rollout.first, torch.from_numpy(rollout.done[-1:]))),
            actions=rollout.actions,
            behaviour_probs=rollout.distribution.parameters.detach().softmax(-1),
            rewards=rollout.rewards,
            done=rollout.done,
            truncation_values=rollout.truncation_values,
            is_idle=torch.tensor(rollout.is_idle),
        )
        metrics = self._learn(new, store)
        self._rollouts.append(new)
        if len(self._rollouts) >= self._min_rollouts:
            for _ in range(self.settings.replays):
                self._learn(self._random.choice(self._rollouts), store)
        return metrics

    def _learn(self, rollout: StoredRollout, store: Store) -> Metrics:
        settings = self.settings
        with precision.for_training(settings):
            logits, all_q_values, _ = self.policy.heads(rollout.observations, rollout.state, rollout.first)
            average_logits, _, _ = self._average.policy.heads(rollout.observations, rollout.state, rollout.first)
            average_probs = average_logits[:-1].softmax(-1)
        values = self.policy.value(logits, all_q_values).detach()
        probs = logits[:-1].softmax(-1)
        q_values = all_q_values[:-1].gather(-1, rollout.actions)[..., 0]

        with torch.no_grad():
            ratios = (probs / (rollout.behaviour_probs + EPSILON)).gather(-1, rollout.actions)[..., 0]
            arrays = (q_values.detach().numpy(), values.numpy(), ratios.numpy())
            targets = torch.from_numpy(
                retrace(rollout.rewards, *arrays, rollout.done, rollout.truncation_values, settings.gamma)
            )
            targets = torch.where(rollout.is_idle, q_values, targets)
            advantages = targets - values[:-1]
            all_advantages = (all_q_values - values[..., None])[:-1]
            scale = running_scale(advantages, self.policy, store) if settings.normalize_loss else 1.0
            gradient = policy_gradient(
                probs, rollout.behaviour_probs, rollout.actions, advantages[..., None], all_advantages
            )
            gradient = within_trust_region(gradient / scale, probs, average_probs, settings.max_kl)

        value_loss = losses.value_loss(q_values, targets)
        entropy = self.policy.distribution(logits[:-1]).entropy().mean()
        surrogate = (probs * gradient).sum(-1).mean()  # it has that gradient
        loss = settings.value_coef * value_loss / scale - surrogate - settings.entropy_coef * entropy
        gradient_norm = store.apply_gradient(loss)
        store.pull()
        self._average.polyak_update(AVERAGE_POLICY_RATE)
        return {"gradient_norm": gradient_norm, "value_loss": value_loss.item(), "entropy": entropy.item()}


def policy_gradient(
    probs: Tensor, behaviour_probs: Tensor, actions: Tensor, advantages: Tensor, all_advantages: Tensor
) -> Tensor:
    """The paper's equation 9, as a gradient with respect to `probs` [..., actions].

    `advantages` [..., 1] are Retrace's, of the `actions` taken, and `all_advantages` the critic's, of every action.
    What truncation removes from the first is made up by an expectation over the second.
    """
    ratios = probs / (behaviour_probs + EPSILON)
    correction = (1 - MAX_RATIO / (ratios + EPSILON)).clamp(min=0) * all_advantages
    sampled = ratios.gather(-1, actions).clamp(max=MAX_RATIO) * advantages / (probs.gather(-1, actions) + EPSILON)
    return correction.scatter_add(-1, actions, sampled)


def within_trust_region(gradient: Tensor, probs: Tensor, average_probs: Tensor, max_kl: float) -> Tensor:
    """The nearest gradient along which the KL from the average policy grows by at most `max_kl` (equation 12)."""
    kl_gradient = -average_probs / (probs + EPSILON)
    growth = (kl_gradient * gradient).sum(-1, keepdim=True)
    excess = (growth - max_kl) / (kl_gradient.square().sum(-1, keepdim=True) + EPSILON)
    return gradient - excess.clamp(min=0) * kl_gradient
