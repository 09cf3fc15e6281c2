"""A run's two folders: claiming a name, the files in them, and keeping a second trainer out."""

from __future__ import annotations

import contextlib
import itertools
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from a3c.errors import UsageError
from a3c.runs import marks
from a3c.runs.atomic import try_writing_in

LOG_DIR = Path("logs")
MODEL_DIR = Path("modeldata")
SHIPPED = "pretrained"  # the folder of the shipped agents, which is no run's
CHECKPOINTS = "*.pt"
RUN_FILES = re.compile(
    r"(best|last|previous|(step|best_until)_\d+)\.pt|run\.json|settings\.yml|(events|undone)\.jsonl|(train|tracker)\.log"
)
# With those that a crash left half-written, and those that a resume set aside:
OWN_FILES = re.compile(rf"\.?({RUN_FILES.pattern})(\.partial|\.unreadable-\d+)?")
LOCK = ".lock"
LOCK_WAIT = 0.3  # seconds. `is_live` holds the lock for a moment, and that must not keep a trainer out.


@dataclass(frozen=True)
class RunFolder:
    name: str
    logs: Path
    models: Path

    @classmethod
    def at(cls, name: str, log_dir: Path, model_dir: Path) -> RunFolder:
        return cls(name, log_dir / name, model_dir / name)

    @property
    def best(self) -> Path:
        return self.models / "best.pt"

    @property
    def last(self) -> Path:
        return self.models / "last.pt"

    @property
    def previous(self) -> Path:
        return self.models / "previous.pt"

    @property
    def events(self) -> Path:
        return self.logs / "events.jsonl"

    def numbered(self, steps: int) -> Path:
        return self.models / f"step_{steps}.pt"

    def mark(self, run_id: str, env: str) -> None:
        """Checkpoints carry the id too, which tells them from files that came from elsewhere."""
        for here, other in ((self.models, self.logs), (self.logs, self.models)):
            with writing(here):
                marks.write(here, run_id, env, other)

    @contextlib.contextmanager
    def locked(self, purpose: str = "resume") -> Iterator[None]:
        """Hold the run. The system drops the lock when this process ends, however it ends."""
        lock = FileLock(self.models / LOCK, timeout=LOCK_WAIT)
        with writing(self.models):
            try:
                lock.acquire()
            except Timeout:
                raise UsageError(
                    f"The run {self.name} is still running. Stop it before you {purpose} it. If it was killed on a "
                    f"file system that has no locks, remove {self.models / LOCK}."
                ) from None
        try:
            yield
        finally:
            lock.release()


def is_live(models: Path) -> bool:
    """Whether a trainer holds the run of this model folder."""
    try:
        if os.path.exists(models / LOCK):  # looking must not leave a file behind
            with FileLock(models / LOCK).acquire(timeout=LOCK_WAIT / 10, poll_interval=LOCK_WAIT / 30):
                pass
    except OSError as error:  # other than by a timeout, if the folder is read-only
        return isinstance(error, Timeout)
    return False


@contextlib.contextmanager
def writing(folder: Path) -> Iterator[None]:
    """Turn a failure to write into a refusal."""
    try:
        yield
    except OSError as error:
        raise UsageError(
            f"Cannot write in {folder}: {error.strerror}. A run needs writable folders with free space: "
            "choose others with --log-dir and --model-dir."
        ) from None


def ensure_writable(*folders: Path) -> None:
    for folder in folders:
        with writing(folder):
            try_writing_in(folder)


def own_files(folder: Path) -> list[Path]:
    """Those that a3c writes. Anything else in a run's folder is the user's."""
    return [file for file in folder.glob("*") if OWN_FILES.fullmatch(file.name) and not file.is_dir()]


def has_checkpoints(folder: Path) -> bool:
    return any(file.suffix == ".pt" for file in own_files(folder))


def _claim(run: RunFolder) -> bool:
    """Making a file is atomic, so of several claimants exactly one wins. The user's own files may be there."""
    folders = list(dict.fromkeys((run.logs.resolve(), run.models.resolve())))
    if any(own_files(folder) or folder.is_file() for folder in folders):
        return False
    for index, folder in enumerate(folders):
        with writing(folder.parent):
            try:
                folder.mkdir(exist_ok=True)
                (folder / marks.NAME).touch(exist_ok=False)
            except FileExistsError:
                for ours in folders[:index]:
                    (ours / marks.NAME).unlink()
                return False
    return True


def claim(name: str | None, stem: str, log_dir: Path, model_dir: Path) -> RunFolder:
    """New folders called `name`, or else `stem` and the next free number."""
    ensure_writable(log_dir, model_dir)
    if name is not None:
        run = RunFolder.at(name, log_dir, model_dir)
        if not _claim(run):
            if has_checkpoints(run.models):
                raise UsageError(f"The run {name} exists. Continue it with --resume {name}, or choose another name.")
            left = " and ".join(str(each) for each in dict.fromkeys((run.logs, run.models)) if os.path.lexists(each))
            raise UsageError(
                f"The run {name} exists, with no checkpoint in {run.models}. Choose another name, or remove {left}."
            )
        return run
    pattern = re.compile(re.escape(stem) + r"_(\d+)")
    taken = (pattern.fullmatch(entry.name) for folder in (log_dir, model_dir) for entry in folder.iterdir())
    start = 1 + max((int(match[1]) for match in taken if match), default=0)
    return next(filter(_claim, (RunFolder.at(f"{stem}_{n}", log_dir, model_dir) for n in itertools.count(start))))
