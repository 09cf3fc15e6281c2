"""Seconds to the same score: ppo, dqn and sac, beside Stable-Baselines3's with RL Baselines3 Zoo's settings.

Both sides train for their own budgets, or until they are first seen at the score. Copies of their weights are
scored the same way, greedily on 10 fresh games, and that time is not counted. Neither is start-up.
"""

from __future__ import annotations

import argparse
import math
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium
import stable_baselines3
import torch
from stable_baselines3.common.env_util import make_vec_env

import a3c
from a3c.runs import checkpoint
from benchmarks.common import hardware

# algorithm: the task, the score, and the steps between copies
RACES = {"ppo": ("CartPole-v1", 475, 1000), "dqn": ("CartPole-v1", 475, 1000), "sac": ("Pendulum-v1", -200, 250)}
# The Zoo's steps, environments and arguments.
ZOO: dict[str, tuple[int, int, dict[str, Any]]] = {
    "ppo": (
        100_000,
        8,
        {"n_steps": 32, "batch_size": 256, "gae_lambda": 0.8, "gamma": 0.98, "n_epochs": 20, "ent_coef": 0.0}
        | {"learning_rate": lambda left: 1e-3 * left, "clip_range": lambda left: 0.2 * left},
    ),
    "dqn": (
        50_000,
        1,
        {"learning_rate": 2.3e-3, "batch_size": 64, "buffer_size": 100_000, "learning_starts": 1000, "gamma": 0.99}
        | {"target_update_interval": 10, "train_freq": 256, "gradient_steps": 128, "exploration_fraction": 0.16}
        | {"exploration_final_eps": 0.04, "policy_kwargs": {"net_arch": [256, 256]}},
    ),
    "sac": (20_000, 1, {"learning_rate": 1e-3}),
}
Finish = tuple[float, float]  # seconds and steps; infinite if the score was not reached


def reaches(act: Callable[[Any], Any], env_id: str, score: float) -> bool:
    env, total, best_game = gymnasium.make(env_id), 0.0, 500 if score > 0 else 0
    for game in range(10):
        observation, over = env.reset(seed=10_000 + game)[0], False
        while not over:
            observation, reward, terminated, truncated, _ = env.step(act(observation))
            total, over = total + float(reward), terminated or truncated
        if total + (9 - game) * best_game < 10 * score:
            return False
    return True


def ours(algo: str, seed: int) -> Finish:
    env_id, score, every = RACES[algo]
    with tempfile.TemporaryDirectory() as out:
        result = a3c.train(env_id, algo=algo, seed=seed, save_freq=every, log_dir=out, model_dir=out, quiet=True)
        for path in [*sorted(Path(out, result.run).glob("step_*"), key=lambda path: int(path.stem[5:])), result.last]:
            if reaches(a3c.load(path).act, env_id, score):
                return (saved := checkpoint.load(path)).seconds, saved.steps
    return math.inf, math.inf


def theirs(algo: str, seed: int) -> Finish:
    (env_id, score, every), (budget, envs, arguments) = RACES[algo], ZOO[algo]
    model = getattr(stable_baselines3, algo.upper())(
        "MlpPolicy", make_vec_env(env_id, envs, seed), seed=seed, **arguments
    )
    spent, due, finish, since = 0.0, every, (math.inf, math.inf), time.monotonic()

    def go_on(*_: object) -> bool:
        nonlocal spent, due, finish, since
        if model.num_timesteps >= due:
            spent, due = spent + time.monotonic() - since, due + every
            if reaches(lambda observation: model.predict(observation, deterministic=True)[0], env_id, score):
                finish = spent, model.num_timesteps
            since = time.monotonic()
        return finish[0] == math.inf

    model.learn(budget, callback=go_on)
    return finish


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--algos", nargs="+", choices=RACES, default=list(RACES))
    given = parser.parse_args()
    threads = torch.get_num_threads()
    print(f"On {hardware()}. Seconds for each seed, and the median steps.\n")
    print("| | Task | Score | Here | Steps | SB3 | Steps | Ratio of medians |\n|---|---|---|---|---|---|---|---|")
    for algo in given.algos:
        cells, medians = [algo, RACES[algo][0], str(RACES[algo][1])], []
        for side in (ours, theirs):
            torch.set_num_threads(threads)
            seconds, steps = zip(*(side(algo, seed) for seed in given.seeds), strict=True)
            cells += [", ".join(f"{each:.1f}" for each in seconds), f"{statistics.median(steps):,.0f}"]
            medians.append(statistics.median(seconds))
        print(f"| {' | '.join(cells)} | {medians[1] / medians[0]:.1f} |", flush=True)


if __name__ == "__main__":
    main()
