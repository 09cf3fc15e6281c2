"""`--dialect zoo`. tests/algos/test_against_sb3.py checks the updates that its settings give."""

import json
import random
from pathlib import Path

import pytest
import torch

import a3c
from a3c.errors import UsageError
from tests.helpers import command, events, zoo_settings

FILE = """\
CartPole-v1: &cart
  policy: 'MlpPolicy'
  n_timesteps: !!float 1e5
  n_envs: 8
  learning_rate: lin_1e-3
  vf_coef: 0.4
  policy_kwargs: "dict(activation_fn=nn.ReLU, net_arch=dict(pi=[32], vf=[32]), ortho_init=False)"
Acrobot-v1:
  <<: *cart
  clip_range_vf: 0.2
"""
ATARI = {
    "policy": "CnnPolicy",
    "frame_stack": 4,
    "env_wrapper": ["stable_baselines3.common.atari_wrappers.AtariWrapper"],
}


def dry_run(*words):
    return command("main", "--settings", "ppo.yml", "--env", "CartPole-v1", "--dry-run", "--json", *words)


def test_an_entry_lies_over_stable_baselines3s_defaults_and_under_the_flags():
    Path("ppo.yml").write_text(FILE)
    process = dry_run(
        "--dialect", "ZOO", "--workers", 4, "--gamma", 0.9, "--hyperparams", "n_epochs:3", "eval_episodes:7"
    )
    expected = {"algo": "ppo", "steps": 100_000, "workers": 4, "envs_per_worker": 2, "lr": "lin_0.001"}
    expected |= {"value_coef": 0.8, "activation": "relu", "net_arch": [32], "ortho_init": False}
    expected |= {"num_steps": 2048, "batch_size": 64, "optimizer": "Adam", "optimizer_eps": 1e-5, "entropy_coef": 0}
    expected |= {
        "normalize_observations": False,
        "normalize_loss": False,
        "gamma": 0.9,
        "epochs": 3,
        "eval_episodes": 7,
    }
    settings = json.loads(process.stdout)
    assert {name: settings[name] for name in expected} == expected
    assert "--dialect" not in process.stderr


def test_without_the_flag_the_looks_of_a_file_decide():
    def entry(*words):
        settings = json.loads(dry_run("--algo", "ppo", *words).stdout)
        return settings["network"], settings["value_coef"]

    Path("ppo.yml").write_text(FILE)
    assert entry() == entry("--dialect", "zoo") == ("sb3", 0.8)
    assert entry("--dialect", "a3c") == entry("--algo", "a3c") == ("a3c", 0.4)
    Path("ppo.yml").write_text(FILE + "Pendulum-v1: {lr: 0.1}")
    assert entry() == ("a3c", 0.4)


def test_a_file_as_people_save_it_gives_the_same_settings():
    Path("ppo.yml").write_text(FILE)
    clean = dry_run("--dialect", "zoo", "--seed", 1).stdout
    untidy = FILE.replace("n_envs", "N_Envs").replace("CartPole", "cartpole").replace("!!float 1e5", "1e5")
    Path("ppo.yml").write_bytes(untidy.replace("\n", "\r\n").encode("utf-8-sig"))
    assert clean and dry_run("--dialect", "zoo", "--seed", 1).stdout == clean


@pytest.mark.parametrize(
    ("algo", "entry", "named"),
    [
        ("ppo", {"clip_range_vf": 0.2}, "clip_range_vf"),
        ("ppo", {"n_epoch": 3}, "n_epoch.*n_epochs"),
        ("ppo", {"train_freq": 4}, "train_freq"),
        ("ppo", {"callback": ["my.Callback"]}, "callback"),
        ("ppo", {"policy_kwargs": "dict(net_arch=dict(pi=[8], vf=[16]))"}, "net_arch"),
        ("ppo", {"policy_kwargs": "__import__('pathlib').Path('ran').touch()"}, "policy_kwargs"),
        ("ppo", {"env_wrapper": ["absent_package.Wrapper"]}, "env_wrapper"),
        ("ppo", {"learning_rate": "fast"}, "learning_rate"),
        ("a2c", {"policy": "MlpLstmPolicy"}, "policy"),
        ("sac", {"normalize": True}, "normalize"),
        ("sac", {"ent_coef": "automatic"}, "ent_coef"),
        ("td3", {"train_freq": [3, "episode"]}, "train_freq"),
        ("td3", {"gradient_steps": 0}, "gradient_steps"),
    ],
)
def test_a_refusal_names_the_key(algo, entry, named):
    with pytest.raises(UsageError, match=named):
        zoo_settings(algo, "Pendulum-v1", entry)
    assert not Path("ran").exists()


