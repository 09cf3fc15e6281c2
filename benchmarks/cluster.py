"""Two test hosts with one worker each, beside two local workers. It takes root. Other flags go to a3c.main.

python -m benchmarks.cluster --env Pong-v5 -n 2M --seed 1 --passes 0
"""

from __future__ import annotations

import argparse
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from a3c.runs.events import read_events
from benchmarks.common import hardware
from benchmarks.hosts import Network


def measure(line: list[str], passes: float | None, seconds: float | None, **popen: Any) -> str:
    """Train until the mean training return passes a score, or for some seconds, or to the end."""
    with tempfile.TemporaryDirectory() as out:
        process = subprocess.Popen([*line, "--run", "run", "--log-dir", out, "--model-dir", out], **popen)
        path, progress, passed, stopped = Path(out, "run", "events.jsonl"), [], [], False
        while process.poll() is None:
            time.sleep(2)
            progress = [event for event in (read_events(path) if path.exists() else ()) if event["kind"] == "progress"]
            scored = [event for event in progress if passes is not None and event["mean_return"] is not None]
            passed = [event["steps"] for event in scored if event["mean_return"] > passes]
            if not stopped and (passed or (seconds and progress and progress[-1]["seconds"] > seconds)):
                process.send_signal(signal.SIGINT)
                stopped = True
    if process.returncode not in (0, 130):
        sys.exit("The run failed.")

    together = [event for event in progress if event.get("staleness") is not None]
    start, end = (together or progress)[0], progress[-1]
    cells = [f"{(end['steps'] - start['steps']) / (end['seconds'] - start['seconds']):,.0f}"]
    cells += [f"{passed[0]:,}" if passed else f"not in {end['steps']:,}"]
    for name, unit in (("staleness", 1), ("bytes_per_second", 1e6)):
        cells += [f"{statistics.fmean(event[name] for event in together) / unit:.1f}" if together else ""]
    return " | ".join(cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--passes", type=float, help="stop once the mean training return passes this")
    parser.add_argument("--local-seconds", type=float, help="time the local workers for this long only")
    given, flags = parser.parse_known_args()
    local = measure([sys.executable, "-m", "a3c.main", *flags, "--workers", "2"], given.passes, given.local_seconds)
    with Network() as network:
        head, other = network.add_host(), network.add_host()
        head.start_ray()
        other.start_ray()
        line = head.line("-m", "a3c.main", *flags, "--workers", 1, "--cluster", network.cluster)
        hosts = measure(line, given.passes, None, env=head.environment)
    print(f"\nOn {hardware()}, which the two hosts share with Ray.\n")
    print("| | Steps a second | Steps to pass | Staleness, updates | MB a second |\n|---|---|---|---|---|")
    print(f"| Two local workers | {local} |\n| Two hosts | {hosts} |")


if __name__ == "__main__":
    main()
