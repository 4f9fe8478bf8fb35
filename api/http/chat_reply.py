"""Decides what the assistant says or calls."""

from dataclasses import dataclass, field, replace

from groundcall.api.cleaning import clean_query
from groundcall.api.core import Core
from groundcall.api.http.chat_answers import as_markdown, read_question
from groundcall.api.http.chat_request import Chat
from groundcall.api.http.problems import RequestError
from groundcall.errors import BusyError, TooLargeError, UnavailableError
from groundcall.generator.tools.agent import Step, without_handoffs
from groundcall.generator.tools.conversation import ToolCall, Turn, since_question
from groundcall.indexer.tools.schemas import SchemaError

CHARACTERS_A_TOKEN = 4
NO_TOOL = "None of the tools fits this request."


@dataclass
class Reply:
    text: str = ""
    calls: list[ToolCall] = field(default_factory=list)
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cut: bool = False  # By the request's `max_tokens`.
    refusal: str = ""  # Stands in place of structured output.


def reply_to(chat: Chat, core: Core) -> Reply:
    chat = replace(chat, turns=without_handoffs(chat.turns, chat.tools))
    reply = model_reply(chat, core) if chat.tools or chat.output else Reply()
    if not reply.calls and not chat.output:
        reply.text = "\n".join(filter(None, [results(chat.turns), reply.text])) or without_tools(chat, core)
        stops = [chat.body.stop] if isinstance(chat.body.stop, str) else chat.body.stop or []
        for stop in filter(None, stops):
            reply.text = reply.text.partition(stop)[0]
        # The model did not write this text, so it has no true count of tokens.
        reply.completion_tokens = estimate(reply.text)
        reply.prompt_tokens = reply.prompt_tokens or sum(estimate(turn.text) for turn in chat.turns)
    limit = chat.body.max_completion_tokens or chat.body.max_tokens
    if limit and reply.completion_tokens > limit:  # Half a call would be an invalid one.
        return Reply(reply.text[: limit * CHARACTERS_A_TOKEN], [], reply.prompt_tokens, limit, cut=True)
    return reply


def model_reply(chat: Chat, core: Core) -> Reply:
    several = chat.body.parallel_tool_calls is not False and not chat.is_legacy
    try:
        with core.queues.answers.slot():
            return take_step(chat, Step(core.backend, core.shortlist, chat.turns, several))
    except SchemaError as error:
        is_output = chat.output and error.place.startswith(chat.output.form.place)
        code = "invalid_json_schema" if is_output else "invalid_function_parameters"
        raise RequestError(error.place, str(error), code) from None
    except TooLargeError as error:
        raise RequestError("messages", str(error), "context_length_exceeded") from None


def take_step(chat: Chat, step: Step) -> Reply:
    proposal = step.forced_calls(chat.tools) if chat.insist else step.calls(chat.tools)
    if chat.insist and not proposal.calls:
        message = f"{proposal.excuse or 'The model made no call.'} State the values, or loosen the schema."
        raise RequestError("tool_choice", message, "no_valid_call", 422)
    if proposal.calls or not chat.output:
        return Reply(proposal.excuse, proposal.calls, proposal.prompt_tokens, proposal.completion_tokens)
    if proposal.excuse and not results(chat.turns):  # Without that tool's result, it would be made up.
        return Reply("", [], proposal.prompt_tokens, proposal.completion_tokens, refusal=proposal.excuse)
    written = step.output([chat.output.form])
    if not written.calls:
        message = "The model wrote nothing that fits the schema. State the values, or loosen the schema."
        raise RequestError(chat.output.form.place, message, "no_valid_output", 422)
    text = chat.output.write(written.calls[0].arguments)
    return Reply(text, [], written.prompt_tokens, written.completion_tokens)


def results(turns: list[Turn]) -> str:
    """The results since the user last spoke, word for word: a small model would garble them in retelling."""
    if turns[-1].role != "tool":
        return ""
    return "\n".join(
        f"{turn.tool} returned: {turn.text}" for turn in since_question(turns) if turn.role == "tool"
    )


def without_tools(chat: Chat, core: Core) -> str:
    """The grounded answer to the user's last message. Code that it holds in fences is the context."""
    query, context, previous = read_question(chat.turns)
    if not query.strip():
        return NO_TOOL if chat.was_given_tools else "Say what the call should do."
    try:
        if chat.was_given_tools and not names_library(query, context, core):
            return NO_TOOL
        answer = core.generate(query, context, previous=previous)
    except (UnavailableError, TooLargeError) as error:
        if chat.was_given_tools and not isinstance(error, BusyError):
            return NO_TOOL  # Tools are served without an index too.
        if isinstance(error, TooLargeError):
            raise RequestError("messages", str(error), "context_length_exceeded") from None
        raise
    if not chat.was_given_tools:
        return as_markdown(answer)
    return f"{NO_TOOL}\n\n{as_markdown(answer)}" if answer.status == "ok" else NO_TOOL


def names_library(query: str, context: str, core: Core) -> bool:
    """Whether the question is plainly about an indexed library. Some API sounds like almost any request."""
    hints = core.searchable().retriever().hints(clean_query(query), core.outline(context))
    return bool(hints.wanted)


def estimate(text: str) -> int:
    return -(-len(text) // CHARACTERS_A_TOKEN)
