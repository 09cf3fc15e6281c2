"""Sending an object to one of our own child processes, with what the user's program has set up around it."""

from __future__ import annotations

import contextlib
import re
import sys
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import cloudpickle
import gymnasium

from a3c import boundary, credentials
from a3c.config import user_classes
from a3c.envs import script_changes
from a3c.errors import UsageError

IN_SCRIPT = re.compile(r"__main__[:.](\w+).*")


def packed(
    content: object,
    class_names: Iterable[str],
    names: Iterable[object] = (),
    changes: Mapping[str, bytes] | None = None,
) -> bytes:
    """What a script or a notebook cell defines travels by value.

    Args:
        content: What `unpacked` returns.
        class_names: Those of the user's encoder and algorithm.
        names: Further text that may name something in the script, as `__main__.MyWrapper` does.
        changes: What `script_changes.pickled` gave, by name.
    """
    classes = {name: user_classes.find(name) for name in class_names}
    try:
        pickled = cloudpickle.dumps((content, classes, _from_script(names)))
    except Exception as error:
        what = "The environment, or a class of yours," if classes else "The environment"
        raise UsageError(
            f"{what} cannot be sent to workers: {error}. Create such objects inside it, or use workers=0."
        ) from error
    surroundings = credentials.known(), boundary.program_settings(), _registered(), dict(changes or {})
    return bytes(cloudpickle.dumps((pickled, *surroundings)))


def _from_script(names: Iterable[object]) -> dict[str, Any]:
    script = vars(sys.modules["__main__"])
    matches = (IN_SCRIPT.fullmatch(name) for name in names if isinstance(name, str))
    return {match[1]: script[match[1]] for match in matches if match and match[1] in script}


def entry_points(spec: Any) -> list[object]:
    return [spec.entry_point, spec.vector_entry_point, *(each.entry_point for each in spec.additional_wrappers)]


def _registered() -> list[bytes]:
    """Gymnasium's registry, as any environment may `make` another. An entry that cannot be sent is left out."""
    entries = []
    for spec in list(gymnasium.registry.values()):
        if "ale_py" not in str(spec.entry_point):
            with contextlib.suppress(Exception):
                entries.append(cloudpickle.dumps((spec, _from_script(entry_points(spec)))))
    return entries


def unpacked(data: bytes) -> Any:
    """Only for what this process's own parent has `packed`."""
    pickled, secrets, torch_settings, registered, changes = cloudpickle.loads(data)
    credentials.given.update(secrets)
    boundary.adopt(torch_settings)
    script = vars(sys.modules["__main__"])
    warnings.filterwarnings("ignore", ".*Overriding environment")  # when a module registers them again
    with boundary.Inside(is_importing=True):
        for entry in registered:
            with contextlib.suppress(Exception):
                spec, definitions = cloudpickle.loads(entry)
                gymnasium.registry[spec.id] = spec
                script.update(definitions)
        content, classes, definitions = cloudpickle.loads(pickled)
        script.update(definitions)
        script_changes.apply(changes)
    for name, user_class in classes.items():
        user_classes.allow(user_class, alias=name)
    return content
