"""A worker: pull the shared weights, play a rollout, apply its gradient to the shared weights, and repeat."""

from __future__ import annotations

import collections
import contextlib
import functools
import math
import statistics
import time
from collections.abc import Iterator

import torch

from a3c import algos
from a3c.algos import diagnostics
from a3c.algos.base import Algorithm, Metrics
from a3c.config.algorithms import Mode
from a3c.config.arguments import restored
from a3c.envs.batch import EnvBatch
from a3c.envs.batches import batch_class
from a3c.envs.factory import EnvFactory, Task
from a3c.errors import BadEnvironment, NotFinite
from a3c.nets import devices
from a3c.optim import schedules
from a3c.rollouts.collector import Collector
from a3c.rollouts.held_actions import HeldActions
from a3c.rollouts.multi_agent_collector import MultiAgentCollector, games_per_worker
from a3c.rollouts.rollout import Rollout
from a3c.rollouts.seeding import seeded
from a3c.runtime.counters import Phase, SharedCounters
from a3c.runtime.job import Job, Send
from a3c.runtime.store import SharedStore
from a3c.system.child_process import Stopped

HEARTBEAT_SECONDS = 0.02
REPORT_SECONDS = 0.5
TURN_SECONDS = 0.25  # the least that a worker keeps a core for, so that handing it over costs little
PROGRESS_STEP = 0.01  # of the budget, between calls of the environments' `set_progress`
KL_STEPS = 8192  # between measurements of the KL divergence, each of which costs a forward pass


