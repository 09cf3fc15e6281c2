"""The model that a command takes is the right one, and its score is honest."""

import json
import re
import statistics
from pathlib import Path

import pytest
import torch

from a3c.models.catalogue import shipped_agents
from a3c.runs import checkpoint
from tests.cases.helpers import POLE, TINY, refusal, train
from tests.helpers import command, events, summary

pytestmark = pytest.mark.slow


def test_no_printed_score_is_a_lucky_one():
    words = ["--env", "tests.toys:Lottery-v0", "-n", 1600, "--eval-freq", 8, *TINY, "--eval-episodes", 4, "--run", "r"]
    process = command("main", *words, "--seed", 1, "--json")
    means = [event["mean"] for event in events("r", "eval")]
    printed = [float(score) for score in re.findall(r"It scores (\S+) on", process.stderr)]
    assert max(means) > 1 and printed and {round(mean, 2) for mean in means[:-1] if mean > 1}.isdisjoint(printed)
    result = summary(process)
    assert result["best_score"] == checkpoint.load(Path(result["best"])).score < max(means)


def test_play_takes_the_model_from_before_a_collapse():
    first = train("--env", "tests.toys:Detour-v0", "--workers", 0, "-n", 8000, "--run", "r", "--seed", 1)
    assert first["final_score"] == 1
    saved = checkpoint.load(Path(first["last"]))
    saved.weights["actor.weight"].neg_()
    checkpoint.save(saved, Path(first["last"]))
    second = train("--resume", "r", "-n", 8500, "--lr", 1e-9)
    assert (second["best_score"], second["final_score"]) == (1, 0)
    assert summary(command("play", "r", "--json"))["mean"] == 1


def test_a_shipped_agent_has_the_steps_and_the_score_of_its_record():
    for path in shipped_agents().values():
        record, saved = json.loads(path.with_suffix(".json").read_text()), checkpoint.load(path)
        assert record["steps_of_weights"] == saved.steps, path
        assert record["mean"] == pytest.approx(statistics.fmean(record["returns"]), abs=0.01)
    listed = command("zoo", "--env", "SpaceInvaders-v5").stderr
    assert f"{checkpoint.load(shipped_agents()['SpaceInvaders-v5']).steps:,}" in listed


@pytest.mark.parametrize("lengths", [(10, 200), (200, 10)])
def test_scores_of_unlike_episodes_do_not_compete(lengths):
    first = train("--env", "Pendulum-v1", "-n", 64, *TINY, "--run", "r", "--max-episode-length", lengths[0])
    old = Path(first["best"]).read_bytes()
    second = train("--resume", "r", "-n", 128, "--max-episode-length", lengths[1])
    assert second["best_score"] == second["final_score"] and checkpoint.load(Path(second["best"])).steps == 128
    assert Path("modeldata/r/best_until_64.pt").read_bytes() == old


def test_logits_are_not_taken_for_q_values():
    words = ["--load", "CartPole-v1", "--algo", "dqn", "--workers", 0, "-n", 64, "--eval-episodes", 1, "--json"]
    process = command("main", *words, "--learning-starts", 1000)
    assert "whose heads mean other things" in process.stderr and "start afresh: actor, critic" in process.stderr
    before, after = (
        checkpoint.load(Path(path)) for path in (shipped_agents()["CartPole-v1"], summary(process)["last"])
    )
    kept = {name for name in before.weights if torch.equal(before.weights[name], after.weights[name])}
    assert kept == {name for name in before.weights if name.startswith("encoders")}


@pytest.mark.parametrize(("encoder", "attribute"), [("Projected", "projection"), ("Listed", "more[0].")])
def test_an_encoder_that_would_differ_between_processes_is_refused(encoder, attribute):
    assert f"The encoder's {attribute}" in refusal("main", *POLE, "--encoder", f"tests.own_parts:{encoder}")


def test_weight_decay_spares_a_frozen_layer():
    result = train(*POLE, "--encoder", "tests.own_parts:Frozen", "--weight-decay", 0.1)
    assert checkpoint.load(Path(result["last"])).weights["encoders.user_module.frozen.weight"].eq(0.25).all()
