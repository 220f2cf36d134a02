"""What the networks read: lines of words, cut into windows and grouped by length."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from ..schema import Domain

WINDOW = 48
MARGIN = 8
WORDS_PER_BATCH = 512
TRAINING_WORDS_PER_BATCH = 2048
NO_SLOT = -1


class WordSpan(NamedTuple):
    start: int
    end: int
    slot: int = NO_SLOT


@dataclass(slots=True)
class Line:
    words: list[str]
    domain: Domain
    spans: list[WordSpan] = field(default_factory=list)
    unknown: Sequence[int] = ()  # words that nobody labelled
    requested: Sequence[int] = ()  # slots that the assistant has just asked for
    spaces: Sequence[bool] = ()  # after each word; if empty, after all
    in_domain: bool | None = None  # whether the text is about its domain, where that is known
    features: np.ndarray | None = None  # (words, taggers): other taggers' predictions, hashed
    states: np.ndarray | None = None  # (words, width), from the entity network's embedding
    emissions: np.ndarray | None = None  # (words, tags), from the entity network


@dataclass(slots=True)
class Window(Line):
    """Part of a line. Its words from `first` to `last` count; the others are context."""

    source: int = 0
    offset: int = 0
    first: int = 0
    last: int = 0
    span_ids: Sequence[int] = ()  # where `spans` stand in the line's


def cut_windows(lines: Sequence[Line]) -> list[Window]:
    """Cut long lines into overlapping windows. A short line is one, and an empty line none."""
    windows: list[Window] = []
    for i, line in enumerate(lines):
        if len(line.words) > WINDOW:
            windows += _windows_of(line, i)
        elif line.words:
            whole: tuple = (*_FIELDS(line), i, 0, 0, len(line.words), range(len(line.spans)))
            windows.append(Window(*whole))
    return windows


_FIELDS: Callable[[Line], tuple] = attrgetter(*(f.name for f in fields(Line)))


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
            requested=line.requested,
            spaces=line.spaces[start:end],
            in_domain=line.in_domain,
            features=None if line.features is None else line.features[start:end],
            states=None if line.states is None else line.states[start:end],
            emissions=None if line.emissions is None else line.emissions[start:end],
            source=source,
            offset=start,
            first=first - start,
            last=last - start,
            span_ids=span_ids,
        )
        first = last


def join_windows(
    batches: Sequence[Sequence[Window]], results: Iterable[np.ndarray]
) -> dict[int, np.ndarray]:
    """From a row for each word of each batch, to a row for each word of each source line."""
    parts: dict[int, dict[int, np.ndarray]] = {}
    for windows, rows in zip(batches, results, strict=True):
        at = 0
        for window in windows:
            own = rows[at + window.first : at + window.last]
            parts.setdefault(window.source, {})[window.offset] = own
            at += len(window.words)
    return {
        source: found[0] if len(found) == 1 else np.concatenate([found[i] for i in sorted(found)])
        for source, found in parts.items()
    }


def batch_by_length(windows: Sequence[Window], size: int = WORDS_PER_BATCH) -> list[list[Window]]:
    """Group windows of similar length, with at most `size` words a batch, padding included."""
    batches: list[list[Window]] = []
    for window in sorted(windows, key=lambda window: len(window.words)):
        if not batches or (len(batches[-1]) + 1) * len(window.words) > size:
            batches.append([])
        batches[-1].append(window)
    return batches


def batch_for_prediction(windows: Sequence[Window]) -> list[list[Window]]:
    """Batch by domain as well, so that all lines of a batch share one table of slots."""
    by_domain: dict[Domain, list[Window]] = {}
    for window in windows:
        if window.domain.slots:
            by_domain.setdefault(window.domain, []).append(window)
    return [batch for group in by_domain.values() for batch in batch_by_length(group)]
