"""Parsers for single values. Each takes text or a plain value, and raises ValueError saying what it allows."""

from __future__ import annotations

import ast
import io
import numbers
import os
import re
import tokenize
import warnings
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

from a3c.config import arguments
from a3c.errors import suggestion

Parser = Callable[[Any], Any]

MAX_TEXT = 4096
NUMBER = re.compile(r"[+-]?(\d+(_\d+)*\.?\d*|\.\d+)(e[+-]?\d{1,3})?", re.IGNORECASE | re.ASCII)
GROUPED = re.compile(r"[1-9]\d{0,2}((,\d{3})+|(\.\d{3}){2,})", re.ASCII)  # 100,000 and 1.000.000
DOTTED = re.compile(r"[1-9]\d{0,2}\.\d{3}", re.ASCII)
MODULE = r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)*"
_COUNT_UNITS = {"k": 10**3, "m": 10**6, "g": 10**9, "b": 10**9}
_TIME_UNITS = {"s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}


class _MaybeThousands(float):
    """A number such as 100.000, which keeps its spelling: much of the world writes a hundred thousand so."""

    spelt: str

    def __repr__(self) -> str:
        return self.spelt


def number_from(spelt: str) -> int | float:
    """Text that matches `NUMBER`, as a number."""
    if not DOTTED.fullmatch(spelt):
        return int(spelt) if spelt.lstrip("+-").replace("_", "").isdigit() else float(spelt)
    number = _MaybeThousands(spelt)
    number.spelt = spelt
    return number


def _decimal(value: Any, units: Mapping[str, int]) -> Decimal | None:
    """The finite number that `value` spells, with an optional unit; None if it spells none."""
    if isinstance(value, bool) or not isinstance(value, str | numbers.Real):
        return None
    spelt = str(value).strip().lower()
    match = NUMBER.match(spelt) if len(spelt) <= 64 else None
    if match is None:
        return None
    unit = spelt[match.end() :].strip()
    if unit and unit not in units:
        return None
    return Decimal(match.group()) * units.get(unit, 1)


def count(low: int, high: int) -> Parser:
    """A whole number, also written `1e6`, `2M`, `500k`, `1_000_000` or `1,000,000`."""

    def parse(value: Any) -> int:
        spelt = str(value).strip()
        if DOTTED.fullmatch(spelt):
            raise ValueError(f"is ambiguous: write {float(spelt):g} or {spelt.replace('.', '')}")
        number = _decimal(re.sub("[,.]", "", spelt) if GROUPED.fullmatch(spelt) else value, _COUNT_UNITS)
        if number is None or not low <= number <= high or number != int(number):
            raise ValueError(f"must be a whole number from {low:,} to {high:,}")
        return int(number)

    return parse


def real(low: float, high: float, *, above: bool = False) -> Parser:
    def parse(value: Any) -> float:
        number = _decimal(value, {})
        if number is None or not low <= float(number) <= high or (above and float(number) == low):
            span = f"above {low:g} and at most" if above else f"from {low:g} to"
            raise ValueError(f"must be a number {span} {high:g}")
        return float(number)

    return parse


def duration(value: Any) -> float:
    """Seconds, from `90`, `90s`, `10m`, `8h` or `2d`."""
    seconds = _decimal(value, _TIME_UNITS)
    if seconds is None or not 0 < float(seconds) <= 365 * 86400:
        raise ValueError("must be a time above 0 and at most 365d, such as 90, 90s, 10m or 8h")
    return float(seconds)


def rate(value: Any) -> float | str:
    """A learning rate, or `lin_X` for one that falls from X to zero."""
    linear = isinstance(value, str) and value.strip().lower().startswith("lin_")
    try:
        number: float = real(0, 1, above=True)(value.strip()[4:] if linear else value)
    except ValueError as error:
        raise ValueError(f"{error}, such as 7e-4 or lin_7e-4") from None
    return f"lin_{number!r}" if linear else number


def switch(value: Any) -> bool:
    word = str(value).strip().lower()
    if word not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise ValueError("must be true or false")
    return word in ("true", "yes", "on", "1")


def choice(*names: str) -> Parser:
    def parse(value: Any) -> str:
        word = str(value).strip()
        for name in names:
            if name.lower() == word.lower():
                return name
        raise ValueError(f"must be one of {', '.join(names)}.{suggestion(word, names)}")

    return parse


def text(value: Any) -> str:
    spelt = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(spelt, str) or not 0 < len(spelt.strip()) <= MAX_TEXT or not spelt.isprintable():
        raise ValueError(f"must be one line of text, of 1 to {MAX_TEXT} characters")
    return spelt.strip()


def run_name(value: Any) -> str:
    name = str(value)
    if not re.fullmatch(r"\w[\w.+=@ -]{0,99}", name) or len(name.encode()) > 200 or name[-1] in ". ":
        raise ValueError("must be a plain folder name: up to 100 letters, digits and . _ - + = @, with no slash")
    if name.lower() == "pretrained":
        raise ValueError("is the folder of the shipped agents; choose another name")
    return name


def module_name(value: Any) -> str:
    if not isinstance(value, str) or not re.fullmatch(MODULE, value.strip()):
        raise ValueError("must be a module name, such as my_envs or my_package.envs")
    return value.strip()


def class_name(value: Any) -> str:
    if not isinstance(value, str) or not re.fullmatch(r"\w+(\.\w+)*:\w+(\.\w+)*", value.strip()):
        raise ValueError("must name a module and a class in it, such as my_networks:Encoder")
    return value.strip()


def name_or_class(*names: str) -> Parser:
    return lambda value: class_name(value) if ":" in str(value) else choice(*names)(value)


def join_surrogates(spelt: str) -> str:
    """JSON escapes a character beyond U+FFFF as two halves, which Python and YAML leave apart."""
    return spelt.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


def _drops_text(source: str) -> bool:
    """Whether Python would take for a comment what is not one. Only a bracketed value has any, each after a space."""
    is_bracketed = source.startswith(("[", "(", "{", "dict("))
    tokens = tokenize.generate_tokens(io.StringIO(source).readline)
    before = [token.line[: token.start[1]] for token in tokens if token.type == tokenize.COMMENT]
    return any(not is_bracketed or each[-1:].strip() for each in before)


def literal(source: str) -> Any:
    """Read Python-looking text as data. `dict(a=1)` becomes a dict, and a name such as `nn.ReLU` its text."""
    words = {"true": True, "false": False, "null": None, "none": None}

    def typed(node: ast.AST) -> str:
        """The tree holds names in a Unicode normal form, so they are taken from the source."""
        return ast.get_source_segment(source, node) or ""

    def read(node: ast.expr) -> Any:
        match node:
            case ast.Constant(value=str() as value):
                return join_surrogates(value)
            case ast.Constant(value=None | bool() | int() | float() as value):
                return value
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as value)):
                if not isinstance(value, bool):
                    return -value
            case ast.Tuple(elts=items) if node is not tree or source.startswith("("):
                return tuple(map(read, items))
            case ast.List(elts=items) | ast.Tuple(elts=items):  # or 1,2 with no brackets
                return list(map(read, items))
            case ast.Dict(keys=keys, values=items) if all(keys):
                return {read_key(key): read(item) for key, item in zip(keys, items, strict=True) if key}
            case ast.Call(func=ast.Name(id="dict"), args=[], keywords=pairs) if all(p.arg for p in pairs):
                return {typed(pair).partition("=")[0].strip(): read(pair.value) for pair in pairs}
            case ast.Name():
                return words.get(typed(node).lower(), typed(node))
            case ast.Attribute() if all(part.isidentifier() for part in typed(node).split(".")):
                return typed(node)
        raise ValueError(f"holds code ({typed(node)[:40]}), and only plain values are read")

    def read_key(node: ast.expr) -> Any:
        return typed(node) if isinstance(node, ast.Name) else read(node)

    if len(source) > MAX_TEXT:
        raise ValueError(f"is longer than {MAX_TEXT} characters")
    source = source.strip()
    try:
        with warnings.catch_warnings(action="ignore"):  # Python's advice on code, such as on `3in`
            tree = ast.parse(source, mode="eval").body
        if _drops_text(source):
            raise ValueError("holds a # outside quotes")
        is_word = isinstance(tree, ast.Name | ast.Attribute) and isinstance(read(tree), str)
        return source if is_word else read(tree)
    except (SyntaxError, tokenize.TokenError, RecursionError, MemoryError, TypeError):
        raise ValueError("cannot be read as a number, a list or a dict") from None


