"""The text that the model reads and writes. Training builds its texts from the same pieces.

    Tools:
    - cone_volume(radius, height, unit): Calculate the volume of a cone.
    Q: Volumes of cones 9 high, with radii 3 and 5?
    Use: cone_volume
    # Radius of the base.
    radius: float = 3
    # Height of the cone.
    height: float = 9
    # Unit of measurement.
    unit?: str = None
    Next: cone_volume
    radius = 5
    height = 9
    unit? = None
    Next: none

The model writes only what follows `Use:`, `Next:` and each `=`; the grammar supplies the rest. So it reads a
parameter's description just before the value, and never reads those of tools that it does not use.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from groundcall.generator.tools.conversation import ToolCall, Turn
from groundcall.generator.tools.tool import Tool
from groundcall.retriever.words import stems

CHOOSE, CHOOSE_NEXT = "Use:", "Next:"
NO_TOOL = "none"
ABSENT = "None"
# How much of a tool's docs the model sees.
TOOL_WORDS, PARAMETER_WORDS, KEY_WORDS = 40, 50, 14
MAX_NAMES, MAX_CHOICES, MAX_OPTIONAL = 8, 16, 16
TYPES = {
    "string": "str",
    "integer": "int",
    "number": "float",
    "boolean": "bool",
    "array": "list",
    "object": "dict",
}


@dataclass
class Slot:
    """A line for the model to fill in."""

    name: str | None  # None: all the arguments, as one object.
    schema: Any
    required: bool
    lead: str  # The text before the value.


def opening(tools: Sequence[Tool], turns: Sequence[Turn]) -> str:
    return list_tools(tools) + ask(turns)


def list_tools(tools: Sequence[Tool]) -> str:
    """A name follows a space, so it has the same tokens as where the model must copy it."""
    return "".join(["Tools:\n", *map(list_tool, tools)])


def ask(turns: Sequence[Turn]) -> str:
    return "".join([*map(write_turn, turns), CHOOSE])


def list_tool(tool: Tool) -> str:
    names = ", ".join(brief(name, 3) for name in list(tool.properties)[:MAX_NAMES])
    return f"- {tool.name}({names}): {brief(tool.description, TOOL_WORDS)}\n"


def write_turn(turn: Turn) -> str:
    label = {"system": "Note", "user": "Q", "assistant": "A", "tool": "Result"}[turn.role]
    said = f"{label}: {turn.text.strip()}\n" if turn.text.strip() or turn.role == "tool" else ""
    return said + "".join(f"Called: {write_call(call)}\n" for call in turn.calls)


def write_call(call: ToolCall) -> str:
    return f"{call.name}({', '.join(f'{name}={dump(value)}' for name, value in call.arguments.items())})"


def write_choice(name: str) -> str:
    return f" {name}\n"


def slots(tool: Tool, asked: str, described: bool = True) -> list[Slot]:
    """Every required parameter, and the optional ones that share most words with what was asked."""
    if tool.is_map:
        return [whole_slot(tool)]
    notes = {name: describe(tool, schema) for name, schema in tool.properties.items()}
    words = stems(asked)
    optional = sorted(
        (name for name in notes if name not in tool.required),
        key=lambda name: -2 * len(words & stems(name)) - len(words & stems(notes[name])),
    )
    hidden = set(optional[MAX_OPTIONAL:])
    found, needed = [], set(tool.needed)
    for name, note in notes.items():
        if name not in hidden:
            required = name in needed
            lead = brief(name, 6) + ("" if required else "?")
            if described:
                lead = (f"# {note}\n" if note else "") + lead + annotation(tool, tool.properties[name])
            found.append(Slot(name, tool.properties[name], required, f"{lead} ="))
    return found


def annotation(tool: Tool, schema: Any) -> str:
    kinds = tool.view(schema).get("type", [])
    names = [TYPES[kind] for kind in ([kinds] if isinstance(kinds, str) else kinds) if kind in TYPES]
    return f": {' | '.join(names)}" if names else ""


def whole_slot(tool: Tool) -> Slot:
    return Slot(None, tool.schema, True, f"# {describe(tool, tool.schema)}\narguments =")


def describe(tool: Tool, schema: Any, words: int = PARAMETER_WORDS, depth: int = 0) -> str:
    schema = tool.view(schema)
    inner = tool.view(schema["items"]) if "items" in schema else schema
    text = brief(schema.get("description") or schema.get("title") or "", words)
    parts = [text]
    if choices := inner.get("enum"):
        parts.append(f"({'|'.join(brief(str(choice), 6) for choice in choices[:MAX_CHOICES])})")
    if "format" in schema:
        parts.append(f"({brief(schema['format'], 1)})")
    if schema.get("default") not in (None, "") and "default" not in text.lower():
        parts.append(f"Default {brief(dump(schema['default']), 6)}")
    if depth < 2 and (keys := list(inner.get("properties", {}).items())[:MAX_OPTIONAL]):
        notes = (f"{brief(key, 6)}: {describe(tool, value, KEY_WORDS, depth + 1)}" for key, value in keys)
        parts.append(f"{{{', '.join(note.removesuffix(': ') for note in notes)}}}")
    return " ".join(filter(None, parts))


def write_value(value: Any) -> str:
    return f" {ABSENT if value is None else dump(value)}\n"


def dump(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def brief(text: str, words: int) -> str:
    return " ".join(text.split(maxsplit=words)[:words])[: 16 * words + 48]