class Worker:
    def __init__(self, job: Job, factory: EnvFactory, rank: int, seed: int, send: Send) -> None:
        settings = job.settings
        self._job = job
        self._settings = settings
        self._rank = rank
        self._send = send
        self._heartbeat_at = 0.0
        self._counters = SharedCounters(job.counter_cells)
        self._policy = algos.create_policy(settings, job.spaces, training=True).to(devices.of_worker(settings, rank))
        self._store = SharedStore(job.model, self._policy, settings, self._counters, rank)

        is_multi_agent = bool(job.spaces.agents)
        rng, seeds = seeded(
            seed, games_per_worker(settings, job.spaces) if is_multi_agent else settings.envs_per_worker
        )
        # Where environments are slow to load, a worker starts with one, and doubles them after each update.
        is_asynchronous = settings.traits.mode is Mode.ASYNCHRONOUS and (settings.workers or settings.simulate_cores)
        loaded = 1 if is_asynchronous and factory.kind.loads_slowly else len(seeds)
        self._unloaded_seeds = seeds[loaded:]
        self._has_played = False
        self._steps_since_kl = KL_STEPS
        self._reward_gap = schedules.RewardGap()
        self._told_progress = min(1.0, self._counters.progress(settings))
        self.envs = batch_class(factory)(
            factory,
            job.spaces,
            seeds[:loaded],
            first_index=rank * settings.envs_per_worker,
            heartbeat=self._heartbeat,
            warn=lambda text: send({"kind": "warning", "text": text}),
            capped=settings.cap_episodes and not is_multi_agent,  # a multi-agent game caps itself
            keep_final=settings.traits.off_policy,
            progress=self._told_progress,
        )
        if len(self.envs) != loaded:
            raise BadEnvironment(f"The vector environment was asked for {loaded} rows, and has {len(self.envs)}.")
        self._collector: Collector
        if is_multi_agent and isinstance(self.envs, EnvBatch):
            self._collector = MultiAgentCollector(self.envs, self._policy, settings, rng, self._heartbeat)
        else:
            envs = HeldActions(self.envs, settings.action_repeat) if settings.action_repeat > 1 else self.envs
            self._collector = Collector(envs, self._policy, settings, rng, self._heartbeat)

        # Since the last report:
        self._metrics: list[Metrics] = []
        self._skipped: collections.Counter[str] = collections.Counter()
        self._steps = 0
        self._reported_at = -math.inf
        self._turn_ends = 0.0

    def run(self) -> None:
        with contextlib.suppress(Stopped):
            while self._counters.phase == Phase.STARTING:
                self._heartbeat()
                time.sleep(0.02)
            while self.has_work():
                if self._job.takes_turns and time.monotonic() > self._turn_ends:
                    self._wait_for_turn()
                    continue
                with self.bookkeeping():
                    self.train_once()
        self.report()

    def train_once(self) -> None:
        rollout = self._collect()
        self._learn(rollout)

    def _collect(self) -> Rollout:
        settings = self._settings
        envs = self._load_more_envs()
        self._store.gradient_scale = envs / settings.envs_per_worker  # each step counts as it would in a full batch
        self._store.progress = self._counters.progress(settings)
        if self._store.progress >= self._told_progress + PROGRESS_STEP:
            self._told_progress = min(1.0, self._store.progress)
            self.envs.set_progress(self._told_progress)
        self._store.gamma = schedules.gamma_at(
            settings, self._store.progress, self._counters.steps, self._reward_gap.mean
        )
        self._pull()
        steps = settings.num_steps * envs
        try:
            with contextlib.nullcontext() if settings.traits.learns_from_acting else torch.no_grad():
                rollout = self._collector.collect(self._store)
            steps += self._collector.extra_steps
            self._reward_gap.add(rollout.rewards, steps)
            return rollout
        except Stopped:
            steps = 0  # nothing is learned from a part of a rollout
            raise
        finally:
            self._steps += steps
            self._counters.add(self._rank, steps=steps)

    def _pull(self) -> None:
        self._store.pull()

    def _learn(self, rollout: Rollout) -> None:
        self._store.gradient_ages.clear()
        metrics = self._algorithm.update(rollout, self._store)
        self._steps_since_kl += rollout.done.size
        if self._steps_since_kl >= KL_STEPS and self._settings.traits.mode is not Mode.REPLAY:
            self._steps_since_kl = 0
            self._store.pull()
            metrics["kl"] = diagnostics.kl_since(rollout, self._policy, self._settings)
        if self._counters.steps <= (self._settings.normalize_until or math.inf):
            for input_statistics, batch in self._policy.input_batches(rollout.observations):
                self._store.update_statistics(input_statistics, batch)
        if self._settings.traits.mode is Mode.ASYNCHRONOUS and self._store.gradient_ages:
            metrics["gradient_age"] = statistics.fmean(self._store.gradient_ages)
        self._metrics.append(metrics)

    @functools.cached_property
    def _algorithm(self) -> Algorithm:
        """Built at the first update: only a worker that learns needs one, and its policy has been pulled by then."""
        settings = self._settings
        task = Task(self._job.spaces, self.envs.envs[0])
        arguments = restored(settings.algo_kwargs)
        return algos.algorithm_class(settings.algo)(settings, self._policy, task, **arguments)

    def _load_more_envs(self) -> int:
        """Returns the width of the next rollout."""
        if self._unloaded_seeds and self._has_played:
            count = len(self.envs)
            self._collector.add_envs(self._unloaded_seeds[:count])
            del self._unloaded_seeds[:count]
        self._has_played = True
        return self._settings.envs_per_worker - len(self._unloaded_seeds)

    def has_work(self) -> bool:
        return self._counters.phase <= Phase.TRAINING and self._counters.progress(self._settings) < 1

    def _wait_for_turn(self) -> None:
        """Workers that share a core take turns. Interleaved, each would learn from weights many updates old."""
        self._counters.join_queue(self._rank)
        while self.has_work() and (ahead := self._counters.ahead_of(self._rank)) >= self._job.cores:
            self._heartbeat()
            time.sleep(0.003 if ahead == self._job.cores else 0.03)
        self._turn_ends = time.monotonic() + TURN_SECONDS

    @contextlib.contextmanager
    def bookkeeping(self) -> Iterator[None]:
        """Around `train_once`: skip an update that is not finite, count the CPU time, and report now and then."""
        began = time.process_time()
        try:
            yield
        except NotFinite as error:
            self._skip(error)
        self._counters.add(self._rank, cpu_seconds=time.process_time() - began)
        if time.monotonic() - self._reported_at > REPORT_SECONDS:
            self.report()

    def _skip(self, error: NotFinite) -> None:
        if error.place and not self._skipped[error.source]:
            self._send({"kind": "warning", "text": f"The environment gave a NaN or an infinity in {error.place}."})
        self._skipped[error.source] += 1

    def report(self) -> None:
        names = dict.fromkeys(name for metrics in self._metrics for name in metrics)
        means = {name: statistics.fmean(each[name] for each in self._metrics if name in each) for name in names}
        episodes = [each for each in self._collector.episodes if math.isfinite(each.score)]
        report = {"updates": len(self._metrics), "metrics": means, "skipped": self._skipped, "episodes": episodes}
        self._send({"kind": "report", **report, "steps": self._steps, "reward": self._collector.raw_reward})
        self._metrics = []
        self._skipped = collections.Counter()
        self._steps = 0
        self._collector.episodes = []
        self._collector.raw_reward = 0.0
        self._reported_at = time.monotonic()

    def _heartbeat(self) -> None:
        """A sign of life, and the place where a slow rollout is left when the run ends."""
        if time.monotonic() - self._heartbeat_at > HEARTBEAT_SECONDS:
            self._heartbeat_at = time.monotonic()
            self._counters.heartbeat(self._rank)
            if self._job.on_heartbeat:
                self._job.on_heartbeat()
            if self._counters.phase > Phase.TRAINING:
                raise Stopped

    def close(self) -> None:
        self.envs.close()
