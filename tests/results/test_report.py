import csv
import io
import json
import random
import re
import shutil
import statistics
from pathlib import Path

import pytest

from a3c import report
from a3c.errors import UsageError
from a3c.results import tables
from a3c.results.rows import Report, Row
from a3c.runs.folder import RunFolder
from tests.helpers import FIXTURES, command, events
from tests.written_runs import call, event, write_run


def write_seeds(stem, scores, **settings):
    for seed, score in enumerate(scores):
        write_run(f"{stem}_{seed}", score, [event("eval", 10, mean=999)], seed=seed, **settings)


def read_csv(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


def test_a_row_is_the_mean_of_final_scores_in_every_format():
    write_seeds("a", [-1, -2, -6]), write_seeds("b", [1234.5], lr=0.2)
    content = call(report, "--json")
    first, second = content["rows"]
    margin = 4.302653 * (7 / 3) ** 0.5
    assert [first[key] for key in ("env", "algo", "label", "seeds", "steps")] == ["A-v0", "a3c", "lr 0.1", 3, 100]
    assert [first["mean"], first["low"], first["high"]] == pytest.approx([-3, -3 - margin, -3 + margin])
    assert (second["mean"], second["low"], second["high"]) == (1234.5, None, None)
    assert content["aggregates"] == content["notes"] == []
    assert call(report) == (
        "| Environment | Algorithm | Settings | Seeds | Steps | Final score |  95% interval |\n"
        "| ----------- | --------- | -------- | ----: | ----: | ----------: | ------------: |\n"
        "| A-v0        | a3c       | lr 0.1   |     3 |   100 |       -3.00 | [-9.57, 3.57] |\n"
        "| A-v0        | a3c       | lr 0.2   |     1 |   100 |       1,234 |               |\n"
    )
    assert call(report, "-o", "out/table.tex") == ""
    assert Path("out/table.tex").read_text() == call(report, "--format", "LaTeX")
    assert r"& $-$3.00 & [$-$9.57, 3.57] \\" in re.sub(" +", " ", Path("out/table.tex").read_text())
    rows = read_csv(call(report, "b_0", "a_0", "logs/a_1", "modeldata/a_2", "a_0", "--format", "csv"))
    assert [(row["mean"], row["low"]) for row in rows] == [("1234.5", ""), ("-3.0", repr(first["low"]))]


def test_atari_is_human_normalised_and_kept_apart_from_raw_scores():
    write_seeds("pong", [-20.7, 14.6], env="ALE/Pong-v5"), write_seeds("out", [16.1, 2881.7], env="Breakout-v4")
    write_seeds("raid", [5, 6], env="ALE/AirRaid-v5")
    write_seeds("a", [1, 2], env="Grid-A-v0"), write_seeds("b", [3, 40], env="Grid-B-v0")
    content = call(report, "--json")
    found = [(each["scale"], each["envs"], each["runs"], each["iqm"]) for each in content["aggregates"]]
    assert found == [
        ("raw", ["Grid-A-v0", "Grid-B-v0"], 4, 2.5),
        ("human-normalised", ["Breakout-v4", "ALE/Pong-v5"], 4, pytest.approx(0.75)),
    ]
    assert content["aggregates"][0]["median"] == 11.5
    normalized = {row["env"]: row["human_normalized"] for row in content["rows"]}
    assert [normalized[env] for env in ("ALE/Pong-v5", "ALE/AirRaid-v5", "Grid-A-v0")] == [
        pytest.approx(0.5),
        None,
        None,
    ]
    assert "ALE/AirRaid-v5 has no published human score, so it is in no aggregate." in content["notes"]
    assert "| 2 environments, human-normalised scores | a3c       |    4 | 0.75 |" in call(report)
    assert [(row["mean"], row["iqm"]) for row in read_csv(call(report, "--format", "csv"))[4:6]] == [
        ("5.5", ""),
        ("11.5", "2.5"),
    ]


def test_the_median_and_the_mean_are_over_games():
    write_seeds("a", [-20.7, 14.6, 14.6, 14.6], env="ALE/Pong-v5")
    write_seeds("b", [0], env="ALE/Freeway-v5"), write_seeds("c", [88.8], env="Freeway-v4")
    (aggregate,) = call(report, "--json")["aggregates"]
    assert [aggregate["median"], aggregate["mean"]] == pytest.approx([0.75, 1.25])
    assert re.search(r"\| Median \| Mean \|\n.*\n.*\|  0.750 \| 1.25 \|", call(report))


def test_a_score_is_normalised_for_the_game_that_it_was_measured_on():
    write_seeds("a", [14.6], env="ALE/Alien-v5", eval_env="ALE/Pong-v5")
    write_seeds("b", [14.6], env="ALE/Pong-v5")
    assert call(report, "--json")["aggregates"][0]["iqm"] == 1
    assert "| ALE/Alien-v5 | ALE/Pong-v5 | a3c " in call(report)


def test_a_doubtful_aggregate_says_why():
    write_seeds("a", [1, 2], gamma=0.5), write_seeds("b", [1, 2, 3], env="B-v0")
    write_seeds("c", [1], env="B-v0", algo="m:X"), write_seeds("d", [1], env="C-v0", algo="m:X")
    write_seeds("e", [1], env="C-v0", algo="m:Y")
    notes = " ".join(call(report, "--json")["notes"])
    for doubt in ("more seeds weigh more", "differ in gamma.", "one scale", "different environments", "aggregate: m:Y"):
        assert doubt in notes


def test_runs_with_no_final_score_are_named_and_left_out(capsys):
    write_seeds("a", [1, 3, None, 50, 60, 70])
    with Path("logs/a_4/events.jsonl").open("a") as file:  # resumed with a larger budget, and then killed
        file.write(f"\n{json.dumps(event('start', 100))}\n{json.dumps(event('progress', 120))}\n")
    Path("logs/a_5/events.jsonl").write_text(json.dumps(event("start", 0, format=3)))
    with RunFolder.at("a_3", Path("logs"), Path("modeldata")).locked():
        content = call(report, "--json")
    (row,) = content["rows"]
    assert (row["seeds"], row["mean"], row["left_out"]) == (2, 2, ["a_2", "a_3", "a_4", "a_5"])
    assert [each["status"] for each in content["left_out"]] == ["interrupted", "live", "interrupted", "unknown"]
    said = capsys.readouterr().err
    assert "2 of 6" in said and "a_4 is left out: it was interrupted at 120 steps." in said and "upgrade a3c" in said
    with pytest.raises(UsageError, match="No run has a final score"):
        call(report, "a_2")


def test_a_repeated_seed_and_lost_settings_are_pointed_out():
    write_run("a", 1, seed=7), write_run("b", 1, seed=7)
    (write_run("c", 5) / "settings.yml").write_text("[")
    (write_run("d", 6) / "settings.yml").unlink()
    content = call(report, "--json")
    assert [row["runs"] for row in content["rows"]] == [["a", "b"], ["c"], ["d"]]
    assert [each[:18] for each in content["notes"]] == [
        "a, b repeat a seed",
        "Cannot read logs/c",
        "Cannot read logs/d",
    ]


def test_seeds_that_ran_for_very_different_lengths_are_pointed_out():
    write_run("a", 1), write_run("b", 2, [event("progress", 300)])
    content = call(report, "--json")
    assert content["rows"][0]["steps"] == 200 and content["notes"] == [
        "a, b share a row, but ran for 100 to 300 steps."
    ]


def test_a_released_run_is_scored_by_its_closing_evaluation_and_says_so(capsys):
    shutil.copytree(FIXTURES / "release_9bac4df", ".", dirs_exist_ok=True)
    log = Path("logs/lstm/events.jsonl")  # as if Ctrl-C had skipped that evaluation
    log.write_text("".join(line for line in log.read_text().splitlines(True) if '"eval"' not in line))
    content = call(report, "--json", "--episodes-csv", "episodes.csv")
    assert [(row["runs"], row["mean"]) for row in content["rows"]] == [(["sac"], events("sac", "eval")[-1]["mean"])]
    said = capsys.readouterr().err
    assert "lstm is left out: its last weights were not scored" in said and "closing evaluation serves for sac" in said
    assert "some may be missing from lstm, sac" in said


def test_every_episode_is_written_even_before_a_run_ends():
    first = event("episode", 5, length=5, truncated=False, **{"return": -1.5})
    write_run("=a", None, [first, first | {"steps": 9, "info": {"note": "=1+1", "keys": 2}}], seed=3)
    write_run("b", None, [event("progress", 1, note="episode"), first])
    assert call(report, "--episodes-csv", "e.csv") == ""
    assert Path("e.csv").read_text().splitlines() == [
        "steps,seconds,return,length,truncated,run,seed,info.note,info.keys",
        "5,0.5,-1.5,5,False,'=a,3,,",
        "9,0.5,-1.5,5,False,'=a,3,'=1+1,2",
        "5,0.5,-1.5,5,False,b,,,",
    ]


def test_names_stay_text_in_every_format():
    rng = random.Random(0)
    for _ in range(300):
        name = "".join(rng.choices('=+-@\t\r\n ,"|\\&%$#_{}~^[]*<a', k=rng.randint(1, 6))) + "z"
        content = Report([Row(name, name, name, 1, 1, -1.0, None, None, [], [], [])])
        (row,) = read_csv(tables.as_csv(content))
        assert row["env"].removeprefix("'") == name and row["env"].lstrip()[0] not in "=+-@" and row["mean"] == "-1.0"
        *_, line = lines = tables.as_markdown(content).splitlines()
        assert len(lines) == 3 and re.sub(r"\\.", "", line).count("|") == 7
        line = tables.as_latex(content).splitlines()[5].removesuffix(r"\\").replace("$-$", "")
        bare = re.sub(r"\\texttt\{\\char34\}|\\text[a-z]+\{\}|\\[&%$#_{}]|\{[][*]?\}", "", line)
        assert bare.count("&") == 5 and not set(bare) & set('\\%$#_{}~^[*<|"')


@pytest.mark.slow
def test_the_command_imports_nothing_that_a_run_names_and_overwrites_no_log():
    Path("planted.py").write_text("open('imported', 'w')")
    names = {"env": "planted:A-v0", "algo": "planted:A", "encoder": "planted:B", "gym_packages": ["planted"]}
    write_seeds("a", [1, 2], **names)
    process = command("report", "--json")
    assert json.loads(process.stdout)["rows"][0]["mean"] == statistics.fmean([1, 2]) and not Path("imported").exists()
    for words in (["absent"], ["--episodes-csv", "logs/a_0/events.jsonl"], ["-o", "x", "--episodes-csv", "x"]):
        with pytest.raises(UsageError):
            call(report, *words)
