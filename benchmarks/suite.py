"""Score a checkout and its settings on many Atari games. Other flags go to a3c.main.

python -m benchmarks.suite --games tuning --seeds 1 2 3
python -m benchmarks.suite --games MsPacman Breakout Qbert --seeds 1 --label long-rollouts --num-steps 16

One budget is the time in which the bare emulator plays 2M steps on the same cores. The suite first turns that into
steps for each game, by timing the trainer beside the emulator: do that on idle cores, with --calibrate. The runs
themselves may then share the machine. They are one command of a3c.main, so --jobs works. Stop it at any time, and give
the same command to continue.
"""

from __future__ import annotations

import argparse
import collections
import contextlib
import re
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from a3c.config.files import to_yaml
from a3c.envs.atari.human_scores import BASELINES
from a3c.results.statistics import iqm_estimate
from a3c.runs.events import read_events
from a3c.runs.finding import every_run
from a3c.runs.record import read_record
from a3c.system.machine import usable_cores
from benchmarks import throughput
from benchmarks.common import command_line
from benchmarks.references import REFERENCES, REPORT_GAMES, TUNING_GAMES, relative_score
from benchmarks.results import FOLDER, Record, Results, commit_of
from benchmarks.turns import Counting, Trainer, speeds

BUDGET_STEPS = 2_000_000  # of the bare emulator
SETTLED_STEPS = 10_000  # after which a trainer has loaded all its emulators
CALIBRATION_TURNS = 8
GAME_LISTS = {"tuning": TUNING_GAMES, "report": REPORT_GAMES, "all": (*TUNING_GAMES, *REPORT_GAMES)}


@dataclass(frozen=True)
class Candidate:
    label: str
    checkout: Path
    flags: list[str]

    def folder(self, work: Path, length: Record) -> Path:
        """That of its runs of this length."""
        return work.resolve() / re.sub(r"[^\w.-]", "_", f"{self.label}-{length['budget'] or length['steps']}")


def calibrate(candidate: Candidate, game: str) -> dict[str, float]:
    """The trainer's and the emulator's steps a second, and the seconds that start-up costs the trainer."""
    began = time.monotonic()
    with Trainer(command_line("main", "--env", f"{game}-v5", *candidate.flags), folder=candidate.checkout) as trainer:
        settled = trainer.until(lambda event: event["steps"] >= SETTLED_STEPS)
        seconds_to_settle = time.monotonic() - began
        with contextlib.ExitStack() as running:
            with trainer.suspended():
                emulator = running.enter_context(Counting(throughput.emulator, game, usable_cores()))
                emulator.wait_for(emulator.steps)
            trainer_speed, emulator_speed = speeds([trainer, emulator], CALIBRATION_TURNS)
    start_up = max(0.0, seconds_to_settle - settled["steps"] / trainer_speed)
    return {"trainer_speed": round(trainer_speed), "emulator_speed": round(emulator_speed), "start_up": round(start_up)}


def steps_in(budgets: float, calibration: Record) -> int:
    seconds = budgets * BUDGET_STEPS / calibration["emulator_speed"] - calibration["start_up"]
    return max(1, round(seconds * calibration["trainer_speed"]))


def train(candidate: Candidate, steps: dict[str, int], seed: int, episodes: int, jobs: str, folder: Path) -> None:
    """One run for each game. Only the final model is scored, so there is no other evaluation."""
    folder.mkdir(parents=True, exist_ok=True)
    budgets = folder / "budgets.yml"
    budgets.write_text(to_yaml({f"{game}-v5": {"steps": count} for game, count in steps.items()}), encoding="utf-8")
    words = ["--env", *(f"{game}-v5" for game in steps), "--seeds", seed, "--settings", budgets, "--run", "suite"]
    words += ["--eval-freq", "1e12", "--eval-episodes", episodes, "--log-dir", folder, "--model-dir", folder]
    line = command_line("main", *words, "--jobs", jobs, *candidate.flags)
    with subprocess.Popen(line, cwd=candidate.checkout, stdout=subprocess.DEVNULL) as process:
        try:
            process.wait()
        except KeyboardInterrupt:
            process.terminate()  # it saves, so that the same command can continue
            process.wait()
            raise


def finished_in(folder: Path) -> Iterator[Record]:
    for record in map(read_record, every_run(folder, folder)):
        if record.experiment and record.final_score is not None:
            *_, final = read_events(record.logs / "events.jsonl", "eval")
            run = {"game": record.env.removeprefix("ALE/").removesuffix("-v5"), "seed": record.seed}
            yield run | {"steps": record.experiment.settings.steps, "score": final["mean"], "returns": final["returns"]}


