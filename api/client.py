"""A client of the HTTP service, with the same methods as the core."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote

import httpx2
import msgspec

from groundcall import settings
from groundcall.errors import GroundcallError, NotFoundError, UnavailableError
from groundcall.records import Entry
from groundcall.replies import (
    Answer,
    CheckReply,
    FeedbackReply,
    HoverReply,
    Previous,
    RunReply,
    SearchReply,
    SourcesReply,
)

Reply = TypeVar("Reply")


class ServiceDownError(UnavailableError):
    """Nothing answers at the URL, or it is not groundcall."""


class ServiceSlowError(UnavailableError):
    def __init__(self, url: str) -> None:
        place = f" at {url}" if url else ""
        super().__init__(f"The service{place} is slow to answer. Try again, or restart it.")


class NotIndexedError(NotFoundError):
    """The service has no index of the environment that was named."""


class Address(NamedTuple):
    url: str
    token: str


class Client:
    def __init__(self, url: str = "", token: str = "", timeout: float = 120) -> None:
        self.url = (url or settings.service_url()).rstrip("/")
        self.token = token or settings.setting("TOKEN")
        # No proxy from the environment: the user's code goes only where they pointed it.
        self.http = httpx2.Client(timeout=httpx2.Timeout(timeout, connect=2), trust_env=False)

    def search(self, query: str, k: int = 5, sources: Sequence[str] = (), context: str = "") -> SearchReply:
        return self.request(
            "/v1/search", SearchReply, {"query": query, "k": k, "sources": sources, "context": context}
        )

    def generate(
        self,
        query: str,
        context: str = "",
        sources: Sequence[str] = (),
        api: str = "",
        previous: Previous | None = None,
    ) -> Answer:
        body = {"query": query, "context": context, "sources": sources, "api": api}
        return self.request("/v1/generate", Answer, body | {"previous": msgspec.to_builtins(previous)})

    def feedback(self, query: str, api: str, context: str = "") -> FeedbackReply:
        return self.request("/v1/feedback", FeedbackReply, {"query": query, "api": api, "context": context})

    def run(self, code: str) -> RunReply:
        return self.request("/v1/run", RunReply, {"code": code})

    def check(
        self,
        code: str,
        path: str = "",
        files: Mapping[str, str] | None = None,
        edited: tuple[int, int] | None = None,
    ) -> CheckReply:
        project = {"path": path, "files": dict(files)} if files else {}
        return self.request(
            "/v1/check", CheckReply, {"code": code} | project | ({"edited": edited} if edited else {})
        )

    def hover(self, code: str, line: int, column: int) -> HoverReply:
        return self.request("/v1/hover", HoverReply, {"code": code, "line": line, "column": column})

    def entry(self, name: str) -> Entry:
        return self.request(f"/v1/apis/{quote(name, safe='')}", Entry)

    def sources(self) -> SourcesReply:
        return self.request("/v1/sources", SourcesReply)

    def request(self, route: str, reply: type[Reply], body: dict[str, Any] | None = None) -> Reply:
        return self.send(Address(self.url, self.token), route, reply, body)

    def send(
        self, to: Address, route: str, reply: type[Reply], body: dict[str, Any] | None, python: str = ""
    ) -> Reply:
        """`python` names the environment."""
        url = to.url + route
        url += f"{'&' if '?' in route else '?'}python={quote(python, errors='replace')}" if python else ""
        headers = {"Authorization": f"Bearer {to.token}"} if to.token else {}
        try:
            content = None if body is None else json.dumps(body)
            response = self.http.request(
                "GET" if body is None else "POST", url, content=content, headers=headers
            )
            if response.is_success:
                return msgspec.json.decode(response.content, type=reply)
            problem = response.json()["error"]
            message, is_unknown = problem["message"], problem.get("code") == "not_indexed"
        except httpx2.ReadTimeout:
            raise ServiceSlowError(to.url) from None
        except (httpx2.HTTPError, httpx2.InvalidURL, msgspec.DecodeError, ValueError, LookupError, TypeError):
            raise ServiceDownError(
                f"No groundcall service answers at {to.url}. Start one with `groundcall serve`."
            ) from None
        error = NotIndexedError(message) if is_unknown else GroundcallError(message)
        error.http_status = response.status_code
        raise error
