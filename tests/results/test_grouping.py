import dataclasses
import random
from pathlib import Path

import pytest

from a3c.config.layers import Layer
from a3c.config.spellings import parse_layer
from a3c.envs.atari.human_scores import BASELINES
from a3c.envs.atari.ids import atari_id
from a3c.envs.defaults import draft_of
from a3c.results.grouping import grouped
from a3c.runs.experiment import Experiment, Provenance
from a3c.runs.record import RunRecord
from tests.written_runs import experiment


def record(made):
    return RunRecord("r", Path("r"), made.settings.env, made)


def run(env="A-v0", **chosen):
    return record(experiment(env=env, **chosen))


def resolved(env, **given):
    settings, sources, chosen = draft_of([Layer("a test", parse_layer({"env": env, **given}), True)]).checked()
    return record(Experiment(settings, Provenance(sources, chosen)))


def methods(*runs):
    return [group.method for group in grouped(runs)]


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 5, "device": "cuda", "start_method": "spawn", "heartbeat": 5, "track": "wandb", "log_info": ["a"]},
        {"eval_freq": 10, "eval_episodes": 3, "save_freq": 10, "tensorboard_log": "board", "cluster": "other:1"},
        {"predict_weights": False, "env_kwargs": {}, "heartbeat": 60, "hidden_size": 64.0},  # the built-in defaults
        {"clip_range": 0.3},  # which A3C does not read
    ],
)
def test_what_does_not_split_a_group(change):
    assert methods(run(cluster="host:1"), run(**{"cluster": "host:1"} | change)) == ["a3c"]


@pytest.mark.parametrize(
    ("change", "labels"),
    [
        ({"lr": 1e-4}, ["lr 0.002", "lr 0.0001"]),
        ({"steps": 500}, ["steps 1000000", "steps 500"]),
        ({"workers": 8}, ["default", "workers 8"]),
        ({"eval_temperature": 1.0}, ["eval_temperature 0", "eval_temperature 1"]),
        ({"cluster": "host:1"}, ["default", "cluster yes"]),
        ({"env_kwargs": {"size": 5}}, ["default", "env_kwargs.size 5"]),
        ({"encoder": "absent_module:Net"}, ["default", "encoder absent_module:Net"]),
        ({"loaded_from": "pole.pt"}, ["default", "load pole.pt"]),
    ],
)
def test_what_splits_a_group_is_its_label(change, labels):
    assert [group.label for group in grouped([run(), run(**change), run()])] == labels


def test_algorithms_are_not_labelled_with_their_own_defaults_but_with_what_was_changed():
    assert methods(resolved("CartPole-v1"), resolved("CartPole-v1", algo="dqn")) == ["a3c", "dqn"]
    unfair = methods(resolved("CartPole-v1", max_episode_length=9), resolved("CartPole-v1", algo="dqn"))
    assert unfair == ["a3c, max_episode_length 9", "dqn"]


def test_a_users_algorithm_is_labelled_with_its_own_settings_only_where_they_vary():
    own = [resolved("CartPole-v1", algo="absent:Aux", base_algo="ppo", algo_kwargs={"w": w}) for w in (1, 2)]
    assert methods(resolved("CartPole-v1"), own[0]) == ["a3c", "absent:Aux"]
    ppo = resolved("CartPole-v1", algo="ppo")
    assert methods(ppo, *own) == ["ppo", "absent:Aux, algo_kwargs.w 1", "absent:Aux, algo_kwargs.w 2"]


def test_runs_whose_defaults_differ_are_told_apart():
    made = [experiment(env="A-v0") for _ in range(2)]
    on_eight_cores = made[1]._replace(settings=dataclasses.replace(made[1].settings, workers=8))
    assert methods(record(made[0]), record(on_eight_cores)) == ["a3c, workers none", "a3c, workers 8"]


def test_a_preset_is_named_and_not_all_that_follows_from_it():
    presets = [resolved("Pong-v5", preset=preset) for preset in ("fast", "classic")]
    assert methods(*presets) == ["a3c, preset fast", "a3c, preset classic"]


def test_a_setting_has_one_name_on_environments_with_different_defaults():
    envs = ("CartPole-v1", "Acrobot-v1")  # their learning rates are 0.002 and 0.001
    runs = [resolved(env, **given) for env in envs for given in ({}, {"lr": 0.01})]
    assert methods(*runs) == ["a3c, default", "a3c, lr 0.01"] * 2
    runs = [resolved(env, lr=lr) for lr in (0.001, 0.002) for env in envs]
    assert methods(*runs) == ["a3c, lr 0.001", "a3c, lr 0.002"] * 2
    assert methods(run("A-v0"), run("B-v0", encoder="m:Net")) == ["a3c, default", "a3c, encoder m:Net"]


def test_different_settings_never_share_a_name_and_equal_ones_always_share_a_group():
    rng = random.Random(0)
    choices = {
        "env": ["CartPole-v1", "Acrobot-v1", "ALE/Pong-v5"],
        "algo": ["a3c", "ppo", "m:Aux"],
        "preset": ["fast", "classic"],
        "encoder": [None, "m:Net"],
        "normalize_observations": [True, False],
        "lr": [0.001, 0.002],
        "final_gamma": [None, 0.99],
        "env_kwargs": [{}, {"a": None}, {"a": 1}],
        "crop": [None, {"crop1": 1, "crop2": 1, "dimension2": 80}],
    }
    for _ in range(60):
        runs = [run(**{key: rng.choice(values) for key, values in choices.items()}) for _ in range(rng.randint(1, 20))]
        groups = grouped(runs)
        assert (
            len({(each.env, each.method) for each in groups})
            == len(groups)
            == len({repr(each.experiment) for each in runs})
        )
        assert sum(len(each.runs) for each in groups) == len(runs)


def test_every_human_score_is_of_a_game_that_we_know():
    assert [atari_id(game).game for game in BASELINES] == list(BASELINES) and len(BASELINES) == 57
