"""Command-line flags, made from the settings dataclass."""

from __future__ import annotations

import argparse
from typing import Any

from a3c.config import values
from a3c.config.algorithms import algorithms_that_read, applies
from a3c.config.layers import shipped_entries, values_of
from a3c.config.schema import DEFINITIONS, ENVIRONMENT, OTHERS, WHAT, parse_value
from a3c.config.spellings import parse_layer

DIALECTS = ("a3c", "zoo")


def _spell(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, list):
        return " ".join(map(str, value))
    return f"{value:,}" if isinstance(value, int) else f"{value:g}" if isinstance(value, float) else str(value)


def add_settings_flags(parser: argparse.ArgumentParser, lists: tuple[str, ...] = ()) -> None:
    """One flag for each setting. Values stay text until `given_settings`, and absent flags leave no trace.

    The settings named in `lists` take several values, which the command must take out itself.
    """
    atari = values_of(shipped_entries("atari.yml", ["fast"]))
    headings = dict.fromkeys(definition.heading for definition in DEFINITIONS.values())
    groups = {heading: parser.add_argument_group(heading) for heading in headings}
    groups[OTHERS].description = "Each has its own defaults, for these and for the learning flags: see --dry-run."
    for name, definition in DEFINITIONS.items():
        if not definition.help:
            continue
        on_atari = atari.get(name, definition.default)
        elsewhere = definition.default
        shown = _spell(on_atari) if on_atari == elsewhere else f"Atari {_spell(on_atari)}, else {_spell(elsewhere)}"
        remark = "" if on_atari in (None, [], {}) else f" (default: {shown})"
        if not applies(name, DEFINITIONS["algo"].default):
            remark = f" ({algorithms_that_read(name)})"
        options: dict[str, Any] = {"metavar": definition.metavar}
        if isinstance(definition.default, bool):
            options = {"action": argparse.BooleanOptionalAction}
        elif isinstance(definition.default, list | dict):
            options |= {"nargs": "+", "action": "extend"}
        elif name in (*lists, "image_size"):
            options |= {"nargs": "+"}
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
        choices=DIALECTS,
        type=str.lower,
        help="zoo reads that file as RL Baselines3 Zoo does; default: as it looks",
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
    return parse_layer(given)


def given_files(arguments: argparse.Namespace) -> dict[str, Any]:
    """What else the command line says of settings, as keywords of `Request.of`."""
    hyperparams = parse_value("hyperparams", lambda words: values.pairs(words, of_settings=True), arguments.hyperparams)
    files = {"settings_file": arguments.settings, "crop_file": arguments.env_config}
    return {"hyperparams": hyperparams, "dialect": arguments.dialect, **files}


def words_for(name: str, value: Any) -> list[str]:
    """The words of a command line that give a setting this value."""
    flag = name.replace("_", "-")
    if not DEFINITIONS[name].help or isinstance(value, dict | list):
        return ["--hyperparams", f"{name}:{value}"]
    if isinstance(value, bool):
        return [f"--{flag}" if value else f"--no-{flag}"]
    return [f"--{flag}", "none" if value is None else str(value)]
