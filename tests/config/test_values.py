import random
import string

import pytest

from a3c.config import values
from a3c.config.schema import DEFINITIONS, parse_settings
from a3c.errors import UsageError


def test_every_spelling_of_a_count_gives_that_count():
    rng, parse = random.Random(0), values.count(0, 10**12)
    for _ in range(300):
        number = rng.randrange(10**6) * 1000
        spellings = [number, float(number), f"{number:_}", f"{number // 1000}k", f"{number / 1e6}M", f" {number:.9E} "]
        assert {parse(each) for each in spellings} == {number}


@pytest.mark.parametrize(("spelt", "seconds"), [("90", 90), ("90s", 90), ("10m", 600), ("1.5 H", 5400), (2, 2)])
def test_durations(spelt, seconds):
    assert values.duration(spelt) == seconds


@pytest.mark.parametrize("spelt", ["0, 3-5", "[0,3,4,5]", [0, "3 - 5"], "0 3-4 5"])
def test_indices(spelt):
    assert values.indices(spelt) == [0, 3, 4, 5]


@pytest.mark.parametrize("spelt", ["5-3", "-1", "1.5", "0-999999", "a"])
def test_what_are_no_indices_is_refused(spelt):
    with pytest.raises(ValueError, match="positions from 0"):
        values.indices(spelt)


def test_rates():
    assert (values.rate("1e-4"), values.rate("LIN_7e-4")) == (1e-4, "lin_0.0007")


@pytest.mark.parametrize("value", ["nan", "inf", float("nan"), "1e999", "1.5", "-1", True, "", "1,00", "9" * 5000, [1]])
def test_what_is_no_count_is_refused(value):
    with pytest.raises(ValueError, match="whole number from 0 to 1,000,000"):
        values.count(0, 10**6)(value)


def test_any_text_is_parsed_to_a_fixed_point_or_refused_by_name():
    rng = random.Random(0)
    pieces = [*string.punctuation, *"0123456789 eEkMx\n\0é", "lin_", "dict(", "nan", "a.b", "none", "[1,", "]"]
    for _ in range(6000):
        name, text = rng.choice(list(DEFINITIONS)), "".join(rng.choices(pieces, k=rng.randrange(5)))
        try:
            parsed = parse_settings({name: text}, "file")
        except UsageError as error:
            assert str(error).startswith(f"file: {name} is ")
        else:
            assert parse_settings(parsed, "file") == parsed


def test_pairs_are_read_as_data_and_never_run():
    words = ["a:1e-3", "b:[1, -2]", "c:true", "d:4x4", "e:dict(x=nn.ReLU)", "f:__import__('os').getpid()", "g:C:/x"]
    expected = [0.001, [1, -2], True, "4x4", {"x": "nn.ReLU"}, "__import__('os').getpid()", "C:/x"]
    assert list(values.pairs(words).values()) == expected
