"""No command changes a run other than the one it was given, and a run with parts missing recovers or says how."""

import shutil
from pathlib import Path

import pytest

from a3c.config.spellings import parse_layer
from a3c.errors import UsageError
from a3c.models import catalogue
from a3c.runs import checkpoint, marks
from a3c.runs.events import read_events
from a3c.runs.finding import Run
from a3c.runs.outputs import check_outputs
from a3c.system.signals import StopRequest
from a3c.training import supervisor
from a3c.training.request import Request
from tests.helpers import FIXTURES, events, train_briefly

LOCAL = ("logs", "modeldata")


def recorded_id(folder):
    return marks.read(folder).id


def files(*folders):
    found = {path: path.read_bytes() for each in folders for path in Path(each).rglob("*") if path.is_file()}
    assert found
    return found


def resume(name, steps=128, **folders):
    request = Request(parse_layer({"steps": steps}), resume=name, **{key: Path(each) for key, each in folders.items()})
    return supervisor.train(request, StopRequest(owns_process=False))


def back_up(how, *folders):
    Path("backup").mkdir(exist_ok=True)
    for each in folders:
        how(each, f"backup/{each}")


def as_released(root):
    """Version 0.1 kept only the id, and only beside the models."""
    Path(root, "logs/a/run.json").unlink()
    models = Path(root, "modeldata/a")
    (models / "run.json").write_text(f'{{"format": 1, "id": "{recorded_id(models)}"}}')


@pytest.fixture(params=["namesake", "copy", "released namesake", "released copy"])
def two_runs(request):
    """A run `a` here and one in backup/, alike even in seed."""
    train_briefly(run="a")
    if "copy" in request.param:
        back_up(shutil.copytree, *LOCAL)
    else:
        back_up(shutil.move, *LOCAL)
        train_briefly(run="a")
    if "released" in request.param:
        as_released(".")
        as_released("backup")


@pytest.mark.parametrize(
    "call",
    [{"name": "backup/modeldata/a"}, {"name": "backup/logs/a/"}, {"name": "a", "model_dir": "backup/modeldata"}],
)
def test_the_run_that_is_named_resumes_in_its_own_folders(two_runs, call):
    before = files(*LOCAL)
    assert resume(**call).last.resolve() == Path("backup/modeldata/a/last.pt").resolve()
    assert list(read_events(Path("backup/logs/a/events.jsonl")))[-1]["steps"] == 128
    assert recorded_id(Path("backup/logs/a")) == checkpoint.load(Path("backup/modeldata/a/last.pt")).run_id
    assert files(*LOCAL) == before


def test_models_without_their_logs_do_not_take_those_of_another_run(two_runs):
    shutil.rmtree("backup/logs")
    Path("backup/modeldata/a/.lock").unlink(missing_ok=True)
    before = files(".")
    for call in ({"name": "backup/modeldata/a"}, {"name": True, "model_dir": "backup/modeldata"}):
        with pytest.raises(UsageError, match=r"logs/a is not the log folder of backup/modeldata/a.*--log-dir"):
            resume(**call)
    assert files(".") == before
    before = files(*LOCAL)
    assert resume("backup/modeldata/a", log_dir="fresh").steps == 128
    assert files(*LOCAL) == before


def test_the_log_dir_of_another_run_is_refused(two_runs):
    before = files(".")
    for log_dir in ("backup/logs", "backup/modeldata"):
        with pytest.raises(UsageError, match="is not the log folder of modeldata/a"):
            resume("a", log_dir=log_dir)
    assert files(".") == before


def test_play_and_plot_never_take_a_namesake_for_a_path(two_runs):
    for root in (Path(), Path("backup")):
        for given in (root / "logs/a", root / "modeldata/a"):
            assert catalogue.choose(str(given), Path("modeldata"))[0].samefile(root / "modeldata/a/best.pt")
            assert Run.locate(str(given), needs="logs").logs.samefile(root / "logs/a")
    shutil.rmtree("backup/modeldata")
    with pytest.raises(UsageError, match="backup/logs/a holds no checkpoint"):
        catalogue.choose("backup/logs/a", Path("modeldata"))


