"""Small environments that fail when an algorithm is wrong, or misbehave on request."""

import ctypes
import multiprocessing
import os
import signal
import socket
import time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces


class Recall(gymnasium.Env):
    """A cue shows in the first step only, and must be named in the fifth. Chance scores 0, memory 1."""

    observation_space = spaces.Box(-1, 1, (2,))
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.age = int(self.np_random.integers(2)), 0
        return np.array([2 * self.cue - 1, 0], np.float32), {}

    def step(self, action):
        self.age += 1
        reward = 0.0 if self.age < 5 else 1.0 if action == self.cue else -1.0
        return np.array([0, self.age == 4], np.float32), reward, self.age == 5, False, {}


class Endless(gymnasium.Env):
    """Gives `reward` for ever. The observation counts the steps."""

    observation_space = spaces.Box(-np.inf, np.inf, (1,))

    def __init__(self, reward=1.0, counts=True, continuous=False):
        self.reward, self.counts = reward, counts
        self.action_space = spaces.Box(-1, 1, (1,)) if continuous else spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.age = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.age += 1
        return np.array([self.age * self.counts], np.float32), self.reward, False, False, {}


class Detour(gymnasium.Env):
    """Two steps, each with a cue to name. The first pays nothing, but a mistake there spoils the second's pay.

    Perfect play scores 1, and chance 0.25. While the file `bonus` exists, a game pays 100 more.
    """

    observation_space = spaces.Box(-1, 1, (3,))

    def __init__(self, continuous=False, bonus=None):
        self.action_space = spaces.Box(2, 4, (1,)) if continuous else spaces.Discrete(2)
        self.continuous, self.bonus = continuous, bonus

    def _show(self):
        self.cue = int(self.np_random.integers(2))
        return np.array([2 * self.cue - 1, self.age, self.merit], np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.age, self.merit = 0, 1.0
        return self._show(), {}

    def step(self, action):
        choice = action[0] - 2.5 if self.continuous else action
        self.age, self.merit = self.age + 1, self.merit * max(0.0, 1 - (choice - self.cue) ** 2)
        reward = self.merit + 100 * bool(self.bonus and os.path.exists(self.bonus)) if self.age == 2 else 0.0
        return self._show() / self.age, reward, self.age == 2, False, {}


def _shown(kind):
    """An observation space, and its value for each of two cues."""
    picture = np.zeros((2, 12, 12, 3), np.uint8)
    picture[0, :3], picture[1, -3:] = 255, 255
    simple = {
        "vector": (spaces.Box(-np.inf, np.inf, (2,), np.float64), [np.array([1000.0, 7]), np.array([1001.0, 7])]),
        "discrete": (spaces.Discrete(2, start=5), [5, 6]),
        "multidiscrete": (spaces.MultiDiscrete([3, 2], start=[1, -1]), [np.array([3, -1]), np.array([3, 0])]),
        "multibinary": (spaces.MultiBinary([1, 2]), [np.array([[1, 0]], np.int8), np.array([[1, 1]], np.int8)]),
        "image": (spaces.Box(0, 255, (12, 12, 3), np.uint8), picture),
        "text": (spaces.Text(3), ["a", "b"]),
    }
    if kind == "nested":  # only the picture tells
        inner = spaces.Tuple((spaces.Discrete(3), simple["image"][0]))
        space = spaces.Dict(speed=spaces.Box(0, 1, (1,)), view=inner)
        return space, [{"speed": np.ones(1, np.float32), "view": (2, picture[cue])} for cue in (0, 1)]
    return simple[kind]


ANSWERS = {
    "discrete": (spaces.Discrete(3, start=-7), [-7, -5]),
    "multidiscrete": (spaces.MultiDiscrete([2, 3], start=[4, 1]), [[4, 3], [5, 1]]),
    "multibinary": (spaces.MultiBinary(2), [[0, 1], [1, 0]]),
    "box": (spaces.Box(np.float32([10, -3]), np.float32([14, -1])), [[11, -1.5], [13, -2.5]]),
}


class Answer(gymnasium.Env):
    """One step: see a cue, give its answer. The right one scores 1. An action outside the space raises."""

    def __init__(self, sees="vector", does="discrete"):
        self.observation_space, self.cues = _shown(sees)
        self.action_space, self.answers = ANSWERS[does]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue = int(self.np_random.integers(2))
        return self.cues[self.cue], {}

    def step(self, action):
        assert self.action_space.contains(action), action
        miss = float(np.abs(np.array(action) - self.answers[self.cue]).sum())
        return self.cues[self.cue], 1 - miss, True, False, {}


def _die(*_):
    os.kill(os.getpid(), signal.SIGKILL)


def _die_mid_update():
    from a3c.optim.optimizers import Adam

    def step(self, weights, gradient, rate):
        self._state["average"][::2] *= 0.9
        _die()

    Adam.step = step
    from a3c.optim.soap import Soap

    Soap.step = step


def _die_mid_report():
    socket.socket.sendall = lambda self, data: _die(self.send(data[: len(data) // 2]))


def _die_mid_save():
    Path.write_bytes = lambda self, data: _die(self.open("wb", buffering=0).write(data[:100]))


def stuck_in_the_environment():
    ctypes.PyDLL(None).sleep(600)  # keeps the interpreter lock, as a stuck C library would
    time.sleep(600)


class Faulty(gymnasium.Env):
    """Ten-step games of random scores. It obeys files in the working directory, named `<role>.<fault>`.

    A file named `<role>.<fault>.once` is obeyed by one process, one time.
    """

    observation_space = spaces.Box(-np.inf, np.inf, (3,))
    action_space = spaces.Discrete(2)

    def __init__(self, delay=0.002):
        self.delay = delay

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.age = 0
        return np.zeros(3, np.float32), {}

    def _orders(self):
        import inspect

        frame = inspect.currentframe()
        while frame and frame.f_code.co_name not in ("evaluate", "train_once"):
            frame = frame.f_back
        role = frame and {"evaluate": "tester", "train_once": "worker"}[frame.f_code.co_name]
        for name in os.listdir():
            who, _, fault = name.partition(".")
            if fault.startswith("nan_observation") and self.age == 10:
                continue  # nothing reads a terminal observation, so the fault waits for the next step
            try:
                if who == role and (not fault.endswith(".once") or os.unlink(name) is None):
                    yield fault.removesuffix(".once")
            except FileNotFoundError:
                pass

    def step(self, action):
        time.sleep(self.delay)
        self.age += 1
        observation, reward = self.np_random.normal(size=3).astype(np.float32), self.np_random.random() - 1
        for fault in self._orders():
            if fault == "raise":
                raise ZeroDivisionError("the toy broke")
            if fault == "exit":
                assert multiprocessing.parent_process()
                os._exit(3)
            if fault == "nan_observation":
                observation[1] = np.nan
            elif fault == "infinite_reward":
                reward = np.inf
            elif fault == "huge_reward":
                reward = 1e38
            elif fault == "poor":
                reward -= 100
            elif fault == "rich":
                reward += 100
            elif fault == "hang":
                stuck_in_the_environment()
            else:
                {"mid_update": _die_mid_update, "mid_report": _die_mid_report, "mid_save": _die_mid_save}[fault]()
        return observation, reward, self.age == 10, False, {}


class Lottery(gymnasium.Env):
    """One step, whose reward is pure luck, whatever the seed."""

    observation_space = spaces.Box(-1, 1, (1,))
    action_space = spaces.Discrete(2)
    luck = np.random.default_rng(0)

    def reset(self, *, seed=None, options=None):
        return np.zeros(1, np.float32), {}

    def step(self, action):
        return np.zeros(1, np.float32), self.luck.normal(), True, False, {}


class Scaled(gymnasium.RewardWrapper):
    def __init__(self, env, factor=1.0):
        super().__init__(env)
        self.factor = factor

    def reward(self, reward):
        return self.factor * reward


for toy in (Recall, Endless, Detour, Answer, Faulty):
    gymnasium.register(f"{toy.__name__}-v0", f"tests.toys:{toy.__name__}")
gymnasium.register("Lottery-v0", Lottery)
