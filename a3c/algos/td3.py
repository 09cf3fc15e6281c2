"""Twin delayed DDPG (Fujimoto et al. 2018, arXiv 1802.09477).

With one critic, no target noise and no delay, it is DDPG (Lillicrap et al. 2016, arXiv 1509.02971).

Where it departs from the papers:
- The noise that explores is Gaussian for DDPG too, and has deviation 1 for the first `learning_starts` steps.
- A time limit is no ending. N-step returns, prioritised replay and hindsight are settings.
"""

from __future__ import annotations

import torch
from torch import Tensor

from a3c.algos.contracts import Algorithm, Metrics, Rollout, Store, Task
from a3c.algos.replay import Batch, Replay
from a3c.config.schema import Settings
from a3c.nets.policy import Policy
from a3c.nets.target import Target

NOISE_LIMIT = 0.5


def fit_critics(policy: Policy, batch: Batch, ahead: Tensor, replay: Replay, store: Store) -> Metrics:
    """One step of the critics toward the rewards, plus the discounted values `ahead` [N] of the outcomes."""
    values = policy.ask("critics", batch.observations, batch.actions)  # [K, N]
    errors = batch.rewards + batch.discounts * ahead - values
    loss = 0.5 * (batch.weights * errors.square()).mean()
    store.descend(loss, "critics")
    store.pull()
    replay.report(batch, errors[0])
    return {"value_loss": loss.item(), "mean_value": values.mean().item()}


class TD3(Algorithm):
    def __init__(self, settings: Settings, policy: Policy, task: Task) -> None:
        super().__init__(settings, policy, task)
        self._replay, self._target, self._updates = Replay(settings, task), Target(policy), 0

    @classmethod
    def check(cls, settings: Settings, policy: Policy, task: Task) -> int:
        return Replay.check(settings, task)

    def update(self, rollout: Rollout, store: Store) -> Metrics:
        settings, policy, target = self.settings, self.policy, self._target.policy
        metrics: Metrics = {}
        for batch in self._replay.batches_after(rollout, store.progress):
            noise = (settings.target_noise * torch.randn_like(batch.actions)).clamp(-NOISE_LIMIT, NOISE_LIMIT)
            actions = (target.on_batch(batch.outcomes).mode() + noise).clamp(-1, 1)
            ahead = target.ask("critics", batch.outcomes, actions).amin(0)
            metrics |= fit_critics(policy, batch, ahead, self._replay, store)

            self._updates += 1
            if self._updates % settings.policy_delay == 0:
                loss = -policy.ask("critics", batch.observations, policy.on_batch(batch.observations).mode())[0].mean()
                metrics |= {"gradient_norm": store.descend(loss), "policy_loss": loss.item()}
                store.pull()
                self._target.follow(settings.target_rate)
        return metrics
