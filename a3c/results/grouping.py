"""Sorting runs into groups that are seeds of one setting, and labelling each by what sets it apart.

A label means the same on every environment, so that a setting has one colour in a figure and one aggregate in a report.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from a3c.config.schema import DEFINITIONS
from a3c.runs.experiment import RESUMED, Experiment, Facts, flat
from a3c.runs.record import RunRecord

# Nobody tunes these for each environment, so they are named even if they differ only from one environment to the next.
ALWAYS_NAMED = ("encoder", "load")
PART_OF_ALGORITHM = ("algo", "algo_kwargs", "base_algo")
DEFAULT = "default"


@dataclass
class Group:
    """The runs of one experiment.

    Attributes:
        env: The environment that they train on.
        algo: Their algorithm.
        runs: In the order given.
        label: The settings that set them apart from other groups. It is empty if there are none.
        settings: All that could have split the group, as a label would show it.
        defaults: What those were, or would have been, had the user not chosen them.
    """

    env: str
    algo: str
    runs: list[RunRecord]
    label: str = ""
    settings: Facts = field(default_factory=dict)
    defaults: Facts = field(default_factory=dict)

    @property
    def experiment(self) -> Experiment | None:
        return self.runs[0].experiment

    @property
    def method(self) -> str:
        """What it shares with the groups of the same setting on other environments."""
        return f"{self.algo}, {self.label}" if self.label else self.algo

    @property
    def eval_env(self) -> str | None:
        """Where its runs are scored, if not where they train."""
        return self.experiment and self.experiment.eval_env

    def is_default(self, key: str) -> bool:
        return self.settings.get(key) == self.defaults.get(key)

    def reads(self, key: str) -> bool:
        name = key.partition(".")[0]
        return self.experiment is None or name not in DEFINITIONS or self.experiment.settings.reads(name)


def _describe(group: Group, digests: dict[tuple[str, str], set[str]]) -> None:
    """An input goes by its name, and also by its digest if the groups have several `digests` for that name."""
    experiments = [run.experiment for run in group.runs if run.experiment]
    if not experiments:  # nothing says that it is like any other
        group.settings = {"run": str(group.runs[0].logs)}
        return
    group.settings = {key: text for key, text in experiments[0].facts().items() if key not in ("env", "algo")}
    for key, each in experiments[0].provenance.inputs.items():
        if len(digests[key, each["name"]]) > 1:
            group.settings[key] = f"{each['name']} {(each['digest'] or 'unknown')[:7]}"
        elif key in group.settings:
            group.settings[key] = each["name"]
    chosen = set.intersection(*(set(each.provenance.chosen) for each in experiments))
    is_open = {*DEFINITIONS} - chosen - experiments[0].provenance.inputs.keys()
    group.defaults = {key: text for key, text in group.settings.items() if key.partition(".")[0] in is_open}
    for name in filter(group.reads, chosen - {"env", "algo"}):
        group.defaults |= flat(name, experiments[0].provenance.chosen[name])


def differing(groups: Sequence[Group]) -> set[str]:
    """The keys on which these groups disagree, other than because each has its own default."""
    keys = set()
    for key in {key for group in groups for key in group.settings}:
        readers = [group for group in groups if group.reads(key)]
        are_defaults = all(group.is_default(key) for group in readers)
        if len({group.settings.get(key) for group in readers}) > 1 and not are_defaults:
            keys.add(key)
    return keys


def _split(groups: Iterable[Group], *by: str) -> Iterable[list[Group]]:
    parts = defaultdict(list)
    for group in groups:
        parts[tuple(getattr(group, name) for name in by)].append(group)
    return parts.values()


def _keys_to_name(groups: Sequence[Group]) -> set[str]:
    """That PPO has other defaults than A3C goes without saying, and so does a setting that only one of them has."""
    known = [group for group in groups if group.algo != "unknown"]
    shared = DEFINITIONS.keys() - PART_OF_ALGORITHM
    keys = {"run", *differing(known).intersection(ALWAYS_NAMED)}
    for part in _split(known, "env"):
        keys |= {key for key in differing(part) if key.partition(".")[0] in shared}
    for part in _split(known, "env", "algo"):
        keys |= differing(part)
    return keys


def _goes_by_default(groups: Sequence[Group], key: str) -> bool:
    """Whether groups on several environments match better by `lr default` than by each environment's own value."""
    by_value = {group.settings.get(key) for group in groups}
    by_default = {DEFAULT if group.is_default(key) else group.settings.get(key) for group in groups}
    return len(by_default) < len(by_value)


def _in_order(keys: set[str]) -> list[str]:
    return [key for key in DEFINITIONS if key in keys] + sorted(
        keys - DEFINITIONS.keys(), key=lambda key: (key == RESUMED, key)
    )


def _tell_apart(groups: Sequence[Group]) -> None:
    """For groups that still have one name: their defaults differ, as they do between releases and between machines."""
    keys = {key for group in groups for key in group.settings if len({each.settings.get(key) for each in groups}) > 1}
    for group in groups if keys else ():
        said = [f"{key} {group.settings.get(key, 'unset')}" for key in _in_order(keys)]
        group.label = ", ".join(said if group.label in ("", DEFAULT) else [group.label, *said])


def _labels(groups: Sequence[Group], keys: set[str]) -> list[str]:
    """For the groups of one algorithm."""
    by_default = {key for key in keys if _goes_by_default(groups, key)}
    in_order = _in_order(keys)
    labels = []
    for group in groups:
        present = (key for key in in_order if key in group.settings or not group.is_default(key))
        values = {key: group.settings.get(key, "unset") for key in present}
        unsaid = {
            key for key in values if group.is_default(key) and (key in by_default or values[key] in ("none", "[]"))
        }
        labels.append(", ".join(f"{key} {value}" for key, value in values.items() if key not in unsaid))
    return [label or DEFAULT for label in labels] if any(labels) else labels


def grouped(runs: Iterable[RunRecord]) -> list[Group]:
    """Environments come in the order of their first runs, and so do the settings within each."""
    by_facts: dict[object, Group] = {}
    digests = defaultdict(set)
    for run in runs:
        experiment = run.experiment
        facts = frozenset(experiment.facts().items()) if experiment else run.logs
        by_facts.setdefault(facts, Group(experiment.env if experiment else run.env, run.algo, [])).runs.append(run)
        for key, each in experiment.provenance.inputs.items() if experiment else ():
            digests[key, each["name"]].add(each["digest"])
    groups = list(by_facts.values())
    for group in groups:
        _describe(group, digests)
    keys = _keys_to_name(groups)
    for part in _split(groups, "algo"):
        for group, label in zip(part, _labels(part, keys), strict=True):
            group.label = label
    for part in _split(groups, "env", "method"):
        _tell_apart(part)
    order = {method: place for place, method in enumerate(dict.fromkeys(group.method for group in groups))}
    return [group for part in _split(groups, "env") for group in sorted(part, key=lambda each: order[each.method])]
