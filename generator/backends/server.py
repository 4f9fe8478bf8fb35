"""Any OpenAI-compatible server.

The grammar is sent in the fields that llama.cpp and vLLM read. A server that refuses them is asked without
it from then on; its answers still pass through the checker.
"""

from typing import Any

import httpx

from groundcall import settings
from groundcall.errors import UnavailableError
from groundcall.generator.backends import Completion, Request, chat_messages


class ServerBackend:
    def __init__(self, url: str, model: str, key: str) -> None:
        self.url, self.model = url.rstrip("/"), model
        self.client = httpx.Client(headers={"Authorization": f"Bearer {key}"} if key else {}, timeout=120)
        self.takes_grammars = True
        # Set when the server runs our own tuned weights, which continue plain text and need no instruction.
        self.tuned = bool(settings.setting("MODEL_TUNED"))

    def complete(self, request: Request) -> Completion:
        chat = request.needs_instruction or (bool(request.instruction) and not self.tuned)
        model = self.model or (f"groundcall-{request.adapter or 'base'}" if self.tuned else "default")
        body: dict[str, Any] = {"model": model, "temperature": 0, "max_tokens": request.max_tokens}
        body |= {"messages": chat_messages(request)} if chat else {"prompt": request.prompt}
        body |= {"stop": list(request.stop)} if request.stop else {}
        route = "/chat/completions" if chat else "/completions"
        guided = self.takes_grammars and request.grammar
        guidance = {"grammar": request.grammar, "structured_outputs": {"grammar": request.grammar}}
        response = self.post(route, body | guidance if guided else body)
        if guided and response.status_code in (400, 422):
            refusal, response = response.text.lower(), self.post(route, body)
            self.takes_grammars = not any(
                word in refusal for word in ("unrecognized", "unknown", "unsupported", "extra")
            )
        try:
            reply = response.raise_for_status().json()
            choice, usage = reply["choices"][0], reply.get("usage") or {}
            text = (choice["message"]["content"] or "") if chat else choice["text"]
        except (httpx.HTTPStatusError, ValueError, LookupError, TypeError):
            raise UnavailableError(
                f"The model server at {self.url} replied {response.status_code}: {response.text[:200]}."
                " Check GROUNDCALL_MODEL_URL, GROUNDCALL_MODEL and GROUNDCALL_MODEL_KEY."
            ) from None
        counts = usage.get("prompt_tokens", 0), usage.get("completion_tokens", 0)
        return Completion(text, *counts, finished=choice.get("finish_reason") != "length")

    def post(self, route: str, body: dict[str, Any]) -> httpx.Response:
        try:
            return self.client.post(self.url + route, json=body)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise UnavailableError(
                f"Cannot reach the model server at {self.url}: {error}."
                " Start it, or unset GROUNDCALL_MODEL_URL."
            ) from None
