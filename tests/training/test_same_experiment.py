"""For random pairs of commands: a run is reused, and two share a row, only if they would have trained the same way.

The judge is training itself: with one process and one seed, the same way gives the same weights and the same score.
"""

import random
from pathlib import Path

import pytest
import yaml

import a3c
from a3c import report
from a3c.runs import checkpoint, digests
from tests.written_runs import call

BASE = {"workers": 0, "steps": 48, "envs_per_worker": 2, "num_steps": 4, "net_arch": 4, "eval_episodes": 2}
CHOICES = {  # the defaults are among them, and so are other spellings of one value
    "env": ["CartPole-v1", "cartpole", "gymnasium:CartPole-v1", "CartPoleNoVel-v1"],
    "algo": ["a3c", "A3C", "a2c", "tests.own_parts:Same"],
    "optimizer": ["Soap", "Adam", "rmsprop"],
    "lr": [0.002, "2e-3", 0.001, "lin_1e-3"],
    "gamma": [0.98, 0.99],
    "final_gamma": [None, 0.999],
    "steps": [48, "48", 64],
    "hidden_size": [4, 64],
    "normalize_rewards": [True, False],
    "max_episode_length": [None, 6],
    "env_kwargs": [{}, {"sutton_barto_reward": True}, {"sutton_barto_reward": False}],
    "eval_temperature": [0, 1],
    "heartbeat": [60, 30],
    "save_freq": [16],
    "load": ["CartPole-v1"],
}


def pair(rng):
    """Two calls that differ a little, as people's do."""
    first = {name: rng.choice(CHOICES[name]) for name in rng.sample(sorted(CHOICES), 4)}
    second = dict(first)
    for name in rng.sample(sorted(first) * 3 + sorted(CHOICES), rng.randint(1, 2)):
        second.pop(name, None) if rng.random() < 0.5 else second.update({name: rng.choice(CHOICES[name])})
    return first, second


def train(rng, given, **more):
    """Any setting may come by keyword, by hyperparams or by file."""
    given = {"env": "CartPole-v1", **BASE, **({"net_arch": [64, 64]} if "load" in given else {}), **given}
    movable = sorted(given.keys() - {"load", "gamma", "final_gamma"})  # the layer of a discount is part of its meaning
    by_name, in_file = ({name: given.pop(name) for name in rng.sample(movable, 2) if name in given} for _ in range(2))
    Path("s.yml").write_text(yaml.safe_dump({"seed": 1} | in_file))
    return a3c.train(**given, hyperparams=by_name, settings="s.yml", quiet=True, **more)


def outcome(result):
    return digests.of_weights(checkpoint.load(result.last)), result.final_score


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1])
def test_only_what_trains_the_same_way_is_reused_or_shares_a_row(seed):
    rng = random.Random(seed)
    reuses = []
    for trial in range(30):
        folders = {"log_dir": f"{trial}/logs", "model_dir": f"{trial}/modeldata"}
        first, second = pair(rng)
        run = rng.choice([None, "named"])
        try:
            (stored,) = train(rng, first, seeds=[1], run=run, **folders)
            alone = train(rng, second, run="alone", **folders)
        except a3c.UsageError:
            continue  # such as weights that do not fit
        is_same = outcome(stored) == outcome(alone)
        shares_a_row = len(call(report, "--log-dir", folders["log_dir"], "--json")["rows"]) == 1
        try:
            is_reused = train(rng, second, seeds=[1], run=run, **folders)[0].run == stored.run
        except a3c.UsageError as error:
            assert run and "choose another --run" in str(error)
            is_reused = False
        assert is_reused == shares_a_row and (is_same or not is_reused), (first, second)
        reuses.append(is_reused)
    assert 5 <= sum(reuses) <= len(reuses) - 5
