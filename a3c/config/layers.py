"""Layering: defaults, shipped files (family, then environment), the user's file, then flags."""

from __future__ import annotations

import dataclasses
import difflib
import re
import secrets
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from a3c.config import values
from a3c.config.algorithms import A3C_ONLY, DISCOUNT
from a3c.config.files import read_mapping, shipped
from a3c.config.presets import PRESETS
from a3c.config.registry import (
    DEFINITIONS,
    TRAITS,
    RunSettings,
    algorithms_that,
    algorithms_that_read,
    applies,
    with_role,
)
from a3c.config.schema import Role, Settings, parse_value
from a3c.config.spellings import parse_layer
from a3c.errors import UsageError, suggestion

SETTINGS_VERSION = 1  # of settings files; those that we write carry it as about.format
# A run's settings.yml that is older than these settings lacks them. It repeats its run with their built-in defaults.
LATER_SETTINGS = ("momentum", "conv_lr_scale", "global_pool", "adaptive_gamma", "egocentric", *A3C_ONLY)
OF_ONE_GAME = ("crop", "player_sprite")  # a run's settings.yml passes these on only to its own game
ATARI_ONLY = (*OF_ONE_GAME, "color", "max_pool", "egocentric", "count_lives")


class Identity(NamedTuple):
    env: str  # the resolved id
    game: str | None  # its Atari game, if it is one


Identify = Callable[[str, list[str]], Identity]  # from an id as typed, and the modules that may register it


def _plain(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower().removeprefix("ale/").rpartition(":")[2])


def _is_keyed(content: Mapping[str, Any]) -> bool:
    return any(
        isinstance(value, dict) and key.lower().replace("-", "_") not in {"policy_kwargs", "normalize", *DEFINITIONS}
        for key, value in content.items()
    )


def _sections(content: Mapping[str, Any], identity: Identity) -> list[Any]:
    """The entries of a keyed file that apply, from the general to the particular."""
    by_name = {_plain(key): value for key, value in content.items()}
    family = ["atari", identity.game] if identity.game else [identity.env.rpartition(":")[2].partition("-")[0]]
    names = ["default", *family, identity.env]
    return [by_name[_plain(name)] or {} for name in names if _plain(name) in by_name]


def _merge(sections: list[Any], source: str) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for section in sections:
        merged = overlay(merged, parse_layer(parse_value("an entry", values.keywords, section, source), source))
    return merged


def overlay(lower: Mapping[str, Any], upper: Mapping[str, Any]) -> dict[str, Any]:
    """`upper` over `lower`. A budget replaces the one below whole, so `--time 8h` is not cut short by shipped steps.

    So does a discount: `--gamma 0.9` alone stays 0.9, and `--final-gamma` alone is reached within the budget.
    """
    gives_discount = "gamma" in upper or "final_gamma" in upper
    discount = {name: DEFINITIONS[name].default for name in DISCOUNT if name in lower} if gives_discount else {}
    budget = {"steps": None, "time": None} if upper.get("steps") or upper.get("time") else {}
    arguments = {"env_kwargs": lower["env_kwargs"] | upper.get("env_kwargs", {})} if "env_kwargs" in lower else {}
    return {**lower, **budget, **discount, **upper, **arguments}


def _of_a_run(content: dict[str, Any], flags: Mapping[str, Any], identify: Identify) -> dict[str, Any]:
    """What a run's own settings.yml asks of a new run."""
    if content.keys().isdisjoint(LATER_SETTINGS):
        content = content | {name: DEFINITIONS[name].default for name in LATER_SETTINGS}
    if "env" in flags and "env" in content and any(map(content.get, (*OF_ONE_GAME, "egocentric"))):
        packages = flags.get("gym_packages", [])
        if identify(flags["env"], packages).game != identify(str(content["env"]), packages).game:
            return {name: value for name, value in content.items() if name not in OF_ONE_GAME}
    return content


