"""The first seconds of a run, and its first evaluations."""

import os
import pty
import subprocess
import sys
from pathlib import Path

import numpy as np

from a3c.optim.shared_model import SharedModel
from a3c.rollouts.evaluation_schedule import EvaluationSchedule
from a3c.runtime.counters import SharedCounters
from a3c.runtime.job import Job
from a3c.runtime.worker import Worker
from tests.helpers import built, environment


def test_a_worker_learns_before_all_its_emulators_are_loaded():
    settings, factory, spaces, policy = built("Breakout-v5", workers=1, envs_per_worker=5, action_repeat=1)
    cells = SharedCounters.cells(1, 0, 0)
    job = Job(settings, spaces, SharedModel.of(policy, settings), cells, Path(), "", 0, 1)
    worker, loaded = Worker(job, factory, 0, 0, lambda message: None), []
    for _ in range(5):
        worker.train_once()
        loaded.append(len(worker.envs.envs))
    assert loaded == [1, 2, 4, 5, 5]
    assert (SharedCounters(cells).updates, SharedCounters(cells).steps) == (5, 8 * sum(loaded))

    # Under the same actions, only their sticky actions can make the games differ.
    actions, paddles = np.random.default_rng(0).integers(2, 4, 60), set()
    for env in worker.envs.envs:
        env.reset()
        paddles.add(b"".join(env.step(action)[0].tobytes() for action in actions))
    assert len(paddles) == 5


def test_the_terminal_is_told_before_torch_is_imported():
    Path("torch.py").write_text("import os; os._exit(7)")
    ours, theirs = pty.openpty()
    line = [sys.executable, "-m", "a3c.main", "--workers", "0"]
    assert subprocess.run(line, stderr=theirs, env=environment()).returncode == 7
    assert os.read(ours, 100).startswith(b"Starting")


def test_evaluations_come_often_at_first_and_stay_under_a_tenth_of_the_work():
    schedule, due_at, cost = EvaluationSchedule(first_steps=50), [], 5
    for steps in range(20_000):
        if schedule.is_due(steps, work=steps):
            schedule.record(steps, steps, cost)
            due_at.append(steps)
            assert cost * len(due_at) <= 0.1 * steps
    assert due_at[:4] == [50, 100, 150, 200]
    assert 0.03 <= cost * len(due_at) / 20_000 < 0.035
