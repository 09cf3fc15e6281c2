"""Learning rules, one to a file, and the parts that they share. `config.algorithms` names them."""

from __future__ import annotations

import importlib
import inspect

import torch

from a3c.algos.base import Algorithm
from a3c.config import user_classes
from a3c.config.algorithms import ALGORITHMS, ANY_ACTIONS, CONTINUOUS, algorithms_that
from a3c.config.arguments import restored
from a3c.config.schema import Marker, Settings, marked
from a3c.envs.spaces import Spaces
from a3c.errors import UsageError
from a3c.nets.multi_agent import MultiAgentPolicy
from a3c.nets.policy import Policy
from a3c.nets.wrapper import MaskedPolicy


def algorithm_class(name: str) -> type[Algorithm]:
    """One of ours, or an allowed `module:Class`."""
    found: type[Algorithm]
    if name in ALGORITHMS:
        found = getattr(importlib.import_module(f"a3c.algos.{name}"), ALGORITHMS[name].class_name)
    else:
        found = user_classes.find(name)
    if not issubclass(found, Algorithm):
        raise UsageError(f"{name} must be a subclass of an algorithm, such as a3c.algos.a3c.A3C.")
    return found


def _ancestor_of(name: str) -> str | None:
    """The nearest of our algorithms that a class of the user's extends."""
    ours = {(f"a3c.algos.{algo}", traits.class_name): algo for algo, traits in ALGORITHMS.items()}
    ancestors = [(each.__module__, each.__name__) for each in algorithm_class(user_classes.allow(name)).__mro__]
    return next((ours[each] for each in ancestors if each in ours), None)


def base_of(name: str) -> str | None:
    """For a class that the user has named: the algorithm whose traits and defaults it has. None for one of ours."""
    return None if name in ALGORITHMS else _ancestor_of(name) or "a3c"


def is_from_scratch(name: str) -> bool:
    """Whether it is the user's and extends none of ours, so that its loss knows nothing of A3C's additions."""
    return name not in ALGORITHMS and _ancestor_of(name) is None


def check_constructor(settings: Settings) -> None:
    """Refuse a class that no worker could build."""
    found = algorithm_class(settings.algo)
    if inspect.isabstract(found):
        raise UsageError(f"{settings.algo} must define {' and '.join(sorted(found.__abstractmethods__))}.")
    try:
        inspect.signature(found).bind("settings", "policy", "task", **restored(settings.algo_kwargs))
    except TypeError as error:
        raise UsageError(f"Cannot call {found.__name__}(settings, policy, task, **algo_kwargs): {error}.") from None


def _policy_class(settings: Settings) -> type[Policy]:
    algorithm = algorithm_class(settings.algo)
    if settings.network != "sb3" or algorithm.sb3_policy_class is None:
        return algorithm.policy_class
    if algorithm.policy_class is not algorithm_class(settings.builtin_algo).policy_class:
        raise UsageError(f"{settings.algo} has a policy_class of its own, so it cannot take network sb3.")
    return algorithm.sb3_policy_class


def _check_actions(settings: Settings, spaces: Spaces) -> None:
    """Refuse actions that the run's algorithm cannot take."""
    actions = spaces.actions()
    if actions.kind not in settings.traits.actions:
        kind = {"Box": "continuous", "Mixed": "partly continuous"}.get(actions.kind, actions.kind)
        able = algorithms_that(lambda traits: actions.kind in traits.actions)
        raise UsageError(f"{settings.algo} cannot take the {kind} actions of {settings.env}. These can: {able}.")
    if settings.traits.actions == CONTINUOUS and not actions.bounded.all():
        able = algorithms_that(lambda traits: traits.actions == ANY_ACTIONS)
        raise UsageError(f"{settings.algo} needs bounded actions, and {settings.env} has others. These fit: {able}.")
    if settings.use_sde and actions.kind != "Box":
        raise UsageError(f"use_sde is for continuous actions, and {settings.env} has others.")
    if spaces.agents and (settings.network == "sb3" or settings.uniform_warm_up or settings.noise_type != "normal"):
        raise UsageError("network sb3, uniform_warm_up and noise_type are for environments of one agent.")
    for name, off in marked(Marker.PLAIN_CHOICES).items():
        if getattr(settings, name) != off and not spaces.has_plain_choices:
            flag = f"--{name.replace('_', '-')} {off:g}"
            raise UsageError(f"{name} needs one agent, with discrete actions and no masks. Give {flag}.")


def create_policy(settings: Settings, spaces: Spaces, *, training: bool = False) -> Policy:
    """The network of a run: as a worker needs it for `training`, or else to play."""
    _check_actions(settings, spaces)
    policy_class = _policy_class(settings)
    policy: Policy
    if spaces.mask_source:
        policy = MaskedPolicy(policy_class(settings, spaces.with_mask(None)), spaces)
    elif spaces.agents:
        count = len(spaces.agents) if settings.policies == "each" else 1
        policy = MultiAgentPolicy([policy_class(settings, spaces.of_one_agent()) for _ in range(count)], spaces)
    else:
        policy = policy_class(settings, spaces)
    if training:
        policy.for_training()
    return policy


def outline_policy(settings: Settings, spaces: Spaces) -> Policy:
    """A policy with shapes but no storage, to check sizes before allocating anything."""
    with torch.device("meta"):
        return create_policy(settings, spaces)
