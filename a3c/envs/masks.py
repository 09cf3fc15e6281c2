"""Action masks. A mask has an entry for each value of each discrete component."""

from __future__ import annotations

import functools
import operator
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from a3c.envs.actions import ActionCodec
from a3c.envs.observations import as_array
from a3c.envs.spaces import MASK, Spaces
from a3c.errors import BadEnvironment, brief

METHOD = "action_masks"


def find_source(env: Any, spaces: Spaces, info: Mapping[str, Any]) -> str | None:
    """Where this environment gives masks, judging by the `info` of a reset."""
    if not spaces.actions().discrete_sizes:
        return None
    if any(part.path[:1] == (MASK,) for part in spaces.observation_parts()):
        return "observation"
    if info.get(MASK) is not None:
        return "info"
    return "method" if env.has_wrapper_attr(METHOD) else None


def current_mask(source: str, env: Any, observation: Any, info: Mapping[str, Any]) -> Any:
    """As the environment gives it, or None if it gives none now."""
    if source == "method":
        found = env.get_wrapper_attr(METHOD)
        return found() if callable(found) else found
    return observation[MASK] if source == "observation" else info.get(MASK)


def checked_mask(mask: Any, actions: ActionCodec, rows: int | None = None) -> np.ndarray:
    """[sum(discrete_sizes)] of 0 and 1, or so many `rows` of that. It may come as Gymnasium's `sample` takes it."""
    lead = () if rows is None else (rows,)
    width = sum(actions.discrete_sizes)
    try:
        flat = _by_parts(mask, actions, lead) if _has_parts(mask, actions) else _flat(mask, lead)
    except (ValueError, TypeError, KeyError, IndexError):
        flat = np.zeros(0)
    if flat.shape[-1] != width or not ((flat == 0) | (flat == 1)).all():
        raise BadEnvironment(
            f"An action mask needs {width} entries, 1 for a legal action and 0 for an illegal one, but this is "
            f"{brief(mask)}. Mend it, or train with --no-action-masks."
        )
    return flat.astype(np.float32)


def _has_parts(mask: Any, actions: ActionCodec) -> bool:
    keys = {part.path[0] for part in actions.parts if part.path}
    return isinstance(mask, Mapping) or (isinstance(mask, tuple) and keys == set(range(len(mask))))


def _flat(mask: Any, lead: tuple[int, ...]) -> np.ndarray:
    if isinstance(mask, tuple) or (isinstance(mask, list) and not lead):
        return np.concatenate([_flat(each, lead) for each in mask], -1)
    return as_array(mask).reshape(*lead, -1)


def _by_parts(mask: Any, actions: ActionCodec, lead: tuple[int, ...]) -> np.ndarray:
    """A part whose mask is None is free. For MultiBinary, Gymnasium's 0 and 1 force that value, and 2 allows both."""
    pieces = []
    for part in (part for part in actions.parts if part.kind != "Box"):
        own = functools.reduce(operator.getitem, part.path, mask)
        flat = np.ones((*lead, sum(part.sizes))) if own is None else _flat(own, lead)
        if part.kind == "MultiBinary" and flat.shape[-1] == len(part.sizes):
            flat = np.stack((flat != 1, flat != 0), -1).reshape(*lead, -1)
        pieces.append(flat)
    return np.concatenate(pieces, -1)


def among(observations: Sequence[np.ndarray], spaces: Spaces) -> np.ndarray | None:
    """The masks [B, sum(discrete_sizes)] in a policy's inputs, if there are any."""
    if not (indices := spaces.mask_indices() if spaces.mask_source or spaces.agents else []):
        return None
    return np.hstack([observations[index] for index in indices])[:, -sum(spaces.actions().discrete_sizes) :]


def random_actions(observations: Sequence[np.ndarray], spaces: Spaces, rng: np.random.Generator) -> np.ndarray:
    """A legal one for each row of a policy's inputs."""
    return spaces.actions().at_random(len(observations[0]), rng, among(observations, spaces))
