"""Answers a question with a checked call to an indexed tool, as code that would make it."""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any
from urllib.parse import quote

from groundcall.generator.backends import Backend
from groundcall.generator.citations import cite
from groundcall.generator.tools.calling import Caller
from groundcall.generator.tools.conversation import Turn
from groundcall.generator.tools.shortlist import Shortlist, clauses_of
from groundcall.generator.tools.tool import Tool
from groundcall.indexer.tools.entries import BINDING
from groundcall.records import Entry
from groundcall.replies import Answer, Call
from groundcall.retriever.search import Ranking

CANDIDATES = 20  # From the index, for the question and for each of its clauses.
KEYWORDS = {"query": "params", "header": "headers", "cookie": "cookies"}


def find_tools(query: str, search: Callable[[str, int], Ranking]) -> list[Entry]:
    texts = dict.fromkeys([query, *clauses_of(query)])
    return [hit.entry for text in texts for hit in search(text, CANDIDATES).hits]


def answer_with_tool(
    backend: Backend, query: str, context: str, found: Sequence[Entry], shortlist: Shortlist
) -> Answer:
    """The first of `found` is a tool, or a server of tools."""
    if found[0].schema is None:
        return Answer(
            "no_match",
            citations=cite(found[0]),
            message=f"The MCP server {found[0].name} may do this, but a registry does not list its tools."
            " If you trust it, add it as an `mcp` source.",
        )
    entries: dict[str, Entry] = {}
    for entry in {entry.name: entry for entry in found if entry.schema is not None}.values():
        name = re.sub(r"\W", "_", entry.name.removeprefix(f"{entry.source}."))
        entries[f"{name}_{len(entries)}" if name in entries else name] = entry
    tools = [Tool(name, entry.description, schema_of(entry)) for name, entry in entries.items()]
    proposal = Caller(backend, [Turn("user", query)]).propose(shortlist.pick(query, tools))
    answer = Answer("ok" if proposal.calls else "no_match", message=proposal.excuse)
    if not proposal.calls:
        answer.message = answer.message or "No tool in the index seems to do this."
        return answer
    statements = []
    for call in proposal.calls:
        entry = entries[call.name]
        statements.append(write_statement((entry.schema or {})[BINDING], call.arguments))
        texts = {name: repr(value) for name, value in call.arguments.items()}
        answer.calls.append(Call(entry.name, entry.aliases, texts, entry.version))
        quotes = cite(entry, (p for p in entry.signatures[0].parameters if p.name in texts))
        answer.citations += [citation for citation in quotes if citation not in answer.citations]
    if any(line.startswith("httpx.") for line in statements) and "import httpx" not in context.splitlines():
        answer.imports = ["import httpx"]
    answer.statement = "\n".join(statements)
    answer.code = "\n\n".join([*answer.imports, answer.statement])
    return answer


def schema_of(entry: Entry) -> dict[str, Any]:
    return {key: value for key, value in (entry.schema or {}).items() if key != BINDING}


def write_statement(binding: dict[str, Any], arguments: dict[str, Any]) -> str:
    """Everything that came from a document or the model is written with `repr`, so it stays data."""
    if "mcp" in binding:
        return f"await client.call_tool({binding['mcp']!r}, {arguments!r})"
    url, media = binding["url"], binding.get("media", "")
    body = "json" if "json" in media or "*" in media else "data" if "form" in media else "content"
    options: dict[str, Any] = {}
    for key, value in arguments.items():
        place = binding["places"][key]
        if place["in"] == "path":
            url = url.replace(f"{{{place['name']}}}", quote(as_text(value, place["style"]), safe=","))
        elif place["in"] == "body":
            options[body] = value
        elif place["in"] == "field":
            options.setdefault(body, {})[key] = value
        else:
            options.setdefault(KEYWORDS.get(place["in"], "params"), {}).update(serialised(place, value))
    if media == "multipart/form-data" and isinstance(options.get("data"), dict):
        options["files"] = {name: (None, as_text(v, "json")) for name, v in options.pop("data").items()}
    if "content" in options:
        options["content"] = as_text(options["content"], "json")
    if body in options and media != "application/json" and body != "data" and "*" not in media:
        options.setdefault("headers", {})["Content-Type"] = media
    written = "".join(f", {name}={value!r}" for name, value in options.items())
    method = binding["method"]
    if method in ("post", "put", "patch") or (method != "trace" and not media):
        return f"httpx.{method}({url!r}{written})"
    return f"httpx.request({method.upper()!r}, {url!r}{written})"


def serialised(place: dict[str, str], value: Any) -> dict[str, Any]:
    name, style = place["name"], place["style"]
    if isinstance(value, dict) and style in ("explode", "deep"):
        return {f"{name}[{key}]" if style == "deep" else key: part for key, part in value.items()}
    return {name: value if style == "explode" else as_text(value, style)}


def as_text(value: Any, style: str) -> str:
    if style != "json" and isinstance(value, list | dict):
        items = [part for pair in value.items() for part in pair] if isinstance(value, dict) else value
        return (style if len(style) == 1 else ",").join(as_text(item, "json") for item in items)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
