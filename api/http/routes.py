"""The routes for search, answers, checks, running code and the index."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter
from msgspec import Meta, Struct

from groundcall import __version__
from groundcall.api.http.bodies import RawBody, described, parse
from groundcall.api.http.environments import DefaultCore, TheCore, TheRunner
from groundcall.records import Entry
from groundcall.replies import (
    Answer,
    CheckReply,
    FeedbackReply,
    HoverReply,
    Previous,
    RunningReply,
    RunReply,
    SearchReply,
    Solution,
    SourcesReply,
)

router = APIRouter()


class Question(Struct):
    query: Annotated[str, Meta(examples=["torch adam with decoupled weight decay 0.01, lr 3e-4"])]
    context: Annotated[str | None, Meta(description="The code before the cursor.")] = None
    sources: Annotated[list[str] | None, Meta(description="Names from /v1/sources. Default: all.")] = None


class SearchRequest(Question):
    k: int = 5


class GenerateRequest(Question):
    api: Annotated[str | None, Meta(description="Write a call of this entry, such as an alternative.")] = None
    run: Annotated[bool, Meta(description="Also try the answer on example inputs, in the sandbox.")] = False
    previous: Annotated[Previous | None, Meta(description="The last reply, which `query` may change.")] = None


class FeedbackRequest(Struct):
    query: Annotated[str, Meta(examples=["dropout 0.3"])]
    api: Annotated[str, Meta(description="An answer's `choice`, or an alternative's name.")]
    context: Annotated[str | None, Meta(description="Only the libraries that it imports are kept.")] = None


class Code(Struct):
    code: Annotated[str, Meta(examples=["import torch\ntorch.nn.Linear(3, 4, biass=False)"])]


class CheckRequest(Code):
    path: Annotated[
        str | None, Meta(description="The code's place among `files`, such as `app/train.py`.")
    ] = None
    files: Annotated[dict[str, str] | None, Meta(description="The modules that it imports, by path.")] = None
    edited: Annotated[
        tuple[int, int] | None,
        Meta(description="A first and last line: check only names and arguments near them."),
    ] = None


class HoverRequest(Code):
    line: Annotated[int, Meta(ge=1)]
    column: Annotated[int, Meta(ge=1, description="In characters, from 1.")]


class RunRequest(Struct):
    code: Annotated[str, Meta(examples=["import torch\nprint(torch.eye(2))"])]


class SolveRequest(Struct):
    problem: Annotated[str, Meta(examples=["A tray holds 24 cookies. How many cookies are on 15 trays?"])]


@dataclass
class Health:
    """`stale`: a library has changed since it was indexed. `search_ready`: search and answers can work."""

    status: str
    service: str
    version: str
    stale: bool
    search_ready: bool


@router.post("/v1/search", openapi_extra=described(SearchRequest))
def search(data: RawBody, core: TheCore) -> SearchReply:
    """The APIs that best fit a question."""
    body = parse(data, SearchRequest)
    return core.search(body.query, body.k, body.sources or (), body.context or "")


@router.post("/v1/generate", openapi_extra=described(GenerateRequest))
def generate(data: RawBody, core: TheCore, runner: TheRunner) -> Answer:
    """A checked call or short program for a question, with the docs that it rests on."""
    body = parse(data, GenerateRequest)
    answer = runner.generate_and_try if body.run else core.generate
    return answer(body.query, body.context or "", body.sources or (), body.api or "", previous=body.previous)


@router.post("/v1/feedback", openapi_extra=described(FeedbackRequest))
def feedback(data: RawBody, core: TheCore) -> FeedbackReply:
    """Stores, on this machine, that the user took this API for the question. Like questions then get it."""
    body = parse(data, FeedbackRequest)
    return core.feedback(body.query, body.api, body.context or "")


@router.post("/v1/check", openapi_extra=described(CheckRequest))
def check(data: RawBody, core: TheCore) -> CheckReply:
    """Holds code against the index, without running it."""
    body = parse(data, CheckRequest)
    return core.check(body.code, body.path or "", body.files, body.edited)


@router.post("/v1/hover", openapi_extra=described(HoverRequest))
def hover(data: RawBody, core: TheCore) -> HoverReply:
    """The API at a position in code."""
    body = parse(data, HoverRequest)
    return core.hover(body.code, body.line, body.column)


@router.get("/v1/apis/{name:path}")
def entry(name: str, core: TheCore) -> Entry:
    """The whole entry for a name or an alias."""
    return core.entry(name)


@router.get("/v1/sources")
def sources(core: TheCore) -> SourcesReply:
    """What the index holds."""
    return core.sources()


@router.get("/v1/run")
def running_status(runner: TheRunner) -> RunningReply:
    """Whether this service runs code."""
    return runner.describe()


@router.post("/v1/run", openapi_extra=described(RunRequest))
def run(data: RawBody, runner: TheRunner) -> RunReply:
    """Runs a program in the sandbox."""
    return runner.run(parse(data, RunRequest).code)


@router.post("/v1/solve", openapi_extra=described(SolveRequest))
def solve(data: RawBody, runner: TheRunner) -> Solution:
    """Writes a program for a word problem, and runs it."""
    return runner.solve(parse(data, SolveRequest).problem)


@router.get("/healthz")
def health(core: DefaultCore) -> Health:
    """200 when there is an index. `status` is `degraded` if it cannot be searched. It needs no token."""
    index = core.index
    ready = index.search_ready
    return Health(
        "ok" if ready else "degraded", "groundcall", __version__, bool(index.snapshot.notices()), ready
    )
