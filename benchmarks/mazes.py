"""How many mazes a Ms. Pac-Man agent clears in each of 30 games. The default is the shipped agent."""

from __future__ import annotations

import argparse
import statistics
from typing import cast

import torch

import a3c
from a3c.envs.atari.game import AtariGame
from a3c.models.catalogue import shipped_agents

GAMES = 30
PELLETS_EATEN = 119  # the byte of the console's memory that counts them. It starts again from 0 in each maze.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default=shipped_agents()["MsPacman-v5"])
    torch.set_num_threads(1)
    agent = a3c.load(parser.parse_args().model, seed=0)
    env = agent.make_env()
    ale = cast(AtariGame, env.unwrapped).ale
    scores, mazes = [], []
    for seed in range(GAMES):
        observation, _ = env.reset(seed=seed)
        agent.reset()
        score, cleared, eaten, is_over = 0.0, 0, 0, False
        while not is_over:
            observation, reward, terminated, truncated, info = env.step(agent.act(observation))
            if info.get("life_lost"):
                agent.reset()  # as in training and in a3c.play
            is_over = terminated or truncated
            score += float(reward)
            before, eaten = eaten, int(ale.getRAM()[PELLETS_EATEN])
            cleared += eaten < before and not is_over
        scores.append(score)
        mazes.append(cleared)
    print(f"Mazes cleared: {mazes}")
    print(f"{sum(map(bool, mazes))} of {GAMES} games clear a maze. The mean score is {statistics.fmean(scores):,.0f}.")


if __name__ == "__main__":
    main()
