"""The texts that teach tool calls.

Rows are varied as they are used: other numbers, other tools beside the right one, several requests joined.
"""

import json
import random
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from groundcall.generator.tools import prompt
from groundcall.generator.tools.conversation import ToolCall, Turn, user_text
from groundcall.generator.tools.shortlist import Shortlist, general_embedder
from groundcall.generator.tools.tool import Tool
from groundcall.retriever.words import stems
from groundcall.training import tool_rows
from groundcall.training.data import TrainingText
from groundcall.training.made_rows import NUMBER, random_like
from groundcall.training.tool_rows import Row

# How many texts of each kind there are, beside one for each of the project's own rows.
VARIED, JOINED, CHOICES, ANSWERED = 700, 300, 200, 60
SEAL_SINGLE, SEAL_SEVERAL, SEAL_CHOICES, API_BANK, METATOOL = 110, 330, 250, 60, 40
JOINTS = [" Also, ", " Then ", " After that, ", " And ", " In addition, ", " ", " ", " Finally, ", " Next, "]
NAMESPACES = ["api", "service", "utils"]
NOTES = ["You are a helpful assistant.", "Use the tools when they help. Be brief.", "Today is Monday."]


def make_texts(public: Path, seed: int = 0) -> list[TrainingText]:
    rng = random.Random(seed)
    own = tool_rows.own_rows(held_out=False)
    complete = [row for row in own if row.is_complete and len(row.turns) == 1]
    short = [row for row in complete if len(row.query) < 220]
    hard = [row for row in complete if len(row.calls) > len(row.used) or is_converted(row)]
    rows = [*own, *(varied(row, rng) for row in rng.sample(hard, VARIED))]
    rows += [joined(short, rng) for _ in range(JOINED)]
    rows += [answered(row) for row in rng.sample(short, ANSWERED)]
    texts = [teach(row, with_rivals(row, own, rng), rng) for row in rows]
    misses = [row for row in own if not row.calls]
    texts += [teach_choice(row, own, rng) for row in rng.sample(misses, CHOICES)]
    texts += [teach_blank(row) for row in misses if lacks_numbers(row)]
    return [namespaced(text, rng) for text in texts + public_texts(public, rng)]


def namespaced(text: TrainingText, rng: random.Random) -> TrainingText:
    """Some tools get a prefix, as on a server. A name must then be copied, and cannot be guessed."""
    names = {}
    for name, rest in re.findall(r"^- ([a-z]+_\w+)(\(.*)", text[0][0], re.MULTILINE):
        if rng.random() < 0.4:
            words = rng.sample([*re.findall(r"[a-z]{5,}", rest), *NAMESPACES], rng.choice([1, 1, 2]))
            names[name] = rng.choice("___.").join(["_".join(words), name])
    return [
        (re.sub(r"\w+", lambda word: names.get(word[0], word[0]), piece), learned) for piece, learned in text
    ]


def public_texts(public: Path, rng: random.Random) -> list[TrainingText]:
    every = [row for split in ("dev", "test_in_domain") for row in tool_rows.seal_rows(public, split)]
    seal = [row for row in every if row.is_complete and is_stated(row) and len(row.query) < 600]
    single = [row for row in seal if len(row.calls) == 1 and len(row.calls[0].arguments) > 1]
    rows = rng.sample(single, SEAL_SINGLE) + rng.sample([r for r in seal if len(r.tools) > 1], SEAL_SEVERAL)
    tools, shortlist = list(tool_rows.seal_tools(public).values()), Shortlist(cache(general_embedder))
    texts = [teach(row, with_twins(row, tools, shortlist), rng) for row in rows]
    for row in rng.sample([row for row in every if len(row.calls) == 1], SEAL_CHOICES):
        opening = prompt.opening(with_twins(row, tools, shortlist), row.turns)
        texts.append([(opening, False), (prompt.write_choice(row.calls[0].name), True)])
    dialogues = [
        row
        for row in tool_rows.api_bank_rows(public)
        if len(row.turns) > 1 and is_stated(row) and len(prompt.opening(row.tools, row.turns)) < 700
    ]
    texts += [teach(row, row.tools, rng) for row in rng.sample(dialogues, API_BANK)]
    plugins = [row for row in tool_rows.metatool_rows(public) if len(row.query) < 120]
    for _ in range(METATOOL):
        *offered, other = {row.tools[0].name: row for row in rng.sample(plugins, 4)}.values()
        texts.append(choices([row.tools[0] for row in offered], [*offered[:2], other], rng))
    return texts


