"""The engine's parts that need no model."""

import random

import numpy as np
import onnxruntime
import pytest

from groundcall.engine.backends.granite import KVCache
from groundcall.engine.backends.lookup import MAX_GUESSED, guess_next
from groundcall.engine.graph import Graph
from groundcall.engine.models import int8_overflows


@pytest.mark.parametrize(
    ("tokens", "guess"),
    [
        ([1], []),
        ([1, 2, 3], []),
        ([1, 2, 1, 3, 1], [3]),
        ([1, 2, 3, 4, 9, 2, 5, 1, 2], [3, 4]),
        ([*range(30), *range(12)], [*range(12, 12 + MAX_GUESSED)]),
    ],
)
def test_a_guess_goes_on_from_the_longest_and_latest_repeat(tokens, guess):
    assert guess_next(tokens) == guess


def test_freed_slots_are_used_again_and_kept_ones_stay():
    rng, cache, kept = random.Random(0), KVCache(1, 1, 1), {}
    for step in range(200):
        numbers = np.arange(rng.randint(1, 6), dtype=np.float32) + 10 * step
        slots = cache.append(numbers.reshape(1, 1, 1, -1), -numbers.reshape(1, 1, -1, 1))
        assert kept.keys().isdisjoint(slots)
        kept |= dict(zip(slots, numbers, strict=True))
        assert all(cache.keys[0, 0, 0, s] == n == -cache.values[0, 0, s, 0] for s, n in kept.items())
        kept = dict(rng.sample(list(kept.items()), min(len(kept), 8)))
        cache.keep([list(kept)])
    assert cache.used <= 14


def test_a_rotated_product_keeps_small_rows_beside_huge_values(tmp_path):
    rng, graph = np.random.default_rng(0), Graph(tmp_path / "model.onnx")
    weight, rows = rng.normal(size=(96, 256)).astype(np.float32), rng.normal(size=(4, 256)).astype(np.float32)
    rows[0], rows[1], rows[2, 7], weight[:, 7] = 0, 1e4 * rows[1], 60, 0
    rows[3, 70], weight[0, 70] = 60, 60  # Their product saturates on a CPU that lacks VNNI.
    graph.save([graph.rotated_linear(graph.input("rows", np.float32, "count", 256), weight)])
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.x64quantprecision", str(int(int8_overflows())))
    (found,) = onnxruntime.InferenceSession(graph.file, options).run(None, {"rows": rows})
    exact = rows @ weight.T
    assert (np.linalg.norm(found - exact, axis=1) <= 0.06 * np.linalg.norm(exact, axis=1)).all()
