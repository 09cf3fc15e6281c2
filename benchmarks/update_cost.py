"""What one update costs in shared memory, and the core count at which that would limit steps a second.

python -m benchmarks.update_cost --env MsPacman-v5 --simulate-cores 32

No update takes a lock, so the limit is the memory's bandwidth. The sum takes the worst case: every shared byte that a
worker touches was last written by another core, and misses its own caches.
"""

from __future__ import annotations

import argparse
import multiprocessing
import time

import numpy as np

from a3c.optim import soap
from a3c.runs import checkpoint
from a3c.system.machine import usable_cores
from benchmarks.common import command_line, hardware
from benchmarks.turns import Trainer

PROBE_BYTES = 2**28  # far more than the caches hold
SETTLED_STEPS = 20_000


def shared_bytes_per_update(saved: checkpoint.Checkpoint) -> dict[str, float]:
    """Bytes read plus bytes written, by what they are."""
    state = saved.optimizer or {}

    def size(*prefixes: str) -> int:
        return sum(tensor.nbytes for name, tensor in state.items() if name.startswith(prefixes))

    weights = sum(tensor.nbytes for tensor in saved.weights.values())
    statistics = sum(tensor.nbytes for tensor in saved.statistics.values())
    return {
        "Weights: the pull, and the update's read and write": 3 * weights,
        "Adam's moments, read and written": 2 * size("average", "square", "largest_square"),
        "The latest step, written and read": 2 * size("velocity"),
        "Running statistics: the pull, and their update": 3 * statistics,
        "SOAP's bases, read": size("basis"),
        "SOAP's covariances, now and then": 2 * size("covariance") * saved.settings.batch_fraction / soap.OBSERVE_EVERY,
    }


def _bandwidth(_: int) -> float:
    numbers = np.ones(PROBE_BYTES // 4, np.float32)
    began, passes = time.monotonic(), 0
    while (elapsed := time.monotonic() - began) < 2:
        numbers += 1
        passes += 1
    return 2 * PROBE_BYTES * passes / elapsed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    _, flags = parser.parse_known_args()
    with Trainer(command_line("main", *flags, "--eval-freq", "1e12")) as trainer:
        progress = trainer.until(lambda event: event["steps"] >= SETTLED_STEPS)
        saved = checkpoint.load(trainer.folder / "last.pt")
    with multiprocessing.get_context("spawn").Pool(usable_cores()) as pool:
        bandwidth = sum(pool.map(_bandwidth, range(usable_cores()), chunksize=1))

    settings, parts = saved.settings, shared_bytes_per_update(saved)
    duration = 1 + (settings.action_repeat - 1) * progress.get("repeat_probability", 0)  # of an action, in steps
    rollout = duration * settings.num_steps * settings.envs_per_worker
    updates = progress["steps_per_second"] / min(settings.workers or 1, usable_cores()) / rollout
    traffic = updates * sum(parts.values())
    print(f"\n{settings.env} on {hardware()}\n\n| Shared memory | MB an update |\n|---|---|")
    for name, size in [*parts.items(), ("All", sum(parts.values()))]:
        print(f"| {name} | {size / 1e6:.1f} |")
    print(f"\nA core makes {updates:.1f} updates a second, which move {traffic / 1e6:.0f} MB.")
    print(f"The memory moves {bandwidth / 1e9:.0f} GB a second here: enough for {bandwidth / traffic:,.0f} cores.")


if __name__ == "__main__":
    main()
