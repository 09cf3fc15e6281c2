"""What stale gradients cost: the steps that N simulated cores need to match 2. Other flags go to a3c.main.

python -m benchmarks.staleness --cores 8 32 --seeds 1 2 3

A curve is the training reward for each step, over the last 100k steps, as the mean over the seeds. "Steps to match" is
where the curve of N cores first reaches what that of 2 has at 500k, divided by 500k. The runs keep their default
budget, and so its schedules. A game's seeds run side by side, and stop once their curve has matched. Give the same
command again to continue a stopped queue.
"""

from __future__ import annotations

import argparse
import contextlib
import statistics
import sys
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.common import command_line
from benchmarks.results import FOLDER, Record, Results, commit_of
from benchmarks.turns import Trainer

GAMES = ("Pong", "MsPacman", "Breakout")
REFERENCE_CORES, REFERENCE_STEPS = 2, 500_000
BIN, WINDOW = 20_000, 5  # steps in a stored point of a curve; points in the running mean


def most_steps(cores: int) -> int:
    """Where runs that have not matched are given up."""
    return REFERENCE_STEPS * (1 if cores <= REFERENCE_CORES else 2 if cores <= 8 else 3)


def summarise(progress: list[dict[str, Any]], steps: int) -> dict[str, Any]:
    """From a run's progress events: its reward for each 1,000 steps in every bin, its last return and its mean age."""
    progress = [event for event in progress if event["reward_per_step"] is not None]
    marks = [0, *(event["steps"] for event in progress)]
    totals = np.cumsum([0, *(np.diff(marks) * [event["reward_per_step"] for event in progress])])
    rewards = np.diff(np.interp(np.arange(0, steps + 1, BIN), marks, totals)) * 1000 / BIN
    age = statistics.fmean(event["gradient_age"] for event in progress if "gradient_age" in event)
    last = next(event for event in progress if event["steps"] >= steps)
    return {"rewards": rewards.round(2).tolist(), "mean_return": last["mean_return"], "gradient_age": round(age, 2)}


def mean_curve(runs: list[Record]) -> np.ndarray:
    """Point i covers the window that ends at (i + WINDOW) x BIN steps."""
    length = min(len(run["rewards"]) for run in runs)
    mean = np.mean([run["rewards"][:length] for run in runs], axis=0)
    return np.convolve(mean, np.ones(WINDOW) / WINDOW, "valid")


def steps_to_match(runs: list[Record], reference: list[Record]) -> float | None:
    """None if the curve never gets there."""
    level = mean_curve(reference)[REFERENCE_STEPS // BIN - WINDOW]
    reached = np.flatnonzero(mean_curve(runs) >= level)
    return (int(reached[0]) + WINDOW) * BIN / REFERENCE_STEPS if len(reached) else None


def run_side_by_side(lines: list[list[str]], checkout: Path, limit: int, reference: list[Record]) -> list[Record]:
    """Train until the runs' mean curve matches the `reference`, if there is one, or until `limit` steps."""
    with contextlib.ExitStack() as running:
        trainers = [running.enter_context(Trainer(line, folder=checkout)) for line in lines]
        for steps in range(WINDOW * BIN, limit + 1, BIN):
            for trainer in trainers:
                trainer.until(
                    lambda event, steps=steps: event["steps"] >= steps and event["reward_per_step"] is not None
                )
            runs = [summarise(trainer.progress(), steps) for trainer in trainers]
            if reference and steps_to_match(runs, reference):
                break
    return runs


def stored(results: Results, seeds: list[int], **fields: Any) -> list[Record]:
    """The latest run of each seed."""
    return list({run["seed"]: run for run in results.find(**fields) if run["seed"] in seeds}.values())


def table(results: Results, labels: dict[int, str], games: list[str], all_cores: list[int], seeds: list[int]) -> str:
    def runs(game: str, cores: int) -> list[Record]:
        return stored(results, seeds, label=labels[cores], game=game, cores=cores)

    lines = [f"| Cores | {' | '.join(games)} | Geometric mean |", "|---" * (len(games) + 2) + "|"]
    for cores in all_cores:
        cells, ratios = [], []
        for game in games:
            found, reference = runs(game, cores), runs(game, REFERENCE_CORES)
            if not (found and reference):
                cells.append("not run")
                continue
            ratio = steps_to_match(found, reference)
            ratios += [ratio] if ratio else []
            shown = f"{ratio:.2f}" if ratio else f"over {(len(mean_curve(found)) + WINDOW - 1) * BIN / REFERENCE_STEPS}"
            cells.append(f"{shown} ({len(found)} against {len(reference)} seeds)")
        mean = f"{statistics.geometric_mean(ratios):.2f}" if len(ratios) == len(games) else "-"
        lines.append(f"| {cores} | {' | '.join(cells)} | {mean} |")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--games", nargs="+", default=list(GAMES))
    add("--cores", type=int, nargs="+", default=[8, 32], help="to compare with 2")
    add("--seeds", type=int, nargs="+", default=[1, 2, 3])
    add("--checkout", type=Path, default=FOLDER.parent.parent, help="the code to run, such as a git worktree")
    add("--label", default="defaults", help="the candidate's name in the results")
    add("--reference", metavar="LABEL", help="compare with this label's stored runs on 2 cores, and run none")
    add("--results", type=Path, default=FOLDER / "staleness.jsonl")
    add("--report", action="store_true", help="only print the results so far")
    given, flags = parser.parse_known_args()
    results = Results(given.results)
    about = {"label": given.label, "commit": commit_of(given.checkout), "flags": flags}
    if not given.report:
        results.check_label(given.label, flags)
    labels = dict.fromkeys(given.cores, given.label) | {REFERENCE_CORES: given.reference or given.label}
    to_run = given.cores if given.reference else [REFERENCE_CORES, *given.cores]
    queue = [(cores, game) for cores in to_run for game in given.games]
    for cores, game in () if given.report else queue:
        done = {run["seed"] for run in stored(results, given.seeds, label=given.label, game=game, cores=cores)}
        if done == set(given.seeds):
            continue
        if cores == REFERENCE_CORES:
            seeds, reference = [seed for seed in given.seeds if seed not in done], []
        else:  # where a run stopped depends on the other seeds, so all are run again
            seeds = given.seeds
            reference = stored(results, seeds, label=labels[REFERENCE_CORES], game=game, cores=REFERENCE_CORES)
            if len(reference) < len(seeds):
                sys.exit(f"{labels[REFERENCE_CORES]} lacks runs of {game} on 2 cores with these seeds.")
        words = ["--env", f"{game}-v5", "--simulate-cores", cores, "--eval-freq", "1e12", *flags]
        lines = [command_line("main", *words, "--seed", seed) for seed in seeds]
        for seed, run in zip(seeds, run_side_by_side(lines, given.checkout, most_steps(cores), reference), strict=True):
            results.add(**about, game=game, cores=cores, seed=seed, **run)
    print(table(results, labels, given.games, given.cores, given.seeds))


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit("Stopped. Give the same command to continue.")
