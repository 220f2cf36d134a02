"""The benchmarks' lines, and the splits that the papers use."""

import random
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import srsly

from scripts.download import download
from spacy_pcd.formats.dataset import Dataset
from spacy_pcd.formats.records import Record, parse_record
from spacy_pcd.formats.tags import tagged_record

SNIPS_DEV_END = 500
AUXILIARY_LINES = 8000


class Split(NamedTuple):
    train: list[Record]
    dev: list[Record]
    test: list[Record]
    unlabelled: Sequence[str] = ()


def labels_of(records: Iterable[Record]) -> list[str]:
    return sorted({span.label for record in records for span in record.spans})


def snips() -> dict[str, list[Record]]:
    """Each domain's lines, in the order that Coach, PCD and RCSF used."""
    domains = {}
    for path in download("snips_coach"):
        rows = (line.split("\t") for line in path.read_text("utf-8").strip().split("\n"))
        domains[path.stem] = [tagged_record(w.split(), t.split(), path.stem) for w, t in rows]
    return domains


def smp() -> dict[str, list[Record]]:
    """Each domain's lines, shuffled once. Values have no offsets: the longest is placed first."""
    [path] = download("smp")
    domains: dict[str, list[Record]] = {}
    for item in srsly.read_json(path):
        free, spans = item["text"], []
        for label, value in sorted(item["slots"].items(), key=lambda pair: -len(pair[1])):
            if (start := free.find(value)) >= 0:
                spans.append((start, start + len(value), label))
                free = free.replace(value, "\0" * len(value), 1)
        data = {"text": item["text"], "domain": item["domain"], "spans": spans}
        domains.setdefault(item["domain"], []).append(parse_record(data, str(path)))
    for lines in domains.values():
        random.Random(0).shuffle(lines)
    return {name: lines for name, lines in domains.items() if labels_of(lines)}


def split_target(lines: list[Record], shots: int, dev_end: int = SNIPS_DEV_END) -> Split:
    if not 0 <= shots < dev_end:
        raise SystemExit(f"shots must be from 0 to {dev_end - 1}.")
    return Split(lines[:shots], lines[shots:dev_end], lines[dev_end:])


def named_entities() -> list[Record]:
    """MultiCoNER 2, in the place of OntoNotes, cut to about the size of the semantic tags."""
    records = Dataset(download("multiconer2")[0], "conll").records[:AUXILIARY_LINES]
    return [Record(record.text, record.spans) for record in records]


def semantic_tags() -> list[Record]:
    """The Parallel Meaning Bank's gold training lines, with a span for each tag."""
    records = []
    for block in download("pmb_semtag")[0].read_text("utf-8").strip().split("\n\n"):
        rows = [line.split("\t") for line in block.split("\n") if not line.startswith("#")]
        words = [row[0].replace("~", " ") for row in rows]
        records.append(tagged_record(words, [f"B-{row[3]}" for row in rows], None))
    return records


def tenth(dataset: str, seed: int, percent: int = 10) -> Split:
    """The second paper's setting: a share of the training split of ATIS or an MIT corpus."""
    files = download(dataset)
    rng = random.Random(seed)
    if dataset == "atis":
        parts = {p.parent.name: Dataset(p).records for p in files if p.name == "seq.in"}
        train, dev, test = parts["train"], parts["valid"], parts["test"]
    else:
        train, test = (Dataset(path, "conll").records for path in files)
        rng.shuffle(train)
        train, dev = train[: len(train) * 4 // 5], train[len(train) * 4 // 5 :]
    texts = [line.text for line in train + dev]
    return Split(rng.sample(train, round(len(train) * percent / 100)), dev, test, texts)


def restaurants8k(part: str) -> list[Record]:
    """Read "test", or "train_N": the official 1 / 2**N of the training lines."""
    [path] = (path for path in download("restaurants8k") if path.stem == part)
    records = []
    for i, item in enumerate(srsly.read_json(path), 1):
        spans = [
            (label["valueSpan"].get("startIndex", 0), label["valueSpan"]["endIndex"], label["slot"])
            for label in item.get("labels", ())
        ]
        requested = item.get("context", {}).get("requestedSlots", [])
        data = {"text": item["userInput"]["text"], "spans": spans, "requested": requested}
        records.append(parse_record(data, f"{path}, item {i}"))
    return records
