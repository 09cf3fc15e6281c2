"""Soft actor-critic, with a learned temperature (Haarnoja et al. 2018, arXiv 1812.05905).

Where it departs from the paper:
- The temperature's logarithm is what is learned.
- A time limit is no ending. N-step returns, prioritised replay and hindsight are settings; an n-step return counts
  only the entropy at its end.
"""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor

from a3c.algos.contracts import Algorithm, Metrics, Rollout, Store, Task
from a3c.algos.replay import Batch, Replay
from a3c.algos.td3 import fit_critics
from a3c.config.schema import Settings
from a3c.nets.distributions import Squashed
from a3c.nets.policy import Policy
from a3c.nets.target import Target


class SAC(Algorithm):
    def __init__(self, settings: Settings, policy: Policy, task: Task) -> None:
        super().__init__(settings, policy, task)
        self._replay, self._target = Replay(settings, task), Target(policy)
        usual = -len(task.spaces.actions().sizes)
        self._target_entropy = usual if settings.target_entropy is None else settings.target_entropy

    @classmethod
    def check(cls, settings: Settings, policy: Policy, task: Task) -> int:
        return Replay.check(settings, task)

    def update(self, rollout: Rollout, store: Store) -> Metrics:
        metrics: Metrics = {}
        for batch in self._replay.batches_after(rollout, store.progress):
            metrics = self._learn(batch, store)
        return metrics

    def _draw(self, observations: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        distribution = self.policy.on_batch(observations)
        assert isinstance(distribution, Squashed)
        return distribution.draw()

    def _learn(self, batch: Batch, store: Store) -> Metrics:
        policy = self.policy
        log_temperature = policy.ask("log_temperature", batch.observations)[0]
        temperature = log_temperature.detach().exp()
        with torch.no_grad():
            actions, logs = self._draw(batch.outcomes)
            ahead = self._target.policy.ask("critics", batch.outcomes, actions).amin(0) - temperature * logs
        metrics = fit_critics(policy, batch, ahead, self._replay, store)

        actions, logs = self._draw(batch.observations)
        loss = (temperature * logs - policy.ask("critics", batch.observations, actions).amin(0)).mean()
        metrics |= {"gradient_norm": store.descend(loss), "policy_loss": loss.item()}

        entropy = -logs.detach()
        store.descend((log_temperature * (entropy - self._target_entropy)).mean(), "log_temperature")
        store.pull()
        self._target.follow(self.settings.target_rate)
        return metrics | {"entropy": entropy.mean().item(), "temperature": temperature.mean().item()}
