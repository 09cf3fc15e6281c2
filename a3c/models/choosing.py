"""The model that the command line of `play` or `export` means. Its flags need no torch."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from a3c.config import user_classes
from a3c.errors import UsageError

if TYPE_CHECKING:
    from a3c.runs.checkpoint import Checkpoint


def add_choice_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("Which model").add_argument
    add("model", nargs="?", metavar="RUN | FILE", help="a run's name, a checkpoint, or a classic .dat file")
    add("--last", action="store_true", help="the run's last weights, not its best")
    add("--pretrained", action="store_true", help="the shipped agent, even if you have runs")
    add("--model-dir", metavar="DIR", type=Path, default=Path("modeldata"), help="default: modeldata")
    add("--env", metavar="ID", default=argparse.SUPPRESS, help="default: the model's own; a .dat file needs it")
    absent = argparse.SUPPRESS
    add = parser.add_argument_group("What it was trained with").add_argument
    add("--algo", metavar="NAME", default=absent, help="only a model of this algorithm; module:Class allows your own")
    add("--encoder", metavar="MODULE:CLASS", default=absent, help="allow your own, for a model from elsewhere")
    add("--env-config", metavar="FILE", help="the crop table of a .dat file")


def open_chosen(arguments: argparse.Namespace, flags: dict[str, Any]) -> tuple[Checkpoint, Path, str]:
    """The model, its file, and words that say which it is. `flags` are the settings among the `arguments`."""
    from a3c.models import catalogue, loading, trust

    env = flags.get("env")
    algo = flags.get("algo")
    path, which = catalogue.choose(
        arguments.model, arguments.model_dir, env=env, algo=algo, last=arguments.last, pretrained=arguments.pretrained
    )
    checkpoint = loading.open_model(path, env, arguments.env_config)
    stored = checkpoint.settings
    stands_in = user_classes.is_name(algo) and user_classes.is_name(stored.algo)  # the class may have been renamed
    if algo not in (None, stored.algo) and not stands_in:
        raise UsageError(f"{path} was trained by {stored.algo}, not by {algo}.")
    if flags.get("encoder") and not stored.encoder:
        raise UsageError(f"{path} has a built-in encoder, so it takes no --encoder.")
    trust.allow_classes(checkpoint, path, flags)
    return checkpoint, path, which
