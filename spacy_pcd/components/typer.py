"""`pcd_type`: names the slot that each span fills."""

import json
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from spacy.language import Language
from spacy.tokens import Doc, Span
from spacy.training import Example

from ..formats.schemas import read_schema
from ..models.batch import Batch, Encoding
from ..models.lines import Line, Window, WordSpan, batch_for_prediction, cut_windows
from ..models.network import probabilities
from ..schema import Domain, SchemaLike, Slot
from ..values import Context, read_now, value_of
from .alignment import set_domain, visible_words
from .assignment import assign_slots, calibrate
from .attributes import (
    DOMAIN,
    DOMAIN_SCORES,
    FRAME,
    NOW,
    UNTYPED,
    get_score,
    group_spans,
    scores_key,
    value_key,
)
from .base import SlotPipe
from .entity import EntityFinder
from .hints import favour_slots, rule_out


class Typed(NamedTuple):
    line: Line
    spans: list[Span]
    bounds: list[float | None]  # how probably each is a span; None if another component found it
    slots: list[tuple[Slot, float] | None]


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
            self.finder = find_finder(nlp, self.spans_key)
            pipes = [pipe for _, pipe in nlp.components]
            if self.finder and self in pipes[: pipes.index(self.finder)]:
                raise ValueError(f"'{self.name}' must come after '{self.finder.name}'.")
        if self.finder and slots is None and not self.finder.cfg["schema_grows"]:
            slots = self.finder.cfg["schema"]
        self._initialize(get_examples, slots, pretrained, report=not self.finder)

    def windows(self, lines: Sequence[Line]) -> list[Window]:
        if finder := self._shared_finder():
            unread = [line for line in lines if line.spans and line.emissions is None]
            if unread:
                finder.embed(unread)
                finder.emit(unread)
        return [window for window in cut_windows(lines) if window.spans]

    def make_batch(self, lines: Sequence[Line], rivals: Sequence[Domain] = ()) -> Batch:
        batch = super().make_batch(lines)
        if finder := self._shared_finder():
            slots = finder.network.slot_vectors(batch)
            batch.encoding = Encoding(batch.stored_emissions(), batch.stored_states(), slots)
        return batch

    def _shared_finder(self) -> EntityFinder | None:
        if not (needed := self.network.reads):
            return None
        if self.finder is None or not isinstance(self.finder.network, needed):
            raise ValueError(
                f"'{self.name}' reads the encoding of a pcd_entity with a {needed[0].__name__} "
                "model, which must come before it. It may be disabled, but not excluded."
            )
        return self.finder

    def predict(self, docs: Iterable[Doc]) -> list[Typed]:
        self._require_initialized()
        if not self.schema.all_slots.slots:
            raise ValueError(f"'{self.name}' has no slots. Give it a schema, or labelled examples.")
        # After loading, the two components hold equal schemas. Sharing one shares its caches.
        other = self.finder or self
        if self.schema is not other.schema and self.cfg["schema"] == other.cfg["schema"]:
            self.schema = other.schema
        typed = [self._read(doc) for doc in docs]
        shared = self._shared_finder()
        sees_hints = shared and shared.network.reads_schema
        for windows in batch_for_prediction(self.windows([one.line for one in typed])):
            types, at = probabilities(self.model.predict(self.make_batch(windows))), 0
            for window in windows:
                rows, at = types[at : at + len(window.spans)], at + len(window.spans)
                rows = rows if sees_hints else favour_slots(window, rows)
                self._type_window(window, rows, typed[window.source])
        return typed

    def _read(self, doc: Doc) -> Typed:
        if self.spans_key not in doc.spans:
            raise ValueError(
                f"'{self.name}' found no doc.spans['{self.spans_key}']. It must come after "
                "'pcd_entity', or after another component that writes that span group."
            )
        domain = self.schema.get_domain(doc.user_data.get(DOMAIN))
        found = self.finder.found.pop(doc, None) if self.finder else None
        # A component in between may have merged tokens, or set another domain.
        if found and found.n_tokens == len(doc) and found.line.domain is domain:
            line, tokens, spans = found.line, found.tokens, list(doc.spans[self.spans_key])
        else:
            spans = group_spans(doc, self.spans_key)
            words, tokens = visible_words(doc)
            set_domain(line := Line(words, domain), domain, doc, tokens)
        typed = Typed(line, [], [], [])
        fits_none = doc.user_data.get(DOMAIN_SCORES) and doc.user_data.get(DOMAIN) is None
        if fits_none or not domain.slots:
            return typed
        for span in spans:
            start, end = bisect_left(tokens, span.start), bisect_left(tokens, span.end)
            if start < end:
                line.spans.append(WordSpan(start, end))
                typed.spans.append(span)
                typed.bounds.append((doc.user_data.get(scores_key(span)) or {}).get(UNTYPED))
                typed.slots.append(None)
        return typed

    def _type_window(self, window: Window, types: np.ndarray, typed: Typed) -> None:
        if window.domain.strict_slots:
            types = rule_out(typed.line, [typed.line.spans[i] for i in window.span_ids], types)
        bounds = [typed.bounds[i] or 1.0 for i in window.span_ids]
        chosen = assign_slots(window, types, bounds, self.repeat_factor)
        for i, (slot, score) in zip(window.span_ids, chosen, strict=True):
            # A span in a margin is typed by the window that it starts in.
            if window.first <= typed.line.spans[i].start - window.offset < window.last:
                typed.slots[i] = window.domain.slots[slot], calibrate(score, *self.calibration)

    def set_annotations(self, docs: Iterable[Doc], scores: Sequence[Typed]) -> None:
        for doc, (line, spans, bounds, slots) in zip(docs, scores, strict=True):
            data, filled = doc.user_data, []
            earlier, blocked = _others_entities(doc)
            for span, bound, chosen in zip(spans, bounds, slots, strict=True):
                key = scores_key(span)
                data.pop(key, None)
                if bound is None:
                    data.pop(value_key(span), None)
                # Another component's span is typed however unsure the model is.
                if chosen and chosen[1] > 0 and (chosen[1] >= self.threshold or bound is None):
                    slot, score = chosen
                    span.label_ = slot.name
                    filled.append(span)
                    data[key] = {slot.name: score, UNTYPED: bound} if bound else {slot.name: score}
                    if slot.type or slot.values or slot.closed:
                        data[value_key(span)] = self._json_value(slot, span)
            data[FRAME] = (self.spans_key, line.domain.multiple)
            is_ours = None not in bounds
            doc.spans[self.spans_key] = filled if is_ours else sorted(filled)
            if earlier or blocked or not is_ours:
                filled = earlier + _where_free(filled, earlier + blocked)
            doc.set_ents(filled, blocked=blocked)

    def _json_value(self, slot: Slot, span: Span) -> str:
        now = read_now(span.doc.user_data.get(NOW))
        context = Context(now, self.schema.date_order, self.schema.region)
        return json.dumps(value_of(slot, span.text, context))


