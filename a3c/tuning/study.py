"""Running a study. Only this process touches Optuna; trials report to it through pipes."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import multiprocessing
import re
import secrets
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

from a3c import credentials
from a3c.console import format_score, say
from a3c.envs.kind import short_name
from a3c.errors import UsageError, require
from a3c.runs import digests, upgrade
from a3c.runs.experiment import Experiment, Provenance
from a3c.system import launcher
from a3c.tuning import trial as trial_process
from a3c.tuning.space import Space, suggest
from a3c.tuning.template import Template

ATTRIBUTE = "a3c"  # the user attribute in which a study keeps its experiment and its search space


@dataclass
class Active:
    trial: Any
    process: BaseProcess
    folder: tempfile.TemporaryDirectory[str]


class Study:
    def __init__(
        self, storage: str, name: str | None, sampler: str, pruner: str, template: Template, space: Space
    ) -> None:
        self._optuna = optuna = require("optuna", "tune")
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._template = template
        self._space = space
        self._active: dict[Connection, Active] = {}
        pruners = {
            "median": optuna.pruners.MedianPruner(n_warmup_steps=3),
            "halving": optuna.pruners.SuccessiveHalvingPruner(min_resource=2, reduction_factor=2),
            "none": optuna.pruners.NopPruner(),
        }
        try:
            opened = optuna.storages.get_storage(storage)
            attributes = {each.study_name: each.user_attrs.get(ATTRIBUTE) for each in opened.get_all_studies()}
        except Exception as error:  # SQLAlchemy's, or a database driver's
            raise UsageError(f"Cannot open the storage (try sqlite:///study.db): {error}".splitlines()[0]) from None
        self.name = name or self._name_among(attributes)
        experiment = template.experiment
        if stored := attributes.get(self.name):
            experiment, difference = self._compared(self.name, stored)
            if difference:
                raise UsageError(f"The study {self.name} has other settings: it {difference}. Use a new --study-name.")
            self._template = template.with_defaults_of(experiment)

        self._study = optuna.create_study(
            storage=opened, study_name=self.name, direction="maximize", pruner=pruners[pruner], load_if_exists=True
        )
        seed = template.fixed.get("seed")
        seed = secrets.randbits(31) if seed is None else seed
        seed = (seed + len(self._study.trials)) % 2**32  # or a resumed study would draw its first points again
        samplers = {"tpe": optuna.samplers.TPESampler, "random": optuna.samplers.RandomSampler}
        self._study.sampler = samplers[sampler](seed=seed)
        kept = {part: dataclasses.asdict(value) for part, value in experiment._asdict().items()}
        self._study.set_user_attr(ATTRIBUTE, {"format": upgrade.FORMAT, **kept, "space": space})

    def _compared(self, name: str, stored: dict[str, Any]) -> tuple[Experiment, str | None]:
        """A stored study's experiment, and why it is not this one, if it is not."""
        wanted = self._template.experiment
        content = upgrade.study(stored, name, wanted.settings.base_algo)
        experiment = Experiment(content["settings"], Provenance.of(content["provenance"]))
        is_same_space = content["space"] == json.loads(json.dumps(self._space))
        return experiment, experiment.difference(wanted) or (None if is_same_space else "has another search space")

    def _name_among(self, attributes: dict[str, Any]) -> str:
        """That of the stored study of this experiment and space, or else a new one."""
        experiment = self._template.experiment
        prefix = f"{short_name(experiment.env)}-"
        for name, stored in attributes.items():
            with contextlib.suppress(UsageError):  # it is some other study, which need not be readable here
                if (
                    stored
                    and re.fullmatch(re.escape(prefix) + "[0-9a-f]{8}", name)
                    and not self._compared(name, stored)[1]
                ):
                    return name
        return prefix + digests.of_plain([experiment.asked(), self._space])[:8]

    def counts(self) -> dict[str, int]:
        """Trials by how they ended. Those cut off by a stop do not count, and are made up for."""
        endings = [trial.user_attrs.get("ending") for trial in self._study.trials]
        return {ending: endings.count(ending) for ending in ("complete", "pruned", "failed")}

    def best(self) -> tuple[float, dict[str, Any]] | None:
        if not self.counts()["complete"]:
            return None
        trial = self._study.best_trial
        return trial.value, self._template.at(trial.user_attrs["settings"])

    def run(self, total: int, jobs: int, stopping: Callable[[], bool]) -> None:
        """Until `total` trials have ended."""
        left = total - sum(self.counts().values())
        try:
            while (left > 0 or self._active) and not stopping():
                if left > 0 and len(self._active) < jobs:
                    self._start(jobs)
                    left -= 1
                    continue
                for channel in wait(list(self._active), timeout=0.2):
                    if not stopping():
                        self._hear(channel)  # type: ignore[arg-type]
        finally:
            for channel in list(self._active):
                self._end(channel, "interrupted")

    def _start(self, jobs: int) -> None:
        trial = self._study.ask()
        trial.set_user_attr("settings", suggest(trial, self._space) | self._template.shared_out(jobs))
        steps = self._template.experiment.settings.steps
        flags: dict[str, Any] = {"eval_freq": max(1, steps // trial_process.STAGES)} if steps else {}
        flags |= self._template.at(trial.user_attrs["settings"])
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
