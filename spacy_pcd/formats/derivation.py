"""A schema for examples that came without one."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise

from ..phrases import compile_pattern, exact_key
from ..schema import DEFAULT_DOMAIN, Domain, Schema, Slot
from ..values import Context, get_parser
from .findings import Entity, Findings
from .records import Record

# Built-in entities of Snips, Dialogflow and Rasa's Duckling, and the types that they may be.
_TYPES = {
    ("number",): "snips/number snips/percentage sys.number sys.number-integer sys.cardinal number",
    ("ordinal",): "snips/ordinal sys.ordinal ordinal",
    ("date",): "snips/date sys.date",
    ("time",): "snips/time sys.time",
    ("date", "time"): "snips/datetime sys.date-time time",
    ("duration",): "snips/duration sys.duration duration",
    ("money",): "snips/amountOfMoney sys.unit-currency amount-of-money",
    ("email",): "sys.email email",
    ("phone",): "sys.phone-number phone-number",
    ("url",): "sys.url url",
}
BUILT_IN = {name: types for types, names in _TYPES.items() for name in names.split()}
TYPE_SAMPLE = 50


def derive_schema(records: Sequence[Record], found: Findings) -> Schema:
    """A slot for each label, with the values and synonyms that the files list for it."""
    seen: dict[str, Counter[str]] = defaultdict(Counter)
    repeats: Counter[str] = Counter()
    names: dict[str, dict[str, None]] = defaultdict(dict)
    for record in records:
        labels = [span.label for span in record.spans]
        names[record.domain or DEFAULT_DOMAIN].update(dict.fromkeys([*labels, *record.requested]))
        for start, end, label in record.spans:
            seen[label][record.text[start:end]] += 1
        repeats.update(a for a, b in pairwise(sorted(labels)) if a == b)
    in_use = dict.fromkeys(name for group in names.values() for name in group)
    unused = [name for name in found.entity_names if name not in in_use]
    if len(names) <= 1:
        names[next(iter(names), DEFAULT_DOMAIN)].update(dict.fromkeys(unused))
    else:
        for name in unused:
            found.note("slots that no example of any domain has, left out", name)
    slots = {
        name: _slot(name, seen[name], repeats[name], found)
        for name in dict.fromkeys(name for group in names.values() for name in group)
    }
    _note_leftovers(slots, found)
    return Schema(Domain(name, (slots[slot] for slot in group)) for name, group in names.items())


def _slot(name: str, seen: Counter[str], repeats: int, found: Findings) -> Slot:
    kinds = found.entity_names.get(name) or [name]
    entities = [found.entities.get(kind) or Entity() for kind in kinds]
    listed = Entity(examples=[example for entity in entities for example in entity.examples])
    for entity in entities:
        for value, synonyms in entity.values.items():
            listed.add_value(value, synonyms)
    keys = set(map(exact_key, [*seen, *listed.values, *listed.examples])) if found.synonyms else ()
    for value, synonyms, _ in found.synonyms:
        if any(exact_key(text) in keys for text in (value, *synonyms)):
            listed.add_value(value, synonyms)
    closed = all(entity.closed for entity in entities)
    types = [entity.type for entity in entities if entity.type]
    if name in found.entity_names:
        types += [t for kind in kinds for t in BUILT_IN.get(kind, ())]
    return Slot(
        name,
        examples=list(dict.fromkeys([*listed.examples, *(seen if closed else ())])),
        values={value: list(dict.fromkeys(group)) for value, group in listed.values.items()},
        closed=closed,
        multiple=any(entity.multiple for entity in entities) or repeats > 0.1 * seen.total(),
        type=_fitting_type(types, list(seen)[:TYPE_SAMPLE]),
        pattern=_fitting_pattern([p for entity in entities for p in entity.patterns], seen),
    )


def _fitting_type(types: list[str], values: list[str]) -> str:
    """The type that parses most of the slot's values, if any parses half of them."""
    context = Context(datetime(2000, 1, 1), "DMY", "US")
    parsed = {t: sum(get_parser(t)(value, context) is not None for value in values) for t in types}
    best = max(types, key=parsed.__getitem__, default="")
    return best if best and 2 * parsed[best] >= len(values) else ""


def _fitting_pattern(patterns: list[str], seen: Counter[str]) -> str:
    """Other tools take a pattern as a hint, but ours rules out, so it must fit every example."""
    try:
        fits = patterns and all(map(compile_pattern("|".join(patterns)).fullmatch, seen))
    except ValueError:
        return ""
    return "|".join(patterns) if fits else ""


def _note_leftovers(slots: dict[str, Slot], found: Findings) -> None:
    owners = defaultdict(list)
    for name, slot in slots.items():
        for kind in found.entity_names.get(name) or [name]:
            owners[kind].append(slot)
    for name, entity in found.entities.items():
        where = f"{entity.origin} ({name})"
        if (entity.values or entity.examples or entity.patterns) and name not in owners:
            found.note("lists and patterns of no slot, left out", where)
        elif entity.patterns and not all(slot.pattern for slot in owners[name]):
            found.note(
                "patterns that RE2 refuses or that some examples do not fit, left out", where
            )
    used = {value for slot in slots.values() for value in slot.values}
    for value, _, origin in found.synonyms:
        if value not in used:
            found.note("synonyms of no slot's value, left out", f"{origin} ({value})")
