"""Everything that a worker or the evaluator needs to do its part of a run."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from a3c.config.algorithms import Mode
from a3c.config.schema import Settings
from a3c.envs.factory import EnvFactory
from a3c.envs.spaces import Spaces
from a3c.optim.shared_model import SharedModel
from a3c.runs.experiment import Provenance
from a3c.system.child_process import Message

Send = Callable[[Message], None]


@dataclass(frozen=True)
class Job:
    settings: Settings
    spaces: Spaces
    model: SharedModel
    counter_cells: Tensor
    best_path: Path | None  # None if no best model is wanted
    run_id: str
    first_step: int  # where this start or resume began
    cores: int
    mailbox: Tensor = field(default_factory=lambda: torch.zeros(0, dtype=torch.uint8))  # for a run with one learner
    provenance: Provenance = field(default_factory=Provenance)
    host_seed: int | None = None  # on the other machines of a cluster, each its own
    on_heartbeat: Callable[[], None] | None = None  # for a worker in the supervisor's process; it may raise Stopped

    @property
    def workers(self) -> int:
        return self.settings.worker_count

    @property
    def takes_turns(self) -> bool:
        asynchronous = self.settings.traits.mode is Mode.ASYNCHRONOUS
        return self.settings.take_turns and asynchronous and (self.settings.workers or 0) > self.cores

    def seed_for(self, rank: int, generation: int) -> int:
        """Another for each process, for each of its replacements, and after each resume."""
        entropy = [self.settings.seed or 0, rank, generation, self.first_step]
        entropy += [] if self.host_seed is None else [self.host_seed]
        return int(np.random.SeedSequence(entropy).generate_state(1)[0])


class Role(Protocol):
    """What one process does: a worker, the evaluator, or a cluster's exchange."""

    def run(self) -> None: ...

    def close(self) -> None: ...


RoleFactory = Callable[[Job, EnvFactory, int, int, Send], Role]  # the two numbers are its rank and its seed
