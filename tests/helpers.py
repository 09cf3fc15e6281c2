"""Running the product as users do, and in this process where that is enough."""

import contextlib
import dataclasses
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import yaml

from a3c import algos
from a3c.config.layers import values_of
from a3c.config.spellings import parse_layer
from a3c.envs import defaults, ids
from a3c.envs.factory import EnvFactory
from a3c.envs.probe import probe
from a3c.runs.events import read_events
from a3c.system import launcher
from a3c.system.signals import StopRequest
from a3c.training import supervisor
from a3c.training.request import Request
from tests import forked

ROOT = Path(__file__).resolve().parent.parent
FIXTURES = ROOT / "tests" / "fixtures"
SMALL = {"envs_per_worker": 2, "num_steps": 4, "hidden_size": 8, "net_arch": 8, "eval_episodes": 2}


def environment(**changes):
    variables = {key: value for key, value in os.environ.items() if "DISPLAY" not in key and key != "SDL_VIDEODRIVER"}
    return variables | {"PYTHONPATH": str(ROOT)} | changes


def fresh_command(name, *words, prefix=(), **variables):
    """Run `python -m a3c.<name>` to its end, in a new interpreter."""
    line = [*prefix, sys.executable, "-m", f"a3c.{name}", *map(str, words)]
    return subprocess.run(line, env=environment(**variables), capture_output=True, text=True, timeout=200)


def command(name, *words, **variables):
    """The same, in a process forked from one that has already imported torch. That saves seconds on each call."""
    with tempfile.TemporaryDirectory() as folder:
        outputs = [Path(folder, stream) for stream in ("stdout", "stderr")]
        arguments = (name, [*map(str, words)], environment(**variables), outputs)
        process = launcher.start("forkserver", forked.run_command, *arguments)
        process.join(200)
        process.kill()
        return subprocess.CompletedProcess(words, process.exitcode, *(output.read_text() for output in outputs))


def summary(process):
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout.splitlines()[-1])


def settings_for(env, **given):
    return defaults.resolve(parse_layer({"env": env, "seed": 0, **given}))


def with_sprite(settings):
    found = ids.kind_of(settings.env).found(settings)
    return dataclasses.replace(settings, **values_of(found))


def settings_of(request):
    """Those that need no probe."""
    return defaults.draft_of(request.layers(), request.crop_file).checked().settings


def built(env, *, training=False, **given):
    """Settings, recipe, spaces and a fresh policy."""
    settings = settings_for(env, **given)
    factory = EnvFactory.of(settings)
    spaces = probe(factory).spaces
    policy = algos.create_policy(settings, spaces, training=training)
    policy.initialize()
    return settings, factory, spaces, policy


def train(env=None, *, run=None, resume=False, load=None, **given):
    """Train in this process, unless `workers` is given."""
    flags = {"workers": 0} | ({"env": env} if env else {}) | ({} if resume else {"seed": 0}) | given
    return supervisor.train(
        Request(parse_layer(flags), run=run, resume=resume, load=load), StopRequest(owns_process=False)
    )


def train_briefly(env="CartPole-v1", **given):
    return train(env, **{"steps": 64, **SMALL, **given})


def events(run, kind=None, **fields):
    path = Path("logs") / run / "events.jsonl"
    wanted = fields | ({"kind": kind} if kind else {})
    return [each for each in (read_events(path) if path.exists() else ()) if wanted.items() <= each.items()]


def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05)
    return value


def is_over(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Running:
    """A trainer in its own process group, on the Faulty toy. Leaving the block kills what is left of it."""

    def __init__(self, *words, run="r", fresh=True, prefix=(), **popen):
        toy = ["--env", "tests.toys:Faulty-v0", "--workers", "2", "--no-take-turns", "--hyperparams"]
        toy += [f"{key}:{value}" for key, value in SMALL.items()] + (["--run", run] if run else [])
        self.run, self._output = run, Path(f"output{time.monotonic_ns()}")
        with self._output.open("w") as output:
            line = [*prefix, sys.executable, "-m", "a3c.main", *(toy if fresh else []), *map(str, words)]
            popen = {"stdout": output, "stderr": output, "env": environment()} | popen
            self.process = subprocess.Popen(line, start_new_session=True, **popen)
        self.pid = self.process.pid

    def __enter__(self):
        return self

    def __exit__(self, *error):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.process.wait()
        print(self.output)

    @property
    def output(self):
        return self._output.read_text()

    def events(self, kind=None, **fields):
        return events(self.run, kind, **fields)

    def next(self, kind, **fields):
        """Wait for one more such event."""
        seen = len(self.events(kind, **fields))
        return self.first(kind, skip=seen, **fields)

    def first(self, kind, skip=0, **fields):
        def found():
            over = self.process.poll() is not None
            matches = self.events(kind, **fields)[skip:]
            assert matches or not over, self.output
            return matches

        return until(found)[0]

    def is_advancing(self):
        return self.next("progress")["steps"] < self.next("progress")["steps"]

    def wait(self):
        return self.process.wait(90)

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        return self.wait()


def zoo_settings(algo, env, entry, **flags):
    """The settings that `--dialect zoo` makes of one entry."""
    Path(f"{algo}.yml").write_text(yaml.safe_dump({env: {"n_timesteps": 10_000} | entry}))
    request = Request(parse_layer({"env": env, "seed": 0, **flags}), settings_file=f"{algo}.yml", dialect="zoo")
    return settings_of(request)
