import json
import os
import shutil
import signal
from pathlib import Path

import pytest
import torch

import a3c
from a3c.config.files import read_mapping
from a3c.envs import ids
from a3c.runs import checkpoint
from tests.cases.helpers import TINY
from tests.helpers import SMALL, Running, command, events, summary, until

BRIEF = {"workers": 0, "steps": 64, **SMALL}


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_finished_runs_are_skipped_and_report_the_same():
    first = a3c.train("CartPole-v1", seeds=range(2), **BRIEF)
    before = files()
    again = a3c.train("CartPole-v1", seeds=[0, 1, 5], **BRIEF)
    assert again[:2] == first
    assert [result.seed for result in again] == [0, 1, 5]
    assert before.items() <= files().items()


def test_other_settings_are_other_runs():
    (first,) = a3c.train("CartPole-v1", seeds=[1], **BRIEF)
    (second,) = a3c.train("CartPole-v1", seeds=[1], lr=0.1, **BRIEF)
    assert first.run != second.run


def test_a_name_with_other_settings_is_refused():
    assert a3c.train("CartPole-v1", seeds=[1], run="base", **BRIEF)[0].run == "base_seed1"
    before = files()
    with pytest.raises(a3c.UsageError, match=r"base_seed1 has lr 0\.002, not 0\.1"):
        a3c.train("CartPole-v1", seeds=[1], run="base", lr=0.1, **BRIEF)
    assert files() == before


