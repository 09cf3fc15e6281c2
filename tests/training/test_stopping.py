"""Signals, a killed parent, a full disk and a closed pipe."""

import os
import pty
import resource
import signal
import subprocess
import threading
import time
from pathlib import Path

import psutil
import pytest

from a3c.runs import checkpoint
from tests.helpers import Running, environment, is_over, train, until

LAST = Path("modeldata/r/last.pt")


def assert_stopped_well(run, number):
    assert run.wait() == 128 + number
    assert "Continue with: python -m a3c.main --resume r" in run.output
    assert "Traceback" not in run.output and not run.events(event="died")
    return checkpoint.load(LAST)


@pytest.mark.parametrize(
    ("number", "send"),
    [
        (signal.SIGINT, os.killpg),
        (signal.SIGTERM, os.kill),
        (signal.SIGTERM, os.killpg),
        (signal.SIGHUP, os.kill),
        (signal.SIGHUP, os.killpg),
    ],
)
@pytest.mark.slow
def test_a_signal_saves_and_leaves_nothing_behind(number, send):
    with Running() as run:
        steps = run.first("episode")["steps"]
        family = psutil.Process(run.pid).children(recursive=True)
        send(run.pid, number)
        assert assert_stopped_well(run, number).steps >= steps > 0
        until(lambda: all(map(is_over, family)), 10)


@pytest.mark.parametrize("method", ["forkserver", "spawn"])
@pytest.mark.slow
def test_ctrl_c_while_processes_are_still_importing(method):
    with Running("--start-method", method) as run:
        until(Path("logs/r").exists)  # a slow start that is stopped before then is abandoned, with nothing to save
        until(lambda: len(psutil.Process(run.pid).children()) >= 2)
        os.killpg(run.pid, signal.SIGINT)
        assert_stopped_well(run, signal.SIGINT)
    assert train(resume=True, steps=16).steps >= 16


@pytest.mark.slow
def test_a_second_ctrl_c_ends_at_once():
    with Running() as run:
        run.first("episode")
        Path("worker.hang").touch()  # so that the orderly stop has to wait
        time.sleep(0.5)
        family = psutil.Process(run.pid).children(recursive=True)
        os.killpg(run.pid, signal.SIGINT)
        time.sleep(0.3)
        os.killpg(run.pid, signal.SIGINT)
        assert run.wait() == 130
        assert not run.events("end") and "Traceback" not in run.output
        until(lambda: all(map(is_over, family)), 10)
        checkpoint.load(LAST)


@pytest.mark.slow
def test_after_the_parent_is_killed_nothing_survives_and_little_is_lost():
    with Running("--eval-freq", "1e9") as run:  # no new best prompts a save: only the clock does
        run.first("progress")
        until(lambda: checkpoint.load(LAST).steps > 0)
        run.next("progress")
        Path("worker.hang.once").touch()
        until(lambda: not Path("worker.hang.once").exists())
        parent = psutil.Process(run.pid)
        family = parent.children(recursive=True)
        segments = [
            line.split()[5] for line in Path(f"/proc/{run.pid}/maps").read_text().splitlines() if "/shm/" in line
        ]
        parent.kill()
        until(lambda: all(map(is_over, family)), 10)
        assert len(family) >= 3 and segments and not any(map(os.path.exists, segments))
        saved = checkpoint.load(LAST)
        assert 0 < run.events("progress")[-1]["seconds"] - saved.seconds < 60

    train(resume=True, steps=saved.steps + 16)
    for key in ("steps", "seconds"):
        counts = [event[key] for event in run.events()]
        assert counts == sorted(counts), "one unbroken curve"
    assert Path("logs/r/undone.jsonl").read_text()


def limit_files(process, size):
    """Writes past `size` now fail, as on a full disk."""
    for each in [process, *process.children(recursive=True)]:
        each.rlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


@pytest.mark.slow
def test_a_full_disk_spares_the_old_checkpoint_and_fails_only_the_last_save():
    with Running("--save-freq", 1000, "--hidden-size", 128, "--optimizer", "Adam") as run:
        run.first("eval")
        parent = psutil.Process(run.pid)
        limit_files(parent, 200_000)
        Path("tester.rich").touch()
        until(lambda: "Cannot save modeldata/r/step_" in run.output and "best.pt: File too large" in run.output)
        before = LAST.read_bytes()
        Path("tester.rich").unlink()
        assert run.is_advancing() and not run.events(event="died")
        assert checkpoint.load(Path("modeldata/r/best.pt")).score < 0

        limit_files(psutil.Process(run.first("tester")["pid"]), resource.RLIM_INFINITY)
        until(lambda: checkpoint.load(Path("modeldata/r/best.pt")).score > 400)  # held back, not lost
        assert run.stop() == 1
        assert "The last save failed" in run.output and "Traceback" not in run.output
        assert LAST.read_bytes() == before and checkpoint.load(LAST)
        assert not list(LAST.parent.glob("*.partial"))


@pytest.mark.slow
def test_a_closed_pipe_does_not_stop_training():
    with Running("--time", 3, "--json", stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as run:
        run.process.stdout.readline()
        run.process.stdout.close()
        assert run.wait() == 0
        assert checkpoint.load(LAST).seconds >= 3 and "Trained for" in Path("logs/r/train.log").read_text()


@pytest.mark.slow
def test_a_terminal_gets_a_live_display():
    ours, theirs = pty.openpty()
    shown = bytearray()

    def read():
        try:
            while data := os.read(ours, 4096):
                shown.extend(data)
        except OSError:  # the other end closed
            pass

    with Running("--time", 3, stderr=theirs, env=environment(TERM="xterm", COLUMNS="100")) as run:
        os.close(theirs)
        reader = threading.Thread(target=read)
        reader.start()
        assert run.wait() == 0
        reader.join(10)
    os.close(ours)
    assert all(word in shown for word in (b"steps/s", b"time left", b"return", b"best eval", b"2/2", b"\x1b[2K"))
    assert shown.rindex(b"\x1b[?25h") > shown.rindex(b"\x1b[?25l"), "the cursor is shown again"