def is_stated(row: Row) -> bool:
    """Every value is in the conversation, and is neither its parameter's name nor a long random number."""
    said = " ".join(turn.text for turn in row.turns).lower()
    return not re.search(r"\.\d{6}", said) and all(
        name in tool.properties
        and isinstance(value, str) == (tool.properties[name]["type"] == "string")
        and str(value).strip()
        and str(value).lower() in said
        and not (stems(str(value)) and stems(str(value)) <= stems(name))
        for call in row.calls
        for tool in row.tools
        if tool.name == call.name
        for name, value in call.arguments.items()
    )


def is_converted(row: Row) -> bool:
    """A value is not written as it is in the request: 5% as 0.05, say, or a date."""
    values = [value for call in row.calls for value in call.arguments.values()]
    return any(str(value).lower() not in row.query.lower() for value in values if not isinstance(value, list))


def with_rivals(row: Row, rows: Sequence[Row], rng: random.Random) -> list[Tool]:
    """The row's tools, at times among others of its field."""
    count = rng.choice([0, 0, 0, 0, 1, 3] if len(row.tools) == 1 else [0, 0, 0, 1])
    near = {tool.name: tool for other in rows if other.field == row.field for tool in other.tools}
    drawn = rng.sample(list(near.values()), min(count, len(near)))
    tools = row.tools + [tool for tool in drawn if is_apart([tool], row.tools)]
    return rng.sample(tools, len(tools))


def with_twins(row: Row, tools: Sequence[Tool], shortlist: Shortlist) -> list[Tool]:
    """What the model would be shown out of thousands of tools, and any right one that is not among them."""
    return list({tool.name: tool for tool in shortlist.pick(row.query, tools) + row.tools}.values())


def is_apart(tools: Sequence[Tool], others: Sequence[Tool]) -> bool:
    """Two kits can have a tool for the same job, and then neither is a wrong choice."""
    pairs = [(stems(tool.name), stems(other.name)) for tool in tools for other in others]
    return all(2 * len(one & other) < min(len(one), len(other)) + 1 for one, other in pairs)


def varied(row: Row, rng: random.Random) -> Row:
    """Other numbers, the parameters in another order, and some that were required now optional."""
    tools = []
    for tool in row.tools:
        properties = dict(rng.sample(list(tool.properties.items()), len(tool.properties)))
        required = [name for name in tool.required if rng.random() < 0.75]
        tools.append(replace(tool, schema=tool.schema | {"properties": properties, "required": required}))
    return replace(renumbered(row, rng), tools=tools)


def renumbered(row: Row, rng: random.Random) -> Row:
    """Other numbers in both request and calls, so that copying pays and remembering does not."""
    written = json.dumps([call.arguments for call in row.calls], ensure_ascii=False)
    if re.search(r"\d[-:/,]\d|\d\.\d+\.\d", row.query + written):  # Dates, times and the like.
        return row
    if any(number not in re.findall(NUMBER, row.query) for number in re.findall(NUMBER, written)):
        return row  # It was worked out, perhaps from one that would change.
    shared = sorted(set(re.findall(NUMBER, written)) & set(re.findall(NUMBER, row.query)) - {"0", "1"})
    changes = {
        number: str(int(number) + rng.randint(-9, 3))
        if re.fullmatch(r"(1\d|20)\d\d", number)
        else random_like(number, rng)
        for number in shared
    }
    query, written = (
        re.sub(NUMBER, lambda m: changes.get(m[0], m[0]), text) for text in (row.query, written)
    )
    calls = [ToolCall(call.name, new) for call, new in zip(row.calls, json.loads(written), strict=True)]
    return replace(row, turns=[Turn("user", query)], calls=calls)


