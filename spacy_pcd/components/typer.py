"""`pcd_type`: names the slot that each span fills."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from spacy.language import Language
from spacy.tokens import Doc, Span
from spacy.training import Example
from thinc.api import Model

from ..models.lines import Line, Window, WordSpan, batch_for_prediction, cut_windows
from ..models.typer import SharedTyper
from ..schema import Domain, SchemaLike
from . import SPANS_KEY, UNTYPED
from .alignment import visible_words
from .assignment import assign_slots, calibrate
from .base import SlotPipe
from .entity import EntityFinder

DEFAULT_MODEL = {
    "@architectures": "spacy_pcd.MarkerTyper.v1",
    "embed": {"@layers": "spacy_pcd.WordCharEmbed.v1"},
}

Typed = tuple[Span, str, float]


class SpanTyper(SlotPipe):
    """Labels the spans of a span group, and copies those that fit into `doc.ents`."""

    def __init__(
        self,
        *args: Any,
        repeat_factor: float,
        calibration: Sequence[float],
        finder: EntityFinder | None,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        if not 0 < repeat_factor <= 1:
            raise ValueError(f"repeat_factor must be above 0 and at most 1, not {repeat_factor}.")
        self.repeat_factor = repeat_factor
        self.calibration = calibration
        self.finder = finder

    def initialize(
        self,
        get_examples: Callable[[], Iterable[Example]] | None,
        *,
        nlp: Language | None = None,
        slots: Any = None,
        pretrained: str | None = None,
    ) -> None:
        """Draw or load the weights, and set the schema: `slots`, or else `pcd_entity`'s."""
        if nlp is not None:
            self.finder = _find_finder(nlp, self.spans_key)
            pipes = [pipe for _, pipe in nlp.components]
            if self.finder and self in pipes[: pipes.index(self.finder)]:
                raise ValueError(f"'{self.name}' must come after '{self.finder.name}'.")
        if self.finder and slots is None and not self.finder.cfg["schema_grows"]:
            slots = self.finder.schema
        self._initialize(get_examples, slots, pretrained, report=not self.finder)

    def windows(self, lines: Sequence[Line]) -> list[Window]:
        if isinstance(self.network, SharedTyper):
            if self.finder is None or not self.finder.network.shares_encoding:
                raise ValueError(
                    f"'{self.name}' reads the encoding of a pcd_entity with a SchemaCRF model, "
                    "which must come before it. That component may be disabled, but not excluded."
                )
            self.finder.encode([line for line in lines if line.spans and not line.encoding])
        return [window for window in cut_windows(lines) if window.spans]

    def predict(self, docs: Iterable[Doc]) -> list[list[Typed]]:
        self._require_initialized()
        read = [self._read(doc) for doc in docs]
        typed: list[list[Typed]] = [[] for _ in read]
        for windows in batch_for_prediction(self.windows([line for line, _ in read])):
            types = self.model.predict(self.make_batch(windows)).softmax(1).cpu().numpy()
            ends = np.cumsum([len(window.spans) for window in windows])
            for window, rows in zip(windows, np.split(types, ends[:-1]), strict=True):
                typed[window.source] += self._type_window(window, rows, *read[window.source])
        return typed

    def _read(self, doc: Doc) -> tuple[Line, list[Span]]:
        if self.spans_key not in doc.spans:
            raise ValueError(
                f"'{self.name}' found no doc.spans['{self.spans_key}']. It must come after "
                "'pcd_entity', or after another component that writes that span group."
            )
        words, tokens = visible_words(doc)
        line = Line(words, self._domain_of(doc))
        if not self.schema.all_slots.slots:
            raise ValueError(f"'{self.name}' has no slots. Give it a schema, or labelled examples.")
        encoded = self.finder.encoded_lines.pop(doc, None) if self.finder else None
        # A component in between may have merged tokens, or set another domain.
        if encoded and encoded.words == words and encoded.domain is line.domain:
            line.encoding = encoded.encoding
        spans = []
        for span in doc.spans[self.spans_key]:
            start, end = bisect_left(tokens, span.start), bisect_left(tokens, span.end)
            if start < end and line.domain.slots:
                line.spans.append(WordSpan(start, end))
                spans.append(span)
        return line, spans

    def _domain_of(self, doc: Doc) -> Domain:
        # After loading, the two components hold equal schemas. Sharing one shares its caches.
        other = self.finder or self
        if self.schema is not other.schema and self.cfg["schema"] == other.cfg["schema"]:
            self.schema = other.schema
        return super()._domain_of(doc)

    def _type_window(
        self, window: Window, types: np.ndarray, line: Line, all_spans: list[Span]
    ) -> Iterable[Typed]:
        spans = [all_spans[i] for i in window.span_ids]
        bounds = [(span._.pcd_scores or {}).get(UNTYPED, 1.0) for span in spans]
        chosen = assign_slots(window, types, bounds, self.repeat_factor)
        for i, span, (slot, score) in zip(window.span_ids, spans, chosen, strict=True):
            # A span in a margin is typed by the window that it starts in.
            if window.first <= line.spans[i].start - window.offset < window.last:
                yield span, line.domain.slots[slot].name, calibrate(score, *self.calibration)

    def set_annotations(self, docs: Iterable[Doc], scores: Sequence[list[Typed]]) -> None:
        for doc, typed in zip(docs, scores, strict=True):
            filled = []
            for span, label, score in sorted(typed, key=lambda item: item[0].start):
                earlier = span._.pcd_scores or {}
                # Another component's span is typed however unsure the model is.
                if score > 0 and (score >= self.threshold or UNTYPED not in earlier):
                    filled.append(
                        Span(doc, span.start, span.end, label, span.kb_id, span_id=span.id)
                    )
                    span._.pcd_scores = {**earlier, label: score}
                else:
                    span._.pcd_scores = None
            doc.spans[self.spans_key] = filled
            ents = list(doc.ents)
            taken = {i for ent in ents for i in range(ent.start, ent.end)}
            for span in sorted(filled, key=len, reverse=True):
                if taken.isdisjoint(range(span.start, span.end)):
                    taken.update(range(span.start, span.end))
                    ents.append(span)
            doc.set_ents(ents)


