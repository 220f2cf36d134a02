"""Rasa's training data in YAML and JSON, and the slots of its domain file."""

import re
from collections.abc import Iterator
from typing import Any

from .files import File, Text, expecting
from .findings import Findings
from .markup import label_of, parse_markup
from .records import Record, parse_record

HEADING = re.compile(r"##\s*(intent|synonym|regex|lookup):\s*+(.*\S)")
_SLOT_TYPES = {"float": "number", "bool": "boolean"}


def is_rasa(document: dict[str, Any]) -> bool:
    lists = any(isinstance(document.get(key), list) for key in ("intents", "entities"))
    has_mappings = "slots" in document and "version" in document
    return (
        "nlu" in document
        or "rasa_nlu_data" in document
        or has_mappings
        or (lists and "text" not in document)
    )


def read_rasa(file: File, found: Findings) -> Iterator[Record]:
    for document in [_from_markdown(file)] if file.suffix == ".md" else (d for _, d in file.items):
        with expecting(file.name, "Rasa's training data or domain"):
            _read_domain(document, file, found)
            yield from _read_json(document.get("rasa_nlu_data") or {}, file, found)
            for block in document.get("nlu") or ():
                with expecting(file.at(next(iter(block), None)), "an intent with its examples"):
                    yield from _read_block(block, file, found)


def _from_markdown(file: File) -> dict[str, Any]:
    """Rasa 1 had the same blocks, under headings."""
    blocks: list[dict[str, Any]] = []
    for number, line in enumerate(file.lines, 1):
        if heading := HEADING.match(line):
            blocks.append({heading[1]: heading[2], "examples": []})
        elif blocks and (item := re.match(r"\s*[-*+]\s*(.*?\S)\s*(<!--.*)?$", line)):
            blocks[-1]["examples"].append(Text.at(item[1], number))
    return {"nlu": blocks}


def _examples(block: dict[str, Any], file: File, found: Findings) -> Iterator[tuple[str, str]]:
    examples = block.get("examples") or ()
    if not isinstance(examples, str):
        texts = (item if isinstance(item, str) else item["text"] for item in examples)
        yield from ((file.at(text), text.strip()) for text in texts)
        return
    if getattr(examples, "is_folded", False):
        raise ValueError(f"{file.at(examples, -1)}: '>' joins the examples into one. Write '|'.")
    for i, line in enumerate(map(str.strip, examples.split("\n"))):
        if line.startswith("-") and line[1:].strip():
            yield file.at(examples, i), line[1:].strip()
        elif line:
            found.note("example lines that are not '- text', left out", file.at(examples, i))


def _read_block(block: dict[str, Any], file: File, found: Findings) -> Iterator[Record]:
    examples = _examples(block, file, found)
    if "intent" in block:
        intent = str(block["intent"])
        yield from (parse_markup(text, at, found, intent=intent) for at, text in examples)
        return
    texts = [text for _, text in examples]
    if name := block.get("synonym"):
        found.synonyms.append((str(name), texts, file.at(name)))
    elif name := block.get("lookup"):
        found.entity(str(name), file.at(name)).examples += texts
    elif name := block.get("regex"):
        found.entity(str(name), file.at(name)).patterns += texts
    else:
        raise KeyError("intent")


def _read_json(data: dict[str, Any], file: File, found: Findings) -> Iterator[Record]:
    for item in data.get("entity_synonyms", ()):
        found.synonyms.append((item["value"], list(item["synonyms"]), file.name))
    for item in data.get("regex_features", ()):
        found.entity(item["name"], file.name).patterns.append(item["pattern"])
    for item in data.get("lookup_tables", ()):
        if isinstance(item["elements"], list):
            found.entity(item["name"], file.name).examples += item["elements"]
        else:
            found.note("lookup tables in other files, left out", f"{file.name}, {item['name']}")
    for key in ("common_examples", "intent_examples", "entity_examples"):
        for i, example in enumerate(data.get(key, ()), 1):
            yield rasa_record(example, f"{file.name}, {key} {i}", found)


def rasa_record(example: dict[str, Any], origin: str, found: Findings) -> Record:
    with expecting(origin, "a text, and entities with a start, an end and an entity"):
        data = {key: value for key, value in example.items() if key != "entities"}
        data["spans"] = [
            (e["start"], e["end"], label_of(e, data["text"][e["start"] : e["end"]], origin, found))
            for e in example.get("entities") or ()
        ]
    return parse_record(data, origin, found)


def _read_domain(domain: dict[str, Any], file: File, found: Findings) -> None:
    for entry in domain.get("entities") or ():
        settings: Any
        name, settings = (entry, {}) if isinstance(entry, str) else next(iter(entry.items()))
        for role in (settings or {}).get("roles") or [""]:
            found.add_slot(f"{name}.{role}" if role else str(name), str(name))
    for name, slot in (domain.get("slots") or {}).items():
        mappings = slot.get("mappings") or ()
        sources = [
            ".".join(filter(None, (mapping["entity"], mapping.get("role"))))
            for mapping in mappings
            if mapping.get("type") == "from_entity"
        ]
        if not mappings and name in found.entity_names:  # before Rasa 3, by name
            sources = [name]
        if not sources:
            found.note("slots that no entity fills, left out", file.at(name))
        for source in map(str, sources):
            if source in found.entity_names or not any(
                source in names for names in found.entity_names.values()
            ):
                found.add_slot(source, source)
            entity = found.entity(source, file.at(name))
            entity.multiple |= slot.get("type") == "list"
            entity.type = _SLOT_TYPES.get(slot.get("type"), entity.type)
            for value in slot.get("values") or ():
                entity.add_value(str(value), ())
