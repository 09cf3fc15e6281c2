"""A batched simulator behind the interface of `EnvBatch`. Python loops run over finished episodes, never over rows.

Gymnasium's autoreset modes differ in the step that ends an episode:

    SAME_STEP   It returns the next episode's first observation, and the final one is in its info.
    DISABLED    It returns the final observation, and the caller resets that row.
    NEXT_STEP   It returns the final observation. The next step ignores that row's action, and resets it.

Where single rows can be reset, NEXT_STEP is treated as DISABLED. Elsewhere the row is idle for one step. That step has
the duration 0: it is not counted, belongs to no episode, and teaches nothing.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from a3c import boundary
from a3c.envs import checks, masks
from a3c.envs.batch import CUT_BY_US, SPOT_CHECK_STEPS, Episode, Observations, Step
from a3c.envs.batched import simulators
from a3c.envs.batched.one_row import OneRow
from a3c.envs.batched.simulators import MODES, row_of
from a3c.envs.episode_info import ALWAYS_LOGGED, logged_entries
from a3c.envs.factory import EnvFactory
from a3c.envs.observations import as_array
from a3c.envs.spaces import MASK, Spaces
from a3c.errors import BadEnvironment, brief

Info = Mapping[str, Any]


class VectorBatch:
    """The arguments are those of `EnvBatch`. A simulator of a fixed size may have other than one row for each seed."""

    def __init__(
        self,
        factory: EnvFactory,
        spaces: Spaces,
        seeds: Sequence[int],
        *,
        first_index: int = 0,
        heartbeat: Callable[[], object] = lambda: None,
        warn: Callable[[str], object] = lambda text: None,
        capped: bool = False,
        keep_final: bool = False,
        render_mode: str | None = None,
        progress: float | None = None,
    ) -> None:
        self._spaces = spaces
        self.parts = spaces.observation_parts()
        self._actions = spaces.actions()
        self._mask_source = spaces.separate_mask_source
        self._settings = factory.settings
        self._heartbeat = heartbeat
        self._warn = functools.cache(warn)
        self._keep_final = keep_final
        self._steps = 0
        self.envs = [factory.make(seeds[0], render_mode, first_index, rows=len(seeds))]
        try:
            assert isinstance(self.envs[0], OneRow)
            self._simulator = self.envs[0].simulator
            self._mode = simulators.autoreset_mode(self._simulator)
            self._resets_rows = simulators.resets_single_rows(self._simulator)
            self._cap = factory.step_cap(self.envs[0]) if capped else 0
            self._ask_for_masks = simulators.method(self._simulator, masks.METHOD)
            self._set_progress = simulators.method(self._simulator, "set_progress")
            if progress is not None:
                self.set_progress(progress)
            self.restart(seeds)
        except BaseException:
            self.close()
            raise

    def __len__(self) -> int:
        return self._simulator.num_envs

    def add(self, seeds: Sequence[int]) -> None:
        raise NotImplementedError("A batched simulator has all its rows from the start.")

    def observations(self, indices: Sequence[int] | None = None) -> Observations:
        return self._observations if indices is None else tuple(part[indices] for part in self._observations)

    def set_progress(self, fraction: float) -> None:
        if self._set_progress:
            with boundary.Inside():
                self._set_progress(fraction)

    def restart(self, seeds: Iterable[int]) -> None:
        """Abandon the episodes that are under way. Most simulators take one seed for all rows, which is the first."""
        rows = len(self)
        given = list(seeds)
        takes_each = len(given) == rows and simulators.holds_single_envs(self._simulator)
        self._numbers = np.arange(rows)
        self._begun = rows
        self._reset_all(given if takes_each else given[0] if given else None)

    def _reset_all(self, seed: Any = None) -> None:
        with boundary.Inside():
            self._observations = self._encode(*checks.checked_reset(self._simulator, seed))
        self._scores = np.zeros(len(self))
        self._lengths = np.zeros(len(self), int)
        self._is_idle = np.zeros(len(self), bool)  # in the coming step
        self._heartbeat()

    def step(self, actions: np.ndarray, indices: Sequence[int] | None = None) -> Step:
        """With `indices`, the other rows play on unseen, and the results are those of these rows."""
        rows = np.arange(len(self)) if indices is None else np.array(indices)
        if len(rows) < len(self):
            everyones = masks.random_actions(self._observations, self._spaces, np.random.default_rng(self._steps))
            everyones[rows] = actions
            actions = everyones
        with boundary.Inside():
            with checks.explaining_the_old_interface():
                result = self._simulator.step(self._actions.decode_batch(actions))
            raw, rewards, terminated, timed_out, info = checks.checked_batch_step(result, len(self))
            was_idle = self._is_idle
            self._check_mode(rewards, terminated | timed_out, info)
            self._scores += rewards
            self._lengths += ~was_idle
            is_cut = (self._lengths == (self._cap or -1)) & ~terminated & ~timed_out
            is_over = terminated | timed_out | is_cut
            life_lost = as_array(info["life_lost"]).astype(bool) if "life_lost" in info else np.zeros_like(is_over)
            truncated = is_over & ~terminated & ~life_lost
            self._observations = self._encode(raw, info, is_over)
            final_rows = np.flatnonzero((is_over if self._keep_final else truncated)[rows])
            finals = self._final_observations(rows[final_rows], info, is_cut) if len(final_rows) else ()
            episodes = [self.episode(row, not terminated[row], info) for row in rows[is_over[rows]].tolist()]
            if self._steps % SPOT_CHECK_STEPS == 0:
                for fault in checks.harmless_faults(self._simulator.single_observation_space, row_of(raw, 0)):
                    self._warn(fault)
            self._steps += 1
            self._begin_episodes(is_over, is_cut)
        if self._is_idle[rows].all():  # none has to wait for the others
            self._reset_all()
        self._heartbeat()
        done = is_over | life_lost | was_idle
        durations = (~was_idle[rows]).astype(int)
        return Step(
            self.observations(indices), rewards[rows], done[rows], truncated[rows], final_rows.tolist(), finals,
            episodes, durations,
        )  # fmt: skip

    def _begin_episodes(self, is_over: np.ndarray, is_cut: np.ndarray) -> None:
        """An episode that we cut, in a row that cannot be reset, goes on as a new one."""
        self._is_idle = is_over & ~is_cut & (self._mode is AutoresetMode.NEXT_STEP and not self._resets_rows)
        if not (count := int(is_over.sum())):
            return
        if is_cut.any() and not self._settings.max_episode_length:
            self._warn(CUT_BY_US)
        self._scores[is_over] = self._lengths[is_over] = 0
        self._numbers[is_over] = self._begun + np.arange(count)
        self._begun += count
        due = is_cut if self._mode is AutoresetMode.SAME_STEP else is_over
        if self._resets_rows and due.any():
            observations, info = self._simulator.reset(options={"reset_mask": due.copy()})
            for part, fresh in zip(self._observations, self._encode(observations, info, ~due), strict=True):
                part[due] = fresh[due]

    def _check_mode(self, rewards: np.ndarray, has_ended: np.ndarray, info: Info) -> None:
        """A mode that is declared wrongly would lose the first step of every episode."""
        is_same_step = self._mode is AutoresetMode.SAME_STEP
        if ("final_obs" in info and not is_same_step) or rewards[self._is_idle].any() or has_ended[self._is_idle].any():
            raise BadEnvironment(
                f"The vector environment has the autoreset mode {self._mode.name}, but it begins a new episode in the "
                f"step that ends one. {MODES}"
            )

    def _encode(self, raw: Any, info: Info, needs_no_mask: np.ndarray | None = None) -> Observations:
        encoded = tuple(part.encode(raw, is_batch=True) for part in self.parts)
        if any(len(part) != len(self) for part in encoded):
            raise BadEnvironment(f"The vector environment has {len(self)} rows, but it returned {brief(raw)}.")
        if self._mask_source is None:
            return encoded
        given = self._ask_for_masks() if self._ask_for_masks and self._mask_source == "method" else info.get(MASK)
        is_needed = np.ones(len(self), bool) if needs_no_mask is None else ~needs_no_mask
        return *encoded, self._masks(given, is_needed)

    def _masks(self, given: Any, is_needed: np.ndarray) -> np.ndarray:
        """A row at its final observation may have none."""
        free = np.ones(sum(self._actions.discrete_sizes), np.float32)
        if given is None and not is_needed.any():
            return np.tile(free, (len(self), 1))
        if isinstance(given, np.ndarray) and given.dtype == object:  # those of single environments, as they gave them
            pairs = zip(given, is_needed, strict=True)
            return np.array([free if own is None and not needed else self._mask(own) for own, needed in pairs])
        return masks.checked_mask(given, self._actions, len(self))

    def _mask(self, own: Any) -> np.ndarray:
        return masks.checked_mask(own, self._actions)

    def _final_observations(self, rows: np.ndarray, info: Info, is_cut: np.ndarray) -> Observations:
        finals = self.observations(rows.tolist())
        was_reset = ~is_cut[rows] & (self._mode is AutoresetMode.SAME_STEP)
        if not was_reset.any():
            return finals
        if "final_obs" not in info:
            raise BadEnvironment(
                "In SAME_STEP mode, the info of a step that ends an episode must hold `final_obs`. Without it, the "
                "value of an episode's last state is unknown."
            )
        given, rows = info["final_obs"], rows[was_reset]
        is_of_each = isinstance(given, list) or (isinstance(given, np.ndarray) and given.dtype == object)
        for part, final in zip(self.parts, finals, strict=False):
            encoded = part.encode([given[row] for row in rows]) if is_of_each else part.encode(given, True)[rows]
            final[was_reset] = encoded
        if self._mask_source:  # the present ones are those of the next episodes
            own = [simulators.info_of(info, row).get("final_info", {}).get(MASK) for row in rows]
            finals[-1][was_reset] = [np.ones_like(finals[-1][0]) if each is None else self._mask(each) for each in own]
        return finals

    def episode(self, index: int, truncated: bool, info: Info | None = None) -> Episode:
        """The present episode of one row, as far as it has come. `info` is that of the whole batch's last step."""
        keys = self._settings.log_info
        has_entries = info is not None and (keys or ALWAYS_LOGGED in info or "final_info" in info)
        logged = logged_entries(simulators.last_info(info or {}, index), keys, self._warn) if has_entries else {}
        score, length, number = self._scores.item(index), self._lengths.item(index), self._numbers.item(index)
        return Episode(score, length, truncated, index, None, logged, number)

    def close(self) -> None:
        while self.envs:
            with contextlib.suppress(Exception), boundary.Inside():
                self.envs.pop().close()
