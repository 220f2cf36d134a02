"""Span scores as in CoNLL: a span counts when its boundaries and its label are both right."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from spacy.scorer import PRFScore
from spacy.tokens import Span
from spacy.training import Example

from .alignment import ink_edges
from .attributes import SPANS_KEY

Key = tuple[int, int, str]


def score_slots(examples: Iterable[Example], **kwargs: Any) -> dict[str, Any]:
    """Score `doc.ents` under the keys that `ner` uses."""
    by_label: dict[str, PRFScore] = defaultdict(PRFScore)
    for example in examples:
        predicted, gold = _comparable(example, example.predicted.ents)
        for label in {key[2] for key in predicted | gold}:
            by_label[label].score_set(
                {key for key in predicted if key[2] == label},
                {key for key in gold if key[2] == label},
            )
    per_type = {label: by_label[label].to_dict() for label in sorted(by_label)}
    return {**_prf("ents", sum(by_label.values(), PRFScore())), "ents_per_type": per_type or None}


def score_boundaries(
    examples: Iterable[Example], *, spans_key: str = SPANS_KEY, **kwargs: Any
) -> dict[str, Any]:
    """Score the span group against the gold entities, labels aside."""
    score = PRFScore()
    for example in examples:
        predicted, gold = _comparable(example, example.predicted.spans.get(spans_key, ()))
        score.score_set({key[:2] for key in predicted}, {key[:2] for key in gold})
    return _prf("bounds", score)


def make_slot_scorer() -> Callable:
    return score_slots


def make_boundary_scorer() -> Callable:
    return score_boundaries


def _prf(prefix: str, score: PRFScore) -> dict[str, float | None]:
    return {f"{prefix}_{key}": v if len(score) else None for key, v in score.to_dict().items()}


def _comparable(example: Example, spans: Iterable[Span]) -> tuple[set[Key], set[Key]]:
    """Key spans by character, so that a gold span off the token edges counts as missed.

    Predictions on words that nobody labelled are neither right nor wrong.
    """
    ours, theirs = (ink_edges(t.text for t in doc) for doc in (example.x, example.y))
    unknown = {
        offset
        for token in example.reference
        if not token.ent_iob
        for offset in range(theirs[token.i], theirs[token.i + 1])
    }
    predicted = {(ours[span.start], ours[span.end], span.label_) for span in spans}
    gold = {(theirs[ent.start], theirs[ent.end], ent.label_) for ent in example.reference.ents}
    return {key for key in predicted if unknown.isdisjoint(range(*key[:2]))}, gold
