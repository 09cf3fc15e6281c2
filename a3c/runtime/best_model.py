"""Choosing best.pt so that luck does not: the highest of many noisy means is mostly the luckiest.

Every evaluation plays the same starts. A record there must hold on the starts that scored the best model, which are
fresh to the challenger. The winner is then scored on new ones, so no score is from the episodes that chose its model.
"""

from __future__ import annotations

import contextlib
import dataclasses
import enum
import math
import statistics
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from a3c.errors import UsageError
from a3c.runs import checkpoint as checkpoints
from a3c.runs.checkpoint import Checkpoint

Starts = Sequence[int]  # names one set of episodes
USUAL: Starts = (0, 0)
CLEAR_ERRORS = 2  # standard errors by which the best model must beat the last weights, to stay


class Use(enum.IntEnum):
    SCORING_A_RECORD = 1
    SCORING_AGAIN = 2
    REPEATING_A_LEAD = 3
    FINAL_SCORE = 4


def fresh_starts(model: Checkpoint, use: Use) -> Starts:
    """A set that no other step of the run has, and no other use at this model's step."""
    return model.steps, int(use)


def is_clearly_higher(returns: Sequence[float], others: Sequence[float]) -> bool:
    """The two lists are of the same starts, in the same order."""
    differences = [one - other for one, other in zip(returns, others, strict=True)]
    error = statistics.stdev(differences) / math.sqrt(len(differences)) if len(differences) > 1 else 0.0
    return statistics.fmean(differences) > CLEAR_ERRORS * error


class BestModel:
    """The file, not a message, is the truth: a test process may have died between saving and reporting.

    Args:
        path: That of best.pt.
        play: Returns the returns of a model on a set of starts. It may raise, which leaves the best model as it was.
        warn: Shows the user a line.
    """

    def __init__(
        self, path: Path, play: Callable[[Checkpoint, Starts], list[float]], warn: Callable[[str], None]
    ) -> None:
        self._path = path
        self._play = play
        self._warn = warn
        self._best: Checkpoint | None = None
        with contextlib.suppress(UsageError):
            self._best = checkpoints.load(path)
        self._is_unsaved = False

    @property
    def score(self) -> float | None:
        return self._best.score if self._best else None

    def challenge(self, model: Checkpoint, usual_mean: float) -> bool:
        """Whether `model`, which has this mean on the usual starts, is the best from now on."""
        if best := self._with_scoring(model):
            scoring = best.scoring or {}
            if scoring["usual_mean"] is None:
                scoring["usual_mean"] = statistics.fmean(self._play(best, USUAL))
            if usual_mean <= scoring["usual_mean"]:
                return False
            if statistics.fmean(self._play(model, scoring["starts"])) < statistics.fmean(scoring["returns"]):
                return False
        self._crown(model, usual_mean, fresh_starts(model, Use.SCORING_A_RECORD))
        return True

    def meet_last(self, last: Checkpoint, starts: Starts, returns: list[float]) -> bool:
        """Whether the last weights are the best. The winner is scored on the starts on which they had these returns."""
        best = self._with_scoring(last)
        if best and best.scoring and self._stays(best, best.scoring, last):
            self._crown(best, best.scoring["usual_mean"], starts)
            return False
        self._crown(last, None, starts, returns)
        return True

    def _stays(self, best: Checkpoint, scoring: dict[str, Any], last: Checkpoint) -> bool:
        """The last weights have learned the most, so an earlier model needs a clear lead, which it then repeats."""
        if not is_clearly_higher(scoring["returns"], self._play(last, scoring["starts"])):
            return False
        again = fresh_starts(last, Use.REPEATING_A_LEAD)
        return sum(self._play(best, again)) > sum(self._play(last, again))

    def _with_scoring(self, rival: Checkpoint) -> Checkpoint | None:
        """The best model. It is scored first if its file has no scoring for the rival's number of episodes."""
        best = self._best
        if best and (best.scoring is None or len(best.scoring["returns"]) != rival.settings.eval_episodes):
            self._crown(best, None, fresh_starts(rival, Use.SCORING_AGAIN))
        return self._best

    def _crown(
        self, model: Checkpoint, usual_mean: float | None, starts: Starts, returns: list[float] | None = None
    ) -> None:
        returns = returns or self._play(model, starts)
        score = statistics.fmean(returns)
        scoring = {"usual_mean": usual_mean, "starts": list(starts), "returns": returns}
        self._best = dataclasses.replace(model, score=score, best_score=score, scoring=scoring)
        self._is_unsaved = True

    def save(self, level: float | None) -> bool:
        """Whether the file is up to date. One that cannot be written is tried again after the next evaluation."""
        best = self._best
        if best and self._is_unsaved and best.is_finite():
            means = [mean for mean in (best.score, best.highest_mean) if mean is not None]
            if level is None or max(means) >= level or self._path.exists():
                try:
                    checkpoints.save(best, self._path)
                    self._is_unsaved = False
                except OSError as error:
                    self._warn(f"Cannot save {self._path}: {error.strerror}.")
        return not self._is_unsaved
