"""Snips NLU datasets, in JSON and YAML."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

from .files import File, expecting
from .findings import Findings
from .records import Record, parse_record
from .segments import Segment, to_record

_SLOT = re.compile(r"\[([^\[\]:]+)(?::([^\[\]]+))?\](?:\(((?:[^()]|\([^()]*\))+)\))?")
_BUILT_IN_VALUES = {
    "snips/number": ["three", "12", "forty two"],
    "snips/ordinal": ["first", "3rd", "twelfth"],
    "snips/datetime": ["tomorrow", "on Friday at 9 am", "next week"],
    "snips/date": ["tomorrow", "Friday", "March 3rd"],
    "snips/time": ["9 am", "noon", "18:30"],
    "snips/datePeriod": ["next week", "this weekend", "in June"],
    "snips/timePeriod": ["this evening", "from 2 to 4 pm"],
    "snips/duration": ["ten minutes", "2 hours", "three days"],
    "snips/amountOfMoney": ["$20", "five euros", "£3.50"],
    "snips/temperature": ["21 degrees", "70°F"],
    "snips/percentage": ["25%", "ten percent"],
    "snips/city": ["Lisbon", "San Diego", "Osaka"],
    "snips/country": ["Peru", "New Zealand", "Kenya"],
    "snips/region": ["Ohio", "Bavaria", "Queensland"],
}


def is_snips(document: dict[str, Any]) -> bool:
    return isinstance(document.get("intents"), dict) or document.get("type") in ("intent", "entity")


def read_snips(file: File, found: Findings) -> Iterator[Record]:
    """Take the entities at once and the intents later, as other files may hold their entities."""
    intents = []
    with expecting(file.name, "Snips intents and entities"):
        for _, document in file.items:
            if document.get("type") == "entity":
                _add_entity(document["name"], document, file, found)
            elif "intents" in document:
                for name, entity in document.get("entities", {}).items():
                    _add_entity(name, entity, file, found)
                intents += document["intents"].items()
            else:
                intents.append((document["name"], document))
    return (r for name, intent in intents for r in _read_intent(str(name), intent, file, found))


def _add_entity(name: str, data: dict[str, Any], file: File, found: Findings) -> None:
    entity = found.entity(str(name), file.at(name))
    entity.closed = str(data.get("automatically_extensible")).lower() in ("false", "no")
    groups = [[row["value"], *row.get("synonyms", ())] for row in data.get("data", ())]
    groups += [row if isinstance(row, list) else [row] for row in data.get("values") or ()]
    for value, *synonyms in ([str(text) for text in group] for group in groups):
        if str(data.get("use_synonyms")).lower() in ("false", "no"):
            entity.examples += [value, *synonyms]
        else:
            entity.add_value(value, synonyms)


def _read_intent(name: str, intent: Any, file: File, found: Findings) -> Iterator[Record]:
    used: Counter[str] = Counter()
    with expecting(f"{file.name}, intent {name}", "a list of utterances"):
        entities = {str(slot["name"]): str(slot["entity"]) for slot in intent.get("slots") or ()}
        for i, utterance in enumerate(intent["utterances"], 1):
            is_marked = isinstance(utterance, str)
            origin = (
                file.at(utterance) if is_marked else f"{file.name}, intent {name}, utterance {i}"
            )
            segments = []
            for chunk in _chunks(utterance) if is_marked else utterance["data"]:
                text, slot = chunk.get("text") or "", chunk.get("slot_name")
                if slot:
                    entities[slot] = entity = chunk.get("entity") or entities.get(slot, slot)
                    found.add_slot(slot, entity)
                    text = text or _next_value(entity, used, origin, found)
                segments.append(Segment(text, slot))
            yield parse_record(
                {**to_record(segments, None).to_dict(), "intent": name}, origin, found
            )


def _chunks(utterance: str) -> Iterator[dict[str, str]]:
    first, *parts = _SLOT.split(utterance)
    yield {"text": first}
    for i in range(0, len(parts), 4):
        slot, entity, text, after = parts[i : i + 4]
        yield from ({"slot_name": slot, "entity": entity, "text": text}, {"text": after})


def _next_value(name: str, used: Counter[str], origin: str, found: Findings) -> str:
    entity = found.entity(name, origin)
    values = [*islice(entity.values, 100), *entity.examples[:100]] or _BUILT_IN_VALUES.get(name)
    if not values:
        raise ValueError(f"{origin}: a slot has no value, and its entity {name!r} lists none.")
    found.note("slots with no value, filled from their entity", origin)
    used[name] += 1
    return values[(used[name] - 1) % len(values)]
