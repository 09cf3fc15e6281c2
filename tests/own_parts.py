"""An encoder and an algorithm as users write them, and some as they get them wrong."""

import torch
from torch import nn

from a3c.algos.a3c import A3C
from a3c.algos.base import Algorithm
from a3c.algos.ppo import PPO
from a3c.nets.policy import Policy


class Dense(nn.Module):
    def __init__(self, observation_space, width=16):
        super().__init__()
        self.layer = nn.Linear(observation_space.shape[0], width)

    def forward(self, x):
        return self.layer(x).tanh()


class Convolutional(nn.Module):
    """With a view after a convolution, a frozen layer, dropout, and a buffer of indices."""

    def __init__(self, observation_space):
        super().__init__()
        self.scale = float(observation_space.high.max())
        self.frozen = nn.Conv2d(3, 3, 1).requires_grad_(False)
        nn.init.constant_(self.frozen.weight, 0.25)
        self.convolution = nn.Conv2d(3, 4, 4, 4)
        self.dropout = nn.Dropout(0.1)
        self.register_buffer("order", torch.arange(36).flip(0))

    def forward(self, x):
        x = self.convolution(self.frozen(x.permute(0, 3, 1, 2).contiguous() / self.scale)).relu()
        return self.dropout(x.view(len(x), -1)[:, self.order])


class Spy(nn.Module):
    def __init__(self, observation_space):
        super().__init__()
        self.space = observation_space

    def forward(self, x):
        self.seen = x
        return torch.ones(len(x["count"]), 2)


class Normed(Dense):
    def __init__(self, observation_space):
        super().__init__(observation_space)
        self.norm = nn.BatchNorm1d(16)


class Unflattened(Dense):
    def forward(self, x):
        return super().forward(x)[:, None]


class PolicyWithHead(Policy):
    def __init__(self, settings, spaces):
        super().__init__(settings, spaces)
        self.head = nn.Linear(self.feature_size, 1)


class Predicting(A3C):
    """Its extra head learns to say `target`."""

    policy_class = PolicyWithHead

    def __init__(self, settings, policy, task, target=1.0):
        super().__init__(settings, policy, task)
        self.target = target

    def loss(self, rollout, store):
        loss, metrics = super().loss(rollout, store)
        predictions = self.policy.head(self.policy.features(rollout.observations))
        error = (predictions - self.target).square().mean()
        return loss + error, metrics | {"prediction": predictions.mean().item()}


class MyPPO(PPO):
    pass


class Unfinished(Algorithm):
    pass


class Same(A3C):
    pass


class Projected(Dense):
    def __init__(self, observation_space):
        super().__init__(observation_space)
        self.projection = torch.randn(4, 4)

    def forward(self, x):
        return super().forward(x @ self.projection)


class Listed(Dense):
    def __init__(self, observation_space):
        super().__init__(observation_space)
        self.more = [nn.Linear(16, 16)]


class Frozen(Dense):
    def __init__(self, observation_space):
        super().__init__(observation_space)
        self.frozen = nn.Linear(4, 4).requires_grad_(False)
        nn.init.constant_(self.frozen.weight, 0.25)
        self.constant = torch.ones(4)

    def forward(self, x):
        return super().forward(self.frozen(x) * self.constant)
