"""Command-line flags, made from the settings dataclass."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

from a3c.config import values
from a3c.config.files import read_mapping, shipped
from a3c.config.registry import DEFINITIONS, algorithms_that_read, applies
from a3c.config.schema import ENVIRONMENT, OTHERS, WHAT, parse_value
from a3c.config.spellings import parse_layer
from a3c.interop import zoo_dialect


def _spell(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, list):
        return " ".join(map(str, value))
    return f"{value:,}" if isinstance(value, int) else f"{value:g}" if isinstance(value, float) else str(value)


def add_settings_flags(parser: argparse.ArgumentParser) -> None:
    """One flag for each setting. Values stay text until `given_settings`, and absent flags leave no trace."""
    atari = parse_layer(read_mapping(shipped("settings") / "atari.yml")["fast"])
    other = parse_layer(read_mapping(shipped("settings") / "gymnasium.yml")["default"])
    headings = dict.fromkeys(definition.heading for definition in DEFINITIONS.values())
    groups = {heading: parser.add_argument_group(heading) for heading in headings}
    groups[OTHERS].description = "Each has its own defaults, for these and for the learning flags: see --dry-run."
    for name, definition in DEFINITIONS.items():
        if not definition.help:
            continue
        on_atari = atari.get(name, definition.default)
        elsewhere = other.get(name, definition.default)
        shown = _spell(on_atari) if on_atari == elsewhere else f"Atari {_spell(on_atari)}, else {_spell(elsewhere)}"
        remark = "" if on_atari in (None, [], {}) else f" (default: {shown})"
        if not applies(name, DEFINITIONS["algo"].default):
            remark = f" ({algorithms_that_read(name)})"
        options: dict[str, Any] = {"metavar": definition.metavar}
        if isinstance(definition.default, bool):
            options = {"action": argparse.BooleanOptionalAction}
        elif isinstance(definition.default, list | dict):
            options |= {"nargs": "+", "action": "extend"}
        groups[definition.heading].add_argument(
            *sorted(["--" + name.replace("_", "-"), *definition.aliases], key=lambda flag: flag.startswith("--")),
            dest=name,
            default=argparse.SUPPRESS,
            help=definition.help + remark,
            **options,
        )
    groups[WHAT].add_argument("--settings", metavar="FILE", help="YAML or JSON, flat or keyed by environment id")
    groups[WHAT].add_argument(
        "--dialect",
        choices=zoo_dialect.DIALECTS,
        type=str.lower,
        default="a3c",
        help="zoo reads that file as RL Baselines3 Zoo does (default: a3c)",
    )
    groups[WHAT].add_argument(
        "--hyperparams", metavar="KEY:VALUE", nargs="+", action="extend", default=[], help="any settings, by name"
    )
    groups[ENVIRONMENT].add_argument("--env-config", metavar="FILE", help="an Atari crop table")


def given_settings(arguments: argparse.Namespace) -> dict[str, Any]:
    """The settings that the command line holds, checked."""
    given = {name: value for name, value in vars(arguments).items() if name in DEFINITIONS}
    for name, value in given.items():
        if isinstance(DEFINITIONS[name].default, dict):
            given[name] = parse_value(name, values.pairs, value)
        elif isinstance(value, list):
            joined = ",".join(word.strip(",") for word in value)
            given[name] = joined.split(",") if name in ("agents", "log_info") else joined
    _, by_name = _hyperparams(arguments)
    return parse_layer(by_name, "--hyperparams") | parse_layer(given)


def given_files(arguments: argparse.Namespace) -> dict[str, Any]:
    """The files of settings that the command line names, and how to read them, as fields of a `Request`."""
    return {
        "settings_file": arguments.settings,
        "crop_file": arguments.env_config,
        "dialect": arguments.dialect,
        "entry_changes": _hyperparams(arguments)[0],
    }


def _hyperparams(arguments: argparse.Namespace) -> tuple[dict[str, Any], dict[str, Any]]:
    pairs = parse_value("hyperparams", values.pairs, arguments.hyperparams)
    return zoo_dialect.split_hyperparams(pairs, getattr(arguments, "dialect", "a3c"))


def add_model_flags(parser: argparse.ArgumentParser) -> None:
    """For commands that open a saved model."""
    add = parser.add_argument_group("Which model").add_argument
    add("model", nargs="?", metavar="RUN | FILE", help="a run's name, a checkpoint, or a classic .dat file")
    add("--last", action="store_true", help="the run's last weights, not its best")
    add("--pretrained", action="store_true", help="the shipped agent, even if you have runs")
    add("--model-dir", metavar="DIR", type=Path, default=Path("modeldata"), help="default: modeldata")
    add("--env", metavar="ID", default=argparse.SUPPRESS, help="default: the model's own; a .dat file needs it")
