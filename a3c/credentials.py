"""Keeping API keys and passwords out of all that a run writes (docs/files.md).

Where an argument was a secret, settings hold the name of an environment variable, such as $A3C_ENV_KWARGS_API_KEY. The
secret itself stays in this module, until the environment or the class that needs it is built.
"""

from __future__ import annotations

import os
import re
from typing import Any

from a3c.errors import UsageError

_KEY = r"(api|access|secret|private|licen[sc]e|auth|app|client|service|subscription|account)_?key"
SECRET = re.compile(rf"(^|_)({_KEY}|pass(word|wd|phrase)|pwd)$")
# A game may have a token too, so these count only with a text of some length.
LIKELY_SECRET = re.compile(r"(^|_)(token|secret|credentials?|auth|authorization|cookie)$")
LIKELY_LENGTH = 6
IN_ADDRESS = re.compile(
    r"(?P<user>://[^/:@\s]*:)(?P<password>[^/\s]+)(?=@)|(?P<key>[?&;](?P<name>[\w-]+)=)(?P<value>[^&;\s]+)"
)
VARIABLE = re.compile(r"\$(A3C_[A-Z]+_(KWARGS|WRAPPER|ENV_KWARGS)_\w+)")

given: dict[str, Any] = {}  # by variable: those in this process's flags, calls and settings files
stored: dict[str, Any] = {}  # those that were found in a stored file. They serve if there is no other.


def known() -> dict[str, Any]:
    """Every secret that this process has, by variable. A child process takes them as `given`."""
    return stored | {name: value for name, value in os.environ.items() if VARIABLE.fullmatch(f"${name}")} | given


def _is_secret(name: str, value: Any) -> bool:
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|\W", "_", name).lower()
    is_long = isinstance(value, str) and len(value) >= LIKELY_LENGTH
    return bool(
        (type(value) in (str, int) and value != "" and SECRET.search(name)) or (is_long and LIKELY_SECRET.search(name))
    )


def hidden(value: Any, *path: str, keep_in: dict[str, Any] = given) -> Any:
    """`value` with a variable in the place of each secret. `path` is the setting's name, and the keys below it."""

    def variable(secret: Any, *suffix: str) -> str:
        if VARIABLE.fullmatch(str(secret)):
            return str(secret)
        name = re.sub(r"\W", "_", "_".join(("A3C", *path, *suffix))).upper()
        keep_in[name] = secret
        return f"${name}"

    def in_address(match: re.Match[str]) -> str:
        if match["user"]:
            return match["user"] + variable(match["password"])
        is_secret = _is_secret(match["name"], match["value"])
        return match["key"] + variable(match["value"], match["name"]) if is_secret else match[0]

    if isinstance(value, dict):
        return {key: hidden(each, *path, key, keep_in=keep_in) for key, each in value.items()}
    if isinstance(value, list):
        return [hidden(each, *path, str(index), keep_in=keep_in) for index, each in enumerate(value)]
    if _is_secret(path[-1], value):
        return variable(value)
    return IN_ADDRESS.sub(in_address, value) if isinstance(value, str) else value


def revealed(value: Any) -> Any:
    """What `hidden` was given."""

    def secret(match: re.Match[str]) -> Any:
        if match[1] in (secrets := known()):
            return secrets[match[1]]
        raise UsageError(
            f"The run needs a secret, which is never stored. Set the environment variable {match[1]}, or give that "
            "argument again."
        )

    if isinstance(value, dict):
        return {key: revealed(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(revealed, value))
    if not isinstance(value, str):
        return value
    whole = VARIABLE.fullmatch(value)
    return secret(whole) if whole else VARIABLE.sub(lambda match: str(secret(match)), value)


def scrubbed(text: str) -> str:
    """A command or a message, without the secrets that it may quote."""
    for name, value in [*known().items(), *stored.items()]:
        secret = str(value)
        if len(secret) > 2:  # a shorter one would garble the text
            for quoted in {secret, repr(secret)[1:-1], secret.replace("'", "'\"'\"'")}:
                text = re.sub(rf"(?<!\w){re.escape(quoted)}(?!\w)", f"${name}", text)
    return text
