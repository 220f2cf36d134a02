"""Values marked in their text, as Rasa writes them: `[Oslo](city)`, `[Oslo]{"entity": "city"}`."""

import json
import re
from collections.abc import Iterator
from typing import Any

from .files import File, expecting, parse_json
from .findings import Findings
from .records import Record, parse_record

MARKED = re.compile(r"\[([^\[\]]+)\](?:\((?!\w+://)([^()]+)\)|(\{[^{}]+\})|(\[\s*\{[^\[\]]+\]))")
_BROKEN = re.compile(r"\](?:\((?!\w+://)|\{| \(\w+\))|\[(?=[^\[\]]*+$)[^\[\]]*\w\(\w+\)")


def label_of(entity: dict[str, Any], text: str, origin: str, found: Findings) -> str:
    """Get the slot of a Rasa entity, and keep the value that its text stands for."""
    name, role, value = entity["entity"], entity.get("role"), entity.get("value")
    if value not in (None, text) and str(value).strip():
        found.entity(name, origin).add_value(str(value), [text])
    if entity.get("group"):
        found.note("entities whose group was left out", origin)
    return found.add_slot(f"{name}.{role}" if role else name, name)


def parse_markup(marked: str, origin: str, found: Findings, **data: Any) -> Record:
    first, *parts = MARKED.split(marked.strip())
    text, spans = first, []
    for i in range(0, len(parts), 5):
        value, short, *as_json, after = parts[i : i + 5]
        with expecting(origin, f'an entity such as {{"entity": "city"}} after [{value}]'):
            for entity in _entities(short, as_json[0] or as_json[1]):
                label = label_of(entity, value, origin, found)
                spans.append((len(text), len(text) + len(value), label))
        text += value + after
    if _BROKEN.search(text):
        raise ValueError(f"{origin}: a value is not marked as [text](slot) in {marked[:200]!r}.")
    return parse_record({"text": text, **data, "spans": spans}, origin, found)


def _entities(short: str | None, as_json: str) -> list[dict[str, Any]]:
    if short:
        name, _, value = short.partition(":")
        return [{"entity": name.strip(), "value": value.strip()}]
    try:
        entities = parse_json(as_json, "")
        json.dumps(entities, ensure_ascii=False).encode()  # an escape may be half a character
    except ValueError:
        raise TypeError from None
    return entities if isinstance(entities, list) else [entities]


def read_marked_lines(file: File, found: Findings) -> Iterator[Record]:
    for number, line in enumerate(file.lines, 1):
        if line.strip():
            yield parse_markup(line, f"{file.name}, line {number}", found)
