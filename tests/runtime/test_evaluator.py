import dataclasses
import signal
from pathlib import Path

import pytest
import torch

from a3c.optim.shared_model import SharedModel
from a3c.runs import checkpoint
from a3c.runtime.counters import SharedCounters
from a3c.runtime.evaluator import Evaluator
from a3c.runtime.job import Job
from tests.helpers import Running, built, events, train, train_briefly


def test_the_copy_that_was_scored_is_the_one_saved():
    settings, factory, spaces, policy = built("CartPole-v1", eval_episodes=19)
    model, messages = SharedModel.of(policy, settings), []
    scored = {name: tensor.clone() for name, tensor in model.named()[0].items()}
    job = Job(settings, spaces, model, SharedCounters.cells(1, 77, 0), Path("best.pt"), "", 0, 1)
    Evaluator(job, factory, 1, 0, messages.append).evaluate(lambda: model.weights.add_(1) is not None)
    saved = checkpoint.load(Path("best.pt"))
    torch.testing.assert_close(saved.weights, scored)
    assert (saved.steps, saved.score, len(messages[0]["returns"])) == (77, messages[0]["best_score"], 19)


def test_evaluations_play_the_same_starts_and_the_final_score_is_from_others():
    result = train_briefly("Faulty-v0", steps=160, eval_freq=16, eval_episodes=5, env_kwargs={"delay": 0})
    *usual, final = events(result.run, "eval")  # no action changes this toy's returns, and they are negative
    assert [event["steps"] for event in (*usual, final)] == list(range(16, 161, 16))
    assert len({tuple(event["returns"]) for event in usual}) == 1 and len(set(usual[0]["returns"])) == 5
    assert set(final["returns"]).isdisjoint(usual[0]["returns"])
    assert [event["saved"] for event in usual] == [True] + [False] * 8 and usual[0]["best_score"] != usual[0]["mean"]
    assert checkpoint.load(result.best).steps == 160 and result.best_score == result.final_score == final["mean"]


def test_nothing_below_the_level_is_saved():
    result = train_briefly(save_score_level=400)
    assert result.best is None and result.best_score < 400 and result.last.exists()


def test_a_target_ends_the_run():
    assert train_briefly(steps="1M", target_score=5).steps < 1000


@pytest.mark.slow
def test_a_game_that_cannot_end_is_capped():
    result = train_briefly("Endless-v0", eval_episodes=1)
    assert events(result.run, "eval")[-1]["lengths"] == [10_000]


@pytest.fixture
def never_fires():
    """A Breakout policy that only ever moves right, so no ball comes."""
    result = train("Breakout-v5", steps=1, envs_per_worker=1, eval_episodes=1, max_episode_length=5)
    saved = checkpoint.load(result.last)
    saved.weights["actor.bias"][2] = 100
    checkpoint.save(dataclasses.replace(saved, optimizer=None), Path("stuck.pt"))
    return Path("stuck.pt")


@pytest.mark.slow
def test_a_policy_that_never_fires_is_cut_short(never_fires, capsys):
    result = train(load=never_fires, steps=1, envs_per_worker=1, eval_episodes=2, max_episode_length=300)
    evaluation = events(result.run, "eval")[-1]
    assert (evaluation["lengths"], evaluation["truncated"], evaluation["mean"]) == ([300, 300], [True, True], 0)
    assert "2 truncated" in capsys.readouterr().err


@pytest.mark.slow
def test_an_endless_evaluation_yields_to_a_stop(never_fires):
    words = ["--load", never_fires, "--run", "r", "-n", 1, "--envs-per-worker", 1, "--workers", 1, "--eval-episodes", 1]
    with Running(*words, "--env-kwargs", "max_num_frames_per_episode:1000000000", fresh=False) as run:
        run.first("progress")
        run.process.send_signal(signal.SIGTERM)
        assert run.wait() == 143 and not run.events("eval")
