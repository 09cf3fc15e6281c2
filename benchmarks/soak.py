"""Watch the private memory and open files of every process of a long run. Fails if they grow, or pass the limit.

Flags go to a3c.main. The default is ten times the README's run: --env MsPacman-v5 --time 30m
"""

from __future__ import annotations

import collections
import contextlib
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

import psutil

from a3c.runs.events import read_events
from benchmarks.common import command_line, hardware

WORKER_LIMIT_MB, GROWTH_LIMIT_MB = 150, 5


def main() -> None:
    flags = sys.argv[1:] or ["--env", "MsPacman-v5", "--time", "30m"]
    trainer = subprocess.Popen(command_line("main", *flags), stdout=subprocess.PIPE)
    samples = collections.defaultdict(list)
    while trainer.poll() is None:
        for process in [psutil.Process(trainer.pid), *psutil.Process(trainer.pid).children(recursive=True)]:
            with contextlib.suppress(psutil.Error):
                samples[process.pid].append((process.memory_full_info().uss / 2**20, process.num_fds()))
        time.sleep(5)

    if trainer.returncode:
        sys.exit("The run failed.")
    events = read_events(Path("logs", json.loads(trainer.communicate()[0].splitlines()[-1])["run"], "events.jsonl"))
    starts = [event for event in events if event.get("event") == "start" and event["pid"] in samples]
    roles = {trainer.pid: "supervisor"} | {event["pid"]: f"{event['kind']} {event['rank']}" for event in starts}
    print(f"\nOn {hardware()}. Medians of the second and of the last tenth of the run.\n")
    print("| Process | Private MB, early | late | peak | Open files, early | late |\n|---|---|---|---|---|---|")
    good = True
    for pid, role in roles.items():
        tenth = max(1, len(samples[pid]) // 10)
        (memory, files), (late_memory, late_files) = (
            map(statistics.median, zip(*part, strict=True))
            for part in (samples[pid][tenth : 2 * tenth], samples[pid][-tenth:])
        )
        peak = max(memory for memory, _ in samples[pid])
        print(f"| {role} | {memory:.0f} | {late_memory:.0f} | {peak:.0f} | {files:.0f} | {late_files:.0f} |")
        good &= late_memory - memory <= GROWTH_LIMIT_MB and late_files <= files
        good &= peak <= WORKER_LIMIT_MB or not role.startswith("worker")
    sys.exit(0 if good else "The soak failed.")


if __name__ == "__main__":
    main()