def _find_finder(nlp: Language, spans_key: str) -> EntityFinder | None:
    finders = [pipe for _, pipe in nlp.components if isinstance(pipe, EntityFinder)]
    return next((pipe for pipe in finders if pipe.spans_key == spans_key), None)


@Language.factory(
    "pcd_type",
    requires=["doc.spans"],
    assigns=["doc.ents", "doc.spans", "token.ent_iob", "token.ent_type", "span._.pcd_score"],
    default_config={
        "model": DEFAULT_MODEL,
        "spans_key": SPANS_KEY,
        "threshold": 0.3,
        "repeat_factor": 1.0,
        "calibration": [1.0, 0.0],
        "scorer": {"@scorers": "spacy_pcd.slot_scorer.v1"},
    },
    default_score_weights={"ents_f": 1.0, "ents_p": 0.0, "ents_r": 0.0, "ents_per_type": None},
)
def make_span_typer(
    nlp: Language,
    name: str,
    model: Model,
    spans_key: str,
    threshold: float,
    repeat_factor: float,
    calibration: list[float],
    scorer: Callable | None,
) -> SpanTyper:
    return SpanTyper(
        nlp.vocab,
        model,
        name,
        spans_key=spans_key,
        threshold=threshold,
        repeat_factor=repeat_factor,
        calibration=calibration,
        finder=_find_finder(nlp, spans_key),
        scorer=scorer,
    )


def set_schema(nlp: Language, schema: SchemaLike) -> None:
    """Replace the slots of a trained pipeline, at once and with no training."""
    pipes = [pipe for _, pipe in nlp.components if isinstance(pipe, SlotPipe)]
    if not pipes:
        raise ValueError("The pipeline has neither a pcd_entity nor a pcd_type component.")
    for pipe in pipes:
        pipe.set_schema(schema)
        schema = pipe.schema
