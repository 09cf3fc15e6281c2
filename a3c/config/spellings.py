"""Other spellings of settings: RL Baselines Zoo's keys, flag aliases, dashes and capitals."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from a3c.config import values
from a3c.config.schema import parse_settings, parse_value
from a3c.errors import UsageError

RENAMED = {
    "learning_rate": "lr",
    "n_steps": "num_steps",
    "ent_coef": "entropy_coef",
    "vf_coef": "value_coef",
    "n_timesteps": "steps",
    "gae_lambda": "tau",
    "n_envs": "envs_per_worker",
    "normalize_advantage": "normalize_loss",
    "lstm_hidden_size": "hidden_size",
    "n_epochs": "epochs",
    "n_critic_updates": "epochs",
    "target_kl": "max_kl",
    "cg_damping": "damping",
    "cg_max_steps": "cg_steps",
    "n_critics": "critics",
    "noise_std": "action_noise",
    "target_policy_noise": "target_noise",
}


def _normalize(value: Any) -> dict[str, Any]:
    if isinstance(value, str) and value.lstrip().startswith(("{", "dict(")):
        value = values.literal(value)
    if not isinstance(value, Mapping):
        value = dict.fromkeys(("norm_obs", "norm_reward"), values.switch(value))
    if unknown := set(map(str, value)) - {"norm_obs", "norm_reward"}:
        raise ValueError(f"has {min(unknown)}, and only norm_obs and norm_reward have a meaning here")
    return {"normalize_observations": value.get("norm_obs", True), "normalize_rewards": value.get("norm_reward", True)}


def _net_arch(value: Any) -> dict[str, Any]:
    if isinstance(value, str):
        value = values.literal(value)
    if isinstance(value, list | tuple) and len(value) == 1 and isinstance(value[0], Mapping):
        value = value[0]
    if isinstance(value, Mapping):
        if set(value) != {"pi", "vf"} or value["pi"] != value["vf"]:
            raise ValueError("must be one list of layers: actor and critic share them here")
        value = value["pi"]
    return {"net_arch": value}


def _policy(value: Any) -> dict[str, Any]:
    names = [f"{kind}{memory}Policy" for kind in ("Mlp", "Cnn", "MultiInput") for memory in ("", "Lstm")]
    return {"memory": "lstm" if "Lstm" in values.choice(*names)(value) else "none"}


_TRANSLATED: dict[str, Callable[[Any], dict[str, Any]]] = {
    "normalize": _normalize,
    "net_arch": _net_arch,
    "policy": _policy,
    "activation_fn": lambda value: {"activation": str(value).rpartition(".")[2]},
    "use_rms_prop": lambda value: {"optimizer": "RMSprop" if values.switch(value) else "Adam"},
}


def _spellings(given: Mapping[str, Any], source: str) -> Iterator[tuple[str, str, Any]]:
    """(the key as written, the setting's name, its value)"""
    for written, value in given.items():
        key = re.sub(r"[-\s]", "_", written.strip().lower().lstrip("-"))
        if key == "policy_kwargs":
            yield from _spellings(parse_value(key, values.mapping, value, source), source)
        elif key in _TRANSLATED:
            for name, translated in parse_value(key, _TRANSLATED[key], value, source).items():
                yield written, name, translated
        else:
            yield written, RENAMED.get(key, key), value


def parse_layer(given: Mapping[str, Any], source: str = "") -> dict[str, Any]:
    """Checked settings under their own names, from any accepted spelling."""
    layer: dict[str, Any] = {}
    spelt: dict[str, str] = {}
    for written, name, value in _spellings(given, source):
        if name in layer:
            raise UsageError(f"{source or 'The call'} sets {name} twice, as {spelt[name]} and as {written}.")
        layer[name] = value
        spelt[name] = written
    return parse_settings(layer, source)
