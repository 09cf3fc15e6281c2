"""A simulator trains as it was written: with its own arguments, settings and state, and a script's set-up."""

import enum
import os
import subprocess
import sys
import textwrap
import threading
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch

import a3c
from a3c import boundary
from a3c.config import arguments
from a3c.config.files import read_mapping, to_yaml
from a3c.envs import trial
from a3c.runs import checkpoint
from tests.helpers import SMALL, command, environment, events, summary
from tests.simulators import Lamps, OneBoard, SlowOnce, variant

BRIEF = {"steps": 64, **SMALL}


def random_argument(rng, depth=0):
    leaves = [None, True, 3, -0.5, float("inf"), "3", "on", Path("a/b"), {1, "x"}, ()]
    if depth == 3 or rng.random() < 0.3:
        return leaves[rng.integers(len(leaves))]
    items = [random_argument(rng, depth + 1) for _ in range(rng.integers(4))]
    keys = ["1", 1, 2.5, None, (0, "a"), False]
    return [items, tuple(items), {keys[rng.integers(len(keys))]: item for item in items}][rng.integers(3)]


def test_arguments_come_back_from_a_file_as_they_were():
    rng = np.random.default_rng(0)
    given = {f"a{index}": random_argument(rng) for index in range(100)}
    Path("s.yml").write_text(to_yaml({"env_kwargs": arguments.stored(given)}))
    back = arguments.restored(arguments.stored(read_mapping("s.yml")["env_kwargs"]))
    assert back == given
    assert repr(back).replace("{'x', 1}", "{1, 'x'}") == repr(given).replace("{'x', 1}", "{1, 'x'}")

    table = np.arange(6, dtype=np.float32).reshape(2, 3)
    assert repr(arguments.restored(arguments.stored(table))) == repr(table)


@pytest.mark.parametrize(
    ("value", "cause"), [(enum.IntEnum("Level", "LOW").LOW, "a Level"), (list(range(30_000)), "characters")]
)
def test_an_argument_that_would_change_is_refused(value, cause):
    with pytest.raises(a3c.UsageError, match=f"{cause}.*in a function"):
        a3c.train(lambda x: Lamps(), workers=0, env_kwargs={"x": value})


@pytest.mark.slow
def test_arguments_reach_workers_resumes_and_play():
    Path("s.yml").write_text("env_kwargs:\n  cell: !!python/tuple [1, {<tuple>: [2, 3]}]\n")
    prices = "prices:{0: 1.5, (1, 2): [3], '4': None}"
    start = ["--env", "tests.simulators:Echo-v0", "--workers", "1", "-n", "300", "--json"]
    assert summary(command("main", *start, "--settings", "s.yml", "--env-kwargs", prices))
    assert summary(command("main", *start, "--env-kwargs", "cell:(1, (2, 3))", prices))
    assert summary(command("main", "--resume", "-n", "1k", "--json"))
    assert summary(command("play", "--json"))


def test_a_number_is_a_key_as_yaml_says():
    Path("s.yml").write_text("env_kwargs: {prices: {1: a, '2': b, 007: c, on: d}}")
    assert read_mapping("s.yml")["env_kwargs"]["prices"] == {1: "a", "2": "b", "007": "c", "on": "d"}


@pytest.mark.parametrize("flags", [["--workers", "0", "--precision", "bfloat16"], ["--workers", "1", "--algo", "ppo"]])
def test_each_side_keeps_its_directory_and_its_settings(flags, monkeypatch):
    Path("tables").mkdir()
    Path("tables/prices.csv").touch()
    result = summary(command("main", "--env", "tests.simulators:Meddler-v0", "-n", "600", "--json", *flags))
    assert not events(result["run"], event="died")
    assert summary(command("play", "--json"))
    monkeypatch.setattr(boundary, "_sides", boundary._Sides())
    agent = a3c.load(result["last"], gym_packages=["tests.simulators"])
    env = agent.make_env()
    env.step(agent.act(env.reset()[0]))
    assert (os.listdir("tables"), torch.get_default_dtype()) == (["prices.csv"], torch.float32)


def test_an_environment_that_seeds_torch_keeps_its_numbers_and_does_not_repeat_ours(monkeypatch):
    monkeypatch.setattr(boundary, "_sides", boundary._Sides())
    ours, theirs = [], []
    for step in range(6):
        with boundary.Inside():
            if step % 2 == 0:
                torch.manual_seed(7)
            theirs.append(torch.rand(1).item())
        ours.append(torch.rand(1).item())
    assert theirs == [each.item() for each in torch.rand(2, generator=torch.Generator().manual_seed(7))] * 3
    assert len({*ours, *theirs}) == 8


class Unseeded(OneBoard):
    def __init__(self):
        self.dice = np.random.default_rng()

    np_random = property(lambda self: self.dice)


