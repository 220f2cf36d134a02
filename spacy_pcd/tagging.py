"""Running a pipeline on records."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc
from spacy.util import minibatch

from .components.attributes import DOMAIN, DOMAIN_SCORES, get_score, get_value, group_spans
from .components.entity import EntityFinder
from .components.typer import SpanTyper, span_threshold
from .formats.docbin import plain_doc
from .formats.records import Record
from .schema import Schema

MAX_STRINGS = 100_000
FAINTEST = 0.05


def find_typer(nlp: Language) -> SpanTyper:
    for _, pipe in nlp.pipeline:
        if isinstance(pipe, SpanTyper):
            return pipe
    raise ValueError("The pipeline has no pcd_type component.")


def find_components(nlp: Language) -> tuple[EntityFinder, SpanTyper]:
    typer = find_typer(nlp)
    if typer.finder is None:
        raise ValueError("The pipeline has no pcd_entity component.")
    return typer.finder, typer


def set_threshold(nlp: Language, threshold: float) -> None:
    """Set the lowest `pcd_score` to keep. Raise it for precision, lower it for recall."""
    if not 0 <= threshold <= 1:
        raise ValueError(f"threshold must be between 0 and 1, not {threshold}.")
    typer = find_typer(nlp)
    thresholds = {typer: threshold}
    if typer.finder:
        thresholds[typer.finder] = min(typer.finder.threshold, span_threshold(threshold))
    for pipe, value in thresholds.items():
        pipe.threshold = nlp.get_pipe_config(pipe.name)["threshold"] = value


@contextmanager
def faint_spans(nlp: Language) -> Iterator[float]:
    """Keep unlikely spans too, for a while. Gives the threshold that they would have to reach."""
    typer = find_typer(nlp)
    before = {pipe: pipe.threshold for pipe in (typer, typer.finder) if pipe}
    for pipe, threshold in before.items():
        pipe.threshold = min(threshold, FAINTEST if pipe is typer else span_threshold(FAINTEST))
    try:
        yield before[typer]
    finally:
        for pipe, threshold in before.items():
            pipe.threshold = threshold


def check_context(schema: Schema, record: Record) -> None:
    try:
        schema.get_domain(record.domain).find_slots(record.requested)
    except ValueError as error:
        raise ValueError(f"{record.origin}: {error}") from None


def tag_records(
    nlp: Language, records: Iterable[Record], *, frames: bool = False
) -> Iterator[dict[str, Any]]:
    """Give each record with the spans that were found in it, and with its other keys."""
    typer = find_typer(nlp)
    for batch in minibatch(records, nlp.batch_size):
        for record in batch:
            if record.domain or record.requested:
                check_context(typer.schema, record)
        # A memory zone keeps the vocabulary from growing, but also the tokenizer's cache.
        with nlp.memory_zone() if len(nlp.vocab.strings) > MAX_STRINGS else nullcontext():
            docs = nlp.pipe(plain_doc(nlp, record) for record in batch)
            tagged = [
                {**record.data, **_findings(doc, typer.spans_key, frames)}
                for record, doc in zip(batch, docs, strict=True)
            ]
        yield from tagged


def _findings(doc: Doc, spans_key: str, frames: bool) -> dict[str, Any]:
    found: dict[str, Any] = {}
    if scores := doc.user_data.get(DOMAIN_SCORES):
        found["domain"] = doc.user_data[DOMAIN]
        found["domain_scores"] = {name: round(p, 4) for name, p in scores.items()}
    found["spans"] = [
        {
            "start": span.start_char,
            "end": span.end_char,
            "label": span.label_,
            "text": span.text,
            "score": round(get_score(span) or 0, 4),
            "value": get_value(span),
        }
        for span in group_spans(doc, spans_key)
    ]
    return {**found, "slots": doc._.pcd_slots} if frames else found


def by_uncertainty(nlp: Language, records: Iterable[Record]) -> list[dict[str, Any]]:
    """Tag records, and put first those with the most wrong decisions to be expected."""
    with faint_spans(nlp) as threshold:
        tagged = list(tag_records(nlp, records))
    for record in tagged:
        doubts = (min(span["score"], 1 - span["score"]) for span in record["spans"])
        record["uncertainty"] = round(sum(doubts), 4)
        record["spans"] = [span for span in record["spans"] if span["score"] >= threshold]
    return sorted(tagged, key=lambda record: -record["uncertainty"])


def label_studio_task(tagged: dict[str, Any]) -> dict[str, Any]:
    """For Label Studio's template "Named Entity Recognition"."""
    results = [
        {
            "from_name": "label",
            "to_name": "text",
            "type": "labels",
            "value": {key: span[key] for key in ("start", "end", "text", "score")}
            | {"labels": [span["label"]]},
        }
        for span in tagged["spans"]
    ]
    data = {key: value for key, value in tagged.items() if key != "spans"}
    return {"data": data, "predictions": [{"model_version": "spacy-pcd", "result": results}]}
