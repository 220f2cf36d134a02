"""Labelled examples: one record for a text, from JSON Lines, a DocBin or Python values."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple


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
        return self.data.get("requested") or []

    def to_dict(self) -> dict[str, Any]:
        domain = {} if self.domain is None else {"domain": self.domain}
        spans = [span._asdict() for span in self.spans]
        return {**self.data, "text": self.text, **domain, "spans": spans}


RecordsLike = str | Path | Iterable[Mapping[str, Any] | Record]


def read_records(source: RecordsLike) -> Iterator[Record]:
    """Read a JSON Lines file, a folder of them, or records given as dictionaries."""
    if not isinstance(source, str | Path):
        for i, item in enumerate(source, 1):
            yield item if isinstance(item, Record) else parse_record(item, f"example {i}")
        return
    path = Path(source)
    files = sorted(path.rglob("*.jsonl")) if path.is_dir() else [path]
    if not files or not path.exists():
        raise ValueError(f"{path}: no such file, or no .jsonl file in that folder.")
    for file in files:
        with file.open("rb") as lines:
            yield from read_jsonl(lines, str(file))


def read_jsonl(lines: Iterable[bytes], name: str) -> Iterator[Record]:
    for number, line in enumerate(lines, 1):
        origin = f"{name}, line {number}"
        try:
            text = line.decode("utf-8-sig").strip()
            if text:
                yield parse_record(json.loads(text), origin)
        except UnicodeDecodeError:
            raise ValueError(f"{origin}: not UTF-8. Save the file as UTF-8.") from None
        except json.JSONDecodeError as error:
            raise ValueError(f"{origin}: not JSON ({error.msg}, column {error.colno}).") from None


def parse_record(data: Any, origin: str) -> Record:
    if not isinstance(data, Mapping) or not isinstance(data.get("text"), str):
        raise ValueError(f'{origin}: expected an object with a "text" string.')
    text, domain, spans = data["text"], data.get("domain"), data.get("spans") or []
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise ValueError(f"{origin}: character {error.start} is half a surrogate pair.") from None
    if domain is not None and not isinstance(domain, str):
        raise ValueError(f'{origin}: "domain" must be a string, not {domain!r}.')
    if not isinstance(spans, list | tuple):
        raise ValueError(f'{origin}: "spans" must be a list, not {spans!r}.')
    requested = data.get("requested") or []
    if not isinstance(requested, list | tuple) or not all(isinstance(s, str) for s in requested):
        raise ValueError(f'{origin}: "requested" must be a list of slot names, not {requested!r}.')
    parsed = sorted({_parse_span(span, text, origin) for span in spans})
    return Record(text, parsed, domain or None, origin, data)


def _parse_span(data: Any, text: str, origin: str) -> CharSpan:
    parts = [data.get(key) for key in CharSpan._fields] if isinstance(data, Mapping) else data
    if not isinstance(parts, list | tuple) or [type(part) for part in parts] != [int, int, str]:
        raise ValueError(f"{origin}: a span needs a start, an end and a label, not {data!r}.")
    start, end, label = parts
    if not 0 <= start < end <= len(text):
        raise ValueError(
            f"{origin}: the span {start} to {end} is not a part of the text, "
            f"which has {len(text)} characters."
        )
    value = text[start:end]
    if not value.strip() or not label.strip():
        raise ValueError(f"{origin}: the span {start} to {end} has a blank text or label.")
    return CharSpan(end - len(value.lstrip()), start + len(value.rstrip()), label)
