"""`.dat` files: the frames of the code that wrote them, and writing them."""

import json
import sys
from pathlib import Path

import cv2
import gymnasium
import numpy as np
import pytest
import torch

import a3c
from a3c import export
from a3c.envs.factory import EnvFactory
from a3c.models import loading
from a3c.runs import checkpoint
from tests.helpers import settings_for

LAYERS = {"conv1": (32, 1, 5, 5), "conv2": (32, 32, 5, 5), "conv3": (64, 32, 4, 4), "conv4": (64, 64, 3, 3)}
LAYERS |= {"critic_linear": (1, 8), "actor_linear": (18, 8)}


def write_dat(path, forget_bias):
    """Random weights for 18 actions. The LSTM's two biases have moved alike, as they do in training."""
    weights = {f"{name}.weight": torch.randn(shape) / 20 for name, shape in LAYERS.items()}
    weights |= {f"{name}.bias": torch.randn(shape[0]) for name, shape in LAYERS.items()}
    weights |= {"lstm.weight_ih": torch.randn(32, 1024), "lstm.weight_hh": torch.randn(32, 8)}
    moved = 3 * torch.randn(32)
    weights |= {"lstm.bias_ih": moved + forget_bias * (torch.arange(32) // 8 == 1), "lstm.bias_hh": moved}
    torch.save(weights, path)
    return weights


def run_export(monkeypatch, *words):
    monkeypatch.setattr(sys, "argv", ["export", *map(str, words)])
    export.main()


def a3g_frames(env_id, kind, actions):
    """Breakout as rl_a3c_pytorch plays it: each frame that its statistics see, and whether the agent sees it too."""
    env = gymnasium.make(env_id)
    ale, skips, screens = env.unwrapped.ale, "NoFrameskip" in env_id, []

    def frame_after(*moves):
        for move in moves:
            screens.extend(env.step(move)[0] for _ in range(4 if skips else 1))
        screen = np.max(screens[-3 if skips else -1 :], axis=0)[34:194]
        if kind == "mean":
            return cv2.resize(screen.mean(2) / 255, (80, 80))
        red, green, blue = cv2.split(cv2.resize(screen, (80, 80), interpolation=cv2.INTER_AREA))
        return 0.2989 * red + 0.587 * green + 0.114 * blue

    env.reset(seed=3)
    for _ in range(env.np_random.integers(1, 31) if skips else 0):
        env.step(0)
    yield frame_after(1, 2), True
    for action in actions:
        lives = ale.lives()
        frame = frame_after(action)
        if ale.lives() < lives:
            yield frame, False
            frame = frame_after(0, 1, 2)
        yield frame, True


@pytest.mark.parametrize(("env_id", "kind"), [("BreakoutNoFrameskip-v4", "area"), ("Breakout-v0", "mean")])
def test_a3g_frames_match_a_plain_version(env_id, kind):
    env = EnvFactory.of(settings_for(env_id, preset="classic", env_kwargs={"classic_frames": kind})).make(3)
    actions = [0, 3, 3] * 25  # it never serves
    observations = iter([env.reset(seed=3)[0], *(env.step(action)[0] for action in actions)])
    moments = []
    for frame, is_seen in a3g_frames(env_id, kind, actions):
        moments.append((frame.mean(), frame.std()))
        mean, std = np.average(moments, axis=0, weights=0.9999 ** np.arange(len(moments))[::-1])
        if is_seen:
            np.testing.assert_allclose(next(observations)[..., 0], (frame - mean) / std, atol=1e-4)
    assert len(moments) > len(actions) + 1  # a life was lost


def test_a_file_tells_by_its_biases_which_frames_it_needs():
    write_dat("old.dat", 0), write_dat("new.dat", 1)
    old, new = (loading.open_model(Path(name), "AlienNoFrameskip-v4").settings for name in ("old.dat", "new.dat"))
    assert (old.env_kwargs, old.crop["crop1"]) == ({}, 30)
    assert (new.env_kwargs, new.crop["crop1"]) == ({"classic_frames": "area"}, 34)

    Path("config.json").write_text(json.dumps({"Default": {"crop1": 0, "crop2": 210, "dimension2": 80}}))
    assert loading.open_model(Path("new.dat"), "Alien-v0", "config.json").settings.crop["crop2"] == 210
    env = a3c.load("old.dat", env="AlienNoFrameskip-v4", env_kwargs={"classic_frames": "Mean"}).make_env()
    assert env.unwrapped.describe() == "frame skip 4, sticky actions 0, classic_frames mean"


@pytest.mark.parametrize(("forget_bias", "kind"), [(0, "rgb2gray"), (1, "area"), (0, "area"), (1, "rgb2gray")])
def test_an_exported_file_is_the_same_network_and_comes_back_with_its_frames(forget_bias, kind, monkeypatch, capsys):
    original = write_dat("in.dat", forget_bias)
    saved = loading.open_model(Path("in.dat"), "Alien-v0")
    saved.settings.env_kwargs["classic_frames"] = kind
    saved.weights["encoders.0.conv2.weight"] = original["conv2.weight"].contiguous(memory_format=torch.channels_last)
    checkpoint.save(saved, Path("model.pt"))
    run_export(monkeypatch, "model.pt", "-o", "out.DAT")
    assert f"classic_frames:{kind}" in capsys.readouterr().err

    written = torch.load("out.DAT", weights_only=True)
    assert all(tensor.is_contiguous() for tensor in written.values())
    for weights in (original, written):
        weights["lstm.bias_ih"] = weights["lstm.bias_ih"] + weights.pop("lstm.bias_hh")
    torch.testing.assert_close(written, original)
    again = loading.open_model(Path("out.DAT"), "Alien-v0").settings
    assert again.env_kwargs.get("classic_frames", "rgb2gray") == kind


def test_what_cannot_be_a_dat_file_is_refused(monkeypatch):
    with pytest.raises(a3c.UsageError, match="only the network of --preset classic"):
        run_export(monkeypatch, "Pong-v5", "-o", "a.dat")
    with pytest.raises(a3c.UsageError, match=r"must end in \.onnx or \.dat"):
        run_export(monkeypatch, "Pong-v5", "-o", "a.pt")
    write_dat("in.dat", 0)
    with pytest.raises(a3c.UsageError, match="reads that file"):
        run_export(monkeypatch, "in.dat", "--env", "Alien-v0", "-o", "in.dat")
    assert [path.name for path in Path().iterdir()] == ["in.dat"]
