"""Turning whatever an earlier release stored into today's form, as it is read. No other file knows those releases.

Format 1 is that of release 0.1, which came in two forms. The first wrote fewer settings, no final score, only some of
the episodes, and run.json in the model folder alone.

release_0.1.json has the defaults of that release. Its `built_in` values also stand for the settings that a stored run
lacks, so a new setting gets an entry there, with the value that keeps the old behaviour.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import json
import os
import re
from collections.abc import Iterable, Iterator
from importlib import resources
from pathlib import Path
from typing import Any

from a3c import credentials
from a3c.config.layers import Layer, entries, merge, values_of
from a3c.config.schema import DEFINITIONS, Marker, Settings, marked, parse_settings
from a3c.errors import UsageError, brief

FORMAT = 2  # of checkpoints, settings files, run.json, event logs and studies
Content = dict[str, Any]

# The first form lacks these, and a new run from its settings.yml must not get today's values for them.
LATER = {"momentum", "conv_lr_scale", "global_pool", "adaptive_gamma", "egocentric", "repeat_bonus", "rescale_rewards"}
LATER |= {"action_masks", "cap_episodes", *marked(Marker.PLAIN_CHOICES)}
SINCE_FORMAT_2 = {"image_size", "scale_each_input"}  # the same, for both forms
# Release 0.1 fitted these to the machine and the environment, so a value other than the default proves no choice.
FITTED = {"workers", "predict_weights", "reference_batch", *marked(Marker.ONE_GAME | Marker.INCIDENTAL)}


def checked_format(found: object, name: object) -> int:
    if type(found) is not int or found < 1:
        raise UsageError(f"{name} is damaged: its format is {brief(found)}.")
    if found > FORMAT:
        raise UsageError(f"{name} has the newer format {found}, and this a3c reads up to {FORMAT}: upgrade a3c.")
    return found


@functools.cache
def _release() -> Content:
    return dict(json.loads((resources.files("a3c.runs") / "release_0.1.json").read_bytes()))


def _without_secrets(stored: Content) -> Content:
    """Format 1 held them."""
    return {name: credentials.hidden(value, name, keep_in=credentials.stored) for name, value in stored.items()}


def _settings(stored: Content, version: int, source: object) -> Settings:
    stored = _without_secrets(stored) if version == 1 else stored
    return Settings(**parse_settings(_release()["built_in"] | stored, str(source)))


def _old_defaults(settings: Settings) -> Content:
    """What release 0.1 gave a run with this environment, preset and algorithm."""
    from a3c.envs import ids  # Gymnasium: only for such runs

    kind = ids.kind_of(settings.env)
    files = _release()["files_of"][settings.builtin_algo] + (["entropy"] if settings.base_algo == "a3c" else [])
    names = [*kind.entries, f"{kind.group} {settings.preset}"]
    layers = [layer for file in files for layer in entries(_release()["files"][file], names, file)]
    own_encoder = Layer("", {"normalize_observations": False} if settings.encoder else {})
    return values_of([Layer("", _release()["built_in"]), *layers, own_encoder])


def _named_in(command: str) -> dict[str, str]:
    """The flags of a recorded command, or the keywords of a recorded call, with their values as typed."""
    if command.startswith("a3c.train("):
        return dict(re.findall(r"[( ](\w+)=(.*?)(?=, \w+=|\)$)", command))
    named = {}
    for flag, value in re.findall(r" --?([a-z][\w-]*)(.*?)(?= --?[a-z]|$)", command):
        name = flag.removeprefix("no-").replace("-", "_")
        name = {"n": "steps", "n_timesteps": "steps", "gae_lambda": "tau", "i": "load"}.get(name, name)
        named[name] = "false" if flag.startswith("no-") else value.strip(" ='") or "true"
        if name == "hyperparams":
            named |= dict(re.findall(r"\s'?(\w+):(\S+)", value))
    return named


def _provenance(settings: Settings, commands: list[str], loaded_from: str | None = None) -> Content:
    """Format 1 has none, so it is inferred: the user chose what their command names, and what is not the default."""
    defaults = _old_defaults(settings)
    first, *later = list(map(_named_in, commands)) or [{}]
    fitted = FITTED | ({"envs_per_worker"} if settings.reference_batch or settings.envs_per_worker == 1 else set())
    named = {*first, *(["crop"] if "env_config" in first else [])}
    values = vars(settings)
    chosen = {
        name: defaults[name]
        for name in values
        if name in named or (values[name] != defaults[name] and name not in fitted)
    }
    sources = {name: "release 0.1" for name in values if values[name] != DEFINITIONS[name].default}
    sources |= dict.fromkeys(chosen, "chosen under release 0.1")
    loaded_from = loaded_from or first.get("load")
    inputs = {"load": {"name": loaded_from, "digest": None}} if loaded_from else {}
    changeable = DEFINITIONS.keys() - marked(Marker.INCIDENTAL | Marker.FIXED | Marker.SHAPES_WEIGHTS).keys()
    changed = [name for resume in later for name in resume if name in changeable and resume[name] != first.get(name)]
    before = {name: first.get(name, "default") for name in changed}
    changes = [{"at": "an unknown step", "before": before}] if before else []
    return {"sources": sources, "chosen": chosen, "inputs": inputs, "changes": changes}


def checkpoint(content: Content, path: Path) -> Content:
    """With its `settings` parsed."""
    settings = _settings(content["settings"], content["version"], path)
    if content["version"] == 1:
        content = content | {
            "provenance": _provenance(settings, []),
            "highest_mean": content["best_score"],
            "scoring": None,
        }
    return content | {"settings": settings}


def settings_file(content: Content, path: object) -> Content:
    """What a file asks of a new run. It may be a run's own settings.yml."""
    content = dict(content)
    about = content.pop("about", None)
    if isinstance(about, dict):
        checked_format(about.get("format", 1), path)
    if isinstance(about, dict) and "commands" in about and content.keys().isdisjoint(LATER):
        content |= {name: _release()["built_in"][name] for name in LATER}
    if isinstance(about, dict) and "commands" in about and about.get("format", 1) == 1:
        content = {name: _release()["built_in"][name] for name in SINCE_FORMAT_2} | content
    return content


