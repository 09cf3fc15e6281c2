"""Runs share a row only if they were trained alike, and no record says more than is true."""

import json
from pathlib import Path

import pytest

from tests.cases.helpers import POLE, TINY, rows, train
from tests.helpers import command, summary
from tests.training.test_trackers import STAND_IN, offline, skip_without  # noqa: F401 (a fixture)

pytestmark = pytest.mark.slow


def test_a_run_that_was_changed_or_extended_has_its_own_row():
    train(*POLE, "--run", "plain")
    train(*POLE, "--run", "changed", "--lr", 1e-7, "--save-freq", 56)
    for name in ("last.pt", "previous.pt", "best.pt"):  # as if it had been killed
        Path("modeldata/changed", name).unlink()
    train("--resume", "changed", "--lr", 0.002)
    for name in ("extended_1", "extended_2"):
        train(*POLE, "--run", name, "-n", 32)
        train("--resume", name, "-n", 64, "--eval-episodes", 3)
    labels = {tuple(row["runs"]): row["label"] for row in summary(command("report", "--json"))["rows"]}
    assert labels == {
        ("changed",): "resumed at 56 steps from lr 1.0e-07",
        ("extended_1", "extended_2"): "resumed at its end from steps 32",
        ("plain",): "default",
    }


def test_the_origin_of_a_run_is_the_weights_and_not_the_path():
    train(*POLE, "--run", "a")
    train(*POLE, "--run", "early", "--load", "a")
    Path("copy.pt").write_bytes(Path("modeldata/a/best.pt").read_bytes())
    train("--resume", "a", "-n", 128)
    train(*POLE, "--run", "late", "--load", "modeldata/a/last.pt")
    train(*POLE, "--run", "early_too", "--load", "copy.pt")
    Path("modeldata/a/best.pt").write_bytes(Path("modeldata/a/last.pt").read_bytes())
    train(*POLE, "--run", "late_too", "--load", "a")
    assert rows() == [["a"], ["early", "early_too"], ["late", "late_too"]]


def test_a_fine_tuned_run_is_known_without_its_train_log():
    train(*POLE, "--run", "fresh"), train(*POLE, "--run", "tuned", "--load", "fresh")
    Path("logs/tuned/train.log").unlink()
    assert rows() == [["fresh"], ["tuned"]]


def test_another_sprite_or_another_type_of_argument_is_another_row():
    game = ["--env", "Pong-v5", "-n", 16, *TINY, "--max-episode-length", 5, "--hyperparams"]
    for color in (200, 56):
        train(*game, f"player_sprite:dict(color={color},top=30,bottom=200)")
    for value in ("1", "'1'"):
        train("--env", "tests.toys:Detour-v0", "-n", 16, *TINY, "--env-kwargs", f"continuous:{value}")
    labels = [row["label"] for row in summary(command("report", "--json"))["rows"]]
    assert labels == [
        "env_kwargs.continuous 1",
        'env_kwargs.continuous "1"',
        "player_sprite.color 200",
        "player_sprite.color 56",
    ]


CRASHING = ["--env", "tests.toys:Faulty-v0", "-n", 64, *TINY]


def test_a_run_that_crashes_is_tracked_as_failed():
    ending = "finish=lambda exit_code: pathlib.Path('ending').write_text(str(exit_code)), "
    Path("wandb.py").write_text(STAND_IN.replace("(log=log,", f"({ending}log=log,").format("pass"))
    assert command("main", *CRASHING, "--track", "wandb").returncode == 0 and Path("ending").read_text() == "0"
    Path("worker.raise").touch()
    assert command("main", *CRASHING, "--track", "wandb").returncode == 1 and Path("ending").read_text() == "1"


def test_mlflow_has_a_run_that_crashes_as_failed():
    skip_without("mlflow")
    Path("worker.raise").touch()
    assert command("main", *CRASHING, "--track", "mlflow").returncode == 1
    (about,) = Path("store").glob("*/*/meta.yaml")
    assert "status: 4" in about.read_text()  # MLflow's code for FAILED


def test_one_damaged_run_is_named_and_left_out():
    damage = {
        "run.json": [
            "[]",
            '{"format": 2, "other_folder": 5}',
            '{"format": "two"}',
            '{"format": 2, "other_folder": "\\u0000"}',
        ],
        "events.jsonl": [
            json.dumps({"kind": "end", "steps": 64, "seconds": 1} | wrong)
            for wrong in ({"final_score": "9"}, {"final_score": [9]}, {"final_score": 9, "best_score": {}})
        ],
    }
    train(*POLE, "--run", "good"), train(*POLE, "--run", "bad")
    for name, contents in damage.items():
        path = Path("logs/bad", name)
        whole = path.read_text()
        for content in contents:
            path.write_text(content if name == "run.json" else whole + content)
            report = summary(command("report", "--json"))
            assert [row["runs"] for row in report["rows"]] == [["good"]], content
            assert report["left_out"][0]["run"] == "bad" and f"{path} is damaged" in " ".join(report["notes"])
            assert command("runs").returncode == 0
        path.write_text(whole)
