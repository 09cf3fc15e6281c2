"""A command trains the experiment that it names."""

import json
from pathlib import Path

import gymnasium
import pytest
import torch
import yaml

import a3c
from a3c.runs import checkpoint
from tests.cases.helpers import POLE, TINY, dry_run, refusal, rows, train
from tests.helpers import SMALL, command, fresh_command, summary

pytestmark = pytest.mark.slow
BRIEF = {"workers": 0, "steps": 64, "quiet": True, "max_episode_length": 9, **SMALL}
GAME = ["-n", 32, *TINY, "--max-episode-length", 9]
ZOO = """
default: {n_timesteps: !!float 1e6, policy: 'MlpPolicy'}
CartPole-v1: {n_envs: 2, n_timesteps: 64, policy: 'MlpPolicy', n_steps: 8, batch_size: 8, gamma: 0.98, vf_coef: 0.4}
"""


def test_two_functions_of_one_name_are_two_experiments():
    def train_on(name, run=None, **arguments):
        return a3c.train(lambda: gymnasium.make(name, **arguments), seeds=[1], run=run, **BRIEF)[0]

    pole, acrobot = train_on("CartPole-v1"), train_on("Acrobot-v1")
    assert (pole.final_score > 0, acrobot.final_score) == (True, -9)
    assert train_on("CartPole-v1") == pole
    light = train_on("Pendulum-v1", "swing", g=1)
    with pytest.raises(a3c.UsageError, match="another function/lambda"):
        train_on("Pendulum-v1", "swing", g=2)
    assert sorted(rows()) == sorted([result.run] for result in (pole, acrobot, light))


def test_a_class_whose_code_has_changed_is_another_experiment():
    words = [*POLE, "--seeds", 1, "--encoder", "parts:Encoder"]
    source = (
        "from tests.own_parts import Dense\nclass Encoder(Dense):\n    def forward(self, x):\n        return x * 2\n"
    )
    names = []
    for version in (source, "# a remark\n" + source, source.replace("* 2", "* 3.0")):
        Path("parts.py").write_text(version)
        names.append(train(*words)["runs"][0]["run"])
    assert names[0] == names[1] != names[2] and len(rows()) == 2


def test_a_name_with_other_settings_is_refused():
    words = [*POLE, "--seeds", 1, "--run", "exp"]
    train(*words, "--algo", "ppo", "--lr", 0.01)
    assert "has algo ppo, not a3c" in refusal("main", *words)
    assert "has lr 0.01, not 0.002" in refusal("main", *words, "--algo", "ppo")


def test_another_games_file_passes_on_neither_its_crop_nor_its_player():
    Path("pong.yml").write_text(command("main", "--env", "Pong-v5", "--seed", 1, "--dry-run").stdout)
    assert dry_run("--settings", "pong.yml", "--env", "MsPacman-v5") == dry_run("--env", "MsPacman-v5", "--seed", 1)


def test_a_subclass_that_changes_nothing_is_a3c():
    plain, same = (
        checkpoint.load(Path(train("--env", "Pong-v5", *GAME, "--seed", 1, *words)["last"]))
        for words in ([], ["--algo", "tests.own_parts:Same"])
    )
    torch.testing.assert_close(same.weights, plain.weights, rtol=0, atol=0)
    assert same.settings.action_repeat == 2


def test_an_algorithm_from_scratch_has_no_held_actions_to_misread():
    Path("mine.py").write_text("from a3c.algos.base import Algorithm\nclass Mine(Algorithm):\n    update = print")
    settings = dry_run("--env", "Pong-v5", "--no-egocentric", "--algo", "mine:Mine")
    assert (settings["action_repeat"], settings["entropy_coef"]) == (1, 0.01)


def test_a_file_of_the_zoo_runs_the_zoos_experiment_and_ours_stays_ours():
    Path("ppo.yml").write_text(ZOO)
    words = ["--settings", "ppo.yml", "--algo", "ppo", "--env", "CartPole-v1", "--seed", 1]
    assert dry_run(*words) == dry_run(*words, "--dialect", "zoo") != dry_run(*words, "--dialect", "a3c")
    Path("mine.yml").write_text(
        "default: &base\n  learning_rate: lin_7e-4\nCartPole-v1:\n  <<: *base\n  n_timesteps: 5e5"
    )
    settings = dry_run("--settings", "mine.yml", "--algo", "ppo")
    assert (settings["network"], settings["optimizer"], settings["steps"]) == ("a3c", "Soap", 500_000)


