import subprocess
import sys
import threading
from pathlib import Path

import gymnasium
import nbclient
import nbformat
import pytest
import torch

import a3c
from a3c.runs import checkpoint
from tests.helpers import ROOT, SMALL, environment, events


def test_the_public_names():
    assert all(getattr(a3c, name).__name__ == name for name in a3c.__all__)
    assert {"train", "load"} <= set(dir(a3c))


@pytest.mark.slow
def test_train_load_and_act():
    result = a3c.train("Recall-v0", workers=0, seed=0, steps="30k", learning_rate=1e-2, hidden_size=16, model_dir="m")
    agent = a3c.load(result.best)
    env = agent.make_env()
    for seed in range(10):
        observation, _ = env.reset(seed=seed)
        agent.reset()
        for _ in range(4):
            observation = env.step(agent.act(observation))[0]
        decision = agent.step(observation)
        assert env.step(decision.action)[1] == 1
        assert decision.probabilities.sum() == pytest.approx(1) and decision.probabilities.argmax() == decision.action
        assert decision.value > 0


def test_statistics_are_frozen_in_play():
    agent = a3c.load("Pendulum-v1")
    observation = agent.make_env().reset(seed=0)[0]
    first = agent.step(observation)
    for _ in range(50):
        agent.act(100 * observation)
    agent.reset()
    assert agent.step(observation).value == first.value and first.probabilities is None


@pytest.mark.parametrize("env", ["Pendulum-v1", "Breakout-v5"])
@pytest.mark.slow
def test_one_process_repeats_exactly_for_a_seed(env):
    options = {"workers": 0, "steps": 400, "max_episode_length": 10, "eval_freq": 200, **SMALL}
    first, again, other = (a3c.train(env, seed=seed, **options) for seed in (4, 4, 5))
    for file in ("best", "last"):
        weights = [checkpoint.load(getattr(result, file)).weights for result in (first, again, other)]
        torch.testing.assert_close(weights[0], weights[1], rtol=0, atol=0)
        assert not torch.equal(weights[0]["actor.weight"], weights[2]["actor.weight"])
    assert len(events(first.run, "eval")) > 1


@pytest.mark.slow
def test_a_script_without_a_main_guard_works_with_its_own_class():
    Path("script.py").write_text("""
import a3c, gymnasium
from tests.toys import Endless
print("top")
class Mine(Endless):
    def step(self, action):
        return super().step(action)[0], 7.0, True, False, {}
gymnasium.register("Mine-v0", Mine)
for env, method in ((lambda: Mine(), "forkserver"), ("Mine-v0", "spawn")):
    result = a3c.train(env, workers=1, steps=300, start_method=method, quiet=True)
    print(result.best_score, type(a3c.load(result.best).make_env().unwrapped).__name__)
""")
    process = subprocess.run([sys.executable, "script.py"], env=environment(), capture_output=True, text=True)
    assert (process.stdout, process.stderr) == ("top\n7.0 Mine\n7.0 Mine\n", "")

    agent = a3c.load("lambda_1")
    assert agent.act([0.0]) in (0, 1)
    with pytest.raises(a3c.UsageError, match="Pass that function again"):
        agent.make_env()


def test_mistakes_are_usage_errors():
    lock = threading.Lock()
    with pytest.raises(a3c.UsageError, match="Did you mean workers"):
        a3c.train("CartPole-v1", wrokers=2)
    with pytest.raises(a3c.UsageError, match="a function that builds"):
        a3c.train(7)
    with pytest.raises(a3c.UsageError, match="cannot be sent to workers"):
        a3c.train(lambda: lock and gymnasium.make("CartPole-v1"), workers=1)
    assert not list(Path().iterdir())


@pytest.mark.slow
def test_the_example_notebook_runs(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    notebook = nbformat.read(ROOT / "examples" / "own_environment.ipynb", as_version=4)
    nbclient.NotebookClient(notebook, timeout=180, extra_arguments=["--HistoryManager.enabled=False"]).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert "".join(output.get("text", "") for output in outputs).count("found the goal") == 2
    shown = {kind: content for output in outputs for kind, content in output.get("data", {}).items()}
    assert "image/png" in shown and "data:video/mp4;base64" in shown["text/html"]
