"""The names of the algorithms, and the traits by which the rest of the code knows them."""

from __future__ import annotations

import enum
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

# `--algo name` is the class of this name in a3c/algos/<name>.py.
ALGORITHMS = {
    "a3c": "A3C",
    "a2c": "A2C",
    "ppo": "PPO",
    "trpo": "TRPO",
    "acktr": "ACKTR",
    "acer": "ACER",
    "dqn": "DQN",
    "ddpg": "DDPG",
    "td3": "TD3",
    "sac": "SAC",
    "gail": "GAIL",
}

DISCRETE = ("Discrete",)
CONTINUOUS = ("Box",)
ANY_ACTIONS = ("Discrete", "MultiDiscrete", "MultiBinary", "Box", "Mixed")

# Groups of the optional settings in `config.schema`, for `Traits.reads`.
OPTIMIZER = (
    "optimizer",
    "momentum",
    "conv_lr_scale",
    "weight_decay",
    "amsgrad",
    "shared_optimizer",
    "max_grad_norm",
    "optimizer_eps",
)
DISCOUNT = ("final_gamma", "gamma_steps", "adaptive_gamma")
POLICY_GRADIENT = (*DISCOUNT, "tau", "entropy_coef", "distribution", "log_std_init")
ACTOR_CRITIC = (*POLICY_GRADIENT, "value_coef", "normalize_loss")
A3C_ONLY = ("action_repeat", "repeat_bonus", "log_barrier")
REPLAY_BUFFER = (
    "batch_size",
    "buffer_size",
    "learning_starts",
    "schedule_steps",
    "updates_per_step",
    "target_rate",
    "return_steps",
    "priority_exponent",
    "hindsight",
    "uniform_warm_up",
    "update_after_episodes",
    "network",
)
SB3_NETWORK = ("network", "critic_memory", "use_sde", "sde_sample_freq")


class Mode(enum.Enum):
    """How an algorithm's workers cooperate."""

    ASYNCHRONOUS = enum.auto()  # every worker learns from its own rollouts
    ON_POLICY = enum.auto()  # one worker learns from all rollouts, while the others wait
    REPLAY = enum.auto()  # one worker learns from its replay buffer, while the others play on


@dataclass(frozen=True, kw_only=True)
class Traits:
    """What an algorithm needs and can do. The defaults describe a variant of A3C.

    Attributes:
        mode: How its workers cooperate.
        actions: The action spaces that it takes.
        recurrent: Whether it can train an LSTM or a GRU.
        off_policy: Whether its rollouts must hold `next_observations`.
        learns_from_acting: Whether it takes the gradient through the rollout's own `distribution` and `values`. Only
            an asynchronous algorithm can. Otherwise they are computed with no graph.
        reads: The optional settings of `config.schema` that it reads. Those that it declares itself need no mention.
        inherits_a3c_tuning: Whether it starts from the learning settings that were tuned for A3C. Every algorithm
            takes A3C's network, environment and budget.
        defaults: Its own values for any settings, laid over those.
        tuned_files: Files in settings/ with its values for single environments, laid over `defaults` in order.
    """

    mode: Mode = Mode.ASYNCHRONOUS
    actions: tuple[str, ...] = ANY_ACTIONS
    recurrent: bool = True
    off_policy: bool = False
    learns_from_acting: bool = True
    reads: tuple[str, ...] = (*OPTIMIZER, *ACTOR_CRITIC)
    inherits_a3c_tuning: bool = True
    defaults: Mapping[str, Any] = field(default_factory=dict)
    tuned_files: tuple[str, ...] = ()
