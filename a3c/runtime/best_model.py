"""Choosing best.pt so that luck does not: the highest of many noisy means is mostly the luckiest.

Every evaluation plays the same starts. A record there must hold on the starts that scored the best model, which are
fresh to the challenger. The winner is then scored on new ones, so no score is from the episodes that chose its model.
While the run goes on, those two sets are each half as large as an evaluation, so a record costs one evaluation more.
"""

from __future__ import annotations

import contextlib
import dataclasses
import enum
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean, stdev
from typing import NamedTuple

from a3c.errors import UsageError
from a3c.runs import checkpoint as checkpoints
from a3c.runs.checkpoint import Checkpoint

CLEAR_ERRORS = 2  # standard errors by which the best model must lead the last weights, to stay


class Use(enum.IntEnum):
    EVALUATION = 0
    SCORING_A_RECORD = 1
    SCORING_AGAIN = 2
    REPEATING_A_LEAD = 3
    FINAL_SCORE = 4


class Starts(NamedTuple):
    """Names one set of episodes."""

    steps: int
    use: int
    episodes: int

    @classmethod
    def of(cls, model: Checkpoint, use: Use) -> Starts:
        """Those of an evaluation are always the same. Any others belong to this model's step, and to this use."""
        episodes = model.settings.eval_episodes
        is_half = use in (Use.SCORING_A_RECORD, Use.SCORING_AGAIN)
        return cls(
            0 if use is Use.EVALUATION else model.steps, int(use), math.ceil(episodes / 2) if is_half else episodes
        )


@dataclasses.dataclass
class _Best:
    model: Checkpoint
    starts: Starts  # on which it was scored
    returns: list[float]  # on those
    usual_returns: list[float]  # on the starts of an evaluation. They are empty until they are needed.


def is_clearly_higher(returns: Sequence[float], others: Sequence[float]) -> bool:
    """The two lists are of the same starts, in the same order."""
    differences = [one - other for one, other in zip(returns, others, strict=True)]
    error = stdev(differences) / math.sqrt(len(differences)) if len(differences) > 1 else 0.0
    return fmean(differences) > CLEAR_ERRORS * error


class BestModel:
    """The file, not a message, is the truth: a test process may have died between saving and reporting.

    Args:
        path: That of best.pt.
        play: Gives the returns of a model on a set of starts. It may raise, which leaves the best model as it was.
        warn: Shows the user a line.
    """

    def __init__(
        self, path: Path, play: Callable[[Checkpoint, Starts], list[float]], warn: Callable[[str], None]
    ) -> None:
        self._path = path
        self._play = play
        self._warn = warn
        self._best: _Best | None = None
        self._unscored: Checkpoint | None = None  # a file that does not say what a challenger must beat
        self._is_unsaved = False
        with contextlib.suppress(UsageError):
            saved = checkpoints.load(path)
            if scoring := saved.scoring:
                self._best = _Best(saved, Starts(*scoring["starts"]), scoring["returns"], scoring["usual_returns"])
            else:
                self._unscored = saved

    @property
    def score(self) -> float | None:
        return fmean(self._best.returns) if self._best else None

    def challenge(self, model: Checkpoint, usual_returns: list[float]) -> bool:
        """Whether `model`, which had these returns in an evaluation, is the best from now on."""
        if best := self._holder(model):
            if len(best.usual_returns) != len(usual_returns):
                best.usual_returns = self._play(best.model, Starts.of(model, Use.EVALUATION))
            if sum(usual_returns) <= sum(best.usual_returns) or sum(self._play(model, best.starts)) < sum(best.returns):
                return False
        self._crown(model, Starts.of(model, Use.SCORING_A_RECORD), usual_returns)
        return True

    def meet_last(self, last: Checkpoint, final_returns: list[float]) -> bool:
        """Whether the last weights are the best. The winner is scored on the starts of their final score."""
        starts = Starts.of(last, Use.FINAL_SCORE)
        best = self._holder(last)
        if best and self._stays(best, last):
            self._crown(best.model, starts, best.usual_returns)
            return False
        self._crown(last, starts, [], final_returns)
        return True

    def _stays(self, best: _Best, last: Checkpoint) -> bool:
        """The last weights have learned the most, so an earlier model needs a clear lead, which it then repeats."""
        if not is_clearly_higher(best.returns, self._play(last, best.starts)):
            return False
        again = Starts.of(last, Use.REPEATING_A_LEAD)
        return sum(self._play(best.model, again)) > sum(self._play(last, again))

    def _holder(self, rival: Checkpoint) -> _Best | None:
        if self._unscored and not self._best:
            self._crown(self._unscored, Starts.of(rival, Use.SCORING_AGAIN), [])
        return self._best

    def _crown(
        self, model: Checkpoint, starts: Starts, usual_returns: list[float], returns: Sequence[float] = ()
    ) -> None:
        self._best = _Best(model, starts, list(returns) or self._play(model, starts), usual_returns)
        self._is_unsaved = True

    def save(self, level: float | None) -> bool:
        """Whether the file is up to date. One that cannot be written is tried again after the next evaluation."""
        best = self._best
        if best and self._is_unsaved and best.model.is_finite():
            score = fmean(best.returns)
            if level is None or max(score, fmean(best.usual_returns or [score])) >= level or self._path.exists():
                scoring = {"starts": list(best.starts), "returns": best.returns, "usual_returns": best.usual_returns}
                try:
                    checkpoints.save(
                        dataclasses.replace(best.model, score=score, best_score=score, scoring=scoring), self._path
                    )
                    self._is_unsaved = False
                except OSError as error:
                    self._warn(f"Cannot save {self._path}: {error.strerror}.")
        return not self._is_unsaved
