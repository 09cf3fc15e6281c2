"""Text reaches the environment as it was typed, by flag and by file."""

import json
import math
import random
from pathlib import Path

import pytest
import yaml

from a3c.config import values
from a3c.config.files import read_mapping, to_yaml

LETTERS = ["a", "Z", "\ufb01", "\u00b5", "e\u0301", "\u212b", "\uff41", "\u4e16", "\U0001d400"]
PIECES = [*LETTERS, *"#$.-/\\:=%@ 7\u00a0\u2028\x85\U0001f600", " // "]


def texts(pieces, count=300):
    rng = random.Random(0)
    for _ in range(count):
        yield rng.choice(LETTERS) + "".join(rng.choices(pieces, k=rng.choice([1, 2, 3, 80]))) + rng.choice(LETTERS)


def read(content):
    Path("s").write_bytes(content.encode())
    return read_mapping("s")


def test_any_text_on_the_command_line_stays_as_typed():
    for text in texts(PIECES):
        assert values.pairs([f"k:{text}", f"q:{json.dumps(text)}"]) == {"k": text, "q": text}


def test_names_inside_a_literal_stay_as_typed():
    for name in texts(LETTERS, 30):
        assert values.literal(f"dict({name}=[{name}, {name}.{name}])") == {name: [name, f"{name}.{name}"]}


@pytest.mark.parametrize(
    "text", ["level#2", "level #2", "7#2", "a,b#2", "[1]#2", "(a)", "a . b", "-True", "007", "3in"]
)
def test_what_only_looks_like_python_is_text(text):
    assert values.pairs([f"k:{text}"]) == {"k": text}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1_0", 10),
        ("0x10", 16),
        ("a,b", ["a", "b"]),
        ("NONE", None),
        ("null", None),
        ("'7'", "7"),
        ("['a#1']", ["a#1"]),
        ("dict(a=1,  # why\n b=2)", {"a": 1, "b": 2}),
    ],
)
def test_a_literal_keeps_its_meaning(text, value):
    assert values.pairs([f"k:{text}"]) == {"k": value}


def test_any_text_in_a_file_stays_as_typed():
    for text in texts([*PIECES, *"\"'\n\t,[{"], 100):
        content = {"k": {text[:20]: text, "edges": f"\u00a0{text} "}}
        as_utf8 = json.dumps(content, ensure_ascii=False, indent="\t")
        escaped = as_utf8.replace("\u2028", "\\u2028").replace("\x85", "\\u0085")  # YAML takes these for line ends
        for written in (json.dumps(content), escaped, to_yaml(content)):
            assert read(written) == content


def test_keys_and_dates_are_text_and_switches_are_not():
    content = "k:\n  on: a\u00a0b\n  007: =\n  day: 2020-01-02\n  fog: off\n  word: 'no'\n  n: 010\n  g: 9.810\n"
    expected = {"on": "a\u00a0b", "007": "=", "day": "2020-01-02", "fog": False, "word": "no", "n": 10, "g": 9.81}
    assert read(content) == {"k": expected}


def test_what_is_written_is_read_alike_by_yaml_1_1():
    content = {
        "a": [1e-5, -1e22, 1.5e-7, math.inf, "no", "1e-4", "0x10", "a: b", "a:", "m:C", "", None],
        "y": {"on": 1},
    }
    assert read(to_yaml(content)) == yaml.safe_load(to_yaml(content)) == content
