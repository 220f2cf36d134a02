"""A network's exported stages, run by ONNX Runtime."""

import hashlib
import multiprocessing
import os
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch

MIN_BYTES_TO_SHARE = 2**22  # a smaller graph is slower on several threads

# A forked process inherits the state of OpenMP's threads but not the threads, and would hang.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


@cache
def code_version() -> str:
    """Changes with the networks' code. Graphs that other code exported are exported again."""
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:16]


def flatten(inputs: tuple) -> list[Any]:
    flat = []
    for item in inputs:
        flat += flatten(item) if type(item) is tuple else [item]
    return flat


class Runtime:
    def __init__(self, graphs: dict[str, bytes]) -> None:
        self.graphs = graphs
        # By process as well: a forked one can neither use nor close its parent's threads.
        self._sessions: dict[tuple[int, str], tuple[Any, list[tuple[str, int]]]] = {}

    def __reduce__(self) -> tuple[type, tuple]:
        return type(self), (self.graphs,)

    def run(self, stage: str, inputs: tuple) -> np.ndarray:
        key = (os.getpid(), stage)
        if key not in self._sessions:
            self._sessions[key] = _open(self.graphs[stage])
        session, used = self._sessions[key]
        given = flatten(inputs)
        arrays = {n: x if type(x := given[i]) is np.ndarray else x.numpy() for n, i in used}
        return session.run(None, arrays)[0]

    def to_tensors(self) -> dict[str, torch.Tensor]:
        """Store the graphs beside weights, in a safetensors file."""
        return {
            f"onnx:{code_version()}:{stage}": torch.frombuffer(bytearray(graph), dtype=torch.uint8)
            for stage, graph in self.graphs.items()
        }

    @classmethod
    def pop_from(cls, tensors: dict[str, torch.Tensor]) -> "Runtime | None":
        graphs = {}
        for name in [name for name in tensors if name.startswith("onnx:")]:
            (_, version, stage), graph = name.split(":"), tensors.pop(name)
            if version == code_version():
                graphs[stage] = graph.numpy().tobytes()
        return cls(graphs) if graphs else None


def _open(graph: bytes) -> tuple[Any, list[tuple[str, int]]]:
    # Or ONNX Runtime stores an identifier of this machine, and reports its use to Microsoft.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    # Imported here, after that setting.
    import onnxruntime

    options = onnxruntime.SessionOptions()
    is_worker = multiprocessing.parent_process() is not None
    is_shared = len(graph) > MIN_BYTES_TO_SHARE and not is_worker
    options.intra_op_num_threads = torch.get_num_threads() if is_shared else 1
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.enable_mem_pattern = False  # it keeps a plan for each shape of input
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
    return session, [(node.name, int(node.name[1:])) for node in session.get_inputs()]
