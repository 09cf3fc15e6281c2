"""Children that die, hang or meet NaNs: real processes, really killed."""

import itertools
import os
import signal
import time
from pathlib import Path

import pytest
import torch

from a3c.errors import RunError
from a3c.runs import checkpoint
from a3c.runtime import process_pool
from a3c.runtime.worker import Worker
from tests.helpers import Running, events, train_briefly, until

LAST, BEST = Path("modeldata/r/last.pt"), Path("modeldata/r/best.pt")


def assert_counters_never_fell(run):
    for key in ("steps", "seconds"):
        counts = [event[key] for event in run.events("progress")]
        assert counts == sorted(counts)


@pytest.mark.parametrize("method", ["forkserver", "spawn"])
@pytest.mark.slow
def test_killed_workers_are_named_and_replaced(method):
    with Running("--start-method", method) as run:
        run.first("progress")
        victim = run.first("worker", rank=1)
        os.kill(victim["pid"], signal.SIGKILL)
        assert run.first("worker", skip=1, rank=1, event="start")["seed"] != victim["seed"]
        for count, moment in enumerate(["mid_update", "mid_report"], 1):
            Path(f"worker.{moment}.once").touch()
            run.first("worker", skip=count, event="died")
        assert run.is_advancing()
        assert run.stop() == 130
        assert f"Worker 1 (pid {victim['pid']}) died: signal 9" in Path("logs/r/train.log").read_text()
        assert len(run.events("worker", event="start")) == 5
        assert_counters_never_fell(run)
        assert checkpoint.load(LAST).steps >= run.events("progress")[-1]["steps"]


@pytest.mark.slow
def test_a_killed_test_process_is_replaced_and_the_best_model_is_kept():
    with Running() as run:
        run.first("eval")
        Path("tester.poor").touch()
        run.next("eval")
        run.next("eval")
        kept = BEST.read_bytes()
        os.kill(run.first("tester")["pid"], signal.SIGKILL)
        run.first("tester", event="died")
        assert run.next("eval")["mean"] < -900 and BEST.read_bytes() == kept

        Path("tester.mid_save.once").touch()
        Path("tester.poor").unlink()
        Path("tester.rich").touch()
        until(lambda: len(run.events("tester", event="died")) == 2)
        assert checkpoint.load(BEST).score is not None
        until(lambda: checkpoint.load(BEST).score > 400)
        assert run.stop() == 130
        assert "The test process (pid" in run.output and not run.events("worker", event="died")


@pytest.mark.slow
def test_hung_children_are_shown_with_their_stack_and_replaced():
    with Running("--heartbeat", 5) as run:
        run.first("eval")
        Path("worker.hang.once").touch()
        Path("tester.hang.once").touch()
        assert run.next("progress")["steps"] < run.next("progress")["steps"], "the other worker goes on"
        run.first("worker", event="stalled")
        run.first("tester", event="stalled")
        run.next("eval")
        assert run.stop() == 130
        assert run.output.count("in stuck_in_the_environment") == 2
        assert len(run.events("worker", event="start")) == 3
        assert_counters_never_fell(run)


@pytest.mark.slow
def test_an_environment_that_always_hangs_ends_the_run(monkeypatch):
    """As by default, the silence alone lasts as long as a healthy life."""
    monkeypatch.setattr(process_pool, "HEALTHY_SECONDS", 2)
    monkeypatch.setattr(process_pool, "MAX_FAILURES", 2)
    Path("worker.hang").touch()
    with pytest.raises(RunError, match=r"failed 2 times in a row \(silent"):
        train_briefly("Faulty-v0", workers=1, heartbeat=2, steps=None, time=15, eval_freq="1M", run="r")
    assert LAST.exists()


@pytest.mark.parametrize(
    ("fault", "shown"), [("worker.raise", "ZeroDivisionError: the toy broke"), ("tester.exit", "exit status 3")]
)
@pytest.mark.slow
def test_an_environment_that_keeps_failing_ends_the_run(fault, shown):
    with Running() as run:
        run.first("progress")
        Path(fault).touch()
        assert run.wait() == 1
        assert shown in run.output and "failed 5 times" in run.output and "--resume r" in run.output
        assert run.output.count("Traceback") == (fault == "worker.raise")
        assert 5 <= len(run.events(event="died")) <= 10
        assert checkpoint.load(LAST).steps > 0


def test_in_one_process_an_exception_saves_and_fails():
    Path("tester.raise").touch()
    with pytest.raises(RunError, match="the toy broke"):
        train_briefly("Faulty-v0", run="r")
    assert checkpoint.load(LAST).steps == 64


@pytest.mark.slow
def test_a_suspended_group_wakes_with_nobody_declared_dead():
    with Running("--heartbeat", 4) as run:
        run.first("progress")
        os.killpg(run.pid, signal.SIGSTOP)
        time.sleep(7)
        os.kill(run.pid, signal.SIGCONT)  # the worst order: the supervisor first
        time.sleep(0.3)
        os.killpg(run.pid, signal.SIGCONT)
        assert run.is_advancing()
        assert not run.events(event="stalled") and not run.events(event="died")
        times = [event["seconds"] for event in run.events("progress")]
        assert max(b - a for a, b in itertools.pairwise(times)) < 5, "sleep is not training time"


def test_a_single_process_does_not_count_a_suspension_as_training(monkeypatch):
    real, pauses = time.monotonic, []

    def pause(worker):
        if not pauses:
            pauses.append(1000)
            signal.raise_signal(signal.SIGCONT)
        report(worker)

    report = Worker.report
    monkeypatch.setattr(time, "monotonic", lambda: real() + sum(pauses))
    monkeypatch.setattr(Worker, "report", pause)
    assert train_briefly(time=500).steps == 64 and pauses


@pytest.mark.slow
def test_numbers_that_are_not_finite_are_skipped_and_counted_until_they_persist():
    with Running("--no-normalize-rewards", "--no-normalize-loss", "--eval-freq", 200) as run:
        run.first("progress")
        for fault, source in [
            ("nan_observation", "observation"),
            ("infinite_reward", "reward"),
            ("huge_reward", "gradient"),
        ]:
            Path(f"worker.{fault}.once").touch()
            assert run.first("skipped", source=source)["count"] == 1
        Path("tester.infinite_reward.once").touch()
        until(lambda: "does not count" in run.output)
        assert run.next("progress")["skipped"] == 3
        Path("worker.nan_observation").touch()
        assert run.wait() == 1
        assert "Nearly every update is being skipped" in run.output and "Traceback" not in run.output
    for path in (LAST, BEST):
        content = torch.load(path, weights_only=True)
        groups = (content["weights"], content["statistics"], content["optimizer"] or {})
        assert all(tensor.isfinite().all() for group in groups for tensor in group.values())
    assert "NaN" not in Path("logs/r/events.jsonl").read_text()


def test_a_short_run_without_one_good_update_fails():
    Path("worker.infinite_reward").touch()
    with pytest.raises(RunError, match="8 for a NaN or infinite reward"):
        train_briefly("Faulty-v0", run="r")
    assert not events("r", "eval")
