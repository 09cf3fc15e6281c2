"""Nothing of the user's is lost, and nothing secret is written."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from setuptools.config.setupcfg import read_configuration

from tests.cases.helpers import POLE, TINY, files, refusal, train
from tests.helpers import ROOT, command, environment, fresh_command, summary
from tests.training.test_trackers import STAND_IN

pytestmark = pytest.mark.slow


def test_no_output_replaces_an_input_or_a_stored_model():
    shutil.copy(train(*POLE)["last"], "mine.pt")
    shutil.copy("mine.pt", "model.gif")
    Path("link.npz").symlink_to("mine.pt")
    Path("logs/studies.db").write_bytes(b"a study")
    Path("tuned.yml").write_text("gamma: 0.9")
    Path("prices.csv").write_text("1")
    for words in (
        ["play", "mine.pt", "-n", 5, "--record", "mine.pt"],
        ["play", "mine.pt", "-n", 5, "--record", "link.npz"],
        ["play", "model.gif", "-n", 5, "--video", "model.gif"],
        ["play", "mine.pt", "-n", 5, "--video", "both.gif", "--record", "both.gif"],
        ["play", "mine.pt", "-n", 5, "--env-kwargs", "table:prices.csv", "--record", "prices.csv"],
        ["tune", *POLE, "-o", "logs/studies.db"],
        ["tune", *POLE, "--storage", "sqlite:///new.study", "-o", "new.study"],
        ["tune", *POLE, "--settings", "tuned.yml"],
        ["report", "-o", "mine.pt"],
        ["report", "--episodes-csv", "logs/CartPole-v1_1/events.jsonl"],
    ):
        assert "Cannot write" in refusal(*words), words


def test_a_table_is_written_whole_or_the_command_fails():
    train(*POLE, "--log-info", "x"), train(*POLE, "--env-kwargs", "render_mode:\u8868")
    line = [sys.executable, "-m", "a3c.report", "--format", "csv"]
    table = subprocess.run(line, env=environment(PYTHONIOENCODING="cp1252"), capture_output=True, check=True).stdout
    assert "\u8868" in table.decode()
    with open("/dev/full", "w") as full:
        process = subprocess.run(line, env=environment(), stdout=full, stderr=subprocess.PIPE, text=True)
    assert process.returncode == 1 and "No space left" in process.stderr and "Traceback" not in process.stderr


def test_no_torch_with_unsafe_loading_is_accepted():
    declared = read_configuration(ROOT / "setup.cfg")["options"]["install_requires"]
    (torch,) = (each for each in map(Requirement, declared) if each.name == "torch")
    assert ["2.9.1" in torch.specifier, "2.10.0" in torch.specifier] == [False, True]


def test_the_users_files_outlive_a_deleted_run_and_its_successor():
    words = [*POLE, "--seeds", 1, "--run", "exp"]
    train(*words)
    mine = [Path("logs/exp_seed1/notes.txt"), Path("modeldata/exp_seed1/favourite.pt")]
    for path in mine:
        path.write_text("mine")
    assert summary(command("runs", "--delete", "exp_seed1", "--json"))["deleted"] == ["exp_seed1"]
    assert train(*words)["runs"][0]["steps"] == 64
    assert [path.read_text() for path in mine] == ["mine"] * 2


@pytest.mark.parametrize("protected", ["logs/b", "logs/b/events.jsonl"])
def test_one_read_only_run_keeps_all_from_being_deleted(protected):
    train(*POLE, "--run", "a"), train(*POLE, "--run", "b")
    Path(protected).chmod(0o555)
    assert f"{protected} is read-only" in refusal("runs", "--delete", "a", "b")


CONFIG = """
class Config:
    def update(self, settings, **keywords):
        pathlib.Path("config.json").write_text(json.dumps(settings))
"""
SERVICE = """
import gymnasium
def build(api_key, server):
    if (api_key, server) != ("s3cr3t-k3y", {"url": "pg://me:pa55w0rd@host/db"}):
        raise ValueError(f"refused {api_key}")
    return gymnasium.make("CartPole-v1").unwrapped
