import contextlib
import itertools
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import imageio_ffmpeg
import numpy as np
import pytest
from PIL import Image

from a3c.errors import UsageError
from a3c.models import catalogue, loading, trust
from a3c.viewing.player import play
from tests.helpers import command, environment, summary, train_briefly, until


@pytest.mark.slow
def test_a_checkpoint_copied_alone_plays_to_the_same_scores():
    wrappers = ["a3c.wrappers.TimeRemaining"]
    result = train_briefly("Pendulum-v1", env_wrapper=wrappers, env_kwargs={"g": 3}, frame_stack=2)
    here = command("play", "--episodes", 3, "--seed", 5, "--stochastic", "--json")
    assert f"the best model of the run {result.run}" in here.stderr
    Path("elsewhere").mkdir()
    shutil.copy(result.best, "elsewhere/model.pt")
    os.chdir("elsewhere")
    there = summary(command("play", "model.pt", "--episodes", 3, "--seed", 5, "--stochastic", "--json"))
    assert there["returns"] == summary(here)["returns"] and len(set(there["returns"])) == 3
    assert (there["env"], there["lengths"], there["truncated"]) == ("Pendulum-v1", [200] * 3, [True] * 3)
    assert (there["mean"], there["std"]) == pytest.approx((np.mean(there["returns"]), np.std(there["returns"])))


def test_which_model_is_taken():
    def choose(named=None, **options):
        return catalogue.choose(named, Path("modeldata"), **options)[0]

    assert choose().name == "MsPacman-v5.pt"
    pole, unsaved = train_briefly(), train_briefly("Acrobot-v1", save_score_level=0, max_episode_length=5)
    assert choose() == unsaved.last
    assert choose(env="cartpole-v1") == choose(pole.run) == choose(str(pole.best.parent)) == pole.best
    assert choose(pole.run, last=True) == pole.last
    assert choose(env="ALE/Pong-v5").name == choose("Pong-v5").name == "Pong-v5.pt"
    assert choose(env="CartPole-v1", pretrained=True).name == "CartPole-v1.pt"
    with pytest.raises(UsageError, match="Did you mean CartPole-v1_1"):
        choose("CartPole-v1_2")
    with pytest.raises(UsageError, match="No agent for Alien-v5"):
        choose(env="Alien-v5")

    dqn = train_briefly(algo="dqn")
    assert choose(algo="dqn") == choose(env="CartPole-v1", algo="dqn") == dqn.best
    assert choose(algo="a3c") == unsaved.last and choose(env="CartPole-v1", algo="a3c") == pole.best
    assert choose(env="Pong-v5", algo="a3c").name == "Pong-v5.pt"
    with pytest.raises(UsageError, match="No trpo agent for Pong-v5"):
        choose(env="Pong-v5", algo="trpo")
    with pytest.raises(UsageError, match="has none by ppo"):
        choose(algo="ppo", last=True)


@pytest.mark.slow
def test_users_modules_reach_every_process_but_a_stranger_must_name_them():
    Path("mine.py").write_text(
        "import gymnasium, pathlib\nfrom tests.toys import Endless, Scaled\npathlib.Path('imported').touch()\n"
        "gymnasium.register('Mine-v0', Endless, max_episode_steps=3)\n"
    )
    Path("s.yml").write_text("env_wrapper:\n  - mine.Scaled:\n      factor: 1e1\n")
    words = ["--env", "Mine-v0", "--gym-packages", "mine", "--env-kwargs", "reward:2", "--settings", "s.yml"]
    trained = summary(command("main", *words, "-n", 500, "--workers", 1, "--json"))
    assert trained["best_score"] == 60 and '"return": 60.0' in Path("logs/Mine-v0_1/events.jsonl").read_text()
    assert summary(command("play", "--env-kwargs", "reward:3", "--json"))["mean"] == 90

    Path("modeldata/downloaded").mkdir()
    shutil.copy(trained["best"], "modeldata/downloaded")
    Path("imported").unlink()
    refused = command("play", "downloaded")
    assert refused.returncode == 2 and "add: --gym-packages mine" in refused.stderr and not Path("imported").exists()
    assert summary(command("play", "downloaded", "--gym-packages", "mine", "--json"))["mean"] == 60


@pytest.mark.parametrize("wrapper", ["gymnasium.make", "gymnasium.wrappers.RecordVideo", "gymnasium.core.os.system"])
def test_an_allowed_module_lends_only_its_plain_wrappers(wrapper):
    path = catalogue.shipped_agents()["CartPole-v1"]
    saved = loading.open_model(path, None)
    saved.settings.env_wrapper.append({wrapper: {}})
    with pytest.raises(UsageError, match="would run code from gymnasium"):
        trust.check_imports(saved, path, {})


