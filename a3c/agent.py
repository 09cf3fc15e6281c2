"""A trained policy, for users' own loops."""

from __future__ import annotations

import functools
import operator
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np
import torch
from torch import Tensor

from a3c import boundary
from a3c.envs import ids, masks
from a3c.envs.factory import EnvFactory
from a3c.envs.kind import Env
from a3c.envs.observations import Path
from a3c.errors import UsageError, brief
from a3c.models.loading import restore_policy
from a3c.nets.distributions import Categorical, Distribution, Mixed
from a3c.nets.policy import Policy
from a3c.nets.wrapper import masked
from a3c.runs.checkpoint import Checkpoint


@dataclass(frozen=True)
class Decision:
    """What an agent made of one observation.

    Attributes:
        action: Ready for `env.step`.
        probabilities: Of each discrete action, component after component. None for continuous actions.
        value: The critic's estimate, in the transformed and scaled rewards of training.
    """

    action: Any
    probabilities: np.ndarray | None
    value: float


class _BehindBoundary(gymnasium.Wrapper[Any, Any, Any, Any]):
    """For an environment that was built in a directory, or with torch settings, of its own."""

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        with boundary.Inside():
            return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> Any:
        with boundary.Inside():
            return self.env.step(action)

    def render(self) -> Any:
        with boundary.Inside():
            return self.env.render()


