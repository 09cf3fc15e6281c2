"""Recorded play (docs/files.md): the network's inputs and actions at each step, as a NumPy archive."""

from __future__ import annotations

import gzip
import io
import shutil
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from a3c.envs.kind import task_name
from a3c.envs.spaces import Spaces
from a3c.errors import UsageError

FORMAT = "a3c-demonstrations"
VERSION = 1
MAX_BYTES = 4 * 2**30


class Demonstrations(NamedTuple):
    observations: tuple[np.ndarray, ...]  # [N, ...] for each part
    actions: np.ndarray  # [N, components]


class _Column:
    """An array that grows by rows, and is held compressed."""

    def __init__(self, first: np.ndarray) -> None:
        self._dtype = first.dtype
        self._row_shape = first.shape[1:]
        self._rows = 0
        self._compressed = io.BytesIO()
        self._writer = gzip.GzipFile(fileobj=self._compressed, mode="wb", compresslevel=1)

    def add(self, rows: np.ndarray) -> None:
        self._writer.write(rows.astype(self._dtype, copy=False).tobytes())
        self._rows += len(rows)

    def write_npy(self, file: IO[bytes]) -> None:
        self._writer.close()
        self._compressed.seek(0)
        header = {"descr": self._dtype.str, "fortran_order": False, "shape": (self._rows, *self._row_shape)}
        np.lib.format.write_array_header_1_0(file, header)
        with gzip.GzipFile(fileobj=self._compressed, mode="rb") as reader:
            shutil.copyfileobj(reader, file)


class Recording:
    def __init__(self, env: str, spaces: Spaces) -> None:
        self._env = env
        self._names = [*(part.name for part in spaces.parts()), "actions"]
        self._room = MAX_BYTES // (sum(part.bytes for part in spaces.parts()) + 8 * len(spaces.actions().sizes) + 1)
        self._columns: dict[str, _Column] = {}
        self.steps = range(0)  # those that are kept

    def add(self, observations: Sequence[np.ndarray], actions: np.ndarray) -> None:
        """One step of one environment. Steps past the limit of a file are left out."""
        if len(self.steps) < self._room:
            for name, rows in zip(self._names, (*observations, actions), strict=True):
                if name not in self._columns:
                    self._columns[name] = _Column(rows)
                self._columns[name].add(rows)
            self.steps = range(len(self.steps) + 1)

    def to_bytes(self) -> bytes:
        """The archive. No step can be added after this."""
        buffer = io.BytesIO()
        np.savez_compressed(buffer, format=FORMAT, version=VERSION, env=self._env)
        with zipfile.ZipFile(buffer, "a", zipfile.ZIP_DEFLATED) as archive:
            for name, column in self._columns.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                    column.write_npy(file)
        return buffer.getvalue()


def _arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(entry.file_size for entry in archive.infolist())
        if size <= MAX_BYTES:
            with np.load(path, allow_pickle=False) as content:
                return {name: np.asarray(array) for name, array in content.items()}
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except Exception:  # zipfile, zlib and NumPy each raise their own
        raise UsageError(f"{path} is damaged, or is not a file that play --record wrote.") from None
    raise UsageError(f"{path} holds more than {MAX_BYTES // 2**30} GB, the limit for demonstrations.")


def read(path: Path, env: str, spaces: Spaces) -> Demonstrations:
    """Refuses a file that is not of this task and these spaces."""
    arrays = _arrays(path)
    codec = spaces.actions()
    if str(arrays.get("format")) != FORMAT:
        raise UsageError(f"{path} is not a file that play --record wrote.")
    if str(arrays.get("version")) != str(VERSION):
        raise UsageError(f"{path} has the newer format {arrays.get('version')}: upgrade a3c.")
    if task_name(str(arrays.get("env"))) != task_name(env):
        raise UsageError(f"{path} was recorded on {arrays.get('env')}, not on {env}.")

    needed = {"actions": ((len(codec.sizes),), codec.dtype)}
    count = len(np.atleast_1d(arrays.get("actions", ())))
    for name, (shape, dtype) in (needed | {part.name: (part.shape, part.dtype) for part in spaces.parts()}).items():
        array = arrays.get(name, np.zeros(0))
        if not count or array.shape != (count, *shape) or array.dtype != dtype:
            raise UsageError(f"{path} does not fit {env}, which has {spaces.summary()}: its {name} is {array.shape}.")
        if not np.isfinite(array).all():
            raise UsageError(f"{path} holds NaN or infinite numbers.")
    if codec.kind != "Box" and ((arrays["actions"] < 0) | (arrays["actions"] >= codec.sizes)).any():
        raise UsageError(f"{path} holds actions that {env} does not have.")
    return Demonstrations(tuple(arrays[part.name] for part in spaces.parts()), arrays["actions"])
