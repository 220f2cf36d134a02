"""A labelled text as a row of plain and slot-filling parts, in which values are easy to swap."""

from collections.abc import Iterable
from typing import NamedTuple

from .records import CharSpan, Record


class Segment(NamedTuple):
    text: str
    slot: str | None


def to_segments(record: Record) -> list[Segment]:
    segments, done = [], 0
    for start, end, label in record.spans:
        if start >= done:
            segments += [Segment(record.text[done:start], None)]
            segments += [Segment(record.text[start:end], label)]
            done = end
    return [*segments, Segment(record.text[done:], None)]


def to_record(segments: Iterable[Segment], domain: str | None) -> Record:
    text, spans = "", []
    for part, slot in segments:
        if slot is not None:
            spans.append(CharSpan(len(text), len(text) + len(part), slot))
        text += part
    return Record(text, spans, domain)
