"""Download the general model's public corpora, and write each as JSON Lines with a schema."""

import csv
import gzip
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import srsly
import typer

from spacy_pcd.formats.dataset import Dataset
from spacy_pcd.formats.records import CharSpan, Record
from spacy_pcd.formats.segments import Segment, to_record
from spacy_pcd.formats.tags import tagged_record

from ..download import download, fetch, rows_of

SGD_FILES = {"train": 127, "dev": 20, "test": 34}
_MASSIVE_SPAN = re.compile(r"\[(\w+) : (.*?)\]")


def read_sgd_dialogues(path: Path) -> Iterator[Record]:
    """A record for each turn and service. Slots with a closed set of values have no spans."""
    for dialogue in srsly.read_json(path):
        for turn in dialogue["turns"]:
            for frame in turn["frames"]:
                spans = [
                    CharSpan(s["start"], s["exclusive_end"], s["slot"]) for s in frame["slots"]
                ]
                speaker = {"speaker": turn["speaker"].lower()}
                yield Record(turn["utterance"], sorted(spans), frame["service"], data=speaker)


def sgd() -> Iterator[Record]:
    source = rows_of("sgd")[0]
    for part, count in SGD_FILES.items():
        for number in range(1, count + 1):
            # These files are pinned by their commit; sources.tsv has no checksums for them.
            name = f"{part}/dialogues_{number:03}.json"
            yield from read_sgd_dialogues(fetch(source["repository"], source["commit"], name, None))


def sgd_wordings() -> tuple[dict[str, Any], dict[str, Any]]:
    """The makers' descriptions, and their five paraphrases of each slot of the training part."""
    schemas = [path for path in download("sgd") if path.name == "schema.json"]
    original = {p.parent.name: srsly.read_json(p) for p in schemas if "sgd_x" not in p.parts}
    descriptions = {
        service["service_name"]: {slot["name"]: slot["description"] for slot in service["slots"]}
        for services in original.values()
        for service in services
    }
    paraphrases = {
        path.parent.parent.name: {
            service["service_name"]: {
                slot["name"]: {"name": other["name"], "description": other["description"]}
                for slot, other in zip(service["slots"], reworded["slots"], strict=True)
            }
            for service, reworded in zip(original["train"], srsly.read_json(path), strict=True)
        }
        for path in schemas
        if "sgd_x" in path.parts
    }
    return descriptions, paraphrases


def massive() -> Iterator[Record]:
    for line in srsly.read_jsonl(download("massive_en")[0]):
        first, *rest = _MASSIVE_SPAN.split(line["annot_utt"])
        segments = [Segment(first, None)]
        for slot, value, after in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
            segments += [Segment(value, slot), Segment(after, None)]
        yield to_record(segments, line["scenario"])


def multidogo() -> Iterator[Record]:
    for path in download("multidogo"):
        with path.open(encoding="utf-8", newline="") as lines:
            for row in csv.DictReader(lines, delimiter="\t"):
                words, tags = row["utterance"].split(), row["slot-labels"].split()
                if len(words) == len(tags):  # a few hundred rows cannot be aligned
                    yield tagged_record(words, tags, path.parent.name)


def columns(name: str, domain: str | None) -> Iterator[Record]:
    for path in download(name):
        for record in Dataset(path, "conll").records:
            yield replace(record, domain=domain or path.parent.name)


READERS: dict[str, Callable[[], Iterator[Record]]] = {
    "massive_en": massive,
    "multidogo": multidogo,
    "multiconer2": lambda: columns("multiconer2", "multiconer"),
    "crossner": lambda: columns("crossner", None),
    "wnut17": lambda: columns("wnut17", "wnut17"),
    "sgd": sgd,
}


def main(corpora: Path) -> None:
    """Convert each corpus that has no folder yet."""
    for name, read in READERS.items():
        if (corpora / name).exists():
            continue
        corpora.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=corpora) as temporary:
            folder = Path(temporary, name)
            folder.mkdir()
            with gzip.open(folder / "all.jsonl.gz", "wt", encoding="utf-8") as file:
                file.writelines(json.dumps(record.to_dict()) + "\n" for record in read())
            descriptions, paraphrases = sgd_wordings() if name == "sgd" else ({}, {})
            srsly.write_json(folder / "schema.json", descriptions)
            srsly.write_json(folder / "schema_x.json", paraphrases)
            folder.rename(corpora / name)
        print(f"Converted {name}")


if __name__ == "__main__":
    typer.run(main)
