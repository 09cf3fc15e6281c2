"""Running a study. Only this process touches Optuna; trials report to it through pipes."""

from __future__ import annotations

import contextlib
import json
import multiprocessing
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

from a3c.config import credentials
from a3c.config.layers import overlay
from a3c.console import format_score, say
from a3c.errors import UsageError, require
from a3c.system import launcher
from a3c.tuning import trial as trial_process
from a3c.tuning.space import Space, suggest

VERSION = 1  # of what we keep in a study's user attributes


@dataclass
class Active:
    trial: Any
    process: BaseProcess
    folder: tempfile.TemporaryDirectory[str]


class Study:
    def __init__(
        self, storage: str, name: str, sampler: str, pruner: str, seed: int, fixed: dict[str, Any], space: Space
    ) -> None:
        self._optuna = optuna = require("optuna", "tune")
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._fixed = fixed
        self._space = space
        self._active: dict[Connection, Active] = {}
        pruners = {
            "median": optuna.pruners.MedianPruner(n_warmup_steps=3),
            "halving": optuna.pruners.SuccessiveHalvingPruner(min_resource=2, reduction_factor=2),
            "none": optuna.pruners.NopPruner(),
        }
        try:
            self._study = optuna.create_study(
                storage=storage, study_name=name, direction="maximize", pruner=pruners[pruner], load_if_exists=True
            )
        except Exception as error:  # SQLAlchemy's, or a database driver's
            raise UsageError(f"Cannot open the storage (try sqlite:///study.db): {error}".splitlines()[0]) from None
        seed = (seed + len(self._study.trials)) % 2**32  # or a resumed study would draw its first points again
        samplers = {"tpe": optuna.samplers.TPESampler, "random": optuna.samplers.RandomSampler}
        self._study.sampler = samplers[sampler](seed=seed)

        ours = json.loads(json.dumps({"format": VERSION, "fixed": fixed, "space": space}))
        if self._study.user_attrs.get("a3c", ours) != ours:
            raise UsageError(f"The study {name} has other settings or another search space. Use a new --study-name.")
        self._study.set_user_attr("a3c", ours)

    def counts(self) -> dict[str, int]:
        """Trials by how they ended. Those cut off by a stop do not count, and are made up for."""
        endings = [trial.user_attrs.get("ending") for trial in self._study.trials]
        return {ending: endings.count(ending) for ending in ("complete", "pruned", "failed")}

    def best(self) -> tuple[float, dict[str, Any]] | None:
        if not self.counts()["complete"]:
            return None
        trial = self._study.best_trial
        return trial.value, overlay(self._fixed, trial.user_attrs["settings"])

    def run(self, total: int, jobs: int, extras: dict[str, Any], stopping: Callable[[], bool]) -> None:
        """Until `total` trials have ended. `extras` are settings for trials only."""
        left = total - sum(self.counts().values())
        try:
            while (left > 0 or self._active) and not stopping():
                if left > 0 and len(self._active) < jobs:
                    self._start(extras)
                    left -= 1
                    continue
                for channel in wait(list(self._active), timeout=0.2):
                    if not stopping():
                        self._hear(channel)  # type: ignore[arg-type]
        finally:
            for channel in list(self._active):
                self._end(channel, "interrupted")

    def _start(self, extras: dict[str, Any]) -> None:
        trial = self._study.ask()
        trial.set_user_attr("settings", suggest(trial, self._space))
        flags = extras | overlay(self._fixed, trial.user_attrs["settings"])
        folder = tempfile.TemporaryDirectory(prefix="a3c-trial-", ignore_cleanup_errors=True)
        ours, theirs = multiprocessing.Pipe(duplex=False)
        with theirs:
            process = launcher.start(
                flags.get("start_method"), trial_process.main, flags, credentials.known(), Path(folder.name), theirs
            )
        self._active[ours] = Active(trial, process, folder)

    def _hear(self, channel: Connection) -> None:
        trial = self._active[channel].trial
        message: Any = ("failed", "Its process died.")
        with contextlib.suppress(EOFError, OSError):
            message = channel.recv()
        match message:
            case ("stage", stage, score):
                trial.report(score, stage)
                if trial.should_prune():
                    self._end(channel, "pruned", f" at {format_score(score)}")
            case ("done", score):
                self._end(channel, "complete", f" with {format_score(score)}", score)
            case (_, cause):
                self._end(channel, "failed", f" ({cause})")

    def _end(self, channel: Connection, ending: str, detail: str = "", score: Any = None) -> None:
        active = self._active.pop(channel)
        states = self._optuna.trial.TrialState
        active.process.kill()  # its workers follow by themselves
        active.process.join()
        channel.close()
        active.folder.cleanup()
        active.trial.set_user_attr("ending", ending)
        state = {"complete": states.COMPLETE, "pruned": states.PRUNED}.get(ending, states.FAIL)
        self._study.tell(active.trial, score, state)
        point = ", ".join(f"{name} {value}" for name, value in active.trial.user_attrs["settings"].items())
        say(f"Trial {active.trial.number} {ending}{detail}: {point}")
