"""The one definition of each setting: its default, its parser and its help."""

from __future__ import annotations

import copy
import dataclasses
import enum
import math
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from a3c import credentials
from a3c.config import values
from a3c.config.algorithms import ALGORITHMS, Traits, applies
from a3c.config.presets import PRESETS
from a3c.config.values import Parser, choice, count, list_of, real, switch
from a3c.errors import UsageError, brief, suggestion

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


class Marker(enum.Flag):
    """What the code must know about a setting, beyond its value."""

    NONE = 0
    FIXED = enum.auto()  # it cannot change when a run is resumed
    SHAPES_WEIGHTS = enum.auto()  # nor can this: saved weights make sense only under its value, so --load keeps it too
    INCIDENTAL = enum.auto()  # it changes neither what is learned nor what a score measures
    SCORES = enum.auto()  # scores under two values of it cannot be compared
    ATARI = enum.auto()  # it says how a game's screens become observations, and other environments have no such thing
    ONE_GAME = enum.auto()  # its value fits one game alone
    PLAIN_CHOICES = enum.auto()  # it needs one agent, with discrete actions that are always legal
    MULTI_AGENT = enum.auto()  # only multi-agent games have it


_SHAPE = Marker.SHAPES_WEIGHTS
_FRAMES = Marker.ATARI | _SHAPE


class Condition(NamedTuple):
    holds: Callable[[Settings], bool]
    otherwise: str | None  # completes the refusal "X has no meaning", with settings in braces. None refuses nothing.


_WITH_SOAP = Condition(lambda settings: settings.optimizer == "Soap", "for the optimizer {optimizer}")
_WITH_MOMENTUM = Condition(lambda settings: "RMSprop" not in settings.optimizer, "for the optimizer {optimizer}")
_WITH_MEMORY = Condition(lambda settings: settings.memory != "none", None)
_WITH_REPEATS = Condition(lambda settings: settings.action_repeat > 1, "without an action_repeat of 2 or more")
_WITH_OWN_STD = Condition(
    lambda settings: settings.builtin_algo != "sac" or settings.use_sde, "for sac without use_sde"
)


@dataclass(frozen=True)
class Definition:
    """A setting, which is also a flag, a key of settings files and a keyword of `a3c.train`.

    Attributes:
        default: What a new run of A3C gets, unless a file in settings/ has a value for its environment.
        parse: One of the parsers in `config.values`.
        metavar: What --help calls its value.
        help: Its line in --help. Without one it has no flag, and is given by file or by --hyperparams.
        heading: Where --help lists it.
        markers: See `Marker`.
        aliases: Further flags for it.
        only_if: What the other settings must be for it to be read.
    """

    default: Any
    parse: Parser
    metavar: str = ""
    help: str = ""
    heading: str = OTHERS
    markers: Marker = Marker.NONE
    aliases: tuple[str, ...] = ()
    only_if: Condition | None = None


def setting(*arguments: Any, **keywords: Any) -> Any:
    """A field of `Settings`, from the arguments of its `Definition`."""
    definition = Definition(*arguments, **keywords)
    return dataclasses.field(default_factory=lambda: copy.deepcopy(definition.default), metadata={"of": definition})


