"""The attributes of Docs and Spans that the components read and set.

The components use the keys under which spaCy stores these, as `._` would cost more than the
smallest models do. What is stored is plain data, so that a Doc can cross to another process.
"""

import json
from contextlib import suppress
from typing import Any

from spacy.tokens import Doc, Span

SPANS_KEY = "pcd"
UNTYPED = ""

Key = Any  # a tuple, though spaCy's own annotations say that user data has text keys


def _doc_key(name: str) -> Key:
    return ("._.", name, None, None)


DOMAIN = _doc_key("pcd_domain")
DOMAIN_SCORES = _doc_key("pcd_domain_scores")
REQUESTED = _doc_key("pcd_requested")
NOW = _doc_key("pcd_now")
FRAME = _doc_key("pcd_frame")  # the span group, and the slots that take several values


def scores_key(span: Span) -> Key:
    """spaCy keys by offsets alone. Keeping scores by label stops another component's entity
    on the same words from showing ours."""
    return ("._.", "pcd_scores", span.start_char, span.end_char)


def value_key(span: Span) -> Key:
    return ("._.", "pcd_json_value", span.start_char, span.end_char)


def given_domain(doc: Doc) -> str | None:
    """The Doc's domain, unless an earlier run chose it."""
    name, scores = doc.user_data.get(DOMAIN), doc.user_data.get(DOMAIN_SCORES)
    return None if scores and name == max(scores, key=scores.get) else name


def group_spans(doc: Doc, spans_key: str) -> list[Span]:
    """Get a group's spans. Merging tokens breaks a group, but our scores keep the offsets."""
    with suppress(IndexError):
        spans = list(doc.spans.get(spans_key, ()))
        if all(_offsets(span) == _offsets(doc[span.start : span.end]) for span in spans):
            return spans
    data: dict[Key, Any] = doc.user_data
    found = (
        doc.char_span(key[2], key[3], max(scores), alignment_mode="expand")
        for key, scores in data.items()
        if isinstance(key, tuple) and key[:2] == ("._.", "pcd_scores") and scores
    )
    return sorted(filter(None, found))


def _offsets(span: Span) -> tuple[int, int]:
    return span.start_char, span.end_char


def get_score(span: Span) -> float | None:
    return (span.doc.user_data.get(scores_key(span)) or {}).get(span.label_)


def get_value(span: Span) -> Any:
    if get_score(span) is None:
        return None
    stored = span.doc.user_data.get(value_key(span))
    return span.text if stored is None else json.loads(stored)


def get_slots(doc: Doc) -> dict[str, Any]:
    spans_key, multiple = doc.user_data.get(FRAME) or ("", ())
    by_slot: dict[str, list[Span]] = {}
    for span in group_spans(doc, spans_key):
        by_slot.setdefault(span.label_, []).append(span)
    return {
        slot: list(map(get_value, spans))
        if slot in multiple
        else get_value(max(spans, key=lambda span: get_score(span) or 0))
        for slot, spans in by_slot.items()
    }


for _key in (DOMAIN, DOMAIN_SCORES, REQUESTED, NOW, FRAME):
    Doc.set_extension(_key[1], default=None, force=True)
Doc.set_extension("pcd_slots", getter=get_slots, force=True)
Span.set_extension("pcd_scores", default=None, force=True)
Span.set_extension("pcd_json_value", default=None, force=True)
Span.set_extension("pcd_score", getter=get_score, force=True)
Span.set_extension("pcd_value", getter=get_value, force=True)
