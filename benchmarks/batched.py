"""Batched simulators beside single environments and Stable-Baselines3: python -m benchmarks.batched"""

from __future__ import annotations

import argparse
import functools
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

import gymnasium

import a3c
from benchmarks.common import hardware

SOLVED = 475  # CartPole's threshold
# Both are functions, so both get the defaults for an unknown task.
CARTPOLES = {
    "batched": functools.partial(gymnasium.make_vec, "CartPole-v1"),
    "single": functools.partial(gymnasium.make, "CartPole-v1", disable_env_checker=True),
}


def train(env: Any, **settings: Any) -> a3c.Result:
    with tempfile.TemporaryDirectory() as folder:
        result: a3c.Result = a3c.train(
            env, log_dir=Path(folder, "l"), model_dir=Path(folder, "m"), quiet=True, **settings
        )
    return result


def peer_speed(seconds: float, envs: int) -> float:
    """Steps a second of its default PPO, on CartPole in the single environments that it takes."""
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env

    model = PPO("MlpPolicy", make_vec_env("CartPole-v1", envs), device="cpu")
    began = time.monotonic()
    while time.monotonic() - began < seconds:  # whole rounds, each with its updates
        model.learn(1, reset_num_timesteps=False)
    return float(model.num_timesteps / (time.monotonic() - began))


def seconds_to_solve(env: Any, seed: int) -> float:
    """Until the mean of the last hundred training episodes passes the threshold."""
    recent: list[float] = []

    def go_on(event: dict[str, Any]) -> bool:
        recent[:] = [*recent[-99:], event["return"]] if event["kind"] == "episode" else recent
        return sum(recent) < 100 * SOLVED

    return train(env, seed=seed, time=60, callback=go_on).seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3, 4, 5])
    parser.add_argument("--envpool", nargs="*", default=["Acrobot-v1", "Hopper-v5"], metavar="ID")
    options = parser.parse_args()
    print(hardware())
    peer = max(peer_speed(5, envs) for envs in (1, 8))
    print(f"Stable-Baselines3's PPO on CartPole, with the quicker of 1 and 8 environments: {peer:,.0f} steps a second")
    for name, env in CARTPOLES.items():
        speed = train(env, seed=1, time=8).steps_per_second
        solved = ", ".join(f"{seconds_to_solve(env, seed):.1f}" for seed in options.seeds)
        print(
            f"CartPole, {name}: {speed:,.0f} steps a second, {speed / peer:.0f} times the peer's; solved in {solved} s"
        )
    for env in (prefix + name for name in options.envpool for prefix in ("envpool:", "")):
        results = [train(env, seed=seed, steps="300k") for seed in options.seeds[:3]]
        scores = ", ".join(f"{result.final_score:,.0f}" for result in results)
        print(
            f"{env}: final scores {scores}, in {statistics.fmean(result.seconds for result in results):.1f} s",
            flush=True,
        )


if __name__ == "__main__":
    main()
