"""Reads safetensors, and writes an ONNX graph whose linear layers are int8."""

import json
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  Teaches NumPy bfloat16.
import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from safetensors import safe_open

from groundcall.engine.adapters import load_adapter

Array = NDArray[Any]
CONTRIB = {
    "MatMulNBits",
    "MatMulIntegerToFloat",
    "RotaryEmbedding",
    "MultiHeadAttention",
    "Gelu",
    "QuickGelu",
}
# Weights and activations get a scale for each block of this many values. One scale for a whole tensor
# loses too much, because small language models have a few huge activations.
BLOCK = 64
HADAMARD = np.array(
    [[(-1) ** (i & j).bit_count() for j in range(BLOCK)] for i in range(BLOCK)], np.float32
) / np.float32(BLOCK**0.5)


class Tensors:
    """A model's weights as float32, with a LoRA adapter merged in."""

    def __init__(self, folder: Path, adapter: Path | None = None) -> None:
        self.config = json.loads((folder / "config.json").read_text())
        self.file = safe_open(folder / "model.safetensors", "numpy")
        self.adapter = load_adapter(adapter) if adapter else {}

    def __getitem__(self, name: str) -> NDArray[np.float32]:
        value: NDArray[np.float32] = self.file.get_tensor(name).astype(np.float32)
        if pair := self.adapter.get(name.removesuffix(".weight")):
            value += pair[1] @ pair[0]
        return value


class Graph:
    def __init__(self, file: Path) -> None:
        self.file = file
        self.data = file.with_suffix(".data").open("wb")
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.inputs: list[Any] = []

    def input(self, name: str, dtype: Any, *shape: int | str) -> str:
        self.inputs.append(
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)
        )
        return name

    def constant(self, value: Array) -> str:
        name = f"constant{len(self.constants)}"
        tensor = numpy_helper.from_array(np.ascontiguousarray(value), name)
        if value.nbytes > 16384:  # Written at once, so that a whole model is never in memory.
            offset = self.data.seek(-(-self.data.tell() // 4096) * 4096)
            self.data.write(tensor.raw_data)
            onnx.external_data_helper.set_external_data(
                tensor, Path(self.data.name).name, offset, value.nbytes
            )
            tensor = without_data(tensor)
        self.constants.append(tensor)
        return name

    def ops(self, kind: str, count: int, *inputs: str | Array, **attributes: Any) -> list[str]:
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        outputs = [f"value{len(self.nodes)}_{index}" for index in range(count)]
        domain = "com.microsoft" if kind in CONTRIB else ""
        self.nodes.append(helper.make_node(kind, names, outputs, domain=domain, **attributes))
        return outputs

    def op(self, kind: str, *inputs: str | Array, **attributes: Any) -> str:
        return self.ops(kind, 1, *inputs, **attributes)[0]

    def reshape(self, value: str, *shape: int) -> str:
        return self.op("Reshape", value, np.array(shape, np.int64))

    def linear(self, value: str, weight: Array) -> str:
        rows, columns = weight.shape
        blocks = weight.reshape(rows, columns // BLOCK, BLOCK)
        scales = np.maximum(np.abs(blocks).max(axis=2, keepdims=True), 1e-12) / 127
        levels = (np.rint(blocks / scales) + 128).astype(np.uint8)
        return self.op(
            "MatMulNBits",
            value,
            levels,
            scales.reshape(rows, -1),
            K=columns,
            N=rows,
            bits=8,
            block_size=BLOCK,
            accuracy_level=4,
        )

    def rotated_linear(self, value: str, weight: Array) -> str:
        """With one scale a row, which is over twice as fast as `linear` on several rows. `value` is a matrix.

        Both sides are first rotated, as in QuaRot. That keeps the product, and spreads the few huge values.
        """
        rotated = (weight.reshape(-1, BLOCK) @ HADAMARD).reshape(weight.shape)
        scales = np.maximum(np.abs(rotated).max(axis=1), 1e-12) / 127
        levels = np.rint(rotated.T / scales).astype(np.int8)
        value = self.reshape(self.op("MatMul", self.reshape(value, -1, BLOCK), HADAMARD), -1, len(levels))
        peaks = self.op("ReduceMax", self.op("Abs", value), axes=[1])
        peaks = self.op("Max", peaks, np.array(1e-12, np.float32))
        step, zero = np.array(1 / 127, np.float32), np.array(128, np.uint8)
        rows = self.op("QuantizeLinear", self.op("Div", value, peaks), step, zero)
        return self.op("Mul", self.op("MatMulIntegerToFloat", rows, levels, step, scales, zero), peaks)

    def save(self, outputs: list[str]) -> None:
        self.data.close()
        declared = [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in outputs]
        graph = helper.make_graph(self.nodes, self.file.stem, self.inputs, declared, self.constants)
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        self.file.write_bytes(
            helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString()
        )


def without_data(tensor: Any) -> Any:
    """A copy, because protobuf frees a cleared field only with its message."""
    tensor.ClearField("raw_data")
    return onnx.TensorProto.FromString(tensor.SerializeToString())
