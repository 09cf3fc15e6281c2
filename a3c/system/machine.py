"""What this machine has, containers included, and whether a run fits on it."""

from __future__ import annotations

import contextlib
import ctypes
import math
import os
import re
import shutil
import sys
from pathlib import Path

import psutil

from a3c.errors import UsageError

PROCESS_BYTES = 100 * 2**20  # a process before it holds any network or environment


def _numbers(path: str) -> list[int]:
    try:
        return [int(word) for word in re.findall(r"-?\d+", Path(path).read_text(encoding="ascii"))]
    except OSError:
        return []


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    version_1 = _numbers("/sys/fs/cgroup/cpu/cpu.cfs_quota_us") + _numbers("/sys/fs/cgroup/cpu/cpu.cfs_period_us")
    for quota in (_numbers("/sys/fs/cgroup/cpu.max"), version_1):
        if len(quota) == 2 and quota[0] > 0:
            cores = min(cores, math.ceil(quota[0] / quota[1]))
    return cores


def workers_sharing(envs: int, cores: int) -> int:
    """The most workers, each with a core, that can share these environments evenly."""
    return max(workers for workers in range(1, min(cores, 256) + 1) if envs % workers == 0)


def available_memory() -> float:
    memory = psutil.virtual_memory()
    own = memory.total if sys.platform == "darwin" else memory.available  # macOS compresses what others hold
    containers = _numbers("/sys/fs/cgroup/memory.max") + _numbers("/sys/fs/cgroup/memory/memory.limit_in_bytes")
    return float(min([own, *containers]))


def size_text(size: float) -> str:
    return f"{size / 2**30:,.1f} GB" if size >= 2**30 else f"{size / 2**20:,.1f} MB"


def check_memory(needed: float) -> None:
    available = available_memory()
    if needed > available:
        raise UsageError(
            f"This run needs about {size_text(needed)} of memory, and {size_text(available)} is available. "
            "Lower --workers, --envs-per-worker, --num-steps, --buffer-size or the network's size."
        )


def check_shared_memory(needed: int) -> None:
    needed += 2**16  # each segment is rounded up to whole pages
    free = shutil.disk_usage("/dev/shm").free if os.path.isdir("/dev/shm") else needed
    if needed > free:
        raise UsageError(
            f"This run needs {size_text(needed)} of shared memory, and /dev/shm has {size_text(free)} free. "
            f"Enlarge it (docker run --shm-size={math.ceil(needed / 2**26) * 64}m), or use --workers 0."
        )


def keep_freed_memory() -> None:
    """Stop glibc from handing each rollout's tensors back to the system, only to fault them in again."""
    if sys.platform == "linux":
        trim_threshold = -1
        mmap_threshold = -3
        with contextlib.suppress(OSError, AttributeError):
            library = ctypes.CDLL(None)
            library.mallopt(mmap_threshold, 32 * 2**20)
            library.mallopt(trim_threshold, 2**30)
