"""The process that keeps a `RemoteHost` on every other machine of the cluster, and exchanges updates with each."""

from __future__ import annotations

import collections
import dataclasses
import pickle
import statistics
import time
from dataclasses import dataclass
from typing import Any

from a3c.cluster import connection, replica
from a3c.cluster.remote_host import Answer, RemoteHost, exact_version
from a3c.envs.factory import EnvFactory
from a3c.runtime.counters import Phase, SharedCounters
from a3c.runtime.job import Job, Send
from a3c.runtime.process_pool import START_SECONDS

SURVEY_SECONDS = 2.0  # between looks for new machines, and between reports
MAX_TRIES = 3  # for one machine, in a row
HEALTHY_SECONDS = 60  # a stay this long clears its tries


@dataclass
class Machine:
    node: str
    address: str
    workers: int
    host: Any
    call: Any  # the one that is under way
    began: float  # these two are seconds of training, which do not pass while the run is suspended
    asked: float
    steps_when_asked: int | None = None  # None until it has started


class HostExchange:
    def __init__(self, job: Job, factory: EnvFactory, rank: int, seed: int, send: Send) -> None:
        self._job = job
        self._version = exact_version()
        self._packed_factory = factory.packed()
        self._rank = rank
        self._send = send
        self._counters = SharedCounters(job.counter_cells)
        self._seed = seed
        self._ray = connection.join(str(job.settings.cluster))
        self._machines: dict[str, Machine] = {}
        self._tries: collections.Counter[str] = collections.Counter()
        self._ages: list[float] = []  # of the weights behind each change, in other machines' updates
        self._bytes = 0

    def close(self) -> None:
        self._ray.shutdown()

    def _look_for_machines(self) -> None:
        here = self._ray.get_runtime_context().get_node_id()
        for node in self._ray.nodes():
            name = node["NodeID"]
            offered = node["Resources"]
            if node["Alive"] and name not in (here, *self._machines) and offered.get("CPU", 0) >= 1:
                self._tries[name] += 1
                if self._tries[name] <= MAX_TRIES:
                    self._add_machine(
                        name, node["NodeManagerAddress"], min(256, int(offered["CPU"])), offered.get("GPU", 0)
                    )

    def _add_machine(self, node: str, address: str, workers: int, gpus: float) -> None:
        ray = self._ray
        settings = dataclasses.replace(self._job.settings, workers=workers)
        self._seed += 1
        job = dataclasses.replace(self._job, settings=settings, cores=workers, host_seed=self._seed)
        host = (
            ray.remote(RemoteHost)
            .options(
                num_cpus=workers,
                runtime_env={"env_vars": connection.INLINE_WEIGHTS},
                num_gpus=gpus if settings.device.startswith("cuda") else 0,
                scheduling_strategy=ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy(node, soft=False),
            )
            .remote()
        )
        call = host.start.remote(self._version, pickle.dumps(job), self._packed_factory)
        now = self._counters.seconds
        self._machines[node] = Machine(node, address, workers, host, call, now, now)

    def _tell(self, machine: Machine, event: str, **fields: Any) -> None:
        self._send({"kind": "machine", "address": machine.address, "event": event, **fields})

    def _remove_machine(self, machine: Machine, cause: str) -> None:
        self._ray.kill(machine.host)
        del self._machines[machine.node]
        if self._counters.seconds - machine.began > HEALTHY_SECONDS and machine.steps_when_asked is not None:
            del self._tries[machine.node]
        self._tell(machine, "failed" if machine.steps_when_asked is None else "left", cause=cause)

    def _hear(self, machine: Machine) -> None:
        try:
            answer: Answer = self._ray.get(machine.call)
        except self._ray.exceptions.ActorUnavailableError:
            self._remove_machine(machine, "its connection closed")
            return
        except self._ray.exceptions.RayError as error:
            lines = str(getattr(error, "cause", None) or error).strip().splitlines() or [type(error).__name__]
            self._remove_machine(machine, next((line for line in reversed(lines) if "Error: " in line), lines[0]))
            return
        model = self._job.model
        counters = self._counters
        settings = self._job.settings
        if machine.steps_when_asked is None:
            self._tell(machine, "joined", workers=machine.workers)
        else:
            self._bytes += 2 * answer.change.bytes
            work = answer.work
            if work.steps:
                steps, updates, _ = counters.local_work()
                rollout = steps / updates if updates else settings.num_steps * settings.envs_per_worker
                self._ages.append((counters.steps - machine.steps_when_asked) / rollout)
            # Steps are counted when they are played, so an update may come one exchange after its steps.
            has_worked = work.steps > 0 or work.updates > 0
            replica.merge(model, answer.change, statistics_weight=has_worked / (1 + len(self._machines)))
            counters.add(self._rank, **work._asdict())
            for message in answer.messages:
                self._send(message | {"machine": machine.address})
        machine.asked = counters.seconds
        machine.steps_when_asked = counters.steps
        machine.call = machine.host.exchange.remote(
            replica.snapshot(model), counters.steps, counters.updates, counters.seconds
        )

    def _report(self, seconds: float) -> None:
        figures = {"machines": 1 + sum(each.steps_when_asked is not None for each in self._machines.values())}
        staleness = round(statistics.fmean(self._ages), 2) if self._ages else None
        self._send(
            {"kind": "cluster", **figures, "staleness": staleness, "bytes_per_second": round(self._bytes / seconds)}
        )
        self._ages = []
        self._bytes = 0

    def run(self) -> None:
        counters = self._counters
        surveyed = time.monotonic()
        settings = self._job.settings
        self._look_for_machines()
        while counters.phase <= Phase.TRAINING:
            counters.heartbeat(self._rank)
            calls = {machine.call: machine for machine in self._machines.values()}
            if calls and counters.phase == Phase.TRAINING:
                for call in self._ray.wait(list(calls), timeout=0.2)[0]:
                    self._hear(calls[call])
            else:
                time.sleep(0.05)
            if (elapsed := time.monotonic() - surveyed) > SURVEY_SECONDS:
                for machine in list(self._machines.values()):
                    limit = START_SECONDS if machine.steps_when_asked is None else settings.heartbeat
                    if counters.seconds - machine.asked > limit + settings.exchange_interval:
                        self._remove_machine(machine, f"silent for {limit:.0f} s")
                self._report(elapsed)
                self._look_for_machines()
                surveyed += elapsed
