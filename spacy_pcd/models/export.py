"""From a torch network to ONNX graphs, with large matrices in 8 bits."""

import io
import warnings
from copy import deepcopy
from threading import Lock
from typing import Any

import numpy as np
import onnx
import torch

from ..schema import Domain, Slot
from .batch import Batch
from .lines import Line, WordSpan
from .network import Network
from .quantization import quantize
from .rows import to_tensors
from .runtime import Runtime, flatten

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
            graph = quantize(_trace(module, inputs), self.network.max_lstm_input)
            self.graphs[stage] = graph.SerializeToString()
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
