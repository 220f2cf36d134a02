"""Labelled examples from any mix of files, folders and Python values."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import spacy

from ..phrases import exact_key
from ..schema import Schema
from . import annotations, dialogflow, docbin, markup, ontonotes, rasa, snips, table, tags
from .derivation import derive_schema
from .files import File
from .findings import Findings
from .records import Record, parse_record

Reader = Callable[[File, Findings], Iterable[Record]]
ExamplesLike = str | Path | Iterable[str | Path | Mapping[str, Any] | Sequence[Any] | Record]


def _items(reader: annotations.ItemReader | None) -> Reader:
    return lambda file, found: annotations.read_items(file.items, found, reader)


READERS: dict[str, Reader] = {
    "json": _items(None),
    "jsonl": _items(parse_record),
    "prodigy": _items(annotations.prodigy_record),
    "doccano": _items(annotations.doccano_record),
    "label-studio": _items(annotations.label_studio_record),
    "spacy-json": _items(annotations.pair_record),
    "docbin": lambda file, found: docbin.read_docbin(file.path, found),
    "rasa": rasa.read_rasa,
    "snips": snips.read_snips,
    "dialogflow": lambda file, found: dialogflow.read_dialogflow(file.path, found),
    "conll": tags.read_columns,
    "ontonotes": ontonotes.read_ontonotes,
    "seq": lambda file, found: tags.read_parallel(file.path, found),
    "csv": table.read_table,
    "markup": markup.read_marked_lines,
}
_TEXT_SUFFIXES = (
    ".json .jsonl .ndjson .yml .yaml .csv .tsv .txt .conll .conllu .bio .iob .iob2".split()
)
_TEXT_SUFFIXES += ".bioes .bmes .md .train .dev .test .gold_conll .v4_gold_conll".split()
_NOT_EXAMPLES = ("results", "node_modules")
_LABEL_KEYS = {"entities", "ents", "ner_tags", "tags", "annotations", "slots"}
SHOWN_PLACES = 5


def recognise(file: File) -> str | None:
    if file.suffix == ".zip" or file.path.is_dir():
        return "dialogflow"
    if file.suffix == ".spacy":
        return "docbin"
    if file.path.name in ("seq.in", "seq.out"):
        return "seq"
    if file.suffix.endswith("gold_conll"):
        return "ontonotes"
    if file.suffix in (".xlsx", ".xls", ".ods"):
        raise ValueError(f"{file.name}: save the spreadsheet as CSV (UTF-8) first.")
    if file.suffix == ".md":
        return "rasa" if any(map(rasa.HEADING.match, file.lines)) else None
    if not (file.is_json or file.is_yaml):
        if file.suffix != ".csv" and tags.find_columns(file.lines):
            return "conll"
        if file.suffix in (".csv", ".tsv"):
            return "csv"
        return "markup" if any(map(markup.MARKED.search, file.lines)) else None
    first = file.items[0][1] if file.items else {"text": ""}
    if isinstance(first, dict) and "text" not in first:
        if snips.is_snips(first):
            return "snips"
        if rasa.is_rasa(first):
            return "rasa"
        if (
            first.keys().isdisjoint(("data", "pattern"))
            and annotations.recognise(first) is parse_record
        ):
            return None
    return "json" if file.is_json else None


class Dataset:
    def __init__(
        self, examples: ExamplesLike, format: str | None = None, intents_as_domains: bool = False
    ) -> None:
        """Read paths and records. `format` names the files' format in place of recognising it."""
        if format is not None and format not in READERS:
            raise ValueError(f"Unknown format {format!r}. Use one of {', '.join(READERS)}.")
        self.found = Findings()
        items = [examples] if isinstance(examples, str | Path) else list(examples)
        # Every file is opened before any is read through: Snips may keep entities in another.
        parts = [
            part
            for i, item in enumerate(items, 1)
            for part in (
                self._open(Path(item), format)
                if isinstance(item, str | Path)
                else [annotations.read_items([(f"example {i}", item)], self.found)]
            )
        ]
        self.records = list(chain.from_iterable(parts))
        if intents_as_domains:
            self.records = list(map(_intent_as_domain, self.records))

    def _open(self, path: Path, format: str | None) -> Iterator[Iterable[Record]]:
        if not path.exists():
            raise ValueError(f"{path}: no such file or folder.")
        if not path.is_dir() or dialogflow.is_agent_folder(path):
            if not (kind := format or recognise(file := File(path))):
                if not "".join(file.lines).strip():
                    raise ValueError(f"{path}: the file is empty.")
                raise ValueError(
                    f"{path}: no known format of labelled examples. Name it with --format: "
                    f"{', '.join(READERS)}."
                )
            yield READERS[kind](File(path) if format else file, self.found)
            return
        for child in sorted(path.iterdir()):
            is_other_half = child.name in ("seq.out", "label") and (path / "seq.in").exists()
            is_loop = child.is_symlink() and path.resolve().is_relative_to(child.resolve())
            if child.name.startswith((".", "__")) or is_other_half or is_loop:
                continue
            if child.name in _NOT_EXAMPLES or (child / "pyvenv.cfg").exists():
                self.found.note("folders of programs or results, left out", str(child))
            elif child.is_dir():
                yield from self._open(child, format)
            elif kind := _recognise_in_folder(file := File(child), format):
                yield READERS[kind](file, self.found)
            else:
                self.found.note("files with no examples in a known format, left out", str(child))

    @cached_property
    def schema(self) -> Schema:
        return derive_schema(self.records, self.found)

    @cached_property
    def off_edges(self) -> list[str]:
        """Where spans start or end inside a token of English."""
        tokenize, places = spacy.blank("en").tokenizer, []
        for record in self.records:
            padded = f" {record.text} "
            if spans := [s for s in record.spans if padded[s.start] + padded[s.end + 1] != "  "]:
                doc = tokenize(record.text)
                places += [record.origin for s in spans if doc.char_span(s.start, s.end) is None]
        return places

    def notes(self) -> dict[str, list[str]]:
        """Each kind of thing that was adjusted or could not be used, and where."""
        overlaps = [
            record.origin
            for record in self.records
            if any(a.end > b.start for a, b in pairwise(record.spans))
        ]
        notes = {
            **self.found.notes,
            "lines with no spans, whose other keys look like labels in no known form": [
                record.origin
                for record in self.records
                if not record.spans and any(map(record.data.get, _LABEL_KEYS))
            ],
            "labels and domains that differ from another only in case or spacing, kept apart": [
                *_near_twins((s.label, r) for r in self.records for s in r.spans),
                *_near_twins((r.domain, r) for r in self.records if r.domain),
            ],
            "lines with overlapping spans, of which training uses the longest": overlaps,
            "spans that start or end inside a token, which training widens": self.off_edges,
        }
        return {what: places for what, places in notes.items() if places}

    def summary(self, max_places: int | None = SHOWN_PLACES) -> str:
        labels = [span.label for record in self.records for span in record.spans]
        lines = [
            f"Lines: {len(self.records):,}. Spans: {len(labels):,}. Slots: {len(set(labels))}."
        ]
        for what, places in self.notes().items():
            shown = list(dict.fromkeys(places))
            lines.append(f"{what[0].upper()}{what[1:]}: {len(places):,}")
            lines += [f"  {place}" for place in shown[:max_places]]
            if max_places and len(shown) > max_places:
                lines.append(
                    f"  and {len(shown) - max_places:,} more; `convert --verbose` lists all"
                )
        return "\n".join(lines)


def _recognise_in_folder(file: File, format: str | None) -> str | None:
    if file.suffix in (*_TEXT_SUFFIXES, ".spacy", ".zip") or file.path.name == "seq.in":
        kind = format or recognise(file)
        return None if kind == "csv" and not table.find_header(file.lines, file.name) else kind
    return None


def _near_twins(uses: Iterable[tuple[str, Record]]) -> Iterator[str]:
    """Where each further spelling of a name is first used."""
    origins: dict[str, str] = {}
    for name, record in uses:
        origins.setdefault(name, record.origin)
    spellings: dict[str, str] = {}
    for name, origin in origins.items():
        if (first := spellings.setdefault(exact_key(name), name)) != name:
            yield f"{origin} ({name!r} and {first!r})"


def _intent_as_domain(record: Record) -> Record:
    intent = record.data.get("intent")
    if not isinstance(intent, str) or not intent:
        raise ValueError(f"{record.origin}: no intent to make its domain.")
    return replace(record, domain=intent)
