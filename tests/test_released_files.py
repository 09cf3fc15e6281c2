"""What users stored with a release still opens, plays, resumes and plots. Never write these fixtures again."""

import json
import shutil
from pathlib import Path

import pytest
import torch
import yaml

import a3c
from a3c import credentials
from a3c.config.schema import DEFINITIONS
from a3c.runs import checkpoint, upgrade
from tests.cases.helpers import files, refusal
from tests.helpers import FIXTURES, command, events, fresh_command, summary, train

RUNS = [("format_1", "old"), ("release_9bac4df", "lstm"), ("release_9bac4df", "sac")]
RUNS += [("release_2d1397d", run) for run in ("atari", "named_seed1", "loaded", "changed")]
SMALL = ["--workers", 0, "--envs-per-worker", 2, "--num-steps", 4, "--eval-episodes", 2]
SMALL += ["--hidden-size", 4, "--net-arch", 4]


@pytest.mark.parametrize(("fixture", "run"), RUNS)
def test_a_stored_run_opens_whole_and_resumes_as_it_was_started(fixture, run):
    shutil.copytree(FIXTURES / fixture, ".", dirs_exist_ok=True)
    path = Path("modeldata", run, "last.pt")
    stored, opened = torch.load(path, weights_only=True), checkpoint.load(path)
    for group in ("weights", "statistics", "optimizer"):
        torch.testing.assert_close(getattr(opened, group), stored[group], rtol=0, atol=0)
    agent = a3c.load(run)
    env = agent.make_env()
    assert env.action_space.contains(agent.act(env.reset(seed=0)[0]))

    curve = [event["steps"] for event in events(run, "progress")]
    assert train(resume=run, steps=2 * opened.steps).steps >= 2 * opened.steps
    resumed = checkpoint.load(path)
    changed = {name for name, value in stored["settings"].items() if getattr(resumed.settings, name) != value}
    assert changed == {"steps"} and not resumed.settings.predict_weights and resumed.settings.batch_fraction == 1
    assert resumed.optimizer["step"] > opened.optimizer["step"] > 0
    assert [event["steps"] for event in events(run, "progress")][: len(curve)] == curve
    assert events(run, "progress")[-1]["steps"] == resumed.steps


@pytest.mark.slow
def test_the_commands_take_stored_runs():
    shutil.copytree(FIXTURES / "release_9bac4df", ".", dirs_exist_ok=True)
    assert len(summary(command("play", "lstm", "--episodes", 2, "--json"))["returns"]) == 2
    assert summary(command("plot", "--json"))["groups"] == [["lstm"], ["sac"]]
    stored = yaml.safe_load(Path("logs/sac/settings.yml").read_text())
    again = summary(command("main", "--settings", "logs/sac/settings.yml", "--dry-run", "--json"))
    assert {name for name in stored if again.get(name) != stored[name]} == {"about"}


@pytest.fixture
def second_release():
    shutil.copytree(FIXTURES / "release_2d1397d", ".", dirs_exist_ok=True)


@pytest.mark.slow
@pytest.mark.parametrize(("fixture", "run"), [RUNS[1], RUNS[3], ("release_2d1397d", "own")])
def test_a_stored_run_plays_exports_resumes_and_is_reported(fixture, run):
    shutil.copytree(FIXTURES / fixture, ".", dirs_exist_ok=True)
    own = ["--encoder", "tests.own_parts:Dense", "--algo", "tests.own_parts:Predicting"] if run == "own" else []
    if own:  # nothing tells it from someone else's run, until it has trained here
        assert " ".join(own[:2]) in refusal("play", run)
    assert summary(command("play", run, "-n", 5, *own, "--json"))["returns"]
    assert summary(command("export", run, "-o", "a.onnx", *own, "--json"))["outputs"]
    before = summary(command("report", run, "--json"))["rows"][0]
    assert before["mean"] == events(run, "eval")[-1]["mean"]
    result = summary(command("main", "--resume", run, "-n", 2 * before["steps"], *own, "--json"))
    assert summary(command("report", run, "--json"))["rows"][0]["mean"] == result["final_score"]
    assert summary(command("play", run, "-n", 5, "--json"))["returns"]
    assert torch.load(result["best"], weights_only=True)["version"] == upgrade.FORMAT


