"""Draw learning curves, or any other number that runs log. Needs no display, and works on runs that are still going.

  python -m a3c.plot -o curves.pdf
  python -m a3c.plot Pong-v5_1 Pong-v5_2 --x time --y eval -o pong.svg
  python -m a3c.plot Pong-v5_1 --y entropy --y explained_variance

Each environment gets a panel. Seeds of one setting become their mean in a band, grouped as in a3c.report.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from a3c.config import values
from a3c.config.schema import parse_value
from a3c.console import Parser, emit_json, run_command, say
from a3c.errors import UsageError, suggestion
from a3c.results import chart, curves, grouping
from a3c.results.curves import Curve
from a3c.results.grouping import Group
from a3c.runs import finding
from a3c.runs.record import RunRecord, Status, read_record

Curves = dict[Path, dict[str, Curve]]  # by log folder, and by key


def _key(typed: str) -> str:
    return typed.lower() if typed.lower() in curves.RETURNS else typed


def _parser() -> Parser:
    parser = Parser("plot", __doc__, "[RUN ...] [options]")
    add = parser.add_argument_group("Which runs").add_argument
    add("runs", nargs="*", metavar="RUN", help="names, or paths of log folders (default: every run)")
    add("--log-dir", metavar="DIR", type=Path, default=Path("logs"), help="default: logs")
    add = parser.add_argument_group("What to draw").add_argument
    add("--x", choices=("steps", "time"), type=str.lower, default="steps", help="default: steps")
    keys = "train or eval returns, a key of progress events, info.KEY or eval.info.KEY; repeat it for more panels"
    add("--y", metavar="KEY", type=_key, action="append", help=f"{keys} (default: train)")
    add("--smooth", metavar="X", default=0.03, help="average over this fraction of each curve (default: 0.03)")
    bands = "from the lowest seed to the highest, or the mean's 95%% interval (default: range)"
    add("--band", choices=tuple(chart.BANDS), type=str.lower, default="range", help=bands)
    add = parser.add_argument_group("Output").add_argument
    add("-o", "--output", metavar="FILE", type=Path, default="curves.png", help="PNG, SVG or PDF (default: curves.png)")
    add("--json", action="store_true", help="print what was drawn as the last line of standard output")
    return parser


def _read(runs: Sequence[RunRecord], x: str, keys: Sequence[str], smoothing: float) -> Curves:
    """The curves that have any points. Says which have none, and refuses a key that no run has."""
    found: Curves = defaultdict(dict)
    for key in keys:
        lacking = []
        for run in runs:
            curve = curves.read_curve(run.logs, x, key, smoothing, has_every_episode=run.has_every_episode)
            if len(curve.x):
                found[run.logs][key] = curve
            else:
                lacking.append(run.name)
        if len(lacking) == len(runs):
            logged = sorted({each for run in runs for each in curves.logged_keys(run.logs)})
            if key in curves.RETURNS or not logged:
                raise UsageError("There is nothing to draw yet.")
            raise UsageError(f"No run has logged {key}.{suggestion(key, logged)} They have: {', '.join(logged)}.")
        for name in lacking:
            say(f"{name} has no {f'{key} score yet' if key in curves.RETURNS else key}, and is left out.")
    return dict(found)


def _panels(groups: Sequence[Group], keys: Sequence[str], found: Curves) -> list[chart.Panel]:
    eval_envs = defaultdict(set)
    for group in groups:
        eval_envs[group.env].add(group.eval_env)
    panels: dict[tuple[str, str], chart.Panel] = {}
    for group in groups:
        for key in keys:
            title = group.env
            if curves.is_of_evaluations(key) and group.eval_env and len(eval_envs[group.env]) == 1:
                title += f"\non {group.eval_env}"  # where the groups disagree, their labels say it
            panel = panels.setdefault((group.env, key), chart.Panel(title, key, {}))
            if seeds := [found[run.logs][key] for run in group.runs if key in found[run.logs]]:
                panel.seeds[group.method] = seeds
    return list(panels.values())


def _legend(groups: Sequence[Group], panels: Sequence[chart.Panel]) -> dict[str, str]:
    """Each method's name, with its number of seeds and of unfinished runs."""
    counts = defaultdict(set)
    for method, seeds in (entry for panel in panels for entry in panel.seeds.items()):
        counts[method].add(len(seeds))
    unfinished: dict[str, int] = defaultdict(int)
    for group in groups:
        unfinished[group.method] += sum(run.status is not Status.FINISHED for run in group.runs)
    has_one_algorithm = len({group.algo for group in groups}) == 1
    names = {}
    for group in groups:
        fewest, most = min(counts[group.method]), max(counts[group.method])
        facts = [f"{fewest} to {most} seeds" if fewest < most else f"{most} seeds"] if most > 1 else []
        facts += [f"{unfinished[group.method]} unfinished"] if unfinished[group.method] else []
        name = group.label if has_one_algorithm and group.label else group.method
        names[group.method] = f"{name} ({', '.join(facts)})" if facts else name
    return names


def main() -> None:
    arguments = _parser().parse(None)
    smoothing = parse_value("smooth", values.real(0, 1), arguments.smooth)
    keys = list(dict.fromkeys(arguments.y or ["train"]))
    by_time = arguments.x == "time"
    named = finding.with_logs(arguments.runs, arguments.log_dir)
    chart.check(arguments.output)

    runs = list(map(read_record, named))
    for run in runs:
        if run.problem:
            say(f"{run.problem} {run.name} is {'left out' if run.steps is None else 'drawn by itself'}.")
    found = _read([run for run in runs if run.steps is not None], "seconds" if by_time else "steps", keys, smoothing)
    runs = [run for run in runs if run.logs in found]
    if unfinished := [run.name for run in runs if run.status is not Status.FINISHED]:
        say(f"Not finished, and drawn as far as they go: {', '.join(unfinished)}.")
    groups = grouping.grouped(runs)
    panels = _panels(groups, keys, found)
    chart.draw(panels, _legend(groups, panels), by_time, arguments.band, arguments.output)
    say(f"Wrote {arguments.output}")
    if arguments.json:
        emit_json({"output": arguments.output, "groups": [[run.name for run in group.runs] for group in groups]})


if __name__ == "__main__":
    run_command(main)