def test_loading_from_a_namesake_changes_neither_run(two_runs):
    before = files("logs/a", "modeldata/a", "backup")
    assert train_briefly(load=Path("backup/modeldata/a/best.pt")).run != "a"
    assert files("logs/a", "modeldata/a", "backup") == before


def test_a_released_run_does_not_adopt_logs_that_were_left_behind():
    shutil.copytree(FIXTURES / "release_9bac4df/modeldata/lstm", "modeldata/a")
    shutil.copytree(FIXTURES / "release_9bac4df/logs/sac", "logs/a")
    before = files(".")
    with pytest.raises(UsageError, match="its run had env Pendulum-v1, and this one has CartPoleNoVel-v1"):
        resume("a", steps=800)
    assert files(".") == before


@pytest.mark.parametrize(("moved", "flag"), [("logs", "log_dir"), ("modeldata", "model_dir")])
def test_a_moved_folder_is_still_the_runs_own(moved, flag):
    train_briefly(run="a")
    shutil.move(moved, "elsewhere")
    resume("a", **{flag: "elsewhere"})
    logs = Path("elsewhere" if moved == "logs" else "logs", "a/events.jsonl")
    assert [event["steps"] for event in read_events(logs) if event["kind"] == "end"] == [64, 128]


def test_a_copy_under_another_name_leaves_the_original_alone():
    train_briefly(run="a")
    shutil.copytree("modeldata/a", "modeldata/b")
    before = files("logs/a", "modeldata/a")
    assert resume("b").run == "b"
    assert files("logs/a", "modeldata/a") == before


@pytest.mark.parametrize("gone", ["logs/a", "logs/a/run.json", "modeldata/a/run.json", "modeldata/a/last.pt"])
def test_a_run_with_a_part_gone_resumes_under_its_id(gone):
    run_id = checkpoint.load(train_briefly(run="a").last).run_id
    (shutil.rmtree if Path(gone).is_dir() else Path.unlink)(Path(gone))
    assert checkpoint.load(resume("a").last).run_id == run_id
    assert recorded_id(Path("logs/a")) == recorded_id(Path("modeldata/a")) == run_id


def test_a_run_with_only_its_logs_says_what_to_do():
    train_briefly(run="a")
    shutil.rmtree("modeldata/a")
    before = files(".")
    with pytest.raises(UsageError, match=r"has logs in logs/a, but no checkpoint .* start a new run"):
        resume("a")
    with pytest.raises(UsageError, match=r"Choose another name, or remove logs/a\.$"):
        train_briefly(run="a")
    assert files(".") == before


def test_the_score_of_a_lost_best_model_is_forgotten(capsys):
    first = train_briefly(run="a")
    first.best.unlink()
    checkpoint.save(checkpoint.Checkpoint(**vars(checkpoint.load(first.last)) | {"best_score": 500.0}), first.last)
    result = resume("a")
    assert result.best_score == checkpoint.load(result.best).score == events("a", "eval")[-1]["mean"] < 500
    assert "best.pt, which scored 500, is gone" in capsys.readouterr().err


def test_a_checkpoint_of_another_run_is_set_aside():
    ours = train_briefly(run="a")
    theirs = train_briefly(run="b", steps=8)
    shutil.copy(theirs.last, ours.last)
    resume("a")
    assert [event["steps"] for event in events("a", "start")] == [0, 64]
    assert next(ours.last.parent.glob("last.pt.unreadable-*")).read_bytes() == theirs.last.read_bytes()


def test_no_output_replaces_a_file_of_a_run():
    train_briefly(run="a")
    for path in ("modeldata/a/best.pt", "logs/a/settings.yml"):
        with pytest.raises(UsageError, match="belongs to a run"):
            check_outputs(Path(path))
    check_outputs(Path("logs/a/curves.png"))
    check_outputs(Path("settings.yml"))


def test_choosing_by_environment_opens_no_checkpoint_of_another(monkeypatch):
    wanted = train_briefly().best
    train_briefly("FrozenLake-v1")
    opened = []
    load = checkpoint.load
    monkeypatch.setattr(checkpoint, "load", lambda path: opened.append(path) or load(path))
    assert catalogue.choose(None, Path("modeldata"), env="CartPole-v1")[0] == wanted
    assert opened == [wanted]