def user_layer(path: str | None, flags: Mapping[str, Any], env: str | None, identify: Identify) -> dict[str, Any]:
    """What the user asked for: their file under their flags. `env` serves if neither names one."""
    content = read_mapping(path) if path else {}
    about = content.pop("about", None)
    if isinstance(about, dict) and about.get("format", SETTINGS_VERSION) != SETTINGS_VERSION:
        raise UsageError(f"{path} has the newer format {about['format']}: upgrade a3c.")
    if isinstance(about, dict) and "commands" in about:
        content = _of_a_run(content, flags, identify)
    if not _is_keyed(content):
        return overlay(parse_layer(content, str(path)), flags)
    common = {key: value for key, value in content.items() if not _is_keyed({key: value})}
    entries = {key: value for key, value in content.items() if key not in common}
    for key in entries:
        if difflib.get_close_matches(key.lower(), [*DEFINITIONS, "policy_kwargs"], cutoff=0.85):  # a setting, misspelt
            parse_layer({key: None}, str(path))
    named = parse_layer(common, str(path)).get("env")
    ids = [key for key in entries if re.search(r"[-_]v\d+$", key, re.IGNORECASE)]
    env = flags.get("env") or named or env or (ids[0] if len(ids) == 1 else None)
    if env is None:
        raise UsageError(f"{path} has entries for several environments: choose one with --env.")

    def layer(identity: Identity) -> dict[str, Any]:
        return overlay(_merge([common, *_sections(entries, identity)], str(path)), flags)

    identity = identify(env, layer(Identity(env, None)).get("gym_packages", []))
    if not _sections(entries, identity):
        raise UsageError(f"{path} has no entry for {identity.env}.{suggestion(identity.env, entries)}")
    return {**layer(identity), "env": env}


def shipped_layer(identity: Identity, preset: str, algo: str = "a3c") -> dict[str, Any]:
    """A3C's settings for this environment, under the algorithm's own. A fixed preset keeps its network."""
    traits = TRAITS[algo]
    layer = _a3c_layer(identity, preset)
    if not traits.inherits_a3c_tuning:
        layer = {name: value for name, value in layer.items() if Role.TUNED not in DEFINITIONS[name].role}
    if "log_barrier" not in traits.reads:
        layer = _without_a3c_exploration(layer)
    if not traits.recurrent:
        layer["memory"] = "none"
    own = [parse_layer(traits.defaults, f"the defaults of {algo}")]
    for file in traits.tuned_files:
        content = read_mapping(shipped("settings") / file)
        if identity.game:
            content.pop("default", None)  # that entry is for everything but Atari
        own.append(_merge(_sections(content, identity), file))
    fixed = [*with_role(Role.SHAPES_WEIGHTS), "max_pool"] if PRESETS[preset].is_fixed else []
    for upper in own:
        layer = overlay(layer, {name: value for name, value in upper.items() if name not in fixed})
    return layer


def _without_a3c_exploration(layer: dict[str, Any]) -> dict[str, Any]:
    """The usual entropy bonus comes back, where the log barrier had replaced it."""
    dropped = {*A3C_ONLY, "entropy_coef"} if layer.get("log_barrier") else A3C_ONLY
    return {name: value for name, value in layer.items() if name not in dropped}


def _a3c_layer(identity: Identity, preset: str) -> dict[str, Any]:
    if not identity.game:
        if preset != DEFINITIONS["preset"].default:
            raise UsageError(f"--preset {preset} is for Atari games, and {identity.env} is not one.")
        return _merge(_sections(read_mapping(shipped("settings") / "gymnasium.yml"), identity), "gymnasium.yml")
    content = read_mapping(shipped("settings") / "atari.yml")
    if base := PRESETS[preset].base:
        return overlay(_a3c_layer(identity, base), _merge([content[preset]], "atari.yml"))
    return _merge([content[preset]], "atari.yml")


def crop_for(game: str, preset: str, path: str | None) -> dict[str, int] | None:
    """A game's row in the user's crop table, else in the shipped one. The shipped Default serves `classic` only."""
    tables = [(path, True)] if path else []
    for file, has_default in [*tables, (str(shipped("settings") / "crops.json"), PRESETS[preset].is_fixed)]:
        rows = {_plain(key): parse_value(key, values.crop, row, file) for key, row in read_mapping(file).items()}
        found: dict[str, int] | None = rows.get(_plain(game)) or (rows.get("default") if has_default else None)
        if found:
            return found
    return None


def resolve(user: Mapping[str, Any], identify: Identify, crop_file: str | None = None) -> Settings:
    """The settings of a new run."""
    identity = identify(user.get("env", DEFINITIONS["env"].default), user.get("gym_packages", []))
    preset = user.get("preset", DEFINITIONS["preset"].default)
    algo = user.get("base_algo") or user.get("algo", DEFINITIONS["algo"].default)
    below = shipped_layer(identity, preset, algo)
    if user.get("encoder"):  # the user's encoder gets observations as they are
        below["normalize_observations"] = False
    if user.get("normalize_rewards") is False:  # the user wants raw rewards
        below["rescale_rewards"] = False
    if user.get("base_algo") and identity.game:  # its own loss may know nothing of held actions, or of the barrier
        below = _without_a3c_exploration(below)
    if below.get("log_barrier") and user.get("log_barrier") == 0:  # something must keep the policy exploring
        del below["entropy_coef"]
    _refuse_unread(user, below, algo)
    merged = overlay(below, {**user, "env": identity.env})
    if identity.game and (crop_file or "crop" not in merged):
        merged["crop"] = crop_for(identity.game, preset, crop_file)
    if merged.get("seed") is None:
        merged["seed"] = secrets.randbelow(2**31)
    return checked(RunSettings(**merged), identity)


