import json
from pathlib import Path

import gymnasium
import numpy as np
import onnxruntime
import pytest

import a3c
from a3c import export
from a3c.runs import checkpoint
from a3c.wrappers import AtariFrames
from tests.helpers import ROOT, command, summary, train_briefly


@pytest.mark.parametrize(
    "make",
    [
        lambda: train_briefly("Answer-v0", env_kwargs={"sees": "image"}, encoder="tests.own_parts:Convolutional").best,
        lambda: train_briefly("Pendulum-v1", memory="gru", distribution="beta").best,
        lambda: train_briefly("Answer-v0", memory="none", env_kwargs={"sees": "nested", "does": "multidiscrete"}).best,
        lambda: train_briefly("CartPole-v1", algo="dqn").best,
        lambda: train_briefly("Pendulum-v1", algo="sac").best,
        lambda: train_briefly("pettingzoo:tictactoe", memory="lstm", policies="each").best,
        lambda: train_briefly("CartPole-v1", memory="lstm", action_repeat=3).best,
    ],
    ids=["own-encoder", "box-gru", "nested-none", "dqn", "sac", "team", "held"],
)
@pytest.mark.slow
def test_onnx_matches_torch_over_100_steps_across_an_ending(make, monkeypatch):
    path = make()
    monkeypatch.setattr("sys.argv", ["export", str(path), "-o", "a.onnx"])
    export.main()  # in this process, which imports the exporter only once
    assert str(ROOT).encode() not in Path("a.onnx").read_bytes()
    session, parts = onnxruntime.InferenceSession("a.onnx"), checkpoint.load(path).spaces.parts()
    blank = {
        each.name: np.zeros((1, each.shape[1]), np.float32) for each in session.get_inputs() if each.name == "state"
    }
    agent = a3c.load(path)
    env, state = agent.make_env(), blank
    observation, _ = env.reset(seed=0)
    for step in range(100):
        inputs = {part.name: part.encode([observation]) for part in parts} | state
        outputs = dict(zip([output.name for output in session.get_outputs()], session.run(None, inputs), strict=True))
        decision = agent.step(observation, deterministic=True)
        assert outputs["action"][0] == pytest.approx(decision.action, abs=1e-4)
        assert outputs["value"][0] == pytest.approx(decision.value, abs=1e-3)
        if decision.probabilities is not None:
            assert outputs["probabilities"][0] == pytest.approx(decision.probabilities, abs=1e-3)
        state = {"state": outputs["next_state"]} if blank else {}
        observation, _, terminated, truncated, _ = env.step(decision.action)
        if terminated or truncated or step == 60:
            observation, state = env.reset()[0], blank
            agent.reset()


@pytest.mark.slow
def test_an_atari_model_in_a_plain_gymnasium_loop_acts_as_the_agent_does(monkeypatch):
    monkeypatch.setattr("sys.argv", ["export", "MsPacman-v5", "-o", "a.onnx"])
    export.main()
    session = onnxruntime.InferenceSession("a.onnx")
    about = session.get_modelmeta().custom_metadata_map
    env = gymnasium.make(about["env"], **json.loads(about["env_kwargs"]))
    env = AtariFrames(env, **json.loads(about["atari_frames"]))
    agent = a3c.load("MsPacman-v5")
    agents_env = agent.make_env()
    assert agent.atari_frames == json.loads(about["atari_frames"])

    state = blank = np.zeros((1, session.get_inputs()[1].shape[1]), np.float32)
    observation, agents_observation, taken = env.reset(seed=0)[0], agents_env.reset(seed=0)[0], set()
    for step in range(300):
        action, _, value, state = session.run(None, {"observation": observation[None], "state": state})
        decision = agent.step(agents_observation, deterministic=True)
        assert action[0] == decision.action and value[0] == pytest.approx(decision.value, abs=1e-3)
        observation, agents_observation = env.step(action[0])[0], agents_env.step(decision.action)[0]
        taken.add(decision.action)
        if step == 150:
            state = blank
            agent.reset()
    assert len(taken) > 3


@pytest.mark.slow
def test_the_command_names_what_it_wrote():
    names = summary(command("export", "--pretrained", "--env", "CartPoleNoVel-v1", "-o", "a.onnx", "--json"))
    session = onnxruntime.InferenceSession("a.onnx")
    assert names["inputs"] == [each.name for each in session.get_inputs()] == ["observation", "state"]
    assert names["outputs"] == [each.name for each in session.get_outputs()]
