"""Settings files as people write and save them."""

import dataclasses
import json
import re
from pathlib import Path

import pytest

from a3c.config.algorithms import ALGORITHMS
from a3c.config.files import read_mapping, shipped, to_yaml
from a3c.config.spellings import parse_layer
from a3c.envs.defaults import resolve
from a3c.errors import UsageError
from a3c.optim.schedules import gamma_at
from a3c.runs import upgrade
from a3c.training.request import Request
from tests.helpers import command, settings_for, settings_of, summary

CLEAN = "env: CartPole-v1\nlr: 0.0001\nsteps: 1000000\nenv_kwargs:\n  speed: 0.002\n"


def resolved(content, **flags):
    Path("s.yml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return settings_of(Request.of(parse_layer({"seed": 1, **flags}), {}, "s.yml", None))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        '# mine\n{"env": "CartPole-v1", "lr": 1e-4, "steps": 1e6, "env_kwargs": {"speed": 0.002},}',
        "# café\n" + CLEAN.replace("1000000", "1,000,000"),
        CLEAN.replace("1000000", "1.000.000"),
        "Env: cartpole-V1\nLR: 1e-4\nn-timesteps: !!float 1e6\nEnv_Kwargs: {speed: 2e-3}",
        "env: CartPole-v1\nlearning_rate: '1E-4'\nsteps: 1_000_000\nenv_kwargs: dict(speed=2e-3)",
        json.dumps({"env": "CartPole-v1", "lr": 1e-4, "steps": "1M", "env_kwargs": {"speed": 2e-3}}, indent="\t"),
        "base: &base {lr: 1e-4, steps: 5}\nCartPole-v1:\n  <<: *base\n  steps: 1M\n  env_kwargs: {speed: 2.e-3}",
    ],
)
def test_every_way_to_write_it_gives_the_same_settings(content):
    assert resolved(content) == resolved(CLEAN)


def test_flags_beat_the_file_which_beats_the_shipped_settings():
    settings = resolved(
        "default: {gamma: 0.5, tau: 0.5}\natari: {tau: 0.6, lr: 0.1}\nPong-v5: {lr: 0.2}", env="pong", gamma=0.7
    )
    assert (settings.gamma, settings.tau, settings.lr, settings.count_lives) == (0.7, 0.6, 0.2, True)


@pytest.mark.parametrize("game", ["MsPacman", "Pong"])
def test_games_differ_only_in_their_crop(game):
    ours, other = (dataclasses.asdict(settings_for(f"{name}-v5", seed=1)) for name in (game, "Alien"))
    assert {name for name in ours if ours[name] != other[name]} == {"env", "crop"}


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ({}, (0, 0.003)),
        ({"log_barrier": 0}, (0.01, 0)),
        ({"log_barrier": 0, "entropy_coef": 0}, (0, 0)),
        ({"algo": "a2c"}, (0.01, 0)),
        ({"algo": "a3c.algos.a3c:A3C", "base_algo": "a3c"}, (0, 0.003)),
    ],
)
def test_atari_has_the_entropy_bonus_wherever_it_lacks_the_barrier(flags, expected):
    settings = resolve({"env": "Pong-v5", **flags})
    assert (settings.entropy_coef, settings.log_barrier) == expected


def test_the_large_preset_lies_over_the_fast_one():
    content = read_mapping(shipped("settings") / "atari.yml")
    expected = parse_layer({**content["fast"], **content["large"]})
    assert vars(settings_for("Pong-v5", preset="large")).items() >= expected.items()


@pytest.mark.parametrize(("optimizer", "name"), [("Adam", "conv_lr_scale"), ("RMSpropTFLike", "momentum")])
def test_a_setting_that_the_optimizer_would_ignore_is_refused(optimizer, name):
    assert settings_for("Pong-v5", optimizer=optimizer).optimizer == optimizer
    with pytest.raises(UsageError, match=f"{name} has no meaning for the optimizer {optimizer}"):
        settings_for("Pong-v5", optimizer=optimizer, **{name: 0.5})


def test_the_record_of_an_older_run_repeats_it_without_later_additions():
    record = resolved("env: Pong-v5\nabout: {format: 1, commands: [python -m a3c.main --env Pong-v5]}")
    assert {name: getattr(record, name) for name in upgrade.LATER if getattr(record, name)} == {
        "momentum": 0.9,
        "conv_lr_scale": 1,
        "action_repeat": 1,
    }
    assert resolved("env: Pong-v5").global_pool


def test_a_budget_replaces_the_shipped_one():
    assert (settings_for("Pong-v5").steps, settings_for("Pong-v5", time="8h").steps) == (10**7, None)
    assert settings_for("Pong-v5", target_score=18).steps == 10**7


