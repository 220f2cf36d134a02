"""What the networks read: lines of words, cut into windows and batched by length."""

from collections.abc import Iterator, Sequence, Sized
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..schema import Domain

WINDOW = 48
MARGIN = 8
WORDS_PER_BATCH = 1024
NO_SLOT = -1
IMPOSSIBLE = -1e4  # as a score; -inf gives NaN gradients


class WordSpan(NamedTuple):
    start: int
    end: int
    slot: int = NO_SLOT


class Encoding(NamedTuple):
    """What the entity network made of a line."""

    emissions: Tensor  # (words, tags)
    states: Tensor  # (words, width)
    slots: Tensor  # (slots, width)

    def cut(self, start: int, end: int) -> "Encoding":
        return Encoding(self.emissions[start:end], self.states[start:end], self.slots)

    @staticmethod
    def join(parts: Sequence["Encoding"]) -> "Encoding":
        if len(parts) == 1:
            return parts[0]
        emissions, states, slots = zip(*parts, strict=True)
        return Encoding(torch.cat(emissions), torch.cat(states), slots[0])


@dataclass
class Line:
    words: list[str]
    domain: Domain
    spans: list[WordSpan] = field(default_factory=list)
    unknown: list[int] = field(default_factory=list)  # words that nobody labelled
    encoding: Encoding | None = None


@dataclass
class Window(Line):
    """Part of a line. Its words from `first` to `last` count; the others are context."""

    source: int = 0
    offset: int = 0
    first: int = 0
    last: int = 0
    span_ids: list[int] = field(default_factory=list)  # where `spans` stand in the line's


def cut_windows(lines: Sequence[Line]) -> list[Window]:
    """Cut long lines into overlapping windows. A short line is one, and an empty line none."""
    return [window for i, line in enumerate(lines) for window in _windows_of(line, i)]


def _windows_of(line: Line, source: int) -> Iterator[Window]:
    n_words = len(line.words)
    spans_at: dict[int, list[int]] = {}
    for i, span in enumerate(line.spans):
        for word in range(span.start, span.end):
            spans_at.setdefault(word, []).append(i)
    unknown = set(line.unknown)
    first = 0
    while first < n_words:
        start = max(0, first - MARGIN)
        end = min(n_words, start + WINDOW)
        last = end if end == n_words else end - MARGIN
        span_ids = sorted({i for word in range(start, end) for i in spans_at.get(word, ())})
        yield Window(
            words=line.words[start:end],
            domain=line.domain,
            spans=[
                WordSpan(max(s.start, start) - start, min(s.end, end) - start, s.slot)
                for s in (line.spans[i] for i in span_ids)
            ],
            unknown=[word - start for word in range(start, end) if word in unknown],
            encoding=line.encoding and line.encoding.cut(start, end),
            source=source,
            offset=start,
            first=first - start,
            last=last - start,
            span_ids=span_ids,
        )
        first = last


def batch_by_length(windows: Sequence[Window], size: int = WORDS_PER_BATCH) -> list[list[Window]]:
    """Group windows of similar length, with at most `size` words a batch, padding included."""
    batches: list[list[Window]] = []
    for window in sorted(windows, key=lambda window: len(window.words)):
        if not batches or (len(batches[-1]) + 1) * len(window.words) > size:
            batches.append([])
        batches[-1].append(window)
    return batches


def batch_for_prediction(windows: Sequence[Window]) -> list[list[Window]]:
    """Batch for prediction, where a batch's table of slots is its one domain's."""
    by_domain: dict[Domain, list[Window]] = {}
    for window in windows:
        by_domain.setdefault(window.domain, []).append(window)
    return [batch for group in by_domain.values() for batch in batch_by_length(group)]


class Batch:
    """Lines with words. Each sees the slots of its own domain, padded to one number."""

    def __init__(self, lines: Sequence[Line], device: torch.device, vectors: Any = None) -> None:
        self.lines = lines
        self.device = device
        self.vectors = vectors
        self.sentences = [line.words for line in lines]
        self.domains = list(dict.fromkeys(line.domain for line in lines))
        self.lengths = self.tensor([len(words) for words in self.sentences])
        self.mask = self.tensor(_mask(self.sentences)).bool()  # (lines, words)
        slots = [line.domain.slots for line in lines]
        self.slot_mask = self.tensor(_mask(slots)).bool()  # (lines, slots)
        self.n_slots = self.slot_mask.shape[1]
        self.span_lines = self.tensor([i for i, line in enumerate(lines) for _ in line.spans])

    def tensor(self, integers: Any) -> Tensor:
        return long_tensor(integers, self.device)

    def own_slots(self, table: Tensor) -> Tensor:
        """(slots of all domains, width) -> (lines, slots, width), or as it is for one domain."""
        if len(self.domains) == 1:
            return table
        sizes = (len(domain.slots) for domain in self.domains)
        first = dict(zip(self.domains, accumulate(sizes, initial=0), strict=False))
        rows = np.add.outer([first[line.domain] for line in self.lines], range(self.n_slots))
        own = table.index_select(0, self.tensor(rows.clip(max=len(table) - 1).flatten()))
        return own.view(*rows.shape, -1)

    @cached_property
    def encoding(self) -> Encoding:
        """The lines' encodings end to end, with the slots of all domains."""
        found = [line.encoding for line in self.lines if line.encoding]
        slots = {line.domain: e.slots for line, e in zip(self.lines, found, strict=True)}
        return Encoding(
            torch.cat([_widen(e.emissions, self.n_slots) for e in found]),
            torch.cat([e.states for e in found]),
            torch.cat(list(slots.values())),
        )


def _widen(emissions: Tensor, n_slots: int) -> Tensor:
    if not (missing := n_slots - emissions.shape[1] // 2):
        return emissions
    filler = emissions.new_full((len(emissions), missing), IMPOSSIBLE)
    begin, inside = emissions[:, 1:].chunk(2, dim=1)
    return torch.cat([emissions[:, :1], begin, filler, inside, filler], dim=1)


def long_tensor(integers: Any, device: torch.device) -> Tensor:
    """Indices are worked out in numpy and sent without waiting, which keeps a GPU busy."""
    return torch.from_numpy(np.asarray(integers, dtype=np.int64)).to(device, non_blocking=True)


def _mask(sequences: Sequence[Sized]) -> np.ndarray:
    lengths = np.array([len(sequence) for sequence in sequences])
    return np.arange(lengths.max()) < lengths[:, None]


def pad(rows: Tensor, sequences: Sequence[Sized]) -> Tensor:
    """(rows of all sequences, width) -> (sequences, steps, width)"""
    mask = _mask(sequences)
    cells = long_tensor(np.flatnonzero(mask), rows.device)
    return rows.new_zeros(mask.size, rows.shape[1]).index_copy(0, cells, rows).view(*mask.shape, -1)


def unpad(padded: Tensor, sequences: Sequence[Sized]) -> Tensor:
    cells = long_tensor(np.flatnonzero(_mask(sequences)), padded.device)
    return padded.flatten(0, 1).index_select(0, cells)


def sum_rows(rows: Tensor, sizes: Sequence[int]) -> Tensor:
    """Sum (rows, width) in runs of these sizes: (runs, width)."""
    runs = long_tensor(np.repeat(np.arange(len(sizes)), sizes), rows.device)
    return rows.new_zeros(len(sizes), rows.shape[1]).index_add(0, runs, rows)
