"""A3C as it is usually written: one `gymnasium.make` environment a worker, the classic network, torch's Adam."""

from __future__ import annotations

from typing import Any

import ale_py
import cv2
import gymnasium
import torch
import torch.multiprocessing
import torch.nn.functional as F
from torch import Tensor, nn

from a3c.envs.atari.frames import ClassicFrames
from a3c.envs.defaults import resolve
from a3c.nets.encoders import ClassicEncoder

gymnasium.register_envs(ale_py)


class Network(nn.Module):
    def __init__(self, actions: int) -> None:
        super().__init__()
        self.encoder, self.lstm = ClassicEncoder((80, 80, 1)), nn.LSTMCell(1024, 512)
        self.actor, self.critic = nn.Linear(512, actions), nn.Linear(512, 1)

    def forward(self, frame: Tensor, state: tuple[Tensor, ...] | None) -> tuple[Tensor, Tensor, tuple[Tensor, ...]]:
        state = self.lstm(self.encoder(frame[None]), state)
        return F.log_softmax(self.actor(state[0])[0], 0), self.critic(state[0])[0, 0], state


def _work(rank: int, game: str, shared: Network, optimizer: torch.optim.Adam, counts: Any) -> None:
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    env = gymnasium.make(f"ALE/{game}-v5")
    env.reset(seed=rank)
    frames = ClassicFrames(env.unwrapped.ale, resolve({"env": game, "preset": "classic"}).crop)
    network, state, frame = Network(env.action_space.n), None, torch.from_numpy(frames.observe(True))
    while True:
        network.load_state_dict(shared.state_dict())
        taken, done = [], False
        while len(taken) < 20 and not done:
            logs, value, state = network(frame, state)
            action = int(logs.exp().multinomial(1))
            _, reward, terminated, truncated, _ = env.step(action)
            if done := terminated or truncated:
                env.reset()
            frame = torch.from_numpy(frames.observe(done))
            taken.append((logs, action, value, max(-1, min(1, reward))))
        with torch.no_grad():
            gathered, loss = 0 if done else network(frame, state)[1], torch.zeros(())
        for logs, action, value, reward in reversed(taken):
            gathered = reward + 0.99 * gathered
            error = gathered - value
            loss = loss - logs[action] * error.detach() + 0.25 * error**2 + 0.01 * (logs.exp() * logs).sum()
        network.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 40)
        for ours, theirs in zip(network.parameters(), shared.parameters(), strict=True):
            theirs.grad = ours.grad
        optimizer.step()
        state = None if done else tuple(part.detach() for part in state)
        counts[rank] += len(taken)


def train(game: str, counts: Any) -> None:
    """For ever, with a worker for each of the shared step counts."""
    shared = Network(gymnasium.make(f"ALE/{game}-v5").action_space.n).share_memory()
    optimizer = torch.optim.Adam(shared.parameters(), 1e-4)
    for weight in shared.parameters():
        state = {"step": torch.zeros(()), "exp_avg": torch.zeros_like(weight), "exp_avg_sq": torch.zeros_like(weight)}
        optimizer.state[weight] = {name: tensor.share_memory_() for name, tensor in state.items()}
    torch.multiprocessing.spawn(_work, (game, shared, optimizer, counts), len(counts))
