"""The test process: copies the weights, plays whole episodes, and keeps that copy if it is the best so far."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from a3c import algos
from a3c.envs import masks
from a3c.envs.batch import Episode, mean_agent_scores
from a3c.envs.batches import Batch, batch_class
from a3c.envs.episode_info import mean_info
from a3c.envs.factory import EnvFactory
from a3c.optim.shared_model import copied
from a3c.rollouts.episodes import play_episodes
from a3c.rollouts.evaluation_schedule import EvaluationSchedule, steps_before_first_evaluation
from a3c.rollouts.seeding import seeded
from a3c.runs.checkpoint import Checkpoint
from a3c.runtime.best_model import BestModel, Starts, Use
from a3c.runtime.counters import Phase, SharedCounters
from a3c.runtime.job import Job, Send

MIN_PAUSE = 1.0  # seconds of training between evaluations
MAX_ENVS = 8


class _Abandoned(Exception):
    """A set of episodes was cut short, or does not count."""


class Evaluator:
    def __init__(self, job: Job, factory: EnvFactory, rank: int, seed: int, send: Send) -> None:
        self._job = job
        self._settings = job.settings
        self._rank = rank
        self._send = send
        self._counters = SharedCounters(job.counter_cells)
        self._policy = algos.create_policy(job.settings, job.spaces).eval()
        self._factory = factory.for_scoring(is_game=bool(job.spaces.agents))
        at_once = min(job.settings.envs_per_worker, math.inf if self._factory.is_batched else MAX_ENVS)
        waves = math.ceil(job.settings.eval_episodes / at_once)
        _, self._seeds = seeded(seed, math.ceil(job.settings.eval_episodes / waves))
        self._envs: Batch | None = None  # built for the first evaluation, so that the workers start sooner
        self._best = BestModel(job.best_path, self._returns, self._warn) if job.best_path else None
        # Of the evaluation that is under way:
        self._go_on: Callable[[], bool] = lambda: True
        self._steps_played = 0

    def run(self) -> None:
        """The schedule counts the CPU time that the workers really get: on a busy machine, less than they ask."""
        counters = self._counters
        schedule = EvaluationSchedule(steps_before_first_evaluation(self._factory))
        due_steps = self.next_due(counters.steps)
        due_seconds = counters.seconds + MIN_PAUSE
        while counters.phase < Phase.SCORING:
            self._heartbeat()
            steps = counters.steps
            work = counters.cpu_seconds
            timely = self._settings.eval_freq or (counters.seconds >= due_seconds and schedule.is_due(steps, work))
            if counters.phase != Phase.TRAINING or steps < due_steps or not timely:
                time.sleep(0.05)
                continue
            due_steps = self.next_due(steps)
            due_seconds = counters.seconds + MIN_PAUSE
            self._warm_envs()
            began = time.process_time()
            self.evaluate(lambda: counters.phase == Phase.TRAINING)
            schedule.record(steps, work, time.process_time() - began)
        self.evaluate(lambda: counters.phase == Phase.SCORING)

    def next_due(self, steps: int) -> int:
        """With `eval_freq`, the first multiple of it after `steps`."""
        every = self._settings.eval_freq or 1
        return (steps // every + 1) * every

    def evaluate(self, go_on: Callable[[], bool]) -> int:
        """Score the present weights, unless `go_on` turns false. Returns the steps played, for the best model too."""
        job = self._job
        self._go_on = go_on
        self._steps_played = 0
        is_final = self._counters.phase == Phase.SCORING
        steps, seconds = self._counters.steps, self._counters.seconds
        weights, running_statistics = map(copied, job.model.named()[:2])
        model = Checkpoint(
            job.settings,
            job.spaces,
            weights,
            running_statistics,
            steps,
            seconds,
            run_id=job.run_id,
            provenance=job.provenance,
        )
        try:
            episodes = self._play(model, Starts.of(model, Use.FINAL_SCORE if is_final else Use.EVALUATION))
        except _Abandoned:
            return self._steps_played
        returns = [episode.score for episode in episodes]
        mean = statistics.fmean(returns)
        result: dict[str, Any] = {"kind": "eval", "steps": steps, "mean": mean, "returns": returns}
        result |= {"lengths": [each.length for each in episodes], "truncated": [each.truncated for each in episodes]}
        if info := mean_info(episode.info for episode in episodes):
            result["info"] = info
        is_saved = self._keep_if_best(dataclasses.replace(model, highest_mean=mean), returns, is_final)
        result |= {"saved": is_saved, "best_score": self._best and self._best.score, "final": is_final}
        self._send(result | mean_agent_scores(episodes))
        return self._steps_played

    def _keep_if_best(self, model: Checkpoint, returns: list[float], is_final: bool) -> bool:
        """Whether this model, which had these returns, is now in best.pt."""
        if self._best is None:
            return False
        is_best = False
        with contextlib.suppress(_Abandoned):
            is_best = self._best.meet_last(model, returns) if is_final else self._best.challenge(model, returns)
        return self._best.save(self._settings.save_score_level) and is_best

    def _returns(self, model: Checkpoint, starts: Starts) -> list[float]:
        return [episode.score for episode in self._play(model, starts)]

    def _warm_envs(self) -> Batch:
        """They have taken a step, so that what the first one costs, such as compiling, slows no evaluation."""
        if self._envs is None:
            job = self._job
            self._envs = batch_class(self._factory)(
                self._factory,
                job.spaces,
                self._seeds,
                first_index=job.workers * job.settings.envs_per_worker,
                heartbeat=self._heartbeat,
                warn=self._warn,
                capped=True,
            )
            if not self._factory.kind.is_ours:
                action = masks.random_actions(self._envs.observations([0]), job.spaces, np.random.default_rng(0))
                self._envs.step(action, [0])
        return self._envs

    def _play(self, model: Checkpoint, starts: Starts) -> list[Episode]:
        """The episodes of a set of starts, in the order of their seeds. Raises _Abandoned."""
        settings = self._settings
        envs = self._warm_envs()
        rng = np.random.default_rng([settings.seed or 0, starts.steps, starts.use])
        first_seed = int(rng.integers(2**30))  # they count up from it, so that a game's agents take turns
        seeds = range(first_seed, first_seed + starts.episodes)
        envs.restart(() if self._factory.kind.loads_slowly else seeds)
        self._policy.load_state_dict(model.weights | model.statistics, strict=False)
        episodes: list[Episode] = []
        for finished in play_episodes(self._policy, envs, starts.episodes, settings.eval_temperature, rng):
            episodes += finished
            self._heartbeat()
            if not self._go_on():
                raise _Abandoned
        self._steps_played += sum(episode.length for episode in episodes)
        if not all(math.isfinite(episode.score) for episode in episodes):
            self._warn("An evaluation met a NaN or infinite reward, and does not count.")
            raise _Abandoned
        return sorted(episodes, key=lambda episode: episode.number)

    def _warn(self, text: str) -> None:
        self._send({"kind": "warning", "text": text})

    def _heartbeat(self) -> None:
        self._counters.heartbeat(self._rank)
        if self._job.on_heartbeat:
            self._job.on_heartbeat()

    def close(self) -> None:
        if self._envs is not None:
            self._envs.close()