def joined(rows: Sequence[Row], rng: random.Random) -> Row:
    """Several requests as one. Two for the same tool make parallel calls."""
    first = rng.choice(rows)
    parts = [first]
    for _ in range(rng.choice([1, 1, 2, 2, 3])):
        draw = rng.random()
        same = [row for row in rows if row.tools is first.tools and row not in parts]
        near = [row for row in rows if row.field == first.field]
        part = rng.choice(same if same and draw < 0.25 else near if draw < 0.65 else rows)
        if part in same or is_apart(part.used, [tool for other in parts for tool in other.used]):
            parts.append(part)
    rng.shuffle(parts)
    parts = [renumbered(part, rng) for part in parts]
    query = parts[0].query
    for part in parts[1:]:
        joint = rng.choice(JOINTS)
        lower = joint != " " and not re.match(r"I\b", part.query)
        query += (
            ("" if query[-1] in ".?!" else ".") + joint + (part.query[0].lower() if lower else part.query[0])
        )
        query += part.query[1:]
    tools = {tool.name: tool for part in parts for tool in part.used}
    return Row([Turn("user", query)], list(tools.values()), [c for p in parts for c in p.calls], first.field)


def answered(row: Row) -> Row:
    results = [Turn("tool", prompt.dump({"result": len(str(call))})) for call in row.calls]
    return replace(row, turns=[*row.turns, Turn("assistant", calls=row.calls), *results], calls=[])


def teach(row: Row, tools: Sequence[Tool], rng: random.Random) -> TrainingText:
    notes = [Turn("system", rng.choice(NOTES))] if rng.random() < 0.02 else []
    return reply_text(replace(row, turns=notes + row.turns), tools)


def reply_text(row: Row, tools: Sequence[Tool]) -> TrainingText:
    pieces = [(prompt.opening(tools, row.turns), False)]
    by_name, described = {tool.name: tool for tool in tools}, set[str]()
    for call in row.calls:
        pieces += [(prompt.write_choice(call.name), True)]
        pieces += fill(
            prompt.slots(by_name[call.name], user_text(row.turns), call.name not in described), call
        )
        pieces += [(prompt.CHOOSE_NEXT, False)]
        described.add(call.name)
    return [*pieces, (prompt.write_choice(prompt.NO_TOOL), True)]


def fill(slots: Sequence[prompt.Slot], call: ToolCall) -> TrainingText:
    pieces = []
    for slot in slots:
        pieces += [(slot.lead, False), (prompt.write_value(call.arguments.get(slot.name or "")), True)]
    return pieces


def lacks_numbers(miss: Row) -> bool:
    tool = miss.tools[0]
    numeric = [tool.properties[name].get("type") in ("integer", "number") for name in tool.required]
    return len(miss.tools) == 1 and bool(numeric) and all(numeric) and not re.search(r"\d", miss.query)


def teach_blank(miss: Row) -> TrainingText:
    """Were a near miss's tool chosen all the same, its numbers should not be invented."""
    (tool,) = miss.tools
    chosen = prompt.opening([tool], miss.turns) + prompt.write_choice(tool.name)
    return [(chosen, False), *fill(prompt.slots(tool, miss.query), ToolCall(tool.name, {}))]


def teach_choice(miss: Row, rows: Sequence[Row], rng: random.Random) -> TrainingText:
    """One list of tools, then requests that it does and does not serve."""
    fitting = [row for row in rows if row.calls and row.tools is miss.tools]
    near = [row for row in rows if len(row.calls) == 1 and row.field == miss.field]
    asked = rng.sample(fitting, min(len(fitting), rng.randint(1, 2)))
    asked += [row for row in rng.sample(near, min(len(near), 2)) if is_apart(row.used, miss.tools)]
    return choices(miss.tools, [*asked, miss], rng)


def choices(tools: Sequence[Tool], rows: Sequence[Row], rng: random.Random) -> TrainingText:
    pieces = [(prompt.list_tools(rng.sample(tools, len(tools))), False)]
    for row in rng.sample(rows, len(rows)):
        name = next((tool.name for tool in row.used if tool in tools), prompt.NO_TOOL)
        pieces += [(prompt.ask(row.turns), False), (prompt.write_choice(name), True)]
    return pieces
