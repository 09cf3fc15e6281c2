"""The defaults on tasks outside Atari, beside Stable-Baselines3's: python -m benchmarks.tasks --label NAME [flags]

Each task is built by a function, so no shipped entry knows its name. A run has one process and is timed in CPU seconds,
so runs may share a machine. A task's budget is the CPU time that Stable-Baselines3's default PPO needs for 200k steps.
Flags that this command does not know go to the trainer. Giving a command again continues it.
"""

from __future__ import annotations

import argparse
import functools
import statistics
import tempfile
import time
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import gymnasium
import torch

import a3c
from a3c import algos
from a3c.config import flags
from a3c.config.algorithms import ALGORITHMS, Mode
from a3c.system import stopwatch
from benchmarks.results import FOLDER, Record, Results, commit_of

PEER = "sb3-ppo"
PEER_STEPS = 200_000
EPISODES = 20


class Task(NamedTuple):
    low: float  # about what random play scores
    high: float  # solved
    arguments: dict[str, Any] = {}  # noqa: RUF012

    def scaled(self, score: float) -> float:
        return min(1.0, max(0.0, (score - self.low) / (self.high - self.low)))


TUNING = {
    "Acrobot-v1": Task(-500, -80),
    "Pendulum-v1": Task(-1200, -150),
    "MountainCar-v0": Task(-200, -110),
    "MountainCarContinuous-v0": Task(0, 93),
    "LunarLander-v3": Task(-180, 260),
    "BipedalWalker-v3": Task(-100, 300),
    "FrozenLake8x8-v1": Task(0, 0.85),
    "CliffWalking-v1": Task(-200, -13, {"max_episode_steps": 200}),
    "Hopper-v5": Task(18, 2400),
    "Swimmer-v5": Task(0, 330),
    "Reacher-v5": Task(-43, -4),
    "InvertedDoublePendulum-v5": Task(50, 9350),
}


def builder(name: str) -> Callable[[], gymnasium.Env[Any, Any]]:
    return functools.partial(gymnasium.make, name, disable_env_checker=True, **TUNING[name].arguments)


def run_peer(name: str, seed: int) -> Record:
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.evaluation import evaluate_policy
    from stable_baselines3.common.vec_env import VecNormalize

    envs = make_vec_env(builder(name), 4, seed)
    envs = VecNormalize(envs, norm_obs=isinstance(envs.observation_space, gymnasium.spaces.Box))
    began = time.process_time()
    model = PPO("MlpPolicy", envs, n_steps=512, seed=seed, device="cpu").learn(PEER_STEPS)
    seconds = time.process_time() - began
    envs.training = envs.norm_reward = False
    score: Any = evaluate_policy(model, envs, EPISODES)[0]
    return {"seconds": seconds, "steps": model.num_timesteps, "score": float(score)}


def run_ours(name: str, seed: int, seconds: float, settings: dict[str, Any]) -> Record:
    """The trainer's clock counts CPU time here, and its schedules follow that."""
    is_asynchronous = ALGORITHMS[algos.base_of(algo := settings.get("algo", "a3c")) or algo].mode is Mode.ASYNCHRONOUS
    given: dict[str, Any] = {"simulate_cores": 2} if is_asynchronous else {"workers": 0}
    given |= {"eval_freq": 10**12, "eval_episodes": EPISODES, "steps": None} | settings
    cpu_clock = types.SimpleNamespace(monotonic=time.process_time)
    with tempfile.TemporaryDirectory() as folder, mock.patch.object(stopwatch, "time", cpu_clock):
        given |= {"log_dir": Path(folder, "logs"), "model_dir": Path(folder, "models")}
        result = a3c.train(builder(name), seed=seed, time=seconds, quiet=True, **given)
    return {"seconds": seconds, "steps": result.steps, "score": result.final_score}


def table(results: Results) -> str:
    """For each label, the scaled scores: each task's mean over seeds, and the mean of those."""
    lines = [f"{'':24} mean " + " ".join(f"{name[:4]:>4}" for name in TUNING)]
    for label in dict.fromkeys(record["label"] for record in results.find()):
        means = {
            name: statistics.fmean(task.scaled(record["score"]) for record in records)
            for name, task in TUNING.items()
            if (records := results.find(label=label, task=name))
        }
        cells = (f"{means[name]:4.2f}" if name in means else "   -" for name in TUNING)
        lines.append(f"{label:24} {statistics.fmean(means.values()):4.2f} " + " ".join(cells))
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--label", help=f"names the runs; {PEER} runs the peer; without one, only the table is printed")
    parser.add_argument("--tasks", nargs="+", choices=TUNING, default=list(TUNING), metavar="ID")
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--seconds", type=float, help="of CPU time for each run, in place of the task's budget")
    parser.add_argument("--results", type=Path, default=FOLDER / "tasks.jsonl")
    options, words = parser.parse_known_args()
    results = Results(options.results)
    torch.set_num_threads(1)
    described = [*words, *([f"--seconds={options.seconds:g}"] if options.seconds else [])]
    results.check_label(options.label, described)
    for seed in options.seeds if options.label else ():
        for name in options.tasks:
            if results.find(label=options.label, task=name, seed=seed):
                continue
            if options.label == PEER:
                record = run_peer(name, seed)
            else:
                budgets = [record["seconds"] for record in results.find(label=PEER, task=name)]
                if not (budgets or options.seconds):
                    parser.error(f"{name} has no budget yet. Run --label {PEER} first, or give --seconds.")
                record = run_ours(name, seed, options.seconds or statistics.median(budgets), _settings(words))
            commit = commit_of(Path(a3c.__file__).parent)
            results.add(label=options.label, task=name, seed=seed, flags=described, commit=commit, **record)
    print(table(results))


def _settings(words: list[str]) -> dict[str, Any]:
    parser = argparse.ArgumentParser()
    flags.add_settings_flags(parser)
    arguments = parser.parse_args(words)
    return {"hyperparams": flags.given_files(arguments)["hyperparams"], **flags.given_settings(arguments)}


if __name__ == "__main__":
    main()