@pytest.mark.parametrize(
    ("env", "cause"),
    [(lambda env=Lamps(): env, "same object"), (OneBoard, "share state"), (Unseeded, "share state")],  # noqa: B008
)
def test_dependent_instances_cannot_share_a_process(env, cause):
    with pytest.raises(a3c.UsageError, match=f"{cause}.*--workers 1 or more"):
        a3c.train(env, workers=0)


@pytest.mark.slow
def test_dependent_instances_get_a_process_each(capsys):
    result = a3c.train(OneBoard, workers=1, steps=64)
    assert checkpoint.load(result.last).settings.envs_per_worker == 1
    assert "share state" in capsys.readouterr().err


def test_to_share_a_global_generator_or_to_be_unrepeatable_is_no_dependence():
    a3c.train(variant(is_right=lambda self, action: np.random.random() < 0.5), workers=0, **BRIEF)
    a3c.train(variant(is_right=lambda self, action: os.urandom(1)[0] < 128), workers=0, **BRIEF)


def test_an_instance_is_trained_as_it_stands():
    env = Lamps()
    env.rounds = 2
    result = a3c.train(env, workers=0, **BRIEF)
    assert {event["length"] for event in events(result.run, "episode")} == {2}
    assert a3c.load(result.last).make_env().rounds == 2


def test_an_instance_that_cannot_be_copied_whole_is_refused():
    class Rebuilt(Lamps, gymnasium.utils.EzPickle):
        def __init__(self):
            gymnasium.utils.EzPickle.__init__(self)

    changed, locked = Rebuilt(), Lamps()
    changed.rounds, locked.lock = 2, threading.Lock()
    for env, cause in ((changed, "plays differently"), (locked, "there can be none")):
        with pytest.raises(a3c.UsageError, match=f"{cause}.*Pass a function"):
            a3c.train(env, workers=0, **BRIEF)


SCRIPT = """
import gymnasium, torch, a3c, local, tests.simulators as simulators

class Doubled(gymnasium.RewardWrapper):
    def reward(self, reward):
        assert torch.zeros(1).dtype == torch.float64
        return 2 * reward

class Mine(local.Local):
    pass

gymnasium.register("Mine-v0", "__main__:Mine")
torch.set_default_dtype(torch.float64)
simulators.Lamps.rounds, simulators.PRIZE = 3, 5.0
simulators.Lamps.is_right = lambda self, action: True
Mine()
given = {"workers": 1, "steps": 64, "env_wrapper": ["__main__.Doubled"]}
results = [a3c.train("Mine-v0", **given), *a3c.train(lambda: gymnasium.make("Mine-v0"), seeds=[1], jobs=2, **given)]
assert [result.final_score for result in results] == [30, 30]
assert a3c.load(results[0].last).act(simulators.LAMPS[0]) in (0, 1, 2)
"""
LOCAL = """
import os, tests.simulators
PID, is_loaded, table = os.getpid(), False, None

class Local(tests.simulators.Lamps):
    def __init__(self):
        global is_loaded, table
        if not is_loaded:
            is_loaded, table = True, open(__file__)
        assert PID == os.getpid() and table
"""


@pytest.mark.slow
def test_what_a_script_has_defined_and_changed_reaches_the_workers():
    Path("script.py").write_text(textwrap.dedent(SCRIPT))
    Path("local.py").write_text(LOCAL)
    process = subprocess.run([sys.executable, "script.py"], env=environment(), capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    (line,) = [line for line in process.stderr.splitlines() if "has changed" in line]
    assert line.count("tests.simulators:") == 3
    assert "died" not in process.stderr


def test_what_is_slow_only_once_changes_no_setting(monkeypatch):
    for name in ("SLOW_STEP", "SLOW_RESET", "SLOW_BUILD"):
        monkeypatch.setattr(trial, name, 0.25)
    SlowOnce.paid.clear()
    slow, plain = (checkpoint.load(a3c.train(env, workers=0, seed=0, steps=64).last) for env in (SlowOnce, Lamps))
    assert vars(slow.settings) | {"env": ""} == vars(plain.settings) | {"env": ""}


def test_training_environments_are_told_the_progress_from_their_first_reset():
    class Course(Lamps):
        fraction = None

        def set_progress(self, fraction):
            self.fraction = fraction

        def tell(self):
            return {"fraction": -1 if self.fraction is None else self.fraction}

    def told(env, run, **given):
        a3c.train(env, workers=0, run=run, log_info=["fraction"], **SMALL, **given)
        assert events(run, "eval")[-1]["info"] == {"fraction": -1}
        return [event["info"]["fraction"] for event in events(run, "episode")]

    for run, env in enumerate([Course, lambda num_envs: gymnasium.vector.SyncVectorEnv([Course] * num_envs)]):
        fractions = told(env, f"r{run}", steps=600)
        assert fractions == sorted(fractions)
        assert 0 <= fractions[0] < 0.05
        assert 0.95 < fractions[-1] <= 1