def test_any_value_under_any_key_is_accepted_or_refused_in_words():
    keys = ["n_envs", "n_steps", "train_freq", "gradient_steps", "ent_coef", "policy", "policy_kwargs", "normalize"]
    keys += ["net_arch", "env_wrapper", "frame_stack", "optimizer_class", "optimizer_kwargs", "noise_type", "target_kl"]
    keys += ["replay_buffer_class", "replay_buffer_kwargs", "target_update_interval", "use_sde", "env_kwargs", "tau"]
    odd = [None, 0, -1, 3, 0.5, 1e99, True, "", "auto_", "x", [], [1, "step"], [[]], {}, {"eps": "a"}, "dict(", [{}]]
    rng = random.Random(0)
    refused = 0
    for _ in range(200):
        try:
            zoo_settings(
                rng.choice(["a2c", "ppo", "dqn", "td3", "sac"]), "Pendulum-v1", {rng.choice(keys): rng.choice(odd)}
            )
        except UsageError:
            refused += 1
    assert 100 < refused < 200


def test_the_environments_are_shared_out_and_never_multiplied():
    assert zoo_settings("a2c", "CartPole-v1", {"n_envs": 6}, workers=3).envs_per_worker == 2
    with pytest.raises(UsageError, match="n_envs is 6"):
        zoo_settings("a2c", "CartPole-v1", {"n_envs": 6}, workers=4)


@pytest.mark.parametrize(("given", "learned", "start"), [("auto", True, 1), ("auto_0.1", True, 0.1), (0.2, False, 0.2)])
def test_sacs_ent_coef_is_its_temperature(given, learned, start):
    zoo_settings("sac", "Pendulum-v1", {"ent_coef": given, "n_timesteps": 120, "batch_size": 8, "net_arch": [8]})
    result = a3c.train("Pendulum-v1", settings="sac.yml", dialect="zoo", workers=0, eval_episodes=1)
    temperature = a3c.load(result.last).policy.helpers["log_temperature"](1).exp().item()
    assert temperature == pytest.approx(start, rel=0.02)
    assert (temperature != pytest.approx(start, rel=1e-4)) == learned


def test_dqn_copies_its_target_network_whole():
    """A reward of 1 for ever is worth 10 at a discount of 0.9. Soft updates this rare would stay far below that."""
    entry = {"n_timesteps": 3000, "gamma": 0.9, "learning_rate": 0.02, "target_update_interval": 40, "net_arch": [8]}
    zoo_settings("dqn", "tests.toys:Endless-v0", entry | {"env_kwargs": {"counts": False}})
    result = a3c.train(
        "tests.toys:Endless-v0",
        settings="dqn.yml",
        dialect="zoo",
        workers=0,
        seed=1,
        eval_episodes=1,
        max_episode_length=50,
    )
    agent = a3c.load(result.last)
    assert agent.step(agent.make_env().reset()[0]).value == pytest.approx(10, abs=0.3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("algo", "env", "entry"),
    [
        ("a2c", "PongNoFrameskip-v4", ATARI | {"n_envs": 2}),
        ("dqn", "PongNoFrameskip-v4", ATARI | {"buffer_size": 200, "learning_starts": 40, "batch_size": 4}),
        ("ppo", "Pendulum-v1", {"n_envs": 2, "n_steps": 16, "use_sde": True, "sde_sample_freq": 4, "normalize": True}),
        ("ppo", "CartPole-v1", {"policy": "MlpLstmPolicy", "n_steps": 16, "batch_size": 8, "lstm_hidden_size": 8}),
        ("trpo", "CartPole-v1", {"n_steps": 32, "sub_sampling_factor": 2, "frame_stack": 2}),
        ("td3", "Pendulum-v1", {"noise_type": "ornstein-uhlenbeck", "noise_std": 0.5, "learning_starts": 40}),
        ("sac", "Pendulum-v1", {"use_sde": True, "train_freq": 8, "gradient_steps": 2, "learning_starts": 40}),
    ],
)
def test_an_entry_trains_resumes_and_plays(algo, env, entry):
    zoo_settings(algo, env, entry | {"n_timesteps": 64})
    brief = {"workers": 0, "eval_episodes": 1, "max_episode_length": 200}
    first = a3c.train(env, settings=f"{algo}.yml", dialect="zoo", run="r", **brief)
    before = a3c.load(first.last).policy.state_dict()
    agent = a3c.load(a3c.train(resume="r", steps=128).last)
    assert any(not torch.equal(weight, before[name]) for name, weight in agent.policy.state_dict().items())
    assert not events("r", "warning")
    with agent.make_env() as made:
        assert made.action_space.contains(agent.act(made.reset()[0]))