def test_the_horizon_grows_by_equal_factors():
    settings = settings_for("Pong-v5", gamma=0.9, final_gamma=0.999)
    assert [1 / (1 - gamma_at(settings, spent, 7)) for spent in (0, 0.5, 1, 1.2)] == pytest.approx([10, 100, 1e3, 1e3])
    settings = settings_for("Pong-v5", gamma=0.9, final_gamma=0.999, gamma_steps="1k")
    assert [1 / (1 - gamma_at(settings, 0.7, steps)) for steps in (0, 500, 2000)] == pytest.approx([10, 100, 1e3])


def test_a_discount_replaces_the_schedule_below_it():
    rising = "env: Pong-v5\ngamma: 0.9\nfinal_gamma: 0.99"
    assert [gamma_at(resolved(rising, **given), 1, 0) for given in ({}, {"gamma": 0.5})] == pytest.approx([0.99, 0.5])
    assert gamma_at(resolved(rising, final_gamma=0.95), 0, 0) == pytest.approx(0.9)
    assert gamma_at(resolved(rising + "\ngamma_steps: 1M", final_gamma=0.95), 1, 0) == pytest.approx(0.95)


@pytest.mark.parametrize(("given", "gamma"), [({}, 0.98), ({"gamma": 0.9}, 0.9), ({"final_gamma": 0.999}, 0.97)])
def test_the_discount_follows_the_rewards_unless_one_is_given(given, gamma):
    assert gamma_at(settings_for("Pong-v5", **given), 0, 0, reward_gap=50) == pytest.approx(gamma)


def test_an_adaptive_discount_needs_its_limit():
    with pytest.raises(UsageError, match="adaptive_gamma needs final_gamma"):
        settings_for("Pong-v5", gamma=0.9, adaptive_gamma=True)


def test_a_zoo_entry():
    settings = resolved("""
Pendulum-v1:
  normalize: "{'norm_obs': True, 'norm_reward': False}"
  n_envs: 8
  n_timesteps: !!float 1e6
  policy: 'MlpLstmPolicy'
  n_steps: 8
  ent_coef: 0.0
  vf_coef: 0.4
  gae_lambda: 0.9
  frame_stack: 2
  learning_rate: lin_7e-4
  env_wrapper:
    - a3c.wrappers.TimeRemaining
    - gymnasium.wrappers.ClipReward:
        min_reward: -1e1
  policy_kwargs: "dict(log_std_init=-2, activation_fn=nn.Tanh,
                       net_arch=dict(pi=[32, 16], vf=[32, 16]))"
""")
    expected = {"env": "Pendulum-v1", "normalize_observations": True, "normalize_rewards": False, "steps": 10**6}
    expected |= {
        "envs_per_worker": 8,
        "num_steps": 8,
        "entropy_coef": 0,
        "value_coef": 0.4,
        "tau": 0.9,
        "memory": "lstm",
    }
    expected |= {"lr": "lin_0.0007", "net_arch": [32, 16], "activation": "tanh", "log_std_init": -2, "frame_stack": 2}
    assert expected.items() <= dataclasses.asdict(settings).items()
    assert settings.env_wrapper[1] == {"gymnasium.wrappers.ClipReward": {"min_reward": -10}}


