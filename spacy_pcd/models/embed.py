"""Word vectors from pretrained tables, hashed features and characters."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from spacy.lang.lex_attrs import word_shape
from spacy.strings import hash_string
from thinc.api import xp2torch
from torch import Tensor, nn

WORD_BYTES = 16
VECTOR_LENGTH = 6.0
WORD_DROPOUT = 0.15


class Embed(nn.Module):
    """Gives a vector for each word: the layer under every network."""

    width: int

    def forward(self, sentences: Sequence[Sequence[str]], vectors: Any) -> Tensor:
        """Embed the words of all sentences, end to end: (words, width)."""
        raise NotImplementedError


class WordCharEmbed(Embed):
    def __init__(self, vector_width: int, word_width: int, char_width: int, rows: int) -> None:
        super().__init__()
        self.width = vector_width + word_width + char_width
        self.vector_width = vector_width
        self.words = HashedWords(rows, word_width) if word_width else None
        self.chars = CharCNN(char_width) if char_width else None
        self.register_buffer("anchor", torch.empty(0), persistent=False)  # knows the device

    def forward(self, sentences: Sequence[Sequence[str]], vectors: Any) -> Tensor:
        ids: dict[str, int] = {}
        positions = [ids.setdefault(word, len(ids)) for words in sentences for word in words]
        distinct = list(ids)
        parts = [self._pretrained(distinct, vectors)] if self.vector_width else []
        parts += [layer(distinct) for layer in (self.words, self.chars) if layer is not None]
        table = torch.cat(parts, dim=1)
        return table.index_select(0, torch.tensor(positions, device=table.device))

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
        # Tables differ tenfold in scale; this suits the LSTMs' initial weights.
        return nn.functional.normalize(table.to(self.get_buffer("anchor"))) * VECTOR_LENGTH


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

    def forward(self, words: list[str]) -> Tensor:
        keys = torch.tensor([_hashed_features(word) for word in words], device=self.table.device)
        features = nn.functional.embedding(keys % len(self.table), self.table)
        if self.training:
            # Hiding a word's identity teaches the model what to do with words it never saw.
            seen = torch.rand(len(words), 1, 1, device=keys.device) > WORD_DROPOUT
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

    def forward(self, words: list[str]) -> Tensor:
        data = np.frombuffer(b"".join(map(_padded_bytes, words)), dtype=np.uint8)
        ids = torch.tensor(data, dtype=torch.long, device=self.table.weight.device)
        trigrams = self.table(ids.view(len(words), -1).unfold(1, 3, 1)).flatten(2)
        return torch.tanh(self.filters(trigrams).max(dim=1).values - 1)


def _padded_bytes(word: str) -> bytes:
    data = word.encode()
    if len(data) > WORD_BYTES:
        data = data[: WORD_BYTES // 2] + data[-WORD_BYTES // 2 :]
    return (b"\2" + data + b"\3").ljust(WORD_BYTES + 2, b"\0")
