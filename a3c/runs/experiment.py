"""The one definition of "the same experiment". `--seeds`, `--resume`, `report`, `plot` and `tune` all go by it.

Two runs are the same experiment if they differ only in their seeds, and in settings that change neither what is learned
nor what a score measures.
"""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from a3c.config.files import inline
from a3c.config.schema import DEFINITIONS, Marker, Settings, marked
from a3c.runs import upgrade

Facts = dict[str, str]  # as text, with a key such as env_kwargs.size for each entry of a mapping
RESUMED = "resumed"
# Choosing the first, even at its default value, changes the second.
FOLLOWERS = {"envs_per_worker": "reference_batch", "normalize_rewards": "rescale_rewards"}


@dataclass(frozen=True)
class Provenance:
    """How a run came by its settings, and what else it was made from.

    Attributes:
        sources: Where each value came from, unless it is the built-in default.
        chosen: For each value that the user chose, the default that it replaced.
        inputs: The `name` and the `digest` of what settings can only point to, such as the weights of `load`. The
            digest is None where it is not known.
        changes: For each resume that changed the experiment, where it was `at`, and the facts `before`.
    """

    sources: dict[str, str] = field(default_factory=dict)
    chosen: dict[str, Any] = field(default_factory=dict)
    inputs: dict[str, dict[str, Any]] = field(default_factory=dict)
    changes: list[dict[str, Any]] = field(default_factory=list)

    @classmethod
    def of(cls, stored: dict[str, Any]) -> Provenance:
        """Raises TypeError, KeyError or ValueError if it is not one."""
        inputs = {
            key: {"name": str(each["name"]), "digest": each["digest"]} for key, each in dict(stored["inputs"]).items()
        }
        changes = [{"at": str(each["at"]), "before": dict(each["before"])} for each in stored["changes"]]
        return cls(dict(stored["sources"]), dict(stored["chosen"]), inputs, changes)


def text_of(value: Any) -> str:
    """Values have the same text only if they mean the same."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        value = int(value)
    if isinstance(value, dict):
        value = dict(sorted(value.items()))
    return "none" if value is None else '"none"' if value == "none" else inline(value)


def flat(name: str, value: Any) -> Facts:
    if isinstance(value, dict):
        return {f"{name}.{key}": text_of(entry) for key, entry in sorted(value.items())}
    return {name: value if isinstance(value, str) else text_of(value)}


class Experiment(NamedTuple):
    settings: Settings
    provenance: Provenance

    @property
    def env(self) -> str:
        """Its id, however that was spelt."""
        from a3c.envs import ids  # Gymnasium: only now, so that `runs` and --help do not wait for it

        return ids.bare(self.settings.env)

    @property
    def eval_env(self) -> str | None:
        """Where it is scored, if not where it trains."""
        from a3c.envs import ids

        scored_on = upgrade.eval_env(self.settings)
        return None if scored_on in (None, self.settings.env) else ids.bare(str(scored_on))

    def facts(self) -> Facts:
        """All that tells it from another experiment."""
        from a3c.envs import ids

        settings = self.settings
        values = vars(settings) | {"env": self.env, "eval_env": self.eval_env}
        values["gym_packages"] = ids.modules_of([settings.env, settings.eval_env or ""], settings.gym_packages)
        values["cluster"] = settings.cluster and "yes"  # wherever it is
        facts: Facts = {}
        for name in (name for name in values if settings.reads(name) and name not in marked(Marker.INCIDENTAL)):
            facts |= flat(name, values[name])
        facts |= {key: str(each["digest"] or each["name"]) for key, each in self.provenance.inputs.items()}
        if changes := self.provenance.changes:
            before = [", ".join(f"{key} {text}" for key, text in each["before"].items()) for each in changes]
            facts[RESUMED] = "; ".join(f"at {each['at']} from {was}" for each, was in zip(changes, before, strict=True))
        return facts

    def deliberate(self) -> set[str]:
        """The settings that the user chose, or settled by choosing another."""
        chosen = self.provenance.chosen.keys() - marked(Marker.INCIDENTAL).keys()
        return {"env", "algo", *chosen, *(FOLLOWERS[name] for name in chosen & FOLLOWERS.keys())}

    def asked(self) -> Facts:
        """The facts that are the user's doing, to make a name from."""
        names = self.deliberate() | self.provenance.inputs.keys()
        return {key: text for key, text in self.facts().items() if key.partition(".")[0] in names}

    def difference(self, wanted: Experiment) -> str | None:
        """Why this stored one is not what is `wanted`, if it is not: "has lr 0.01, not 0.002".

        A default that neither chose does not count. It may differ with the release or the machine, and a run keeps
        the one that it was started with.
        """
        ours, theirs = self._comparable(wanted)
        deliberate = self.deliberate() | wanted.deliberate() | wanted.provenance.inputs.keys()
        for key in ours | theirs:
            name = key.partition(".")[0]
            if ours.get(key) == theirs.get(key) or (name in DEFINITIONS and name not in deliberate):
                continue
            if key == RESUMED:
                return f"was resumed with other settings, {ours[key]}"
            if key in self.provenance.inputs and key in wanted.provenance.inputs:
                return f"was trained with another {self.provenance.inputs[key]['name']}, or that has changed since"
            return f"has {key} {self._shown(key, ours)}, not {wanted._shown(key, theirs)}"
        return None

    def _shown(self, key: str, facts: Facts) -> str:
        return str(self.provenance.inputs[key]["name"]) if key in self.provenance.inputs else facts.get(key, "unset")

    def _comparable(self, other: Experiment) -> tuple[Facts, Facts]:
        """The facts of both. An input whose digest is not known here goes by its name."""
        theirs = {key: dict(each) for key, each in other.provenance.inputs.items()}
        for key in theirs:
            if not self.provenance.inputs.get(key, {}).get("digest"):
                theirs[key]["digest"] = None
        return self.facts(), Experiment(other.settings, dataclasses.replace(other.provenance, inputs=theirs)).facts()

    def continued_as(self, later: Experiment, at: str | None) -> Experiment:
        """This run after a resume. `later` has its settings, and the sources and inputs of what the resume gave.

        Args:
            later: See above.
            at: Where the run stands, in words. None if it has not trained yet, so that a change leaves no trace.
        """
        ours, new = self.provenance, later.provenance
        provenance = Provenance(
            ours.sources | new.sources, new.chosen | ours.chosen, ours.inputs | new.inputs, ours.changes
        )
        was, now = self._comparable(Experiment(later.settings, provenance))
        before = {key: was.get(key, "unset") for key in was | now if was.get(key) != now.get(key)}
        changes = [*ours.changes, {"at": at, "before": before}] if before and at else ours.changes
        return Experiment(later.settings, dataclasses.replace(provenance, changes=changes))
