"""The panel beside the game: what the network sees, what it looks at, what it chooses and what it expects."""

from __future__ import annotations

import collections
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor

from a3c.algos.off_policy import ContinuousQPolicy
from a3c.envs.kind import Env
from a3c.envs.spaces import MASK, Spaces
from a3c.nets.distributions import ILLEGAL, Categorical, Distribution, EpsilonGreedy, Mixed
from a3c.nets.policy import Policy
from a3c.viewing import saliency
from a3c.viewing.drawing import Canvas, Rect, heat_map, stacked

WIDTH = 440
HEIGHT = 420  # twice an Atari screen's
HISTORY = 200  # steps
MAX_IMAGES = 3
MAX_CHANNELS = 4
INPUT, SALIENCY, ACTIONS, VALUE = (
    Rect(x, y, WIDTH // 2, HEIGHT // 2) for y in (0, HEIGHT // 2) for x in (0, WIDTH // 2)
)


def _choice_labels(spaces: Spaces, env: Env) -> list[str]:
    """One for each value of each discrete component."""
    codec = spaces.actions()
    meanings: list[str] = getattr(env.unwrapped, "get_action_meanings", list)()
    if codec.kind == "Discrete" and len(meanings) == codec.sizes[0]:
        return [str(meaning) for meaning in meanings]
    discrete = [part for part in codec.parts if part.kind != "Box"]
    starts = [start for part in discrete for start in np.broadcast_to(part.starts, len(part.sizes))]
    prefixes = [f"a{index} = " * (len(codec.sizes) > 1) for index in range(len(starts))]
    components = zip(prefixes, starts, codec.discrete_sizes, strict=True)
    return [f"{prefix}{start + choice}" for prefix, start, size in components for choice in range(size)]


def _pictures(image: np.ndarray, may_be_rgb: bool) -> list[np.ndarray]:
    """RGB pictures of the network's input [height, width, channels]. Dark bytes, such as codes, are brightened."""
    low = 0.0 if image.dtype == np.uint8 else image.min()
    high = 255.0 if image.dtype == np.uint8 and image.max() > 63 else image.max()
    levels = np.nan_to_num((image - low) * (255 / max(float(high - low), 1e-9))).clip(0, 255).astype(np.uint8)
    if may_be_rgb and levels.shape[2] == 3 and high == 255:
        return [levels]
    return [levels[..., [channel] * 3] for channel in range(min(levels.shape[2], MAX_CHANNELS))]


class Overlay:
    """Watches a policy play one environment, and changes nothing of what it does."""

    def __init__(self, policy: Policy, spaces: Spaces, env: Env, may_be_rgb: bool = True) -> None:
        self._policy = policy
        parts = (spaces.of_one_agent() if spaces.agents else spaces).observation_parts()
        shown = {index: part for index, part in enumerate(parts) if part.path[-1:] != (MASK,)}
        self._images = [index for index, part in shown.items() if len(part.shape) == 3][:MAX_IMAGES]
        self._vectors = [index for index, part in shown.items() if len(part.shape) == 1]
        names = {index: "".join(f"{str(key)[:8]} " for key in parts[index].path[-1:]) for index in self._vectors}
        self._entries = [f"{name}{entry}" for index, name in names.items() for entry in range(parts[index].shape[0])]
        self._may_be_rgb = may_be_rgb
        self._sizes = spaces.actions().discrete_sizes
        self._choices = _choice_labels(spaces, env)
        self._has_only_q_values = any(isinstance(module, ContinuousQPolicy) for module in policy.modules())

        self._steps = 0
        self._means = {index: np.zeros(parts[index].shape) for index in self._vectors}
        self._largest = np.full(len(self._entries), 1e-9)
        self._values: collections.deque[float] = collections.deque(maxlen=HISTORY)
        self._starts: collections.deque[bool] = collections.deque(maxlen=HISTORY)
        self._canvas = Canvas(WIDTH, HEIGHT)
        self._hook = policy.register_forward_hook(self._remember)

    def close(self) -> None:
        self._hook.remove()

    def _remember(self, policy: Any, arguments: Any, outputs: Any) -> None:
        self._latest_call = arguments, outputs

    def draw(self, action: np.ndarray) -> np.ndarray:
        """The panel of the policy's latest decision, in which it took `action` [components]."""
        (observations, state, first), (distribution, value, _) = self._latest_call
        inputs = [part[0] for part in observations]
        self._steps += 1
        self._canvas.clear()
        self._draw_inputs(inputs, state.masked_fill(first[0, :, None], 0.0))
        self._draw_actions(distribution, action)

        if self._has_only_q_values:
            q_policy: Any = self._policy
            value = q_policy.q_values(inputs, torch.from_numpy(action[None])).min()
        self._values.append(value.item())
        self._starts.append(bool(first))
        name = "Q-value" if self._has_only_q_values else "Value"
        box = self._canvas.titled(VALUE, f"{name} {self._values[-1]:.3g} at step {self._steps:,}")
        self._canvas.curve(box, self._values, self._starts, HISTORY)
        return self._canvas.pixels()

    def _draw_inputs(self, inputs: Sequence[Tensor], state: Tensor) -> None:
        """Each input beside its saliency. All saliencies share one scale, which the largest sets."""
        heats = {index: saliency.of_image(self._policy, inputs, state, index) for index in self._images}
        for index, mean in self._means.items():
            mean += (inputs[index][0].numpy() - mean) / self._steps
            heats[index] = saliency.of_vector(self._policy, inputs, state, index, mean)
        peak = max([1e-12, *(heat.max() for heat in heats.values())])
        rows = max(1, len(self._images) + bool(self._vectors))
        left = stacked(self._canvas.titled(INPUT, "Network input"), rows)
        right = stacked(self._canvas.titled(SALIENCY, "Saliency"), rows)
        for row, index in enumerate(self._images):
            pictures = _pictures(inputs[index][0].numpy(), self._may_be_rgb)
            self._canvas.pictures(left[row], pictures)
            self._canvas.pictures(right[row], [heat_map(pictures[0], heats[index] / peak)])
        if self._vectors:
            vector = np.concatenate([inputs[index][0].numpy() for index in self._vectors])
            self._largest = np.fmax(self._largest, np.abs(vector))
            spans = _spans(0.5, 0.5 + vector / self._largest / 2)
            self._canvas.bars(left[-1], self._entries, [_number(entry) for entry in vector], spans)
            heat = np.concatenate([heats[index] for index in self._vectors]) / peak
            numbers = [f"{each:.2f}" for each in heat]
            self._canvas.bars(right[-1], self._entries, numbers, _spans(0, heat), range(len(heat)))

    def _draw_actions(self, distribution: Distribution, action: np.ndarray) -> None:
        """The discrete choices, with those taken marked, and then the continuous components."""
        discrete = distribution.discrete if isinstance(distribution, Mixed) else distribution
        title = "Action, from -1 to 1"
        numbers: list[str] = []
        spans = np.zeros((0, 2))
        if isinstance(discrete, EpsilonGreedy):
            title = "Q-values"
            q_values = discrete.parameters[0, 0].numpy()
            legal = q_values[q_values > ILLEGAL / 2]
            numbers = [_number(each) if each > ILLEGAL / 2 else "-" for each in q_values]
            spans = _spans(0, 0.1 + 0.9 * (q_values - legal.min()) / max(np.ptp(legal), 1e-9))
        elif isinstance(discrete, Categorical):
            title = "Action probabilities"
            probs = discrete.probs()[0, 0].numpy()
            numbers = [f"{each:.0%}" for each in probs]
            spans = _spans(0, probs)
        count = len(self._sizes)
        continuous = action[count:].clip(-1, 1)
        labels = self._choices + [f"a{count + index}" for index in range(len(continuous))]
        taken = np.cumsum([0, *self._sizes])[:-1] + action[:count].astype(int)
        numbers += [f"{each:.2f}" for each in continuous]
        spans = np.concatenate((spans, _spans(0.5, 0.5 + continuous / 2)))
        marked = {*taken.tolist(), *range(len(self._choices), len(labels))}
        self._canvas.bars(self._canvas.titled(ACTIONS, title), labels, numbers, spans, marked)


def _spans(start: float, ends: np.ndarray) -> np.ndarray:
    return np.stack((np.full(len(ends), start), ends), 1)


def _number(value: float) -> str:
    """In seven characters at most."""
    return f"{value:.2f}" if abs(value) < 1000 else f"{value:.0e}"


def beside(frame: np.ndarray, panel: np.ndarray) -> np.ndarray:
    """The game's frame at the panel's height, and the panel to its right."""
    size = max(1, round(frame.shape[1] * HEIGHT / frame.shape[0])), HEIGHT
    return np.hstack((cv2.resize(np.ascontiguousarray(frame, np.uint8), size, interpolation=cv2.INTER_AREA), panel))
