"""A report's content: a row for each group of runs, aggregates across environments, and what the reader must know."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean, median

from a3c.config.schema import Marker, marked
from a3c.envs.ids import kind_of
from a3c.results import grouping
from a3c.results.grouping import Group
from a3c.results.statistics import iqm_estimate, mean_estimate
from a3c.runs.record import RunRecord, Status

HUMAN_NORMALISED = "human-normalised"
RAW = "raw"
UNEQUAL_STEPS = 1.25  # seeds of one setting can differ so much after a time budget, a target or a callback


@dataclass(frozen=True)
class Row:
    """One setting on one environment. `seeds`, `steps` and `mean` are over `runs`, which have the final `scores`."""

    env: str
    algo: str
    label: str
    seeds: int
    steps: int
    mean: float
    low: float | None
    high: float | None
    runs: list[str]
    scores: list[float]
    left_out: list[str]
    eval_env: str | None = None
    human_normalized: float | None = None  # the mean, where random play is 0 and human play 1


@dataclass(frozen=True)
class Aggregate:
    """One setting on several environments. `scale` is that of the scores, and `runs` is their number.

    `iqm` and its interval are over all runs. `median` and `mean` are over the environments' means.
    """

    algo: str
    label: str
    scale: str
    envs: list[str]
    runs: int
    iqm: float
    low: float | None
    high: float | None
    median: float
    mean: float


@dataclass
class Report:
    rows: list[Row] = field(default_factory=list)
    aggregates: list[Aggregate] = field(default_factory=list)
    left_out: list[dict[str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def report_on(groups: Sequence[Group]) -> Report:
    report = Report()
    has_several_envs = len({group.env for group in groups}) > 1
    methods: dict[tuple[str, str], list[tuple[Group, list[float]]]] = defaultdict(list)
    for group in groups:
        if (row := _row(group, report)) is None:
            continue
        report.rows.append(row)
        kind = kind_of(group.eval_env or group.env)
        if row.human_normalized is not None:
            methods[group.method, HUMAN_NORMALISED].append(
                (group, [kind.human_normalized(each) or 0.0 for each in row.scores])
            )
        elif not kind.has_human_scores:
            methods[group.method, RAW].append((group, row.scores))
        elif has_several_envs:
            report.notes.append(f"{kind.id} has no published human score, so it is in no aggregate.")
    for (_, scale), results in methods.items():
        if len(results) > 1:
            report.aggregates.append(_aggregate(scale, results, report))
    for scale in (HUMAN_NORMALISED, RAW):
        on_scale = {method: results for (method, each), results in methods.items() if each == scale}
        lone = [method for method, results in on_scale.items() if len(results) == 1]
        if lone and len({group.env for results in on_scale.values() for group, _ in results}) > 1:
            report.notes.append(f"These have scores on one environment only, and so no aggregate: {'; '.join(lone)}.")
        if len({tuple(each.envs) for each in report.aggregates if each.scale == scale}) > 1:
            report.notes.append(f"The {scale} aggregates cover different environments, so do not compare them.")
    report.notes = list(dict.fromkeys(report.notes))
    return report


def _why_unscored(run: RunRecord) -> str:
    if run.status is Status.LIVE:
        return "it is still running"
    if run.status is Status.INTERRUPTED:
        return f"it was interrupted at {run.steps:,} steps"
    return "its last weights were not scored" if run.status is Status.FINISHED else "its logs cannot be read"


def _row(group: Group, report: Report) -> Row | None:
    """None if no run has a final score. Whatever is left out or in doubt is added to `report`."""
    scored = []
    scores = []
    left_out = []
    for run in group.runs:
        report.notes += [run.problem] if run.problem else []
        if run.final_score is None:
            left_out.append(run.name)
            report.left_out.append({"run": run.name, "status": run.status, "reason": _why_unscored(run)})
            report.notes.append(f"{run.name} is left out: {_why_unscored(run)}.")
        else:
            scored.append(run)
            scores.append(run.final_score)
    if not scored:
        return None
    if inferred := [run.name for run in scored if run.is_score_inferred]:
        report.notes.append(f"No final score was logged, so the closing evaluation serves for {', '.join(inferred)}.")
    uses = Counter(str(run.seed) for run in scored if run.seed is not None)
    if repeats := [run.name for run in scored if uses[str(run.seed)] > 1]:
        report.notes.append(
            f"{', '.join(repeats)} repeat a seed. If they are not independent, their interval is wrong."
        )
    names = [run.name for run in scored]
    lengths = [run.steps or 0 for run in scored]
    if max(lengths) > UNEQUAL_STEPS * min(lengths):
        report.notes.append(f"{', '.join(names)} share a row, but ran for {min(lengths):,} to {max(lengths):,} steps.")
    steps = round(sum(lengths) / len(lengths))
    estimate = mean_estimate(scores)
    normalized = kind_of(group.eval_env or group.env).human_normalized(estimate.value)
    return Row(
        group.env,
        group.algo,
        group.label,
        len(scored),
        steps,
        *estimate,
        names,
        scores,
        left_out,
        group.eval_env,
        normalized,
    )


def _aggregate(scale: str, results: Sequence[tuple[Group, list[float]]], report: Report) -> Aggregate:
    groups = [group for group, _ in results]
    scores = [each for _, each in results]
    first = groups[0]
    if len(set(map(len, scores))) > 1:
        report.notes.append(f"In the aggregate of {first.method}, environments with more seeds weigh more.")
    keys = {key.partition(".")[0] for key in grouping.differing(groups)} - {"eval_env", *marked(Marker.ONE_GAME)}
    if keys:
        report.notes.append(f"The aggregate of {first.method} joins runs that differ in {', '.join(sorted(keys))}.")
    if scale == RAW and len({kind_of(group.env).series for group in groups}) > 1:
        report.notes.append("An aggregate of raw scores means little unless the environments' scores have one scale.")
    means = list(map(fmean, scores))
    envs = [group.env for group in groups]
    return Aggregate(
        first.algo, first.label, scale, envs, sum(map(len, scores)), *iqm_estimate(scores), median(means), fmean(means)
    )
