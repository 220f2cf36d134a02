"""The type networks: markers around the spans, a second reading, and a score for each slot."""

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor, nn

from ..phrases import split_words
from ..schema import Domain, name_words
from .embed import Embed
from .lines import IMPOSSIBLE, WINDOW, Batch, pad, sum_rows, unpad
from .lstm import BiLSTM
from .network import Network

OPEN, CLOSE = range(2)


class MarkedSpanEncoder(nn.Module):
    def __init__(self, width: int, hidden: int, depth: int) -> None:
        super().__init__()
        self.markers = nn.Embedding(2, width)
        self.context = BiLSTM(width, hidden, depth)
        self.span = BiLSTM(2 * hidden, hidden)

    def reset_parameters(self) -> None:
        nn.init.normal_(self.markers.weight, std=0.4)

    def forward(self, words: Tensor, batch: Batch) -> Tensor:
        """(words of all lines, width) -> (spans of all lines, 2 * hidden)"""
        sequences, inner = insert_markers(batch)
        table = torch.cat([self.markers.weight, words])
        states = _read(self.context, table, sequences, batch)
        return sum_rows(_read(self.span, states, inner, batch), [len(words) for words in inner])


def insert_markers(batch: Batch) -> tuple[list[list[int]], list[list[int]]]:
    """Lay out each line with its markers, as rows of the table [OPEN, CLOSE, words...].

    Also gives the positions of each span's words in these sequences laid end to end.
    """
    sequences, inner = [], []
    row, position = 2, 0
    for line in batch.lines:
        opened = Counter(span.start for span in line.spans)
        closed = Counter(span.end - 1 for span in line.spans)
        sequence: list[int] = []
        positions = []
        for i in range(len(line.words)):
            sequence += [OPEN] * opened.get(i, 0)
            positions.append(position + len(sequence))
            sequence += [row + i] + [CLOSE] * closed.get(i, 0)
        sequences.append(sequence)
        inner += [positions[span.start : span.end] for span in line.spans]
        row += len(line.words)
        position += len(sequence)
    return sequences, inner


def _read(lstm: BiLSTM, table: Tensor, sequences: list[list[int]], batch: Batch) -> Tensor:
    """Run an LSTM over sequences of a table's rows, and lay its states end to end."""
    lengths = batch.tensor([len(sequence) for sequence in sequences])
    rows = table.index_select(0, batch.tensor([row for rows in sequences for row in rows]))
    return unpad(lstm(pad(rows, sequences), lengths), sequences)


class TypeNetwork(Network):
    """`forward` gives (spans of all lines, slots) logits. A batch must hold a span."""

    def score(self, batch: Batch) -> Tensor:
        raise NotImplementedError

    def forward(self, batch: Batch) -> Tensor:
        foreign = ~batch.slot_mask[batch.span_lines]
        return self.score(batch).float().masked_fill(foreign, IMPOSSIBLE)

    def loss(self, batch: Batch) -> Tensor:
        slots = [span.slot for line in batch.lines for span in line.spans]
        return nn.functional.cross_entropy(self(batch), batch.tensor(slots), reduction="sum")


def _compare(spans: Tensor, slots: Tensor, batch: Batch) -> Tensor:
    """Dot products of each span with its line's slots: (spans, slots)."""
    lines = [line.spans for line in batch.lines]
    return unpad(pad(spans, lines) @ batch.own_slots(slots).mT, lines)


def _span_rows(batch: Batch) -> list[range]:
    """Where each span's words stand when the lines lie end to end."""
    offsets = accumulate(map(len, batch.sentences), initial=0)
    return [
        range(offset + span.start, offset + span.end)
        for line, offset in zip(batch.lines, offsets, strict=False)
        for span in line.spans
    ]


class MarkerTyper(TypeNetwork):
    """The paper's type model, with an embedding of its own."""

    def __init__(self, embed: Embed, hidden: int, depth: int) -> None:
        super().__init__()
        self.embed = embed
        self.spans = MarkedSpanEncoder(embed.width, hidden, depth)
        same_width = 2 * hidden == embed.width
        self.output = nn.Identity() if same_width else nn.Linear(2 * hidden, embed.width)

    def encode_slots(self, domains: Sequence[Domain], vectors: Any) -> Tensor:
        texts = [words[:WINDOW] for domain in domains for words in _descriptions(domain)]
        return sum_rows(self.embed(texts, vectors), [len(text) for text in texts])

    def score(self, batch: Batch) -> Tensor:
        spans = self.spans(self.embed(batch.sentences, batch.vectors), batch)
        return _compare(self.output(spans), self.slot_vectors(batch), batch)


def _descriptions(domain: Domain) -> list[list[str]]:
    """Each slot's description or name, with more where a sum could not tell two apart."""
    texts = [split_words(slot.description) or name_words(slot.name) for slot in domain.slots]
    counts = Counter(tuple(sorted(text)) for text in texts)
    return [
        [slot.name, *text] if counts[tuple(sorted(text))] > 1 else text
        for slot, text in zip(domain.slots, texts, strict=True)
    ]


class SharedTyper(TypeNetwork):
    """Reads the words and slots as a `SchemaCRF` encoded them, and corrects its opinion.

    No gradient flows back, so each component is stepped, frozen and saved on its own.
    """

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.words = nn.Linear(width, 2 * hidden)
        self.slots = nn.Linear(width, 2 * hidden)
        self.spans = MarkedSpanEncoder(2 * hidden, hidden, depth=1)
        self.output = nn.Linear(2 * hidden, 2 * hidden + 1)

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.output.bias)

    def score(self, batch: Batch) -> Tensor:
        emissions, states, slots = batch.encoding
        keys = self.slots(slots)
        spans = self.spans(self.words(states), batch)
        query, trust = self.output(torch.tanh(spans)).split([keys.shape[1], 1], dim=1)
        # Each slot's path through the span: a B, and then an I for every other word.
        rows = _span_rows(batch)
        steps = batch.tensor([2 * i + (i > words.start) for words in rows for i in words])
        tags = emissions[:, 1:].reshape(-1, batch.n_slots)
        paths = sum_rows(tags.index_select(0, steps), [len(words) for words in rows])
        evidence = paths - paths.amax(1, keepdim=True)
        correction = _compare(query, keys, batch) * keys.shape[1] ** -0.5
        return correction + 2 * torch.sigmoid(trust) * evidence
