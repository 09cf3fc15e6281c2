"""Rollouts on their way to the learner: one slot of shared memory for each other worker, and no lock.

The learner alone writes a slot's `asked`, and its worker alone the rest. The worker fills the slot when the two
tickets differ, and then makes `answered` equal. Either may be killed at any point, and its replacement goes on.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from a3c.config.algorithms import Mode
from a3c.config.schema import Settings
from a3c.envs.spaces import Spaces
from a3c.nets.policy import Policy
from a3c.rollouts.rollout import Rollout

Arrays = dict[str, np.ndarray]  # a rollout, with its environments along axis 1 of every array


def slot_layout(settings: Settings, spaces: Spaces, policy: Policy) -> np.dtype[np.void]:
    actions = spaces.actions()
    steps = (settings.num_steps, settings.envs_per_worker)
    columns = (1, settings.envs_per_worker)
    fields: list[tuple[str, Any, tuple[int, ...]]] = [(name, np.int64, ()) for name in ("asked", "answered", "usable")]
    fields += [(name, bool, steps) for name in ("first", "done", "truncated")]
    fields += [("durations", np.int64, steps)]
    fields += [(name, np.float64, steps) for name in ("rewards", "truncation_values")]
    fields += [("values", np.float32, steps), ("next_value", np.float32, columns)]
    fields += [("state", np.float32, (*columns, policy.initial_state(1).shape[1]))]
    fields += [("actions", actions.dtype, (*steps, len(actions.sizes)))]
    fields += [("parameters", np.float32, (*steps, sum(actions.sizes)))]
    for kind in ("observations", "next_observations")[: 1 + settings.traits.off_policy]:
        fields += [(f"{kind}{n}", part.dtype, (*steps, *part.shape)) for n, part in enumerate(spaces.parts())]
    return np.dtype(fields, align=True)


def mailbox_bytes(settings: Settings, spaces: Spaces, policy: Policy) -> int:
    others = 0 if settings.traits.mode is Mode.ASYNCHRONOUS else max(0, (settings.workers or 0) - 1)
    return others and others * slot_layout(settings, spaces, policy).itemsize


def as_arrays(rollout: Rollout) -> Arrays:
    tensors = {"first": rollout.first, "actions": rollout.actions, "values": rollout.values}
    tensors |= {"state": rollout.state[None], "parameters": rollout.distribution.parameters}
    tensors |= {f"observations{n}": part for n, part in enumerate(rollout.observations)}
    tensors |= {f"next_observations{n}": part for n, part in enumerate(rollout.next_observations)}
    arrays = {name: getattr(rollout, name) for name in ("rewards", "done", "truncated", "truncation_values")}
    arrays["durations"] = np.broadcast_to(rollout.durations, rollout.done.shape)
    return arrays | {"next_value": rollout.next_value[None]} | {name: each.numpy() for name, each in tensors.items()}


def joined(pieces: Sequence[Arrays], policy: Policy) -> Rollout:
    """A copy of several rollouts, side by side."""
    arrays = {name: np.concatenate([piece[name] for piece in pieces], 1) for name in pieces[0]}
    tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}
    return Rollout(
        observations=tuple(tensor for name, tensor in tensors.items() if name.startswith("observations")),
        next_observations=tuple(tensor for name, tensor in tensors.items() if name.startswith("next_observations")),
        state=tensors["state"][0],
        first=tensors["first"],
        actions=tensors["actions"],
        values=tensors["values"],
        distribution=policy.distribution(tensors["parameters"]),
        next_value=arrays["next_value"][0],
        durations=1 if (arrays["durations"] == 1).all() else arrays["durations"],
        **{name: arrays[name] for name in ("rewards", "done", "truncated", "truncation_values")},
    )


class Slot:
    def __init__(self, memory: Tensor, layout: np.dtype[np.void], rank: int) -> None:
        """The slot of worker `rank`, from 1."""
        record = memory.numpy().view(layout)[rank - 1 : rank]
        arrays = {name: record[name] for name in layout.names or ()}
        self.rank = rank
        self._asked, self._answered, self._usable = (arrays.pop(name) for name in ("asked", "answered", "usable"))
        self._arrays = {name: array[0] for name, array in arrays.items()}

    @property
    def is_wanted(self) -> bool:
        return bool(self._asked[0] != self._answered[0])

    def ask(self) -> None:
        """For the learner. Asking again before the answer changes nothing."""
        if not self.is_wanted:
            self._asked[0] += 1

    def answer(self, rollout: Rollout | None) -> None:
        """For the worker. None says that its rollout had to be dropped."""
        for name, array in as_arrays(rollout).items() if rollout else ():
            self._arrays[name][...] = array
        self._usable[0] = rollout is not None
        self._answered[0] = self._asked[0]

    def contents(self) -> list[Arrays]:
        """The answer, if it is usable: views, which last until the next `ask`."""
        return [self._arrays] if self._usable[0] else []
