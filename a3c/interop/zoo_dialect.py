"""`--dialect zoo`: from an entry of RL Baselines3 Zoo to the settings that run the same experiment (docs/zoo.md).

The result is ordinary settings, so nothing after this file knows of the Zoo. settings/zoo.yml has the defaults.
"""

from __future__ import annotations

import importlib.util
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from a3c.config import algorithms, values
from a3c.config.algorithms import Mode, applies
from a3c.config.layers import Layer, shipped_file, values_of
from a3c.config.schema import DEFINITIONS, STEPS, Settings, parse_setting, parse_value
from a3c.config.spellings import RENAMED, parse_layer
from a3c.errors import UsageError, brief, suggestion
from a3c.system.machine import workers_sharing

if TYPE_CHECKING:
    from a3c.envs.kind import Kind

ALGORITHMS = ("a2c", "ppo", "trpo", "dqn", "ddpg", "td3", "sac")
POLICIES = [f"{inputs}{memory}Policy" for inputs in ("Mlp", "Cnn", "MultiInput") for memory in ("", "Lstm")]
SAME_MEANING = {  # the Zoo's key, and ours
    **{key: key for key in ("gamma", "batch_size", "max_grad_norm", "clip_range", "ortho_init", "use_sde")},
    **{key: key for key in ("buffer_size", "learning_starts", "exploration_fraction", "exploration_final_eps")},
    **{key: key for key in ("policy_delay", "sub_sampling_factor", "env_kwargs", "tensorboard_log")},
    "n_timesteps": "steps",
    "learning_rate": "lr",
    "gae_lambda": "tau",
    "tau": "target_rate",
    "n_epochs": "epochs",
    "n_critic_updates": "epochs",
    "n_critics": "critics",
    "normalize_advantage": "standardize_advantages",
    "cg_max_steps": "cg_steps",
    "cg_damping": "damping",
    "target_policy_noise": "target_noise",
    "lstm_hidden_size": "hidden_size",
    "enable_critic_lstm": "critic_memory",
}
ATARI_WRAPPER = "a3c.wrappers.DeepMindAtari"
WRAPPERS = {  # the Zoo's, and the one that does the same here
    "stable_baselines3.common.atari_wrappers.AtariWrapper": ATARI_WRAPPER,
    "sb3_contrib.common.wrappers.TimeFeatureWrapper": "a3c.wrappers.TimeRemaining",
    "rl_zoo3.wrappers.FrameSkip": "gymnasium.wrappers.RepeatAction",
    "rl_zoo3.wrappers.YAMLCompatResizeObservation": "gymnasium.wrappers.ResizeObservation",
}
ATARI_ARGUMENTS = ("noop_max", "frame_skip", "screen_size", "terminal_on_life_loss", "clip_reward")
NO_CLIPPING = 1e9
KEPT = ("eval_episodes", "gym_packages")  # of the shipped settings: they change nothing that is learned
OFF: dict[str, Any] = dict.fromkeys(
    ("normalize_loss", "rescale_rewards", "action_masks", "cap_episodes"), False
)  # a3c's additions
OFF |= {"scale_each_input": False, "image_size": None}
MIN_STEPS_PER_WORKER = 64  # in a round, for a worker to save more than waiting for it costs


def _lower_keys(given: Mapping[str, Any]) -> dict[str, Any]:
    return {str(key).strip().lower().replace("-", "_"): value for key, value in given.items()}


def _defaults() -> dict[str, dict[str, Any]]:
    return shipped_file("zoo.yml")


def _known_keys() -> set[str]:
    return {"policy_kwargs", *(key for section in _defaults().values() for key in section)}


