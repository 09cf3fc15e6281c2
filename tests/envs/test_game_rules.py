"""A PettingZoo game's rewards and masks arrive whole, however it is written. One that breaks the rules is refused."""

import numpy as np
import pytest
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils import BaseWrapper, parallel_to_aec

import a3c
from tests.helpers import SMALL, events

BRIEF = {"workers": 0, "steps": 64, "eval_opponent": "self", **SMALL}


class Seats:
    metadata = {"name": "seats"}  # noqa: RUF012
    render_mode = None
    possible_agents = ("north", "south")

    def observation_space(self, agent):
        return spaces.Discrete(9)

    def action_space(self, agent):
        return spaces.Discrete(2)


class Rounds(Seats, ParallelEnv):
    """Round n pays 10 to the n. North leaves after two rounds, and south after three."""

    def __init__(self, terse=False, keeps_agents=False):
        self.terse, self.keeps_agents = terse, keeps_agents

    def infos(self):
        return {} if self.terse else {agent: {} for agent in self.possible_agents}

    def pay(self, action):
        return 10.0**self.age

    def reset(self, seed=None, options=None):
        self.age, self.agents = 0, list(self.possible_agents)
        return dict.fromkeys(self.agents, 0), self.infos()

    def step(self, actions):
        assert list(actions) == list(self.possible_agents[self.age // 2 :])
        rewards = {agent: self.pay(action) for agent, action in actions.items()}
        self.age += 1
        ended = {"north": self.age >= 2, "south": self.age >= 3}
        self.agents = [agent for agent in self.agents if self.keeps_agents or not ended[agent]]
        observations = dict.fromkeys(self.agents if self.terse else actions, self.age)
        flags = {agent: ended[agent] for agent in (self.agents if self.keeps_agents else actions)}
        return observations, rewards, flags, dict.fromkeys(actions, False), self.infos()


GAMES = {
    "plain": Rounds,
    "terse": lambda: Rounds(terse=True),
    "keeps its agents": lambda: Rounds(keeps_agents=True),
    "converted": lambda: parallel_to_aec(Rounds(terse=True)),
    "converted and wrapped": lambda: BaseWrapper(parallel_to_aec(Rounds())),
}


@pytest.mark.parametrize("name", GAMES)
@pytest.mark.parametrize(("limit", "scores"), [(None, (11, 111)), (3, (1, 1)), (4, (11, 11))])
def test_each_reward_counts_once(name, limit, scores):
    result = a3c.train(GAMES[name], max_episode_length=limit, **BRIEF)
    assert {tuple(event["agents"].values()) for event in events(result.run, "episode")} == {scores}


@pytest.mark.parametrize("opponent", ["self", "random"])
def test_masks_hold_for_multidiscrete_actions(opponent):
    class Masked(Rounds):
        def action_space(self, agent):
            return spaces.MultiDiscrete([3, 2])

        def infos(self):
            return {agent: {"action_mask": (np.int8([0, 0, 1]), np.int8([1, 1]))} for agent in self.possible_agents}

        def pay(self, action):
            assert action[0] == 2
            return 1

    assert a3c.train(Masked, **BRIEF | {"opponent": opponent}).final_score == 2.5


class Alternating(Seats, AECEnv):
    def __init__(self, forgets=None):
        self.forgets = forgets

    def observe(self, agent):
        return self.age

    def reset(self, seed=None, options=None):
        self.age, self.agents, self.agent_selection = 0, list(self.possible_agents), "north"
        self.rewards, self._cumulative_rewards, self.terminations, self.truncations = (
            dict.fromkeys(self.agents, 0) for _ in range(4)
        )
        self.infos = {agent: {} for agent in self.agents}

    def step(self, action):
        mover = self.agent_selection
        if self.terminations[mover]:
            return None if self.forgets == "to leave" else self._was_dead_step(action)
        self.rewards = {agent: float(agent == mover) for agent in self.agents}
        self._cumulative_rewards[mover] *= self.forgets == "to clear"
        self._accumulate_rewards()
        self.age += 1
        self.terminations = dict.fromkeys(self.agents, self.age == 6)
        self.agent_selection = self.possible_agents[self.age % 2]
        return None


def test_a_game_that_breaks_a_rule_is_refused_with_it():
    class Old(Rounds):
        def step(self, actions):
            return super().step(actions)[:4]

    assert a3c.train(Alternating(), **BRIEF).final_score == 3
    for game, rule in [
        (Alternating("to leave"), "remove it from `agents`"),
        (Alternating("to clear"), "_cumulative_rewards to 0"),
        (Old, "terminations, truncations"),
    ]:
        with pytest.raises(a3c.UsageError, match=rule):
            a3c.train(game, **BRIEF)
