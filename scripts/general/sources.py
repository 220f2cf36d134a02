"""The domains that the general model trains on, and those held out to choose by."""

import gzip
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from random import Random

import srsly

from spacy_pcd.formats.files import json_lines
from spacy_pcd.formats.records import Record, parse_record
from spacy_pcd.formats.segments import Segment, to_segments

from ..download import ROOT
from ..grammars import Grammar, Pools, read_grammars, read_pools

# How often a training episode comes from each.
SHARES = {
    "grammars": 62,
    "sgd": 11,
    "massive_en": 13,
    "multidogo": 2,
    "multiconer2": 7,
    "crossner": 4,
    "wnut17": 1,
}
DEVELOPMENT_ONLY = ("kvret", "sim")
HELD_OUT = {
    "sgd": ("Homes_", "RentalCars_", "Trains_"),
    "massive_en": ("cooking", "news", "takeaway", "transport"),
}
# Real names that join the invented ones in the grammars' pools.
POOL_LABELS = {
    "title": ("VisualWork", "WrittenWork", "MusicalWork"),
    "person": ("Artist", "Athlete", "OtherPER", "Politician"),
    "city": ("HumanSettlement",),
    "landmark": ("Facility", "OtherLOC"),
    "company": ("PublicCorp", "PrivateCorp"),
}
MIN_SPANS = 5
WORDINGS = ROOT / "assets" / "slot_wordings.yml"

Sentence = list[Segment]


@dataclass
class Source:
    """A domain: ways to name and describe its slots, and a way to draw a sentence."""

    name: str
    names: dict[str, list[str]]
    descriptions: dict[str, list[str]]
    draw: Callable[[Random], Sentence]
    records: list[Record] = field(default_factory=list)
    description: str = ""
    values: dict[str, list[str]] = field(default_factory=dict)  # as a grammar lists them


def read_corpus(folder: Path) -> list[Record]:
    records: list[Record] = []
    for path in sorted(folder.glob("*.jsonl.gz")):
        with gzip.open(path, "rt", encoding="utf-8") as lines:
            records += (parse_record(item, at) for at, item in json_lines(lines, str(path)))
    return records


def grammar_source(grammar: Grammar, pools: Pools) -> Source:
    def draw(rng: Random) -> Sentence:
        return grammar.fill(rng.choice(grammar.templates), rng, pools)

    return Source(
        grammar.name,
        grammar.names,
        grammar.descriptions,
        draw,
        [],
        grammar.description,
        grammar.values,
    )


def _draw_record(groups: list[list[Record]], weights: list[float], rng: Random) -> Sentence:
    return to_segments(rng.choice(rng.choices(groups, weights)[0]))


def corpus_sources(folder: Path, records: Iterable[Record]) -> list[Source]:
    by_domain: dict[str, list[Record]] = defaultdict(list)
    for record in records:
        by_domain[record.domain or folder.name].append(record)
    wordings = _read_wordings(folder)
    sources = []
    for name, lines in sorted(by_domain.items()):
        groups: dict[tuple[str, bool], list[Record]] = defaultdict(list)
        for line in lines:
            for label in sorted({span.label for span in line.spans}) or [""]:
                groups[label, line.data.get("speaker") == "system"].append(line)
        slots = sorted({s for (s, _), group in groups.items() if s and len(group) >= MIN_SPANS})
        # Rare slots are drawn more often than they occur, and what assistants say less often.
        weights = [
            len(group) ** 0.5 * (0.3 if by_system else 1) * (1 if label else 0.3)
            for (label, by_system), group in groups.items()
        ]
        worded = {slot: wordings[name, slot] + wordings[None, slot] for slot in slots}
        names = {slot: [slot, *(n for n, _ in worded[slot] if n)] for slot in slots}
        descriptions = {slot: [d for _, d in worded[slot] if d] for slot in slots}
        draw = partial(_draw_record, list(groups.values()), weights)
        sources.append(Source(name, names, descriptions, draw, lines))
    return sources


def _read_wordings(folder: Path) -> dict[tuple[str | None, str], list[tuple[str, str]]]:
    """Other names and descriptions of slots, by (domain, slot). A domain of None is any."""
    wordings: dict[tuple[str | None, str], list[tuple[str, str]]] = defaultdict(list)
    for domain, slots in srsly.read_json(folder / "schema.json").items():
        for slot, description in slots.items():
            wordings[domain, slot].append(("", description))
    if (folder / "schema_x.json").exists():
        for version in srsly.read_json(folder / "schema_x.json").values():
            for domain, slots in version.items():
                for slot, entry in slots.items():
                    wordings[domain, slot].append((entry["name"], entry["description"]))
    for slot, (description, *names) in srsly.read_yaml(WORDINGS).get(folder.name, {}).items():
        wordings[None, slot] += [(name, description) for name in names]
    return wordings


def is_held_out(corpus: str, domain: str) -> bool:
    if corpus == "grammars":
        return zlib.crc32(domain.encode()) % 40 == 0
    return corpus in DEVELOPMENT_ONLY or domain.startswith(HELD_OUT.get(corpus, ()))


def read_sources(corpora: Path) -> tuple[dict[str, list[Source]], dict[str, list[Source]]]:
    """Get the training domains and the development domains of each corpus."""
    names = [*SHARES, *DEVELOPMENT_ONLY]
    records = {name: read_corpus(corpora / name) for name in names if name != "grammars"}
    if missing := [name for name in SHARES if name in records and not records[name]]:
        raise SystemExit(f"{corpora} has no .jsonl.gz files for {', '.join(missing)}.")
    pools = read_pools()
    for pool, labels in POOL_LABELS.items():
        real = {
            record.text[start:end].title()
            for record in records["multiconer2"]
            for start, end, label in record.spans
            if label in labels
        }
        pools[pool] = pools[pool] * (1 + len(real) // len(pools[pool])) + sorted(real)
    found = {name: corpus_sources(corpora / name, rs) for name, rs in records.items() if rs}
    found["grammars"] = [grammar_source(grammar, pools) for grammar in read_grammars()]
    train: dict[str, list[Source]] = defaultdict(list)
    dev: dict[str, list[Source]] = defaultdict(list)
    for corpus, sources in found.items():
        for source in sources:
            (dev if is_held_out(corpus, source.name) else train)[corpus].append(source)
    return dict(train), dict(dev)
