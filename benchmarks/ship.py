"""Put runs' best models into modeldata/pretrained, each with its command, budget, curve and fresh scores."""

from __future__ import annotations

import argparse
import dataclasses
import json
import re
from pathlib import Path

import numpy as np

from a3c.config.files import read_mapping
from a3c.envs.kind import short_name
from a3c.results.curves import read_curve
from a3c.runs import checkpoint
from benchmarks.common import hardware, run

VERSION = 1


def ship(name: str, out: Path) -> None:
    best, last = (checkpoint.load(Path("modeldata", name, file)) for file in ("best.pt", "last.pt"))
    path = out / f"{short_name(best.settings.env)}.pt"
    checkpoint.save(dataclasses.replace(best, run_id=""), path)
    played = run("play", path, "--episodes", 30, "--seed", 0)
    curve = read_curve(Path("logs", name), "steps", "train", smoothing=0.02)
    marks = np.linspace(curve.x[0], curve.x[-1], min(50, len(curve.x)))
    commands = read_mapping(Path("logs", name, "settings.yml"))["about"]["commands"]
    record = {
        "format": VERSION,
        "env": best.settings.env,
        "command": re.sub(r" --json| --run \S+|(?<=--resume) [^-]\S*", "", " && ".join(commands)),
        "hardware": hardware(),
        "steps": last.steps,
        "steps_of_weights": best.steps,
        "seconds": round(last.seconds, 1),
        "mean": round(played["mean"], 3),
        "returns": [round(score, 3) for score in played["returns"]],
        "curve": [[round(steps), round(float(np.interp(steps, curve.x, curve.y)), 3)] for steps in marks],
    }
    lines = ",\n".join(f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in record.items())
    path.with_suffix(".json").write_text("{\n" + lines + "\n}\n")
    print(f"{path}: {played['mean']:,.2f} +- {played['std']:,.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", metavar="RUN")
    parser.add_argument("--to", type=Path, default=Path("modeldata/pretrained"))
    given = parser.parse_args()
    for each in given.runs:
        ship(each, given.to)
