"""How long each format of examples takes to read, with its summary and its schema."""

import json
import time
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZipFile

import typer

from spacy_pcd.formats.dataset import Dataset
from spacy_pcd.formats.docbin import write_docbin
from spacy_pcd.formats.records import Record
from spacy_pcd.formats.segments import to_segments
from spacy_pcd.tagging import label_studio_task

from .datasets import snips


def _lines(items: Iterable[Any]) -> str:
    return "".join(f"{item if isinstance(item, str) else json.dumps(item)}\n" for item in items)


def _marked(record: Record, form: str) -> str:
    return "".join(form.format(text, slot) if slot else text for text, slot in to_segments(record))


def _tags(record: Record) -> list[tuple[str, str]]:
    return [
        (word, f"{'I' if i else 'B'}-{slot}" if slot else "O")
        for text, slot in to_segments(record)
        for i, word in enumerate(text.split())
    ]


def write_all(records: list[Record], folder: Path) -> list[Path]:
    plain = [record.to_dict() for record in records]
    tasks = [
        label_studio_task({**r, "spans": [{**s, "text": None, "score": 1} for s in r["spans"]]})
        for r in plain
    ]
    parts = [
        [{"text": t, "slot_name": s, "meta": s or ""} for t, s in to_segments(r)] for r in records
    ]
    files = {
        "records.jsonl": _lines(plain),
        "doccano.jsonl": _lines({"text": r.text, "label": r.spans} for r in records),
        "label-studio.json": json.dumps(
            [{"data": t["data"], "annotations": t["predictions"]} for t in tasks]
        ),
        "pairs.json": json.dumps([[r.text, {"entities": r.spans}] for r in records]),
        "snips.json": json.dumps({"intents": {"a": {"utterances": [{"data": p} for p in parts]}}}),
        "snips.yml": "type: intent\nname: a\nutterances:\n"
        + _lines(f"- {json.dumps(_marked(r, '[{1}]({0})'))}" for r in records),
        "rasa.yml": "nlu:\n- intent: a\n  examples: |\n"
        + _lines(f"    - {_marked(r, '[{}]({})')}" for r in records),
        "table.tsv": "text\n" + _lines(_marked(r, "[{}]({})") for r in records),
        "columns.conll": _lines(_lines(map(" ".join, _tags(r))) for r in records),
        "seq.in": _lines(r.text for r in records),
        "seq.out": _lines(" ".join(tag for _, tag in _tags(r)) for r in records),
    }
    for name, text in files.items():
        (folder / name).write_text(text, "utf-8")
    (folder / "docs.spacy").write_bytes(write_docbin(records, "en"))
    with ZipFile(folder / "dialogflow.zip", "w") as archive:
        archive.writestr("agent.json", '{"language": "en"}')
        archive.writestr("intents/a.json", '{"name": "a"}')
        archive.writestr("intents/a_usersays_en.json", json.dumps([{"data": p} for p in parts]))
    return sorted(path for path in folder.iterdir() if path.name != "seq.out")


def main(lines: int = 100_000) -> None:
    pool = [record for records in snips().values() for record in records]
    with TemporaryDirectory() as folder:
        for path in write_all([pool[i % len(pool)] for i in range(lines)], Path(folder)):
            started = time.perf_counter()
            dataset = Dataset(path)
            slots = len(dataset.schema.all_slots.slots)
            summary = dataset.summary().splitlines()[0]
            print(
                f"{path.name:20} {time.perf_counter() - started:5.1f} s  {slots} slots. {summary}"
            )
            del dataset


if __name__ == "__main__":
    typer.run(main)
