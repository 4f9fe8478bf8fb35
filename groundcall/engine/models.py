"""Finds a model's files, compiles them once, and opens the result."""

import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from groundcall import settings
from groundcall.engine import manifest
from groundcall.errors import UnavailableError

GRAPH_VERSION = 4


def digest(file: Path) -> str:
    return manifest.checksum(file)[:16]


def threads() -> int:
    """Zero leaves it to ONNX Runtime, which takes every physical core, even those that it may not use."""
    if chosen := settings.setting("THREADS"):
        if not chosen.isdecimal():
            raise UnavailableError(f"GROUNDCALL_THREADS is {chosen!r}. Set it to a number.")
        return int(chosen)
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 0
    return allowed if allowed < (os.cpu_count() or 0) else 0


def identity_of(base: manifest.BaseModel, adapter: Path | None) -> str:
    return base.revision[:12] + (f"-{digest(adapter / 'adapter_model.safetensors')}" if adapter else "")


def int8_overflows() -> bool:
    """On x64 without VNNI, the fastest product saturates. ONNX Runtime's cure would slow other CPUs too."""
    import numpy as np
    import onnxruntime
    from onnx import TensorProto, helper, numpy_helper

    weight = numpy_helper.from_array(np.full((64, 16), 127, np.int8), "weight")
    rows = helper.make_tensor_value_info("rows", TensorProto.UINT8, [4, 64])
    sums = helper.make_tensor_value_info("sums", TensorProto.INT32, [4, 16])
    node = helper.make_node("MatMulInteger", ["rows", "weight"], ["sums"])
    graph = helper.make_graph([node], "probe", [rows], [sums], [weight])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    return bool((session.run(None, {"rows": np.full((4, 64), 255, np.uint8)})[0] != 64 * 255 * 127).any())


def open_session(base: manifest.BaseModel, adapter: Path | None = None, workers: int = 0) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # Windows has a second kind, which ignores the variable.
    folder, architecture = manifest.download(base), base.architecture
    manifest.require_match(base, folder, adapter)
    compiled = settings.cache() / f"{architecture}-{GRAPH_VERSION}-{identity_of(base, adapter)}"
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = workers or threads()
    options.log_severity_level = 3
    options.enable_mem_pattern = False  # Shapes seldom repeat.
    # Waiting threads would otherwise keep the cores from search and check.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # In small pieces, so that a thread which shares its core with another program does not hold the rest up.
    options.add_session_config_entry("session.dynamic_block_base", "4")
    if architecture != "ModernBertModel" and int8_overflows():
        options.add_session_config_entry("session.x64quantprecision", "1")

    def load() -> Any:
        return onnxruntime.InferenceSession(compiled / "model.onnx", options, ["CPUExecutionProvider"])

    with suppress(Exception):  # It is missing or damaged. ONNX Runtime's errors share no narrower base.
        return load()
    try:
        compiled.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(compiled.with_suffix(".lock")):
            with suppress(Exception):  # Another process may have made it meanwhile.
                return load()
            compile_model(architecture, folder, adapter, compiled)
    except OSError as error:
        raise UnavailableError(
            f"Cannot compile the model into {compiled}: {error}. Free some space, or set GROUNDCALL_CACHE."
        ) from None
    return load()


def compile_model(architecture: str, folder: Path, adapter: Path | None, compiled: Path) -> None:
    from groundcall.engine.architectures import write_granite, write_modernbert
    from groundcall.engine.graph import Tensors

    draft = compiled.with_suffix(".draft")
    for old in (draft, compiled):
        shutil.rmtree(old, ignore_errors=True)
    draft.mkdir()
    write = write_modernbert if architecture == "ModernBertModel" else write_granite
    write(Tensors(folder, adapter), draft / "model.onnx")
    for file in draft.iterdir():
        with file.open("ab") as opened:
            os.fsync(opened.fileno())
    draft.rename(compiled)
