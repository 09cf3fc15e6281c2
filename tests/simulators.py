"""One task, written in the ways that people write simulators. Chance scores 2, and perfect play 6."""

import os
import time

import gymnasium
import numpy as np
import torch
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

LAMPS = np.eye(3, dtype=np.float32)
PRIZE = 1.0


class Lamps(gymnasium.Env):
    """Press the button of the lamp that is lit, six times."""

    observation_space = spaces.Box(0, 1, (3,))
    action_space = spaces.Discrete(3)
    rounds = 6

    def show(self):
        return LAMPS[self.lit]

    def tell(self):
        return {}

    def is_right(self, action):
        return action == self.lit

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.age, self.lit = 0, int(self.np_random.integers(3))
        return self.show(), self.tell()

    def step(self, action):
        reward = PRIZE * float(self.is_right(action))
        self.age, self.lit = self.age + 1, int(self.np_random.integers(3))
        return self.show(), reward, self.age >= self.rounds, False, self.tell()


def variant(**members):
    return type("Variant", (Lamps,), members)


class Grid(Lamps):
    observation_space = spaces.Box(0, 1, (6, 7, 3))

    def show(self):
        return np.broadcast_to(LAMPS[self.lit], (6, 7, 3))


class OneBoard(Lamps):
    board = [0]  # noqa: RUF012 (the quirk)
    lit = property(lambda self: self.board[0], lambda self, value: self.board.__setitem__(0, value))


class Echo(Lamps):
    """Fails unless its arguments are exactly these."""

    def __init__(self, cell, prices):
        assert repr((cell, prices)) == "((1, (2, 3)), {0: 1.5, (1, 2): [3], '4': None})"


class Meddler(Lamps):
    """Changes all that it can, and fails if it does not find that again, or finds anything of the trainer's."""

    observation_space = spaces.Box(0, 0.5, (3,))  # so that a warning is logged in the middle of a step

    def __init__(self):
        os.chdir("tables")
        torch.set_default_dtype(torch.float64)
        torch.set_num_threads(2)
        np.seterr(under="raise")

    def is_right(self, action):
        assert os.path.exists("prices.csv")
        assert (torch.zeros(1).dtype, torch.get_num_threads()) == (torch.float64, 2)
        assert torch.is_grad_enabled()
        assert not torch.is_autocast_enabled("cpu")
        assert np.finfo(float).tiny > float(np.finfo(float).tiny) / 4 > 0
        return super().is_right(action)


class SlowOnce(Lamps):
    """The first build, reset and step of a process are slow."""

    paid = set()  # noqa: RUF012 (the quirk)

    def pay_once(self, what):
        time.sleep(0 if what in self.paid else 0.3)
        self.paid.add(what)

    def __init__(self):
        self.pay_once("build")

    def tell(self):
        self.pay_once("step" if self.age else "reset")
        return {}


class Walk(gymnasium.Env):
    """Episodes of any length, ended in both ways. An illegal action raises."""

    observation_space = spaces.Dict(place=spaces.Box(-99, 99, (2,)), age=spaces.Discrete(8))
    action_space = spaces.Discrete(3)

    def __init__(self, masks="info"):
        self.masks = masks
        if masks == "method":
            self.action_masks = lambda: self.legal

    def show(self):
        self.legal = (np.arange(3) != self.np_random.integers(3)).astype(np.int8)
        info = {"reached": float(self.place[0])} | ({"action_mask": self.legal} if self.masks == "info" else {})
        return {"place": self.place.copy(), "age": self.age}, info

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.age, self.place = 0, self.np_random.normal(size=2).astype(np.float32)
        return self.show()

    def step(self, action):
        assert self.legal[action]
        self.age += 1
        self.place += self.np_random.normal(size=2).astype(np.float32)
        observation, info = self.show()
        return observation, float(self.place[1]) + 100, bool(self.place[0] > 1), self.age == 5, info


class ManyLamps(VectorEnv):
    """In NumPy, with episodes of several lengths. Like Gymnasium's CartPole, it ignores a `reset_mask` if it may."""

    single_observation_space = Lamps.observation_space

    def __init__(self, num_envs, mode="NextStep", declared=None, continuous=False, render_mode=None):
        self.num_envs, self.mode, self.continuous = num_envs, AutoresetMode(mode), continuous
        self.metadata = {"autoreset_mode": AutoresetMode(declared or mode), "render_modes": ["rgb_array"]}
        self.render_mode = render_mode
        self.single_action_space = spaces.Box(-1, 1, (1,)) if continuous else Lamps.action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.left, self.lit = np.zeros((2, num_envs), int)
        self.shown = np.zeros((num_envs, 3), np.float32)

    def begin(self, rows):
        self.left[rows] = self.np_random.integers(2, 5, rows.sum())
        self.light(rows)

    def light(self, rows):
        self.lit[rows] = self.np_random.integers(3, size=rows.sum())
        self.shown[:] = LAMPS[self.lit]  # always the same buffer

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        obeys = options and self.mode is AutoresetMode.DISABLED
        self.begin(options["reset_mask"] if obeys else np.ones(self.num_envs, bool))
        return self.shown, {}

    def step(self, actions):
        """A wrong button costs 1, so perfect play scores 0."""
        was_over = self.left == 0
        assert self.mode is AutoresetMode.NEXT_STEP or not was_over.any()
        pressed = np.digitize(actions[:, 0], [-0.3, 0.3]) if self.continuous else actions
        rewards = -1.0 * (pressed != self.lit) * ~was_over
        self.left -= 1
        self.light(~was_over)
        self.begin(was_over)
        is_over, info = self.left == 0, {"lit": self.lit.copy()}
        if self.mode is AutoresetMode.SAME_STEP and is_over.any():
            info |= {"final_obs": self.shown.copy()} if self.metadata["autoreset_mode"] is self.mode else {}
            self.begin(is_over)
        return self.shown, rewards, np.zeros_like(is_over), is_over, info

    def render(self):
        return [np.full((16, 16, 3), 80 * lit, np.uint8) for lit in self.lit]


for each in (Lamps, Grid, OneBoard, Echo, Meddler, SlowOnce):
    gymnasium.register(f"{each.__name__}-v0", f"{__name__}:{each.__name__}")
gymnasium.register("ManyLamps-v0", vector_entry_point=f"{__name__}:ManyLamps")
