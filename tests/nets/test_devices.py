from pathlib import Path

import pytest
import torch

from a3c.config.algorithms import ALGORITHMS
from a3c.errors import UsageError
from a3c.nets import devices
from a3c.runs import checkpoint
from tests.algos.test_every_algorithm import toy_flags
from tests.helpers import SMALL, built, events, settings_for, train

HERE = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
GPUS = [pytest.param(name, marks=pytest.mark.skipif(not HERE[name], reason=f"no {name}")) for name in HERE]
REPLAY = {"learning_starts": 20, "batch_size": 16, "updates_per_step": 0.25}
ATARI = {"env": "Breakout-v5", "max_episode_length": 20, "eval_episodes": 1}
CASES = {
    "LSTM": {"env": "CartPoleNoVel-v1", "optimizer": "Adam"},
    "GRU, beta": {"env": "Pendulum-v1", "optimizer": "RMSprop", "memory": "gru", "distribution": "beta"},
    "stale gradients": {"env": "CartPole-v1", "optimizer": "Adam", "workers": None, "simulate_cores": 5},
    "Atari": {**ATARI, "optimizer": "Adam", "precision": "float32"},
    "classic": {**ATARI, "preset": "classic", "net_arch": None},
    "several agents, masks": {"env": "pettingzoo:tictactoe", "optimizer": "Adam", "policies": "each"},
    "own encoder": {"env": "CartPole-v1", "optimizer": "Adam", "encoder": "tests.own_parts:Dense"},
    "ppo, gSDE": {"env": "Pendulum-v1", "algo": "ppo", "network": "sb3", "use_sde": True, "memory": "none"},
    "ppo, LSTM": {"env": "CartPoleNoVel-v1", "algo": "ppo", "epochs": 2},
    "acer": {"env": "CartPole-v1", "algo": "acer", "optimizer": "Adam", "learning_starts": 20},
    "acktr": {"env": "CartPole-v1", "algo": "acktr"},
    "dqn, hindsight": {"env": "BitFlip-v0", "algo": "dqn", "hindsight": 0.8, **REPLAY},
    "td3": {"env": "Pendulum-v1", "algo": "td3", **REPLAY},
    "sac": {"env": "Pendulum-v1", "algo": "sac", **REPLAY},
}


@pytest.mark.parametrize(("typed", "dealt"), [("CUDA", [0, 1, 2, 0]), ("cuda:2, cuda:0", [2, 0, 2, 0])])
def test_cards_are_dealt_out(monkeypatch, typed, dealt):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    assert [devices.of_worker(settings_for("CartPole-v1", device=typed), row).index for row in range(4)] == dealt


@pytest.mark.parametrize("device", ["cuda:99", "cpu,cuda:99", "gpu", *(name for name in HERE if not HERE[name])])
def test_a_device_that_is_not_there_is_refused(device):
    with pytest.raises(UsageError, match="must be cpu, mps" if device == "gpu" else "There is no device"):
        train("CartPole-v1", device=device)
    assert not list(Path().iterdir())


@pytest.mark.parametrize("algo", ALGORITHMS)
@pytest.mark.parametrize("device", GPUS)
def test_workers_learn_there_and_checkpoints_stay_on_the_cpu(device, algo):
    result = train("tests.toys:Detour-v0", device=device, workers=2, steps=16_000, **toy_flags(algo))
    assert events(result.run, "eval")[-1]["mean"] > 0.8
    saved = torch.load(result.last, weights_only=True)
    assert {weight.device.type for weight in saved["weights"].values()} == {"cpu"}
    assert train(resume=result.run, device="cpu", steps=17_000).steps > checkpoint.load(result.best).steps


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("device", GPUS)
def test_the_same_seed_learns_there_what_it_learns_on_the_cpu(device, case):
    def weights(device, steps):
        flags = {name: value for name, value in (SMALL | {"workers": 0} | CASES[case]).items() if value is not None}
        saved = checkpoint.load(train(device=device, steps=steps, **flags).last)
        return torch.cat([weight.flatten() for weight in saved.weights.values()])

    expected = weights("cpu", 96)
    assert (weights(device, 96) - expected).norm() < 0.05 * (weights("cpu", 48) - expected).norm()


@pytest.mark.parametrize("algo", ALGORITHMS)
def test_no_network_holds_float64_which_apples_gpus_lack(algo):
    _, _, _, policy = built("Pendulum-v1" if algo in ("ddpg", "td3", "sac") else "CartPole-v1", algo=algo)
    assert {tensor.dtype for tensor in (*policy.parameters(), *policy.buffers())} == {torch.float32}
