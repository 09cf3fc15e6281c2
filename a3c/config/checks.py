"""Refusing settings that are each valid, but not together. Nothing changes them after this."""

from __future__ import annotations

from a3c.config.algorithms import algorithms_that, algorithms_that_read, applies
from a3c.config.arguments import MAX_CHARACTERS, TOO_LONG
from a3c.config.layers import Merged
from a3c.config.presets import PRESETS
from a3c.config.schema import DEFINITIONS, Settings
from a3c.errors import UsageError


def check(merged: Merged) -> None:
    settings = merged.settings
    for name, replaced in merged.chosen.items():
        if getattr(settings, name) not in (replaced, DEFINITIONS[name].default):
            _check_is_read(name, settings)
        if len(repr(getattr(settings, name))) > MAX_CHARACTERS:
            raise UsageError(f"{name} {TOO_LONG}.")
    is_fixed = PRESETS[settings.preset].is_fixed
    if settings.workers and settings.simulate_cores:
        raise UsageError("--simulate-cores runs in one process. Give --workers 0, or --simulate-cores none.")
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
    if settings.network == "sb3" and (settings.memory_inputs or settings.distribution != "gaussian" or is_fixed):
        raise UsageError("network sb3 has no memory_inputs, no beta distribution and no classic preset.")
    if settings.network != "sb3" and (settings.use_sde or not settings.critic_memory):
        raise UsageError("use_sde and critic_memory are for network sb3.")
    if not settings.traits.recurrent and settings.memory != "none":
        able = algorithms_that(lambda traits: traits.recurrent)
        raise UsageError(f"{settings.algo} cannot train a network with memory. These can: {able}.")
    if settings.memory_inputs and settings.memory == "none":
        raise UsageError("memory_inputs needs a memory: add --memory gru or --memory lstm.")


def _check_is_read(name: str, settings: Settings) -> None:
    """A change that the run would ignore is a mistake."""
    algo = settings.builtin_algo
    condition = DEFINITIONS[name].only_if
    if not applies(name, algo):
        meant = " Did you mean target_rate?" if name == "tau" and applies("target_rate", algo) else ""
        raise UsageError(f"{name} has no meaning for {algo}, only for {algorithms_that_read(name)}.{meant}")
    if condition and condition.otherwise and not condition.holds(settings):
        raise UsageError(f"{name} has no meaning {condition.otherwise.format_map(vars(settings))}.")