def _refuse_unread(user: Mapping[str, Any], below: Mapping[str, Any], algo: str) -> None:
    """A change that the algorithm would ignore is a mistake."""
    optimizer = user.get("optimizer") or below.get("optimizer", DEFINITIONS["optimizer"].default)
    unread_by_optimizer = {"conv_lr_scale": optimizer != "Soap", "momentum": optimizer.startswith("RMSprop")}
    for name, value in user.items():
        if value == below.get(name, DEFINITIONS[name].default):
            continue
        if unread_by_optimizer.get(name) and value != DEFINITIONS[name].default:
            raise UsageError(f"{name} has no meaning for the optimizer {optimizer}.")
        if name == "repeat_bonus" and value and applies(name, algo) and {**below, **user}.get("action_repeat", 1) == 1:
            raise UsageError("repeat_bonus has no meaning without an action_repeat of 2 or more.")
        if (name, algo) == ("log_std_init", "sac") and not user.get("use_sde"):
            raise UsageError("log_std_init has no meaning for sac without use_sde.")
        if not applies(name, algo):
            meant = " Did you mean target_rate?" * (name == "tau" and applies("target_rate", algo))
            raise UsageError(f"{name} has no meaning for {algo}, only for {algorithms_that_read(name)}.{meant}")


def checked(settings: Settings, identity: Identity) -> Settings:
    """Refuse settings that are each valid, but not together."""
    preset = PRESETS[settings.preset]
    if not identity.game and (given := [name for name in ATARI_ONLY if getattr(settings, name)]):
        raise UsageError(f"These settings are for Atari games, and {identity.env} is not one: {', '.join(given)}.")
    if settings.algo_kwargs and not settings.base_algo:
        raise UsageError(f"algo_kwargs are for an algorithm of your own. {settings.algo} takes ordinary settings.")
    if settings.encoder_kwargs and not settings.encoder:
        raise UsageError("encoder_kwargs are for an encoder of your own: add --encoder module:Class.")
    if settings.encoder and settings.memory_inputs:
        raise UsageError("memory_inputs reads the built-in encoder's inputs, and cannot be used with your own.")
    if settings.adaptive_gamma and settings.final_gamma is None:
        raise UsageError("adaptive_gamma needs final_gamma, the highest discount that it may choose.")
    if settings.amsgrad and settings.optimizer.startswith("RMSprop"):
        raise UsageError("--amsgrad is a variant of Adam, and does not apply to RMSprop.")
    if settings.network == "sb3" and (settings.memory_inputs or settings.distribution != "gaussian" or preset.is_fixed):
        raise UsageError("network sb3 has no memory_inputs, no beta distribution and no classic preset.")
    if settings.network != "sb3" and (settings.use_sde or not settings.critic_memory):
        raise UsageError("use_sde and critic_memory are for network sb3.")
    if not settings.traits.recurrent and (settings.memory != "none" or preset.is_fixed):
        able = algorithms_that(lambda traits: traits.recurrent)
        raise UsageError(f"{settings.algo} cannot train a network with memory. These can: {able}.")
    if settings.memory_inputs and settings.memory == "none":
        raise UsageError("memory_inputs needs a memory: add --memory gru or --memory lstm.")
    if preset.is_fixed:
        allowed = RunSettings(**shipped_layer(identity, settings.preset))
        for name in with_role(Role.SHAPES_WEIGHTS):
            if name not in ("preset", "hidden_size", "crop") and getattr(settings, name) != getattr(allowed, name):
                raise UsageError(f"The {settings.preset} preset has a fixed network: {name} cannot be changed.")
        if settings.max_pool or settings.crop is None:
            raise UsageError(f"The {settings.preset} preset has fixed frames: it needs a crop, and has no max_pool.")
    return settings


def continued(stored: Settings, user: Mapping[str, Any], identity: Identity) -> Settings:
    """The settings of a resumed run: as stored, with the changes that a run allows."""
    _refuse_unread(user, dataclasses.asdict(stored), stored.builtin_algo)
    merged = overlay(dataclasses.asdict(stored), {**user, "env": identity.env})
    for name in with_role(Role.FIXED | Role.SHAPES_WEIGHTS):
        if merged[name] != getattr(stored, name):
            raise UsageError(
                f"The run was trained with {name} {getattr(stored, name)}, which cannot become {merged[name]} "
                "on --resume. Start a new run, with --load if the weights fit."
            )
    return checked(RunSettings(**merged), identity)
