"""The commands of docs/study.md, on the files of examples/study, with fewer steps and seeds."""

import re
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import ROOT, command, environment, events, summary
from tests.test_manual import commands_of

pytestmark = pytest.mark.slow
COMMANDS = list(commands_of("docs/study.md"))
BRIEF = ["-n", 64, "--envs-per-worker", 2, "--eval-episodes", 2, "--max-episode-length", 20, "--workers", 0]


def run(commands):
    shutil.copytree(ROOT / "examples" / "study", ".", dirs_exist_ok=True)
    for module, words in commands:
        words = " ".join(words).replace("1 2 3 4 5", "1 2").replace("-n 150", "-n 3").split()
        more = BRIEF if module == "a3c.main" else []
        process = command(module.removeprefix("a3c."), *words, *more)
        assert process.returncode == 0, process.stderr


def test_the_comparison():
    pytest.importorskip("minigrid")
    run(each for each in COMMANDS[:6] if "MiniGrid-DoorKey-5x5-v0" not in each[1])
    default, variant = sorted(summary(command("report", "--json"))["rows"], key=lambda row: row["algo"])
    assert (default["algo"], variant["algo"]) == ("a3c", "parts:InverseDynamics")
    finals = [events(name, "eval")[-1] for name in variant["runs"]]
    assert variant["eval_env"] == "MiniGrid-Empty-Random-6x6-v0" and all(each["info"]["cells"] for each in finals)
    assert variant["mean"] == pytest.approx(statistics.fmean(score for each in finals for score in each["returns"]))
    assert events(variant["runs"][0], "progress")[-1]["inverse_loss"] > 0
    assert "parts:InverseDynamics" in Path("table.tex").read_text()
    assert Path("curves.pdf").read_bytes().startswith(b"%PDF")


def test_fine_tuning_and_the_onnx_loop():
    pytest.importorskip("onnxruntime")
    run(COMMANDS[6:])
    assert Path("alien.gif").stat().st_size
    line = [sys.executable, "play_onnx.py", "alien.onnx", "alien"]
    printed = subprocess.run(line, env=environment(), capture_output=True, text=True, check=True).stdout
    assert re.search(r" (\d{3,}) of \1 actions", printed)
