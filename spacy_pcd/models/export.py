"""From a torch network to ONNX graphs, with large matrices in 8 bits."""

import io
import warnings
from collections.abc import Iterator
from copy import deepcopy
from threading import Lock
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from ..schema import Domain, Slot
from .batch import Batch
from .lines import Line, WordSpan
from .network import Network
from .rows import to_tensors
from .runtime import Runtime, flatten

MIN_QUANTIZED_SIZE = 2**16
MAX_WEIGHT = 63  # with 127, sums overflow on x86 processors that lack VNNI
_EXPORTING = Lock()  # torch's exporter keeps global state


class _Stage(torch.nn.Module):
    def __init__(self, network: Network, name: str) -> None:
        super().__init__()
        self.network, self.name = network, name

    def forward(self, *inputs: Any) -> torch.Tensor:
        return getattr(self.network, self.name)(*inputs)


class _Tracer(Runtime):
    """Stands in for the runtime, and exports each stage as it is first called."""

    def __init__(self, network: Network) -> None:
        super().__init__({})
        self.network = network

    def run(self, stage: str, inputs: tuple) -> np.ndarray:
        module, inputs = _Stage(self.network, stage).eval(), to_tensors(inputs, self.network.device)
        if stage not in self.graphs:
            self.graphs[stage] = _quantize(_trace(module, inputs)).SerializeToString()
        return module(*inputs).numpy(force=True)


def export(network: Network, vectors: Any) -> Runtime:
    """Export the stages that a copy of the network calls when it predicts a sample."""
    domain = Domain("", map(Slot, "abc"))
    spans = [WordSpan(0, 2), WordSpan(3, 4)]
    lines = [
        Line(list(text), domain, spans, features=np.zeros((len(text), 1), dtype=int))
        for text in ("abcd", "efghi")
    ]
    copy = deepcopy(network).cpu()
    copy.use_runtime(tracer := _Tracer(copy))
    with _EXPORTING, torch.no_grad():
        copy.exercise(Batch(lines, copy.device, vectors))
    copy.use_runtime(None)
    return Runtime(tracer.graphs)


def _trace(module: torch.nn.Module, inputs: tuple) -> onnx.ModelProto:
    axes = {f"x{i}": list(range(x.dim())) for i, x in enumerate(flatten(inputs))}
    file: Any = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        # The newer exporter takes ten times as long, which `fit` and `spacy train` would wait for.
        torch.onnx.export(
            module, inputs, file, input_names=list(axes), dynamic_axes=axes, dynamo=False
        )
    return onnx.load_from_string(file.getvalue())


def _quantize(model: onnx.ModelProto) -> onnx.ModelProto:
    """Give each row of activations its own scale.

    ONNX Runtime's quantiser takes one from the whole batch, so that texts change each other.
    """
    graph = model.graph
    arrays = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    arrays |= {"unit": np.array(1 / 127, "f4"), "zero": np.array(128, "u1")}
    arrays |= {"tiny": np.array(1e-9, "f4"), "columns": np.array([1])}
    nodes: dict[str, onnx.NodeProto] = {}  # by output, so that layers share an input's rounding
    for node in graph.node:
        is_large = (
            node.op_type == "Gemm" and np.size(arrays.get(node.input[1], ())) >= MIN_QUANTIZED_SIZE
        )
        for new in _int8_linear(node, arrays) if is_large else [node]:
            nodes[new.output[0]] = new
    used = {name for node in nodes.values() for name in node.input}
    weights = [numpy_helper.from_array(a, name) for name, a in arrays.items() if name in used]
    return helper.make_model(
        helper.make_graph(list(nodes.values()), graph.name, graph.input, graph.output, weights),
        opset_imports=[*model.opset_import, helper.make_opsetid("com.microsoft", 1)],
        ir_version=model.ir_version,
    )


def _int8_linear(node: onnx.NodeProto, arrays: dict[str, np.ndarray]) -> Iterator[onnx.NodeProto]:
    (x, w, bias), y = node.input, node.output[0]
    arrays[f"{w}:scale"] = scale = np.abs(arrays[w]).max(axis=1).clip(min=1e-9) / MAX_WEIGHT
    arrays[f"{w}:int8"] = (arrays[w].T / scale).round().astype(np.int8)
    product = [f"{x}:uint8", f"{w}:int8", "unit", f"{w}:scale", "zero"]
    for operator, inputs, output in [
        ("Abs", [x], f"{x}:abs"),
        ("ReduceMax", [f"{x}:abs", "columns"], f"{x}:max"),
        ("Max", [f"{x}:max", "tiny"], f"{x}:scale"),
        ("Div", [x, f"{x}:scale"], f"{x}:unit"),
        ("QuantizeLinear", [f"{x}:unit", "unit", "zero"], f"{x}:uint8"),
        ("MatMulIntegerToFloat", product, f"{y}:unit"),
        ("Mul", [f"{y}:unit", f"{x}:scale"], f"{y}:scaled"),
        ("Add", [f"{y}:scaled", bias], y),
    ]:
        domain = "com.microsoft" if inputs is product else ""
        yield helper.make_node(operator, inputs, [output], domain=domain)
