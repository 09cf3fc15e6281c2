"""The one definition of each setting that algorithms share: its default, its parser and its help.

A setting that only one algorithm has is declared in that algorithm's file. `config.registry` gathers them all.
"""

from __future__ import annotations

import copy
import dataclasses
import enum
from dataclasses import dataclass
from typing import Any, ClassVar

from a3c.config import values
from a3c.config.algorithms import ALGORITHMS, Traits
from a3c.config.presets import PRESETS
from a3c.config.values import Parser, choice, count, list_of, real, switch
from a3c.errors import UsageError, brief

MAX_STEPS = 10**12
OPEN_ENDED_CAP = 10_000  # steps at which an episode is truncated, if nothing else is known to end it
MAX_SEED = 2**32 - 1
SCORE = real(-1e12, 1e12)
STEPS = count(1, MAX_STEPS)

# The headings of --help. Nothing else depends on them.
WHAT = "What"
PROCESSES = "Processes"
STOP = "When to stop (the first one reached)"
LEARNING = "Learning"
NETWORK = "Network"
ENVIRONMENT = "Environment"
EVALUATING = "Evaluating and saving"
MULTI_AGENT = "Multi-agent games"
OTHERS = "Other algorithms"


class Role(enum.Flag):
    """What the code must know about a setting, beyond its value."""

    NONE = 0
    TUNED = enum.auto()  # A3C's value suits only A3C's update rule: see `Traits.inherits_a3c_tuning`
    OPTIONAL = enum.auto()  # only the algorithms that name it in `Traits.reads` have it
    ASYNCHRONOUS = enum.auto()  # only the asynchronous algorithms have it
    MULTI_AGENT = enum.auto()  # only multi-agent games have it
    FIXED = enum.auto()  # it cannot change when a run is resumed
    SHAPES_WEIGHTS = enum.auto()  # saved weights make sense only under its value, so --load keeps it too


_RULE = Role.TUNED | Role.OPTIONAL
_SHAPE = Role.SHAPES_WEIGHTS


@dataclass(frozen=True)
class Definition:
    default: Any
    parse: Parser
    metavar: str
    help: str
    heading: str
    role: Role
    aliases: tuple[str, ...]


def setting(
    default: Any,
    parse: Parser,
    metavar: str,
    help: str,
    heading: str = OTHERS,
    role: Role = Role.NONE,
    aliases: tuple[str, ...] = (),
) -> Any:
    """Declare a setting, which is also a flag, a key of settings files and a keyword of `a3c.train`.

    Args:
        default: Its value unless a file or a flag gives one. Stored runs that lack the setting resume with this
            value, so it must keep the old behaviour. Put a better one in `Traits.defaults` or in settings/.
        parse: One of the parsers in `config.values`.
        metavar: What --help calls its value.
        help: Its line in --help. Without one it has no flag, and is given by file or by --hyperparams.
        heading: Where --help lists it.
        role: See `Role`.
        aliases: Further flags for it.
    """
    definition = Definition(default, parse, metavar, help, heading, role, aliases)
    return dataclasses.field(default_factory=lambda: copy.deepcopy(default), metadata={"definition": definition})


