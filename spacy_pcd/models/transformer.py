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
from .lines import length_mask
from .pieces import N_SHAPES, WordPieces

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


class TransformerLayer(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value, self.mix = (nn.Linear(width, width) for _ in range(4))
        self.attention_norm = nn.LayerNorm(width, eps=1e-12)
        self.expand = nn.Linear(width, 4 * width)
        self.shrink = nn.Linear(4 * width, width)
        self.output_norm = nn.LayerNorm(width, eps=1e-12)
        self.dropout = nn.Dropout(0.0)

    def forward(self, x: Tensor, grid: Tensor, cells: Tensor, mask: Tensor) -> Tensor:
        """(pieces, width) -> the same. `grid` pads the pieces, and `cells` undoes that."""
        query, key, value = (
            layer(x).index_select(0, grid).view(*mask.shape, self.heads, -1).transpose(1, 2)
            for layer in (self.query, self.key, self.value)
        )
        seen = functional.scaled_dot_product_attention(query, key, value, mask[:, None, None])
        seen = seen.transpose(1, 2).reshape(mask.numel(), -1).index_select(0, cells)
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
        self.dropout = nn.Dropout(0.0)
        self.layers = nn.ModuleList(TransformerLayer(width, heads) for _ in range(depth))
        self.splitter = WordPieces("")

    def load_checkpoint(self, weights: dict[str, Tensor], tokenizer_json: str) -> None:
        """Take the weights of a Hugging Face BERT model of this size."""
        names = re.compile("|".join(map(re.escape, _CHECKPOINT_NAMES)))
        renamed = {
            names.sub(lambda match: _CHECKPOINT_NAMES[match[0]], name.removeprefix("bert.")): value
            for name, value in weights.items()
        }
        renamed["shapes"] = renamed["embeddings.token_type_embeddings.weight"][0].repeat(N_SHAPES, 1)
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
        ids, shapes, lengths, word_sizes, in_word = (
            torch.tensor(values, device=self.pieces.device)
            for values in self.splitter.split(sentences)
        )
        mask = length_mask(lengths)
        filler = (0, -len(ids) % ROW_MULTIPLE)
        cells = functional.pad(mask.flatten().nonzero()[:, 0], filler)
        grid = mask.flatten().cumsum(0) - 1
        x = self.pieces[functional.pad(ids, filler)] + self.positions[cells % mask.shape[1]]
        x = self.dropout(self.norm(x + self.shapes.index_select(0, functional.pad(shapes, filler))))
        with torch.autocast(x.device.type, torch.bfloat16, self.training and _has_bfloat16(x)):
            for layer in self.layers:
                x = layer(x, grid, cells, mask)
        sums = x.new_zeros(len(word_sizes), self.width).index_add(
            0, torch.repeat_interleave(word_sizes), x.index_select(0, in_word)
        )
        return sums / word_sizes[:, None]


def _has_bfloat16(x: Tensor) -> bool:
    """Whether bfloat16 is native: emulated, it is slower than float32."""
    if x.is_cuda:
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
