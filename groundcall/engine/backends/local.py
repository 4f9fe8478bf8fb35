"""The default back end: a small model in int8 on the CPU, under the adapter that a request names."""

import functools
import json
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field

import llguidance
from tokenizers import Tokenizer

from groundcall import settings
from groundcall.cancellation import POLL_SECONDS, CancelToken, current_token
from groundcall.engine.adapters import Adapter, load_adapter
from groundcall.engine.backends import Completion, Request, chat_messages
from groundcall.engine.backends.beams import Search
from groundcall.engine.backends.granite import Granite, KVCache
from groundcall.engine.manifest import download, load_manifest, require_match
from groundcall.errors import CancelledError, TooLargeError
from groundcall.lazy import Lazy

MAX_TOKENS = 4096  # Of prompt and completion together.
BATCH_TOKENS = 1500
REMEMBERED_TOKENS = 2000  # Each takes 57 kB.
MIN_PREFIX = 8
# Granite's chat format, and the system message that it has by default.
CHAT_MARKS = "<|start_of_role|>", "<|end_of_role|>", "<|end_of_text|>"
SYSTEM = "You are a helpful assistant. Please ensure responses are professional, accurate, and safe."


@dataclass(eq=False)
class Job:
    search: Search
    cancel: CancelToken
    result: Future[Completion] = field(default_factory=Future)

    def is_alive(self) -> bool:
        """Sets the result once the search has ended or been cancelled."""
        if not self.result.done():
            if self.cancel.reason:
                self.result.set_exception(CancelledError(self.cancel.reason))
            elif not self.search.beams:
                self.result.set_result(self.search.best())
        return not self.result.done()


