"""A pretrained BERT-style encoder as the embedding.

It is written out here because importing `transformers` takes seconds, and because skipping the
padding in the linear layers makes short texts much faster.
"""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from .embed import Embed
from .pieces import N_SHAPES, SPECIAL, WordPieces
from .rows import (
    IMPOSSIBLE,
    Runs,
    gather,
    make_runs,
    positions,
    sum_runs,
    tensor_text,
    text_tensor,
    to_tensors,
)
from .speed import Dropout

ROW_MULTIPLE, COLUMN_MULTIPLE = 32, 16  # oneDNN compiles and keeps a kernel for each shape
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
    ".gamma": ".weight",  # as the first BERT models name their norms' parameters
    ".beta": ".bias",
}


# Sentences side by side in rows of equal length, for attention with little padding: the piece
# in each cell (rows, columns), each piece's cell, and the sentence that each cell belongs to.
Packing = tuple[Tensor, Tensor, Tensor]


def pack(lengths: Sequence[int], n_pieces: int, columns: int) -> tuple[np.ndarray, ...]:
    starts, cell = [], 0
    for length in lengths:
        if cell % columns + length > columns:
            cell += -cell % columns
        starts.append(cell)
        cell += length
    used = np.repeat(starts, lengths) + positions(lengths)
    grid, owners = np.zeros((2, cell + -cell % columns), dtype=np.int64)
    grid[used] = np.arange(len(used))
    owners[used] = np.arange(1, len(lengths) + 1).repeat(lengths)
    return grid.reshape(-1, columns), _filled(used, n_pieces), owners.reshape(-1, columns)


def _filled(values: Any, size: int) -> np.ndarray:
    filled = np.zeros(size, dtype=np.int64)
    filled[: len(values)] = values
    return filled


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

    def forward(self, x: Tensor, grid: Tensor, cells: Tensor, bias: Tensor) -> Tensor:
        """(pieces, width) -> (pieces, width)"""
        width = self.mix.in_features
        query, key, value = (
            gather(layer(x), grid)
            .view(-1, grid.shape[1], self.heads, width // self.heads)
            .transpose(1, 2)
            for layer in (self.query, self.key, self.value)
        )
        # torch's fused attention is many times slower than this on short bfloat16 sequences.
        weights = (query @ key.transpose(2, 3) * (width / self.heads) ** -0.5 + bias).softmax(-1)
        seen = gather((weights @ value).transpose(1, 2).reshape(-1, width), cells)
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
        return text_tensor(self.splitter.json)

    def set_extra_state(self, state: Tensor) -> None:
        self.splitter = WordPieces(tensor_text(state))

    def inputs(self, sentences: Sequence[Sequence[str]], vectors: Any) -> tuple:
        pieces = self.splitter.split(sentences)
        size, columns = len(pieces.ids), max(pieces.lengths)
        if self.training:
            size, columns = size + -size % ROW_MULTIPLE, columns + -columns % COLUMN_MULTIPLE
        ids, places, shapes = (
            _filled(rows, size) for rows in (pieces.ids, positions(pieces.lengths), pieces.shapes)
        )
        # Looked up here, so that an exported graph need not hold a second copy of the table.
        rows = gather(self.pieces, to_tensors(ids, self.pieces.device))
        words = make_runs(pieces.word_sizes, np.flatnonzero(shapes != SPECIAL), mean=True)
        return rows, places, shapes, pack(pieces.lengths, size, columns), words

    def forward(
        self, pieces: Tensor, places: Tensor, shapes: Tensor, packing: Packing, words: Runs
    ) -> Tensor:
        grid, cells, owners = packing
        bias = (owners[:, None, :, None] != owners[:, None, None]).float() * IMPOSSIBLE
        x = pieces + gather(self.positions, places) + gather(self.shapes, shapes)
        x = self.dropout(self.norm(x))
        for layer in self.layers:
            x = layer(x, grid, cells, bias)
        return sum_runs(x, words)
