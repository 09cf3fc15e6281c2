"""`python -m a3c.runs`: what it says of each run, and that it deletes only what it was told to."""

import os
import shutil
import signal
from pathlib import Path

import pytest

from a3c.errors import UsageError
from a3c.runs import __main__ as runs
from a3c.runs import marks
from a3c.runs.folder import RunFolder
from tests.helpers import FIXTURES, Running, train, train_briefly
from tests.written_runs import call, event, write_run


def listed(*words):
    return {run["run"]: run for run in call(runs, *words, "--json")["runs"]}


def files():
    return {str(path): path.read_bytes() for path in Path().rglob("*") if path.is_file() and path.name != ".lock"}


def removed_by(*words):
    """The folders that lost files. Nothing else may change."""
    before = files()
    call(runs, "--delete", *words)
    assert files().items() <= before.items()
    return sorted({os.path.dirname(path) for path in before.keys() - files().keys()})


def refused(*words, match):
    before = files()
    with pytest.raises(UsageError, match=match):
        call(runs, "--delete", *words)
    return files() == before


def test_every_run_is_listed_whatever_is_left_of_it(capsys):
    assert listed() == {}
    write_run(
        "r_10",
        3,
        [event("eval", 5, mean=9, best_score=8), event("eval", 9, mean=4, best_score=8)],
        algo="absent:Algo",
        seed=0,
    )
    write_run("r_2", None, loaded_from="pole.pt")
    shutil.rmtree(write_run("no_logs", 1))
    (write_run("no_events", 1) / "events.jsonl").unlink()
    Path("modeldata/pretrained").mkdir()
    os.link("modeldata/r_10/last.pt", "modeldata/r_10/previous.pt")
    Path("logs/latest").symlink_to("r_2")
    before = sorted(Path().rglob("*"))
    found = listed()
    assert sorted(Path().rglob("*")) == before
    statuses = [("no_events", "unknown"), ("r_2", "interrupted"), ("r_10", "finished"), ("no_logs", "unknown")]
    assert [(name, run["status"]) for name, run in found.items()] == statuses
    facts = ("env", "algo", "steps", "final_score", "best_score")
    assert [found["r_10"][key] for key in facts] == ["A-v0", "absent:Algo", 100, 3, 8]
    assert found["r_10"]["bytes"] == sum(len(content) for path, content in files().items() if "r_10" in path) - 1000
    said = capsys.readouterr().err
    assert "from pole.pt" in said and "The logs of modeldata/no_logs are gone" in said


def test_a_run_that_was_loaded_says_so_after_a_resume():
    origin = train_briefly(run="first").last
    train_briefly(run="second", load=origin)
    train(resume="second", steps=128)
    Path("logs/second/train.log").unlink()
    train_briefly("Acrobot-v1", run="tuned", load=origin, max_episode_length=5)
    found = listed()
    assert [run["loaded_from"] for run in found.values()] == [None, str(origin), str(origin)]
    assert found["second"]["status"] == "finished" and found["second"]["final_score"] > 0


@pytest.mark.slow
def test_a_live_run_cannot_be_deleted_until_it_is_killed():
    write_run("other", 1)
    with Running("--workers", 0) as running:
        running.first("start")
        assert listed()["r"]["status"] == "live"
        with pytest.raises(UsageError, match=r"still running\. Stop it before you delete it"):
            call(runs, "--delete", "other", "r")
        running.process.send_signal(signal.SIGKILL)
        running.wait()
    assert {name: run["status"] for name, run in listed().items()} == {"other": "finished", "r": "interrupted"}
    assert call(runs, "--delete", "r", "--json") == {"deleted": ["r"], "kept": []}
    assert os.listdir("logs") == os.listdir("modeldata") == ["other"]


