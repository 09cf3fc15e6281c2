"""Finding what the calling program has changed in the environment's modules, so that the workers get it too."""

from __future__ import annotations

import contextlib
import dataclasses
import importlib
from typing import Any

from a3c import boundary
from a3c.envs import script_changes
from a3c.envs import trial as trials
from a3c.envs.factory import EnvFactory
from a3c.envs.packing import unpacked
from a3c.envs.probe import Probe
from a3c.envs.spaces import Spaces
from a3c.errors import UsageError
from a3c.runtime.job import Send
from a3c.system.child_process import answer_of

MAX_NAMED = 5


def with_changes(probed: Probe) -> tuple[EnvFactory, list[str]]:
    """The factory with those changes, and a line that names them.

    A value counts as changed if it differs from a fresh process's, unless it differs between two of those, as a time
    does, or the environment itself writes it, as it does a cache or a counter.
    """
    factory = probed.factory
    settings = factory.settings
    arguments = _snapshots_main, factory.packed(), script_changes.modules_of(probed.layers)

    def ask(spaces: Spaces | None) -> Any:
        return answer_of(settings.start_method, max(settings.heartbeat, 4 * probed.seconds), *arguments, spaces)

    if not (answer := ask(None)):  # the workers will fail too, and say why
        return factory, []
    modules, fresh = answer
    names = [name for name, digest in script_changes.snapshot(modules).items() if digest != fresh.get(name)]
    if names and (answer := ask(probed.spaces)):
        _, again, after_playing = answer
        names = [name for name in names if fresh.get(name) == again.get(name) == after_playing.get(name)]
    changes = {}
    for name in names:
        try:
            changes[name] = script_changes.pickled(name)
        except Exception as error:
            raise UsageError(f"Your program has changed {name}, which cannot be sent to workers: {error}.") from error
    listed = ", ".join(names[:MAX_NAMED]) + (f" and {len(names) - MAX_NAMED} more" if names[MAX_NAMED:] else "")
    line = f"Your program has changed {listed}. The workers get that too, but a checkpoint does not hold it."
    return dataclasses.replace(factory, script_changes=changes), [line] if names else []


def _snapshots_main(packed_factory: bytes, modules: list[str], spaces: Spaces | None, send: Send) -> None:
    """After the imports and, with `spaces`, again after a trial."""
    factory = unpacked(packed_factory)
    factory.import_modules()
    for module in modules:
        with contextlib.suppress(ImportError), boundary.Inside(is_importing=True):
            importlib.import_module(module)
    modules = [*modules, *script_changes.users_modules()]
    answer = [modules, script_changes.snapshot(modules)]
    if spaces is not None:
        trials.run(factory, spaces, lambda: send({"kind": "alive"}))
        answer.append(script_changes.snapshot(modules))
    send({"kind": "answer", "answer": answer})
