"""Amounts with a scale word."""

import random

import pytest

from groundcall.generator.numbers import SCALES
from groundcall.generator.tools.scales import with_stated_scale
from groundcall.generator.tools.tool import Tool


def mended(said, values, description=""):
    names = "ab"[: len(values)]
    tool = Tool("f", "", {"properties": {name: {"description": description} for name in names}})
    return list(with_stated_scale(tool, dict(zip(names, values, strict=True)), said).values())


@pytest.mark.parametrize(
    ("said", "description", "written", "right"),
    [
        ("700 billion dollars", "In all, in dollars.", [7 * 10**9], [7 * 10**11]),
        ("$25 trillion for 1.4 Billion people", "", [25, 14 * 10**8], [25 * 10**12, 14 * 10**8]),
        ("forty-two thousand", "", [420], [42_000]),
        ("100 million shares and 10 million dollars", "", [10**8, 10**9], [10**8, 10**7]),
    ],
)
def test_miscounted_zeros_are_mended(said, description, written, right):
    assert mended(said, written, description) == right


@pytest.mark.parametrize(
    ("said", "description", "written"),
    [
        ("25 million", "Sales, in millions.", [25]),
        ("$2 million", "The price in cents.", [2 * 10**8]),
        ("150 million km", "The distance in meters.", [15 * 10**10]),
        ("5 million over 5 years at 5%", "", [5, 0.05]),
        ("5 million", "", [5 * 10**6, 5]),
        ("1 million or 10 million", "", [1000]),
        ("1 million", "", [True, "1"]),
        ("2 million, compounded twice a year", "", [2]),
    ],
)
def test_other_values_stay(said, description, written):
    assert mended(said, written, description) == written


def test_any_amount_comes_out_as_it_was_said():
    rng = random.Random(0)
    for _ in range(300):
        tenths, (word, scale) = rng.randint(11, 9999), rng.choice(list(SCALES.items()))
        written = tenths * 10 ** rng.randint(0, 14)
        assert mended(f"about {tenths / 10} {word}.", [written]) == [tenths * scale // 10]
