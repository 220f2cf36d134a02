"""Word vectors from pretrained tables, hashed features and characters."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from spacy.lang.lex_attrs import word_shape
from spacy.strings import hash_string  # type: ignore[attr-defined]
from thinc.api import xp2torch
from torch import Tensor, nn

from .rows import gather

WORD_BYTES = 16
VECTOR_LENGTH = 6.0
WORD_DROPOUT = 0.15


class Embed(nn.Module):
    """The layer under every network. `forward(*inputs(...))` gives (words, width)."""

    width: int
    vector_width = 0  # this many leading columns are pretrained word vectors
    max_value: float | None = None  # a size that its values seldom pass, if there is one

    def inputs(self, sentences: Sequence[Sequence[str]], vectors: Any) -> tuple:
        """Turn the words of all sentences into the arrays that `forward` takes."""
        raise NotImplementedError


class WordCharEmbed(Embed):
    max_value = VECTOR_LENGTH

    def __init__(self, vector_width: int, word_width: int, char_width: int, rows: int) -> None:
        super().__init__()
        self.width = vector_width + word_width + char_width
        self.vector_width = vector_width
        self.words = HashedWords(rows, word_width) if word_width else None
        self.chars = CharCNN(char_width) if char_width else None

    def inputs(self, sentences: Sequence[Sequence[str]], vectors: Any) -> tuple:
        ids: dict[str, int] = {}
        rows = [ids.setdefault(word, len(ids)) for words in sentences for word in words]
        distinct = list(ids)
        pretrained = self._pretrained(distinct, vectors) if self.vector_width else np.zeros(0)
        learned = (layer.inputs(distinct) for layer in (self.words, self.chars) if layer)
        return np.array(rows), pretrained, *learned

    def forward(self, rows: Tensor, pretrained: Tensor, *learned: Tensor) -> Tensor:
        layers = [layer for layer in (self.words, self.chars) if layer]
        parts = [layer(x) for layer, x in zip(layers, learned, strict=True)]
        if self.vector_width:
            # Tables differ tenfold in scale; this suits the LSTMs' initial weights.
            parts.insert(0, nn.functional.normalize(pretrained) * VECTOR_LENGTH)
        return gather(torch.cat(parts, dim=1), rows)

    def _pretrained(self, words: list[str], vectors: Any) -> Tensor:
        if vectors.shape[1] != self.vector_width:
            raise ValueError(
                f"The embedding has vector_width = {self.vector_width}, but the pipeline's vectors "
                f"are {vectors.shape[1]} wide. Set --paths.vectors, or change vector_width."
            )
        if vectors.mode == "floret":
            table = xp2torch(vectors.get_batch(words))
        else:
            rows = [vector_row(word, vectors) for word in words]
            table = xp2torch(vectors.data[rows])
            table[torch.tensor(rows) < 0] = 0
        return table.float()


def vector_row(word: str, vectors: Any) -> int:
    """The row of a word's vector, in the nearest casing that has one, or -1."""
    for form in (word, word.lower(), word.title()):
        if (row := vectors.key2row.get(hash_string(form))) is not None:
            return row
    return -1


class HashedWords(nn.Module):
    def __init__(self, rows: int, width: int) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.empty(rows, width))

    def reset_parameters(self) -> None:
        nn.init.normal_(self.table, std=0.05)

    def inputs(self, words: list[str]) -> np.ndarray:
        return np.array([_hashed_features(word) for word in words]) % len(self.table)

    def forward(self, keys: Tensor) -> Tensor:
        features = gather(self.table, keys)
        if self.training:
            # Hiding a word's identity teaches the model what to do with words it never saw.
            seen = torch.rand(len(keys), 1, 1, device=keys.device) > WORD_DROPOUT
            features = torch.cat([features[:, :2] * seen, features[:, 2:]], dim=1)
        return features.sum(1) * 4


@lru_cache(maxsize=2**15)
def _hashed_features(word: str) -> tuple[int, ...]:
    lower = word.lower()
    features = (lower, lower, lower[:3], lower[-3:], word_shape(word))
    return tuple(hash_string(f"{i}{feature}") >> 1 for i, feature in enumerate(features))


class CharCNN(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.table = nn.Embedding(256, 24, padding_idx=0)
        self.filters = nn.Linear(3 * 24, width)

    def inputs(self, words: list[str]) -> np.ndarray:
        data = np.frombuffer(b"".join(map(_padded_bytes, words)), dtype=np.uint8)
        return sliding_window_view(data.reshape(len(words), -1), 3, axis=1).astype(np.int64)

    def forward(self, trigrams: Tensor) -> Tensor:
        return torch.tanh(self.filters(self.table(trigrams).flatten(2)).amax(1) - 1)


def _padded_bytes(word: str) -> bytes:
    data = word.encode()
    if len(data) > WORD_BYTES:
        data = data[: WORD_BYTES // 2] + data[-WORD_BYTES // 2 :]
    return (b"\2" + data + b"\3").ljust(WORD_BYTES + 2, b"\0")
