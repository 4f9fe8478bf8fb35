"""Requests with their tools and true calls: the project's own rows, Seal-Tools, API-Bank and MetaTool."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from groundcall.generator.tools.conversation import ToolCall, Turn
from groundcall.generator.tools.tool import Tool
from groundcall.training.data import bucket, read_rows

OWN_ROWS = Path(__file__).parent / "tool_data"
HELD_OUT_PERCENT = 8
TYPES = {
    "str": "string",
    "int": "integer",
    "float": "number",
    "bool": "boolean",
    "list": "array",
    "list(str)": "array",
}


@dataclass
class Row:
    turns: list[Turn]
    tools: list[Tool]  # Those that it calls, and any that are known not to serve it.
    calls: list[ToolCall]
    field: str = ""

    @property
    def query(self) -> str:
        return self.turns[-1].text

    @property
    def used(self) -> list[Tool]:
        by_name = {tool.name: tool for tool in self.tools}
        return [by_name[name] for name in dict.fromkeys(call.name for call in self.calls)]

    @property
    def is_complete(self) -> bool:
        """It has calls, and states all that they require."""
        required = {tool.name: set(tool.required) for tool in self.tools}
        return bool(self.calls) and all(required[call.name] <= set(call.arguments) for call in self.calls)


def own_rows(held_out: bool) -> list[Row]:
    """Whole kits of tools are held out, so that what is measured is tools that the model has never seen."""
    rows = []
    for kit in (kit for file in sorted(OWN_ROWS.glob("*.jsonl")) for kit in read_rows(file)):
        tools = [Tool(tool["name"], tool["description"], tool["parameters"]) for tool in kit["tools"]]
        if (bucket(tools[0].name) < HELD_OUT_PERCENT) == held_out:
            for request in kit["requests"]:
                notes = [Turn("system", request["system"])] if "system" in request else []
                calls = [ToolCall(**call) for call in request["calls"]]
                rows.append(Row([*notes, Turn("user", request["query"])], tools, calls, kit["field"]))
    return rows


def typed_tool(name: str, description: str, parameters: dict[str, Any], required: list[str]) -> Tool:
    properties = {
        key: {"type": TYPES.get(value["type"], "string"), "description": value["description"]}
        for key, value in parameters.items()
    }
    needed = [key for key in dict.fromkeys(required) if key in properties]
    return Tool(name, description, {"type": "object", "properties": properties, "required": needed})


def seal_tools(public: Path) -> dict[str, Tool]:
    return {
        row["api_name"]: typed_tool(
            row["api_name"], row["api_description"], row["parameters"], row["required"]
        )
        for row in read_rows(public / "seal-tools" / "tool.jsonl")
    }


def seal_rows(public: Path, split: str) -> list[Row]:
    """Without those in which a call takes the result of another, which one reply cannot express."""
    tools, rows = seal_tools(public), []
    for row in read_rows(public / "seal-tools" / f"{split}.jsonl"):
        if "API_call_" not in json.dumps([call["parameters"] for call in row["calling"]]):
            calls = [typed_call(tools[call["api"]], call["parameters"]) for call in row["calling"]]
            used = [tools[name] for name in dict.fromkeys(call.name for call in calls)]
            rows.append(Row([Turn("user", row["query"])], used, calls))
    return rows


def typed_call(tool: Tool, arguments: dict[str, Any]) -> ToolCall:
    """The public sets often write a number as a string, or the reverse, against their own schemas."""
    typed = {}
    for name, value in arguments.items():
        kind = tool.properties.get(name, {}).get("type")
        if kind in ("integer", "number") and re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?", str(value)):
            value = json.loads(str(value))
            value = int(value) if value == int(value) else value
        typed[name] = str(value) if kind == "string" and isinstance(value, int | float) else value
    return ToolCall(tool.name, typed)


def api_bank_rows(public: Path) -> list[Row]:
    """Each call with the dialogue before it, and each dialogue's last result, after which no call is due."""
    tools = {
        row["name"]: typed_tool(row["name"], row["description"], row["input_parameters"], [])
        for row in read_rows(public / "api-bank" / "apis.jsonl")
        if row["description"] and row["input_parameters"]
    }
    rows = []
    for dialogue in read_rows(public / "api-bank" / "dialogues.jsonl"):
        names = dict.fromkeys(turn["api_name"] for turn in dialogue["turns"] if turn["role"] == "API")
        if not names or not all(name in tools for name in names):
            continue
        used, turns, settled = [tools[name] for name in names], list[Turn](), 0
        for turn in dialogue["turns"]:
            if turn["role"] == "API":
                call = typed_call(tools[turn["api_name"]], turn["param_dict"])
                rows.append(Row(list(turns), used, [call]))
                result = json.dumps(turn["result"]["output"])
                turns += [Turn("assistant", calls=[call]), Turn("tool", result, tool=call.name)]
                settled = len(turns)
            elif turn["role"] == "User":
                turns.append(Turn("user", turn["text"]))
            elif "?" in turn["text"]:  # Its other remarks cost tokens and teach nothing.
                turns.append(Turn("assistant", turn["text"]))
        rows.append(Row(turns[:settled], used, []))
    return rows


def metatool_rows(public: Path) -> list[Row]:
    """These teach only the choice of tool: they have no arguments."""
    folder = public / "metatool"
    tools = {
        row["name"]: Tool(row["name"], row["description"], {}) for row in read_rows(folder / "tools.jsonl")
    }
    return [
        Row([Turn("user", row["query"])], [tools[row["tool"]]], [ToolCall(row["tool"], {})])
        for row in read_rows(folder / "single_tool.jsonl")
        if row["tool"] in tools
    ]
