"""How many rows a batched simulator gets, and the batch that goes with them."""

from __future__ import annotations

import math
from typing import Any

from a3c.config.algorithms import Mode
from a3c.config.layers import Merged
from a3c.config.schema import Settings
from a3c.envs.probe import Probe
from a3c.envs.trial import Trial
from a3c.errors import UsageError

CHEAP_ROW = 4e-6  # seconds. Simulators in NumPy or C++ are well below it, and those in plain Python well above.
CHEAP_ROWS = 96
CHEAP_NUM_STEPS = 8
MAX_CHEAP_INPUTS = 256  # with more numbers in an observation, the network is what a row costs
MIN_UPDATES = 1000  # that more rows must leave in a budget of steps


def for_batched(probed: Probe, trial: Trial, draft: Merged) -> tuple[str, dict[str, Any]]:
    """The reason, and the defaults."""
    settings = draft.settings
    is_chosen = "envs_per_worker" in draft.chosen
    if probed.fixed_rows:
        reason = f"{settings.env} has {probed.fixed_rows} rows"
        if is_chosen and settings.envs_per_worker != probed.fixed_rows:
            raise UsageError(
                f"{reason}, so envs_per_worker cannot be {settings.envs_per_worker}. Let it take num_envs."
            )
        changes = {"envs_per_worker": probed.fixed_rows}
    else:
        reason = f"A row of {settings.env} costs little"
        changes = _for_cheap_rows(draft) if _has_cheap_rows(probed, trial, settings) and not is_chosen else {}
    growth = changes.get("envs_per_worker", 0) // settings.envs_per_worker
    if settings.traits.mode is Mode.ON_POLICY and settings.reads("batch_size") and growth > 1:
        changes["batch_size"] = settings.batch_size * growth
    return reason, changes


def _has_cheap_rows(probed: Probe, trial: Trial, settings: Settings) -> bool:
    """Replay's cost is in its updates, and a shipped entry was tuned for its own batch."""
    inputs = sum(math.prod(part.shape) for part in probed.spaces.parts())
    is_cheap = trial.row_seconds < CHEAP_ROW and inputs <= MAX_CHEAP_INPUTS
    return is_cheap and not settings.traits.off_policy and not probed.factory.kind.defaults(settings.preset)


def _for_cheap_rows(draft: Merged) -> dict[str, Any]:
    """A step of the trainer has a fixed cost, which more rows share. Shorter rollouts keep A3C's updates frequent."""
    settings = draft.settings
    may_shorten = settings.traits.mode is Mode.ASYNCHRONOUS and "num_steps" not in draft.chosen
    num_steps = min(settings.num_steps, CHEAP_NUM_STEPS) if may_shorten else settings.num_steps
    rows = int(min(CHEAP_ROWS, (settings.steps or math.inf) / (MIN_UPDATES * num_steps)))
    return {"envs_per_worker": rows, "num_steps": num_steps} if rows >= 2 * settings.envs_per_worker else {}
