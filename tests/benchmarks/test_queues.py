"""The sums behind the learning benchmarks, and their queues."""

import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks import staleness, suite
from benchmarks.references import relative_score
from benchmarks.results import Results
from tests.helpers import environment


def test_a_relative_score_runs_from_random_play_to_iqn():
    assert [relative_score("Pong", score) for score in (-20.7, 12.8)] == [0, 1]


def test_a_budget_is_the_emulators_time_less_start_up():
    assert suite.steps_in(0.5, {"emulator_speed": 4000, "trainer_speed": 2000, "start_up": 10}) == 480_000


def test_the_interval_is_that_of_the_middle_games_seeds():
    assert suite.median_with_interval([[0.1, 0.2], [0.5, 0.7], [2.0, 3.0]]) == pytest.approx((0.6, 0.5, 0.7))


def test_steps_to_match_compares_running_means():
    def runs(*slopes):
        return [{"rewards": [slope * (point + 0.5) for point in range(50)]} for slope in slopes]

    assert staleness.steps_to_match(runs(1), runs(1)) == 1
    assert staleness.steps_to_match(runs(0.5, 0.75), runs(1)) == pytest.approx(1.56)  # 36 + 2.5 points, rounded up
    assert staleness.steps_to_match(runs(0.1), runs(1)) is None


def test_a_half_written_result_is_skipped_and_spoils_no_other():
    results = Results(Path("results.jsonl"))
    results.add(seed=1)
    with Path("results.jsonl").open("a") as file:
        file.write('{"format": 1, "se')
    results.add(seed=2)
    assert [record["seed"] for record in results.find()] == [1, 2]


@pytest.mark.slow
def test_the_suite_runs_only_what_its_results_lack():
    def run(*words):
        line = [sys.executable, "-m", "benchmarks.suite", "--games", "Pong", "--steps", "16", "--episodes", "1"]
        line += ["--results", "results.jsonl", "--label", "tiny", "--workers", "0", "--envs-per-worker", "1", *words]
        return subprocess.run(line, env=environment(), capture_output=True, text=True)

    Results(Path("results.jsonl")).add(
        kind="run", label="tiny", game="Pong", seed=1, budget=None, steps=16, score=12.8,
        flags=["--workers", "0", "--envs-per-worker", "1", "--max-episode-length", "5"],
    )  # fmt: skip
    process = run("--max-episode-length", "5", "--seeds", "1", "2")
    assert "suite_seed2" in process.stderr and "seed1" not in process.stderr
    assert "| Pong | 16 | 12.8, 0.0 | 6.4 | 0.77 | 0.81 |" in process.stdout
    assert "Choose another --label" in run("--seeds", "3").stderr
