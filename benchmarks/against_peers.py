"""Scores after one budget on all cores: this trainer, Stable-Baselines3's PPO and Sample Factory's APPO.

python -m benchmarks.against_peers --appo-python ../appo/bin/python

The trainers run one after another, by the clock, so the cores must be idle. docs/performance.md says how to install
Sample Factory. Stop at any time, and give the same command to continue.
"""

from __future__ import annotations

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from a3c.system.machine import usable_cores
from benchmarks import throughput
from benchmarks.common import run
from benchmarks.references import REFERENCES
from benchmarks.results import FOLDER, Record, Results, commit_of
from benchmarks.suite import BUDGET_STEPS, CALIBRATION_TURNS
from benchmarks.turns import Counting, speeds

SCORING_SEED = 10_000


def budget_seconds(game: str) -> int:
    with Counting(throughput.emulator, game, usable_cores()) as emulator:
        emulator.wait_for(emulator.steps)
        return round(BUDGET_STEPS / speeds([emulator], CALIBRATION_TURNS)[0])


def ours(game: str, seconds: int, seed: int, given: argparse.Namespace) -> Record:
    with tempfile.TemporaryDirectory() as out:
        words = ["--env", f"{game}-v5", "--time", seconds, "--seed", seed]
        trained = run("main", *words, "--log-dir", out, "--model-dir", out)
        played = run("play", trained["last"], "--episodes", given.episodes, "--seed", SCORING_SEED + seed)
    return {"steps": trained["steps"], "returns": played["returns"]}


def ppo(game: str, seconds: int, seed: int, given: argparse.Namespace) -> Record:
    from benchmarks import peers

    model = peers.make_model("PPO", game, seed)
    peers.learn(model, seconds)
    return {"steps": model.num_timesteps, "returns": peers.scores(model, game, given.episodes, SCORING_SEED + seed)}


def appo(game: str, seconds: int, seed: int, given: argparse.Namespace) -> Record:
    words = [given.appo_python, "-m", "benchmarks.appo", game, "--seconds", seconds, "--cores", usable_cores()]
    words += ["--seed", seed, "--episodes", given.episodes, "--scoring-seed", SCORING_SEED + seed]
    process = subprocess.run(list(map(str, words)), capture_output=True, text=True)
    if process.returncode:
        sys.exit(process.stderr)
    return dict(json.loads(process.stdout.splitlines()[-1]))


TRAINERS = {"a3c": ours, "PPO": ppo, "APPO": appo}


def cell(runs: list[Record]) -> str:
    score = statistics.fmean(statistics.fmean(each["returns"]) for each in runs)
    return f"{score:,.1f} after {statistics.fmean(each['steps'] for each in runs) / 1000:,.0f}k steps"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--games", nargs="+", default=["MsPacman", "Breakout", "SpaceInvaders"], choices=REFERENCES, metavar="GAME")
    add("--trainers", nargs="+", default=list(TRAINERS), choices=TRAINERS)
    add("--seeds", type=int, nargs="+", default=[1])
    add("--budget", type=float, default=1.0, help="how many budgets each run gets")
    add("--episodes", type=int, default=30)
    add("--appo-python", type=Path, help="the Python of the environment that has Sample Factory")
    add("--results", type=Path, default=FOLDER / "peers.jsonl")
    given = parser.parse_args()
    if "APPO" in given.trainers and not (given.appo_python and given.appo_python.is_file()):
        parser.error("APPO needs --appo-python. docs/performance.md says how to install Sample Factory.")

    results = Results(given.results)
    commit = commit_of(FOLDER)
    print(f"| Game | {' | '.join(given.trainers)} |\n|---|{'---|' * len(given.trainers)}")
    for game in given.games:
        cells = []
        for trainer in given.trainers:
            runs = []
            for seed in given.seeds:
                key = {"trainer": trainer, "game": game, "seed": seed, "budget": given.budget}
                if not results.find(**key):
                    seconds = round(given.budget * budget_seconds(game))  # anew, as the machine's speed drifts
                    results.add(**key, commit=commit, seconds=seconds, **TRAINERS[trainer](game, seconds, seed, given))
                runs += results.find(**key)
            cells.append(cell(runs))
        print(f"| {game} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
