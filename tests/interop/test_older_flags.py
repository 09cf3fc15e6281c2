"""Commands for other trainers are refused with one that runs here."""

import json
import random
import shlex
from pathlib import Path

import pytest

from a3c import main, play
from a3c.errors import UsageError
from a3c.interop import older_flags
from tests.helpers import command

PONG = "PongNoFrameskip-v4"


def advised(name, line, cores=4):
    """The words after `python -m a3c.NAME` in the message, and the message."""
    with pytest.raises(UsageError) as refusal:
        older_flags.refuse_if_foreign({"main": main, "play": play}[name]._parser(), name, shlex.split(line), cores)
    return shlex.split(str(refusal.value).splitlines()[1])[3:], str(refusal.value)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (f"--env-name {PONG}", {"algo": "a2c", "env_kwargs": {"frameskip": 4}}),
        (
            f"--env-name {PONG} --algo ppo --use-gae --lr 2.5e-4 --clip-param 0.1 --value-loss-coef 0.5 "
            "--num-processes 8 --num-steps 128 --num-mini-batch 4 --log-interval 1 --use-linear-lr-decay",
            {"optimizer": "Adam", "lr": "lin_0.00025", "clip_range": 0.1, "value_coef": 0.5, "batch_size": 256}
            | {"workers": 4, "envs_per_worker": 2, "num_steps": 128},
        ),
        (f"--env-name={PONG} --algo acktr --num-processes 32 --num-steps 20", {"envs_per_worker": 8, "num_steps": 20}),
        (
            "--env-name CartPole-v1 --num-env-steps 1000000 --value-loss-coef 0.25 --lr 7e-4 --recurrent-policy",
            {"steps": 10**6, "value_coef": 0.5, "optimizer": "RMSprop", "memory": "gru", "env_kwargs": {}},
        ),
        (
            f"--env {PONG} --workers 2 --gpu-ids -1 --amsgrad --distributed-step-size 16 32 64 --tau 0.92",
            {"algo": "a3c", "workers": 2, "device": "cpu", "amsgrad": True, "num_steps": 32, "tau": 0.92},
        ),
        (
            f"-ev {PONG} -w 2 -ns 20 -l 1e-4 --skip-rate 3 --amsgrad True --shared-optimizer False",
            {"num_steps": 20, "optimizer": "Adam", "env_kwargs": {"frameskip": 3}, "shared_optimizer": False},
        ),
    ],
)
def test_the_advised_command_has_the_same_settings(line, expected):
    process = command("main", *advised("main", line)[0], "--dry-run", "--json")
    assert process.returncode == 0, process.stderr
    settings = json.loads(process.stdout)
    assert {name: settings[name] for name in expected} == expected


@pytest.mark.parametrize(
    ("name", "line", "expected"),
    [
        ("main", "--env Pong-v0 --gpu-ids 0 2", "--env Pong-v0 --device cuda:0,cuda:2"),
        ("main", "--env Pong-v0 --load -lmd old", f"--env Pong-v0 --load {Path('old/Pong-v0.dat')}"),
        ("main", "--env-name Reacher-v2", "--env Reacher-v5 --algo a2c"),
        (
            "main",
            f"--env {PONG} --algo dqn --conf-file z.yml",
            f"--env {PONG} --algo dqn --settings z.yml --dialect zoo",
        ),
        ("play", f"--env {PONG} --num-episodes 100 --new-gym-eval", f"--env {PONG} --episodes 100"),
        ("play", "--env Pong-v0 -lmd old --render True", f"{Path('old/Pong-v0.dat')} --env Pong-v0 --render"),
        ("play", "pole --load-best --non-det", "pole --stochastic"),
    ],
)
def test_the_advised_words(name, line, expected):
    assert " ".join(advised(name, line)[0]) == expected


def test_the_message_says_what_is_left_out_and_nothing_is_written():
    process = command("main", "--env-name", "CartPole-v1", "--use-gae", "--comet", "key")
    assert process.returncode == 2
    assert "python -m a3c.main --env CartPole-v1 --algo a2c\n" in process.stderr
    assert "--use-gae is left out: GAE is always on" in process.stderr
    assert "--comet has no equivalent" in process.stderr
    assert not list(Path().iterdir())


def test_any_mixture_of_flags_is_refused_in_words():
    rng = random.Random(0)
    parsers = {"main": main._parser(), "play": play._parser()}
    flags = [*sorted(older_flags.KNOWN), *older_flags.SWITCHES, "--algo", "--lr", "--load", "--num-steps"]
    for _ in range(500):
        words = [
            rng.choice(flags if rng.random() < 0.6 else ["0", "-1", "3", "x", "True", "", "ppo"]) for _ in range(8)
        ]
        name = rng.choice(list(parsers))
        with pytest.raises(UsageError):
            older_flags.refuse_if_foreign(parsers[name], name, [*words, "--env-name"])
