"""The layers that lie under what the user chose, as far as they are known without building the environment."""

from __future__ import annotations

import math
import secrets
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from a3c.config.checks import check
from a3c.config.layers import Layer, Merged, entries, merge, shipped_entries, shipped_file, values_of
from a3c.config.schema import DEFINITIONS, Marker, Settings, marked
from a3c.envs import ids
from a3c.envs.kind import Kind, task_name

USUAL_ENTROPY = DEFINITIONS["entropy_coef"].default
SHORT_BUDGET = 50_000  # steps
SHORT_NUM_STEPS = 8


class Draft(NamedTuple):
    """A run's layers, before they are checked."""

    kind: Kind
    defaults: list[Layer]
    chosen: list[Layer]
    filled: list[Layer]  # values that all the others leave unset

    def merged(self) -> Merged:
        return merge(*self.defaults, *self.chosen, *self.filled)

    def adapted(self, layers: Sequence[Layer]) -> Draft:
        """With further defaults."""
        return self._replace(defaults=[*self.defaults, *layers])

    def filled_in(self, layers: Sequence[Layer]) -> Draft:
        return self._replace(filled=[*self.filled, *layers])

    def checked(self, is_new: bool = True) -> Merged:
        merged = self.merged()
        check(merged)
        self.kind.check(merged, is_new)
        return merged


def shipped_layers(kind: Kind, settings: Settings) -> list[Layer]:
    """A3C's defaults for this environment and preset, and over them the algorithm's own."""
    own = [layer for file in settings.traits.files for layer in shipped_entries(file, kind.entries)]
    return [*kind.defaults(settings.preset), *own]


def draft_of(chosen: Sequence[Layer], crop_file: str | None = None) -> Draft:
    """That of a new run."""
    kind, chosen = resolved_ids(chosen)
    chosen += kind.crop_table(crop_file) if crop_file else []
    draft = Draft(kind, shipped_layers(kind, Settings(**values_of(chosen))), chosen, [])
    merged = draft.merged()
    draft = draft.adapted(
        [*_rate_for_optimizer(merged, kind), *implied(merged, kind), *_for_short_budget(merged.settings, kind)]
    )
    has_seed = merged.settings.seed is not None
    return draft if has_seed else draft.filled_in([Layer("drawn at random", {"seed": secrets.randbelow(2**31)})])


def resolve(given: Mapping[str, Any], crop_file: str | None = None) -> Settings:
    """What a new run with these settings would have, if probing its environment changed nothing."""
    return draft_of([Layer("the call", given, is_chosen=True)], crop_file).checked().settings


def resolved_ids(layers: Sequence[Layer], under: Sequence[Layer] = ()) -> tuple[Kind, list[Layer]]:
    """The layers with one spelling for each id. One that was written for another game loses what fits only that."""
    settings = Settings(**values_of([*under, *layers]))
    kind = ids.identify(settings.env, settings.gym_packages)
    resolved = []
    for layer in layers:
        values = dict(layer.values)
        if "env" in values and task_name(values["env"]) != task_name(kind.id):
            values = {name: value for name, value in values.items() if name not in marked(Marker.ONE_GAME)}
        if "env" in values:
            values["env"] = kind.id
        if values.get("eval_env") not in (None, values_of(under).get("eval_env")):
            eval_id = ids.identify(values["eval_env"], settings.gym_packages).id
            values["eval_env"] = kind.id if ids.bare(eval_id) == ids.bare(kind.id) else eval_id
        resolved.append(layer._replace(values=values))
    return kind, resolved if "env" in values_of([*under, *layers]) else [
        Layer("the default", {"env": kind.id}),
        *resolved,
    ]


def _rate_for_optimizer(merged: Merged, kind: Kind) -> list[Layer]:
    """A rate that was chosen for SOAP does not suit another optimizer."""
    optimizer = merged.settings.optimizer
    if merged.chosen.get("optimizer") != "Soap" or optimizer == "Soap":
        return []
    return entries(shipped_file("optimizers.yml")[optimizer], kind.entries, f"settings/optimizers.yml: {optimizer}")


def _for_short_budget(settings: Settings, kind: Kind) -> list[Layer]:
    """The usual values would leave it few updates, or none. A shipped entry keeps its own rollouts."""
    steps = settings.steps or math.inf
    changes = {}
    if settings.reads("learning_starts") and settings.learning_starts > steps / 2:
        changes["learning_starts"] = int(steps // 4)
    if settings.builtin_algo == "a3c" and steps <= SHORT_BUDGET and not kind.defaults(settings.preset):
        changes["num_steps"] = SHORT_NUM_STEPS
    return [Layer("a short budget", changes)]


def implied(merged: Merged, kind: Kind) -> list[Layer]:
    """Defaults that follow from what the user chose."""
    settings = merged.settings
    layers = []
    if settings.encoder:
        layers.append(
            Layer("your encoder gets observations as they are", {"normalize_observations": False, "image_size": None})
        )
    if "normalize_rewards" in merged.chosen and not settings.normalize_rewards:
        layers.append(Layer("rewards are to stay raw", {"rescale_rewards": False}))
    if merged.chosen.get("log_barrier") and not settings.log_barrier:
        layers.append(Layer("in place of the log barrier", {"entropy_coef": USUAL_ENTROPY}))
    if settings.hindsight:
        raw = {"return_steps": 1, "normalize_rewards": False, "reward_transform": "none"}
        layers.append(Layer("hindsight relabels single, raw rewards", raw))
    return [*layers, *kind.implied(merged)]