def split_hyperparams(given: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those that change the entry, as they do in the Zoo, and those that are our own settings."""
    given = _lower_keys(given)
    theirs = {key: value for key, value in given.items() if key in _known_keys()}
    return theirs, {key: value for key, value in given.items() if key not in theirs}


def _algo_of(path: str, algo: str | None) -> str:
    return algo or Path(path).stem.lower().removesuffix("_lstm")


def is_meant(content: Mapping[str, Any], path: str, algo: str | None) -> bool:
    """Whether a file looks like the Zoo's, has no setting that only a3c has, and is for one of the Zoo's algorithms."""
    if _algo_of(path, algo) not in ALGORITHMS or not all(isinstance(each, dict) for each in content.values()):
        return False
    entries = list(map(_lower_keys, content.values()))
    only_ours = DEFINITIONS.keys() - _known_keys()
    return any({"policy", "n_timesteps"} <= entry.keys() for entry in entries) and all(
        map(only_ours.isdisjoint, entries)
    )


def settings_behind(changes: Mapping[str, Any]) -> set[str]:
    """The settings that changes to an entry are about."""
    keys = [*changes, *_lower_keys(parse_value("policy_kwargs", values.mapping, changes.get("policy_kwargs")))]
    return {SAME_MEANING.get(key) or RENAMED.get(key, key) for key in keys}


class _Entry:
    """One entry over its algorithm's defaults. Every refusal names the key as the Zoo spells it."""

    def __init__(self, given: Mapping[str, Any], algo: str, source: str) -> None:
        self.source = source
        self.given = _lower_keys(given)
        self.given |= _lower_keys(
            parse_value("policy_kwargs", values.mapping, self.given.pop("policy_kwargs", {}), source)
        )
        self.policy = parse_value("policy", values.choice(*POLICIES), self.given.get("policy", "MlpPolicy"), source)
        self.is_recurrent = "Lstm" in self.policy
        if self.is_recurrent and algo != "ppo":
            raise self.refusal("policy", "is for --algo ppo")
        tables = _defaults()
        is_of_recurrent_file = algo == "ppo" and Path(source).stem.lower() == "ppo_lstm"
        self._defaults = tables["ppo_lstm" if self.is_recurrent or is_of_recurrent_file else algo]
        for key, value in self.given.items():
            if key in self._defaults:
                continue
            if key not in tables["only_at_default"]:
                raise UsageError(
                    f"{source}: a3c's {algo} cannot follow the key {brief(key)}.{suggestion(key, self._defaults)}"
                )
            if value != tables["only_at_default"][key]:
                raise self.refusal(key, f"can only be {tables['only_at_default'][key]} here")

    def __contains__(self, key: str) -> bool:
        return key in self._defaults

    def __getitem__(self, key: str) -> Any:
        return self.given.get(key, self._defaults[key])

    def read(self, key: str, parse: values.Parser) -> Any:
        return parse_value(key, parse, self[key], self.source)

    def setting(self, key: str, name: str) -> Any:
        """The key's value, checked as our setting of that name."""
        return parse_setting(name, self[key], self.source, written_as=key)

    def refusal(self, key: str, reason: str) -> UsageError:
        return UsageError(f"{self.source}: {key} is {brief(self.given.get(key))}, but it {reason}.")


def _net_arch(value: Any) -> Any:
    value = value[0] if isinstance(value, list) and len(value) == 1 and isinstance(value[0], Mapping) else value
    if isinstance(value, Mapping):
        critic = value.get("vf", value.get("qf", []))
        if value.get("pi", []) != critic:
            raise ValueError("must give the actor and the critic the same layers")
        value = critic
    return DEFINITIONS["net_arch"].parse(value)


def _class_among(*names: str) -> values.Parser:
    return lambda value: values.choice(*names)(str(value).rpartition(".")[2])


def _network(entry: _Entry, algo: str) -> Iterator[tuple[str, Any]]:
    yield "network", "sb3"
    yield "memory", "lstm" if entry.is_recurrent else "none"
    yield "activation", entry.read("activation_fn", _class_among("relu", "tanh", "elu", "gelu"))
    if entry.policy.startswith("Cnn") and "net_arch" not in entry.given:
        yield "net_arch", [256, 256] if algo in ("ddpg", "td3", "sac") else []
    else:
        yield "net_arch", entry.read("net_arch", _net_arch)
    if "ortho_init" not in entry:
        yield "ortho_init", False
    uses_sde = "use_sde" in entry and entry.read("use_sde", values.switch)
    if uses_sde and (steps := entry.read("sde_sample_freq", values.count(-1, 10_000))) > 0:
        yield "sde_sample_freq", steps
    if "log_std_init" in entry and (algo != "sac" or uses_sde):
        yield "log_std_init", entry.setting("log_std_init", "log_std_init")


def _optimizer(entry: _Entry) -> Iterator[tuple[str, Any]]:
    name = entry.read("optimizer_class", _class_among("Adam", "RMSprop", "RMSpropTFLike"))
    arguments = entry.read("optimizer_kwargs", values.keywords)
    if "optimizer_class" not in entry.given and "use_rms_prop" in entry and entry.read("use_rms_prop", values.switch):
        name = "RMSprop"
        arguments = {"eps": entry.setting("rms_prop_eps", "optimizer_eps")}
    elif name != "Adam" and "optimizer_kwargs" not in entry.given:
        arguments = {}
    if set(arguments) - {"eps"}:
        raise entry.refusal("optimizer_kwargs", "can only hold eps here")
    yield "optimizer", name
    eps = arguments.get("eps", 1e-8)
    yield "optimizer_eps", parse_value("optimizer_kwargs", DEFINITIONS["optimizer_eps"].parse, eps, entry.source)
    if "max_grad_norm" not in entry:
        yield "max_grad_norm", NO_CLIPPING


def _on_policy(entry: _Entry, algo: str) -> Iterator[tuple[str, Any]]:
    steps = entry.setting("n_steps", "num_steps")
    yield "num_steps", steps
    if algo == "trpo":
        yield "max_kl", entry.setting("target_kl", "max_kl")
        yield "entropy_coef", 0.0
        return
    yield "entropy_coef", entry.setting("ent_coef", "entropy_coef")
    yield "value_coef", 2 * entry.read("vf_coef", values.real(0, 500))  # ours weighs half the squared error
    if algo == "ppo":
        yield "early_stop_kl", entry.setting("target_kl", "early_stop_kl")
    if entry.is_recurrent:
        yield "sequence_length", math.gcd(steps, entry.setting("batch_size", "batch_size"))


def _train_freq(value: Any) -> tuple[int, str]:
    number, unit = value if isinstance(value, list) and len(value) == 2 else (value, "step")
    return values.count(1, 10_000)(number), values.choice("step", "episode")(unit)


def _replay(entry: _Entry, algo: str, envs: int) -> Iterator[tuple[str, Any]]:
    steps, unit = entry.read("train_freq", _train_freq)
    updates = entry.read("gradient_steps", values.count(-1, 10**6))
    if unit == "episode" and (steps, updates, envs) != (1, -1, 1):
        raise entry.refusal("train_freq", "can count episodes only as [1, episode], with gradient_steps -1")
    round_steps = steps * envs
    if not 0 < abs(updates) <= 100 * round_steps:
        raise entry.refusal("gradient_steps", "must be -1, or from 1 to 100 for each step played")
    yield "num_steps", steps
    yield "update_after_episodes", unit == "episode"
    yield "updates_per_step", 1.0 if updates == -1 else updates / round_steps
    yield "return_steps", entry.setting("n_steps", "return_steps")
    yield (
        "uniform_warm_up",
        not (algo == "sac" and all(entry.read(key, values.switch) for key in ("use_sde", "use_sde_at_warmup"))),
    )
    if entry["replay_buffer_class"] is not None:
        entry.read("replay_buffer_class", _class_among("HerReplayBuffer"))
        arguments = entry.read("replay_buffer_kwargs", values.keywords)
        goals = parse_value("n_sampled_goal", values.count(1, 1000), arguments.pop("n_sampled_goal", 4), entry.source)
        if arguments not in ({}, {"goal_selection_strategy": "future"}):
            raise entry.refusal("replay_buffer_kwargs", "can only hold n_sampled_goal and the strategy future here")
        yield "hindsight", goals / (goals + 1)

    if algo == "dqn":
        # The Zoo copies the target network only while it plays, so never between the updates of one round.
        rounds = max(1, round(entry.read("target_update_interval", STEPS) / round_steps))
        yield "target_update_interval", rounds * round_steps
        yield from {"double_q": False, "dueling": False, "huber_loss": True}.items()
    elif algo == "sac":
        word, _, start = str(entry["ent_coef"]).strip().lower().partition("auto")
        parse = DEFINITIONS["initial_temperature"].parse
        yield "learn_temperature", not word
        yield "initial_temperature", parse_value("ent_coef", parse, word or start.lstrip("_") or 1, entry.source)
        if str(entry["target_entropy"]).lower() != "auto":
            yield "target_entropy", entry.setting("target_entropy", "target_entropy")
    elif entry["noise_type"] is None:
        yield "action_noise", 0.0
    else:
        yield "noise_type", entry.setting("noise_type", "noise_type")
        yield "action_noise", entry.setting("noise_std", "action_noise")


def _environment(entry: _Entry, algo: str) -> Iterator[tuple[str, Any]]:
    normalizing = parse_layer({"normalize": entry["normalize"]}, entry.source)
    if normalizing["normalize_rewards"] and algorithms.ALGORITHMS[algo].mode is Mode.REPLAY:
        raise entry.refusal("normalize", "must have norm_reward False: stored rewards are not scaled again here")
    yield from normalizing.items()

    wrappers = []
    for wrapper in entry.setting("env_wrapper", "env_wrapper"):
        ((name, arguments),) = wrapper.items()
        name = WRAPPERS.get(name, name)
        if name.startswith("gymnasium.wrappers."):  # by its public name, which a checkpoint may hold
            name = "gymnasium.wrappers." + name.rpartition(".")[2]
        if importlib.util.find_spec(name.partition(".")[0]) is None:
            raise UsageError(f"{entry.source}: env_wrapper has {name}, whose package is not installed.")
        if name.endswith(".RepeatAction"):
            arguments = {"num_repeats": arguments.pop("skip", 4)} | arguments
        if name == ATARI_WRAPPER:
            if unknown := set(arguments) - set(ATARI_ARGUMENTS):
                raise UsageError(f"{entry.source}: env_wrapper gives AtariWrapper {min(unknown)}, which ours lacks.")
            yield "reward_transform", "clip" if arguments.pop("clip_reward", True) else "none"
        wrappers.append({name: arguments})
    stack = entry.setting("frame_stack", "frame_stack")
    if wrappers and ATARI_WRAPPER in wrappers[-1]:
        wrappers[-1][ATARI_WRAPPER]["frame_stack"] = stack
    elif stack > 1:
        wrappers.append({"gymnasium.wrappers.FrameStackObservation": {"stack_size": stack, "padding_type": "zero"}})
    yield "env_wrapper", wrappers


def _workers(entry: _Entry, envs: int, steps: int, asked: int | None, cores: int) -> Iterator[tuple[str, Any]]:
    """`n_envs` is the total. Only a round that is dear to play is shared out unasked."""
    if asked is None:
        is_dear = entry.policy.startswith("Cnn") or steps * envs >= MIN_STEPS_PER_WORKER * min(cores, envs)
        is_on_policy = "gae_lambda" in entry
        asked = workers_sharing(envs, cores) if is_dear and is_on_policy else 1
    if envs % max(1, asked):
        raise UsageError(f"{entry.source}: n_envs is {envs}, which {asked} workers cannot share evenly.")
    yield "workers", asked
    yield "envs_per_worker", envs // max(1, asked)


def _entry_for(content: Mapping[str, Any], path: str, kind: Kind) -> dict[str, Any]:
    """As in the Zoo, one entry alone counts: the id's, else `atari` for an Atari game, else `default`."""
    entries = {key.strip().lower(): value for key, value in content.items()}
    for name in (kind.id, kind.id.rpartition(":")[2], kind.group, "default"):
        if name.lower() in entries:
            return dict(parse_value(name, values.mapping, entries[name.lower()], path))
    raise UsageError(f"{path} has no entry for {kind.id}.{suggestion(kind.id.lower(), entries)}")


def layer_of(
    content: Mapping[str, Any], path: str, changes: Mapping[str, Any], flags: Mapping[str, Any], kind: Kind, cores: int
) -> Layer:
    """The entry of the file at `path`, with `changes` to its keys. No shipped setting shows through it."""
    from a3c.envs.defaults import shipped_layers  # Gymnasium: only now, so that mistakes in flags answer at once

    algo = _algo_of(path, flags.get("algo"))
    if algo not in ALGORITHMS:
        raise UsageError(f"--dialect zoo needs --algo, as one of {', '.join(ALGORITHMS)}.")
    entry = _Entry(_lower_keys(_entry_for(content, path, kind)) | dict(changes), algo, path)
    if entry["n_timesteps"] is None and not (flags.get("steps") or flags.get("time")):
        raise UsageError(f"{path}: n_timesteps is missing. Add it, or give -n.")

    below = {name: DEFINITIONS[name].default for name in values_of(shipped_layers(kind, Settings(algo=algo)))}
    layer: dict[str, Any] = {
        name: value for name, value in (below | OFF).items() if applies(name, algo) and name not in KEPT
    }
    layer |= {"env": kind.id, "algo": algo}
    layer |= {name: entry.setting(key, name) for key, name in SAME_MEANING.items() if key in entry}
    envs = entry.setting("n_envs", "envs_per_worker")
    layer.update(_network(entry, algo))
    layer.update(_optimizer(entry))
    layer.update(_environment(entry, algo))
    layer.update(
        _replay(entry, algo, envs) if algorithms.ALGORITHMS[algo].mode is Mode.REPLAY else _on_policy(entry, algo)
    )
    layer.update(_workers(entry, envs, layer["num_steps"], flags.get("workers"), cores))
    layer["eval_temperature"] = float(kind.group == "atari" or "minigrid" in kind.id.lower())
    if kind.group == "atari":
        layer["env_kwargs"] = {"obs_type": "rgb"} | layer["env_kwargs"]
    return Layer(f"{path}, as the Zoo reads it", layer, is_chosen=True)
