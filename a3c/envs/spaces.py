"""Gymnasium spaces as the plain data that a checkpoint stores."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from a3c.envs import images
from a3c.envs.actions import ActionCodec, leaves
from a3c.envs.observations import Description, ObservationPart
from a3c.errors import OLD_GYM_ADVICE, UsageError

MASK = "action_mask"


def describe(space: spaces.Space[Any], role: str, has_bounds: bool = False) -> Description:
    """Describe an "observation" or "action" space, or refuse it. An observation's bounds are kept only if asked."""
    if isinstance(space, spaces.Discrete):
        return {"type": "Discrete", "shape": [], "sizes": [int(space.n)], "starts": [int(space.start)]}
    if isinstance(space, spaces.MultiDiscrete | spaces.MultiBinary | spaces.Box) and 0 in space.shape:
        raise UsageError(f"The {role} space {space} is empty. Remove it, or give it a size.")
    if isinstance(space, spaces.MultiDiscrete):
        sizes = space.nvec.ravel().tolist()
        starts = space.start.ravel().tolist()
        described = {"type": "MultiDiscrete", "shape": list(space.shape), "sizes": sizes, "starts": starts}
        return described | ({} if space.dtype == "int64" else {"dtype": str(space.dtype)})
    if isinstance(space, spaces.MultiBinary):
        return {"type": "MultiBinary", "shape": list(space.shape)}
    if isinstance(space, spaces.Box):
        box = {"type": "Box", "shape": list(space.shape), "dtype": space.dtype.name}
        if role == "observation":
            return box | ({"low": _brief_bound(space.low), "high": _brief_bound(space.high)} if has_bounds else {})
        return box | {"low": space.low.ravel().tolist(), "high": space.high.ravel().tolist()}
    if isinstance(space, spaces.Tuple) and len(space):
        return {
            "type": "Tuple",
            "parts": [[index, describe(part, role, has_bounds)] for index, part in enumerate(space)],
        }
    if isinstance(space, spaces.Dict) and len(space):
        return {"type": "Dict", "parts": [[key, describe(part, role, has_bounds)] for key, part in space.items()]}
    if type(space).__module__.startswith("gym."):
        raise UsageError(f"The {role} space is from the old gym package. {OLD_GYM_ADVICE}")
    raise UsageError(
        f"The {role} space {' '.join(str(space).split())[:80]} is not supported. Supported: Box, Discrete, "
        "MultiDiscrete, MultiBinary, and Tuple or Dict of those. A wrapper can convert or drop it."
    )


def _brief_bound(bound: np.ndarray) -> Any:
    return bound.flat[0].item() if (bound == bound.flat[0]).all() else bound.tolist()


def rebuilt(space: Description) -> spaces.Space[Any]:
    """The observation space that was described with its bounds."""
    match space["type"]:
        case "Discrete":
            return spaces.Discrete(space["sizes"][0], start=space["starts"][0])
        case "MultiDiscrete":
            sizes, starts = (np.reshape(space[key], space["shape"]) for key in ("sizes", "starts"))
            return spaces.MultiDiscrete(sizes, space.get("dtype", "int64"), start=starts)
        case "MultiBinary":
            return spaces.MultiBinary(space["shape"][0] if len(space["shape"]) == 1 else space["shape"])
        case "Box":
            low, high = (np.full(space["shape"], space[key], space["dtype"]) for key in ("low", "high"))
            if "resized" in space:
                low, high = (np.full(ObservationPart((), space).seen_shape, end) for end in (low.min(), high.max()))
            return spaces.Box(low, high, dtype=space["dtype"])
        case "Tuple":
            return spaces.Tuple(rebuilt(part) for _, part in space["parts"])
    return spaces.Dict([(key, rebuilt(part)) for key, part in space["parts"]])


