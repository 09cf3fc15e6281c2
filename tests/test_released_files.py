"""What users stored with a release still opens, plays, resumes and plots. Never write these fixtures again."""

import shutil
from pathlib import Path

import pytest
import torch
import yaml

import a3c
from a3c.runs import checkpoint
from tests.helpers import FIXTURES, command, events, summary, train

RUNS = [("format_1", "old"), ("release_9bac4df", "lstm"), ("release_9bac4df", "sac")]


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
    assert train(resume=run, steps=2 * opened.steps).steps == 2 * opened.steps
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
