"""Proposes calls for a conversation: choose among a few tools, fill in its form, validate, and go on."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from groundcall.cancellation import checkpoint
from groundcall.engine.backends import Backend, Completion, Request
from groundcall.engine.backends.server import ServerBackend
from groundcall.errors import TooLargeError
from groundcall.generator.tools import gbnf, grammar, prompt, untuned
from groundcall.generator.tools.conversation import (
    ToolCall,
    Turn,
    calls_made,
    parts_of,
    since_question,
    user_text,
)
from groundcall.generator.tools.grammar import Form
from groundcall.generator.tools.penalties import INVENTED, penalty, staleness
from groundcall.generator.tools.scales import with_stated_scale
from groundcall.generator.tools.tool import Tool
from groundcall.generator.tools.validation import made_valid
from groundcall.indexer.tools.schemas import SchemaError

ADAPTER = "tools"
BEAMS = 3
VALUE_BEAMS = (4, 12)  # The wider search is made only if the first has a high penalty.
MAX_CALLS = 10  # Of one tool in one reply.
VALUE_TOKENS = 300  # For one call's values, besides what they may copy from the request.
# No first call is made unless its odds against none are above this. It is fitted to the held-out requests.
NEEDED_ODDS = 0.7
INSTRUCTION = (
    "Continue this text. After `Use:` or `Next:`, name the tool for the next call that the last request"
    " needs, or none. After each `=`, give the value that the request states, or None."
)


@dataclass
class Proposal:
    calls: list[ToolCall] = field(default_factory=list)
    missing: dict[str, list[str]] = field(default_factory=dict)  # By tool: required values that nobody gave.
    failed: list[str] = field(default_factory=list)  # Tools for which the model wrote no valid arguments.
    prompt_tokens: int = 0
    completion_tokens: int = 0

    @property
    def excuse(self) -> str:
        """Why a tool that fits was not called."""
        lacks = [f"To call {name} I need: {', '.join(names)}." for name, names in self.missing.items()]
        return " ".join(lacks + [f"I could not write valid arguments for {name}." for name in self.failed])


@dataclass
class Caller:
    """Serves one request."""

    backend: Backend
    turns: Sequence[Turn]
    insist: bool = False  # There must be a call.
    several: bool = True
    adapter: str = ADAPTER
    proposal: Proposal = field(default_factory=Proposal)

    def propose(self, tools: Sequence[Tool]) -> Proposal:
        if isinstance(self.backend, ServerBackend) and not self.backend.has_adapter(self.adapter):
            reply = self.complete(untuned.request(tools, self.turns, self.insist))
            for tool, arguments in untuned.read_calls(reply.text, tools):
                if not self.accept(tool, arguments):
                    self.proposal.failed.append(tool.name)
        elif not self.write_by_parts(tools):
            # A tool that is named like the refusal is shown under another name.
            self.write_calls(
                [replace(t, name=f"{t.name}()") if t.name == prompt.NO_TOOL else t for t in tools]
            )
        self.proposal.calls = self.proposal.calls[: None if self.several else 1]
        return self.proposal

    def write_by_parts(self, tools: Sequence[Tool]) -> bool:
        """Serves each request in the last message alone. False unless every one then gets its calls."""
        *history, last = self.turns
        parts = parts_of(last.text) if last.role == "user" and self.several else []
        if len(parts) < 2:
            return False
        whole = Proposal()
        for part in parts:
            found = Caller(self.backend, [*history, Turn("user", part)], adapter=self.adapter).propose(tools)
            if not found.calls or found.excuse:
                return False
            whole.calls += [call for call in found.calls if call not in whole.calls]
            whole.prompt_tokens += found.prompt_tokens
            whole.completion_tokens += found.completion_tokens
        self.proposal = whole
        return True

    def write_calls(self, tools: list[Tool]) -> None:
        text = prompt.opening(tools, self.turns)
        written: dict[str, list[dict[str, Any]]] = defaultdict(list)
        tool = self.choose(text, tools, 0 if self.insist else NEEDED_ODDS)
        while tool:
            chosen, earlier = text + prompt.write_choice(tool.name), written[tool.name]
            lines, arguments = self.fill(chosen, tool, described=not earlier)
            is_new = arguments is not None and arguments not in earlier
            if is_new:
                earlier.append(arguments or {})
                text = chosen + lines + prompt.CHOOSE_NEXT
            if not is_new or len(earlier) == MAX_CALLS:  # Offered again, it would only be repeated.
                tools = [other for other in tools if other is not tool]
            if self.proposal.calls and not self.several:
                return
            tool = self.choose(text, tools, 0 if self.insist and not self.proposal.calls else 1)

    def choose(self, text: str, tools: Sequence[Tool], needed_odds: float) -> Tool | None:
        """The likeliest tool, if the odds of a call are high enough. At 0, there is no declining."""
        if not tools or (len(tools) == 1 and not needed_odds):
            return next(iter(tools), None)
        by_name = {tool.name: tool for tool in tools}
        names = [*by_name, prompt.NO_TOOL] if needed_odds else list(by_name)
        room = max(len(name.encode()) for name in names) + 4
        options = tuple(map(prompt.write_choice, names))
        best = self.complete(Request(text, grammar.choice_grammar(names), room, beams=BEAMS, options=options))
        chances = dict.fromkeys([*by_name, prompt.NO_TOOL], 0.0)
        for option in [best, *best.runners_up]:
            if (name := option.text[1:-1]) in chances:
                chances[name] += math.exp(option.score - best.score)
        declined = chances.pop(prompt.NO_TOOL)
        if sum(chances.values()) <= needed_odds * declined:
            return None
        return by_name[max(chances, key=lambda name: chances[name])]

    def fill(self, text: str, tool: Tool, described: bool) -> tuple[str, dict[str, Any] | None]:
        """One call's lines, and its arguments if they are valid."""
        form = grammar.make_form(tool, user_text(self.turns), described, self.insist)
        lines = self.draft(text, tool, form) if form.lines else ""
        if self.accept(tool, arguments := form.read(lines)):
            return lines, arguments
        # After a value that ran on, or broke a rule: one short call, under the whole schema.
        form = grammar.make_form(tool, "", described, insist=True, short=True)
        best = self.write(text, tool, form, 2 * BEAMS)
        for option in [best, *best.runners_up]:
            if self.accept(tool, arguments := form.read(option.text)):
                return option.text, arguments
        self.proposal.failed.append(tool.name)
        return "", None

    def draft(self, text: str, tool: Tool, form: Form) -> str:
        """The likeliest lines. Others are searched only if their values stray from the conversation."""
        first = self.write(text, tool, form)
        arguments = form.read(first.text)
        if arguments is None or isinstance(self.backend, ServerBackend) or not self.penalty(tool, arguments):
            return first.text
        scores, penalties = {}, {}
        for beams in VALUE_BEAMS:
            best = self.write(text, tool, form, beams)
            for option in [first, best, *best.runners_up]:
                if (values := form.read(option.text)) is not None:
                    # Leaving a value out is no cure if the call is then lost.
                    lost = INVENTED * len(set(tool.needed) & set(arguments) - set(values))
                    penalties[option.text] = self.penalty(tool, values) + lost
                    scores[option.text] = option.score - penalties[option.text]
            winner = max(scores, key=lambda lines: scores[lines])
            if penalties[winner] < INVENTED:
                break
        return winner

    def penalty(self, tool: Tool, arguments: dict[str, Any]) -> float:
        texts, start = list(map(prompt.write_turn, self.turns)), -len(since_question(self.turns))
        earlier, latest = "".join(texts[:start]), "".join(texts[start:])
        return penalty(tool, arguments, earlier + latest) + staleness(arguments, earlier, latest)

    def write(self, text: str, tool: Tool, form: Form, beams: int = 1) -> Completion:
        supplied = sum(len(line.lead.encode()) for line in form.lines)
        # A forced call may be an agent's output, which copies from results too.
        sources = ("user", "tool") if self.insist else ("user",)
        copied = sum(len(turn.text.encode()) for turn in self.turns if turn.role in sources)
        room = VALUE_TOKENS + supplied // 3 + min(copied // 3, 1000)
        if isinstance(self.backend, ServerBackend):
            return self.write_by_lines(text, tool, form, room)
        try:
            return self.complete(Request(text, form.grammar, room, beams=beams), supplied)
        except TooLargeError:
            if supplied < len(text.encode()):  # The conversation is the longer part.
                raise
            fault = f"asks for {len(tool.required):,} values, more than the model can write in one call"
            raise SchemaError(f"{tool.place}.required", fault) from None

    def write_by_lines(self, text: str, tool: Tool, form: Form, room: int) -> Completion:
        """A server decodes even what a grammar has decided, so each lead is given to it as prompt."""
        lines = ""
        for line in form.lines:
            value = self.complete(Request(text + lines + line.lead, gbnf.line_grammar(line, tool), room))
            lines += line.lead + value.text
            if not value.text.endswith("\n"):
                break
        return Completion(lines)

    def accept(self, tool: Tool, arguments: dict[str, Any] | None) -> bool:
        """Takes the call, or notes the required values that it lacks. False if it is invalid."""
        if arguments is None:
            return False
        arguments.update(with_stated_scale(tool, arguments, user_text(self.turns)))
        call = ToolCall(tool.name.removesuffix("()"), arguments)
        for name, value in tool.fallbacks.items():
            arguments.setdefault(name, value)
        if lacking := [name for name in tool.required if name not in arguments]:
            self.proposal.missing[call.name] = lacking
            return True
        if (valid := made_valid(tool, arguments)) is None:
            return False
        arguments.update(valid)
        if call not in self.proposal.calls + self.answered:
            self.proposal.calls.append(call)
        return True

    @property
    def answered(self) -> list[ToolCall]:
        """Calls that have their results. They are not made again, or an agent's loop would not end."""
        return [] if self.insist else calls_made(self.turns)

    def complete(self, request: Request, supplied: int = 0) -> Completion:
        """`supplied` is the bytes of the completion that the grammar gives, which count as read."""
        if not request.needs_instruction:
            request = replace(request, adapter=self.adapter, instruction=INSTRUCTION)
        checkpoint()
        completion = self.backend.complete(request)
        share = max(0.1, 1 - supplied / (len(completion.text.encode()) or 1))
        self.proposal.completion_tokens += math.ceil(share * completion.completion_tokens)
        # Each request goes on from the text of the one before, so the last has all that was read.
        total = completion.prompt_tokens + completion.completion_tokens
        self.proposal.prompt_tokens = max(
            self.proposal.prompt_tokens, total - self.proposal.completion_tokens
        )
        return completion
