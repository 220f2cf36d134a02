"""Reads the grammars of assets/grammars, and makes sentences from them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

from spacy_pcd.formats.segments import Segment

from .download import ROOT

GRAMMARS = ROOT / "assets" / "grammars"
POOLS = ROOT / "assets" / "pools"
POOL_WEIGHT = 6  # a pool is drawn as often as this many listed values
_CHOICE = re.compile(r"<([^<>]*\|[^<>]*)>")
_SLOT = re.compile(r"\{(.*?)\}")

Pools = Mapping[str, Sequence[str]]


@dataclass
class Grammar:
    name: str
    description: str
    names: dict[str, list[str]] = field(default_factory=dict)
    descriptions: dict[str, list[str]] = field(default_factory=dict)
    values: dict[str, list[str]] = field(default_factory=dict)
    templates: list[str] = field(default_factory=list)

    def fill(self, template: str, rng: Random, pools: Pools) -> list[Segment]:
        text = _CHOICE.sub(lambda match: rng.choice(match[1].split("|")), template)
        parts = _SLOT.split(" ".join(text.split()))
        return [
            Segment(self.draw(part, rng, pools), part) if i % 2 else Segment(part, None)
            for i, part in enumerate(parts)
        ]

    def draw(self, slot: str, rng: Random, pools: Pools) -> str:
        values = self.values[slot]
        value = rng.choices(values, [POOL_WEIGHT if v[0] == "*" else 1 for v in values])[0]
        return rng.choice(pools.get(value[1:], [value])) if value[0] == "*" else value


def read_pools() -> dict[str, list[str]]:
    return {path.stem: path.read_text("utf-8").strip().split("\n") for path in POOLS.glob("*.txt")}


def read_grammars() -> list[Grammar]:
    return [grammar for path in sorted(GRAMMARS.glob("*.txt")) for grammar in _read_file(path)]


def _read_file(path: Path) -> Iterator[Grammar]:
    for block in re.split(r"^# ", path.read_text("utf-8"), flags=re.MULTILINE)[1:]:
        head, *lines = filter(str.strip, block.split("\n"))
        name, description = _split(head, "|")
        grammar = Grammar(name, description)
        for line in lines:
            fields = _split(line[1:], "|")
            if line[0] == "@" and len(fields) == 3:
                names = _split(fields[0], "/")
                grammar.names[names[0]] = names
                grammar.descriptions[names[0]] = [fields[1]]
                grammar.values[names[0]] = _split(fields[2], ";")
            elif line[0] == "-" and grammar.values.keys() >= set(_SLOT.findall(line)):
                grammar.templates.append(line[1:].strip())
            else:
                raise ValueError(f"{path}: neither a slot nor a template of {name}'s: {line}")
        yield grammar


def _split(text: str, separator: str) -> list[str]:
    return [part.strip() for part in text.split(separator) if part.strip()]
