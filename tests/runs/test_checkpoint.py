import dataclasses
import os
import random
from pathlib import Path

import pytest
import torch

import a3c
from a3c.errors import UsageError
from a3c.models import loading
from a3c.runs import checkpoint
from tests.helpers import train, train_briefly


@pytest.fixture
def path():
    return train_briefly().last


def test_it_holds_only_tensors_and_plain_values(path):
    content = torch.load(path, weights_only=True)
    assert (content["format"], content["version"], content["steps"]) == ("a3c-checkpoint", 2, 64)
    assert {"settings", "spaces", "weights", "statistics", "score", "checksum", "optimizer"} <= set(content)


@pytest.mark.slow
def test_any_cut_or_flipped_bit_is_refused_or_harmless(path):
    whole, expected, rng = path.read_bytes(), checkpoint.checksum(torch.load(path)), random.Random(0)
    damaged, refused = Path("damaged.pt"), 0
    for attempt in range(200):
        data, place = bytearray(whole), rng.randrange(len(whole))
        data[place] ^= 1 << rng.randrange(8)
        damaged.write_bytes(data if attempt % 4 else whole[:place])
        try:
            checkpoint.load(damaged)
        except UsageError as error:
            assert str(error).startswith("damaged.pt") and "\n" not in str(error)
            refused += 1
        else:  # the bit lay in the archive's padding
            assert checkpoint.checksum(checkpoint.read_tensors(damaged)) == expected
    assert refused > 130


class Trap:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"weights": Trap()}, "holds pickled Python objects"),
        ({"layer.weight": torch.zeros(2)}, "is not an a3c checkpoint"),
        ({"format": "a3c-checkpoint", "version": 3}, "has the newer format 3"),
        ({"format": "a3c-checkpoint", "version": 1}, "is damaged"),
    ],
)
def test_foreign_files_are_named_and_never_unpickled(content, cause):
    torch.save(content, "foreign.pt")
    with pytest.raises(UsageError, match=f"^foreign.pt {cause}"):
        loading.open_model(Path("foreign.pt"), None)
    assert not Path("unpickled").exists()


def test_settings_that_do_not_fit_the_weights_allocate_nothing(path):
    saved = checkpoint.load(path)
    huge = dataclasses.replace(saved.settings, hidden_size=8192, net_arch=[8192] * 16)
    checkpoint.save(dataclasses.replace(saved, settings=huge), path)
    with pytest.raises(UsageError, match="does not fit this network"):
        loading.open_model(path, None)


def test_load_starts_a_new_run_from_the_weights(path):
    result = train(load=path, steps=8, envs_per_worker=1, num_steps=8, lr=1e-9)
    assert (result.run, result.steps) == ("CartPole-v1_2", 8)
    torch.testing.assert_close(checkpoint.load(result.last).weights, checkpoint.load(path).weights)


def test_a_model_is_not_opened_for_the_wrong_game(path):
    with pytest.raises(UsageError, match=r"last\.pt was trained on CartPole-v1, not on ALE/Pong-v5"):
        a3c.load(path, env="Pong-v5")