# fmt: off
@dataclass(frozen=True)
class Settings:
    """Everything that defines a run, as one flat record. `training.deciding` makes it."""

    env: str = setting("MsPacman-v5", values.text, "ID",
                       "Atari or Gymnasium id, module:Id, pettingzoo:game, envpool:Id; to train, several or atari57",
                       WHAT, Marker.FIXED)
    algo: str = setting("a3c", values.name_or_class(*ALGORITHMS), "NAME",
                        f"{', '.join(ALGORITHMS)}, or your own as module:Class", WHAT, Marker.FIXED)
    algo_kwargs: dict[str, Any] = setting({}, values.keywords, "KEY:VALUE", "the arguments of your own algorithm", WHAT)
    base_algo: str | None = setting(None, choice(*ALGORITHMS), "", "", WHAT)  # what the user's own extends; not given
    preset: str = setting("fast", choice(*PRESETS), "NAME", f"Atari network and settings: {', '.join(PRESETS)}",
                          WHAT, _FRAMES)
    seed: int | None = setting(None, count(0, MAX_SEED), "N", "default: random, printed and saved",
                               WHAT, Marker.INCIDENTAL)

    workers: int | None = setting(None, count(0, 256), "N",
                                  "default: usable cores; 0 runs in one process and repeats exactly for a seed",
                                  PROCESSES)
    envs_per_worker: int = setting(16, count(1, 65_536), "N", "environments that a worker steps together", PROCESSES)
    take_turns: bool = setting(True, switch, "", "let only as many workers run at once as there are cores", PROCESSES)
    simulate_cores: int | None = setting(None, count(1, 256), "N", "learn in one process as N workers on N cores would",
                                         PROCESSES)
    device: str = setting("cpu", values.devices, "NAME",
                          "where workers compute: cpu, mps, cuda (every card), or cards such as cuda:0,cuda:2",
                          PROCESSES, Marker.INCIDENTAL)
    cluster: str | None = setting(None, values.address, "ADDRESS",
                                  "also train on the other machines of this Ray cluster", PROCESSES)
    exchange_interval: float = setting(0.25, values.duration, "T", "between a machine's exchanges", PROCESSES)
    precision: str = setting("float32", choice("auto", "float32", "bfloat16"), "NAME",
                             "of encoders in training: float32, bfloat16, or auto for bfloat16 if the CPU has it",
                             PROCESSES)
    start_method: str | None = setting(None, choice("forkserver", "spawn"), "NAME",
                                       "forkserver or spawn; default: forkserver on Linux, spawn elsewhere",
                                       PROCESSES, Marker.INCIDENTAL)
    heartbeat: float = setting(60.0, values.duration, "T", "replace a process that is silent this long",
                               PROCESSES, Marker.INCIDENTAL)

    steps: int | None = setting(1_000_000, STEPS, "N", "agent steps over all workers: 1e6, 2M, 500k",
                                STOP, aliases=("-n", "--n-timesteps"))
    time: float | None = setting(None, values.duration, "T", "training time: 90, 90s, 10m, 8h", STOP)
    target_score: float | None = setting(None, SCORE, "X", "an evaluation mean to reach", STOP)

    lr: float | str = setting(2e-3, values.rate, "X", "learning rate; lin_X falls from X to zero", LEARNING)
    gamma: float = setting(0.99, real(0, 1), "X", "discount", LEARNING)
    final_gamma: float | None = setting(None, real(0, 1), "X", "move the discount to this over the budget", LEARNING)
    gamma_steps: int | None = setting(None, STEPS, "STEPS",
                                      "reach --final-gamma after this many steps, whatever the budget", LEARNING)
    adaptive_gamma: bool = setting(False, switch, "", "raise the discount towards --final-gamma where rewards are rare",
                                   LEARNING)
    tau: float = setting(0.95, real(0, 1), "X", "GAE lambda", LEARNING, aliases=("--gae-lambda",))
    entropy_coef: float = setting(0.01, real(0, 100), "X", "weight of the entropy bonus", LEARNING)
    log_barrier: float = setting(0.0, real(0, 100), "X", "weight of the bonus that keeps rare actions in use",
                                 LEARNING, Marker.PLAIN_CHOICES)
    value_coef: float = setting(1.0, real(0, 1000), "X", "weight of half the squared value error", LEARNING)
    max_grad_norm: float = setting(5.0, real(0, 1e9, above=True), "X", "clip the gradient to this norm", LEARNING)
    num_steps: int = setting(16, count(1, 10_000), "N", "steps in a rollout", LEARNING)
    action_repeat: int = setting(1, count(1, 100), "N", "in training, the policy may hold an action for N steps",
                                 LEARNING, _SHAPE | Marker.PLAIN_CHOICES)
    repeat_bonus: float = setting(0.0, real(0, 100), "X", "weight of the bonus for holding an action",
                                  LEARNING, only_if=_WITH_REPEATS)
    optimizer: str = setting("Soap", choice("Adam", "RMSprop", "RMSpropTFLike", "LrSchedAdam", "Soap"), "NAME",
                             "Adam or RMSprop (a constant learning rate), LrSchedAdam or Soap (a scheduled one)",
                             LEARNING, Marker.FIXED)
    optimizer_eps: float | None = setting(None, real(0, 1, above=True), "X", "default: 1e-5 for RMSprop, else 1e-8",
                                          LEARNING)
    momentum: float = setting(0.9, real(0, 0.999), "X", "Adam's and SOAP's beta1", LEARNING, only_if=_WITH_MOMENTUM)
    conv_lr_scale: float = setting(1.0, real(0, 1000, above=True), "X",
                                   "SOAP's learning rate for convolutions, as a multiple of --lr",
                                   LEARNING, only_if=_WITH_SOAP)
    weight_decay: float = setting(0.0, real(0, 1), "X", "shrink weights by X times the learning rate, like AdamW",
                                  LEARNING)
    amsgrad: bool = setting(False, switch, "", "use Adam's AMSGrad variant; not for RMSprop", LEARNING, Marker.FIXED)
    shared_optimizer: bool = setting(True, switch, "", "share optimizer statistics among workers", LEARNING)
    reference_batch: int | None = setting(None, count(1, 10**8), "STEPS",
                                          "the rollout size that lr is meant for; smaller ones take smaller steps",
                                          LEARNING)
    predict_weights: bool = setting(False, switch, "", "take gradients where momentum will have moved the weights",
                                    LEARNING)
    normalize_loss: bool = setting(True, switch, "", "divide losses by the advantages' running size", LEARNING)
    loss_reduction: str = setting("mean", choice("mean", "sum"), "NAME", "mean or sum, over a rollout", LEARNING)

    encoder: str | None = setting(None, values.class_name, "MODULE:CLASS", "your own torch.nn.Module", NETWORK, _SHAPE)
    encoder_kwargs: dict[str, Any] = setting({}, values.keywords, "KEY:VALUE", "its arguments", NETWORK, _SHAPE)
    memory: str = setting("lstm", choice("lstm", "gru", "none"), "NAME", "lstm, gru or none", NETWORK, _SHAPE)
    hidden_size: int = setting(64, count(1, 8192), "N", "units of the LSTM or GRU",
                               NETWORK, _SHAPE, only_if=_WITH_MEMORY)
    memory_inputs: list[int] = setting([], values.indices, "I-J",
                                       "influence-aware memory: it reads only these entries of a vector",
                                       NETWORK, _SHAPE)
    net_arch: list[int] = setting([64, 64], list_of(count(1, 8192), 16), "N", "the encoder's dense layers",
                                  NETWORK, _SHAPE)
    conv_layers: list[list[int]] | None = setting(None, list_of(values.convolution, 16), "", "", NETWORK, _SHAPE)
    global_pool: bool = setting(False, switch, "", "add each convolution's largest outputs to an image's features",
                                NETWORK, _SHAPE)
    activation: str = setting("relu", choice("relu", "tanh", "elu", "gelu"), "NAME", "relu, tanh, elu or gelu",
                              NETWORK, _SHAPE)
    ortho_init: bool = setting(True, switch, "", "start from orthogonal weights, and not from torch's own", NETWORK)
    distribution: str = setting("gaussian", choice("gaussian", "beta"), "NAME",
                                "of continuous actions: gaussian or beta", NETWORK, _SHAPE)
    log_std_init: float = setting(-0.5, real(-10, 3), "X", "a Gaussian's first log standard deviation",
                                  NETWORK, only_if=_WITH_OWN_STD)

    max_episode_length: int | None = setting(None, count(1, 10**9), "N",
                                             "truncate episodes at this length; default: the environment's own limit",
                                             ENVIRONMENT, Marker.SCORES)
    cap_episodes: bool = setting(True, switch, "", "with no other limit, truncate training episodes at 10,000 steps",
                                 ENVIRONMENT)
    action_masks: bool = setting(True, switch, "", "take only the actions that the environment marks as legal",
                                 ENVIRONMENT, _SHAPE)
    count_lives: bool = setting(False, switch, "", "a lost Atari life ends the training episode",
                                ENVIRONMENT, Marker.ATARI)
    crop: dict[str, int] | None = setting(None, values.crop, "", "", ENVIRONMENT, _FRAMES | Marker.ONE_GAME)
    max_pool: bool = setting(False, switch, "", "merge each Atari step's last two frames", ENVIRONMENT, _FRAMES)
    color: bool = setting(False, switch, "", "show the network the hues of Atari frames too", ENVIRONMENT, _FRAMES)
    egocentric: bool = setting(False, switch, "", "keep the player in the middle of Atari frames", ENVIRONMENT, _FRAMES)
    player_sprite: dict[str, int] | None = setting(None, values.sprite, "", "", ENVIRONMENT, _FRAMES | Marker.ONE_GAME)
    image_size: list[int] | str | None = setting("auto", values.image_size, "N",
                                                 "HEIGHT WIDTH outside Atari, none, or auto to reduce large images",
                                                 ENVIRONMENT, _SHAPE)
    frame_stack: int = setting(1, count(1, 64), "N", "observations that the network sees at once", ENVIRONMENT, _SHAPE)
    reward_transform: str = setting("none", choice("none", "clip", "sqrt"), "NAME",
                                    "none, clip (to -1..1) or sqrt; reported scores stay raw", ENVIRONMENT)
    normalize_observations: bool = setting(True, switch, "", "by running statistics", ENVIRONMENT, _SHAPE)
    scale_each_input: bool = setting(True, switch, "", "", ENVIRONMENT, _SHAPE)  # see `nets.running_stats`
    normalize_until: int | None = setting(None, STEPS, "STEPS", "freeze those statistics after this many steps",
                                          ENVIRONMENT)
    normalize_rewards: bool = setting(True, switch, "", "by the returns' running standard deviation", ENVIRONMENT)
    rescale_rewards: bool = setting(True, switch, "", "bring rewards below 0.01 or above 100 in size nearer to 1",
                                    ENVIRONMENT)
    env_kwargs: dict[str, Any] = setting({}, values.keywords, "KEY:VALUE", "the environment's arguments",
                                         ENVIRONMENT, Marker.FIXED)
    gym_packages: list[str] = setting([], list_of(values.module_name, 32), "MODULE",
                                      "modules to import, which register environments", ENVIRONMENT)
    env_wrapper: list[dict[str, dict[str, Any]]] = setting([], list_of(values.wrapper, 32), "", "",
                                                           ENVIRONMENT, Marker.FIXED)

    eval_episodes: int = setting(20, count(1, 10_000), "N", "episodes in an evaluation", EVALUATING, Marker.INCIDENTAL)
    eval_freq: int | None = setting(None, STEPS, "STEPS",
                                    "default: as a tenth of the CPU time allows at first, and 3%% later",
                                    EVALUATING, Marker.INCIDENTAL)
    eval_temperature: float = setting(0.0, real(0, 10), "X", "0 plays greedily, 1 samples as in training",
                                      EVALUATING, Marker.SCORES)
    eval_env: str | None = setting(None, values.text, "ID", "evaluate there, and not in the training environment",
                                   EVALUATING, Marker.FIXED)
    eval_env_kwargs: dict[str, Any] = setting({}, values.keywords, "KEY:VALUE", "its arguments in evaluations",
                                              EVALUATING, Marker.FIXED)
    log_info: list[str] = setting([], list_of(values.text, 100), "KEY", "entries of an episode's last info to log",
                                  EVALUATING, Marker.INCIDENTAL)
    save_score_level: float | None = setting(None, SCORE, "X", "save best.pt only from this mean up",
                                             EVALUATING, Marker.INCIDENTAL)
    save_freq: int | None = setting(None, STEPS, "STEPS", "keep numbered checkpoints", EVALUATING, Marker.INCIDENTAL)
    tensorboard_log: str | None = setting(None, values.text, "DIR", "also write curves for TensorBoard",
                                          EVALUATING, Marker.INCIDENTAL)
    track: str | None = setting(None, choice("wandb", "mlflow"), "NAME", "mirror the run: wandb or mlflow",
                                EVALUATING, Marker.INCIDENTAL)

    opponent: str = setting("self", values.opponent, "WHO",
                            "self, random, first, a game's baseline, a .pt file, or module:function",
                            MULTI_AGENT, Marker.MULTI_AGENT | Marker.SCORES)
    eval_opponent: str | None = setting(None, values.opponent, "WHO",
                                        "in evaluations; default: --opponent, or random in self-play",
                                        MULTI_AGENT, Marker.MULTI_AGENT | Marker.SCORES)
    agents: list[str] = setting([], list_of(values.text, 1000), "NAME",
                                "the agents that the learner plays against an opponent; default: each in turn",
                                MULTI_AGENT, Marker.MULTI_AGENT | Marker.SCORES)
    policies: str = setting("shared", choice("shared", "each"), "NAME", "shared, or one for each agent",
                            MULTI_AGENT, Marker.MULTI_AGENT | _SHAPE)

    epochs: int = setting(4, count(1, 1000), "N", "passes over each rollout")
    batch_size: int = setting(256, count(1, 10**6), "N", "steps in a minibatch")
    max_kl: float = setting(0.01, real(0, 100, above=True), "X", "the size of the trust region")
    damping: float = setting(0.1, real(0, 100, above=True), "X", "added to the Fisher matrix's diagonal")
    buffer_size: int = setting(100_000, STEPS, "STEPS", "what the replay buffer holds")
    learning_starts: int = setting(1000, count(0, MAX_STEPS), "STEPS", "in the buffer before it is sampled")
    schedule_steps: int = setting(1_000_000, STEPS, "STEPS",
                                  "stands in for a missing budget, for epsilon and the importance weights")
    updates_per_step: float = setting(0.25, real(0, 100, above=True), "X", "minibatches for each step played")
    return_steps: int = setting(1, count(1, 100), "N", "rewards in a target before it bootstraps")
    priority_exponent: float = setting(0.0, real(0, 1), "X", "of prioritised replay; 0 samples evenly")
    hindsight: float = setting(0.0, real(0, 1), "X", "the fraction of samples relabelled with a reached goal")
    target_rate: float = setting(0.005, real(0, 1, above=True), "X", "of the Polyak update of target networks")
    critics: int = setting(2, count(1, 32), "N", "Q-networks; targets use their minimum", OTHERS, _SHAPE)
    clip_range: float | str = setting(0.2, values.rate, "X", "how far a probability ratio may move; or lin_X")
    cg_steps: int = setting(10, count(1, 1000), "N", "iterations of conjugate gradient")
    replays: int = setting(2, count(0, 100), "N", "old rollouts to learn from after each new one")
    target_update_interval: int = setting(1, STEPS, "STEPS", "between updates of the target network")
    double_q: bool = setting(True, switch, "", "the online network picks the action that the target network values")
    dueling: bool = setting(True, switch, "", "learn state values and advantages apart", OTHERS, _SHAPE)
    exploration_fraction: float = setting(0.1, real(0, 1), "X", "of the budget, over which epsilon falls")
    exploration_final_eps: float = setting(0.01, real(0, 1), "X", "the probability of a random action after that")
    action_noise: float = setting(0.1, real(0, 10), "X", "standard deviation, for actions in -1..1")
    target_noise: float = setting(0.2, real(0, 10), "X", "standard deviation of the noise on the target's actions")
    policy_delay: int = setting(2, count(1, 1000), "N", "critic updates for each actor update")
    initial_temperature: float = setting(1.0, real(0, 100, above=True), "X", "the entropy's first weight")
    target_entropy: float | None = setting(None, real(-1e6, 1e6), "X", "by default -1 for each component")
    demonstrations: str | None = setting(None, values.text, "FILE", "what play --record wrote")

    # What RL Baselines3 Zoo's entries need (docs/zoo.md). They have no flags.
    network: str = setting("a3c", choice("a3c", "sb3"), "", "", OTHERS, _SHAPE)
    critic_memory: bool = setting(True, switch, "", "", OTHERS, _SHAPE)
    use_sde: bool = setting(False, switch, "", "", OTHERS, _SHAPE)
    sde_sample_freq: int | None = setting(None, count(1, 10_000))
    standardize_advantages: bool = setting(False, switch)
    noise_type: str = setting("normal", choice("normal", "ornstein-uhlenbeck"))
    uniform_warm_up: bool = setting(False, switch)
    update_after_episodes: bool = setting(False, switch)
    early_stop_kl: float | None = setting(None, real(0, 100, above=True))
    sequence_length: int | None = setting(None, count(1, 10_000))
    sub_sampling_factor: int = setting(1, count(1, 1000))
    huber_loss: bool = setting(False, switch)
    learn_temperature: bool = setting(True, switch)

    @property
    def builtin_algo(self) -> str:
        """The algorithm whose traits and defaults the run has: its own, or the one that the user's class extends."""
        return self.algo if self.algo in ALGORITHMS else self.base_algo or "a3c"

    @property
    def traits(self) -> Traits:
        return ALGORITHMS[self.builtin_algo]

    def reads(self, name: str) -> bool:
        """Whether a setting has any effect on this run."""
        condition = DEFINITIONS[name].only_if
        return applies(name, self.builtin_algo) and (condition is None or condition.holds(self))

    def has_reached_target(self, highest_mean: float | None) -> bool:
        return self.target_score is not None and highest_mean is not None and highest_mean >= self.target_score

    def is_spent(self, steps: float, seconds: float, highest_mean: float | None) -> bool:
        """Whether a run that has come so far has reached a budget or its target."""
        is_over_budget = steps >= (self.steps or math.inf) or seconds >= (self.time or math.inf)
        return is_over_budget or self.has_reached_target(highest_mean)

    @property
    def worker_count(self) -> int:
        """The workers on this machine, be they processes or simulated. With `workers` 0, the one process is one."""
        return self.simulate_cores or self.workers or 1

    @property
    def batch_fraction(self) -> float:
        """The size of one worker's rollout as a fraction of `reference_batch`, and at most 1."""
        return min(1.0, self.num_steps * self.envs_per_worker / self.reference_batch) if self.reference_batch else 1.0