def bomb(join):
    return "a0: &a0 {x: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {join % ', '.join([f'*a{n}'] * 9)}\n" for n in range(9))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("clip_range_vf: 0.2", "'clip_range_vf' is not a setting here"),
        ("policy_kwargs: dict(full_std=False)", "'full_std' is not a setting here"),
        ("policy_kwargs: dict(net_arch=open('ran', 'w'))", "holds code"),
        ("lr: !!python/object/apply:os.mkdir [ran]", "line 1: could not determine a constructor"),
        ("lr: 0.1\nlearning_rate: 0.2", "sets lr twice"),
        ("lr: 0.1\nlr: 0.2", "line 2 repeats the key lr"),
        ("gamma: 0,99", "gamma is '0,99', but it must be a number"),
        ("gamma: .nan", "from 0 to 1"),
        ("time: 1:30", "such as 90, 90s"),
        ("lr: [1\ngamma: 2", "line 2"),
        ("- lr", "key: value"),
        ("# nothing", "it is empty"),
        ("env_kwargs:\n\tg: 1", "line 2: a tab"),
        ("env: Pendulum-v1\nenv_kwarg: {g: 1}", "Did you mean env_kwargs"),
        ("Pong-v5: {lr: 0.1}\nBreakout-v5: {lr: 0.1}", "choose one with --env"),
        ("env: Acrobot-v1\nCartPole-v1: {lr: 0.1}", "no entry for Acrobot-v1"),
        ("about: {format: 3}", "newer format 3"),
        ("# café\nlr: 0.1".encode("cp1252"), "Save it as UTF-8"),
        ("env_kwargs:\n\u00a0\u00a0lr: 0.1", "line 2 is indented with a no-break space"),
        ("lr:\u00a00.1\ngamma: 0.9", "It holds no-break spaces"),
        ('// mine\n{"lr": 0.1}', "A comment starts with #"),
        ("steps: 100.000", "is ambiguous: write 100 or 100000"),
        ("CartPole-v1: {steps: 2.500}", "is ambiguous"),
        (bomb("[%s]"), "expands to more than"),
        (bomb("{<<: [%s]}"), "expands to more than"),
        ("a: &a [*a]", "nested more than"),
        ("a: " + "[" * 5000, "nested more than"),
        ("#" * 300_000, "larger than 256 KB"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_files_are_refused_with_their_cause(content, cause):
    with pytest.raises(UsageError, match=r"s\.yml") as refusal:
        resolved(content)
    assert cause in str(refusal.value) and not Path("ran").exists()


def test_written_settings_read_back_the_same():
    settings = settings_for("Qbert-v5", env_kwargs={"a": "1e-4", "b": 1e-7, "c": "010", "d": "no"}, time=1e-5)
    assert resolved(to_yaml(dataclasses.asdict(settings)), seed=0) == settings


@pytest.mark.slow
def test_a_dry_run_prints_what_settings_takes():
    first = command(
        "main", "--env", "pong-v4", "--net-arch", 32, 16, "--target-score", "-1e1", "--no-count-lives", "--dry-run"
    )
    assert not list(Path().iterdir())
    Path("s.yml").write_text(first.stdout)
    assert summary(command("main", "--settings", "s.yml", "--dry-run", "--json")) == read_mapping("s.yml")
    for line in ("count_lives: false  # the command line", "gamma: 0.97  # settings/atari.yml: fast", "memory: lstm"):
        assert line in first.stdout.splitlines()
    assert re.search(r"^player_sprite: .*  # found by trying the joystick$", first.stdout, re.MULTILINE)
    assert {"net_arch": [32, 16], "target_score": -10, "count_lives": False}.items() <= read_mapping("s.yml").items()


def test_crop_tables():
    Path("c.json").write_bytes('{"ms_pacman": {"Crop1": 4, "crop2": "8", "dimension2": 80.0}}'.encode("utf-8-sig"))
    assert resolve({"env": "MsPacman", "preset": "fast"}, "c.json").crop == {"crop1": 4, "crop2": 8, "dimension2": 80}
    assert resolve({"env": "Pong", "preset": "fast"}, "c.json").crop["crop1"] == 34
    assert resolve({"env": "Alien", "preset": "fast"}, None).crop is None
    assert resolve({"env": "Alien", "preset": "classic"}, None).crop["crop1"] == 30
    Path("c.json").write_text('{"Pong": {"crop1": 150, "crop2": 0, "dimension2": 80}}')
    with pytest.raises(UsageError, match=r"c\.json: Pong .* at least 32 rows"):
        resolve({"env": "Pong", "preset": "fast"}, "c.json")


def test_every_shipped_entry_is_valid():
    entries = read_mapping(shipped("settings") / "gymnasium.yml") | read_mapping(shipped("settings") / "atari.yml")
    assert all(parse_layer(entry, name) for name, entry in entries.items())


@pytest.mark.parametrize("algo", [algo for algo, traits in ALGORITHMS.items() if traits.recurrent])
def test_every_recurrent_algorithm_takes_the_classic_network(algo):
    settings = settings_for("Pong-v5", preset="classic", algo=algo)
    assert (settings.memory, settings.hidden_size, settings.frame_stack, settings.max_pool) == ("lstm", 512, 1, False)
    with pytest.raises(UsageError, match="fixed network: memory"):
        settings_for("Pong-v5", preset="classic", algo=algo, memory="none")


def test_a_short_budget_gets_shorter_rollouts_unless_they_were_tuned_or_chosen():
    def num_steps(env, **given):
        return settings_for(env, **given).num_steps

    assert (num_steps("MountainCar-v0", steps="50k"), num_steps("MountainCar-v0", steps="51k")) == (8, 16)
    assert num_steps("CartPole-v1", steps="20k") == num_steps("MountainCar-v0", steps="20k", num_steps=16) == 16
