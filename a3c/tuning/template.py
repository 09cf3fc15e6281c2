"""The settings that all trials of a study share, and a trial's own from one point of the search space."""

from __future__ import annotations

import contextlib
import dataclasses
from dataclasses import dataclass
from typing import Any

from a3c.config.algorithms import DISCOUNT
from a3c.config.layers import Layer, values_of
from a3c.config.schema import Marker, marked
from a3c.errors import UsageError
from a3c.interop import zoo_dialect
from a3c.runs.experiment import Experiment
from a3c.training import deciding, plan
from a3c.training.request import Request


@dataclass(frozen=True)
class Template:
    experiment: Experiment
    base: dict[str, Any]  # what the search may change
    fixed: dict[str, Any]  # what it may not

    @classmethod
    def of(cls, request: Request) -> Template:
        """What the user gave is fixed. An entry of the Zoo is only where the search starts, but for their changes."""
        if "env" not in values_of(request.layers()):
            raise UsageError("Say what to tune for, with --env.")
        plan.make_plan(request, contextlib.ExitStack())
        wish = deciding.wish_of(request)
        chosen = [layer for layer in wish.draft.chosen if layer.is_chosen]
        if request.dialect != "zoo":
            return cls(wish.experiment, {}, values_of(chosen))
        entry = dict(chosen[0].values)
        kept = {
            name: entry[name] for name in entry.keys() & {"algo", *zoo_dialect.settings_behind(request.entry_changes)}
        }
        return cls(wish.experiment, entry, values_of([Layer("", kept), *chosen[1:]]))

    def with_defaults_of(self, stored: Experiment) -> Template:
        """A study keeps the defaults that it was started with, or its trials could not be compared."""
        then, now = vars(stored.settings), vars(self.experiment.settings)
        open_names = (
            then.keys() - self.experiment.deliberate() - {"workers", *marked(Marker.INCIDENTAL | Marker.ONE_GAME)}
        )
        changed = {name for name in open_names if then[name] != now[name] and stored.settings.reads(name)}
        changed |= {*DISCOUNT, "gamma"} if changed & {*DISCOUNT, "gamma"} else set()  # they replace each other
        return dataclasses.replace(self, base={name: then[name] for name in then if name in changed} | self.base)

    def shared_out(self, jobs: int) -> dict[str, Any]:
        """Trials at once divide the cores, where those decide the number of workers."""
        settings, provenance = self.experiment
        is_by_cores = provenance.sources.get("workers") == deciding.CORES
        return {"workers": max(1, (settings.workers or 0) // jobs)} if is_by_cores and jobs > 1 else {}

    def at(self, point: dict[str, Any]) -> dict[str, Any]:
        return values_of([Layer("", self.base), Layer("", point), Layer("", self.fixed)])