@pytest.mark.slow
def test_watching_does_not_change_the_game():
    class Counter:
        frames = 0

        def show(self, frame, rate):
            self.frames += 1
            return True

    path, screen = catalogue.shipped_agents()["MsPacman-v5"], Counter()
    saved = loading.open_model(path, None)
    arguments = (loading.restore_policy(saved), *loading.factory_for(saved, path, {}), 1, 3, 1.0, 400)
    assert list(play(*arguments)) == list(play(*arguments, [screen])) and screen.frames == 1600


@pytest.mark.slow
def test_mp4_is_h264_in_colour_at_real_speed():
    assert summary(command("play", "--video", "out/a b.MP4", "-n", 30, "--json"))["truncated"] == [True]
    about, *frames = imageio_ffmpeg.read_frames("out/a b.MP4")
    assert (about["codec"], about["size"], about["fps"], len(frames)) == ("h264", (320, 420), 60, 120)
    assert np.ptp(np.frombuffer(frames[-1], np.uint8).reshape(-1, 3).mean(0)) > 20


@pytest.mark.slow
def test_gif_of_a_gymnasium_environment():
    summary(command("play", "--env", "CartPole-v1", "--video", "a.gif", "-n", 50, "--json"))
    with Image.open("a.gif") as gif:
        assert (gif.size, gif.n_frames) == ((600, 400), 15)


@pytest.mark.slow
def test_without_a_display_it_points_to_video():
    process = command("play", "--render")
    assert process.returncode == 2 and "--video" in process.stderr and "Traceback" not in process.stderr


def test_ctrl_c_while_the_window_opens_is_not_lost(monkeypatch):
    from a3c.viewing.window import Window, pygame

    def set_mode(*arguments, real=pygame.display.set_mode):
        with contextlib.suppress(KeyboardInterrupt):  # as pygame does
            signal.raise_signal(signal.SIGINT)
        return real(*arguments)

    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setattr(pygame.display, "set_mode", set_mode)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
    try:
        with contextlib.closing(Window("a3c")) as window, pytest.raises(KeyboardInterrupt):
            window.show(np.zeros((210, 160, 3), np.uint8), 60)
    finally:
        signal.signal(signal.SIGINT, before)


@pytest.fixture
def display():
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("needs Xvfb and xdotool")
    line = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as server:
        yield environment(DISPLAY=f":{server.stdout.readline().strip()}")
        server.terminate()


@pytest.mark.parametrize(("ending", "status"), [("key", 0), ("signal", 143)])
@pytest.mark.slow
def test_the_window_opens_and_closes_cleanly(display, ending, status):
    def xdotool(*words):
        return subprocess.run(["xdotool", *words], env=display, capture_output=True, text=True).stdout

    def under_the_pointer():
        return xdotool("getmouselocation").rpartition(":")[2].strip()

    line = [sys.executable, "-m", "a3c.play", "--render", "--episodes", "99"]
    with subprocess.Popen(line, env=display, stderr=subprocess.PIPE, text=True) as player:
        try:
            until(lambda: "480x630" in xdotool("getwindowgeometry", under_the_pointer()), 60)
            if ending == "signal":
                player.send_signal(signal.SIGTERM)
            else:
                until(lambda: xdotool("key", "Escape") or player.poll() is not None, 30)
            assert player.wait(30) == status and "Traceback" not in player.stderr.read()
        finally:
            player.kill()


@pytest.mark.slow
def test_the_window_pauses_and_plays_single_steps(display, monkeypatch):
    from a3c.viewing.window import Window, pygame

    monkeypatch.setenv("DISPLAY", display["DISPLAY"])
    monkeypatch.setenv("SDL_VIDEODRIVER", "x11")
    steps, paused_at, paints = [], [], itertools.count()
    keys = ["Right", "Right", "space", "Escape"]

    def press(key):
        subprocess.run(["xdotool", "key", key], env=display, check=True)

    def flip(real=pygame.display.flip):
        """Once the window has stood still for five repaints, press the next key."""
        real()
        if "paused" in pygame.display.get_caption()[0] and next(paints) % 5 == 4 and len(paused_at) < len(keys):
            press(keys[len(paused_at)])
            paused_at.append(len(steps))

    def on_step(observations, actions):
        steps.append(actions)
        if len(steps) in (5, 20):
            press("space")

    monkeypatch.setattr(pygame.display, "flip", flip)
    path = catalogue.shipped_agents()["Pong-v5"]
    saved = loading.open_model(path, None)
    arguments = (loading.restore_policy(saved), *loading.factory_for(saved, path, {}), 1, 3, 1.0, 100)
    with contextlib.closing(Window("a3c")) as window:
        list(play(*arguments, [window], on_step, between_steps=window.wait_while_paused))
    first = paused_at[0]
    assert 5 <= first < 15 and paused_at[1:3] == [first + 1, first + 2] and 20 <= paused_at[3] == len(steps) < 30
