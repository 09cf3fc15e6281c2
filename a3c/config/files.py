"""Reading YAML and JSON files as data, and writing YAML."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, MappingNode, ScalarNode, SequenceNode
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.reader import ReaderError

from a3c.config.values import NUMBER, join_surrogates, number_from
from a3c.errors import UsageError

MAX_BYTES = 256 * 1024
MAX_VALUES = 50_000  # after aliases and merges are expanded
MAX_DEPTH = 20
TAG = "tag:yaml.org,2002:"
SWITCH = re.compile("yes|Yes|YES|no|No|NO|on|On|ON|off|Off|OFF")  # text in YAML 1.2, but never meant as such
PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")
HINTS = {  # for a file that cannot be read, and holds what looks right in an editor
    b"\xc2\xa0": "It holds no-break spaces, as text from a web page does: replace them with plain ones.",
    rb"(?m)^\s*//": "A comment starts with #, not with //.",
}


def shipped(name: str) -> Path:
    """A folder that travels with the package: inside it in a wheel, beside it in a checkout."""
    package = Path(__file__).resolve().parent.parent
    inside = package / Path(name).name
    return inside if inside.is_dir() else package.parent / name


class _Constructor(SafeConstructor):
    """Numbers are decimal, so `010` is ten. Dates stay text."""

    def number(self, node: ScalarNode) -> Any:
        if NUMBER.fullmatch(node.value):
            return number_from(node.value)
        return self.construct_yaml_float(node) if node.value.lower().endswith(".inf") else node.value

    def text(self, node: ScalarNode) -> str:
        return join_surrogates(self.construct_scalar(node))


for _name in ("int", "float", "str", "timestamp", "value"):
    _Constructor.add_constructor(TAG + _name, _Constructor.number if _name in ("int", "float") else _Constructor.text)
_Constructor.add_constructor(TAG + "python/tuple", lambda self, node: tuple(self.construct_sequence(node, deep=True)))


def _prepare(root: Any) -> None:
    """Refuse aliases that expand past the limits before anything is built. Make keys text, even `on` and `007`.

    Below the top level, a key that is a plain number stays one, as in a table of prices among `env_kwargs`.
    """
    pending = [(root, 0)]
    seen = 0
    while pending:
        node, depth = pending.pop()
        children = node.value if isinstance(node, SequenceNode) else []
        if isinstance(node, MappingNode):
            children = [value for _, value in node.value]
            _prepare_keys([key for key, _ in node.value], may_be_numbers=depth > 0)
        elif isinstance(node, ScalarNode) and node.style is None and SWITCH.fullmatch(node.value):
            node.tag = TAG + "bool"
        seen += len(children)
        if depth > MAX_DEPTH:
            raise RecursionError
        if seen > MAX_VALUES:
            raise ValueError(f"it expands to more than {MAX_VALUES:,} values")
        pending.extend((child, depth + 1) for child in children)


def _prepare_keys(keys: list[Any], may_be_numbers: bool) -> None:
    names = set()
    for key in (key for key in keys if key.tag != TAG + "merge"):
        line = f"line {key.start_mark.line + 1}"
        if not isinstance(key, ScalarNode):
            raise ValueError(f"{line} has a key that is not a name")
        if key.style is None and key.value.startswith("\u00a0"):
            raise ValueError(f"{line} is indented with a no-break space")
        if key.value in names:
            raise ValueError(f"{line} repeats the key {key.value}")
        names.add(key.value)
        if not (may_be_numbers and PLAIN_NUMBER.fullmatch(key.value)):
            key.tag = TAG + "str"


def read_mapping(path: str | Path) -> dict[str, Any]:
    """The top-level mapping of a YAML or JSON file."""
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _Constructor
    raw = b""
    try:
        with Path(path).expanduser().open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
        if len(raw) > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES // 1024} KB")
        root = yaml.compose(raw)
        if not isinstance(root, MappingNode):
            raise ValueError("it is empty" if root is None else "it must hold `key: value` lines or a JSON object")
        _prepare(root)
        return {key.strip(): value for key, value in yaml.constructor.construct_document(root).items()}
    except OSError as error:
        cause = error.strerror
    except ReaderError:
        cause = "it is not plain UTF-8 text. Save it as UTF-8"
    except MarkedYAMLError as error:
        problem = "a tab is in a place where YAML needs spaces" if "'\\t'" in str(error.problem) else error.problem
        cause = f"line {error.problem_mark.line + 1}: {problem}" if error.problem_mark else problem
    except RecursionError:
        cause = f"it is nested more than {MAX_DEPTH} levels deep"
    except (ValueError, KeyError, AttributeError, YAMLError) as error:
        cause = str(error).splitlines()[0]
    hints = "".join(f" {hint}" for pattern, hint in HINTS.items() if re.search(pattern, raw))
    raise UsageError(f"Cannot read {path}: {cause}.{hints}")


def inline(value: Any) -> str:
    """A value as one line, which every version of YAML reads alike."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{inline(key)}: {inline(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(inline, value)) + "]"
    if isinstance(value, float):
        return repr(value).replace("inf", ".inf") if math.isinf(value) else re.sub(r"^(-?\d)e", r"\1.0e", repr(value))
    if isinstance(value, str) and re.fullmatch(
        r"(?!(?i:true|false|null|yes|no|on|off)$)[A-Za-z_][\w./:-]*(?<!:)", value
    ):
        return value
    return json.dumps(value, ensure_ascii=not str(value).isprintable())


def to_yaml(content: Mapping[str, Any], comments: Mapping[str, str] | None = None, indent: str = "") -> str:
    """YAML that `read_mapping` reads back to the same values. `comments` are for the top-level keys."""
    text = ""
    for key, value in content.items():
        comment = "  # " + " ".join(comments[key].split()) if comments and key in comments else ""
        if len(inline(value)) <= 80 or not isinstance(value, dict | list):
            text += f"{indent}{inline(key)}: {inline(value)}{comment}\n"
        elif isinstance(value, dict):
            text += f"{indent}{inline(key)}:{comment}\n{to_yaml(value, indent=indent + '  ')}"
        else:
            text += f"{indent}{inline(key)}:{comment}\n" + "".join(f"{indent}  - {inline(each)}\n" for each in value)
    return text