def run_settings(stored: Content, about: Content, path: Path) -> tuple[Settings, Content]:
    """The two parts of a run's settings.yml."""
    version = checked_format(about.get("format", 1), path)
    settings = _settings(stored, version, path)
    if version > 1:
        return settings, about
    commands = [credentials.scrubbed(command) for command in about.get("commands", [])]
    origins = _in_train_log(path.parent, r"\S+ \S+ (?:Starting from the weights of (.+)|Fine-tuning (.+?), which)")
    provenance = _provenance(settings, commands, origins and (origins[1] or origins[2]))
    return settings, about | provenance | {"commands": commands, "has_every_episode": "log_info" in stored}


def eval_env(settings: Settings) -> str | None:
    """The resolved id of a run's `eval_env`. Format 1 stored it as typed.

    It then got the run's `env_kwargs` only if it was typed as `env` is stored, so such runs stay unlike the others.
    """
    from a3c.envs import ids

    typed = settings.eval_env
    if typed and ":" not in typed and not settings.gym_packages:
        with contextlib.suppress(UsageError):
            resolved = ids.identify(typed, []).id
            return typed if resolved == settings.env and settings.env_kwargs else resolved
    return typed


def _in_train_log(logs: Path, pattern: str) -> re.Match[str] | None:
    """Some facts stood only in the start-up lines."""
    with contextlib.suppress(OSError), (logs / "train.log").open(encoding="utf-8", errors="replace") as file:
        return next(filter(None, (re.match(pattern, line) for line in itertools.islice(file, 10))), None)
    return None


def way_to_models(logs: Path) -> str | None:
    """For logs that have no run.json."""
    with contextlib.suppress(ValueError):  # there is no relative path to another Windows drive
        if match := _in_train_log(logs, r"\S+ \S+ Run (.+) \(seed \d+\), in (.*\1) and (.*\1)$"):
            return os.path.relpath(match[3], match[2])
    return None


def events(stored: Iterable[Content], settings: Settings | None) -> Iterator[Content]:
    """In format 1 the best score was the highest mean. Where there is no final score, the closing evaluation serves."""
    version = 1
    highest: Any = None
    latest: Content = {}
    for event in stored:
        if event["kind"] == "start":
            version = event.get("format", 1)
        elif version == 1 and event["kind"] == "eval":
            latest = event
            highest = event["mean"] if highest is None else max(highest, event["mean"])
            event = event | {"best_score": highest}
        elif version == 1 and event["kind"] == "end":
            event = {"best_score": highest} | event
            if "final_score" not in event:
                is_closed = latest.get("steps") == event["steps"]
                is_spent = settings and settings.is_spent(event["steps"], event["seconds"], highest)
                event |= {"final_score": latest["mean"] if is_closed and is_spent else None, "is_inferred": True}
        yield event


def study(stored: Content, name: str, base_algo: str | None) -> Content:
    """What a study keeps among its attributes, with its `settings` parsed. Format 1 kept only those that were fixed."""
    from a3c.envs import defaults, ids

    source = f"The study {name}"
    if checked_format(stored.get("format"), source) > 1:
        return stored | {"settings": _settings(stored["settings"], FORMAT, source)}
    fixed = Layer(source, parse_settings(_without_secrets(stored["fixed"]), source), is_chosen=True)
    named = Settings(**{**fixed.values, "base_algo": base_algo})
    old = Layer("release 0.1", _old_defaults(named) | {"base_algo": base_algo})
    settings, sources, chosen = merge(old, *defaults.implied(merge(old, fixed), ids.kind_of(named.env)), fixed)
    provenance = {"sources": sources, "chosen": chosen, "inputs": {}, "changes": []}
    return {"format": FORMAT, "settings": settings, "provenance": provenance, "space": stored["space"]}
