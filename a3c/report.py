"""Make a table of final scores: one row for each environment and setting, over its seeds.

  python -m a3c.report
  python -m a3c.report logs/Pong-v5_* logs/Breakout-v5_* -o table.tex
  python -m a3c.report Pong-v5_1 --episodes-csv episodes.csv

Each mean has its 95% interval. A setting that ran on several environments also gets the interquartile mean (IQM),
the median and the mean, human-normalised on Atari. Runs that have not finished are named and left out.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from a3c.console import Parser, emit, emit_json, run_command, say
from a3c.errors import UsageError
from a3c.results import grouping, tables
from a3c.runs import finding
from a3c.runs.atomic import replacing, write_atomically
from a3c.runs.outputs import check_outputs
from a3c.runs.record import RunRecord, read_record

SUFFIXES = {".csv": "csv", ".tex": "latex"}


def _parser() -> Parser:
    parser = Parser("report", __doc__, "[RUN ...] [options]")
    add = parser.add_argument_group("Which runs").add_argument
    add("runs", nargs="*", metavar="RUN", help="names or paths, in the table's order (default: every run)")
    add("--log-dir", metavar="DIR", type=Path, default=Path("logs"), help="default: logs")
    add = parser.add_argument_group("Output").add_argument
    add("--format", choices=tuple(tables.FORMATS), type=str.lower, help="default: as -o ends, or else markdown")
    add("-o", "--output", metavar="FILE", type=Path, help="write the table here (default: standard output)")
    add("--episodes-csv", metavar="FILE", type=Path, help="also write every training episode of these runs")
    add("--json", action="store_true", help="print the figures as the last line of standard output")
    return parser


def _write_episodes(runs: Sequence[RunRecord], path: Path) -> None:
    readable = [run for run in runs if run.steps is not None]
    with replacing(path) as temporary, temporary.open("w", encoding="utf-8", errors="replace", newline="") as file:
        count = tables.write_episodes(readable, file)
    say(f"Wrote {count:,} episodes of {len(readable)} run{'s' * (len(readable) != 1)} to {path}")
    if thinned := [run.name for run in readable if not run.has_every_episode]:
        say(f"At most 10 episodes a second were logged, so some may be missing from {', '.join(thinned)}.")


def main() -> None:
    arguments = _parser().parse(None)
    output: Path | None = arguments.output
    found = finding.with_logs(arguments.runs, arguments.log_dir)
    check_outputs(output, arguments.episodes_csv)
    from a3c.results.rows import report_on  # SciPy: only now, so that --help and mistakes answer at once

    runs = list(map(read_record, found))
    report = report_on(grouping.grouped(runs))
    if report.rows:
        kind = arguments.format or SUFFIXES.get(output.suffix.lower() if output else "", "markdown")
        table = tables.FORMATS[kind](report)
        if output:
            write_atomically(output, table.encode(errors="replace"))
            say(f"Wrote {output}")
        else:
            (say if arguments.json else emit)(table.replace("\r\n", "\n").rstrip("\n"))
    for note in report.notes:
        say(note)
    if arguments.episodes_csv:
        _write_episodes(runs, arguments.episodes_csv)
    if not report.rows and (output or not arguments.episodes_csv):
        raise UsageError("No run has a final score yet.")
    if arguments.json:
        emit_json(dataclasses.asdict(report))


if __name__ == "__main__":
    run_command(main)
