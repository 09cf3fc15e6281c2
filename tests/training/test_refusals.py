"""Mistakes are refused with status 2, in one message, before anything is written or started."""

import shutil
import subprocess
from pathlib import Path

import pytest

from a3c.errors import UsageError
from a3c.system import machine
from a3c.training.sizes import check_sizes
from tests.helpers import built, command, fresh_command, train, train_briefly


def assert_refused(process, *phrases):
    assert process.returncode == 2, process.stderr
    assert all(phrase in process.stderr for phrase in phrases), process.stderr
    assert len(process.stderr.splitlines()) == 1 and not process.stdout


@pytest.mark.parametrize(
    ("words", "phrase"),
    [
        ("--wrokers 2", "Did you mean --workers?"),
        ("--hyperparams gama:0.9", "Did you mean gamma?"),
        ("--optimizer Adma", "Did you mean Adam?"),
        ("--lr nan", "above 0 and at most 1"),
        ("--gamma 1.5", "from 0 to 1"),
        ("--workers -1", "from 0 to 256"),
        ("-n 1e99", "from 1 to 1,000,000,000,000"),
        ("--time -5m", "above 0"),
        ("--env", "expected at least one argument"),
        ("--env MsPacmen-v5", "Did you mean MsPacman-v5?"),
        ("--run ../up", "plain folder name"),
    ],
)
def test_the_command_refuses(words, phrase):
    assert_refused(command("main", *words.split()), phrase)
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("given", "phrase"),
    [
        ({"env": "Warlords-v5"}, "two-player"),
        ({"env": "CartPol-v1"}, "Did you mean CartPole-v1"),
        ({"env": "Pong-v5", "env_kwargs": {"framskip": 2}}, "Did you mean frameskip"),
        ({"env": "Pong-v5", "env_kwargs": {"mode": 77}}, "no mode 77"),
        ({"env": "CartPole-v1", "env_kwargs": {"mass": 2}}, "unexpected keyword argument 'mass'"),
        ({"env": "CartPole-v1", "preset": "classic"}, "for Atari games"),
        ({"env": "CartPole-v1", "gym_packages": "no_such_module"}, "Cannot import no_such_module"),
        ({"env": "CartPole-v1", "env_wrapper": "a3c.wrappers.TimeRemainig"}, "Did you mean TimeRemaining"),
        ({"env": "Answer-v0", "env_kwargs": {"sees": "text"}}, "observation space Text.* is not supported"),
        ({"env": "Pong-v5", "workers": 200, "envs_per_worker": 4000, "num_steps": 9000}, r"needs about [\d,.]+ GB"),
        ({"env": "CartPole-v1", "run": "pretrained"}, "shipped agents"),
        ({"resume": "absent"}, "no run absent"),
    ],
)
def test_the_plan_refuses(given, phrase):
    with pytest.raises(UsageError, match=phrase):
        train(**given)
    assert not list(Path().iterdir())


def mounted(mount):
    """Words that run a command with one more mount, which only it sees."""
    prefix = ["unshare", "--map-root-user", "--mount", "sh", "-c", f'{mount} && exec "$@"', "sh"]
    if not shutil.which("unshare") or subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("mount namespaces are not available")
    return prefix


@pytest.mark.slow
def test_too_little_shared_memory_is_refused():
    process = fresh_command("main", "--env", "Pong-v5", prefix=mounted("mount -t tmpfs -o size=1m tmpfs /dev/shm"))
    assert_refused(process, "MB of shared memory", "1.0 MB free", "--shm-size")


@pytest.mark.slow
def test_a_read_only_folder_is_refused():
    Path("locked").mkdir()
    prefix = mounted("mount -t tmpfs -o ro tmpfs locked")
    assert_refused(
        fresh_command("main", "--env", "CartPole-v1", "--model-dir", "locked", prefix=prefix), "Cannot write in locked"
    )


def test_a_file_in_place_of_a_folder_is_refused():
    Path("logs").touch()
    with pytest.raises(UsageError, match="Cannot write in logs"):
        train_briefly()


@pytest.mark.parametrize("preset", ["fast", "classic", "large"])
def test_every_preset_fits_dockers_shared_memory(preset, monkeypatch):
    asked = []
    monkeypatch.setattr(machine, "check_shared_memory", asked.append)
    monkeypatch.setattr(machine, "check_memory", lambda needed: None)
    settings, factory, spaces, _ = built("Adventure-v5", preset=preset, workers=8)  # the tallest screen, and 18 actions
    check_sizes(settings, spaces, factory)
    assert 2**20 < asked[0] < 63 * 2**20
