"""Which run a name or a path means, and which two folders are one run's. Every command asks here. Nothing writes."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from a3c.errors import UsageError, suggestion
from a3c.runs import marks, settings_file
from a3c.runs.folder import CHECKPOINTS, LOCK, LOG_DIR, MODEL_DIR, SHIPPED, RunFolder, has_checkpoints, own_files
from a3c.shell import shell_line

Part = Literal["logs", "models"]


@dataclass(frozen=True)
class Run:
    """The folders of one run. Either may be gone, and both may be the same."""

    logs: Path | None
    models: Path | None

    @property
    def present(self) -> list[Path]:
        return _distinct(each for each in (self.logs, self.models) if each)

    @property
    def name(self) -> str:
        return _name_of(self.present[0])

    @property
    def is_ours(self) -> bool:
        """A folder with some best.pt can be played, but may be another program's."""
        return any(_has_logs(each) or (each / marks.NAME).exists() for each in self.present)

    @classmethod
    def at(cls, path: Path, log_dir: Path = LOG_DIR, model_dir: Path = MODEL_DIR) -> Run | None:
        """The run of which `path` is either folder, if there is one."""
        name = _name_of(path)
        if _has_logs(path):
            places = filter(_has_models, (model_dir / name, _leads_to(path, MODEL_DIR), path))
            return cls(path, next((models for models in places if _are_paired(path, models)), None))
        if _has_models(path):
            places = filter(_has_logs, (log_dir / name, _leads_to(path, LOG_DIR)))
            return cls(next((logs for logs in places if _are_paired(logs, path)), None), path)
        return None

    @classmethod
    def locate(cls, typed: str, log_dir: Path = LOG_DIR, model_dir: Path = MODEL_DIR, needs: Part | None = None) -> Run:
        """The run with this name, or with a folder at this path. Never one that only shares that path's name.

        Args:
            typed: A name, or a path.
            log_dir: Where a name's logs are.
            model_dir: Where a name's models are.
            needs: The folder that the command cannot do without. A name is looked up only there.
        """
        path = Path(os.path.expanduser(typed))
        is_name = typed.rstrip("/" + os.sep) == path.name and path.name not in ("", "..")
        parents = {"logs": [log_dir], "models": [model_dir], None: [log_dir, model_dir]}[needs]
        named = [cls.at(parent / path, log_dir, model_dir) for parent in parents if is_name]
        found = [run for run in named if run] or [run for run in [cls.at(path, log_dir, model_dir)] if run and typed]
        if len({tuple(each.resolve() for each in run.present) for run in found}) > 1:
            raise UsageError(f"{log_dir / path} and {model_dir / path} belong to different runs. Give a path.")
        if found and (getattr(found[0], needs) if needs else found[0].is_ours):
            return found[0]
        if found and needs:
            raise UsageError(
                f"{path} holds no {'checkpoint' if needs == 'models' else 'log'} of a run, and leads to none."
            )
        if needs == "models" and is_name and (run := cls.at(log_dir / path, log_dir, model_dir)):
            raise UsageError(_only_logs(run, model_dir))
        where = f" in {' or '.join(map(str, parents))}" if is_name else ""
        names = [each.name for parent in parents for each in parent.glob("*") if each.name != SHIPPED]
        raise UsageError(f"There is no run {typed}{where}.{suggestion(typed, set(names) - {typed})}")

    def to_resume(self, log_dir: Path) -> RunFolder:
        """Its models, and where its logs go on: in their own folder, unless `log_dir` names another place."""
        assert self.models
        name = _name_of(self.models)
        logs = self.logs if self.logs and log_dir == LOG_DIR else log_dir / name
        check_logs(logs, self.models)
        return RunFolder(name, logs, self.models)

    def size(self) -> int:
        """In bytes. A file with two names counts once."""
        sizes = {}
        for path in (path for each in self.present for path in each.rglob("*")):
            with contextlib.suppress(OSError):  # a live run replaces its files
                if path.is_file():
                    status = path.lstat()
                    sizes[status.st_dev, status.st_ino] = status.st_size
        return sum(sizes.values())


def every_run(log_dir: Path, model_dir: Path) -> list[Run]:
    """The runs that have a folder under either."""
    runs = []
    seen: set[Path] = set()
    for path in (*_in_natural_order(log_dir), *_in_natural_order(model_dir)):
        if path.resolve() not in seen and (run := Run.at(path, log_dir, model_dir)) and run.is_ours:
            runs.append(run)
            seen.update(each.resolve() for each in run.present)
    return runs


def with_logs(typed: Sequence[str], log_dir: Path) -> list[Run]:
    """The runs with these names or paths, each once. With none, every run under `log_dir`."""
    runs = [Run.locate(each, log_dir, needs="logs") for each in typed]
    runs = runs or [run for path in _in_natural_order(log_dir) if _has_logs(path) and (run := Run.at(path, log_dir))]
    by_logs = {run.present[0].resolve(): run for run in reversed(runs)}
    if not runs:
        raise UsageError(f"There is no run in {log_dir}.")
    return [run for run in dict.fromkeys(runs) if run == by_logs[run.present[0].resolve()]]


