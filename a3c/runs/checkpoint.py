"""The checkpoint format (docs/files.md): one file of tensors and plain values, with a checksum."""

from __future__ import annotations

import dataclasses
import hashlib
import io
import math
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from a3c.config.schema import Settings
from a3c.envs.spaces import Spaces
from a3c.errors import UsageError
from a3c.runs import upgrade
from a3c.runs.atomic import write_atomically
from a3c.runs.experiment import Experiment, Provenance

FORMAT = "a3c-checkpoint"
MAX_BYTES = 4 * 2**30


@dataclass(frozen=True)
class Checkpoint:
    settings: Settings
    spaces: Spaces
    weights: dict[str, Tensor]
    statistics: dict[str, Tensor]
    steps: int = 0
    seconds: float = 0.0
    score: float | None = None  # in best.pt: the mean of these weights, on episodes that did not choose them
    best_score: float | None = None  # that of the run's best model so far
    run_id: str = ""
    optimizer: dict[str, Tensor] | None = None
    provenance: Provenance = field(default_factory=Provenance)
    highest_mean: float | None = None  # of the run's evaluations so far, which `target_score` is about
    scoring: dict[str, Any] | None = None  # in best.pt: what a challenger must beat (`runtime.best_model`)

    @property
    def experiment(self) -> Experiment:
        return Experiment(self.settings, self.provenance)

    def tensors(self) -> Iterator[Tensor]:
        for group in (self.weights, self.statistics, self.optimizer or {}):
            yield from group.values()

    def is_finite(self) -> bool:
        return all(tensor.isfinite().all() for tensor in self.tensors())


def _chunks(value: Any) -> Iterator[Any]:
    if isinstance(value, Tensor):
        yield f"{value.dtype}{list(value.shape)};".encode()
        yield value.contiguous().reshape(-1).view(torch.uint8).numpy()
    elif isinstance(value, dict | list):
        yield f"{type(value).__name__}{len(value)};".encode()
        for item in [each for key in sorted(value) for each in (key, value[key])] if isinstance(value, dict) else value:
            yield from _chunks(item)
    else:
        yield f"{value!a};".encode()


def checksum(content: Mapping[str, Any]) -> str:
    """SHA-256 over every entry but the checksum itself."""
    digest = hashlib.sha256()
    for chunk in _chunks({key: value for key, value in content.items() if key != "checksum"}):
        digest.update(chunk)
    return digest.hexdigest()


def save(checkpoint: Checkpoint, path: Path, keep_old_as: Path | None = None) -> None:
    """Raises OSError if the file cannot be written; the old one is then untouched."""
    content = {"format": FORMAT, "version": upgrade.FORMAT, **vars(checkpoint)}
    content |= {"settings": dataclasses.asdict(checkpoint.settings), "spaces": checkpoint.spaces._asdict()}
    content["provenance"] = dataclasses.asdict(checkpoint.provenance)
    content["checksum"] = checksum(content)
    buffer = io.BytesIO()
    torch.save(content, buffer)
    write_atomically(path, buffer.getbuffer(), keep_old_as)


def read_tensors(path: Path) -> Any:
    """Whatever tensors and plain values a torch file holds. Pickled objects are refused, never built."""
    try:
        size = path.stat().st_size
        if not path.is_file() or size == 0:
            raise UsageError(f"{path} is {'empty' if path.is_file() else 'not a file'}.")
        with path.open("rb") as file:
            start = file.read(2)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    if start != b"PK" and start[:1] != b"\x80":
        raise UsageError(f"{path} is not a checkpoint.")
    try:
        if start == b"PK":
            with zipfile.ZipFile(path) as archive:
                size = max(size, sum(entry.file_size for entry in archive.infolist()))
        if size <= MAX_BYTES:
            with warnings.catch_warnings(), path.open("rb") as file:
                warnings.simplefilter("ignore")
                return torch.load(file, map_location="cpu", weights_only=True)
    except Exception as error:  # torch raises half a dozen kinds, by where the damage lies
        if "Unsupported global" in str(error) or "unsupported GLOBAL" in str(error):
            raise UsageError(f"{path} holds pickled Python objects, which are never loaded.") from None
        raise UsageError(f"{path} is truncated or damaged, or is not an a3c checkpoint.") from None
    raise UsageError(f"{path} is larger than {MAX_BYTES // 2**30} GB, the limit for a checkpoint.")


def from_content(content: Any, path: Path) -> Checkpoint:
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise UsageError(f"{path} is not an a3c checkpoint.")
    upgrade.checked_format(content.get("version"), path)
    try:
        groups = (content["weights"], content["statistics"], content["optimizer"] or {})
        if sum(tensor.nbytes for group in groups for tensor in group.values()) > MAX_BYTES:
            raise UsageError(f"{path} describes more than {MAX_BYTES // 2**30} GB of tensors.")
        if content["checksum"] != checksum(content):
            raise UsageError(f"{path} is damaged: its checksum does not match.")
        content = upgrade.checkpoint(content, path)
        fields = {field.name: content[field.name] for field in dataclasses.fields(Checkpoint)}
        fields["provenance"] = Provenance.of(content["provenance"])
        fields["spaces"] = Spaces(**content["spaces"])
        checkpoint = Checkpoint(**fields)
        finite = checkpoint.is_finite() and math.isfinite(checkpoint.steps + checkpoint.seconds)
    except UsageError:
        raise
    except (KeyError, TypeError, AttributeError, RuntimeError, ValueError):
        raise UsageError(f"{path} is damaged: an entry is missing or of the wrong kind.") from None
    if not finite:
        raise UsageError(f"{path} holds NaN or infinite numbers.")
    return checkpoint


def load(path: Path) -> Checkpoint:
    return from_content(read_tensors(path), path)
