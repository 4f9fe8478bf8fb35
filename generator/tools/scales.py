"""Mends an amount such as "700 billion". The model gets its digits right, and miscounts its zeros."""

import re
from typing import Any

from groundcall.generator.numbers import SCALE, find_numbers, rounded, scaled
from groundcall.generator.tools.tool import Tool
from groundcall.retriever.words import stems

ENDING = re.compile(rf" ?{SCALE}|(?<=illion)|(?<=thousand)", re.IGNORECASE)  # After digits, or in words.
OWN_SCALE = re.compile(r"thousand|[mb]illion|trillion|cents\b|_(?:k|m|mm|mn|bn)\b", re.IGNORECASE)


def with_stated_scale(tool: Tool, arguments: dict[str, Any], said: str) -> dict[str, Any]:
    """Only where one stated amount has a value's digits, and the parameter has no other unit or scale."""
    large, plain = dict[float, str](), set[float]()  # Each large amount, with the word that follows it.
    end = 0
    for number in find_numbers(said):
        if number.start < end:  # The scale of the one before.
            continue
        if found := ENDING.match(said, number.end):
            end = found.end()
            amount = float(
                scaled(number.forms[0], said[number.end : end])[0] if found[0] else number.forms[0]
            )
            large[rounded(abs(amount))] = re.split(r"\W", said[end : end + 30].lstrip())[0]
        else:
            plain |= number.amounts
    mended = dict(arguments)
    for name, value in arguments.items():
        docs = f"{name} {tool.view(tool.properties.get(name, {})).get('description', '')}"
        if type(value) not in (int, float) or not 0 < value < 1e30 or rounded(value) in {*plain, *large}:
            continue
        alike = [one for one in large if digits(one) == digits(value) and one not in mended.values()]
        if len(alike) == 1 and not OWN_SCALE.search(docs) and not is_other_unit(large[alike[0]], docs):
            mended[name] = int(alike[0]) if alike[0].is_integer() else alike[0]
    return mended


def digits(value: float) -> str:
    return f"{value:.11e}".partition("e")[0]


def is_other_unit(word: str, docs: str) -> bool:
    wanted = stems(" ".join(re.findall(r"\bin (\w+)", docs)))
    return bool(wanted and stems(word)) and wanted.isdisjoint(stems(word))
