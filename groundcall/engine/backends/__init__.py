"""Model back ends, behind one interface."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from groundcall import settings


@dataclass
class Request:
    prompt: str  # Plain text for the model to continue.
    grammar: str = ""  # GBNF, which llguidance, llama.cpp and vLLM all read.
    max_tokens: int = 128
    stop: tuple[str, ...] = ()
    adapter: str = ""  # The folder, in the weights or absolute, of the adapter that has learned such prompts.
    instruction: str = ""  # Tells a chat model without that adapter what to do with the prompt.
    beams: int = 1  # Above 1, a back end that can search also returns runners-up.
    temperature: float = 0  # Above 0 it samples: `beams` times, where the back end can.
    seed: int = 0
    needs_instruction: bool = False  # No adapter has learned this kind of prompt, so it is sent as a chat.
    options: tuple[str, ...] = ()  # All that the grammar allows. A back end that can rates each as a whole.


@dataclass
class Completion:
    text: str
    prompt_tokens: int = 0
    completion_tokens: int = 0
    finished: bool = True  # False if it ran into `max_tokens`.
    score: float = 0.0  # Its log-probability, where the back end knows it.
    runners_up: list["Completion"] = field(default_factory=list)
    draws: int = 1  # How many of the samples it is.


class Backend(Protocol):
    def complete(self, request: Request) -> Completion:
        """Safe to call from several threads. Raises CancelledError if its caller's work is cancelled."""


def writes_freely(backend: Backend) -> bool:
    """Whether it is a server's own chat model, which is taken to be stronger than ours."""
    from groundcall.engine.backends.server import ServerBackend

    return isinstance(backend, ServerBackend) and not backend.tuned


def writes_jobs(backend: Backend) -> bool:
    """Whether it has the adapter `jobs`."""
    from groundcall.engine.backends.local import LocalBackend
    from groundcall.engine.backends.server import ServerBackend

    return (
        backend.has_adapter("jobs")
        if isinstance(backend, ServerBackend)
        else isinstance(backend, LocalBackend)
    )


def chat_messages(request: Request) -> list[dict[str, str]]:
    return [{"role": "user", "content": f"{request.instruction}\n\n{request.prompt}".lstrip()}]


def cut_at_stop(text: str, stops: tuple[str, ...]) -> tuple[str, bool]:
    places = [text.index(stop) for stop in stops if stop in text]
    return text[: min(places, default=None)], bool(places)


def configured_backend(before_step: Callable[[], None] = lambda: None) -> Backend:
    """The back end that GROUNDCALL_MODEL and GROUNDCALL_MODEL_URL choose.

    The default one calls `before_step` each time that it is about to take the cores.
    """
    model = settings.setting("MODEL")
    if url := settings.setting("MODEL_URL"):
        from groundcall.engine.backends.server import ServerBackend

        return ServerBackend(url, model, settings.setting("MODEL_KEY"), bool(settings.setting("MODEL_TUNED")))
    if model:
        from groundcall.engine.backends.hugging_face import HuggingFaceBackend

        return HuggingFaceBackend(model)
    from groundcall.engine.backends.local import LocalBackend

    return LocalBackend(before_step)
