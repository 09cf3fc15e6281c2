"""Two test hosts with one worker each, beside two local workers. It takes root. Other flags go to a3c.main.

python -m benchmarks.cluster --env Pong-v5 -n 2M --seed 1 --passes 0

A noisy machine's speed drifts by more than the two differ. So both runs are started, and take short turns on the
cores: the one that waits is suspended, Ray included.
"""

from __future__ import annotations

import argparse
import contextlib
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import psutil

from a3c.runs.events import read_events
from benchmarks.common import hardware
from benchmarks.hosts import Host, Network

TURN_SECONDS, TRAFFIC_EVENTS = 2, 4


class Trainer(contextlib.ExitStack):
    def __init__(self, line: list[str], hosts: Sequence[Host] = ()) -> None:
        super().__init__()
        out = self.enter_context(tempfile.TemporaryDirectory())
        self._hosts, self._events = hosts, Path(out, "run", "events.jsonl")
        line = [*line, "--run", "run", "--log-dir", out, "--model-dir", out]
        self._process = subprocess.Popen(line, env=hosts[0].environment if hosts else None)
        self.callback(self._process.wait)
        self.callback(self._process.send_signal, signal.SIGINT)

    def progress(self) -> list[dict[str, Any]]:
        events = read_events(self._events) if self._events.exists() else ()
        return [event for event in events if event["kind"] == "progress"]

    def until(self, wanted: Callable[[dict[str, Any]], bool]) -> dict[str, Any]:
        """The first progress event that is wanted."""
        while not (found := next(filter(wanted, self.progress()), None)):
            if self._process.poll() is not None:
                sys.exit("The run ended too soon.")
            time.sleep(1)
        return found

    def pids(self) -> list[int]:
        if self._hosts:
            return [pid for host in self._hosts for pid in host.pids()]
        return [self._process.pid, *(each.pid for each in psutil.Process(self._process.pid).children(recursive=True))]


def tell(pids: list[int], number: signal.Signals) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


def speeds(trainers: list[Trainer], turns: int) -> list[float]:
    """Each one's steps a second: the slope of its steps over its own time awake."""
    groups = [trainer.pids() for trainer in trainers]
    steps: list[list[int]] = [[] for _ in trainers]
    everyone = [pid for pids in groups for pid in pids]
    try:
        tell(everyone, signal.SIGSTOP)
        for _ in range(turns):
            for trainer, pids, counts in zip(trainers, groups, steps, strict=True):
                tell(pids, signal.SIGCONT)
                time.sleep(TURN_SECONDS)
                tell(pids, signal.SIGSTOP)
                counts.append(trainer.progress()[-1]["steps"])
    finally:
        tell(everyone, signal.SIGCONT)
    return [statistics.linear_regression(range(turns), counts).slope / TURN_SECONDS for counts in steps]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--turns", type=int, default=25, help=f"of {TURN_SECONDS} s, for each")
    parser.add_argument("--passes", type=float, help="then train on the hosts until the mean return passes this")
    given, flags = parser.parse_known_args()
    with Network() as network:
        hosts = network.add_host(), network.add_host()
        for host in hosts:
            host.start_ray()
        line = hosts[0].line("-m", "a3c.main", *flags, "--workers", 1, "--cluster", network.cluster)
        with Trainer(line, hosts) as cluster:
            cluster.until(lambda event: event.get("staleness") is not None)  # first: Ray's low priority would starve it
            with Trainer([sys.executable, "-m", "a3c.main", *flags, "--workers", "2"]) as local:
                local.until(lambda event: event["steps"] > 0)
                here, there = speeds([local, cluster], given.turns)
            settled = cluster.progress()[-1]["seconds"] + 2 * (TRAFFIC_EVENTS + 2)
            cluster.until(lambda event: event["seconds"] > settled)
            recent = cluster.progress()[-TRAFFIC_EVENTS:]
            staleness, traffic = (
                statistics.fmean(event[name] for event in recent) for name in ("staleness", "bytes_per_second")
            )
            print(f"\nOn {hardware()}, which the two hosts share with Ray.")
            print(f"Steps a second: two local workers {here:,.0f}, two hosts {there:,.0f} ({there / here:.0%}).")
            print(f"Staleness {staleness:.1f} updates; {traffic / 1e6:.1f} MB a second, both directions.", flush=True)
            if given.passes is not None:
                passed = cluster.until(lambda event: (mean := event["mean_return"]) is not None and mean > given.passes)
                print(f"The hosts passed {given.passes:g} at {passed['steps']:,} steps.")


if __name__ == "__main__":
    main()
