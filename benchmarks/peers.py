"""Stable-Baselines3's algorithms with RL Baselines3 Zoo's Atari settings."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

import ale_py
import gymnasium
from sb3_contrib import RecurrentPPO
from stable_baselines3 import A2C, PPO
from stable_baselines3.common.env_util import make_atari_env
from stable_baselines3.common.sb2_compat.rmsprop_tf_like import RMSpropTFLike
from stable_baselines3.common.vec_env import VecEnv, VecFrameStack

NAMES = ("A2C", "PPO", "RecurrentPPO")
ZOO_STEPS = 10_000_000
gymnasium.register_envs(ale_py)


def make_env(game: str, count: int, seed: int, **wrapper: Any) -> VecEnv:
    """The v5 game, sticky actions included. The wrapper skips the 4 frames, so the emulator must not."""
    envs = make_atari_env(f"ALE/{game}-v5", count, seed, env_kwargs={"frameskip": 1}, wrapper_kwargs=wrapper)
    return VecFrameStack(envs, 4)


def make_model(name: str, game: str, seed: int) -> Any:
    if name == "A2C":
        optimizer = {"optimizer_class": RMSpropTFLike, "optimizer_kwargs": {"eps": 1e-5}}
        return A2C(
            "CnnPolicy", make_env(game, 16, seed), ent_coef=0.01, vf_coef=0.25, policy_kwargs=optimizer, seed=seed
        )
    shared: dict[str, Any] = {"n_steps": 128, "n_epochs": 4, "batch_size": 256, "ent_coef": 0.01, "seed": seed}
    shared |= {"learning_rate": lambda left: 2.5e-4 * left, "clip_range": lambda left: 0.1 * left}
    if name == "PPO":
        return PPO("CnnPolicy", make_env(game, 8, seed), **shared)
    memory = {"enable_critic_lstm": False, "lstm_hidden_size": 128}
    envs = make_env(game, 8, seed, terminal_on_life_loss=False)
    return RecurrentPPO("CnnLstmPolicy", envs, policy_kwargs=memory, **shared)


def learn(model: Any, seconds: float, each_step: Callable[[float], None] = lambda elapsed: None) -> float:
    """Train for a time that starts at the first step. Returns the steps a second."""
    began: list[float] = []

    def go_on(*_: object) -> bool:
        began[:] = began or [time.monotonic()]
        each_step(time.monotonic() - began[0])
        return time.monotonic() - began[0] < seconds

    model.learn(ZOO_STEPS, callback=go_on)
    return float(model.num_timesteps / (time.monotonic() - began[0]))


def scores(model: Any, game: str, episodes: int, seed: int) -> list[float]:
    """Raw scores of whole games, with sampled actions."""
    from stable_baselines3.common.evaluation import evaluate_policy

    envs = make_env(game, min(episodes, 5), seed, terminal_on_life_loss=False, clip_reward=False, noop_max=0)
    returns: Any = evaluate_policy(model, envs, episodes, deterministic=False, return_episode_rewards=True)[0]
    envs.close()
    return [float(score) for score in returns]
