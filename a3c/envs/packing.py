"""Sending an object to one of our own child processes, with the user's classes and secrets that it may need."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import cloudpickle

from a3c import credentials
from a3c.config import user_classes
from a3c.errors import UsageError


def packed(content: object, class_names: Iterable[str]) -> bytes:
    """What a script or a notebook cell defines travels by value."""
    classes = {name: user_classes.find(name) for name in class_names}
    try:
        return bytes(cloudpickle.dumps((content, classes, credentials.known())))
    except Exception as error:
        what = "The environment, or a class of yours," if classes else "The environment"
        raise UsageError(
            f"{what} cannot be sent to workers: {error}. Create such objects inside it, or use workers=0."
        ) from error


def unpacked(data: bytes) -> Any:
    """Only for what this process's own parent has `packed`."""
    content, classes, secrets = cloudpickle.loads(data)
    credentials.given.update(secrets)
    for name, user_class in classes.items():
        user_classes.allow(user_class, alias=name)
    return content
