"""The real libraries write only into the test's folder. Stand-ins for wandb fail in each way that a tracker can."""

import contextlib
import json
import struct
import sys
from pathlib import Path

import psutil
import pytest

from a3c.errors import UsageError
from a3c.training import trackers
from a3c.training.trackers import Tracker, check_installed
from tests.helpers import train_briefly, until

STAND_IN = """
import json, os, pathlib, time, unittest.mock
def log(row):
    {}
    with open("rows.jsonl", "a") as file:
        print(json.dumps(row), file=file)
Settings = dict
def init(**arguments):
    pathlib.Path("pid").write_text(str(os.getpid()))
    print("a banner")
    return unittest.mock.MagicMock(log=log, offline=False, url="the-url")
"""
EVENTS = [
    {"kind": "start", "steps": 0, "seconds": 0.0, "format": 1},
    {"kind": "episode", "steps": 5, "seconds": 0.5, "return": 3.0},
    {"kind": "progress", "steps": 20, "seconds": 2.0, "mean_return": None, "lr": 0.1, "info": {"hit?": 0.5}},
    {"kind": "eval", "steps": 10, "seconds": 2.5, "mean": 7.0, "returns": [7.0], "saved": True},
    {"kind": "end", "steps": 20, "seconds": 3.0, "best_score": 7.0},
]
ROWS = [
    {"steps": 20, "train/seconds": 2.0, "train/lr": 0.1, "train/info/hit_": 0.5},
    {"steps": 10, "eval/seconds": 2.5, "eval/mean": 7.0},
    {"steps": 20, "final/seconds": 3.0, "final/best_score": 7.0},
]


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    variables = {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "DO_NOT_TRACK": "true"}
    variables |= {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_TRACKING_URI": (tmp_path / "store").as_uri()}
    variables |= {"MLFLOW_ALLOW_FILE_STORE": "true"}  # a database takes many seconds to create
    variables |= {f"WANDB_{name}_DIR": str(tmp_path / "home") for name in ("CONFIG", "CACHE", "DATA")}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def stand_in(monkeypatch):
    def install(line):
        Path("library").mkdir()
        Path("library/wandb.py").write_text(STAND_IN.format(line))
        monkeypatch.syspath_prepend(Path("library").resolve())

    return install


def track(name, events, **settings):
    said = []
    with contextlib.closing(
        Tracker(name, "pole", "1f2e", {"env": "CartPole-v1", **settings}, Path(), said.append)
    ) as it:
        for event in events:
            it.add(event)
    return said


def rows():
    return [json.loads(line) for line in Path("rows.jsonl").read_text().splitlines()]


def test_numbers_are_mirrored_but_not_episodes_and_the_library_prints_to_a_file(stand_in, capfd):
    stand_in("pass")
    assert track("wandb", EVENTS) == ["Tracking in wandb: the-url"]
    assert rows() == ROWS and "a banner" in Path("tracker.log").read_text() and capfd.readouterr() == ("", "")


def test_a_slow_tracker_holds_nothing_up_and_loses_nothing(stand_in):
    stand_in("while not os.path.exists('go'): time.sleep(0.01)")
    with contextlib.closing(Tracker("wandb", "pole", "1f2e", {}, Path(), print)) as tracker:
        for steps in range(300):  # far more than a socket holds
            tracker.add({"kind": "eval", "steps": steps, "returns": [0] * 2000})
        Path("go").touch()
    assert [row["steps"] for row in rows()] == list(range(300))


@pytest.mark.parametrize(
    ("line", "cause"),
    [("raise OSError('no\\nroute')", "OSError: no"), ("os.kill(os.getpid(), 9)", "its process ended")],
)
def test_a_tracker_that_fails_gives_one_warning(stand_in, line, cause):
    stand_in(line)
    (warning,) = track("wandb", EVENTS * 50)[1:]
    assert "Tracking in wandb has stopped" in warning and warning.endswith(cause)


@pytest.mark.parametrize(("limit", "cause"), [("CLOSING_SECONDS", "did not finish"), ("MAX_BACKLOG_BYTES", "no more")])
def test_a_tracker_that_hangs_is_ended(stand_in, monkeypatch, limit, cause):
    stand_in("pathlib.Path('hangs').touch(); time.sleep(1000)")
    said = []
    with contextlib.closing(Tracker("wandb", "pole", "1f2e", {}, Path(), said.append)) as tracker:
        tracker.add(EVENTS[2])
        until(Path("hangs").exists)
        monkeypatch.setattr(trackers, limit, 0)
        tracker.add({"kind": "eval", "steps": 1, "returns": [0] * 10**6})
    assert cause in said[-1] and not psutil.pid_exists(int(Path("pid").read_text()))


def test_without_a_name_nothing_happens():
    assert track(None, EVENTS) == [] and not list(Path().iterdir())


def test_a_missing_library_gives_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "mlflow", None)
    with pytest.raises(UsageError, match=r'pip install ".\[mlflow\]"'):
        check_installed("mlflow")


