"""The record of one text, which every reader gives."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..values import read_now
from .findings import Findings

# spaCy's tokenizer takes marks off a word one by one, and reads the rest again each time.
MAX_MARKS_IN_A_ROW = 1000
_MARK = r"(?:[^\w\s]|_)"
_TOO_MANY_MARKS = re.compile(f"(?<!{_MARK}){_MARK}{{{MAX_MARKS_IN_A_ROW + 1}}}")


class CharSpan(NamedTuple):
    start: int
    end: int
    label: str


@dataclass
class Record:
    text: str
    spans: list[CharSpan] = field(default_factory=list)
    domain: str | None = None
    origin: str = ""  # where it was read, for messages
    data: Mapping[str, Any] = field(default_factory=dict)  # all its keys, as read

    @property
    def requested(self) -> list[str]:
        return list(self.data.get("requested") or ())

    def to_dict(self) -> dict[str, Any]:
        domain = {} if self.domain is None else {"domain": self.domain}
        spans = [span._asdict() for span in self.spans]
        return {**self.data, "text": self.text, **domain, "spans": spans}


def parse_record(data: Any, origin: str, found: Findings | None = None) -> Record:
    if not isinstance(data, Mapping) or not isinstance(data.get("text"), str):
        raise ValueError(f'{origin}: expected an object with a "text" string.')
    text, domain, spans = data["text"], data.get("domain"), data.get("spans") or []
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise ValueError(f"{origin}: character {error.start} is half a surrogate pair.") from None
    if len(text) > MAX_MARKS_IN_A_ROW and (marks := _TOO_MANY_MARKS.search(text)):
        raise ValueError(
            f"{origin}: over {MAX_MARKS_IN_A_ROW:,} punctuation marks or symbols in a row, "
            f"from character {marks.start()}."
        )
    if domain is not None and not isinstance(domain, str):
        raise ValueError(f'{origin}: "domain" must be a string, not {domain!r}.')
    if not isinstance(spans, list | tuple):
        raise ValueError(f'{origin}: "spans" must be a list, not {spans!r}.')
    requested = data.get("requested") or []
    if not isinstance(requested, list | tuple) or not all(isinstance(s, str) for s in requested):
        raise ValueError(f'{origin}: "requested" must be a list of slot names, not {requested!r}.')
    if data.get("now") is not None:
        try:
            read_now(data["now"])
        except ValueError as error:
            raise ValueError(f"{origin}: {error}") from None
    parsed = sorted({_parse_span(span, text, origin, found or Findings()) for span in spans})
    if found and len(parsed) < len(spans):
        found.note("lines with a span given twice, which was kept once", origin)
    return Record(text, parsed, domain or None, origin, data)


def _parse_span(data: Any, text: str, origin: str, found: Findings) -> CharSpan:
    is_mapping = isinstance(data, Mapping)
    parts = [data.get(key) for key in CharSpan._fields] if is_mapping else data
    if not isinstance(parts, list | tuple) or not _is_span(parts):
        raise ValueError(f"{origin}: a span needs two integer offsets and a label, not {data!r}.")
    start, end, label = parts[0], parts[1], str(parts[2])
    said = data.get("text") if is_mapping else None
    if isinstance(said, str) and _ink(said) != _ink(text[start:end]):
        # Tools that run in a browser count an emoji as two characters.
        start, end = (
            len(text.encode("utf-16-le")[: 2 * n].decode("utf-16-le", "ignore"))
            for n in (start, end)
        )
        if _ink(said) != _ink(text[start:end]):
            raise ValueError(f"{origin}: the span {said!r} is not at {parts[0]} to {parts[1]}.")
        found.note("spans whose offsets were in UTF-16 units, converted", origin)
    if not 0 <= start < end <= len(text):
        raise ValueError(
            f"{origin}: the span {start} to {end} is not a part of the text, "
            f"which has {len(text)} characters."
        )
    value = text[start:end]
    if not value.strip() or not label.strip():
        raise ValueError(f"{origin}: the span {start} to {end} has a blank text or label.")
    if value != value.strip():
        found.note("spans with spaces at their edges, trimmed", origin)
    return CharSpan(end - len(value.lstrip()), start + len(value.rstrip()), label)


def _is_span(parts: list | tuple) -> bool:
    return len(parts) == 3 and type(parts[0]) is type(parts[1]) is int and isinstance(parts[2], str)


def _ink(text: str) -> str:
    return "".join(text.replace("\\n", "").split())
