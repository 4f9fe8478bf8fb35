"""The numbers that everyday English states, in digits or in words."""

import math
import re
from decimal import Decimal

UNITS = "one two three four five six seven eight nine"
TEENS = "ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
WORDS = {
    **{word: value for value, word in enumerate(f"{UNITS} {TEENS}".split(), 1)},
    **{word: 10 * value for value, word in enumerate(TENS.split(), 2)},
    **{"half": 2, "twice": 2, "double": 2, "thrice": 3, "triple": 3, "a third": 3, "a quarter": 4},
    **{"dozen": 12, "hundred": 100, "thousand": 1000, "million": 1_000_000},
}
NUMBER = re.compile(
    r"\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+(?:\.\d+)?|(?<![\w.])\.\d+"
    rf"|\b(?:(?:{'|'.join(TENS.split())})[- ](?:{'|'.join(UNITS.split())})|{'|'.join(WORDS)})\b"
)
SCALES = {
    "hundred": 1e2,
    "k": 1e3,
    "thousand": 1e3,
    "m": 1e6,
    "million": 1e6,
    "billion": 1e9,
    "trillion": 1e12,
}
AMOUNT = re.compile(
    rf"({NUMBER.pattern})(?:(?:e| ?[x×*] ?10\^)([-+]?\d{{1,2}})(?!\d))?"
    rf"((?: ?(?:{'|'.join(SCALES)})\b){{0,3}})( ?%| ?per ?cent)?"
)


def numbers_in(text: str) -> list[str]:
    """Its numbers as Python writes them, each once."""
    values = [
        Decimal(found.replace(",", ""))
        if found[-1].isdigit()
        else Decimal(WORDS.get(found) or sum(WORDS[word] for word in re.split("[- ]", found)))
        for found in NUMBER.findall(text.lower())
    ]
    return list(dict.fromkeys(re.sub(r"\.0*$|(\.\d*?[1-9])0+$", r"\1", f"{value:f}") for value in values))


def amounts_in(text: str) -> list[set[float]]:
    """For each mention of a number, its readings without a sign: "5 m" is 5 or five million."""
    found = []
    for number, exponent, scales, percent in AMOUNT.findall(text.lower()):
        value = float(f"{numbers_in(number)[0]}e{exponent or 0}")
        scaled = value * math.prod(SCALES[word] for word in re.findall("[a-z]+", scales))
        found.append({rounded(reading) for reading in (value, scaled, value / 100 if percent else value)})
    return found


def rounded(value: float) -> float:
    return float(f"{value:.12g}")
