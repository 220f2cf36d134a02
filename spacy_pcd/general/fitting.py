"""Adapting the general model to labelled examples."""

from collections import Counter
from collections.abc import Sequence
from itertools import islice
from random import Random
from typing import Any

import spacy
import torch
from spacy.language import Language
from spacy.scorer import PRFScore
from spacy.util import logger
from tqdm import tqdm

from ..formats.dataset import Dataset, ExamplesLike
from ..formats.docbin import make_example
from ..formats.schemas import check_records, read_schema
from ..models.lines import Line
from ..report.comparison import Comparison
from ..schema import Schema, SchemaLike
from ..training.trainer import Trainer
from ..training.variation import Lessons
from .calibration import USUAL, fit_calibration
from .pipeline import THRESHOLD, add_components
from .rehearsal import read_rehearsal

LINES_PER_STEP = 16
DOMAINS_PER_STEP = 2
DROPOUT = 0.1
REHEARSAL_RATE = 0.75
FROZEN_LAYERS = 2  # a quarter faster, and as accurate
MIN_LINES_TO_ESTIMATE = 40
MAX_HELD_OUT = 200
ESTIMATE_AT = 0.35  # of the steps


def count_steps(n_lines: int) -> int:
    return max(40, round(120 * (n_lines / 50) ** 0.55))


def learning_rate(n_lines: int) -> float:
    """Few lines gain nothing from long strides, which cost other slots their accuracy."""
    return min(1e-4 * (n_lines / 50) ** 0.4, 2e-4)


def fit(
    schema: SchemaLike | None,
    examples: ExamplesLike | Dataset,
    *,
    seed: int = 0,
    threshold: float = THRESHOLD,
    progress: bool = True,
) -> Language:
    """Get the general model, adapted to labelled examples.

    schema: As for `load`. With None, it is derived from the examples.
    examples: The path of a file or a folder in any format of examples, or a list of records.
    seed: The same seed gives the same pipeline on the same machine.
    threshold: The lowest `pcd_score` to keep.
    progress: Whether to show a progress bar on standard error.

    With 40 lines or more, `nlp.meta["pcd_estimate"]` says how good the result probably is.
    """
    dataset = examples if isinstance(examples, Dataset) else Dataset(examples)
    schema = learnable_schema(schema, dataset)
    if dataset is not examples and dataset.notes():
        logger.warning("%s", dataset.summary())
    return adapt(schema, dataset, seed=seed, threshold=threshold, progress=progress)


def adapt(
    schema: Schema,
    dataset: Dataset,
    *,
    seed: int,
    threshold: float = THRESHOLD,
    progress: bool = True,
) -> Language:
    """Train on examples that `learnable_schema` has passed."""
    nlp = spacy.blank("en")
    finder, typer = add_components(nlp, schema, threshold, calibration=(1.0, 0.0))
    encoder = finder.network.embed
    frozen = (encoder.shapes, encoder.norm, encoder.layers[:FROZEN_LAYERS])
    for part in frozen:
        part.requires_grad_(False)
    rng, rehearsal = Random(seed), read_rehearsal()
    records = rng.sample(dataset.records, len(dataset.records))
    lines = finder.gold_lines([make_example(nlp, record) for record in records])
    steps, rate = count_steps(len(lines)), learning_rate(len(lines))
    trainer = Trainer(
        finder, typer, steps=steps, encoder_rate=rate, head_rate=3 * rate, dropout=DROPOUT
    )
    n_held_out = min(len(lines) // 5, MAX_HELD_OUT) if len(lines) >= MIN_LINES_TO_ESTIMATE else 0
    bar = tqdm(total=steps, desc="Fitting", unit="step", disable=not progress)

    def learn(some: Sequence[Line], until: int) -> None:
        lessons = Lessons(nlp, some, _value_words(rehearsal), rng, list_values=True)
        batches = lessons.batches(LINES_PER_STEP, DOMAINS_PER_STEP)
        for batch in islice(batches, until - trainer.steps_done):
            batch += rng.choice(rehearsal) if rng.random() < REHEARSAL_RATE else []
            trainer.step(batch, lessons.rivals())
            bar.update()
        for pipe in (finder, typer):
            pipe.cfg["learned_values"] = lessons.seen_values()
            pipe.set_schema(schema)

    calibration = list(USUAL)
    with bar, torch.random.fork_rng():
        torch.manual_seed(seed)
        # Some lines join late, so that they can first tell how well new lines are tagged.
        if any(line.spans for line in lines[:n_held_out]) and any(
            line.spans for line in lines[n_held_out:]
        ):
            learn(lines[n_held_out:], until=round(ESTIMATE_AT * steps))
            comparison = Comparison(nlp, records[:n_held_out])
            nlp.meta["pcd_estimate"] = _estimate(comparison.total, n_held_out)
            calibration = fit_calibration(comparison)
        learn(lines, until=steps)
    for part in frozen:
        part.requires_grad_(True)
    typer.calibration = nlp.get_pipe_config(typer.name)["calibration"] = calibration
    finder.export()
    typer.export()
    return nlp


def _estimate(total: PRFScore, n_lines: int) -> dict[str, Any]:
    return {"f1": total.fscore, "lines": n_lines, "spans": total.tp + total.fn}


def _value_words(episodes: Sequence[Sequence[Line]]) -> list[str]:
    words = {
        word.lower()
        for lines in episodes
        for line in lines
        for span in line.spans
        for word in line.words[span.start : span.end]
    }
    return sorted(filter(str.isalpha, words))


def learnable_schema(given: SchemaLike | None, dataset: Dataset) -> Schema:
    """Get the schema, or say why the examples cannot be learned from."""
    n_spans = sum(len(record.spans) for record in dataset.records)
    if not n_spans:
        raise ValueError(
            f"There is nothing to learn from: none of the {len(dataset.records)} examples has a "
            'span. Mark values as "spans": [[start, end, "slot"]], or use spacy_pcd.load with none.'
        )
    if len(dataset.off_edges) > max(n_spans / 2, 2):
        raise ValueError(
            f"{len(dataset.off_edges)} of {n_spans} spans start or end inside a word, the first in "
            f"{dataset.off_edges[0]}. Check that offsets count characters from 0, with the end "
            "left out. `fit` is for English; train other languages with `spacy train`."
        )
    schema = dataset.schema if given is None else read_schema(given)
    check_records(schema, dataset.records)
    _check_values(schema, dataset)
    return schema


def _check_values(schema: Schema, dataset: Dataset) -> None:
    """Note labelled values that their slot rules out, and refuse a slot that rules out most."""
    counts: Counter[str] = Counter()
    ruled_out: dict[str, list[str]] = {}
    for record in dataset.records:
        domain = schema.get_domain(record.domain)
        for start, end, label in record.spans:
            counts[label] += 1
            if not domain.slots[domain.index[label]].accepts(value := record.text[start:end]):
                ruled_out.setdefault(label, []).append(f"{record.origin} ({value!r})")
    for label, places in ruled_out.items():
        if 2 * len(places) > counts[label]:
            raise ValueError(
                f"{places[0]}: the closed list or the pattern of {label!r} rules out "
                f"{len(places)} of its {counts[label]} labelled values. Widen it."
            )
        dataset.found.notes[f"values that the schema rules out for {label}"] = places