# fmt: on


DEFINITIONS: dict[str, Definition] = {field.name: field.metadata["of"] for field in dataclasses.fields(Settings)}
_MAY_BE_UNSET = {field.name for field in dataclasses.fields(Settings) if str(field.type).endswith("| None")}
_INSTEAD = dict.fromkeys(("train_freq", "gradient_steps"), " Set updates_per_step to gradient_steps / train_freq.")
_INSTEAD |= dict.fromkeys(("replay_buffer_class", "replay_buffer_kwargs"), " For HER, set hindsight to 0.8.")


def marked(markers: Marker) -> dict[str, Any]:
    """The settings that have any of these markers, with their defaults."""
    return {name: definition.default for name, definition in DEFINITIONS.items() if definition.markers & markers}


def parse_setting(name: str, value: Any, source: str = "", written_as: str | None = None) -> Any:
    if name in _MAY_BE_UNSET and str(value).strip().lower() in ("none", "null"):
        return None
    return credentials.hidden(parse_value(written_as or name, DEFINITIONS[name].parse, value, source), name)


def parse_settings(given: Mapping[str, Any], source: str = "") -> dict[str, Any]:
    """Check the names and values of some settings. `source` names their file; flags have none."""
    for name in (name for name in given if name not in DEFINITIONS):
        hint = _INSTEAD.get(name) or suggestion(name, DEFINITIONS)
        raise UsageError(f"{source and source + ': '}{brief(name)} is not a setting here.{hint}")
    return {name: parse_setting(name, value, source) for name, value in given.items()}


def parse_seeds(given: Any) -> list[int]:
    seeds: list[int] = parse_value("seeds", list_of(count(0, MAX_SEED), 1000), given)
    if not seeds or len(set(seeds)) < len(seeds):
        raise UsageError(f"--seeds is {brief(seeds)}, but it must hold one seed or more, each once.")
    return seeds


def parse_jobs(name: str, given: Any) -> int:
    return int(parse_value(name, count(1, 63 if os.name == "nt" else 256), given))  # Windows waits for no more pipes


def parse_value(name: str, parse: Parser, value: Any, source: str = "") -> Any:
    """`parse(value)`, or a UsageError that names the setting and its `source`: a file, or nothing for a flag."""
    try:
        return parse(value)
    except ValueError as error:
        label = f"{source}: {name}" if source else "--" + name.replace("_", "-")
        raise UsageError(f"{label} is {brief(value)}, but it {str(error).rstrip('.')}.".replace("?.", "?")) from None
