"""A run's two folders: claiming a name, finding a run again, and keeping a second trainer out."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import os
import platform
import re
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from filelock import FileLock, Timeout

import a3c
from a3c.config.credentials import scrubbed
from a3c.config.files import read_mapping, to_yaml
from a3c.config.layers import SETTINGS_VERSION
from a3c.config.schema import Settings
from a3c.errors import UsageError, suggestion
from a3c.runs import identity
from a3c.runs.atomic import try_writing_in, write_atomically
from a3c.runs.identity import recorded_id

__all__ = ["RunFolder", "claim", "ensure_writable", "find", "is_live", "newest_first", "recorded_id", "writing"]

CHECKPOINTS = "*.pt"
RUN_FILES = re.compile(
    r"(best|last|previous|step_\d+)\.pt|run\.json|settings\.yml|(events|undone)\.jsonl|(train|tracker)\.log"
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

    def recorded_settings(self) -> dict[str, object]:
        """What settings.yml says, or nothing if it is gone or unreadable."""
        try:
            return read_mapping(self.logs / "settings.yml")
        except UsageError:
            return {}

    def record_settings(self, settings: Settings, command: str) -> None:
        versions = {"a3c": a3c.__version__, "python": platform.python_version()}
        versions |= {name: metadata.version(name) for name in ("torch", "gymnasium", "ale-py", "numpy")}
        earlier = self.recorded_settings().get("about")
        commands = [*(earlier.get("commands", []) if isinstance(earlier, dict) else [])[-99:], command]
        about = {"format": SETTINGS_VERSION, "commands": list(map(scrubbed, commands)), "versions": versions}
        write_atomically(self.logs / "settings.yml", to_yaml(dataclasses.asdict(settings) | {"about": about}).encode())

    def record_id(self, run_id: str, env: str, loaded_from: Path | None = None) -> None:
        """Checkpoints carry the id too, which tells them from files that came from elsewhere.

        `loaded_from` is what a new run took its first weights from. A resumed run keeps what it had recorded.
        """
        origin = str(loaded_from) if loaded_from else identity.recorded_origin(self.models, self.logs)
        for here, other in ((self.models, self.logs), (self.logs, self.models)):
            with writing(here):
                identity.record(run_id, env, here, other, origin)

    @contextlib.contextmanager
    def locked(self, purpose: str = "resume") -> Iterator[None]:
        """Hold the run. The system drops the lock when this process ends, however it ends."""
        lock = FileLock(self.models / LOCK, timeout=LOCK_WAIT)
        with writing(self.models):
            try:
                lock.acquire()
            except Timeout:
                raise UsageError(f"The run {self.name} is still running. Stop it before you {purpose} it.") from None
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


def _claim(run: RunFolder) -> bool:
    """Making a file is atomic, so of several claimants exactly one wins. The user's own files may be there."""
    folders = list(dict.fromkeys((run.logs.resolve(), run.models.resolve())))
    if any(own_files(folder) or folder.is_file() for folder in folders):
        return False
    for index, folder in enumerate(folders):
        with writing(folder.parent):
            try:
                folder.mkdir(exist_ok=True)
                (folder / "run.json").touch(exist_ok=False)
            except FileExistsError:
                for ours in folders[:index]:
                    (ours / "run.json").unlink()
                return False
    return True


def claim(name: str | None, stem: str, log_dir: Path, model_dir: Path) -> RunFolder:
    """New folders called `name`, or else `stem` and the next free number."""
    ensure_writable(log_dir, model_dir)
    if name is not None:
        run = RunFolder.at(name, log_dir, model_dir)
        if not _claim(run):
            if any(run.models.glob(CHECKPOINTS)):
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


def newest_first(parent: Path, pattern: str = CHECKPOINTS) -> list[Path]:
    """The run folders under `parent` that hold such a file, by when one was last written."""
    written: dict[Path, float] = {}
    for file in parent.glob(f"*/{pattern}"):
        with contextlib.suppress(OSError):
            written[file.parent] = max(written.get(file.parent, 0), file.stat().st_mtime)
    return sorted((folder for folder in written if folder.name != "pretrained"), key=lambda f: -written[f])


def _holds(folder: Path, pattern: str) -> bool:
    return folder.name != "pretrained" and os.path.isdir(folder) and any(folder.glob(pattern))


def _find_by_path(path: Path, parent: Path, pattern: str) -> Path:
    """The folder itself, or the other folder of its run. Never that of a run which only shares its name."""
    if _holds(path, pattern):
        return path.resolve() if path.name in ("", "..") else path
    others = [identity.other_folder(path, "modeldata" if pattern == CHECKPOINTS else "logs")]
    namesake = parent / path.name
    if identity.recorded_other(namesake) == path.resolve() or namesake.resolve() == others[0]:
        others.insert(0, namesake)
    for other in others:
        ids = {recorded_id(path), recorded_id(other)} - {None}
        if _holds(other, pattern) and len(ids) <= 1:
            return other
    wanted = "checkpoint" if pattern == CHECKPOINTS else pattern
    raise UsageError(f"{path} holds no {wanted} of a run. Give the path of the run's folder that does.")


def find(name: str | None, parent: Path, pattern: str = CHECKPOINTS) -> Path:
    """The folder that holds such files: of the newest run under `parent`, of a named one, or of the run at a path."""
    if name:
        path = Path(os.path.expanduser(name))
        is_bare = name.rstrip("/" + os.sep) == path.name != ".."
        if is_bare and _holds(parent / path, pattern):
            return parent / path
        if os.path.isdir(path):
            return _find_by_path(path, parent, pattern)
    folders = newest_first(parent, pattern)
    if name is None and folders:
        return folders[0]
    hint = suggestion(name, [folder.name for folder in folders]) if name else ""
    raise UsageError(f"There is no run {name + ' ' if name else ''}in {parent}.{hint}")
