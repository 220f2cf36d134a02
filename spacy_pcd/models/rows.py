"""Sequences of different lengths, kept end to end as the rows of one matrix.

Indices are worked out in numpy and passed in, so that what is left exports to ONNX.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

IMPOSSIBLE = -1e4  # as a score; -inf gives NaN gradients

Lengths = Sequence[int] | np.ndarray
# Forwards and backwards: the row in each cell (2, steps, sequences), and each row's cell (2, rows).
Layout = tuple[Tensor, Tensor]
# For each run of rows: its rows (runs, steps), and their weights (runs, steps, 1).
Runs = tuple[Tensor, Tensor]


def to_tensors(value: Any, device: torch.device) -> Any:
    """Convert the arrays in nested tuples. Not waiting for the copies keeps a GPU busy."""
    if isinstance(value, tuple):
        return tuple(to_tensors(item, device) for item in value)
    return torch.as_tensor(value).to(device, non_blocking=True)


def text_tensor(text: str) -> Tensor:
    """Text in a form that can be stored among weights."""
    return torch.tensor(np.frombuffer(text.encode(), dtype=np.uint8))


def tensor_text(tensor: Tensor) -> str:
    return tensor.cpu().numpy().tobytes().decode()


def positions(lengths: Lengths) -> np.ndarray:
    """Each row's place in its own sequence."""
    ends = np.cumsum(lengths)
    return np.arange(ends[-1]) - np.repeat(ends - lengths, lengths)


def make_layout(lengths: Lengths) -> tuple[np.ndarray, np.ndarray]:
    lengths = np.asarray(lengths)
    last = lengths.cumsum() - 1
    first = last - lengths + 1
    steps = np.arange(lengths.max())[:, None]
    grid = np.array([np.minimum(first + steps, last), np.maximum(last - steps, first)])
    owners = np.arange(len(lengths)).repeat(lengths)
    rows = np.arange(len(owners))
    return grid, np.array([rows - first[owners], last[owners] - rows]) * len(lengths) + owners


def make_runs(
    sizes: Lengths, rows: np.ndarray | None = None, mean: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Cut `rows`, or else all rows, into runs of these sizes."""
    sizes = np.asarray(sizes)[:, None]
    steps = np.arange(sizes.max())
    members = sizes.cumsum(0) - sizes + np.minimum(steps, sizes - 1)
    weights = (steps < sizes) / (sizes if mean else 1)
    return members if rows is None else rows[members], weights[..., None].astype(np.float32)


def gather(rows: Tensor, indices: Tensor) -> Tensor:
    """Like `rows[indices]`, with a much faster backward pass."""
    return torch.nn.functional.embedding(indices, rows)


def sum_runs(rows: Tensor, runs: Runs) -> Tensor:
    members, weights = runs
    return (gather(rows, members) * weights).sum(1)


def times_own(rows: Tensor, matrices: Tensor, layout: Layout) -> Tensor:
    """Multiply each sequence's rows by its own matrix, or all of them by a single one."""
    if matrices.dim() == 2:
        return rows @ matrices
    grid, cells = layout
    return gather((gather(rows, grid[0].T) @ matrices).transpose(0, 1).flatten(0, 1), cells[0])