@pytest.mark.parametrize("how", ["namesake", "copy"])
@pytest.mark.parametrize("given", ["a", "logs/a/", "modeldata/a", "backup/logs/a", "backup/modeldata/a"])
def test_deleting_spares_a_run_of_the_same_name(how, given):
    write_run("a", 1)
    if how == "copy":
        shutil.copytree("logs", "backup/logs"), shutil.copytree("modeldata", "backup/modeldata")
    else:
        write_run("a", 1, root="backup")
    assert refused("a", "--model-dir", "backup/modeldata", match="belong to different runs")
    root = "backup/" * given.startswith("backup")
    assert removed_by(given, given) == [f"{root}logs/a", f"{root}modeldata/a"]


@pytest.mark.parametrize("half", ["logs", "modeldata"])
@pytest.mark.parametrize("copy", ["{}/b", "backup/{}/a", "old_{}/a"])
@pytest.mark.parametrize("run", ["new", "released"])
def test_deleting_a_copy_of_one_folder_spares_the_original(half, copy, run):
    write_run("a", 1)
    if run == "released":
        Path("logs/a/run.json").unlink()
        Path("logs/a/train.log").write_text("2026-01-01 00:00:00 Run a (seed 1), in logs/a and modeldata/a\n")
        Path("modeldata/a/run.json").write_text('{"format": 1, "id": "x"}')
    shutil.copytree(f"{half}/a", copy.format(half))
    assert removed_by(copy.format(half)) == [copy.format(half)]


def test_deleting_spares_a_new_run_that_took_the_place_of_lost_models():
    write_run("a", 1)
    Path("logs").rename("old_logs"), shutil.rmtree("modeldata")
    write_run("a", 2)
    assert removed_by("old_logs/a") == ["old_logs/a"]


def test_folders_that_were_renamed_moved_or_are_one_go_together():
    write_run("a", 1), write_run("c", 1)
    Path("logs/a").rename("logs/b"), Path("modeldata/a").rename("modeldata/b")
    assert removed_by("b") == ["logs/b", "modeldata/b"]
    Path("modeldata").rename("disk")
    assert removed_by("c", "--model-dir", "disk") == ["disk/c", "logs/c"]
    logs = write_run("d", 1)
    Path("modeldata/d/last.pt").rename(logs / "last.pt"), shutil.rmtree("modeldata")
    marks.write(logs, "id", "A-v0", logs)
    with RunFolder("d", logs, logs).locked():
        assert refused("d", "--model-dir", "logs", match="still running")
    assert removed_by("d", "--model-dir", "logs") == ["logs/d"] and not logs.exists()


def test_what_a3c_did_not_write_stays():
    write_run("a", 1), write_run("inner", 1, root="logs/a")
    for name in ("logs/a/notes.txt", "modeldata/a/.last.pt.partial", "modeldata/a/best.pt.unreadable-12"):
        Path(name).touch()
    assert call(runs, "--delete", "a", "--json")["kept"] == ["logs/a"]
    assert sorted(os.listdir("logs/a")) == ["logs", "modeldata", "notes.txt"] and os.listdir("modeldata") == []
    assert listed() == {} and list(listed("--log-dir", "logs/a/logs")) == ["inner"]


@pytest.mark.parametrize("name", ["", ".", "..", "logs", "logs/", "pretrained", "absent", "a*", "link", "newer"])
def test_nothing_is_deleted_unless_all_can_be(name):
    write_run("a", 1), write_run("b", 1)
    Path("settings.yml").touch()
    Path("logs/link").symlink_to("b")
    (write_run("newer", 1) / "run.json").write_text('{"format": 3}')
    Path("modeldata/pretrained").mkdir(), Path("modeldata/pretrained/best.pt").touch()
    assert refused("a", name, match=r"There is no run|is a link|different runs|newer format")


def test_a_released_run_is_told_from_a_namesake_by_its_checkpoint():
    shutil.copytree(FIXTURES / "release_9bac4df", ".", dirs_exist_ok=True)
    assert [(run["status"], run["models"]) for run in listed().values()] == [
        ("finished", "modeldata/lstm"),
        ("finished", "modeldata/sac"),
    ]
    shutil.copytree("modeldata/lstm", "modeldata/sac", dirs_exist_ok=True)
    assert refused("sac", match="belong to different runs")
    assert removed_by("lstm") == ["logs/lstm", "modeldata/lstm"]
