"""The type networks: markers around the spans, a second reading, and a score for each slot."""

from collections import Counter
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..phrases import split_words
from ..schema import Domain, name_words
from .batch import Batch, Encoding
from .bilstm_crf import TypedCRF
from .embed import Embed
from .lines import WINDOW
from .lstm import BiLSTM
from .network import Network
from .rows import IMPOSSIBLE, Runs, gather, make_layout, make_runs, positions, sum_runs
from .schema_crf import SchemaCRF

OPEN, CLOSE = range(2)


def insert_markers(batch: Batch) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Lay out the lines with their markers, as rows of the table [OPEN, CLOSE, words...].

    Also gives the new length of each line, and the new position of each word.
    """
    lines, starts, ends, _ = batch.spans.T
    n_words = batch.lengths.sum()
    rows = np.empty((n_words, 3), dtype=np.int64)
    rows[:] = OPEN, 0, CLOSE
    rows[:, 1] = np.arange(2, n_words + 2)
    counts = np.ones_like(rows)
    counts[:, 0] = np.bincount(starts, minlength=n_words)
    counts[:, 2] = np.bincount(ends - 1, minlength=n_words)
    marked = rows.repeat(counts.ravel())
    lengths = batch.lengths + 2 * np.bincount(lines, minlength=len(batch.lines))
    return marked, lengths, np.flatnonzero(marked > CLOSE)


class MarkedSpanEncoder(nn.Module):
    def __init__(self, width: int, hidden: int, depth: int) -> None:
        super().__init__()
        self.markers = nn.Embedding(2, width)
        self.context = BiLSTM(width, hidden, depth)
        self.span = BiLSTM(2 * hidden, hidden)

    def reset_parameters(self) -> None:
        nn.init.normal_(self.markers.weight, std=0.4)

    @staticmethod
    def inputs(batch: Batch) -> tuple:
        marked, lengths, moved = insert_markers(batch)
        words, sizes = batch.span_words
        return marked, make_layout(lengths), moved[words], make_layout(sizes), make_runs(sizes)

    def forward(self, words: Tensor, inputs: tuple) -> Tensor:
        """(words, width) -> (spans, 2 * hidden)"""
        marked, line_layout, inner, span_layout, runs = inputs
        states = self.context(gather(torch.cat([self.markers.weight, words]), marked), line_layout)
        return sum_runs(self.span(gather(states, inner), span_layout), runs)


def _compare(spans: Tensor, slots: Tensor, lines: Tensor) -> Tensor:
    """Dot products of each span with the slots of its line: (spans, slots)."""
    if slots.dim() == 2:
        return spans @ slots.T
    return (slots.index_select(0, lines) * spans[:, None]).sum(2)


class TypeNetwork(Network):
    """`forward` gives (spans, slots) logits. A batch must hold a span."""

    reads: tuple[type, ...] = ()  # the entity networks whose encoding it needs one of

    def score(self, batch: Batch) -> Tensor:
        raise NotImplementedError

    def forward(self, batch: Batch) -> Tensor:
        logits = self.score(batch).float()
        if len(batch.domains) == 1:
            return logits
        return logits.masked_fill(batch.tensor(batch.padding[batch.spans[:, 0]]), IMPOSSIBLE)

    def loss(self, batch: Batch) -> Tensor:
        slots = batch.tensor(batch.spans[:, 3].copy())
        return nn.functional.cross_entropy(self(batch), slots, reduction="sum")


class MarkerTyper(TypeNetwork):
    """The paper's type model, with an embedding of its own.

    It compares by cosine, as a plain dot product never favours a slot that training did not see.
    For the same reason it also compares the span's own words with the description's.
    """

    SHARPNESS = 10.0

    def __init__(self, embed: Embed, hidden: int, depth: int) -> None:
        super().__init__()
        self.embed = embed
        self.max_lstm_input = embed.max_value
        self.spans = MarkedSpanEncoder(embed.width, hidden, depth)
        same_width = 2 * hidden == embed.width
        self.output = nn.Identity() if same_width else nn.Linear(2 * hidden, embed.width)

    def _unit_vectors(self, rows: Tensor, plain_rows: Tensor) -> Tensor:
        pretrained = plain_rows[:, : self.embed.vector_width]
        parts = [rows, pretrained] if self.embed.vector_width else [rows]
        return torch.cat([nn.functional.normalize(part.float()) for part in parts], dim=1)

    def score(self, batch: Batch) -> Tensor:
        def encode(domain: Domain) -> Tensor:
            sums = self.embed_texts(descriptions(domain), batch.vectors)
            return self._unit_vectors(sums, sums) * self.SHARPNESS

        tables = [self.cached(d, partial(encode, d)) for d in batch.domains]
        words, sizes = batch.span_words
        return self.run(
            "name",
            self.embed_words(batch.sentences, batch.vectors),
            self.spans.inputs(batch),
            make_runs(sizes, words),
            batch.own_slots(tables[0] if len(tables) == 1 else torch.cat(tables)),
            batch.spans[:, 0].copy(),
        )

    def name(self, words: Tensor, spans: tuple, runs: Runs, slots: Tensor, lines: Tensor) -> Tensor:
        read = self.output(self.spans(words, spans))
        return _compare(self._unit_vectors(read, sum_runs(words, runs)), slots, lines)


def descriptions(domain: Domain) -> list[list[str]]:
    """Each slot's description or name, with more where a sum could not tell two apart."""
    texts = [split_words(slot.description) or name_words(slot.name) for slot in domain.slots]
    counts = Counter(tuple(sorted(text)) for text in texts)
    return [
        ([slot.name, *text] if counts[tuple(sorted(text))] > 1 else text)[:WINDOW]
        for slot, text in zip(domain.slots, texts, strict=True)
    ]


