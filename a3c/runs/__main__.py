"""List every run, with its scores, its size on disk, and whether it is live, finished or interrupted.

  python -m a3c.runs
  python -m a3c.runs --delete Pong-v5_1 Pong-v5_2

The final score is that of the last weights. The best score is that of best.pt, on episodes that did not choose it.
"""

from __future__ import annotations

from pathlib import Path

from a3c.console import Parser, emit_json, run_command, say
from a3c.runs import deleting, finding, listing


def _parser() -> Parser:
    parser = Parser("runs", __doc__)
    add = parser.add_argument_group("Which runs").add_argument
    add("--log-dir", metavar="DIR", type=Path, default=Path("logs"), help="default: logs")
    add("--model-dir", metavar="DIR", type=Path, default=Path("modeldata"), help="default: modeldata")
    add = parser.add_argument_group("What to do").add_argument
    add("--delete", metavar="RUN", nargs="+", action="extend", help="delete the logs and checkpoints of these runs")
    add("--json", action="store_true", help="print the list as the last line of standard output")
    return parser


def main() -> None:
    arguments = _parser().parse(None)
    places = (arguments.log_dir, arguments.model_dir)
    content: dict[str, object]
    if arguments.delete:
        deleted = deleting.delete(arguments.delete, *places)
        kept = [path for run in deleted for path in run.present if path.exists()]
        for run in deleted:
            say(f"Deleted the run in {' and '.join(map(str, run.present))}.")
        for path in kept:
            say(f"Kept what else {path} holds, which is not that run's.")
        content = {"deleted": [run.name for run in deleted], "kept": kept}
    else:
        runs = [listing.describe(run) for run in finding.every_run(*places)]
        say("\n".join(listing.lines(runs)) if runs else f"There is no run in {places[0]} or {places[1]}.")
        content = {"runs": runs}
    if arguments.json:
        emit_json(content)


if __name__ == "__main__":
    run_command(main)
