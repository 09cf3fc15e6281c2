"""Steps a second and the gradients' age, for each count of workers and each device. Other flags go to a3c.main.

python -m benchmarks.workers --env MsPacman-v5 --workers 1 2 4 8 16 --devices cpu cuda

The runs follow each other, so use an idle machine. They are timed once every emulator is loaded, with no evaluation.
"""

from __future__ import annotations

import argparse
import statistics

from benchmarks.common import command_line, hardware
from benchmarks.turns import Trainer

SETTLED_STEPS = 3000  # for each worker


def measure(workers: int, flags: list[str], seconds: float) -> tuple[float, float]:
    """Steps a second, and the mean age of the gradients."""
    with Trainer(command_line("main", "--workers", workers, "--eval-freq", "1e12", *flags)) as trainer:
        first = trainer.until(lambda event: event["steps"] >= SETTLED_STEPS * workers)
        last = trainer.until(lambda event: event["seconds"] >= first["seconds"] + seconds)
        timed = [event for event in trainer.progress() if first["seconds"] < event["seconds"] <= last["seconds"]]
    age = statistics.fmean(event["gradient_age"] for event in timed if "gradient_age" in event)
    return (last["steps"] - first["steps"]) / (last["seconds"] - first["seconds"]), age


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--devices", nargs="+", default=["cpu"])
    parser.add_argument("--seconds", type=float, default=7, help="to time each run for")
    given, flags = parser.parse_known_args()
    print(f"On {hardware()}\n\n| Device | Workers | Steps a second | For each worker | Age |\n|---|---|---|---|---|")
    for device in given.devices:
        for workers in given.workers:
            speed, age = measure(workers, ["--device", device, *flags], given.seconds)
            print(f"| {device} | {workers} | {speed:,.0f} | {speed / workers:,.0f} | {age:.1f} |", flush=True)


if __name__ == "__main__":
    main()