def test_each_optimizer_has_its_own_rate():
    def rate(env, optimizer, *words):
        text = command("main", "--env", env, "--optimizer", optimizer, "--no-egocentric", *words, "--dry-run").stdout
        return next(line for line in text.splitlines() if line.startswith("lr:"))

    assert rate("Pong-v5", "RMSprop") == "lr: lin_0.001  # settings/optimizers.yml: RMSprop: atari"
    assert rate("CartPole-v1", "LrSchedAdam").endswith("# settings/optimizers.yml: LrSchedAdam: gymnasium")
    assert rate("Pong-v5", "RMSprop", "--lr", 0.5) == "lr: 0.5  # the command line"
    assert rate("Pong-v5", "RMSprop", "--preset", "classic").startswith("lr: 0.0001 ")


def test_every_spelling_of_an_id_is_one_id():
    words = ["--env", "Breakout-v5", "--env-kwargs", "mode:12", "--no-egocentric", *GAME]
    for more in (["--eval-env", "breakout"], ["--eval-env", "ALE/Breakout-v5"], []):
        said = command("main", *words, *more).stderr
        assert not more or "Evaluations play ALE/Breakout-v5 mode:12" in said
    train("--env", "tests.toys:Detour-v0", *GAME), train("--env", "detour", "--gym-packages", "tests.toys", *GAME)
    assert sorted(map(len, rows())) == [2, 3]


def test_another_game_is_not_scored_through_the_crop_and_the_player_of_the_first():
    words = ["--env", "Pong-v5", "--eval-env", "SpaceInvaders-v5", "--dry-run"]
    assert "the crop and the player of Pong" in refusal("main", *words)
    assert command("main", *words, "--no-egocentric", "--hyperparams", "crop:none").returncode == 0


def test_a_crop_table_takes_ids_and_refuses_a_misspelt_game():
    row = {"crop1": 20, "crop2": 20, "dimension2": 80}
    words = ["--env", "Freeway-v5", "--no-egocentric", "--env-config", "crops.json"]
    Path("crops.json").write_text(json.dumps({"Freeway-v5": row}))
    assert dry_run(*words)["crop"] == row
    Path("crops.json").write_text(json.dumps({"Freway": row}))
    assert "Did you mean Freeway?" in refusal("main", *words, "--dry-run")


def test_a_file_in_another_encoding_is_refused():
    Path("s.yml").write_bytes("env_kwargs: {name: \u0443\u0440\u043e\u0432\u0435\u043d\u044c}".encode("cp1251"))
    assert "Save it as UTF-8" in refusal("main", *POLE, "--settings", "s.yml")


def test_groups_of_digits():
    Path("s.yml").write_text("env: CartPole-v1\nworkers: 0\nsteps: 100.000")
    assert "ambiguous" in refusal("main", "--settings", "s.yml")
    assert "ambiguous" in refusal("main", "--hyperparams", "steps:100.000")
    Path("s.yml").write_text("env: CartPole-v1\nworkers: 0\nsteps: 1,000,000")
    assert dry_run("--settings", "s.yml")["steps"] == 10**6
    assert dry_run("--settings", "s.yml", "--hyperparams", "steps:2,000,000", "net_arch:128,128")["steps"] == 2 * 10**6


def tune(*words):
    summary(fresh_command("tune", "--env", "CartPole-v1", "--eval-episodes", 1, *words, "--json"))
    return yaml.safe_load(Path("tuned.yml").read_text())


def test_what_the_user_gives_to_tune_stays():
    tuned = tune("-n", 64, "--workers", 0, "--n-trials", 1, "--final-gamma", 0.999, "--seed", 3)
    assert (tuned["final_gamma"], tuned["seed"], "gamma" in tuned) == (0.999, 3, True)


@pytest.mark.parametrize("algo", ["ppo", "a3c"])
def test_the_output_of_tune_repeats_its_best_trial(algo):
    Path("space.yml").write_text("lr: [0.01]")
    Path("spy.py").write_text(SPY.format(algo=algo, name=algo.upper()))
    tune("-n", 600, "--algo", "spy:Spy", "--n-trials", 1, "--n-jobs", 2, "--search-space", "space.yml")
    trial, run = json.loads(Path("trial.json").read_text()), dry_run("--settings", "tuned.yml")
    assert {name for name in run if run[name] != trial[name]} == {"seed", "eval_freq"}


SPY = """
import json, pathlib
from a3c.algos.{algo} import {name}
class Spy({name}):
    def __init__(self, settings, policy, task):
        super().__init__(settings, policy, task)
        pathlib.Path("trial.json").write_text(json.dumps(vars(settings)))
"""


def test_tune_searches_around_an_entry_of_the_zoo():
    Path("ppo.yml").write_text(ZOO)
    tuned = tune(
        "--dialect", "zoo", "--settings", "ppo.yml", "--hyperparams", "gamma:0.5", "--n-trials", 1, "--workers", 0
    )
    assert (tuned["network"], tuned["gamma"]) == ("sb3", 0.5) and tuned["lr"] != 3e-4
    assert train("--settings", "tuned.yml")["final_score"] > 0
