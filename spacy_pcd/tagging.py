"""Running a pipeline on records."""

from collections.abc import Iterable, Iterator
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc
from spacy.util import minibatch

from .components.typer import SpanTyper
from .formats.records import Record


def find_typer(nlp: Language) -> SpanTyper:
    for _, pipe in nlp.pipeline:
        if isinstance(pipe, SpanTyper):
            return pipe
    raise ValueError("The pipeline has no pcd_type component.")


def set_threshold(nlp: Language, threshold: float) -> None:
    typer = find_typer(nlp)
    typer.threshold = threshold
    if typer.finder:
        typer.finder.threshold = min(typer.finder.threshold, threshold)


def tag_records(nlp: Language, records: Iterable[Record]) -> Iterator[dict[str, Any]]:
    """Give each record with the spans that were found in it, and with its other keys."""
    typer = find_typer(nlp)

    def make_doc(record: Record) -> Doc:
        try:
            typer.schema.get_domain(record.domain)
            doc = nlp.make_doc(record.text)
        except ValueError as error:
            raise ValueError(f"{record.origin}: {error}") from None
        doc._.pcd_domain = record.domain
        return doc

    for batch in minibatch(records, nlp.batch_size):
        with nlp.memory_zone():
            tagged = [
                {**record.data, "spans": _spans(doc, typer.spans_key)}
                for record, doc in zip(batch, nlp.pipe(map(make_doc, batch)), strict=True)
            ]
        yield from tagged


def _spans(doc: Doc, spans_key: str) -> list[dict[str, Any]]:
    return [
        {
            "start": span.start_char,
            "end": span.end_char,
            "label": span.label_,
            "text": span.text,
            "score": round(span._.pcd_score, 4),
        }
        for span in doc.spans[spans_key]
    ]
