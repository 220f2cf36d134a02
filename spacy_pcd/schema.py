"""Domains and their slots: what a pipeline is asked to find."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from .lookup import ValueIndex
from .phrases import PartialIndex, PhraseIndex, compile_pattern, split_words

DEFAULT_DOMAIN = "default"
SLOT_KEYS = ("description", "examples", "values", "closed", "multiple", "type", "pattern")
_CAMEL_CASE = re.compile(r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")

SlotValues = Mapping[str, Mapping[str, list[str]]]  # by domain, then by slot


def name_words(name: str) -> list[str]:
    """The same words for `party_size`, `partySize` and `PARTY_SIZE`."""
    words = split_words(_CAMEL_CASE.sub(" ", name).lower())
    return [word for word in words if word[0].isalnum()] or [name]


@dataclass(frozen=True)
class Slot:
    name: str
    description: str = ""
    examples: list[str] = field(default_factory=list)
    values: dict[str, list[str]] = field(default_factory=dict)
    closed: bool = False
    multiple: bool = False
    type: str = ""
    pattern: str = ""

    @cached_property
    def phrases(self) -> list[str]:
        """Every listed way to fill the slot: examples, values and their synonyms."""
        synonyms = (synonym for group in self.values.values() for synonym in group)
        return list(dict.fromkeys([*self.examples, *self.values, *synonyms]))

    @cached_property
    def value_index(self) -> ValueIndex:
        pairs = [(value, value) for value in self.values]
        pairs += [(synonym, value) for value, group in self.values.items() for synonym in group]
        return ValueIndex(pairs + [(example, example) for example in self.examples if self.closed])

    def accepts(self, text: str) -> bool:
        if self.pattern and not self.closed and compile_pattern(self.pattern).fullmatch(text):
            return True
        return not (self.closed or self.pattern) or self.value_index.find(text) is not None


class Domain:
    """The slots that compete for the spans of one text."""

    def __init__(self, name: str, slots: Iterable[Slot], description: str = "") -> None:
        self.name = name
        self.description = description
        self.slots_as_given = list(slots)
        # Models see one order, so that the user's cannot change a result.
        self.slots = sorted(self.slots_as_given, key=lambda s: (name_words(s.name), s.name))
        self.index = {slot.name: i for i, slot in enumerate(self.slots)}
        self.patterns = {i: slot.pattern for i, slot in enumerate(self.slots) if slot.pattern}
        self.strict_slots = [i for i, slot in enumerate(self.slots) if slot.closed or slot.pattern]
        self.multiple = tuple(slot.name for slot in self.slots if slot.multiple)

    @cached_property
    def phrases(self) -> PhraseIndex:
        return PhraseIndex(
            [slot.phrases for slot in self.slots],
            [[*name_words(slot.name), *split_words(slot.description)] for slot in self.slots],
            self.patterns,
        )

    def part(self, slots: Sequence[int]) -> "Domain":
        """Some of the slots, given in ascending order, for a step of training."""
        part = Domain(self.name, (self.slots[i] for i in slots), self.description)
        part.phrases = PartialIndex(self.phrases, slots)
        return part

    def find_slots(self, names: Iterable[str]) -> list[int]:
        """Get the indices of requested slots."""
        if isinstance(names, str) or not self.index.keys() >= set(names):
            raise ValueError(
                f"The requested slots must be a list of some of {list(self.index)}, not {names!r}."
            )
        return [self.index[name] for name in names]


class Schema:
    def __init__(self, domains: Iterable[Domain], date_order: str = "", region: str = "") -> None:
        self.date_order = date_order
        self.region = region
        self.domains = {domain.name: domain for domain in domains}

    @classmethod
    def from_labels(cls, labels: Mapping[str, Iterable[str]]) -> "Schema":
        """Make a schema of bare names, from the labels of each domain."""
        return cls(Domain(name, map(Slot, sorted(slots))) for name, slots in labels.items())

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Schema":
        """Undo `to_dict`. What users write goes through `read_schema`, which checks it."""
        domains = (
            Domain(name, (Slot(n, **s) for n, s in domain["slots"].items()), domain["description"])
            for name, domain in data["domains"].items()
        )
        return cls(domains, data.get("date_order", ""), data.get("region", ""))

    def get_domain(self, name: str | None) -> Domain:
        """Get a domain by name, or the slots of all domains for None."""
        if name is None or list(self.domains) == [DEFAULT_DOMAIN]:
            return self.all_slots
        if name not in self.domains:
            raise ValueError(
                f"The schema has no domain {name!r}. Its domains: {', '.join(self.domains)}."
            )
        return self.domains[name]

    def with_examples(self, values: SlotValues) -> "Schema":
        """Add examples to the slots that this schema has. A closed slot stays as it is."""

        def extend(slot: Slot, domain: str) -> Slot:
            # Values given with no domain, or slots of none, go with any domain.
            groups = [v for n, v in values.items() if n == domain or DEFAULT_DOMAIN in (n, domain)]
            more = [value for group in groups for value in group.get(slot.name, ())]
            if slot.closed or not more:
                return slot
            return replace(slot, examples=list(dict.fromkeys([*slot.examples, *more])))

        domains = (
            Domain(name, (extend(slot, name) for slot in d.slots_as_given), d.description)
            for name, d in self.domains.items()
        )
        return Schema(domains, self.date_order, self.region)

    def check_labels(self, domain: str | None, labels: set[str]) -> None:
        slots = self.get_domain(domain).index
        if missing := sorted(labels - slots.keys()):
            where = f"the domain {domain!r}" if domain else "the schema"
            raise ValueError(
                f"The label {missing[0]!r} is not a slot of {where}, which has "
                f"{', '.join(slots)}. Add the slot, or correct the examples."
            )

    @cached_property
    def all_slots(self) -> Domain:
        if len(self.domains) == 1:
            return next(iter(self.domains.values()))
        namesakes: dict[str, list[Slot]] = {}
        for name in sorted(self.domains):
            for slot in self.domains[name].slots:
                namesakes.setdefault(slot.name, []).append(slot)
        return Domain(DEFAULT_DOMAIN, map(_merge, namesakes.values()))

    def to_dict(self) -> dict[str, Any]:
        domains = {}
        for name, domain in self.domains.items():
            slots = {
                slot.name: {key: getattr(slot, key) for key in SLOT_KEYS if getattr(slot, key)}
                for slot in domain.slots_as_given
            }
            domains[name] = {"description": domain.description, "slots": slots}
        settings = {"date_order": self.date_order, "region": self.region}
        return {key: value for key, value in settings.items() if value} | {"domains": domains}


SchemaLike = Schema | str | Path | Mapping[str, Any] | list[str] | tuple[str, ...]


def _merge(slots: list[Slot]) -> Slot:
    """One slot that takes whatever its namesakes in several domains take."""
    if len(slots) == 1:
        return slots[0]
    return Slot(
        slots[0].name,
        description="; ".join(dict.fromkeys(s.description for s in slots if s.description)),
        examples=[phrase for slot in slots for phrase in slot.examples],
        values={
            v: [x for s in slots for x in s.values.get(v, ())]
            for slot in slots
            for v in slot.values
        },
        type=slots[0].type if len({slot.type for slot in slots}) == 1 else "",
        pattern="|".join(s.pattern for s in slots) if all(s.pattern for s in slots) else "",
        closed=all(slot.closed for slot in slots),
        multiple=any(slot.multiple for slot in slots),
    )