def list_of(item: Parser, most: int) -> Parser:
    """A list; one value alone counts as a list of one."""

    def parse(value: Any) -> list[Any]:
        if isinstance(value, str) and (value.lstrip()[:1] in ("[", "(") or "," in value):
            value = literal(value)
        items = [] if value is None else value if isinstance(value, list | tuple) else [value]
        if len(items) > most:
            raise ValueError(f"must have at most {most} entries")
        try:
            return [item(entry) for entry in items]
        except ValueError as error:
            raise ValueError(f"is a list in which each entry {error}") from None

    return parse


def indices(value: Any) -> list[int]:
    """Positions in a vector: numbers, and ranges such as `49-72`, which include both ends."""
    words = value if isinstance(value, list | tuple) else [] if value is None else [value]
    found: list[int] = []
    for word in re.findall(r"[^\s,\[\]]+", re.sub(r"\s*-\s*", "-", ",".join(map(str, words)))):
        match = re.fullmatch(r"(\d{1,6})(?:-(\d{1,6}))?", word, re.ASCII)
        span = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
        if not 0 < len(span) <= 10_000 - len(found):
            raise ValueError("must be at most 10,000 positions from 0, as numbers or as rising ranges such as 49-72")
        found += span
    return found


def address(value: Any) -> str:
    """`host:port`. The port may be left out if it is Ray's usual one."""
    match = re.fullmatch(r"([A-Za-z0-9][\w.-]{0,252}|\[[0-9a-fA-F:]+\])(?::(\d{1,5}))?", str(value).strip(), re.ASCII)
    if not match or not 0 < int(match[2] or 1) < 2**16 or match[1] == "auto" or "" in match[1].split("."):
        raise ValueError("must be the HOST:PORT that `ray start --head` printed")
    return f"{match[1]}:{match[2] or 6379}"


