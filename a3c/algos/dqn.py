"""Deep Q-learning (Mnih et al. 2015, Nature 518), with four later additions, each a setting.

They are double Q-learning (arXiv 1509.06461), dueling heads (1511.06581), n-step returns and prioritised
replay (1511.05952).

Where it departs from the papers:
- The gradient's norm is clipped, not each error. A clipped error all but ignores rare endings, and values run away.
- A time limit is no ending.
- The target network moves by `target_rate` every `target_update_interval` steps. At 1, that is the paper's copy.
"""

from __future__ import annotations

import torch

from a3c.algos.contracts import Algorithm, Metrics, Rollout, Store, Task
from a3c.algos.replay import Batch, Replay
from a3c.config.schema import Settings
from a3c.nets import precision
from a3c.nets.policy import Policy
from a3c.nets.target import Target


class DQN(Algorithm):
    def __init__(self, settings: Settings, policy: Policy, task: Task) -> None:
        super().__init__(settings, policy, task)
        self._replay, self._target, self._updates = Replay(settings, task), Target(policy), 0
        self._target_every = max(1, round(settings.target_update_interval * settings.updates_per_step))

    @classmethod
    def check(cls, settings: Settings, policy: Policy, task: Task) -> int:
        return Replay.check(settings, task)

    def update(self, rollout: Rollout, store: Store) -> Metrics:
        metrics: Metrics = {}
        for batch in self._replay.batches_after(rollout, store.progress):
            metrics = self._learn(batch, store)
            self._updates += 1
            if self._updates % self._target_every == 0:
                self._target.follow(self.settings.target_rate)
        return metrics

    def _learn(self, batch: Batch, store: Store) -> Metrics:
        with precision.for_training(self.settings):
            values = self.policy.on_batch(batch.observations).parameters.gather(1, batch.actions)[:, 0]
            with torch.no_grad():
                rater = self._target.policy.on_batch(batch.outcomes)
                chooser = self.policy.on_batch(batch.outcomes) if self.settings.double_q else rater
        errors = batch.rewards + batch.discounts * rater.parameters.gather(1, chooser.mode())[:, 0] - values

        loss = 0.5 * (batch.weights * errors.square()).mean()
        norm = store.descend(loss)
        store.pull()
        self._replay.report(batch, errors)
        return {"gradient_norm": norm, "value_loss": loss.item(), "mean_value": values.mean().item()}