def span_threshold(threshold: float) -> float:
    """One for `pcd_entity` that lets through all that can reach this one after calibration."""
    return round(min(threshold**2, 0.1), 4)


def _others_entities(doc: Doc) -> tuple[list[Span], list[Span]]:
    """The entities that are not of an earlier run of ours, and the tokens that may be in none."""
    if not doc.has_annotation("ENT_IOB"):
        return [], []
    blocked = [doc[t.i : t.i + 1] for t in doc if t.ent_iob_ == "B" and not t.ent_type]
    return [ent for ent in doc.ents if get_score(ent) is None], blocked


def _where_free(spans: Sequence[Span], occupied: Sequence[Span]) -> list[Span]:
    free, taken = [], {i for span in occupied for i in range(span.start, span.end)}
    for span in sorted(spans, key=len, reverse=True):
        if taken.isdisjoint(range(span.start, span.end)):
            taken.update(range(span.start, span.end))
            free.append(span)
    return free


def find_finder(nlp: Language, spans_key: str) -> EntityFinder | None:
    finders = [pipe for _, pipe in nlp.components if isinstance(pipe, EntityFinder)]
    return next((pipe for pipe in finders if pipe.spans_key == spans_key), None)


def set_schema(nlp: Language, schema: SchemaLike) -> None:
    """Replace the slots of a trained pipeline, at once and with no training."""
    pipes = [pipe for _, pipe in nlp.components if isinstance(pipe, SlotPipe)]
    if not pipes:
        raise ValueError("The pipeline has neither a pcd_entity nor a pcd_type component.")
    schema = read_schema(schema)
    for pipe in pipes:
        pipe.set_schema(schema)