def skip_without(name):
    try:
        check_installed(name)
    except UsageError:
        pytest.skip(f"needs {name}")


def wandb_records(path):
    """A file of one block: a header of 7 bytes, then records that each follow a checksum, a length and a type."""
    from wandb.proto.wandb_internal_pb2 import Record

    content = path.read_bytes()[7:]
    while content:
        _, length, _ = struct.unpack("<IHB", content[:7])
        yield Record.FromString(content[7 : 7 + length])
        content = content[7 + length :]


@pytest.mark.slow
def test_wandb_offline():
    skip_without("wandb")
    (said,) = track("wandb", EVENTS, net_arch=[64])
    (path,) = Path(said.removeprefix("Tracking in wandb: ")).glob("run-1f2e.wandb")
    records = list(wandb_records(path))
    (run,) = [record.run for record in records if record.HasField("run")]
    assert (run.run_id, run.display_name, run.project) == ("1f2e", "pole", "a3c")
    config = {item.key: json.loads(item.value_json) for record in records for item in record.config.update}
    assert (config["env"], config["net_arch"]) == ("CartPole-v1", [64])
    history = [record.history.item for record in records if record.HasField("history")]
    logged = [{item.key or item.nested_key[0]: json.loads(item.value_json) for item in row} for row in history]
    assert [{key: value for key, value in row.items() if key[0] != "_"} for row in logged] == ROWS


@pytest.mark.slow
def test_mlflow_continues_a_resumed_run():
    skip_without("mlflow")
    first = track("mlflow", EVENTS, steps=20)
    again = track("mlflow", [{"kind": "eval", "steps": 30, "mean": 9.0}], steps=40)
    assert first[-1] == again[-1] and again[-1].startswith("Tracking in mlflow: run ")

    (folder,) = (path.parent for path in Path("store").glob("*/*/params"))
    stored = {path.relative_to(folder).as_posix(): path.read_text() for path in folder.rglob("*") if path.is_file()}
    assert [line.split()[1:3] for line in stored["metrics/eval/mean"].splitlines()] == [["7.0", "10"], ["9.0", "30"]]
    assert (stored["params/env"], stored["params/steps"], stored["tags/resumed.steps"]) == ("CartPole-v1", "20", "40")
    assert stored["tags/mlflow.runName"] == "pole" and "tags/resumed.env" not in stored


def test_a_run_is_mirrored_to_its_end(stand_in):
    stand_in("pass")
    result = train_briefly(track="wandb")
    assert rows()[-1]["final/final_score"] == result.final_score and any("train/entropy" in row for row in rows())


def test_a_tracker_that_fails_does_not_stop_training(stand_in):
    stand_in("raise OSError('no route')")
    assert train_briefly(track="wandb", run="r").steps == 64
    assert "Tracking in wandb has stopped" in Path("logs/r/train.log").read_text()
