"""A worker: pull the weights, collect a rollout, update, report."""

from __future__ import annotations

import collections
import math
import time

from a3c.algos import ALGORITHMS
from a3c.algos.contracts import NotFinite
from a3c.envs.batch import EnvBatch
from a3c.envs.recipe import Recipe
from a3c.nets.policy import Policy
from a3c.runtime.board import Board, Phase
from a3c.runtime.collector import Collector
from a3c.runtime.job import Job, Send, seeded
from a3c.runtime.optimizers import scheduled_rate
from a3c.runtime.store import Store

REPORT_SECONDS = 0.5
TURN_SECONDS = 0.25  # the least that a worker keeps a core for, so that handing it over costs little
GAMES_PER_REPORT = 100


class Worker:
    def __init__(self, job: Job, recipe: Recipe, row: int, seed: int, send: Send) -> None:
        self._job, self._settings, self._row, self._send = job, job.settings, row, send
        self._board = Board(job.board_cells)
        policy = Policy(job.settings, job.spaces)
        self._store = Store(job.model, policy, job.settings)
        self._algorithm = ALGORITHMS[job.settings.algo](job.settings, policy)
        rng, seeds = seeded(seed, job.settings.envs_per_worker)
        self.envs = EnvBatch(recipe, job.spaces, seeds, beat=self._beat)
        self._collector = Collector(self.envs, policy, job.settings, rng, self._beat)
        self._metrics: list[dict[str, float]] = []
        self._skipped: collections.Counter[str] = collections.Counter()
        self._reported = time.monotonic()

    def _beat(self) -> None:
        self._board.beat(self._row)

    def has_work(self) -> bool:
        return self._board.phase <= Phase.TRAINING and self._board.progress(self._settings) < 1

    def train_once(self) -> None:
        settings, store = self._settings, self._store
        store.rate = scheduled_rate(settings, self._board.progress(settings))
        store.pull()
        try:
            rollout = self._collector.collect(store)
            metrics = self._algorithm.update(rollout, store)
            if settings.normalize_observations:
                store.observe_inputs(rollout.observations)
            self._metrics.append(metrics)
        except NotFinite as fault:
            self._skipped[fault.args[0]] += 1
        self._board.add_steps(self._row, settings.num_steps * settings.envs_per_worker)
        if time.monotonic() - self._reported > REPORT_SECONDS:
            self.report()

    def report(self) -> None:
        updates, games = self._metrics, self._collector.games[-GAMES_PER_REPORT:]
        means = {name: sum(each[name] for each in updates) / len(updates) for name in (updates or [{}])[0]}
        games = [game for game in games if math.isfinite(game.score)]
        self._send(
            {"kind": "report", "updates": len(updates), "metrics": means, "skipped": self._skipped, "games": games}
        )
        self._metrics, self._skipped, self._collector.games = [], collections.Counter(), []
        self._reported = time.monotonic()

    def _wait_for_turn(self) -> None:
        """Workers that share a core take turns. Interleaved, each would learn from weights many updates old."""
        self._board.join_queue(self._row)
        while self.has_work() and (ahead := self._board.ahead_of(self._row)) >= self._job.cores:
            self._beat()
            time.sleep(0.003 if ahead == self._job.cores else 0.03)

    def run(self) -> None:
        while self._board.phase == Phase.STARTING:
            self._beat()
            time.sleep(0.02)
        take_turns = self._settings.take_turns and self._job.workers > self._job.cores
        turn_ends = 0.0
        while self.has_work():
            if take_turns and time.monotonic() > turn_ends:
                self._wait_for_turn()
                turn_ends = time.monotonic() + TURN_SECONDS
            else:
                self.train_once()
        self.report()
