import dataclasses
from pathlib import Path

import pytest
import torch

from a3c.errors import UsageError
from a3c.runs import checkpoint
from tests.helpers import Running, command, events, summary, train, train_briefly


@pytest.mark.slow
def test_resume_needs_no_other_flag_and_continues_everything():
    with Running("--time", 6, "--lr", "lin_1e-3", "--optimizer", "Adam") as run:
        run.first("progress")
        run.first("eval")
        assert run.stop() == 130
    before = checkpoint.load(Path("modeldata/r/last.pt"))
    Path("tester.poor").touch()

    result = summary(command("main", "--resume", "--json"))
    after = checkpoint.load(Path(result["last"]))
    assert result["run"] == "r" and result["steps"] > before.steps and result["seconds"] >= 6
    *earlier, _ = (event for event in events("r", "eval") if event["mean"] < -1000)
    assert {event["best_score"] for event in earlier} == {before.best_score}
    assert result["best_score"] == checkpoint.load(Path(result["best"])).score
    # The parent holds these, so they grew only if the workers' moments are still the shared ones.
    assert after.optimizer["step"] == pytest.approx(after.steps / 8, rel=0.05)
    assert after.statistics["return_moments.count"] > before.statistics["return_moments.count"]
    for key, falling in (("steps", False), ("seconds", False), ("lr", True)):
        counts = [event[key] for event in events("r", "progress")]
        assert counts == sorted(counts, reverse=falling) and min(counts) > 0


def test_a_resumed_run_starts_from_exactly_what_was_saved(monkeypatch):
    before = checkpoint.load(train_briefly().last)
    monkeypatch.setattr("a3c.training.supervisor._supervise", lambda *arguments: None)
    after = checkpoint.load(train(resume=True, steps=1000).last)
    for group in ("weights", "statistics", "optimizer"):
        torch.testing.assert_close(getattr(after, group), getattr(before, group), rtol=0, atol=0)


def test_the_worker_count_may_change():
    train_briefly()
    result = train(resume=True, workers=3, steps=200)
    assert result.steps >= 200 and {event["rank"] for event in events(result.run, "worker")} == {0, 1, 2}


@pytest.mark.parametrize("budget", [{"steps": 64}, {"steps": None, "time": 0.1}, {"steps": 500, "target_score": 1}])
@pytest.mark.slow
def test_a_finished_run_asks_for_a_larger_budget(budget):
    first = train_briefly(**budget)
    with pytest.raises(UsageError, match=r"finished\. Budgets are totals: give a larger one"):
        train(resume=first.run)
    assert train(resume=first.run, steps=first.steps + 32).steps == first.steps + 32


@pytest.mark.parametrize("change", [{"hidden_size": 9}, {"env": "Acrobot-v1"}, {"optimizer": "RMSprop"}])
def test_what_the_weights_depend_on_cannot_change(change):
    train_briefly()
    with pytest.raises(UsageError, match=f"trained with {next(iter(change))} .* cannot become"):
        train(resume=True, steps=500, **change)


def other_game(path):
    saved = checkpoint.load(path)
    checkpoint.save(dataclasses.replace(saved, settings=dataclasses.replace(saved.settings, env="Acrobot-v1")), path)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:999]), "is truncated"),
        (lambda path: torch.save(torch.load(path) | {"version": 3}, path), "has the newer format 3"),
        (other_game, "was trained on Acrobot-v1"),
    ],
)
@pytest.mark.slow
def test_resume_falls_back_to_an_older_good_file(damage, cause, capsys):
    first = train_briefly()
    damage(first.last)
    damaged = first.last.read_bytes()
    assert train(resume=True, steps=128).steps == 128
    said = capsys.readouterr().err
    assert f"{first.last} {cause}" in said and "Falling back to the older file" in said and "previous.pt" in said
    assert next(first.last.parent.glob("last.pt.unreadable-*")).read_bytes() == damaged


def test_with_no_good_file_resume_is_refused_and_changes_nothing():
    models = train_briefly().last.parent
    for path in models.glob("*.pt"):
        path.write_text("oops")
    with pytest.raises(UsageError, match=r"last\.pt is not a checkpoint"):
        train(resume=True, steps=128)
    assert sorted(path.name for path in models.glob("*.pt*")) == ["best.pt", "last.pt", "previous.pt"]


@pytest.mark.slow
def test_a_running_run_cannot_be_resumed_or_overwritten():
    with Running() as run:
        run.first("episode")
        with pytest.raises(UsageError, match="still running"):
            train(resume="r")
        with pytest.raises(UsageError, match="The run r exists"):
            train_briefly(run="r")
        assert len(run.events("start")) == 1 and run.stop() == 130


def test_a_half_written_event_is_skipped():
    first = train_briefly()
    with (Path("logs") / first.run / "events.jsonl").open("a") as file:
        file.write('{"kind": "progress", "steps": 6')
    assert events(first.run)[-1]["kind"] == "end"
    train(resume=True, steps=128)
    assert [event["steps"] for event in events(first.run, "start")] == [0, 64]


def test_numbered_checkpoints():
    models = train_briefly(steps=100, save_freq=40).last.parent
    assert {path.name: checkpoint.load(path).steps for path in models.glob("step_*")} == {
        "step_40.pt": 40,
        "step_80.pt": 80,
    }
