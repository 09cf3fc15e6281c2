"""Generative adversarial imitation (Ho and Ermon 2016, arXiv 1606.03476).

A discriminator learns to tell demonstrated steps from the policy's own, and the policy is paid for fooling it. The
environment's rewards are replaced unread.

Where it departs from the paper:
- The policy is trained by PPO, not TRPO.
- The pay, -log(1 - D), is multiplied by 1 - gamma, which keeps values near 1.
"""

from __future__ import annotations

import dataclasses
from pathlib import Path

import torch
import torch.nn.functional as F

from a3c.algos.contracts import Algorithm, Metrics, Rollout, Store, Task
from a3c.algos.ppo import PPO, minibatches
from a3c.config.schema import Settings
from a3c.envs import demonstrations
from a3c.envs.demonstrations import Demonstrations
from a3c.errors import UsageError
from a3c.nets.policy import Policy


def _read(settings: Settings, task: Task) -> Demonstrations:
    if settings.demonstrations is None:
        raise UsageError("gail needs --demonstrations FILE. Write one with: python -m a3c.play --record FILE")
    return demonstrations.read(Path(settings.demonstrations), settings.env, task.spaces)


class GAIL(Algorithm):
    def __init__(self, settings: Settings, policy: Policy, task: Task) -> None:
        super().__init__(settings, policy, task)
        shown = _read(settings, task)
        self._observations = [torch.from_numpy(part) for part in shown.observations]
        self._actions, self._ppo = torch.from_numpy(shown.actions), PPO(settings, policy, task)

    @classmethod
    def check(cls, settings: Settings, policy: Policy, task: Task) -> int:
        shown = _read(settings, task)
        return sum(array.nbytes for array in (shown.actions, *shown.observations))

    def update(self, rollout: Rollout, store: Store) -> Metrics:
        settings, policy = self.settings, self.policy
        observations, actions = [part.flatten(0, 1) for part in rollout.observations], rollout.actions.flatten(0, 1)
        for rows in minibatches(len(actions), settings.batch_size):
            picks = torch.randint(len(self._actions), (len(rows),))
            shown = policy.ask("discriminator", [part[picks] for part in self._observations], self._actions[picks])
            own = policy.ask("discriminator", [part[rows] for part in observations], actions[rows])
            loss = F.softplus(-shown).mean() + F.softplus(own).mean()  # cross-entropy, of logits for "demonstrated"
            store.descend(loss, "discriminator")
            store.pull()

        with torch.no_grad():
            pay = F.softplus(policy.ask("discriminator", observations, actions)).view(rollout.first.shape)
        paid = dataclasses.replace(rollout, rewards=pay.numpy() * max(1 - settings.gamma, 1e-3))
        return self._ppo.update(paid, store) | {"discriminator_loss": loss.item()}