class _MaskRecorder(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Keeps the latest observation and info, so that an agent can find the mask that belongs to them."""

    def __init__(self, env: Env, source: str) -> None:
        super().__init__(env)
        self._source = source
        self._latest: tuple[Any, dict[str, Any]] | None = None

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self._latest = self.env.reset(seed=seed, options=options)
        return self._latest

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        self._latest = result[0], result[-1]
        return result

    def mask_for(self, observation: Any) -> Any:
        """None unless this is the very observation that the environment gave last."""
        if self._latest is None or self._latest[0] is not observation:
            return None
        return masks.current_mask(self._source, self.env, *self._latest)


class Agent:
    """Made by `a3c.load`. It remembers what it has seen, so call `reset` when an episode starts.

    Attributes:
        policy: The `torch.nn.Module` that acts. Its parameters need no gradient until you ask for one.
        atari_frames: The keywords with which `a3c.wrappers.AtariFrames` gives this agent its observations. It is None
            for an agent that was not trained on such frames.
    """

    def __init__(self, checkpoint: Checkpoint, factory: Callable[[], EnvFactory], seed: int | None) -> None:
        self.policy: Policy = restore_policy(checkpoint)
        self.atari_frames = ids.kind_of(checkpoint.settings.env).frame_keywords(checkpoint.settings)
        self._factory = factory
        self._parts = checkpoint.spaces.observation_parts()
        self._mask_source = checkpoint.spaces.separate_mask_source
        self._recorder: _MaskRecorder | None = None
        self._actions = checkpoint.spaces.actions()
        self._temperature = checkpoint.settings.eval_temperature
        self._rng = np.random.default_rng(seed)
        self.reset()

    def make_env(self, render_mode: str | None = None) -> Env:
        """A Gymnasium environment, wrapped as in training. Its rewards are raw, and an Atari episode is a whole game.

        Args:
            render_mode: Gymnasium's, such as "rgb_array".
        """
        env = self._factory().make(render_mode=render_mode)
        env = _BehindBoundary(env) if boundary.has_own_settings() else env
        if self._mask_source:
            env = self._recorder = _MaskRecorder(env, self._mask_source)
        return env

    def reset(self) -> None:
        """Clear the state of the LSTM or GRU, and those that `act_batch` keeps."""
        self._state = self.policy.initial_state(1)
        self._batch_state = self.policy.initial_state(0)

    def step(self, observation: Any, *, deterministic: bool | None = None, action_mask: Any = None) -> Decision:
        """Decide on one observation.

        Args:
            observation: As the environment of `make_env` gives it.
            deterministic: True takes the likeliest action, and False samples. None acts as in evaluation.
            action_mask: 1 for each legal action and 0 for each illegal one. An agent that was trained with masks
                finds them by itself in the observation, or in the environment of `make_env`.
        """
        if action_mask is None and self._recorder is not None:
            action_mask = self._recorder.mask_for(observation)
        inputs = [part.encode([observation]) for part in self._parts]
        mask = self._mask(None if action_mask is None else [action_mask], 1, "action_mask")
        distribution, values, self._state = self._forward(inputs, mask, self._state, np.zeros(1, bool))
        discrete = distribution.discrete if isinstance(distribution, Mixed) else distribution
        probabilities = discrete.probs()[0, 0].numpy() if isinstance(discrete, Categorical) else None
        return Decision(
            self._actions.decode(self._choose(distribution, deterministic))[0], probabilities, values.item()
        )

    def act(self, observation: Any, *, deterministic: bool | None = None, action_mask: Any = None) -> Any:
        """Like `step`, with the same `observation`, `deterministic` and `action_mask`, but returns only the action."""
        return self.step(observation, deterministic=deterministic, action_mask=action_mask).action

    def act_batch(
        self, observations: Any, episode_starts: Any, *, deterministic: bool | None = None, action_masks: Any = None
    ) -> Any:
        """Act in N environments at once. Each has a memory of its own, apart from that of `act`.

        Args:
            observations: A list of N observations, or a batch as a Gymnasium vector environment gives it.
            episode_starts: N booleans. True clears that environment's memory first, as its episode has just begun.
            deterministic: As for `step`.
            action_masks: N masks, each as for `step`. Masks that are part of the observations need not be given.

        Returns:
            The actions as a vector environment takes them: an array [N, ...], or a dict or tuple of such arrays.
        """
        starts = np.array(episode_starts, bool)
        inputs = [part.encode(self._unbatched(observations, part.path)) for part in self._parts]
        count = len(inputs[0])
        mask = self._mask(action_masks, count, "action_masks")
        if starts.shape != (count,) or (mask is not None and mask.shape[1] != count):
            raise UsageError(f"episode_starts and action_masks each need an entry for each of {count} observations.")
        if starts.all() or not len(self._batch_state) or not self.policy.core.size:
            self._batch_state = self.policy.initial_state(count)
        if len(self._batch_state) != count:
            raise UsageError(f"The last batch had {len(self._batch_state)} environments, not {count}: call reset().")
        distribution, _, self._batch_state = self._forward(inputs, mask, self._batch_state, starts)
        return self._actions.decode_batch(self._choose(distribution, deterministic))

    @staticmethod
    def _unbatched(observations: Any, path: Path) -> Sequence[Any]:
        """N observations that hold at least the leaf at `path`. A batch of a Dict or Tuple has its N innermost."""
        rows = observations
        if path and isinstance(observations, Mapping | tuple):
            try:
                rows = functools.reduce(operator.getitem, path, observations)
            except (KeyError, IndexError, TypeError):
                raise UsageError(f"The batch of observations has no part {list(path)}.") from None
            for key in reversed(path):
                rows = [{key: row} for row in rows]
        if not hasattr(rows, "__len__") or not len(rows):
            raise UsageError(f"observations must be a list or a batch of at least one, not {brief(observations)}.")
        return rows  # type: ignore[no-any-return]

    @torch.no_grad()
    def _forward(
        self, observations: list[np.ndarray], mask: Tensor | None, state: Tensor, first: np.ndarray
    ) -> tuple[Distribution, Tensor, Tensor]:
        """One step of N environments: the distribution and the values, each [1, N], and the next state."""
        inputs = [torch.from_numpy(part[None]) for part in observations]
        sizes = self._actions.discrete_sizes
        if self._mask_source:
            inputs.append(torch.ones(1, len(first), sum(sizes), dtype=torch.float32) if mask is None else mask)
        parameters, values, state = self.policy.heads(inputs, state, torch.from_numpy(first[None]))
        if mask is not None:
            parameters = masked(parameters, mask, sizes)
        return self.policy.distribution(parameters), self.policy.value(parameters, values), state

    def _choose(self, distribution: Distribution, deterministic: bool | None) -> np.ndarray:
        temperature = self._temperature if deterministic is None else float(not deterministic)
        return np.asarray(distribution.sample(self._rng, temperature)[0])

    def _mask(self, given: Any, count: int, argument: str) -> Tensor | None:
        """[1, N, choices], of N masks as the user gave them in `argument`."""
        if given is None:
            if self._mask_source:
                warnings.warn(f"This agent was trained with action masks: pass {argument}=...", stacklevel=3)
            return None
        if not self._actions.discrete_sizes:
            raise UsageError(f"{argument} is for discrete actions, and this agent's are continuous.")
        if isinstance(given, Mapping):  # as a vector environment gives those of a Dict
            return torch.from_numpy(masks.checked_mask(given, self._actions, count)[None])
        return torch.from_numpy(np.array([masks.checked_mask(each, self._actions) for each in given])[None])
