"""Costs that could grow with a run's age or with the number of runs, at a usual size and at ten times that.

python -m benchmarks.ageing

All data is synthetic. Times are CPU seconds.
"""

from __future__ import annotations

import contextlib
import dataclasses
import io
import json
import shutil
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from unittest import mock

import numpy as np

from a3c import plot, report
from a3c.envs.demonstrations import Recording
from a3c.models import catalogue
from a3c.runs import checkpoint, events, settings_file
from a3c.runs.experiment import Experiment

EVENTS_PER_SECOND = 10


def cpu_time(work: Callable[[], object]) -> str:
    began = time.process_time()
    work()
    return f"{time.process_time() - began:.3f} s"


def rewinding(hours: int, scratch: Path) -> str:
    """Undo the last 30 seconds of the event log."""
    path = scratch / "events.jsonl"
    count = hours * 3600 * EVENTS_PER_SECOND
    with path.open("w") as file:
        for n in range(count):
            file.write(f'{{"kind": "episode", "steps": {n}, "seconds": {n / EVENTS_PER_SECOND}, "return": 21.0}}\n')
    return cpu_time(lambda: events.rewind(path, count, hours * 3600 - 30))


def write_runs(runs: int, episodes: int, scratch: Path) -> None:
    """Finished runs of two settings, each with 1,000 progress events."""
    rng = np.random.default_rng(0)
    settings, provenance = checkpoint.load(catalogue.shipped_agents()["Pong-v5"]).experiment
    for n in range(runs):
        logs = scratch / f"run_{n}"
        logs.mkdir()
        own = dataclasses.replace(settings, lr=0.001 * (1 + n % 2), seed=n)
        settings_file.write(logs, Experiment(own, provenance), "a benchmark")
        with (logs / "events.jsonl").open("w") as file:
            for steps, score in zip(rng.random(1000).cumsum(), rng.random(1000).cumsum(), strict=True):
                clock = f'"steps": {steps}, "seconds": {steps}'
                file.write(f'{{"kind": "episode", {clock}, "return": 21.0, "length": 900}}\n' * (episodes // 1000))
                file.write(f'{{"kind": "progress", {clock}, "mean_return": {score}}}\n')
            file.write(f'{{"kind": "end", {clock}, "final_score": {score}}}\n')


def command_time(main: Callable[[], None], scratch: Path, *words: str) -> str:
    with mock.patch("sys.argv", ["a3c", "--log-dir", str(scratch), *words]), contextlib.redirect_stderr(io.StringIO()):
        return cpu_time(main)


def plotting(runs: int, scratch: Path) -> str:
    """Read, group and draw the seeds of two settings."""
    write_runs(runs, 0, scratch)
    return command_time(plot.main, scratch, "-o", str(scratch / "curves.png"))


def reporting(runs: int, scratch: Path, episodes: int = 0) -> str:
    """Read and group the seeds of two settings, and write their table."""
    write_runs(runs, episodes, scratch)
    return command_time(report.main, scratch, "-o", str(scratch / "table.md"))


def reading(episodes: int, scratch: Path) -> str:
    """Report on one long run."""
    return reporting(1, scratch, episodes)


def choosing(runs: int, scratch: Path) -> str:
    """Look for a CartPole run among runs of Pong."""
    for n in range(runs):
        models = scratch / f"run_{n}"
        models.mkdir()
        shutil.copy(catalogue.shipped_agents()["Pong-v5"], models / "best.pt")
        (models / "run.json").write_text(json.dumps({"format": 1, "id": str(n), "env": "Pong-v5"}))
    return cpu_time(lambda: catalogue.choose(None, scratch, env="CartPole-v1"))


def recording(steps: int, scratch: Path) -> str:
    """The peak memory of recording CartPole and making the archive."""
    rng = np.random.default_rng(0)
    record = Recording("CartPole-v1", checkpoint.load(catalogue.shipped_agents()["CartPole-v1"]).spaces)
    tracemalloc.start()
    for step in range(steps):
        record.add([rng.random((1, 4), dtype=np.float32)], np.array([[step % 2]]))
    record.to_bytes()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{peak / 1e6:.1f} MB, {peak / steps:.0f} bytes a step"


def main() -> None:
    for warm_up in (plotting, reporting):  # they load Matplotlib and SciPy
        with tempfile.TemporaryDirectory() as scratch:
            warm_up(2, Path(scratch))
    cases = [(rewinding, 1, "hours"), (plotting, 30, "runs"), (reporting, 30, "runs"), (reading, 100_000, "episodes")]
    cases += [(choosing, 20, "runs"), (recording, 5000, "steps")]
    for measure, usual, unit in cases:
        for size in (usual, 10 * usual):
            with tempfile.TemporaryDirectory() as scratch:
                print(f"{measure.__name__}, {size:,} {unit}: {measure(size, Path(scratch))}", flush=True)


if __name__ == "__main__":
    main()
