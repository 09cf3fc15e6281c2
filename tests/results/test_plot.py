import json
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from a3c import plot
from a3c.errors import UsageError
from a3c.results import chart, curves
from tests.helpers import command, events, summary, train_briefly
from tests.written_runs import call, event, write_run


def write_curve(name, scores, final_score=0, **settings):
    progress = [event("progress", 10 * n, mean_return=y) for n, y in enumerate(scores)]
    return write_run(name, final_score, progress, **settings)


@pytest.fixture
def figures(monkeypatch):
    """Those that the command makes. They are not rendered."""
    made = []
    monkeypatch.setattr(chart, "draw", lambda *arguments: made.append(chart.make_figure(*arguments[:-1])))
    return made


def legend(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


def band_at(axes, x):
    corners = axes.collections[0].get_paths()[0].vertices
    return sorted(set(corners[corners[:, 0] == x, 1]))


def test_unequal_seeds_are_averaged_only_where_all_have_data(figures, capsys):
    write_curve("a", [None, 1, 2], None, seed=1), write_curve("b", [0, 3, 6, 9], seed=2), write_curve("c", [5], lr=0.2)
    assert call(plot, "--json")["groups"] == [["a", "b"], ["c"]]
    (axes,) = figures[0].axes
    assert axes.lines[0].get_xydata().tolist() == [[10, 2], [20, 4]] and band_at(axes, 20) == [2, 6]
    assert [[20, 6], [30, 9]] in [line.get_xydata().tolist() for line in axes.lines]
    assert legend(figures[0]) == ["lr 0.1 (2 seeds, 1 unfinished)", "lr 0.2"]
    assert "Not finished, and drawn as far as they go: a." in capsys.readouterr().err


def test_the_band_can_be_the_interval_of_the_mean(figures):
    for seed, score in enumerate([1, 2, 6]):
        write_curve(f"r{seed}", [0, score], seed=seed)
    call(plot, "--band", "interval")
    margin = 4.30265 * (7 / 3) ** 0.5
    assert band_at(figures[0].axes[0], 10) == pytest.approx([3 - margin, 3 + margin], abs=1e-4)
    assert "95% interval" in figures[0].legends[0].get_title().get_text()


def test_a_setting_looks_the_same_in_every_panel(figures):
    write_curve("a1", [1], lr=0.1), write_curve("a2", [2], lr=0.2), write_curve("b", [3], env="B-v0", lr=0.2)
    call(plot)
    first, second = figures[0].axes
    assert (first.get_title(), second.get_title()) == ("A-v0", "B-v0")
    assert first.lines[0].get_color() != first.lines[1].get_color() == second.lines[0].get_color()


def test_any_logged_number_can_be_drawn(figures, capsys):
    logged = [
        event("progress", 1, kl=1e-5, info={"Keys": 0.5}),
        event("progress", 2, kl=float("nan"), info={"Keys": "text"}),
        event("progress", 3, kl=0.1, info=None),
        event("progress", 4, kl=0),
        event("eval", 3, mean=7, info={"Keys": 2}),
    ]
    write_run("a", 1, logged), write_run("b", 1, logged[-1:], env="B-v0", eval_env="C-v0")
    call(plot, "--y", "kl", "--y", "info.Keys", "--y", "eval.info.Keys", "--y", "EVAL")
    drawn = [[line.get_xydata().tolist() for line in axes.lines] for axes in figures[0].axes]
    assert drawn[0] == [[[1, 1e-5], [3, 0.1], [4, 0]]] and figures[0].axes[0].get_ylim()[0] < 0
    assert drawn[1:] == [[[[1, 0.5]]], [[[3, 2]]], [[[3, 7]]], [], [], [[[3, 2]]], [[[3, 7]]]]
    assert [axes.get_yscale() for axes in figures[0].axes[:2]] == ["symlog", "linear"]
    assert [axes.get_title() for axes in figures[0].axes[5:]] == ["B-v0", "B-v0\non C-v0", "B-v0\non C-v0"]
    assert "b has no kl, and is left out." in capsys.readouterr().err
    with pytest.raises(UsageError, match=r"Did you mean info.Keys\? They have: eval, eval.info.Keys, info.Keys, kl\."):
        call(plot, "--y", "info.keys")


def test_a_short_runs_curve_is_filled_in_with_what_progress_would_have_logged(figures):
    run = train_briefly(steps=4000, envs_per_worker=16, num_steps=16).run
    call(plot, "--smooth", 0)
    drawn = dict(figures[0].axes[0].lines[0].get_xydata().tolist())
    episodes = events(run, "episode")
    assert len(episodes) > 100 and len(drawn) > len(events(run, "progress"))
    for steps, mean in drawn.items():
        assert mean == pytest.approx(np.mean([each["return"] for each in episodes if each["steps"] <= steps][-100:]))


def test_smoothing_calms_noise_and_leaves_a_line_alone():
    line, noise = np.arange(200.0), np.random.default_rng(0).normal(size=200)
    assert curves.smoothed(line, 0.2) == pytest.approx(line)
    assert curves.smoothed(noise, 0.2)[100] == pytest.approx(noise[80:121].mean())


@pytest.mark.slow
def test_the_command_draws_whatever_there_is():
    write_curve("a", [1, 2, None], seed=1), write_curve("b", [None] * 3 + [3, 4], seed=2), write_curve("new", [None])
    (write_curve("newer", [1]) / "run.json").write_text(json.dumps({"format": 3}))
    real = train_briefly()
    process = command("plot", "--x", "time", "-o", "out/curves.png", "--json")
    assert summary(process)["groups"] == [[real.run], ["a", "b"]] and "new has no train score yet" in process.stderr
    assert "upgrade a3c. newer is left out" in process.stderr
    with Image.open("out/curves.png") as picture:
        assert len(picture.getcolors(10**6)) > 100
    call(plot, real.run, "--y", "eval", "--y", "entropy", "-o", "e.PDF")
    assert b"/CIDFontType2" in Path("e.PDF").read_bytes() and b"/Type3" not in Path("e.PDF").read_bytes()
    assert command("plot", "absent").returncode == command("plot", "-o", "x.doc").returncode == 2


def test_tensorboard_gets_the_curves():
    result = train_briefly(tensorboard_log="board", eval_freq=32)
    scalars = EventAccumulator(f"board/{result.run}").Reload().Scalars("eval/mean")
    assert [(each.step, each.value) for each in scalars] == [
        (e["steps"], e["mean"]) for e in events(result.run, "eval")
    ]
    assert len(scalars) == 2


def test_tensorboard_cannot_stop_training(capsys):
    Path("board").touch()
    assert train_briefly(tensorboard_log="board").steps == 64
    assert capsys.readouterr().err.count("TensorBoard logging has stopped") == 1


def test_runs_that_share_a_name_are_both_drawn(figures):
    write_curve("a", [1], env_kwargs={"note": "x" * 200}, root="other")
    write_curve("a", [2], env_kwargs={"note": "y" * 200})
    assert call(plot, "other/logs/a", "a", "logs/a", "--json")["groups"] == [["a"], ["a"]]
    assert len(set(legend(figures[0]))) == 2 and max(map(len, legend(figures[0])[0].splitlines())) < 80


def test_the_mean_of_many_seeds_has_no_more_points_than_one():
    seeds = [curves.Curve(np.arange(1500) + n / 20, np.arange(1500) + n / 20) for n in range(20)]
    x, y = curves.common_part(seeds)
    assert (len(x), x[0], x[-1]) == (1500, 0.95, 1499)
    assert y.mean(0) == pytest.approx(x)


@pytest.mark.parametrize("name", ["_a", r"$\nope$", r"a\$b$"])
def test_names_are_drawn_as_typed(name):
    panel = chart.Panel(f"env {name}", f"info.{name}", {"m": [curves.Curve(np.arange(2), np.arange(2))]})
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        chart.draw([panel], {"m": name}, False, "range", Path("c.svg"))
    assert {name, f"env {name}"} <= set(ElementTree.parse("c.svg").getroot().itertext())
