"""A simultaneous game of unlike agents. It fails a trainer that mixes up their rewards, memories or actions."""

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv


class Relay(ParallelEnv):
    """Each agent gets its own cue in the first step only, and must name it in its last. Only that step pays.

    `early` leaves after two steps. `late` has longer observations and actions from 5 to 7, of which 7 is never
    legal, and a time limit cuts it after three steps. Perfect play scores 1 for `early` and 2 for `late`.
    """

    metadata = {"name": "relay_v0", "render_modes": []}  # noqa: RUF012
    possible_agents = ("early", "late")
    render_mode = None

    def __init__(self, forgetful=True):
        self.forgetful, self.rng = forgetful, np.random.default_rng()

    def observation_space(self, agent):
        return spaces.Box(-9, 9, (2 if agent == "early" else 3,))

    def action_space(self, agent):
        return spaces.Discrete(2) if agent == "early" else spaces.Discrete(3, start=5)

    def _show(self):
        cues = {agent: (2 * self.cues[agent] - 1) * (self.age == 0 or not self.forgetful) for agent in self.agents}
        shown = {agent: np.float32([cue, self.age, 1][: 2 + (agent == "late")]) for agent, cue in cues.items()}
        return shown, {agent: {"action_mask": np.int8([1, 1, 0])} if agent == "late" else {} for agent in self.agents}

    def reset(self, seed=None, options=None):
        self.rng = self.rng if seed is None else np.random.default_rng(seed)
        self.agents, self.age = list(self.possible_agents), 0
        self.cues = {agent: int(self.rng.integers(2)) for agent in self.agents}
        return self._show()

    def step(self, actions):
        assert set(actions) == set(self.agents) and actions.get("early", 0) in (0, 1) and actions["late"] in (5, 6)
        self.age += 1
        rewards, ends, cuts = (dict.fromkeys(self.agents, nothing) for nothing in (0.0, False, False))
        if self.age == 2:
            rewards["early"], ends["early"] = float(actions["early"] == self.cues["early"]), True
        if self.age == 3:  # it must name the other cue
            rewards["late"], cuts["late"] = 2.0 * (actions["late"] - 5 != self.cues["late"]), True
        observations, infos = self._show()
        self.agents = [agent for agent in self.agents if not (ends[agent] or cuts[agent])]
        return observations, rewards, ends, cuts, infos


parallel_env = Relay


def last_free_square(observation, agent):
    """A fixed tic-tac-toe opponent."""
    return int(np.flatnonzero(observation["action_mask"])[-1])
