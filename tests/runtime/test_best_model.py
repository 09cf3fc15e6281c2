"""The choice of best.pt, on stand-in models whose true scores are known."""

import dataclasses
import random
import statistics
from pathlib import Path

import pytest

from a3c.runs import checkpoint
from a3c.runs.checkpoint import Checkpoint
from a3c.runtime.best_model import BestModel, Starts, Use
from tests.helpers import built

EPISODES = 10


class Contest:
    """A model's return is its skill, plus the luck of its start, plus luck of its own with that start."""

    def __init__(self, skills, seed=0, noise=1.0):
        settings, _, spaces, _ = built("CartPole-v1", eval_episodes=EPISODES, net_arch=1)
        self.models = [Checkpoint(settings, spaces, {}, {}, steps) for steps in range(1, len(skills) + 1)]
        self.skills, self.seed, self.noise, self.played = skills, seed, noise, []
        self.best = BestModel(Path(f"best{seed}.pt"), self.play, print)

    def play(self, model, starts):
        self.played.append((model.steps, tuple(starts)))
        of_start, own = (random.Random(str((self.seed, starts.steps, starts.use, who))) for who in (None, model.steps))
        skill = self.skills[model.steps - 1]
        return [skill + of_start.gauss(0, 3) + own.gauss(0, self.noise) for _ in range(starts.episodes)]

    def run(self, finish=True):
        *earlier, last = self.models
        for model in earlier:
            self.best.challenge(model, self.play(model, Starts.of(model, Use.EVALUATION)))
        if finish:
            self.best.meet_last(last, self.play(last, Starts.of(last, Use.FINAL_SCORE)))
        assert self.best.save(None)
        return checkpoint.load(Path(f"best{self.seed}.pt"))


def test_among_equals_the_best_score_is_not_the_luckiest_and_the_last_weights_win():
    kept = [Contest([0] * 30, seed, noise=3).run() for seed in range(100)]
    assert abs(statistics.fmean(each.score for each in kept)) < 0.4  # the highest of 30 means would be near 2
    assert sum(each.steps == 30 for each in kept) >= 85


@pytest.mark.parametrize("seed", range(10))
def test_a_model_from_before_a_collapse_stays_and_is_scored_afresh(seed):
    contest = Contest([0, 5, 9, 2, 1], seed)
    best = contest.run()
    assert best.steps == 3
    assert contest.played.count((3, tuple(best.scoring["starts"]))) == 1 and contest.played[-1][0] == 3
    assert best.score == statistics.fmean(contest.play(best, Starts(*best.scoring["starts"])))


def test_a_record_that_does_not_hold_on_fresh_episodes_does_not_stand():
    contest = Contest([5, 0], noise=0)
    assert contest.best.challenge(contest.models[0], [5] * EPISODES)
    assert not contest.best.challenge(contest.models[1], [50] * EPISODES)


def test_a_file_with_no_scoring_is_scored_before_it_is_challenged():
    contest = Contest([1, 3, 0], noise=0)
    checkpoint.save(dataclasses.replace(contest.models[0], score=1000.0), Path("best0.pt"))
    contest.best = BestModel(Path("best0.pt"), contest.play, print)
    best = contest.run(finish=False)
    assert best.steps == 2 and best.score < 10
