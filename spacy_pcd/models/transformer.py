"""A pretrained BERT-style encoder as the embedding.

It is written out here because importing `transformers` takes seconds, and because skipping the
padding in the linear layers makes short texts much faster.
"""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from .embed import Embed
from .lines import IMPOSSIBLE, long_tensor, sum_rows
from .pieces import N_SHAPES, WordPieces
from .speed import Dropout

ROW_MULTIPLE = 32  # oneDNN compiles and keeps a kernel for each shape of matrix
_CHECKPOINT_NAMES = {
    "embeddings.word_embeddings.weight": "pieces",
    "embeddings.position_embeddings.weight": "positions",
    "embeddings.LayerNorm": "norm",
    "encoder.layer": "layers",
    "attention.self.": "",
    "attention.output.dense": "mix",
    "attention.output.LayerNorm": "attention_norm",
    "intermediate.dense": "expand",
    "output.dense": "shrink",
    "output.LayerNorm": "output_norm",
}


class Packing(NamedTuple):
    """Sentences side by side in rows of equal length, for attention with little padding."""

    grid: Tensor  # (rows, columns): the piece in each cell
    cells: Tensor  # (pieces,): the cell of each piece
    bias: Tensor  # (rows, 1, columns, columns): keeps the sentences of a row apart


def pack(lengths: Sequence[int], n_pieces: int, device: torch.device) -> Packing:
    columns = max(lengths) + -max(lengths) % 16
    starts, cell = [], 0
    for length in lengths:
        if cell % columns + length > columns:
            cell += -cell % columns
        starts.append(cell)
        cell += length
    used = np.repeat(starts, lengths) + _positions(lengths)
    grid, owners = np.zeros((2, cell + -cell % columns), dtype=np.int64)
    grid[used] = range(len(used))
    owners[used] = np.repeat(range(1, len(lengths) + 1), lengths)
    rows = long_tensor(owners, device).view(-1, 1, columns)
    return Packing(
        long_tensor(grid, device).view(-1, columns),
        long_tensor(np.pad(used, (0, n_pieces - len(used))), device),
        (rows[..., None] != rows[:, None]) * IMPOSSIBLE,
    )


def _positions(lengths: Sequence[int]) -> np.ndarray:
    return np.arange(sum(lengths)) - np.repeat(np.cumsum(lengths) - lengths, lengths)


class TransformerLayer(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value, self.mix = (nn.Linear(width, width) for _ in range(4))
        self.attention_norm = nn.LayerNorm(width, eps=1e-12)
        self.expand = nn.Linear(width, 4 * width)
        self.shrink = nn.Linear(4 * width, width)
        self.output_norm = nn.LayerNorm(width, eps=1e-12)
        self.dropout = Dropout()

    def forward(self, x: Tensor, packing: Packing) -> Tensor:
        """(pieces, width) -> (pieces, width)"""
        grid, cells, bias = packing
        query, key, value = (
            layer(x)
            .index_select(0, grid.flatten())
            .view(*grid.shape, self.heads, -1)
            .transpose(1, 2)
            for layer in (self.query, self.key, self.value)
        )
        # torch's fused attention is many times slower than this on short bfloat16 sequences.
        weights = (query @ key.transpose(2, 3) * query.shape[-1] ** -0.5 + bias).softmax(-1)
        seen = (weights @ value).transpose(1, 2).reshape(grid.numel(), -1).index_select(0, cells)
        x = self.attention_norm(x + self.dropout(self.mix(seen)))
        return self.output_norm(x + self.dropout(self.shrink(functional.gelu(self.expand(x)))))


class Transformer(Embed):
    def __init__(self, width: int, depth: int, heads: int, rows: int) -> None:
        super().__init__()
        self.width = width
        # Frozen, so that words which training never shows stay comparable with those it does.
        self.pieces = nn.Parameter(torch.zeros(rows, width), requires_grad=False)
        self.positions = nn.Parameter(torch.zeros(512, width), requires_grad=False)
        self.shapes = nn.Parameter(torch.zeros(N_SHAPES, width))
        self.norm = nn.LayerNorm(width, eps=1e-12)
        self.dropout = Dropout()
        self.layers = nn.ModuleList(TransformerLayer(width, heads) for _ in range(depth))
        self.splitter = WordPieces("")

    def load_checkpoint(self, weights: dict[str, Tensor], tokenizer_json: str) -> None:
        """Take the weights of a Hugging Face BERT model of this size."""
        names = re.compile("|".join(map(re.escape, _CHECKPOINT_NAMES)))
        renamed = {
            names.sub(lambda match: _CHECKPOINT_NAMES[match[0]], name.removeprefix("bert.")): value
            for name, value in weights.items()
        }
        renamed["shapes"] = renamed["embeddings.token_type_embeddings.weight"][0].repeat(
            N_SHAPES, 1
        )
        with torch.no_grad():
            for name, parameter in self.named_parameters():
                if name not in renamed or renamed[name].shape != parameter.shape:
                    raise ValueError(
                        f"The encoder has no {name} of shape {tuple(parameter.shape)}. Set the "
                        "embedding's width, depth, heads and rows to those of a BERT model."
                    )
                parameter.copy_(renamed[name])
        self.splitter = WordPieces(tokenizer_json)

    def get_extra_state(self) -> Tensor:
        return torch.tensor(np.frombuffer(self.splitter.json.encode(), dtype=np.uint8))

    def set_extra_state(self, state: Tensor) -> None:
        self.splitter = WordPieces(state.cpu().numpy().tobytes().decode())

    def forward(self, sentences: Sequence[Sequence[str]], vectors: Any) -> Tensor:
        pieces = self.splitter.split(sentences)
        device = self.pieces.device
        filler = (0, -len(pieces.ids) % ROW_MULTIPLE)
        x = sum(
            table.index_select(0, long_tensor(np.pad(rows, filler), device))
            for table, rows in (
                (self.pieces, pieces.ids),
                (self.positions, _positions(pieces.lengths)),
                (self.shapes, pieces.shapes),
            )
        )
        x = self.dropout(self.norm(x))
        packing = pack(pieces.lengths, len(x), device)
        for layer in self.layers:
            x = layer(x, packing)
        sums = sum_rows(x.index_select(0, long_tensor(pieces.in_word, device)), pieces.word_sizes)
        return sums / long_tensor(pieces.word_sizes, device)[:, None]
