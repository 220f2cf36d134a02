"""What the networks read: lines of words, cut into windows and batched by length."""

from collections.abc import Iterator, Sequence, Sized
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..schema import Domain

WINDOW = 48
MARGIN = 8
WORDS_PER_BATCH = 1024
NO_SLOT = -1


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
    """Lines with words, and one table of the slots of all their domains."""

    def __init__(self, lines: Sequence[Line], device: torch.device, vectors: Any = None) -> None:
        self.lines = lines
        self.device = device
        self.vectors = vectors
        self.sentences = [line.words for line in lines]
        self.lengths = self.tensor([len(line.words) for line in lines])
        self.mask = length_mask(self.lengths)  # (lines, words)
        first_slot: dict[Domain, int] = {}
        self.n_slots = 0
        for domain in dict.fromkeys(line.domain for line in lines):
            first_slot[domain] = self.n_slots
            self.n_slots += len(domain.slots)
        self.domains = list(first_slot)
        self.first_slots = [first_slot[line.domain] for line in lines]
        columns = torch.arange(self.n_slots, device=device) - self.tensor(self.first_slots)[:, None]
        counts = self.tensor([len(line.domain.slots) for line in lines])
        self.slot_mask = (columns >= 0) & (columns < counts[:, None])  # (lines, slots)

    def tensor(self, integers: Any) -> Tensor:
        return torch.as_tensor(integers, dtype=torch.long, device=self.device)


def length_mask(lengths: Tensor) -> Tensor:
    return torch.arange(int(lengths.max()), device=lengths.device) < lengths[:, None]


def pad(rows: Tensor, mask: Tensor) -> Tensor:
    """Spread (rows, width) over the true cells of a (sequences, steps) mask."""
    padded = rows.new_zeros(mask.numel(), rows.shape[1])
    return padded.index_copy(0, mask.flatten().nonzero()[:, 0], rows).view(*mask.shape, -1)


def sum_rows(rows: Tensor, groups: Sequence[Sized]) -> Tensor:
    """Sum (rows, width) in runs as long as each group: (groups, width)."""
    lengths = torch.tensor([len(group) for group in groups], device=rows.device)
    sums = rows.new_zeros(len(groups), rows.shape[1])
    return sums.index_add(0, torch.repeat_interleave(lengths), rows)
