"""Adapting the general model to labelled examples."""

from collections.abc import Sequence
from dataclasses import replace
from random import Random

import torch
from spacy.language import Language
from tqdm import trange

from ..components.alignment import visible_words
from ..formats.records import Record, RecordsLike, read_records
from ..formats.schemas import read_schema
from ..models.lines import Line
from ..schema import DEFAULT_DOMAIN, Domain, Schema, SchemaLike
from ..training import variation
from ..training.corpus import make_example
from ..training.trainer import Trainer
from ..training.variation import Variation
from .pipeline import THRESHOLD, load
from .rehearsal import read_rehearsal

LINES_PER_STEP = 16
ENCODER_RATE = 1.5e-4
HEAD_RATE = 5e-4
DROPOUT = 0.1
REHEARSE = 0.5


def count_steps(n_lines: int) -> int:
    return max(40, round(120 * (n_lines / 50) ** 0.65))


def fit(
    schema: SchemaLike | None,
    examples: RecordsLike,
    *,
    seed: int = 0,
    threshold: float = THRESHOLD,
    progress: bool = True,
) -> Language:
    """Get the general model, adapted to labelled examples.

    schema: As for `load`. With None, the slots are the labels in the examples.
    examples: The path of a JSON Lines file, or a list of records.
    seed: The same seed gives the same pipeline on the same machine.
    threshold: The lowest `pcd_score` to keep.
    progress: Whether to show a progress bar on standard error.
    """
    records = list(read_records(examples))
    schema = _checked_schema(schema, records)
    nlp = load(schema, threshold=threshold)
    finder, typer = (pipe for _, pipe in nlp.pipeline)
    by_domain: dict[Domain, list[Line]] = {}
    for line in finder.gold_lines([make_example(nlp, record) for record in records], report=True):
        if line.words:
            by_domain.setdefault(line.domain, []).append(line)

    rng = Random(seed)
    rehearsal = read_rehearsal()
    strange_words = _value_words(rehearsal)
    variations = [
        Variation(lines, lambda text: visible_words(nlp.make_doc(text))[0], strange_words, rng)
        for lines in by_domain.values()
    ]
    sizes = [len(lines) for lines in by_domain.values()]
    steps = count_steps(sum(sizes))
    trainer = Trainer(
        finder, typer, steps=steps, encoder_rate=ENCODER_RATE, head_rate=HEAD_RATE, dropout=DROPOUT
    )
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        for _ in trange(steps, desc="Fitting", unit="step", disable=not progress):
            lines = rng.choices(variations, sizes)[0].draw(LINES_PER_STEP)
            trainer.step(lines + (rng.choice(rehearsal) if rng.random() < REHEARSE else []))
    if variation.LISTED:
        seen = {v.domain.name: v.seen_values() for v in variations}
        schema = Schema(
            Domain(
                n,
                [
                    replace(s, examples=[*s.phrases, *seen.get(n, {}).get(s.name, [])])
                    for s in d.slots
                ],
            )
            for n, d in schema.domains.items()
        )
        finder.set_schema(schema)
        typer.set_schema(schema)
    return nlp


def _value_words(episodes: Sequence[Sequence[Line]]) -> list[str]:
    words = {
        word.lower()
        for lines in episodes
        for line in lines
        for span in line.spans
        for word in line.words[span.start : span.end]
    }
    return sorted(filter(str.isalpha, words))


def _checked_schema(given: SchemaLike | None, records: Sequence[Record]) -> Schema:
    if not any(record.spans for record in records):
        raise ValueError(
            f"There is nothing to learn from: none of the {len(records)} examples has a span. "
            'Mark values as "spans": [[start, end, "slot"]], or use spacy_pcd.load with none.'
        )
    if given is None:
        labels: dict[str, set[str]] = {}
        for record in records:
            labels.setdefault(record.domain or DEFAULT_DOMAIN, set()).update(
                span.label for span in record.spans
            )
        return Schema.from_labels(labels)
    schema = read_schema(given)
    for record in records:
        try:
            schema.check_labels(record.domain, {span.label for span in record.spans})
        except ValueError as error:
            raise ValueError(f"{record.origin}: {error}") from None
    return schema
