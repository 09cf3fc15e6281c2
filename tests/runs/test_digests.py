import functools
import subprocess
import sys
import threading
from argparse import Namespace

import numpy as np
import pytest
import torch

from a3c.runs.digests import of_code
from tests.helpers import environment


def maker(value):
    return lambda: value


def test_whatever_a_function_closes_over_tells_it_apart():
    values = [1, 1.5, "1", [1], (1, 2), {"a": 1}, {"a": 2}, {1}, np.ones(3), np.ones(4), torch.ones(2), torch.zeros(2)]
    values += [Namespace(size=1), Namespace(size=2), maker(1), maker(2), functools.partial(max, 1), int, float, None]
    assert len({of_code(maker(value)) for value in values}) == len(values)


def test_what_says_nothing_of_the_task_does_not():
    ring = []
    ring.append(ring)
    first, second = (maker([threading.Lock(), np.random.default_rng(seed), ring, sys.stderr]) for seed in (1, 2))
    assert of_code(first) == of_code(second)


@pytest.mark.slow
def test_it_is_the_same_in_another_process():
    script = "from a3c.runs.digests import of_code\nNAMES = {'a', 'b', 'c', 'd'}\n"
    script += (
        "class Env:\n    def f(self):\n        return 'a' in {'a', 'x', 'y'} and NAMES\nprint(of_code(lambda: Env()))"
    )
    processes = [
        subprocess.Popen([sys.executable, "-c", text], env=environment(PYTHONHASHSEED=seed), stdout=subprocess.PIPE)
        for seed, text in (("1", script), ("2", "\n\n" + script))
    ]
    first, second = (process.communicate()[0] for process in processes)
    assert first == second != b""
