"""A report as a table in Markdown, LaTeX or CSV, and training episodes as CSV. Names stay text in each."""

from __future__ import annotations

import csv
import io
import json
import math
import re
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TextIO

from a3c.runs.events import Event, read_events
from a3c.runs.record import RunRecord

if TYPE_CHECKING:
    from a3c.results.rows import Aggregate, Report

SIGNIFICANT_DIGITS = 3
TEXT_COLUMNS = ("Environment", "Environments", "Scored on", "Algorithm", "Settings")
CSV_COLUMNS = (
    "env",
    "algo",
    "label",
    "seeds",
    "steps",
    "mean",
    "low",
    "high",
    "eval_env",
    "left_out",
    "iqm",
    "median",
    "human_normalized",
)
EPISODE_COLUMNS = ("steps", "seconds", "return", "length", "truncated")
LATEX_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {character: "{" + character + "}" for character in "[]*"}  # after \\ these would be its arguments
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "`": r"\textasciigrave{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r"\texttt{\char34}"}
)


class Column(NamedTuple):
    heading: str
    cells: list[str]

    @property
    def is_text(self) -> bool:
        return self.heading in TEXT_COLUMNS


def _estimate(value: float, low: float | None, high: float | None) -> list[str]:
    """The value and its interval, with the same number of decimals."""
    size = max(abs(value), 0 if high is None else (high - value) / 10) or 1
    decimals = max(0, SIGNIFICANT_DIGITS - 1 - math.floor(math.log10(size))) if math.isfinite(size) else 0
    layout = f"z,.{decimals}f"
    return [f"{value:{layout}}", "" if low is None else f"[{low:{layout}}, {high:{layout}}]"]


def _figure(value: float | None) -> str:
    return "" if value is None else _estimate(value, None, None)[0]


def _scope(aggregate: Aggregate) -> str:
    return f"{len(aggregate.envs)} environments, {aggregate.scale} scores"


def _columns(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> list[Column]:
    """Without the columns that are empty."""
    columns = zip(headings, zip(*rows, strict=True), strict=True)
    return [Column(heading, list(cells)) for heading, cells in columns if any(cells)]


def _tables(report: Report) -> Iterator[list[Column]]:
    """The rows, and then the aggregates if there are any."""
    rows = []
    for row in report.rows:
        seeds = f"{row.seeds} of {row.seeds + len(row.left_out)}" if row.left_out else str(row.seeds)
        names = [row.env, row.eval_env or "", row.algo, row.label]
        rows.append(
            [*names, seeds, f"{row.steps:,}", *_estimate(row.mean, row.low, row.high), _figure(row.human_normalized)]
        )
    headings = ("Environment", "Scored on", "Algorithm", "Settings", "Seeds", "Steps", "Final score", "95% interval")
    yield _columns((*headings, "Human-normalised"), rows)
    if report.aggregates:
        rows = [
            [
                _scope(each),
                each.algo,
                each.label,
                str(each.runs),
                *_estimate(each.iqm, each.low, each.high),
                _figure(each.median),
                _figure(each.mean),
            ]
            for each in report.aggregates
        ]
        yield _columns(("Environments", "Algorithm", "Settings", "Runs", "IQM", "95% interval", "Median", "Mean"), rows)


def _aligned(columns: Sequence[Column], escape: Callable[[str, bool], str]) -> list[tuple[str, ...]]:
    """The headings and the rows, escaped, on one line each, and padded."""
    padded = []
    for column in columns:
        cells = [
            escape(column.heading, True),
            *(escape(" ".join(each.split()), column.is_text) for each in column.cells),
        ]
        width = max(map(len, cells))
        padded.append([cell.ljust(width) if column.is_text else cell.rjust(width) for cell in cells])
    return list(zip(*padded, strict=True))


def _escape_markdown(cell: str, is_text: bool) -> str:
    """An underscore within a word is no emphasis, and is left readable."""
    return re.sub(r"[\\|*`<&$~]|\](?=\()|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", cell) if is_text else cell


def _escape_latex(cell: str, is_text: bool) -> str:
    if is_text:
        return re.sub("-(?=-)", "-{}", cell.translate(LATEX_ESCAPES))
    return cell.replace("-", "$-$")


def as_markdown(report: Report) -> str:
    tables = []
    for columns in _tables(report):
        headings, *rows = _aligned(columns, _escape_markdown)
        rules = tuple(
            "-" * (len(heading) - 1) + ("-" if column.is_text else ":")
            for heading, column in zip(headings, columns, strict=True)
        )
        tables.append("".join(f"| {' | '.join(row)} |\n" for row in (headings, rules, *rows)))
    return "\n".join(tables)


def as_latex(report: Report) -> str:
    tables = []
    for columns in _tables(report):
        headings, *rows = (" & ".join(row) + r" \\" for row in _aligned(columns, _escape_latex))
        alignment = "".join("l" if column.is_text else "r" for column in columns)
        lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", headings, r"\midrule", *rows, r"\bottomrule"]
        tables.append("\n".join([*lines, r"\end{tabular}", ""]))
    return "% Needs \\usepackage{booktabs}\n" + "\n\\medskip\n".join(tables)


def csv_cell(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula, so such text gets the apostrophe that marks text."""
    if isinstance(value, list | dict):
        return json.dumps(value)
    looks_like_formula = isinstance(value, str) and re.match(r"[\t\r\n]|\s*[-=+@\uff0d\uff1d\uff0b\uff20]", value)
    return f"'{value}" if looks_like_formula else value


def as_csv(report: Report) -> str:
    """One table. An aggregate's row has an `iqm`, to which its `low` and `high` belong."""
    rows = [vars(row) | {"left_out": len(row.left_out)} for row in report.rows]
    rows += [vars(each) | {"env": _scope(each), "seeds": each.runs} for each in report.aggregates]
    text = io.StringIO()
    csv.writer(text).writerows([CSV_COLUMNS, *([csv_cell(row.get(name)) for name in CSV_COLUMNS] for row in rows)])
    return text.getvalue()


FORMATS = {"markdown": as_markdown, "csv": as_csv, "latex": as_latex}


def _episodes(run: RunRecord) -> Iterator[tuple[Event, dict[str, Any]]]:
    """Each episode, and the columns that only some runs have: its `info`, and each agent's return."""
    for event in read_events(run.logs / "events.jsonl", "episode"):
        groups = {name: event[name] for name in ("info", "agents", "opponents") if isinstance(event.get(name), dict)}
        yield event, {f"{name}.{key}": value for name, group in groups.items() for key, value in group.items()}


def write_episodes(runs: Sequence[RunRecord], file: TextIO) -> int:
    """Returns their number. The logs are read twice, first for the columns, so that none is held in memory."""
    keys = list(dict.fromkeys(key for run in runs for _, further in _episodes(run) for key in further))
    writer = csv.writer(file)
    writer.writerow([*EPISODE_COLUMNS, "run", "seed", *keys])
    count = 0
    for run in runs:
        for event, further in _episodes(run):
            writer.writerow(
                map(csv_cell, (*map(event.get, EPISODE_COLUMNS), run.name, run.seed, *map(further.get, keys)))
            )
            count += 1
    return count
