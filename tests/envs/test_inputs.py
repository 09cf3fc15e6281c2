"""Inputs of any size and form reach the network whole, or are refused."""

import importlib

import cv2
import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces

import a3c
from a3c.envs import images, masks
from a3c.envs.actions import ActionCodec
from a3c.envs.spaces import describe
from a3c.interop.onnx import to_onnx
from a3c.models.loading import restore_policy
from a3c.runs import checkpoint
from tests.helpers import SMALL, command, events, summary
from tests.simulators import LAMPS, Lamps, variant
from tests.toys import Endless

QUICK = {"workers": 0, "seed": 0, "steps": 5000, "num_steps": 4, "gamma": 0}
BRIEF = {"workers": 0, "steps": 64, **SMALL}


def showing(shape, show, dtype=np.float32, **members):
    space = spaces.Box(0, 255, shape, dtype) if dtype == np.uint8 else spaces.Box(-np.inf, np.inf, shape, dtype)
    return variant(observation_space=space, show=show, **members)


def table(axis):
    """Large noise along one line of an axis, and a faint signal elsewhere."""

    def show(self):
        cells = np.zeros((6, 6, 6), np.float32)
        np.moveaxis(cells, axis, 0)[5] = self.np_random.normal(1e5, 1e4, (6, 6))
        cells[self.lit, 1, 2] = 1e-3
        return cells

    return showing((6, 6, 6), show)


FAINT = {
    "a vector": showing((4,), lambda self: np.append(1e-12 * LAMPS[self.lit], 300.1).astype(np.float32)),
    "beyond float32": showing((3,), lambda self: 1e-60 * LAMPS[self.lit].astype(float), np.float64),
    "channels of a table": table(2),
    "rows of a table": table(0),
    "tensors": showing((3,), lambda self: torch.tensor(LAMPS[self.lit], requires_grad=True)),
}


@pytest.mark.parametrize("name", FAINT)
def test_every_input_is_scaled_by_its_own_size(name):
    assert a3c.train(FAINT[name], **QUICK).final_score >= 5.5


@pytest.mark.slow
@pytest.mark.parametrize("name", ["beyond float32", "rows of a table"])
def test_such_scales_are_exported(name):
    model = checkpoint.load(a3c.train(FAINT[name], **BRIEF).last)
    assert to_onnx(restore_policy(model), model.spaces, model.settings)[1] == ["observation", "state"]


@pytest.mark.parametrize("wrapper", ["NormalizeObservation", "NormalizeReward"])
def test_a_wrapper_with_statistics_of_its_own_is_refused(wrapper):
    with pytest.raises(a3c.UsageError, match=f"{wrapper}.*normalize_observations"):
        a3c.train("CartPole-v1", env_wrapper=[f"gymnasium.wrappers.{wrapper}"], **BRIEF)
    with pytest.raises(a3c.UsageError, match=wrapper):
        a3c.train(lambda: gymnasium.wrappers.TimeLimit(getattr(gymnasium.wrappers, wrapper)(Lamps()), 9), **BRIEF)


def test_a_huge_discrete_observation_is_refused():
    with pytest.raises(a3c.UsageError, match="1,000,000 values, and the limit is 100,000"):
        a3c.train(variant(observation_space=spaces.Discrete(10**6), show=lambda self: 0), **BRIEF)


@pytest.mark.parametrize(("shape", "place"), [((2, 3), (1, 2)), ((2, 7, 6), (1, 4, 5))])
def test_a_nan_is_reported_with_its_place(shape, place, capsys):
    def show(self):
        prices = np.zeros(shape, np.float32)
        prices[place] = np.nan
        return {"day": 0, "prices": prices}

    space = spaces.Dict(day=spaces.Discrete(2), prices=spaces.Box(-1, 1, shape))
    with pytest.raises(a3c.RunError, match="NaN or infinite observation"):
        a3c.train(variant(observation_space=space, show=show), **BRIEF)
    assert f"in observation_prices{list(place)}." in capsys.readouterr().err


@pytest.mark.parametrize("shape", [(3, 30, 40, 3), (2, 33, 47, 6), (2, 7, 8, 1)])
def test_a_batch_is_resized_as_its_images_are_one_by_one(shape):
    batch = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    planes = batch.transpose(0, 3, 1, 2).reshape(-1, *shape[1:3])
    expected = np.array([cv2.resize(plane, (10, 15), interpolation=cv2.INTER_AREA) for plane in planes])
    found = images.resized(batch, 15, 10).transpose(0, 3, 1, 2).reshape(expected.shape)
    assert np.abs(found.astype(int) - expected).max() <= 1