class Spaces(NamedTuple):
    observation: Description
    action: Description

    @classmethod
    def of(
        cls,
        observation: spaces.Space[Any],
        action: spaces.Space[Any],
        agents: Sequence[str] = (),
        has_bounds: bool = False,
    ) -> Spaces:
        named = {"agents": list(agents)} if agents else {}
        return cls(describe(observation, "observation", has_bounds) | named, describe(action, "action"))

    @property
    def agents(self) -> list[str]:
        """Those of a multi-agent game. Its observation's first part is what one of them sees."""
        return list(self.observation.get("agents", ()))

    def of_one_agent(self) -> Spaces:
        return Spaces(self.observation["parts"][0][1], self.action)

    @property
    def mask_source(self) -> str | None:
        """Where a single agent's action masks come from: "observation", "info", "method", or None."""
        return self.action.get("mask")

    @property
    def separate_mask_source(self) -> str | None:
        """That source, unless it is the observation. The mask is then a further input of the policy."""
        return None if self.mask_source == "observation" else self.mask_source

    def with_mask(self, source: str | None) -> Spaces:
        action = {key: value for key, value in self.action.items() if key != "mask"}
        return Spaces(self.observation, action | ({"mask": source} if source else {}))

    def with_leaves(self, **entries: Sequence[Any]) -> Spaces:
        """With an `offset`, `unit` or `resized`, or None, for each leaf of the observation: see `ObservationPart`."""
        observation = copy.deepcopy(self.observation)
        for key, values in entries.items():
            for (_, leaf), value in zip(leaves(observation), values, strict=False):
                leaf.pop(key, None)
                leaf.update({} if value is None else {key: value})
        return Spaces(observation, self.action)

    def with_image_size(self, size: list[int] | str | None) -> Spaces:
        """`size` is the setting `image_size`."""

        def of(part: ObservationPart) -> list[int] | None:
            if part.axes is None or size is None:
                return None
            if isinstance(size, list):
                return size
            return images.automatic_size(*part.shape[:2]) if part.dtype is np.uint8 else None

        return self.with_leaves(resized=list(map(of, self.observation_parts())))

    def as_trained(self, stored: Spaces) -> Spaces:
        """Saved weights need the offsets and units that they were trained with, and no mask that they never had."""
        has_nested_mask = self.mask_source == "observation" and self.parts()[self.mask_indices()[0]].path != (MASK,)
        if has_nested_mask and stored.mask_source is None:
            return self.with_mask(None).as_trained(stored)
        if self.with_mask(None).summary() != stored.with_mask(None).summary():  # whoever checks the fit says so
            return self
        described = [leaf for _, leaf in leaves(stored.observation)]
        return self.with_leaves(**{key: [leaf.get(key) for leaf in described] for key in ("offset", "unit")})

    def observation_parts(self) -> list[ObservationPart]:
        return [ObservationPart(path, leaf) for path, leaf in leaves(self.observation)]

    def parts(self) -> list[ObservationPart]:
        """A policy's inputs: the leaves of the observation, and last a mask that comes from elsewhere."""
        if not self.separate_mask_source:
            return self.observation_parts()
        mask = {"type": "MultiBinary", "shape": [sum(self.actions().discrete_sizes)]}
        return [*self.observation_parts(), ObservationPart((), mask, name=MASK)]

    def mask_indices(self) -> list[int]:
        """Which of `parts` hold the mask: one, or those of a Dict or Tuple of masks, in the order of the actions."""
        paths = [(MASK,) if part.name == MASK else part.path for part in self.parts()]
        if (MASK,) in paths:
            return [paths.index((MASK,))]
        wanted = [(MASK, *part.path) for part in self.actions().parts if part.kind != "Box"]
        return [index for start in wanted for index, path in enumerate(paths) if path[: len(start)] == start]

    def actions(self) -> ActionCodec:
        return ActionCodec(self.action)

    @property
    def has_plain_choices(self) -> bool:
        """Whether there is one agent, with discrete actions that are always legal."""
        return not (self.agents or self.mask_source or len(self.actions().bounded))

    def summary(self) -> str:
        if self.agents:
            return f"{len(self.agents)} agents, {self.of_one_agent().summary()}"
        shapes = " + ".join("x".join(map(str, part.shape)) for part in self.observation_parts())
        codec = self.actions()
        actions = f"{codec.sizes[0]} actions" if codec.kind == "Discrete" else f"{codec.kind} actions"
        actions += f" of {len(codec.sizes)}" if self.action.get("shape") or len(codec.parts) > 1 else ""
        return f"observations of {shapes}, {actions}" + (", with action masks" if self.mask_source else "")