gymnasium.register("Service-v0", build, max_episode_steps=9)
"""


def test_a_secret_is_in_nothing_that_is_written():
    Path("service.py").write_text(SERVICE)
    Path("wandb.py").write_text(STAND_IN.replace("(log=log,", "(log=log, config=Config(),").format("pass") + CONFIG)
    Path("space.yml").write_text("lr: [0.01]")
    secrets = ["--env-kwargs", "api_key:s3cr3t-k3y", "server:dict(url='pg://me:pa55w0rd@host/db')"]
    words = ["--env", "service:Service-v0", "-n", 64, *secrets, *TINY]
    said = [
        command("main", *words, "--workers", 1, "--run", "r", "--track", "wandb", "--save-freq", 32),
        command("main", *words, "--dry-run"),
        command("export", "r", "-o", "r.onnx"),
        fresh_command("tune", *words, "--n-trials", 1, "--search-space", "space.yml"),
        command("main", "--resume", "r", "-n", 128, *secrets),
        command("play", "r", A3C_ENV_KWARGS_API_KEY="s3cr3t-k3y", A3C_ENV_KWARGS_SERVER_URL="pa55w0rd"),
    ]
    assert [each.returncode for each in said] == [0] * 6, [each.stderr for each in said]
    written = {name: content for name, content in files().items() if name != "service.py"}
    assert {"config.json", "r.onnx", "logs/studies.db", "tuned.yml", "modeldata/r/best.pt"} <= set(written)
    for name, content in [*written.items(), *((each.args, (each.stdout + each.stderr).encode()) for each in said)]:
        assert b"s3cr3t" not in content and b"pa55w0rd" not in content, name
    assert "Set the environment variable A3C_ENV_KWARGS_API_KEY" in refusal("play", "r")
    assert "wrong-key" not in refusal("play", "r", "--env-kwargs", "api_key:wrong-key", secrets[2])


def test_someone_elses_run_imports_nothing_even_in_the_model_folder():
    Path("theirs.py").write_text("import pathlib; pathlib.Path('imported').touch()\nfrom tests.own_parts import Dense")
    train(*POLE, "--run", "r", "--gym-packages", "theirs", "--encoder", "theirs:Dense", "--model-dir", "their_models")
    shutil.copytree("their_models", "modeldata")
    Path("their_models").rename("moved")
    Path("imported").unlink()
    for words in (["play", "r"], ["export", "r", "-o", "r.onnx"], ["main", "--load", "r"]):
        assert "would run code from theirs" in refusal(*words)
    assert "would run code from theirs" in refusal("play", "moved/r", XDG_STATE_HOME=str(Path("other").resolve()))
    assert command("play", "moved/r").returncode == 0

    train("--resume", "r", "-n", 128, "--gym-packages", "theirs", "--log-dir", "my_logs")
    assert command("play", "r").returncode == 0


def test_an_edit_of_the_recorded_settings_is_not_overwritten():
    train(*POLE, "--run", "r")
    path = Path("logs/r/settings.yml")
    written = path.read_text()
    path.write_text(written.replace("\nlr: 0.002", "\nlr: 1e-4").replace("\nsteps: 64", "\nsteps: 128"))
    assert "add to --resume: --steps 128 --lr 0.0001" in refusal("main", "--resume", "r")
    assert "was edited" in command("report").stderr
    assert train("--resume", "r", "--steps", 128, "--lr", 0.0001)["steps"] == 128

    written = path.read_text()
    path.write_text(written.replace("\noptimizer: Soap", "\noptimizer: Adam"))
    assert "optimizer cannot change on --resume" in refusal("main", "--resume", "r", "-n", 192)
    path.write_text(written.replace("\nlr:", "\nrl:"))
    assert "Mend that file" in refusal("main", "--resume", "r", "-n", 192)
