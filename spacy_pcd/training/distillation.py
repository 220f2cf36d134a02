"""A small, fast pipeline that learns from a larger one's output."""

import sys
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from random import Random
from typing import Any

import spacy
import torch
from spacy.language import Language
from tqdm import tqdm

from ..formats.dataset import Dataset, ExamplesLike
from ..formats.docbin import make_example
from ..formats.records import Record, parse_record
from ..formats.schemas import check_records
from ..formats.texts import read_texts, unlabelled_record
from ..models.lines import Line
from ..report.comparison import Comparison
from ..tagging import find_components, find_typer, tag_records
from .trainer import Trainer
from .variation import Lessons

WIDTH = 64
COMPONENTS: dict[str, dict[str, Any]] = {
    "pcd_entity": {
        "model": {
            "@architectures": "spacy_pcd.SchemaCRF.v1",
            "hidden": 48,
            "embed": {
                "@layers": "spacy_pcd.WordCharEmbed.v1",
                "word_width": WIDTH,
                "char_width": 0,
                "rows": 20000,
            },
        },
        "threshold": 0.25,
    },
    "pcd_type": {
        "model": {"@architectures": "spacy_pcd.SharedTyper.v1", "width": WIDTH, "hidden": 8},
        "threshold": 0.42,
        "calibration": [0.5, -0.2],
    },
}
MIN_TEXTS = 20
MAX_HELD_OUT = 500
LINES_PER_STEP = 64
RATE = 5e-3
DROPOUT = 0.15
LABELLED_SHARE = 0.15


def count_steps(n_lines: int) -> int:
    return max(300, round(2500 * (n_lines / 10_000) ** 0.5))


def distill(
    nlp: Language,
    texts: str | Path | Iterable[str | dict[str, Any] | Record],
    *,
    examples: ExamplesLike | Dataset | None = None,
    seed: int = 0,
    progress: bool = True,
) -> Language:
    """Get a small pipeline that tags as `nlp` does, with its schema and its tokenizer.

    texts: Unlabelled texts like those it will see: strings, records, or the path of a file.
    examples: Labelled lines to learn from as well, as for `fit`.

    The result's `meta["pcd_distillation"]` has its agreement with the teacher, and both speeds.
    """
    teacher, rng = find_typer(nlp), Random(seed)
    records = _distinct_texts(texts)
    labelled = (examples if isinstance(examples, Dataset) else Dataset(examples or [])).records
    check_records(teacher.schema, labelled)
    rng.shuffle(records)
    shown = tqdm(records, desc="Teacher", unit="text", disable=not progress)
    taught = [parse_record(r, "the teacher's output") for r in tag_records(nlp, shown)]
    n_held_out = min(len(taught) // 10, MAX_HELD_OUT)
    if not any(record.spans for record in taught[n_held_out:] + labelled):
        raise ValueError(f"The teacher found no slot in the {len(records):,} texts.")
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        student = _new_student(nlp)
        _train(student, taught[n_held_out:], labelled, rng, progress)
    held_out = [
        replace(r, spans=t.spans) for r, t in zip(records[:n_held_out], taught, strict=False)
    ]
    student.meta["pcd_distillation"] = report = {
        "agreement_f1": Comparison(student, held_out).total.fscore,
        "held_out_texts": n_held_out,
        "teacher_texts_per_second": _speed(nlp, held_out),
        "student_texts_per_second": _speed(student, held_out),
    }
    if progress:
        tqdm.write(
            f"Agreement with the teacher on {n_held_out} held-out texts: F1 "
            f"{100 * report['agreement_f1']:.1f}. Texts a second: teacher "
            f"{report['teacher_texts_per_second']:,}, "
            f"student {report['student_texts_per_second']:,}.",
            file=sys.stderr,
        )
    return student


def _distinct_texts(texts: str | Path | Iterable[Any]) -> list[Record]:
    """Repeats are dropped, or a text could be both held out and learned from."""
    records = (
        item
        if isinstance(item, Record)
        else unlabelled_record({"text": item} if isinstance(item, str) else item, f"text {i}")
        for i, item in enumerate(
            read_texts(Path(texts)) if isinstance(texts, str | Path) else texts, 1
        )
    )
    distinct = {(r.text, r.domain, *r.requested): r for r in records if r.text.strip()}
    if len(distinct) < MIN_TEXTS:
        raise ValueError(
            f"{len(distinct)} different texts are too few to distil from. "
            f"Give at least {MIN_TEXTS}, and thousands if you can."
        )
    return list(distinct.values())


def _new_student(nlp: Language) -> Language:
    teacher = find_typer(nlp)
    config = {"nlp": {"tokenizer": nlp.config["nlp"]["tokenizer"]}}
    student = spacy.blank(nlp.config["nlp"]["lang"], config=config)
    all_but_tokenizer = ["vocab", "meta.json", *nlp.component_names]
    student.from_bytes(nlp.to_bytes(exclude=all_but_tokenizer), exclude=all_but_tokenizer)
    for name, settings in COMPONENTS.items():
        pipe: Any = student.add_pipe(name, config={**settings, "spans_key": teacher.spans_key})
        pipe.cfg["learned_values"] = teacher.cfg["learned_values"]
        pipe.initialize(None, nlp=student, slots=teacher.cfg["schema"])
    return student


def _train(
    student: Language, taught: list[Record], labelled: list[Record], rng: Random, progress: bool
) -> None:
    finder, typer = find_components(student)
    domains = list(finder.schema.domains.values())

    def lines_of(records: Sequence[Record]) -> list[Line]:
        lines = finder.gold_lines([make_example(student, record) for record in records])
        for line, record in zip(lines, records, strict=True):
            if record.domain is None and "domain_scores" in record.data:  # it fits none
                line.domain, line.in_domain = rng.choice(domains), False
        return lines

    repeats = max(1, round(LABELLED_SHARE * len(taught) / max(len(labelled), 1)))
    lines = lines_of(taught) + lines_of(labelled) * repeats
    finder.cfg["known_domains"] = sorted({line.domain.name for line in lines if line.in_domain})
    strange_words = sorted(
        {word.lower() for line in lines for word in line.words if word.isalpha()}
    )
    lessons = Lessons(student, lines, strange_words, rng, list_values=False)
    steps = count_steps(len(lines))
    trainer = Trainer(
        finder, typer, steps=steps, encoder_rate=RATE, head_rate=RATE, dropout=DROPOUT
    )
    batches = islice(lessons.batches(LINES_PER_STEP, n_domains=8), steps)
    for batch in tqdm(batches, "Student", steps, unit="step", disable=not progress):
        trainer.step(batch, lessons.rivals())
    finder.export()
    typer.export()


def _speed(nlp: Language, records: Sequence[Record]) -> int:
    started = time.perf_counter()
    return round(len(list(tag_records(nlp, records))) / (time.perf_counter() - started))
