import importlib
import pickle

import pytest

from a3c import algos
from a3c.config.algorithms import ALGORITHMS
from a3c.config.layers import shipped_file
from a3c.config.schema import DEFINITIONS
from a3c.system import launcher
from tests.helpers import settings_for


@pytest.mark.parametrize("algo", ALGORITHMS)
def test_the_traits_name_a_class_settings_and_files_that_exist(algo):
    traits = ALGORITHMS[algo]
    assert algos.algorithm_class(algo).__name__ == traits.class_name
    assert set(traits.reads) <= set(DEFINITIONS) and all(map(shipped_file, traits.files))


def test_a_task_with_no_entry_gets_the_built_in_defaults():
    settings = vars(settings_for("MountainCar-v0"))
    assert {name for name in settings if settings[name] != DEFINITIONS[name].default} == {"env", "seed"}


def test_settings_travel_between_processes():
    settings = settings_for("CartPole-v1", algo="ppo", clip_range=0.1)
    copy = pickle.loads(pickle.dumps(settings))
    assert (copy, copy.clip_range, copy.traits) == (settings, 0.1, ALGORITHMS["ppo"])


@pytest.mark.parametrize("module", launcher.PRELOADED)
def test_what_the_fork_server_preloads_exists(module):
    """multiprocessing ignores a misspelt one, and each worker would then import torch for itself."""
    assert importlib.import_module(module)
