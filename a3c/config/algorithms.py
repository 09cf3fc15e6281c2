"""The algorithms, and the traits by which the rest of the code knows them. Their update rules are in `algos/`."""

from __future__ import annotations

import enum
from collections.abc import Callable
from dataclasses import dataclass, replace

DISCRETE = ("Discrete",)
CONTINUOUS = ("Box",)
ANY_ACTIONS = ("Discrete", "MultiDiscrete", "MultiBinary", "Box", "Mixed")

# Groups of settings, for `Traits.reads`.
# fmt: off
OPTIMIZER = ("optimizer", "momentum", "conv_lr_scale", "weight_decay", "amsgrad", "shared_optimizer", "max_grad_norm",
             "optimizer_eps")
ASYNCHRONOUS = ("simulate_cores", "reference_batch", "predict_weights")
DISCOUNT = ("final_gamma", "gamma_steps", "adaptive_gamma")
POLICY_GRADIENT = (*DISCOUNT, "tau", "entropy_coef", "distribution", "log_std_init")
ACTOR_CRITIC = (*POLICY_GRADIENT, "value_coef", "normalize_loss")
CLIPPED = (*OPTIMIZER, *ACTOR_CRITIC, "epochs", "batch_size", "standardize_advantages", "clip_range", "early_stop_kl",
           "sequence_length")
REPLAY = (*OPTIMIZER, "batch_size", "buffer_size", "learning_starts", "schedule_steps", "updates_per_step",
          "target_rate", "return_steps", "priority_exponent", "hindsight", "uniform_warm_up", "update_after_episodes",
          "network")
SB3_NETWORK = ("network", "critic_memory", "use_sde", "sde_sample_freq")
# fmt: on


class Mode(enum.Enum):
    """How an algorithm's workers cooperate."""

    ASYNCHRONOUS = enum.auto()  # every worker learns from its own rollouts
    ON_POLICY = enum.auto()  # one worker learns from all rollouts, while the others wait
    REPLAY = enum.auto()  # one worker learns from its replay buffer, while the others play on


@dataclass(frozen=True)
class Traits:
    """What an algorithm needs and can do. The defaults describe a variant of A3C.

    Attributes:
        class_name: Its class in a3c/algos/<name>.py.
        mode: How its workers cooperate.
        reads: The settings that it reads, among those that any algorithm lists here. All algorithms read the others.
        files: Its own defaults: files in settings/, which are laid over A3C's in this order.
        actions: The action spaces that it takes.
        outputs: What its network's heads mean. `--load` keeps them only between algorithms that agree on this.
        recurrent: Whether it can train an LSTM or a GRU.
        off_policy: Whether its rollouts must hold `next_observations`.
        learns_from_acting: Whether it takes the gradient through the rollout's own `distribution` and `values`. Only
            an asynchronous algorithm can. Otherwise they are computed with no graph.
    """

    class_name: str
    mode: Mode = Mode.ASYNCHRONOUS
    reads: tuple[str, ...] = (*OPTIMIZER, *ASYNCHRONOUS, *ACTOR_CRITIC)
    files: tuple[str, ...] = ()
    actions: tuple[str, ...] = ANY_ACTIONS
    outputs: str = "a policy and state values"
    recurrent: bool = True
    off_policy: bool = False
    learns_from_acting: bool = True


# fmt: off
_TD3 = Traits("TD3", Mode.REPLAY, (*REPLAY, "critics", "noise_type", "action_noise", "target_noise", "policy_delay"),
              ("textbook.yml", "td3.yml"), CONTINUOUS, "actions", recurrent=False, off_policy=True)
ALGORITHMS = {
    "a3c": Traits("A3C", reads=(*Traits.reads, "action_repeat", "repeat_bonus", "log_barrier", "loss_reduction")),
    "a2c": Traits("A2C", Mode.ON_POLICY,
                  (*OPTIMIZER, *ACTOR_CRITIC, *SB3_NETWORK, "loss_reduction", "standardize_advantages"),
                  ("entropy.yml", "a2c.yml")),
    "ppo": Traits("PPO", Mode.ON_POLICY, (*CLIPPED, *SB3_NETWORK), ("textbook.yml", "ppo.yml")),
    "trpo": Traits("TRPO", Mode.ON_POLICY,
                   (*OPTIMIZER, *POLICY_GRADIENT, *SB3_NETWORK, "epochs", "batch_size", "max_kl", "damping", "cg_steps",
                    "sub_sampling_factor"),
                   ("textbook.yml", "trpo.yml"), recurrent=False),
    "acktr": Traits("ACKTR", Mode.ON_POLICY, (*ACTOR_CRITIC, "max_kl", "damping"), ("textbook.yml", "acktr.yml"),
                    recurrent=False),
    "acer": Traits("ACER", Mode.ASYNCHRONOUS,
                   (*OPTIMIZER, *ASYNCHRONOUS, "entropy_coef", "value_coef", "normalize_loss", "max_kl", "buffer_size",
                    "learning_starts", "replays"),
                   ("textbook.yml", "acer.yml"), DISCRETE, "a policy and Q-values", off_policy=True,
                   learns_from_acting=False),
    "dqn": Traits("DQN", Mode.REPLAY,
                  (*REPLAY, "target_update_interval", "double_q", "dueling", "exploration_fraction",
                   "exploration_final_eps", "huber_loss"),
                  ("textbook.yml", "dqn.yml"), DISCRETE, "Q-values", recurrent=False, off_policy=True),
    "ddpg": replace(_TD3, class_name="DDPG", files=(*_TD3.files, "ddpg.yml")),
    "td3": _TD3,
    "sac": Traits("SAC", Mode.REPLAY,
                  (*REPLAY, "critics", "use_sde", "sde_sample_freq", "log_std_init", "initial_temperature",
                   "target_entropy", "learn_temperature"),
                  ("textbook.yml", "sac.yml"), CONTINUOUS, "a squashed Gaussian", recurrent=False, off_policy=True),
    "gail": Traits("GAIL", Mode.ON_POLICY, (*CLIPPED, "demonstrations"), ("textbook.yml", "ppo.yml", "gail.yml")),
}
# fmt: on
_OPTIONAL = {name for traits in ALGORITHMS.values() for name in traits.reads}


def applies(name: str, algo: str) -> bool:
    """Whether the algorithm reads this setting."""
    return name not in _OPTIONAL or name in ALGORITHMS[algo].reads


def algorithms_that(fit: Callable[[Traits], bool]) -> str:
    """Their names, for a message."""
    return ", ".join(algo for algo, traits in ALGORITHMS.items() if fit(traits))


def algorithms_that_read(name: str) -> str:
    return algorithms_that(lambda traits: name in traits.reads)