@pytest.mark.parametrize(
    ("size", "shapes"),
    [("auto", [(60, 80, 3), (8, 8, 1)]), (None, [(240, 320, 3), (8, 8, 1)]), ("30x40", [(30, 40, 3), (30, 40, 1)])],
)
def test_image_size(size, shapes):
    space = spaces.Dict(camera=spaces.Box(0, 255, (3, 240, 320), np.uint8), map=spaces.Box(0, 255, (8, 8), np.uint8))
    result = a3c.train(variant(observation_space=space, show=lambda self: space.sample()), image_size=size, **BRIEF)
    assert [part.shape for part in checkpoint.load(result.last).spaces.parts()] == shapes
    assert a3c.load(result.last).act(space.sample()) in range(3)


def test_image_size_is_a_flag_of_two_numbers():
    for words, size in ((["60", "80"], [60, 80]), (["None"], None)):
        process = command(
            "main", "--env", "CartPole-v1", "--workers", "0", "--image-size", *words, "--dry-run", "--json"
        )
        assert summary(process)["image_size"] == size


def test_masks_mean_what_they_mean_to_gymnasiums_sample():
    space = spaces.Dict(
        a=spaces.Discrete(3), b=spaces.Tuple((spaces.Box(0, 1), spaces.MultiDiscrete([2, 2]))), c=spaces.MultiBinary(3)
    )
    space.seed(0)
    on = [np.int8(each) for each in ([1, 0], [1, 1], [0, 2, 1])]
    for first in (np.int8([0, 1, 1]), None):
        mask = {"a": first, "b": (None, (on[0], on[1])), "c": on[2]}
        drawn = np.array([[each["a"], *each["b"][1], *each["c"]] for each in (space.sample(mask) for _ in range(99))])
        codec = ActionCodec(describe(space, "action"))
        allowed = [
            value in drawn[:, column] for column, size in enumerate(codec.discrete_sizes) for value in range(size)
        ]
        assert masks.checked_mask(mask, codec).tolist() == allowed


def only_lit(self):
    return {"button": LAMPS[self.lit].astype(np.int8), "hand": np.ones(2, np.int8)}


BOTH_HANDS = {
    "action_space": spaces.Dict(button=spaces.Discrete(3), hand=spaces.Discrete(2)),
    "is_right": lambda self, action: action["button"] == self.lit,
}
MASKED = {
    "a dict": variant(tell=lambda self: {"action_mask": only_lit(self)}, **BOTH_HANDS),
    "an attribute": variant(action_masks=property(lambda self: LAMPS[self.lit] > 0)),
    "a dict in the observation": variant(
        observation_space=spaces.Dict(
            action_mask=spaces.Dict(button=spaces.MultiBinary(3), hand=spaces.MultiBinary(2))
        ),
        show=lambda self: {"action_mask": only_lit(self)},
        **BOTH_HANDS,
    ),
}


@pytest.mark.parametrize("name", MASKED)
def test_masks_hold_in_every_form(name):
    result = a3c.train(MASKED[name], **BRIEF)
    assert {event["return"] for event in events(result.run, "episode")} == {result.final_score} == {6}


def test_a_run_says_when_it_cuts_an_episode_and_when_it_makes_no_update(capsys):
    a3c.train(Endless, algo="dqn", learning_starts=500, workers=0, steps=64, net_arch=8, eval_episodes=1)
    said = capsys.readouterr().err
    assert "a3c cut an episode at 10,000 steps" in said
    assert "No update was made" in said
    result = a3c.train(Lamps, algo="dqn", workers=0, steps=400)
    assert checkpoint.load(result.last).settings.learning_starts == 100
    assert not {"cut", "No"} & set(capsys.readouterr().err.split())


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        *((f"IdentityEnv{kind}", {}) for kind in ("", "Box", "MultiBinary", "MultiDiscrete")),
        ("FakeImageEnv", {}),
        ("FakeImageEnv", {"channel_first": True, "discrete": False}),
        ("SimpleMultiObsEnv", {}),
        ("SimpleMultiObsEnv", {"channel_last": False, "discrete_actions": False}),
        *(("BitFlippingEnv", {kind: True}) for kind in ("continuous", "discrete_obs_space", "image_obs_space")),
    ],
)
def test_the_test_environments_of_stable_baselines3_train(name, arguments):
    env = getattr(importlib.import_module("stable_baselines3.common.envs"), name)(**arguments)
    assert a3c.train(env, **BRIEF).final_score is not None
    if name == "BitFlippingEnv":
        algo = "sac" if "continuous" in arguments else "dqn"
        assert a3c.train(env, algo=algo, hindsight=0.8, workers=0, steps=100, batch_size=8, net_arch=8, eval_episodes=1)