class TagTyper(TypeNetwork):
    """Names a span after the entity network's own typed tags. It has no weights."""

    reads: tuple[type, ...] = (TypedCRF, SchemaCRF)

    def exercise(self, batch: Batch) -> None:
        emissions = torch.zeros(batch.lengths.sum(), 1 + 2 * batch.n_slots)
        batch.encoding = Encoding(emissions, None, None)
        self(batch)

    def score(self, batch: Batch) -> Tensor:
        return self.run("evidence", *tag_paths(batch.encoding.emissions, batch))

    def evidence(self, tags: Tensor, paths: Runs) -> Tensor:
        return sum_runs(tags, paths)


def tag_paths(emissions: Any, batch: Batch) -> tuple[Any, tuple]:
    """Each slot's path through a span: a B, and then an I for every other word."""
    words, sizes = batch.span_words
    paths = make_runs(sizes, 2 * words + (positions(sizes) > 0))
    return emissions[:, 1:].reshape(-1, batch.n_slots), paths


class SharedTyper(TypeNetwork):
    """Reads the words and slots as a `SchemaCRF` encoded them, and corrects its opinion.

    No gradient flows back, so each component is stepped, frozen and saved on its own.
    """

    reads = (SchemaCRF,)

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.words = nn.Linear(width, 2 * hidden)
        self.slots = nn.Linear(2 * hidden, width)
        self.spans = MarkedSpanEncoder(2 * hidden, hidden, depth=1)
        self.output = nn.Linear(2 * hidden, 2 * hidden)
        self.trust = nn.Linear(2 * hidden, 1)

    def reset_parameters(self) -> None:
        for parameter in (*self.output.parameters(), self.slots.bias, *self.trust.parameters()):
            nn.init.zeros_(parameter)

    def exercise(self, batch: Batch) -> None:
        n_words, width = batch.lengths.sum(), self.words.in_features
        shapes = (n_words, 1 + 2 * batch.n_slots), (n_words, width), (batch.n_slots, width)
        batch.encoding = Encoding(*map(torch.zeros, shapes))
        self(batch)

    def score(self, batch: Batch) -> Tensor:
        emissions, states, slots = batch.encoding
        tags, paths = tag_paths(emissions, batch)
        spans, lines = self.spans.inputs(batch), batch.spans[:, 0].copy()
        return self.run("name", states, spans, tags, paths, batch.own_slots(slots), lines)

    def name(
        self, words: Tensor, spans: tuple, tags: Tensor, paths: Runs, slots: Tensor, lines: Tensor
    ) -> Tensor:
        read = self.spans(self.words(words), spans).tanh()
        query = self.slots(self.output(read)) * self.slots.out_features**-0.5
        evidence = sum_runs(tags, paths)
        evidence = evidence - evidence.amax(1, keepdim=True)
        return _compare(query, slots, lines) + 2 * self.trust(read).sigmoid() * evidence