# fmt: off
@dataclass(frozen=True)
class Settings:
    """Everything that defines a run. Make one with `config.layers.resolve`."""

    traits: ClassVar[Traits] = Traits()  # of the run's algorithm

    env: str = setting("MsPacman-v5", values.text, "ID", "Atari or Gymnasium id, module:Id, pettingzoo:game",
                       WHAT, Role.FIXED)
    algo: str = setting("a3c", values.name_or_class(*ALGORITHMS), "NAME",
                        f"{', '.join(ALGORITHMS)}, or your own as module:Class", WHAT, Role.FIXED)
    algo_kwargs: dict[str, Any] = setting({}, values.keywords, "KEY:VALUE", "the arguments of your own algorithm", WHAT)
    base_algo: str | None = setting(None, choice(*ALGORITHMS), "", "", WHAT)  # what the user's own extends; not given
    preset: str = setting("fast", choice(*PRESETS), "NAME",
                          f"Atari network and settings: {', '.join(PRESETS)}", WHAT, _SHAPE)
    seed: int | None = setting(None, count(0, MAX_SEED), "N", "default: random, printed and saved", WHAT)

    workers: int | None = setting(None, count(0, 256), "N",
                                  "default: usable cores; 0 runs in one process and repeats exactly for a seed",
                                  PROCESSES)
    envs_per_worker: int = setting(16, count(1, 4096), "N", "environments that a worker steps together", PROCESSES)
    take_turns: bool = setting(True, switch, "", "let only as many workers run at once as there are cores", PROCESSES)
    simulate_cores: int | None = setting(None, count(1, 256), "N", "learn in one process as N workers on N cores would",
                                         PROCESSES, Role.ASYNCHRONOUS)
    device: str = setting("cpu", values.devices, "NAME",
                          "where workers compute: cpu, mps, cuda (every card), or cards such as cuda:0,cuda:2",
                          PROCESSES)
    cluster: str | None = setting(None, values.address, "ADDRESS",
                                  "also train on the other machines of this Ray cluster", PROCESSES)
    exchange_interval: float = setting(0.25, values.duration, "T", "between a machine's exchanges", PROCESSES)
    precision: str = setting("float32", choice("auto", "float32", "bfloat16"), "NAME",
                             "of encoders in training: float32, bfloat16, or auto for bfloat16 if the CPU has it",
                             PROCESSES)
    start_method: str | None = setting(None, choice("forkserver", "spawn"), "NAME",
                                       "forkserver or spawn; default: forkserver on Linux, spawn elsewhere", PROCESSES)
    heartbeat: float = setting(60.0, values.duration, "T", "replace a process that is silent this long", PROCESSES)

    steps: int | None = setting(None, STEPS, "N", "agent steps over all workers: 1e6, 2M, 500k",
                                STOP, aliases=("-n", "--n-timesteps"))
    time: float | None = setting(None, values.duration, "T", "training time: 90, 90s, 10m, 8h", STOP)
    target_score: float | None = setting(None, SCORE, "X", "an evaluation mean to reach", STOP)

    lr: float | str = setting(7e-4, values.rate, "X", "learning rate; lin_X falls from X to zero", LEARNING, Role.TUNED)
    gamma: float = setting(0.99, real(0, 1), "X", "discount", LEARNING, Role.TUNED)
    final_gamma: float | None = setting(None, real(0, 1), "X", "move the discount to this over the budget",
                                        LEARNING, _RULE)
    gamma_steps: int | None = setting(None, STEPS, "STEPS",
                                      "reach --final-gamma after this many steps, whatever the budget", LEARNING, _RULE)
    adaptive_gamma: bool = setting(False, switch, "",
                                   "raise the discount towards --final-gamma where rewards are rare", LEARNING, _RULE)
    tau: float = setting(0.95, real(0, 1), "X", "GAE lambda", LEARNING, _RULE, aliases=("--gae-lambda",))
    entropy_coef: float = setting(0.01, real(0, 100), "X", "weight of the entropy bonus", LEARNING, _RULE)
    log_barrier: float = setting(0.0, real(0, 100), "X", "weight of the bonus that keeps rare actions in use",
                                 LEARNING, _RULE)
    value_coef: float = setting(0.5, real(0, 1000), "X", "weight of half the squared value error", LEARNING, _RULE)
    max_grad_norm: float = setting(0.5, real(0, 1e9, above=True), "X", "clip the gradient to this norm",
                                   LEARNING, _RULE)
    num_steps: int = setting(8, count(1, 10_000), "N", "steps in a rollout", LEARNING, Role.TUNED)
    action_repeat: int = setting(1, count(1, 100), "N", "in training, the policy may hold an action for N steps",
                                 LEARNING, _RULE | _SHAPE)
    repeat_bonus: float = setting(0.0, real(0, 100), "X", "weight of the bonus for holding an action", LEARNING, _RULE)
    optimizer: str = setting("LrSchedAdam", choice("Adam", "RMSprop", "RMSpropTFLike", "LrSchedAdam", "Soap"), "NAME",
                             "Adam or RMSprop (a constant learning rate), LrSchedAdam or Soap (a scheduled one)",
                             LEARNING, _RULE | Role.FIXED)
    optimizer_eps: float | None = setting(None, real(0, 1, above=True), "X", "default: 1e-5 for RMSprop, else 1e-8",
                                          LEARNING, _RULE)
    momentum: float = setting(0.9, real(0, 0.999), "X", "Adam's and SOAP's beta1", LEARNING, _RULE)
    conv_lr_scale: float = setting(1.0, real(0, 1000, above=True), "X",
                                   "SOAP's learning rate for convolutions, as a multiple of --lr", LEARNING, _RULE)
    weight_decay: float = setting(0.0, real(0, 1), "X", "shrink weights by X times the learning rate, like AdamW",
                                  LEARNING, _RULE)
    amsgrad: bool = setting(False, switch, "", "use Adam's AMSGrad variant; not for RMSprop",
                            LEARNING, _RULE | Role.FIXED)
    shared_optimizer: bool = setting(True, switch, "", "share optimizer statistics among workers", LEARNING, _RULE)
    reference_batch: int | None = setting(None, count(1, 10**8), "STEPS",
                                          "the rollout size that lr is meant for; smaller ones take smaller steps",
                                          LEARNING, Role.TUNED | Role.ASYNCHRONOUS)
    predict_weights: bool = setting(False, switch, "", "take gradients where momentum will have moved the weights",
                                    LEARNING, Role.TUNED | Role.ASYNCHRONOUS)
    normalize_loss: bool = setting(False, switch, "", "divide losses by the advantages' running size", LEARNING, _RULE)
    loss_reduction: str = setting("mean", choice("mean", "sum"), "NAME", "mean or sum, over a rollout", LEARNING, _RULE)

    encoder: str | None = setting(None, values.class_name, "MODULE:CLASS", "your own torch.nn.Module", NETWORK, _SHAPE)
    encoder_kwargs: dict[str, Any] = setting({}, values.keywords, "KEY:VALUE", "its arguments", NETWORK, _SHAPE)
    memory: str = setting("lstm", choice("lstm", "gru", "none"), "NAME", "lstm, gru or none", NETWORK, _SHAPE)
    hidden_size: int = setting(128, count(1, 8192), "N", "units of the LSTM or GRU", NETWORK, _SHAPE)
    memory_inputs: list[int] = setting([], values.indices, "I-J",
                                       "influence-aware memory: it reads only these entries of a vector",
                                       NETWORK, _SHAPE)
    net_arch: list[int] = setting([64, 64], list_of(count(1, 8192), 16), "N", "the encoder's dense layers",
                                  NETWORK, _SHAPE)
    conv_layers: list[list[int]] | None = setting(None, list_of(values.convolution, 16), "", "", NETWORK, _SHAPE)
    global_pool: bool = setting(False, switch, "", "add each convolution's largest outputs to an image's features",
                                NETWORK, _SHAPE | Role.TUNED)
    activation: str = setting("relu", choice("relu", "tanh", "elu", "gelu"), "NAME", "relu, tanh, elu or gelu",
                              NETWORK, _SHAPE)
    ortho_init: bool = setting(True, switch, "", "start from orthogonal weights, and not from torch's own", NETWORK)
    distribution: str = setting("gaussian", choice("gaussian", "beta"), "NAME",
                                "of continuous actions: gaussian or beta", NETWORK, _SHAPE | Role.OPTIONAL)
    log_std_init: float = setting(-0.5, real(-10, 3), "X", "a Gaussian's first log standard deviation",
                                  NETWORK, Role.OPTIONAL)

    max_episode_length: int | None = setting(None, count(1, 10**9), "N",
                                             "truncate episodes at this length; default: the environment's own limit",
                                             ENVIRONMENT)
    cap_episodes: bool = setting(False, switch, "", "with no other limit, truncate training episodes at 10,000 steps",
                                 ENVIRONMENT)
    action_masks: bool = setting(False, switch, "", "take only the actions that the environment marks as legal",
                                 ENVIRONMENT, _SHAPE)
    count_lives: bool = setting(False, switch, "", "a lost Atari life ends the training episode", ENVIRONMENT)
    crop: dict[str, int] | None = setting(None, values.crop, "", "", ENVIRONMENT, _SHAPE)
    max_pool: bool = setting(False, switch, "", "merge each Atari step's last two frames", ENVIRONMENT, _SHAPE)
    color: bool = setting(False, switch, "", "show the network the hues of Atari frames too", ENVIRONMENT, _SHAPE)
    egocentric: bool = setting(False, switch, "", "keep the player in the middle of Atari frames", ENVIRONMENT, _SHAPE)
    player_sprite: dict[str, int] | None = setting(None, values.sprite, "", "", ENVIRONMENT, _SHAPE)
    frame_stack: int = setting(1, count(1, 64), "N", "observations that the network sees at once", ENVIRONMENT, _SHAPE)
    reward_transform: str = setting("none", choice("none", "clip", "sqrt"), "NAME",
                                    "none, clip (to -1..1) or sqrt; reported scores stay raw", ENVIRONMENT)
    normalize_observations: bool = setting(False, switch, "", "by running statistics", ENVIRONMENT, _SHAPE)
    normalize_until: int | None = setting(None, STEPS, "STEPS", "freeze those statistics after this many steps",
                                          ENVIRONMENT)
    normalize_rewards: bool = setting(False, switch, "", "by the returns' running standard deviation", ENVIRONMENT)
    rescale_rewards: bool = setting(False, switch, "", "bring rewards below 0.01 or above 100 in size nearer to 1",
                                    ENVIRONMENT)
    env_kwargs: dict[str, Any] = setting({}, values.keywords, "KEY:VALUE", "the environment's arguments",
                                         ENVIRONMENT, Role.FIXED)
    gym_packages: list[str] = setting([], list_of(values.module_name, 32), "MODULE",
                                      "modules to import, which register environments", ENVIRONMENT)
    env_wrapper: list[dict[str, dict[str, Any]]] = setting([], list_of(values.wrapper, 32), "", "",
                                                           ENVIRONMENT, Role.FIXED)

    eval_episodes: int = setting(10, count(1, 10_000), "N", "episodes in an evaluation", EVALUATING)
    eval_freq: int | None = setting(None, STEPS, "STEPS",
                                    "default: as a tenth of the CPU time allows at first, and 3%% later", EVALUATING)
    eval_temperature: float = setting(0.0, real(0, 10), "X", "0 plays greedily, 1 samples as in training", EVALUATING)
    eval_env: str | None = setting(None, values.text, "ID", "evaluate there, and not in the training environment",
                                   EVALUATING, Role.FIXED)
    eval_env_kwargs: dict[str, Any] = setting({}, values.keywords, "KEY:VALUE", "its arguments in evaluations",
                                              EVALUATING, Role.FIXED)
    log_info: list[str] = setting([], list_of(values.text, 100), "KEY", "entries of an episode's last info to log",
                                  EVALUATING)
    save_score_level: float | None = setting(None, SCORE, "X", "save best.pt only from this mean up", EVALUATING)
    save_freq: int | None = setting(None, STEPS, "STEPS", "keep numbered checkpoints", EVALUATING)
    tensorboard_log: str | None = setting(None, values.text, "DIR", "also write curves for TensorBoard", EVALUATING)
    track: str | None = setting(None, choice("wandb", "mlflow"), "NAME", "mirror the run: wandb or mlflow", EVALUATING)

    opponent: str = setting("self", values.opponent, "WHO",
                            "self, random, first, a game's baseline, a .pt file, or module:function",
                            MULTI_AGENT, Role.MULTI_AGENT)
    eval_opponent: str | None = setting(None, values.opponent, "WHO",
                                        "in evaluations; default: --opponent, or random in self-play",
                                        MULTI_AGENT, Role.MULTI_AGENT)
    agents: list[str] = setting([], list_of(values.text, 1000), "NAME",
                                "the agents that the learner plays against an opponent; default: each in turn",
                                MULTI_AGENT, Role.MULTI_AGENT)
    policies: str = setting("shared", choice("shared", "each"), "NAME", "shared, or one for each agent",
                            MULTI_AGENT, Role.MULTI_AGENT | _SHAPE)

    epochs: int = setting(4, count(1, 1000), "N", "passes over each rollout", OTHERS, _RULE)
    batch_size: int = setting(256, count(1, 10**6), "N", "steps in a minibatch", OTHERS, _RULE)
    max_kl: float = setting(0.01, real(0, 100, above=True), "X", "the size of the trust region", OTHERS, _RULE)
    damping: float = setting(0.1, real(0, 100, above=True), "X", "added to the Fisher matrix's diagonal", OTHERS, _RULE)
    buffer_size: int = setting(100_000, STEPS, "STEPS", "what the replay buffer holds", OTHERS, _RULE)
    learning_starts: int = setting(1000, count(0, MAX_STEPS), "STEPS", "in the buffer before it is sampled",
                                   OTHERS, _RULE)
    schedule_steps: int = setting(1_000_000, STEPS, "STEPS",
                                  "stands in for a missing budget, for epsilon and the importance weights",
                                  OTHERS, _RULE)
    updates_per_step: float = setting(0.25, real(0, 100, above=True), "X", "minibatches for each step played",
                                      OTHERS, _RULE)
    return_steps: int = setting(1, count(1, 100), "N", "rewards in a target before it bootstraps", OTHERS, _RULE)
    priority_exponent: float = setting(0.0, real(0, 1), "X", "of prioritised replay; 0 samples evenly", OTHERS, _RULE)
    hindsight: float = setting(0.0, real(0, 1), "X", "the fraction of samples relabelled with a reached goal",
                               OTHERS, _RULE)
    target_rate: float = setting(0.005, real(0, 1, above=True), "X", "of the Polyak update of target networks",
                                 OTHERS, _RULE)
    critics: int = setting(2, count(1, 32), "N", "Q-networks; targets use their minimum", OTHERS, _RULE | _SHAPE)

    # What RL Baselines3 Zoo's entries need (docs/zoo.md). They have no flags.
    network: str = setting("a3c", choice("a3c", "sb3"), "", "", OTHERS, _RULE | _SHAPE)
    critic_memory: bool = setting(True, switch, "", "", OTHERS, _RULE | _SHAPE)
    use_sde: bool = setting(False, switch, "", "", OTHERS, _RULE | _SHAPE)
    sde_sample_freq: int | None = setting(None, count(1, 10_000), "", "", OTHERS, _RULE)
    standardize_advantages: bool = setting(False, switch, "", "", OTHERS, _RULE)
    noise_type: str = setting("normal", choice("normal", "ornstein-uhlenbeck"), "", "", OTHERS, _RULE)
    uniform_warm_up: bool = setting(False, switch, "", "", OTHERS, _RULE)
    update_after_episodes: bool = setting(False, switch, "", "", OTHERS, _RULE)

    @property
    def builtin_algo(self) -> str:
        """The algorithm whose traits and defaults the run has: its own, or the one that the user's class extends."""
        return self.base_algo or self.algo

    @property
    def worker_count(self) -> int:
        """The workers on this machine, be they processes or simulated. With `workers` 0, the one process is one."""
        return self.simulate_cores or self.workers or 1

    @property
    def batch_fraction(self) -> float:
        """The size of one worker's rollout as a fraction of `reference_batch`, and at most 1."""
        return min(1.0, self.num_steps * self.envs_per_worker / self.reference_batch) if self.reference_batch else 1.0
# fmt: on


def parse_seeds(given: Any) -> list[int]:
    seeds: list[int] = parse_value("seeds", list_of(count(0, MAX_SEED), 1000), given)
    if not seeds or len(set(seeds)) < len(seeds):
        raise UsageError(f"--seeds is {brief(seeds)}, but it must hold one seed or more, each once.")
    return seeds


def parse_value(name: str, parse: Parser, value: Any, source: str = "") -> Any:
    """`parse(value)`, or a UsageError that names the setting and its `source`: a file, or nothing for a flag."""
    try:
        return parse(value)
    except ValueError as error:
        label = f"{source}: {name}" if source else "--" + name.replace("_", "-")
        raise UsageError(f"{label} is {brief(value)}, but it {str(error).rstrip('.')}.".replace("?.", "?")) from None