@pytest.mark.slow
def test_seeds_that_finished_under_other_defaults_are_still_finished(second_release):
    before = files()
    unnamed = ["--env", "cartpole-v1", "--seeds", 1, 2, "-n", 64, *SMALL, "--optimizer", "RMSprop"]
    assert summary(command("main", *unnamed, "--dry-run", "--json"))["lr"] != 0.002
    runs = summary(command("main", *unnamed, "--json"))["runs"]
    assert [run["run"] for run in runs] == ["cartpole-v1_5f76cd_seed1", "cartpole-v1_5f76cd_seed2"]
    named = ["--env", "CartPole-v1", "--seeds", 1, "--run", "named", "-n", 64, *SMALL, "--algo", "ppo"]
    named += ["--batch-size", 8, "--optimizer", "Adam"]
    (run,) = summary(command("main", *named, "--lr", 0.01, "--json"))["runs"]
    assert run["final_score"] == events("named_seed1", "end")[-1]["final_score"]
    assert files() == before
    assert "has lr 0.01" in refusal("main", *named)


@pytest.mark.slow
def test_the_report_knows_how_stored_runs_came_about(second_release):
    Path("logs/loaded/train.log").unlink()
    labels = {row["runs"][0]: row["label"] for row in summary(command("report", "--json"))["rows"]}
    assert len(labels) == 6 and "load named_seed1" in labels["loaded"]
    assert labels["changed"].endswith("resumed at an unknown step from steps 32, lr 1e-7")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fixture", "flags"), [("release_2d1397d", ["--optimizer", "RMSprop"]), ("release_9bac4df", [])]
)
def test_a_stored_study_goes_on_with_the_defaults_that_it_began_with(fixture, flags):
    shutil.copytree(FIXTURES / fixture, ".", dirs_exist_ok=True)
    words = ["--env", "CartPole-v1", "-n", 64, *SMALL, *flags, "--seed", 1, "--n-trials", 3, "--json", "-o", "new.yml"]
    process = fresh_command("tune", *words, "--search-space", FIXTURES / "release_2d1397d/space.yml")
    assert "2 of 3 trials done" in process.stderr and summary(process)["trials"]["complete"] == 3
    assert summary(command("main", "--settings", "new.yml", "--dry-run", "--json"))["lr"] == 0.002


def test_stored_demonstrations_and_tuned_settings_are_read(second_release):
    assert train("CartPole-v1", algo="gail", demonstrations="shown.npz", steps=64, eval_episodes=1).steps >= 64
    assert a3c.train(settings="tuned.yml", quiet=True).steps == 64


def test_a_secret_in_a_stored_run_serves_and_is_not_written_again(second_release):
    content = torch.load("modeldata/changed/last.pt", weights_only=True)
    content["settings"]["env_kwargs"] = {"api_key": "0ld-s3cr3t"}
    content["checksum"] = checkpoint.checksum(content)
    torch.save(content, "old.pt")
    opened = checkpoint.load(Path("old.pt"))
    checkpoint.save(opened, Path("new.pt"))
    assert b"s3cr3t" not in Path("new.pt").read_bytes()
    assert credentials.revealed(opened.settings.env_kwargs) == {"api_key": "0ld-s3cr3t"}


def test_the_old_defaults_are_those_of_the_release():
    """Each line is what --dry-run printed then. So none of it, but for what was typed, may be taken for a choice."""
    for line in (FIXTURES / "release_2d1397d/dry_runs.jsonl").read_text().splitlines():
        stored = json.loads(line)["settings"]
        _, about = upgrade.run_settings(stored, {"format": 1}, Path("settings.yml"))
        assert about["chosen"].keys() <= {"env", "algo"}, stored["algo"]


def test_every_setting_has_a_value_for_the_runs_that_lack_it():
    assert upgrade._release()["built_in"].keys() == DEFINITIONS.keys()
