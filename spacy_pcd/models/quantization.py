"""Large matrices of an ONNX graph in 8 bits, such that a text's batch mates cannot change it.

ONNX Runtime's own quantiser takes the scale of activations from the whole batch.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, helper, numpy_helper

MIN_LINEAR_SIZE, MIN_LSTM_SIZE = 2**16, 2**17
MAX_WEIGHT = 63  # with 127, sums overflow on x86 processors that lack VNNI
SATURATING_BIAS = 20.0
_MICROSOFT_OPERATORS = ("MatMulIntegerToFloat", "DynamicQuantizeLSTM")
_REARRANGING = ("Gather", "Reshape", "Squeeze", "Cast", "Flatten", "Concat")


def quantize(model: onnx.ModelProto, max_lstm_input: float | None) -> onnx.ModelProto:
    """LSTMs stay in floats unless the range of the first one's inputs is known."""
    graph, rewriter = model.graph, _Rewriter(model.graph)
    nodes: dict[str, NodeProto] = {}  # by output, so that layers share an input's rounding
    for node in graph.node:
        size = sum(np.size(rewriter.arrays.get(name, ())) for name in node.input[1:3])
        if node.op_type == "Gemm" and size >= MIN_LINEAR_SIZE:
            replacement = list(rewriter.linear(node))
        elif node.op_type == "LSTM" and size >= MIN_LSTM_SIZE and max_lstm_input:
            limit = 1.0 if rewriter.is_lstm_output(node.input[0]) else max_lstm_input
            replacement = list(rewriter.lstm(node, limit))
        else:
            replacement = [node]
        nodes |= {new.output[0]: new for new in replacement}
    kept, used = [], {output.name for output in graph.output}
    for node in reversed(nodes.values()):
        if not used.isdisjoint(node.output):
            kept.append(node)
            used.update(node.input)
    weights = [numpy_helper.from_array(a, n) for n, a in rewriter.arrays.items() if n in used]
    return helper.make_model(
        helper.make_graph(kept[::-1], graph.name, graph.input, graph.output, weights),
        opset_imports=[*model.opset_import, helper.make_opsetid("com.microsoft", 1)],
        ir_version=model.ir_version,
    )


class _Rewriter:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self.arrays = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
        self.makers = {name: node for node in graph.node for name in node.output}

    def constant(self, value: Any, dtype: str = "f4") -> str:
        self.arrays[name := f"{dtype}:{value}"] = np.array(value, dtype)
        return name

    def int8(self, name: str, weights: np.ndarray) -> tuple[str, str]:
        """Store (..., outputs, inputs) transposed, with a scale for each output."""
        scale = np.abs(weights).max(axis=-1, keepdims=True).clip(min=1e-9) / MAX_WEIGHT
        self.arrays[f"{name}:int8"] = (weights / scale).round().astype("i1").swapaxes(-1, -2)
        self.arrays[f"{name}:scale"] = scale[..., 0]
        return f"{name}:int8", f"{name}:scale"

    def is_lstm_output(self, name: str) -> bool:
        node = self.makers.get(name)
        if node is None or node.op_type not in _REARRANGING:
            return node is not None and node.op_type == "LSTM"
        return all(map(self.is_lstm_output, node.input[: None if node.op_type == "Concat" else 1]))

    def linear(self, node: NodeProto) -> Iterator[NodeProto]:
        """Give each row of activations its own scale."""
        (x, w, bias), y = node.input, node.output[0]
        weights, scale = self.int8(w, self.arrays[w])
        unit, zero = self.constant(1 / 127), self.constant(128, "u1")
        yield _node("Abs", [x], f"{x}:abs")
        yield _node("ReduceMax", [f"{x}:abs", self.constant([1], "i8")], f"{x}:max")
        yield _node("Max", [f"{x}:max", self.constant(1e-9)], f"{x}:scale")
        yield _node("Div", [x, f"{x}:scale"], f"{x}:unit")
        yield _node("QuantizeLinear", [f"{x}:unit", unit, zero], f"{x}:uint8")
        yield _node("MatMulIntegerToFloat", [f"{x}:uint8", weights, unit, scale, zero], f"{y}:unit")
        yield _node("Mul", [f"{y}:unit", f"{x}:scale"], f"{y}:scaled")
        yield _node("Add", [f"{y}:scaled", bias], y)

    def lstm(self, node: NodeProto, limit: float) -> Iterator[NodeProto]:
        """The 8-bit operator scales inputs and states by their extremes in the batch.

        So two more inputs are always at the limits, and two more units always saturated.
        """
        (x, w, r, b), y = node.input[:4], node.output[0]
        hidden = self.arrays[r].shape[2]
        matrices = []
        for name in (w, r):
            gates = np.pad(self.arrays[name].reshape(4, hidden, -1), [(0, 0), (0, 2), (0, 2)])
            matrices.append(self.int8(name, gates.reshape(1, 4 * (hidden + 2), -1)))
        bias = np.pad(self.arrays[b].reshape(2, 4, hidden), [(0, 0), (0, 0), (0, 2)])
        bias[0, :, hidden:] = SATURATING_BIAS
        bias[0, -1, -1] = -SATURATING_BIAS  # the last gate is the cell's new content
        self.arrays[f"{y}:bias"] = bias.reshape(1, -1)
        (w, w_scale), (r, r_scale) = matrices
        self.arrays[zero := f"{y}:zero"] = np.zeros_like(self.arrays[w_scale], "i1")
        low, high = self.constant(-limit), self.constant(limit)
        one_more = self.constant([0, 0, 0, 0, 0, 1], "i8")
        yield _node("Clip", [x, low, high], f"{x}:clipped")
        yield _node("Pad", [f"{x}:clipped", one_more, low], f"{x}:low")
        yield _node("Pad", [f"{x}:low", one_more, high], f"{x}:high")
        inputs = [f"{x}:high", w, r, f"{y}:bias", "", "", "", "", w_scale, zero, r_scale, zero]
        yield _node("DynamicQuantizeLSTM", inputs, f"{y}:wide", hidden_size=hidden + 2)
        bounds = (self.constant([value], "i8") for value in (0, hidden, -1))
        yield _node("Slice", [f"{y}:wide", *bounds], y)


def _node(operator: str, inputs: list[str], output: str, **attributes: Any) -> NodeProto:
    domain = "com.microsoft" if operator in _MICROSOFT_OPERATORS else ""
    return helper.make_node(operator, inputs, [output], domain=domain, **attributes)