def newest_first(model_dir: Path) -> list[Path]:
    """The model folders, by when a checkpoint was last written there."""
    written: dict[Path, float] = {}
    for file in model_dir.glob(f"*/{CHECKPOINTS}"):
        with contextlib.suppress(OSError):
            written[file.parent] = max(written.get(file.parent, 0), file.stat().st_mtime)
    return sorted((folder for folder in written if folder.name != SHIPPED), key=lambda folder: -written[folder])


def check_logs(logs: Path, models: Path) -> None:
    """Refuse to write the logs of these models in a folder that holds anything of another run."""
    marks.check_format(logs, models)
    if own_files(logs) and (conflict := _conflict(logs, models)):
        raise UsageError(
            f"{logs} is not the log folder of {models}: {conflict}. Nothing was changed. "
            "Give --log-dir with the folder that holds this run's logs, or with a new folder to start them afresh."
        )


def _only_logs(run: Run, model_dir: Path) -> str:
    problem = f"The run {run.name} has logs in {run.logs}, but no checkpoint in {model_dir / run.name}."
    if run.models:
        return f"{problem} Add: --model-dir {shell_line([str(run.models.parent)])}"
    return f"{problem} If its models were moved, give --model-dir. If they are gone, start a new run."


def _name_of(folder: Path) -> str:
    return folder.resolve().name


def _distinct(paths: Iterable[Path]) -> list[Path]:
    by_place: dict[Path, Path] = {}
    for path in paths:
        by_place.setdefault(path.resolve(), path)
    return list(by_place.values())


def _in_natural_order(parent: Path) -> list[Path]:
    """run_2 comes before run_10, and a link after what it may lead to."""

    def key(path: Path) -> tuple[bool, list[str | int]]:
        parts = re.split(r"(\d+)", path.name)
        return path.is_symlink(), [int(part) if index % 2 else part for index, part in enumerate(parts)]

    return sorted(parent.glob("*"), key=key)


def _has_logs(path: Path) -> bool:
    is_marked = all(os.path.isfile(path / name) for name in (marks.NAME, settings_file.NAME))
    return is_marked or os.path.isfile(path / "events.jsonl")


def _has_models(path: Path) -> bool:
    if not os.path.isdir(path) or path.name == SHIPPED:
        return False
    return (
        has_checkpoints(path) or os.path.exists(path / LOCK) or ((path / marks.NAME).exists() and not _has_logs(path))
    )


def _leads_to(folder: Path, usual_parent: Path) -> Path:
    """The run's other folder: as recorded, or else under `usual_parent`, beside this folder's parent."""
    folder = folder.resolve()
    return marks.read(folder).other or (folder.parent.parent / usual_parent / folder.name).resolve()


def _partner(folder: Path, usual_parent: Path) -> Path | None:
    """The folder that this one leads to, if that is there, leads nowhere else, and has no other id."""
    other = _leads_to(folder, usual_parent)
    theirs = marks.read(other)
    has_one_id = len({marks.read(folder).id, theirs.id} - {None}) <= 1
    return other if own_files(other) and has_one_id and theirs.other in (None, folder.resolve()) else None


def _are_paired(logs: Path, models: Path) -> bool:
    """Neither may be a namesake, or a copy, of the run's own folder."""
    is_free = _partner(models, LOG_DIR) in (None, logs.resolve())
    return _name_of(logs) == _name_of(models) and is_free and _conflict(logs, models) is None


def _conflict(logs: Path, models: Path) -> str | None:
    """Why `logs` are not those of `models`, if they are not."""
    if logs.resolve() == models.resolve():
        return None
    ids = [marks.read(logs).id, marks.read(models).id]
    if None not in ids and ids[0] != ids[1]:
        return "it belongs to another run of that name"
    if has_checkpoints(logs):
        return "it holds the checkpoints of another run"
    if (rival := _partner(logs, MODEL_DIR)) not in (None, models.resolve()):
        return f"it belongs to the run in {rival}"
    return _conflict_without_ids(logs, models) if None in ids else None


def _conflict_without_ids(logs: Path, models: Path) -> str | None:
    """The settings tell, as they hold the seed."""
    from a3c.runs import checkpoint  # torch: only for such runs

    for path in (models / "last.pt", *sorted(models.glob(CHECKPOINTS))):
        with contextlib.suppress(UsageError):
            recorded = vars(settings_file.read(logs).experiment.settings)
            saved = checkpoint.load(path)
            if saved.run_id == marks.read(logs).id:
                return None
            name = next((name for name, value in vars(saved.settings).items() if recorded[name] != value), None)
            return name and f"its run had {name} {recorded[name]}, and this one has {getattr(saved.settings, name)}"
    is_led_to = marks.read(logs).other == models.resolve()
    return None if is_led_to else "it has no run.json or settings.yml to say whose it is"
