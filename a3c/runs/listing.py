"""The list of runs, for people and for programs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from a3c.console import format_score
from a3c.runs.finding import Run
from a3c.runs.record import read_record
from a3c.system.machine import size_text

HEADER = ("Run", "Environment", "Algorithm", "Status", "Seed", "Steps", "Final score", "Best score", "Size")
TEXT_COLUMNS = 4


def describe(run: Run) -> dict[str, Any]:
    record = read_record(run)
    facts = ("env", "algo", "status", "seed", "steps", "seconds", "final_score", "best_score", "loaded_from", "problem")
    return {"run": run.name, **{name: getattr(record, name) for name in facts}, "bytes": run.size(), **vars(run)}


def _cells(run: dict[str, Any]) -> list[str]:
    return [
        *(run[key] for key in ("run", "env", "algo", "status")),
        "-" if run["seed"] is None else str(run["seed"]),
        "-" if run["steps"] is None else f"{run['steps']:,}",
        format_score(run["final_score"]),
        format_score(run["best_score"]),
        size_text(run["bytes"]),
    ]


def lines(runs: Sequence[dict[str, Any]]) -> list[str]:
    """A table of runs as `describe` gives them, and then what is wrong with any."""
    rows = [HEADER, *map(_cells, runs)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    layout = "  ".join(f"{{:{'<' if index < TEXT_COLUMNS else '>'}{width}}}" for index, width in enumerate(widths))
    origins = ["", *(f"  from {run['loaded_from']}" if run["loaded_from"] else "" for run in runs)]
    table = [layout.format(*row) + origin for row, origin in zip(rows, origins, strict=True)]
    return table + [run["problem"] for run in runs if run["problem"]]