def median_with_interval(scores: list[list[float]]) -> tuple[float, float, float]:
    """The median over games of each game's mean over seeds, and its 95% interval from resampling each game's seeds."""
    rng = np.random.default_rng(0)
    resampled = np.median([rng.choice(seeds, (10_000, len(seeds))).mean(1) for seeds in scores], axis=0)
    low, high = np.percentile(resampled, [2.5, 97.5])
    return statistics.median(map(statistics.fmean, scores)), float(low), float(high)


def table(runs: list[Record]) -> str:
    by_game = collections.defaultdict(list)
    for run in runs:
        by_game[run["game"]].append(run)
    lines = ["| Game | Steps | Each seed | Mean | Human-normalised | Relative |", "|---|---|---|---|---|---|"]
    scores = {game: [record["score"] for record in records] for game, records in by_game.items()}
    for game, seeds in scores.items():
        mean = statistics.fmean(seeds)
        cells = [game, f"{by_game[game][0]['steps']:,}", ", ".join(f"{score:,.1f}" for score in seeds), f"{mean:,.1f}"]
        cells += [
            f"{BASELINES[game].normalised(mean):.2f}",
            f"{relative_score(game, mean):.2f}" if game in REFERENCES else "",
        ]
        lines.append(f"| {' | '.join(cells)} |")
    normalised = [list(map(BASELINES[game].normalised, seeds)) for game, seeds in scores.items()]
    lines += ["", f"Human-normalised IQM {iqm_estimate(normalised).value:.2f}, and {_median_in_words(normalised)}"]
    if scores.keys() <= REFERENCES.keys():
        relative = [[relative_score(game, score) for score in seeds] for game, seeds in scores.items()]
        lines.append(f"Relative {_median_in_words(relative)}")
    return "\n".join(lines)


def _median_in_words(scores: list[list[float]]) -> str:
    median, low, high = median_with_interval(scores)
    has_interval = all(len(seeds) > 1 for seeds in scores)
    return f"median {median:.2f}" + (f" (95% interval {low:.2f} to {high:.2f})" if has_interval else "")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=__doc__, allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--games", nargs="+", default=["tuning"], choices=[*GAME_LISTS, *BASELINES], metavar="GAME")
    add("--seeds", type=int, nargs="+", default=[1, 2, 3])
    add("--budget", type=float, default=1.0, help="how many budgets each run gets")
    add("--steps", type=int, help="train this many steps instead, with no calibration")
    add("--checkout", type=Path, default=FOLDER.parent.parent, help="the code to run, such as a git worktree")
    add("--label", help="the candidate's name in the results; default: its commit and flags")
    add("--jobs", default="1", help="runs at a time")
    add("--episodes", type=int, default=30)
    add("--results", type=Path, default=FOLDER / "suite.jsonl")
    add("--work-dir", type=Path, default=Path("logs/suite"), help="for the runs' logs and checkpoints")
    add("--calibrate", action="store_true", help="only do the timings")
    add("--report", action="store_true", help="only take in the runs that have finished, and print the results")
    return parser


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    given, flags = _parser().parse_known_args()
    if not (given.checkout / "a3c" / "main.py").exists():
        sys.exit(f"{given.checkout} is not a checkout of a3c.")
    games = list(dict.fromkeys(game for name in given.games for game in GAME_LISTS.get(name, [name])))
    commit = commit_of(given.checkout)
    candidate = Candidate(given.label or " ".join([commit, *flags]), given.checkout, flags)
    results = Results(given.results)
    about = {"label": candidate.label, "commit": commit, "flags": flags}
    length = {"budget": None, "steps": given.steps} if given.steps else {"budget": given.budget}

    def runs(game: str, seed: int) -> list[Record]:
        return results.find(kind="run", label=candidate.label, game=game, seed=seed, **length)

    folder = candidate.folder(given.work_dir, length)

    def take_in_finished_runs() -> None:
        for run in finished_in(folder):
            if not runs(run["game"], run["seed"]):
                results.add(kind="run", **about, **length | run)

    def steps_for(game: str) -> int:
        if given.steps:
            return int(given.steps)
        found = results.find(kind="calibration", label=candidate.label, game=game)
        found = found or [results.add(kind="calibration", **about, game=game, **calibrate(candidate, game))]
        return steps_in(given.budget, found[0])

    if not given.report or folder.exists():
        results.check_label(candidate.label, flags)
        take_in_finished_runs()
    steps = {} if given.report else {game: steps_for(game) for game in games}
    for seed in () if given.calibrate else given.seeds:
        if lacking := {game: count for game, count in steps.items() if not runs(game, seed)}:
            try:
                train(candidate, lacking, seed, given.episodes, given.jobs, folder)
            finally:
                take_in_finished_runs()
    done = [run for game in games for seed in given.seeds for run in runs(game, seed)]
    print(table(done) if done else f"{candidate.label} has no finished run yet.")


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit("Stopped. Give the same command to continue.")
