"""The networks of the other algorithms, as variations on the actor-critic, and the choice among them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from a3c.config import algorithms
from a3c.config.schema import Settings
from a3c.envs.spaces import Spaces
from a3c.errors import UsageError
from a3c.nets.distributions import Distribution, EpsilonGreedy, Squashed
from a3c.nets.helpers import Constant, Raters
from a3c.nets.policy import Policy
from a3c.nets.team import Team

Heads = tuple[Tensor, Tensor, Tensor]


class SeparateCritic(Policy):
    """The critic shares no weight with the actor, so fitting it cannot move the policy."""

    def __init__(self, settings: Settings, spaces: Spaces) -> None:
        super().__init__(settings, spaces, values=0)
        self.helpers["critic"] = Raters(settings, spaces, 1, reads_actions=False)

    def heads(self, observations: Sequence[Tensor], state: Tensor, first: Tensor) -> Heads:
        values = self.ask("critic", [part.flatten(0, 1) for part in observations])
        return super().heads(observations, state, first)[0], values.view(*first.shape, 1), state


class ActionCritic(Policy):
    """The critic rates each action."""

    def __init__(self, settings: Settings, spaces: Spaces) -> None:
        super().__init__(settings, spaces, values=spaces.actions().sizes[0])

    def value(self, parameters: Tensor, values: Tensor) -> Tensor:
        return (parameters.softmax(-1) * values).sum(-1)


class Greedy(Policy):
    """The actor gives action values, or with `dueling` their advantages over the critic's value."""

    def __init__(self, settings: Settings, spaces: Spaces) -> None:
        super().__init__(settings, spaces, values=int(settings.dueling))
        self._settings, self._epsilon = settings, settings.exploration_final_eps

    def heads(self, observations: Sequence[Tensor], state: Tensor, first: Tensor) -> Heads:
        actions, values, state = super().heads(observations, state, first)
        return actions - actions.mean(-1, keepdim=True) + values if self.critic else actions, values, state

    def distribution(self, parameters: Tensor) -> Distribution:
        return EpsilonGreedy(parameters, self._epsilon)

    def value(self, parameters: Tensor, values: Tensor) -> Tensor:
        return parameters.amax(-1)

    def explore(self, progress: float, warming_up: bool) -> None:
        span, final = self._settings.exploration_fraction, self._settings.exploration_final_eps
        self._epsilon = 1 - (1 - final) * progress / span if progress < span else final


class Deterministic(Policy):
    """One action for each observation, with Gaussian noise to explore. Its critics rate actions, so its value is 0."""

    def __init__(self, settings: Settings, spaces: Spaces) -> None:
        super().__init__(settings, spaces, outputs=len(spaces.actions().sizes), values=0)
        self.helpers["critics"] = Raters(settings, spaces, settings.critics, reads_actions=True)
        self._noise = self._usual_noise = settings.action_noise

    def heads(self, observations: Sequence[Tensor], state: Tensor, first: Tensor) -> Heads:
        actions, values, state = super().heads(observations, state, first)
        return torch.cat((actions.tanh(), torch.full_like(actions, math.log(self._noise))), -1), values, state

    def explore(self, progress: float, warming_up: bool) -> None:
        self._noise = 1.0 if warming_up else self._usual_noise


class SquashedGaussian(Policy):
    """Both the mean and the deviation depend on the observation. Its critics rate actions, so its value is 0."""

    def __init__(self, settings: Settings, spaces: Spaces) -> None:
        super().__init__(settings, spaces, outputs=2 * len(spaces.actions().sizes), values=0)
        self.helpers["critics"] = Raters(settings, spaces, settings.critics, reads_actions=True)
        self.helpers["log_temperature"] = Constant(math.log(settings.initial_temperature))

    def heads(self, observations: Sequence[Tensor], state: Tensor, first: Tensor) -> Heads:
        parameters, values, state = super().heads(observations, state, first)
        mean, log_deviation = parameters.chunk(2, -1)
        return torch.cat((mean, log_deviation.clamp(-10, 2)), -1), values, state

    def distribution(self, parameters: Tensor) -> Distribution:
        return Squashed(parameters)


class Imitating(Policy):
    def __init__(self, settings: Settings, spaces: Spaces) -> None:
        super().__init__(settings, spaces)
        self.helpers["discriminator"] = Raters(settings, spaces, 1, reads_actions=True)


FAMILIES: dict[str, Callable[[Settings, Spaces], Policy]] = {
    "actor-critic": Policy,
    "separate-critic": SeparateCritic,
    "action-critic": ActionCritic,
    "greedy": Greedy,
    "deterministic": Deterministic,
    "squashed": SquashedGaussian,
    "imitating": Imitating,
}


def create(settings: Settings, spaces: Spaces) -> Policy:
    """The network of a run. Refuses actions that its algorithm cannot take."""
    actions = spaces.actions()
    if actions.kind not in settings.traits.actions:
        kind = "continuous" if actions.kind == "Box" else actions.kind
        able = algorithms.those_that(lambda traits: actions.kind in traits.actions)
        raise UsageError(f"{settings.algo} cannot take the {kind} actions of {settings.env}. These can: {able}.")
    if settings.traits.actions == algorithms.CONTINUOUS and not actions.bounded.all():
        able = algorithms.those_that(lambda traits: traits.actions == algorithms.ANY_ACTIONS)
        raise UsageError(f"{settings.algo} needs bounded actions, and {settings.env} has others. These fit: {able}.")
    family = FAMILIES[settings.traits.network]
    if not spaces.agents:
        return family(settings, spaces)
    members = len(spaces.agents) if settings.policies == "each" else 1
    return Team([family(settings, spaces.of_one_agent()) for _ in range(members)], spaces)


def outline(settings: Settings, spaces: Spaces) -> Policy:
    """A policy with shapes but no storage, to check sizes before allocating anything."""
    with torch.device("meta"):
        return create(settings, spaces)
