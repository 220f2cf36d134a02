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


def split_target(lines: list[Record], shots: int) -> Split:
    if not 0 <= shots < SNIPS_DEV_END:
        raise SystemExit(f"shots must be from 0 to {SNIPS_DEV_END - 1}.")
    return Split(lines[:shots], lines[shots:SNIPS_DEV_END], lines[SNIPS_DEV_END:])


def tenth(dataset: str, seed: int) -> Split:
    """The second paper's setting: a tenth of the training split of ATIS or an MIT corpus."""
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
    return Split(rng.sample(train, round(len(train) / 10)), dev, test, texts)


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
