"""Ray, on test hosts in network namespaces with no route out. Where those cannot be made, it is not started."""

import importlib.util
import os
import signal
import socket
import subprocess
from pathlib import Path

import psutil
import pytest

from a3c.cluster.remote_host import RemoteHost
from a3c.errors import RunError, UsageError
from a3c.runs import checkpoint
from benchmarks import hosts
from tests.helpers import Running, events, train, until


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"algo": "ppo"}, "ppo has one learner.*These can: a3c, acer"),
        ({"workers": 0}, "one process"),
        ({"cluster": "ray://head:10001"}, "HOST:PORT"),
        ({"cluster": "head:99999"}, "HOST:PORT"),
        ({}, "No Ray cluster answers at 127.0.0.1"),
    ],
)
def test_refusals(flags, message):
    if not flags:
        pytest.importorskip("ray")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(UsageError, match=message):
            train("CartPole-v1", **{"workers": 1, "cluster": f"127.0.0.1:{closed.getsockname()[1]}"} | flags)
    assert not list(Path().iterdir())


def test_without_ray_the_flag_gives_the_install_command(monkeypatch):
    find = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None if name == "ray" else find(name))
    with pytest.raises(UsageError, match=r"pip install .*\[cluster\]"):
        train("CartPole-v1", workers=1, cluster="127.0.0.1")


def test_a_machine_with_another_version_does_not_start():
    with pytest.raises(RunError, match=r"this machine has 0\.0\.1"):
        RemoteHost().start("0.0.1", b"", b"")


@pytest.mark.timeout(400)
@pytest.mark.skipif(not (importlib.util.find_spec("ray") and hosts.can_be_made()), reason="needs Ray and namespaces")
@pytest.mark.slow
def test_a_run_on_machines_that_come_and_go():
    """One story, as starting Ray is slow. The command's own worker is held still, so the others must learn."""
    with hosts.Network() as network:
        head, first, second = (network.add_host() for _ in range(3))
        head.start_ray()
        first.start_ray()
        flags = ["--env", "CartPole-v1", "--workers", 1, "--cluster", network.cluster, "--seed", 0]

        def refusal(**variables):
            line = head.line("-m", "a3c.main", *flags)
            process = subprocess.run(line, env=head.environment | variables, capture_output=True, text=True)
            said = [each for each in process.stderr.splitlines() if not each.startswith("Waiting")]  # on a busy machine
            assert process.returncode == 2 and len(said) == 1, process.stderr
            return process.stderr

        Path("older").mkdir()
        Path("older/sitecustomize.py").write_text("import ray; ray.__version__ = '2.0.0'")
        assert "Version mismatch" in refusal(PYTHONPATH=f"{hosts.ROOT}:older")
        assert "token" in refusal(RAY_AUTH_TOKEN="wrong")

        prefix, budget = head.line()[:-1], ["--time", "5m", "--heartbeat", "5m", "--eval-episodes", 5, "--run", "r"]
        with Running(*flags, *budget, fresh=False, prefix=prefix, env=head.environment) as run:
            held = run.first("worker", rank=0)["pid"]
            assert run.first("episode")["return"] < 200
            os.kill(held, signal.SIGSTOP)
            run.first("machine", address=first.address, event="joined")
            until(
                lambda: (
                    run.events("worker", machine=first.address) and run.next("progress").get("staleness") is not None
                )
            )
            assert run.events("progress")[-1]["bytes_per_second"] > 0
            first.kill()
            killed_at = run.next("progress")["steps"]

            second.start_ray()
            run.first("machine", address=first.address, event="left")
            run.first("machine", address=second.address, event="joined")
            until(
                lambda: (
                    run.events("worker", machine=second.address) and run.next("progress").get("staleness") is not None
                )
            )
            assert run.is_advancing()
            until(lambda: any(event["mean"] >= 475 and event["steps"] > killed_at for event in run.events("eval")))
            os.kill(held, signal.SIGCONT)
            worker = psutil.Process(run.events("worker", machine=second.address)[0]["pid"])
            assert worker.pid in second.pids() and run.stop() == 130
            assert "Traceback" not in run.output and "--resume r" in run.output
            until(lambda: worker.pid not in second.pids())

    stopped = checkpoint.load(Path("modeldata/r/last.pt"))
    counts = [event["steps"] for event in events("r", "progress")]
    assert counts == sorted(counts)
    assert train(resume="r", cluster="none", steps=stopped.steps + 500).best_score >= 475