class LocalBackend:
    """Callers take turns at the model. Whoever has it also decodes for those who are waiting."""

    def __init__(self, before_step: Callable[[], None] = lambda: None) -> None:
        self.base = load_manifest().generator
        self.model = Lazy(lambda: Granite(self.base, before_step))
        self.models: dict[str, Granite] = {}
        self.prompts: deque[tuple[str, list[int], KVCache]] = deque()
        self.waiting: deque[Job] = deque()
        self.turn = threading.Lock()

    def set_adapter(self, name: str, adapter: Adapter) -> None:
        self.models[name] = self.model().adapted(adapter)
        self.prompts = deque(prompt for prompt in self.prompts if prompt[0] != name)

    def model_under(self, adapter: str) -> Granite:
        if adapter and adapter not in self.models:
            require_match(self.base, download(self.base), folder := settings.weights() / adapter)
            self.set_adapter(adapter, load_adapter(folder))
        return self.models[adapter] if adapter else self.model()

    @functools.cached_property
    def tokenizers(self) -> tuple[Tokenizer, llguidance.LLTokenizer]:
        folder = download(self.base)
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        end = json.loads((folder / "config.json").read_bytes())["eos_token_id"]
        vocabulary = llguidance.LLTokenizer(tokenizer.to_str(), eos_token=end)
        tokenizer.encode_special_tokens = True  # A question cannot smuggle in a control token.
        return tokenizer, vocabulary

    def complete(self, request: Request) -> Completion:
        vocabulary = self.tokenizers[1]
        prompt = self.chat_tokens(request) if request.needs_instruction else self.tokens(request.prompt)
        require_room(prompt, request.max_tokens)
        if request.options and not request.temperature:
            return self.choose(prompt, request)
        job = Job(Search(request, prompt, vocabulary), current_token())
        self.waiting.append(job)
        while not job.result.done():
            job.cancel.check()  # Whoever has the model next drops the job.
            if self.turn.acquire(timeout=POLL_SECONDS):
                try:
                    self.serve_waiting()
                finally:
                    self.turn.release()
        return job.result.result()

    def choose(self, prompt: list[int], request: Request) -> Completion:
        """Under a grammar, an option that only begins well would get the rest of its tokens for nothing."""
        texts, cancel = list(map(self.tokens, request.options)), current_token()
        while not self.turn.acquire(timeout=POLL_SECONDS):
            cancel.check()
        try:
            model, cache = self.model_under(request.adapter), self.read(request.adapter, prompt[:-1], cancel)
        finally:
            self.turn.release()
        cancel.check()
        rated = zip(request.options, texts, model.scores(cache, prompt[-1], texts), strict=True)
        options = [Completion(option, len(prompt), len(text), True, score) for option, text, score in rated]
        best, *best.runners_up = sorted(options, key=lambda option: -option.score)
        return best

    def scores(self, prompt: list[int], texts: Sequence[list[int]]) -> list[float]:
        """The base model's log-probability of each text after the prompt. It waits for no other caller."""
        require_room(prompt, max(map(len, texts)))
        model, cancel = self.model(), current_token()
        model.read(cache := model.new_cache(), prompt[:-1], cancel)
        cancel.check()
        return model.scores(cache, prompt[-1], texts)

    def tokens(self, text: str) -> list[int]:
        return list(self.tokenizers[0].encode(text.encode(errors="replace").decode()).ids)

    def chat_tokens(self, request: Request) -> list[int]:
        start, role, end = ([self.tokenizers[0].token_to_id(mark) or 0] for mark in CHAT_MARKS)
        tokens = []
        for message in [{"role": "system", "content": SYSTEM}, *chat_messages(request)]:
            tokens += start + self.tokens(message["role"]) + role + self.tokens(message["content"])
            tokens += end + self.tokens("\n")
        return tokens + start + self.tokens("assistant") + role

    def serve_waiting(self) -> None:
        batch: list[Job] = []
        while self.waiting and (not batch or self.fits(self.waiting[0], batch)):
            if (job := self.waiting.popleft()).is_alive():
                batch.append(job)
        try:
            if batch:
                self.decode(batch)
        except BaseException as error:
            for job in batch:
                if not job.result.done():
                    job.result.set_exception(error)

    def fits(self, job: Job, batch: list[Job]) -> bool:
        first, *others = [each.search for each in (*batch, job)]
        tokens = len(first.prompt) + sum(
            len(s.prompt) - shared_length(s.prompt, first.prompt) for s in others
        )
        return job.search.request.adapter == first.request.adapter and tokens <= BATCH_TOKENS

    def decode(self, batch: list[Job]) -> None:
        adapter = batch[0].search.request.adapter
        model = self.model_under(adapter)
        cache = model.new_cache()
        first: list[int] = []  # The first prompt. The others use its slots for as long as they agree with it.
        for job in filter(Job.is_alive, batch):
            prompt = job.search.prompt[:-1]
            own = self.read(adapter, prompt, job.cancel)
            if job.is_alive():
                shared = shared_length(prompt, first)
                job.search.beams[0].slots = [*range(shared), *cache.copy_from(own, shared, len(prompt))]
                first = first or prompt
        while alive := [job.search for job in batch if job.is_alive()]:
            beams = [beam for search in alive for beam in search.beams]
            cache.keep(beam.slots for beam in beams)
            fed = [(beam.slots, beam.unread + beam.guessed) for beam in beams]
            logits = model.step(cache, fed, [1 + len(beam.guessed) for beam in beams])
            for search in alive:
                rows, logits = logits[: len(search.beams)], logits[len(search.beams) :]
                search.advance(rows)
        # The cache of a lone beam is one text, which the next prompt may go on from.
        search = batch[0].search
        if len(batch) == 1 and search.request.beams == 1 and cache.used > len(first):
            self.remember(adapter, search.prompt + beams[0].written, cache)

    def read(self, adapter: str, prompt: list[int], cancel: CancelToken) -> KVCache:
        """A prompt's keys and values. What it shares with the start of a recent prompt is not read again."""
        model = self.model_under(adapter)
        cache = model.new_cache()
        recent = [
            (shared_length(prompt, tokens), held) for name, tokens, held in self.prompts if name == adapter
        ]
        shared, source = max(recent, key=lambda pair: pair[0], default=(0, cache))
        if shared >= MIN_PREFIX:
            cache.copy_from(source, 0, shared)
        model.read(cache, prompt[cache.used :], cancel)
        self.remember(adapter, prompt[: cache.used], cache)
        return cache

    def remember(self, adapter: str, tokens: list[int], cache: KVCache) -> None:
        """It takes the place of those that it continues. The latest is kept however long it is."""
        kept = [
            (name, old, held)
            for name, old, held in self.prompts
            if (name, old) != (adapter, tokens[: len(old)])
        ]
        self.prompts = deque([*kept, (adapter, tokens, cache)])
        while len(self.prompts) > 1 and sum(held.capacity for _, _, held in self.prompts) > REMEMBERED_TOKENS:
            self.prompts.popleft()


def require_room(prompt: list[int], reply: int) -> None:
    if len(prompt) + reply > MAX_TOKENS:
        raise TooLargeError(
            f"The prompt has {len(prompt)} tokens and the reply may have {reply}, but the"
            f" model takes {MAX_TOKENS} in all. Send less."
        )


def shared_length(one: list[int], other: list[int]) -> int:
    differences = (place for place, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))
