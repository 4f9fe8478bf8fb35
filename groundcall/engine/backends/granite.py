"""Steps the compiled model over several sequences at once."""

import copy
import json
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from groundcall.cancellation import CancelToken
from groundcall.engine.adapters import Adapter, adapter_inputs
from groundcall.engine.manifest import BaseModel, download
from groundcall.engine.models import open_session

# A long prompt is read in pieces, so that a check never waits long for the cores.
PIECE = 48
# Slots that a cache takes ahead of need. Growing copies it, but each slot slows every step.
SPARE, READ_AHEAD = 96, 8 * PIECE


class KVCache:
    """Keys and values in numbered slots. A sequence is a list of slots, so sequences can share a prefix."""

    def __init__(self, layers: int, groups: int, width: int) -> None:
        self.keys = np.zeros((layers, groups, width, 1), np.float32)
        self.values = np.zeros((layers, groups, 1, width), np.float32)
        self.used = 0
        self.free: list[int] = []

    @property
    def capacity(self) -> int:
        return int(self.values.shape[2])

    def append(self, keys: NDArray[np.float32], values: NDArray[np.float32]) -> list[int]:
        reused, self.free = self.free[: values.shape[2]], self.free[values.shape[2] :]
        self.keys[..., reused], keys = keys[..., : len(reused)], keys[..., len(reused) :]
        self.values[:, :, reused], values = values[:, :, : len(reused)], values[:, :, len(reused) :]
        start, self.used = self.used, self.used + values.shape[2]
        if self.used > self.capacity:
            self.reserve(self.used + SPARE)
        self.keys[..., start : self.used], self.values[:, :, start : self.used] = keys, values
        return [*reused, *range(start, self.used)]

    def reserve(self, capacity: int) -> None:
        more = capacity - self.capacity
        self.keys = np.pad(self.keys, [(0, 0), (0, 0), (0, 0), (0, more)])
        self.values = np.pad(self.values, [(0, 0), (0, 0), (0, more), (0, 0)])

    def keep(self, sequences: Iterable[list[int]]) -> None:
        """Frees the other slots, since a step's time grows with the cache."""
        self.free = sorted(set(range(self.used)).difference(*sequences))

    def copy_from(self, other: "KVCache", start: int, stop: int) -> list[int]:
        return self.append(other.keys[..., start:stop], other.values[:, :, start:stop])


class Granite:
    def __init__(self, base: BaseModel, before_step: Callable[[], None]) -> None:
        self.before_step = before_step
        config = self.config = json.loads((download(base) / "config.json").read_text())
        self.layers, self.groups = config["num_hidden_layers"], config["num_key_value_heads"]
        self.width = config["hidden_size"] // config["num_attention_heads"]
        self.heads_a_group = config["num_attention_heads"] // self.groups
        self.session: Any = open_session(base)
        self.adapter_inputs = adapter_inputs({}, config)

    def adapted(self, adapter: Adapter) -> "Granite":
        """It shares this model's weights."""
        other = copy.copy(self)
        other.adapter_inputs = adapter_inputs(adapter, self.config)
        return other

    def new_cache(self) -> KVCache:
        return KVCache(self.layers, self.groups, self.width)

    def read(self, cache: KVCache, tokens: list[int], cancel: CancelToken) -> None:
        """Adds tokens to a cache that holds one sequence. If cancelled, it stops short."""
        for start in range(0, len(tokens), PIECE):
            if cancel.reason:
                return
            piece = tokens[start : start + PIECE]
            if start and cache.used + len(piece) > cache.capacity:
                cache.reserve(cache.used + min(len(tokens) - start, READ_AHEAD))
            self.step(cache, [(list(range(cache.used)), piece)], [0])

    def scores(self, read: KVCache, last: int, texts: Sequence[list[int]]) -> list[float]:
        """The log-probability of each text after a prompt: the tokens that were read, and its last."""
        cache, found = self.new_cache(), list[float]()
        slots, size = cache.copy_from(read, 0, read.used), max(1, 2 * PIECE // max(map(len, texts)))
        for start in range(0, len(texts), size):
            group = texts[start : start + size]
            fed = [(list(slots), [last, *text[:-1]]) for text in group]
            for text, logits in zip(group, self.step(cache, fed, list(map(len, group))), strict=True):
                logits -= logits.max(axis=1, keepdims=True)
                totals = np.log(np.exp(logits).sum(axis=1))
                found.append(float((logits[range(len(text)), text] - totals).sum()))
            cache.keep([slots])
        return found

    def step(
        self, cache: KVCache, sequences: Sequence[tuple[list[int], list[int]]], last: Sequence[int]
    ) -> list[NDArray[np.float32]]:
        """Feeds each (slots, new tokens), extends its slots, and gives the logits of its `last` tokens."""
        cached, ends = cache.capacity, np.cumsum([len(tokens) for _, tokens in sequences])
        mask = np.full((ends[-1], cached + ends[-1]), -1e9, np.float32)
        for (slots, tokens), end in zip(sequences, ends, strict=True):
            start = end - len(tokens)
            mask[start:end, slots] = 0
            mask[start:end, cached + start : cached + end][np.tril_indices(len(tokens))] = 0
        feed = {
            "tokens": np.array([[token for _, tokens in sequences for token in tokens]], np.int64),
            "positions": np.array(
                [[len(s) + i for s, tokens in sequences for i in range(len(tokens))]], np.int64
            ),
            "mask": np.repeat(mask, self.heads_a_group, axis=0),
            "sizes": np.array([cached, ends[-1]], np.int64),
            "wanted": np.concatenate([np.arange(end - n, end) for end, n in zip(ends, last, strict=True)]),
        }
        for layer in range(self.layers):
            feed[f"keys{layer}"], feed[f"values{layer}"] = cache.keys[layer], cache.values[layer]
        self.before_step()
        logits, *states = self.session.run(None, feed | self.adapter_inputs)
        new_slots = cache.append(np.stack(states[0::2]), np.stack(states[1::2]))
        for (slots, tokens), end in zip(sequences, ends, strict=True):
            slots += new_slots[end - len(tokens) : end]
        return np.split(logits, np.cumsum(last)[:-1])
