"""The two graphs: ModernBERT for the embedder, and Granite for the generator."""

from pathlib import Path

import numpy as np

from groundcall.engine.adapters import products
from groundcall.engine.graph import Graph, Tensors

MAX_POSITIONS = 8192


def rotation_tables(graph: Graph, length: int, width: int, theta: float) -> list[str]:
    angles = np.outer(np.arange(length), float(theta) ** (-np.arange(0, width, 2) / width))
    return [graph.constant(wave(angles).astype(np.float32)) for wave in (np.cos, np.sin)]


def write_modernbert(tensors: Tensors, file: Path) -> None:
    """`tokens[texts, length]` → each text's first state. All have one length, so there is no mask."""
    graph, config = Graph(file), tensors.config
    heads = config["num_attention_heads"]
    rotations = [
        rotation_tables(
            graph, config["local_attention"], config["hidden_size"] // heads, config[f"{reach}_rope_theta"]
        )
        for reach in ("global", "local")
    ]
    positions = graph.input("positions", np.int64, "texts", "length")

    def normalise(value: str, name: str) -> str:
        return graph.op("LayerNormalization", value, tensors[f"{name}.weight"], epsilon=config["norm_eps"])

    words = tensors["embeddings.tok_embeddings.weight"].astype(np.float16)
    looked_up = graph.op("Gather", words, graph.input("tokens", np.int64, "texts", "length"))
    state = normalise(graph.op("Cast", looked_up, to=1), "embeddings.norm")
    for index in range(config["num_hidden_layers"]):
        layer, rotation = f"layers.{index}", rotations[index % config["global_attn_every_n_layers"] > 0]
        normalised = normalise(state, f"{layer}.attn_norm") if index else state
        query, key, value = (
            graph.linear(normalised, w) for w in np.split(tensors[f"{layer}.attn.Wqkv.weight"], 3)
        )
        query, key = (graph.op("RotaryEmbedding", part, positions, *rotation) for part in (query, key))
        attended = graph.op("MultiHeadAttention", query, key, value, num_heads=heads)
        state = graph.op("Add", state, graph.linear(attended, tensors[f"{layer}.attn.Wo.weight"]))
        if index + 1 == config["num_hidden_layers"]:  # No later layer reads the other tokens.
            state = graph.reshape(
                graph.op("Gather", state, np.array([0], np.int64), axis=1), -1, config["hidden_size"]
            )
        normalised = normalise(state, f"{layer}.mlp_norm")
        inner, gate = (graph.linear(normalised, w) for w in np.split(tensors[f"{layer}.mlp.Wi.weight"], 2))
        inner = graph.op("Mul", graph.op("Gelu", inner), gate)
        state = graph.op("Add", state, graph.linear(inner, tensors[f"{layer}.mlp.Wo.weight"]))
    graph.save([normalise(state, "final_norm")])


def write_granite(tensors: Tensors, file: Path) -> None:
    """One step over new tokens, which may belong to different sequences: `mask` says what each one sees.

    Outputs are the logits at the rows `wanted`, then each layer's new keys and values. The cache is only
    read, and is not joined to the new keys, which would copy it in every step. An adapter is an input too.
    """
    graph, config = Graph(file), tensors.config
    heads, groups = config["num_attention_heads"], config["num_key_value_heads"]
    width = config["hidden_size"] // heads
    rotation = rotation_tables(graph, MAX_POSITIONS, width, config["rope_theta"])
    on_input, on_output = config["embedding_multiplier"], 1 / config["logits_scaling"]
    positions = graph.input("positions", np.int64, 1, "new")
    mask = graph.input("mask", np.float32, "queries", "cached_and_new")
    sizes = graph.input("sizes", np.int64, 2)
    embeddings = tensors["model.embed_tokens.weight"]
    looked_up = graph.op("Gather", embeddings.astype(np.float16), graph.input("tokens", np.int64, 1, "new"))
    state, outputs = graph.op("Mul", graph.op("Cast", looked_up, to=1), np.array(on_input, np.float32)), []

    def normalise(value: str, name: str) -> str:
        return graph.op(
            "SimplifiedLayerNormalization", value, tensors[f"{name}.weight"], epsilon=config["rms_norm_eps"]
        )

    def linear(value: str, index: int, product: str) -> str:
        size, modules = products(config)[product]
        weight = np.vstack([by * tensors[f"model.layers.{index}.{name}.weight"] for name, _, by in modules])
        name = f"{product}{index}"
        # The adapter stands on the left, since a product repacks its right side at every step.
        a = graph.input(f"{name}_a", np.float32, f"{name}_rank", size)
        b = graph.input(f"{name}_b", np.float32, len(weight), f"{name}_rank")
        rows = graph.reshape(value, -1, size)
        change = graph.op("MatMul", b, graph.op("MatMul", a, graph.op("Transpose", rows)))
        whole = graph.op("Add", graph.rotated_linear(rows, weight), graph.op("Transpose", change))
        return graph.reshape(whole, 1, -1, len(weight))

    def by_group(value: str, size: int, order: list[int]) -> str:
        return graph.op("Transpose", graph.reshape(value, -1, groups, size), perm=order)

    for index in range(config["num_hidden_layers"]):
        layer = f"model.layers.{index}"
        projected = linear(normalise(state, f"{layer}.input_layernorm"), index, "attend")
        widths = np.array([heads, groups, groups], np.int64) * width
        query, key, value = graph.ops("Split", 3, projected, widths, axis=2)
        query, key = (graph.op("RotaryEmbedding", part, positions, *rotation) for part in (query, key))
        query = graph.reshape(by_group(query, heads // groups * width, [1, 0, 2]), groups, -1, width)
        key, value = by_group(key, width, [1, 2, 0]), by_group(value, width, [1, 0, 2])
        outputs += [key, value]
        keys = graph.input(f"keys{index}", np.float32, groups, width, "cached"), key
        values = graph.input(f"values{index}", np.float32, groups, "cached", width), value
        scores = graph.op("Concat", *(graph.op("MatMul", query, part) for part in keys), axis=2)
        shares = graph.ops("Split", 2, graph.op("Softmax", graph.op("Add", scores, mask)), sizes, axis=2)
        attended = graph.op("Add", *(graph.op("MatMul", *pair) for pair in zip(shares, values, strict=True)))
        attended = graph.op(
            "Transpose", graph.reshape(attended, groups, -1, heads // groups * width), perm=[1, 0, 2]
        )
        state = graph.op(
            "Add", state, linear(graph.reshape(attended, 1, -1, heads * width), index, "attended")
        )
        widened = linear(normalise(state, f"{layer}.post_attention_layernorm"), index, "up")
        gate, up = graph.ops("Split", 2, widened, axis=2)
        inner = graph.op("Mul", graph.op("QuickGelu", gate, alpha=1.0), up)  # SiLU
        state = graph.op("Add", state, linear(inner, index, "down"))
    wanted = graph.op("Gather", state, graph.input("wanted", np.int64, "rows"), axis=1)
    last = graph.reshape(normalise(wanted, "model.norm"), -1, config["hidden_size"])
    graph.save([graph.rotated_linear(last, on_output * embeddings), *outputs])