def test_a_run_that_lacks_only_its_last_evaluation_gets_it():
    def interrupt(event):
        if event["kind"] == "progress" and event["steps"] >= 64:
            os.kill(os.getpid(), signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        a3c.train("CartPole-v1", seeds=[1, 2], run="r", callback=interrupt, **BRIEF)
    assert events("r_seed1", "end")[-1]["final_score"] is None
    assert not Path("logs/r_seed2").exists()
    results = a3c.train("CartPole-v1", seeds=[1, 2], run="r", **BRIEF)
    assert [(result.steps, result.final_score > 0) for result in results] == [(64, True)] * 2


def test_a_run_that_died_before_its_first_save_starts_again():
    for folder in ("logs", "modeldata"):
        Path(folder, "r_seed1").mkdir(parents=True)
    assert a3c.train("CartPole-v1", seeds=[1], run="r", **BRIEF)[0].steps == 64


@pytest.mark.parametrize("given", [{"seeds": [1, 1]}, {"seeds": []}, {"seeds": [-1]}, {"seeds": [1], "seed": 2}])
def test_bad_seeds_are_refused(given):
    with pytest.raises(a3c.UsageError, match="--seeds"):
        a3c.train("CartPole-v1", **BRIEF, **given)


@pytest.mark.slow
def test_a_killed_command_goes_on_where_it_was():
    words = ["--env", "CartPole-v1", "--seeds", 1, 2, "--run", "r", "--workers", 0, "-n", 3000, "--save-freq", 200]
    words += ["--json", "--hyperparams", *(f"{name}:{value}" for name, value in SMALL.items())]
    with Running(*words, fresh=False):
        until(lambda: list(Path("modeldata/r_seed2").glob("step_*.pt")))
    assert checkpoint.load(Path("modeldata/r_seed2/last.pt")).steps < 3000
    finished = Path("modeldata/r_seed1/last.pt").read_bytes()
    runs = summary(command("main", *words))["runs"]
    assert [(run["seed"], run["steps"], run["algo"]) for run in runs] == [(1, 3000, "a3c"), (2, 3000, "a3c")]
    assert Path("modeldata/r_seed1/last.pt").read_bytes() == finished
    assert [event["resumed"] for event in events("r_seed2", "start")] == [False, True]


ENVS = ["--env", "CartPole-v1", "tests.toys:Detour-v0", "-n", 64, *TINY, "--json"]


@pytest.mark.slow
def test_jobs_train_what_each_run_would_alone_and_the_same_command_finds_it():
    runs = summary(command("main", *ENVS, "--seeds", 1, 2, "--jobs", 2))["runs"]
    assert [(run["env"][-9:], run["seed"]) for run in runs] == [
        (env, seed) for env in ("rtPole-v1", "Detour-v0") for seed in (1, 2)
    ]
    alone = summary(command("main", "--env", "CartPole-v1", *ENVS[3:], "--seed", 2))
    torch.testing.assert_close(
        *(checkpoint.load(Path(run["last"])).weights for run in (alone, runs[1])), rtol=0, atol=0
    )
    assert summary(command("main", *ENVS, "--seeds", 1, 2))["runs"] == runs
    assert summary(command("main", "--env", "cartpole", *ENVS[3:], "--seeds", 2))["runs"] == runs[1:2]


def test_a_list_of_environments_needs_no_seeds_and_a_name_may_gain_environments():
    first = a3c.train(["CartPole-v1", "cartpole", "Detour-v0"], **BRIEF)
    assert len(first) == 2 and a3c.train(["CartPole-v1", "Detour-v0"], **BRIEF) == first
    a3c.train("CartPole-v1", seeds=[1], run="r", **BRIEF)
    more = a3c.train(["CartPole-v1", "Detour-v0"], seeds=[1], run="r", **BRIEF)
    assert [result.run for result in more] == ["r_seed1", "r_Detour-v0_seed1"]


@pytest.mark.slow
@pytest.mark.parametrize("jobs", [1, 2])
def test_one_run_that_fails_does_not_end_the_others(jobs):
    Path("worker.raise").touch()
    process = command("main", "--env", "tests.toys:Faulty-v0", *ENVS[1:2], *ENVS[3:], "--jobs", jobs)
    outcome = json.loads(process.stdout)
    assert process.returncode == 1 and "1 of 2 runs failed" in process.stderr
    assert [run["env"] for run in outcome["runs"]] == ["CartPole-v1"] and "the toy broke" in str(outcome["failed"])


def test_a_mistake_in_one_id_refuses_all_before_any_trains():
    with pytest.raises(a3c.UsageError, match="Did you mean Acrobot-v1"):
        a3c.train(["CartPole-v1", "Akrobot-v1"], **BRIEF)
    assert not files()


@pytest.mark.slow
def test_a_signal_saves_every_job_and_the_command_goes_on():
    words = [*ENVS, "--run", "r", "--jobs", 2, "--workers", 1, "--time", 4, "-n", "1G"]
    with Running(*words, fresh=False) as running:
        until(lambda: all(events(f"r_{env}", "progress") for env in ("CartPole-v1", "Detour-v0")))
        running.process.send_signal(signal.SIGTERM)
        assert running.wait() == 143 and running.output.count("is saved, at") == 2
    assert all(run["final_score"] is not None for run in summary(command("main", *words))["runs"])
    assert [event["resumed"] for event in events("r_Detour-v0", "start")] == [False, True]


@pytest.mark.slow
def test_a_dry_run_of_several_is_a_file_for_them():
    assert len(ids.expanded(["Atari57"])) == 57
    Path("both.yml").write_text(command("main", *ENVS[:-1], "--dry-run").stdout)
    planned = summary(command("main", *ENVS[:3], "--settings", "both.yml", "--dry-run", "--json"))["runs"]
    assert planned == list(read_mapping("both.yml").values())


@pytest.mark.parametrize("mark", ["as written", "damaged"])
def test_the_logs_of_a_run_whose_models_are_gone_are_not_removed(mark):
    a3c.train("CartPole-v1", seeds=[1], run="r", **BRIEF)
    shutil.rmtree("modeldata")
    if mark == "damaged":
        Path("logs/r_seed1/run.json").write_text("[]")
    before = files()
    with pytest.raises(a3c.UsageError, match="exists, with no checkpoint"):
        a3c.train("CartPole-v1", seeds=[1], run="r", **BRIEF)
    assert files() == before
