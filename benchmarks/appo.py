"""Train Sample Factory's APPO on a v5 game for a time, and print its steps and its returns in fresh games as JSON.

`benchmarks.against_peers` runs this file with the Python of Sample Factory's own environment, which has no a3c.
The settings are those of Sample Factory's Atari example, made asynchronous and fitted to the cores.
"""

from __future__ import annotations

import argparse
import json
import math
import tempfile
import time
from pathlib import Path
from typing import Any

import ale_py
import gymnasium
import torch
from gymnasium.wrappers import AtariPreprocessing, FrameStackObservation
from sample_factory.algo.runners.runner import AlgoObserver, Runner
from sample_factory.algo.utils.rl_utils import prepare_and_normalize_obs
from sample_factory.envs.env_utils import register_env
from sample_factory.envs.env_wrappers import ClipRewardEnv, EpisodicLifeEnv, FireResetEnv
from sample_factory.model.actor_critic import create_actor_critic
from sample_factory.train import make_runner
from sf_examples.atari.train_atari import parse_atari_args

EXAMPLE_ENVS = 8
FRAME_SKIP = 4
gymnasium.register_envs(ale_py)


def whole_games(env_id: str) -> gymnasium.Env[Any, Any]:
    """The wrapper skips the frames, so the emulator must not."""
    env = AtariPreprocessing(gymnasium.make(env_id, frameskip=1), noop_max=0, frame_skip=FRAME_SKIP)
    return FrameStackObservation(env, 4)


def for_training(env_id: str, *_: object, **__: object) -> Any:
    env = EpisodicLifeEnv(whole_games(env_id))
    return ClipRewardEnv(FireResetEnv(env) if "FIRE" in env.unwrapped.get_action_meanings() else env)


class Clock(AlgoObserver):
    """Sample Factory 2.1.1 never advances the count of seconds that its `train_for_seconds` is compared with."""

    def on_start(self, runner: Runner) -> None:
        self._began = time.monotonic()

    def on_training_step(self, runner: Runner, training_iteration_since_resume: int) -> None:
        runner.total_train_seconds = time.monotonic() - self._began


@torch.no_grad()
def returns_of(config: Any, weights: dict[str, torch.Tensor], episodes: int, seed: int) -> list[float]:
    """Raw scores of whole games, with sampled actions."""
    env = whole_games(config.env)
    model = create_actor_critic(config, gymnasium.spaces.Dict(obs=env.observation_space), env.action_space).eval()
    model.load_state_dict(weights)
    returns = []
    for episode in range(episodes):
        observation, over, total = env.reset(seed=seed + episode)[0], False, 0.0
        while not over:
            inputs = prepare_and_normalize_obs(model, {"obs": torch.from_numpy(observation)[None]})
            observation, reward, terminated, truncated, _ = env.step(int(model(inputs, torch.zeros(1, 1))["actions"]))
            total, over = total + float(reward), terminated or truncated
        returns.append(total)
    return returns


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("game")
    for name in ("--seconds", "--cores", "--seed", "--episodes", "--scoring-seed"):
        parser.add_argument(name, type=int, required=True)
    given = parser.parse_args()
    env_id = f"ALE/{given.game}-v5"
    register_env(env_id, for_training)
    workers = math.gcd(given.cores, EXAMPLE_ENVS)
    with tempfile.TemporaryDirectory() as folder:
        flags = {"env": env_id, "train_dir": folder, "seed": given.seed, "train_for_seconds": given.seconds}
        flags |= {"device": "cpu", "async_rl": True, "use_record_episode_statistics": False}
        flags |= {"num_workers": workers, "num_envs_per_worker": EXAMPLE_ENVS // workers}
        config, runner = make_runner(parse_atari_args([f"--{name}={value}" for name, value in flags.items()]))
        runner.register_observer(Clock())
        if runner.init() or runner.run():
            raise SystemExit("Sample Factory's training failed.")
        # It was written a moment ago, and holds NumPy's scalars.
        saved = torch.load(max(Path(folder).rglob("checkpoint_*.pth")), weights_only=False)
    returns = returns_of(config, saved["model"], given.episodes, given.scoring_seed)
    print(json.dumps({"steps": saved["env_steps"] // FRAME_SKIP, "returns": returns}))


if __name__ == "__main__":
    main()
