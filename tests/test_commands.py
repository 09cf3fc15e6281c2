"""The commands as a whole: help, missing extras, the shipped agents and the wheel."""

import dataclasses
import json
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import yaml

from a3c.__main__ import COMMANDS
from a3c.config.schema import DEFINITIONS
from a3c.models.catalogue import shipped_agents
from a3c.runs import checkpoint
from tests.helpers import ROOT, command, environment, events, fresh_command, summary, train, train_briefly


@pytest.mark.parametrize("name", COMMANDS)
@pytest.mark.slow
def test_help_needs_no_torch(name):
    process = fresh_command(name, "--help", PYTHONPROFILEIMPORTTIME="1")
    assert process.returncode == 0 and f"python -m a3c.{name}" in process.stdout and "default:" in process.stdout
    assert "import time" in process.stderr and not re.search(r"\| +torch$", process.stderr, re.MULTILINE)


def test_every_setting_is_in_the_manual():
    manual = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    assert not [name for name in DEFINITIONS if f"`{name}`" not in manual]


@pytest.mark.parametrize(
    ("module", "given", "extra"),
    [
        ("minigrid", {"env": "MiniGrid-Fetch-5x5-N2-v0"}, "minigrid"),
        ("pybullet_envs_gymnasium", {"env": "HopperBulletEnv-v0"}, "pybullet"),
        ("mujoco", {"env": "Hopper-v5"}, "mujoco"),
        ("tensorboard", {"env": "CartPole-v1", "tensorboard_log": "board"}, "tensorboard"),
    ],
)
@pytest.mark.slow
def test_a_missing_extra_gives_its_install_command(module, given, extra):
    hide = f"import sys, a3c; sys.modules[{module!r}] = None; a3c.train(**{given!r})"
    process = subprocess.run([sys.executable, "-c", hide], env=environment(), capture_output=True, text=True)
    assert f'pip install ".[{extra}]"' in process.stderr.splitlines()[-1]


@pytest.mark.parametrize("env", ["LunarLander-v3", "minigrid-doorkey-5x5-v0", "CartPoleNoVel-v1", "Blackjack-v1"])
def test_other_families_train(env):
    assert train_briefly(env, max_episode_length=20).best.exists()


@pytest.mark.parametrize("preset", ["classic", "large"])
@pytest.mark.slow
def test_other_presets_train(preset):
    result = train("Pong-v5", preset=preset, steps=40, envs_per_worker=1, max_episode_length=9, eval_episodes=1)
    assert checkpoint.load(result.last).optimizer["step"] >= 2


@pytest.mark.slow
def test_the_headline_commands():
    words = ["--env", "mspacman-v5", "--workers", 8, "--envs-per-worker", 2, "--eval-episodes", 1, "-n", "2k"]
    process = fresh_command("main", *words, "--json")
    result = summary(process)
    assert "ALE/MsPacman-v5: frame skip 4, sticky actions 0.25" in process.stderr
    assert result["steps"] >= 2000 and result["steps_per_second"] == result["steps"] / result["seconds"]
    assert (result["best"], result["last"]) == ("modeldata/MsPacman-v5_1/best.pt", "modeldata/MsPacman-v5_1/last.pt")
    assert {"steps_per_second", "mean_return", "lr", "entropy", "value_loss"} <= set(
        events(result["run"], "progress")[-1]
    )
    recorded = yaml.safe_load(Path("logs/MsPacman-v5_1/settings.yml").read_text())
    assert recorded["seed"] == result["seed"] and "torch" in recorded["about"]["versions"]
    assert summary(command("play", "--render", "-n", 9, "--json", SDL_VIDEODRIVER="dummy"))["model"] == result["best"]


@pytest.mark.slow
def test_a_chatty_environment_does_not_spoil_the_json():
    Path("chatty.py").write_text("import ctypes\nprint('hello', end='')\nctypes.CDLL(None).printf(b'from C')")
    process = fresh_command(
        "main", "--env", "chatty:CartPole-v1", "--env-kwargs", "max_episode_steps:3", "-n", 9, "--json"
    )
    assert summary(process)["best_score"] == 3 and len(process.stdout.splitlines()) == 1 and "hello" in process.stderr


@pytest.mark.slow
def test_the_shipped_agents_are_small_and_documented():
    agents = shipped_agents()
    assert {"MsPacman-v5", "Pong-v5", "Breakout-v5", "BeamRider-v5", "SpaceInvaders-v5"} <= set(agents)
    assert sum(path.stat().st_size for path in agents.values()) < 20 * 10**6
    records = summary(command("zoo", "--json"))["agents"]
    for record, path in zip(records, agents.values(), strict=True):
        saved = checkpoint.load(path)
        assert saved.optimizer is None and saved.settings.env == record["env"]
        assert len(record["returns"]) == 30 and record["curve"] and "a3c.main" in record["command"]


@pytest.mark.parametrize("game", ["MsPacman", "Pong", "Breakout", "BeamRider", "SpaceInvaders", "Qbert", "Seaquest"])
def test_a_shipped_agents_command_gives_the_settings_that_it_was_trained_with(game):
    path = shipped_agents()[f"{game}-v5"]
    line = json.loads(path.with_suffix(".json").read_text())["command"]
    words = shlex.split(line.replace("&& python -m a3c.main --resume", ""))[3:]  # a later flag replaces an earlier one
    stored = dataclasses.asdict(checkpoint.load(path).settings)
    assert summary(command("main", *words, "--dry-run", "--json")) == stored


@pytest.mark.slow
def test_a_shipped_agent_still_scores_what_is_listed():
    (record,) = summary(command("zoo", "--env", "acrobot-v1", "--evaluate", "--json"))["agents"]
    assert sum(record["measured"]) / 30 == pytest.approx(record["mean"], rel=0.15)


@pytest.mark.slow
def test_the_wheel_trains_and_plays_from_an_empty_folder():
    Path("source/modeldata").mkdir(parents=True)
    for name in ("a3c", "settings", "modeldata/pretrained", "setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, Path("source", name))
    built = subprocess.run([sys.executable, "-m", "build", "-wn", "source"], capture_output=True, text=True)
    assert built.returncode == 0, built.stdout + built.stderr
    zipfile.ZipFile(next(Path("source/dist").glob("*.whl"))).extractall("site")
    site = Path("site").resolve()
    assert {path.relative_to(ROOT) for path in (ROOT / "a3c").rglob("*.py")} == {
        path.relative_to(site) for path in site.rglob("*.py")
    }
    assert summary(fresh_command("play", "-n", 5, "--json", PYTHONPATH=str(site)))["model"].startswith(str(site))
    words = ["--env", "Pong-v5", "-n", 8, "--workers", 1, "--envs-per-worker", 1, "--eval-episodes", 1, "--json"]
    assert Path(summary(fresh_command("main", *words, PYTHONPATH=str(site)))["best"]).exists()