def devices(value: Any) -> str:
    names = re.findall(r"[^\s,]+", ",".join(map(str, value if isinstance(value, list) else [value])).lower())
    if not names or not all(re.fullmatch(r"cpu|mps|cuda(:[1-9]?[0-9])?", name) for name in names):
        raise ValueError("must be cpu, mps, cuda, or cards such as cuda:0,cuda:2")
    return ",".join(names)


def opponent(value: Any) -> str:
    """A word in any letter case, or a path or a function as it is written."""
    name = text(value)
    return name.lower() if name.isalnum() else name


def mapping(value: Any) -> dict[str, Any]:
    if isinstance(value, str):
        value = literal(value)
    if not isinstance(value, Mapping | None):
        raise ValueError("must be a mapping from names to values")
    return {str(key): item for key, item in (value or {}).items()}


def keywords(value: Any) -> dict[str, Any]:
    """The arguments of a function."""
    return dict(arguments.stored(mapping(value)))


def wrapper(value: Any) -> dict[str, dict[str, Any]]:
    """`package.Class`, or `{package.Class: {argument: value}}`."""
    if isinstance(value, str):
        value = {value.strip(): {}}
    if isinstance(value, Mapping) and len(value) == 1:
        ((name, given),) = value.items()
        if re.fullmatch(MODULE, str(name)) and "." in name:
            return {name: keywords(given)}
    raise ValueError("must be package.Class, with its arguments (if any) indented below it")


def convolution(value: Any) -> list[int]:
    if not isinstance(value, list | tuple) or len(value) != 3:
        raise ValueError("must be [filters, kernel, stride]")
    return [count(1, high)(number) for high, number in zip((1024, 32, 16), value, strict=True)]


def image_size(value: Any) -> list[int] | str:
    """`auto`, or a height and a width: as a list, or written `60x80`."""
    if str(value).strip().lower() == "auto":
        return "auto"
    sides = re.findall(r"[^\sxX,()\[\]]+", value) if isinstance(value, str) else value
    if not isinstance(sides, list | tuple) or len(sides) != 2:
        raise ValueError("must be a height and a width, auto or none")
    return list(map(count(5, 4096), sides))


def _whole_numbers(value: Any, limits: Mapping[str, tuple[int, int]]) -> dict[str, int]:
    """A mapping with just the keys of `limits`, in their order."""
    row = {key.strip().lower(): number for key, number in keywords(value).items()}
    if set(row) != set(limits):
        *others, last = limits
        raise ValueError(f"must have exactly the keys {', '.join(others)} and {last}")
    for key, (low, high) in limits.items():
        try:
            row[key] = count(low, high)(row[key])
        except ValueError as error:
            raise ValueError(f"has a {key} that {error}") from None
    return {key: row[key] for key in limits}


def sprite(value: Any) -> dict[str, int]:
    """A colour of the Atari's palette, and the screen rows from `top` up to `bottom` in which to look for it."""
    found = _whole_numbers(value, {"color": (0, 255), "top": (0, 249), "bottom": (1, 250)})
    if found["top"] >= found["bottom"]:
        raise ValueError("must have a top that is less than its bottom")
    return found


def crop(value: Any) -> dict[str, int]:
    """One row of a crop table: screen rows `crop1` up to `crop2 + 160` are kept, as far as there are any."""
    row = _whole_numbers(value, {"crop1": (0, 160), "crop2": (-128, 250), "dimension2": (16, 250)})
    if row["crop2"] + 160 - row["crop1"] < 32:
        raise ValueError("must keep at least 32 rows, from crop1 up to crop2 + 160")
    return row


def pairs(words: list[str], of_settings: bool = False) -> dict[str, Any]:
    """The `key:value` words of a command line. A value that is not a literal stays text.

    With `of_settings`, so does a number with groups of digits, which the setting's own parser reads.
    """
    result: dict[str, Any] = {}
    for word in words:
        key, colon, value = word.partition(":")
        if not colon or not key.strip() or not value.strip():
            raise ValueError(f"takes key:value pairs, not {word[:60]!r}")
        try:
            is_grouped = of_settings and (GROUPED.fullmatch(value) or DOTTED.fullmatch(value))
            result[key.strip()] = value if is_grouped else literal(value)
        except ValueError:
            result[key.strip()] = value.strip()
    return result
