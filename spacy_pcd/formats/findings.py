"""What readers find besides records."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field


@dataclass
class Entity:
    """A kind of value, which one or more slots take."""

    origin: str = ""
    values: dict[str, list[str]] = field(default_factory=dict)  # with their synonyms
    examples: list[str] = field(default_factory=list)
    patterns: list[str] = field(default_factory=list)
    closed: bool = False
    multiple: bool = False
    type: str = ""

    def add_value(self, value: str, synonyms: Iterable[str]) -> None:
        self.values.setdefault(value, []).extend(s for s in synonyms if s != value)


class Findings:
    def __init__(self) -> None:
        self.entities: dict[str, Entity] = {}
        self.entity_names: dict[str, dict[str, None]] = defaultdict(dict)  # by slot
        self.synonyms: list[tuple[str, list[str], str]] = []  # of no entity: value, others, origin
        self.notes: dict[str, list[str]] = defaultdict(list)  # what happened, and where

    def entity(self, name: str, origin: str) -> Entity:
        if name not in self.entities:
            self.entities[name] = Entity(origin)
        return self.entities[name]

    def add_slot(self, slot: str, entity: str) -> str:
        self.entity_names[slot][entity] = None
        return slot

    def note(self, what: str, origin: str) -> None:
        self.notes[what].append(origin)
