"""A pipeline's spans beside the labelled ones."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from spacy.language import Language
from spacy.scorer import PRFScore

from ..formats.records import CharSpan, Record
from ..tagging import faint_spans, tag_records

RIGHT, WRONG_SLOT, WRONG_EDGES, MISSED, EXTRA = (
    "right",
    "wrong slot",
    "wrong edges",
    "missed",
    "extra",
)


class Outcome(NamedTuple):
    kind: str
    record: Record
    gold: CharSpan | None
    found: CharSpan | None
    score: float = 0.0

    @property
    def labels(self) -> tuple[str | None, str | None]:
        return self.gold and self.gold.label, self.found and self.found.label

    @property
    def slots(self) -> list[str]:
        return [label for label in dict.fromkeys(self.labels) if label]


class Comparison:
    """A span counts when its characters and its slot are both right."""

    def __init__(self, nlp: Language, records: Sequence[Record], progress: Any = iter) -> None:
        self.records = records
        with faint_spans(nlp) as self.threshold:
            tagged = list(tag_records(nlp, progress(records)))
        self.candidates = [
            {CharSpan(s["start"], s["end"], s["label"]): s["score"] for s in record["spans"]}
            for record in tagged
        ]
        self.by_slot: dict[str, PRFScore] = defaultdict(PRFScore)
        self.by_domain: dict[str | None, PRFScore] = defaultdict(PRFScore)
        self.boundaries = PRFScore()
        self.outcomes: list[Outcome] = []
        for record, candidates in zip(records, self.candidates, strict=True):
            kept = {span: score for span, score in candidates.items() if score >= self.threshold}
            self._count(record, set(kept))
            self.outcomes += _outcomes(record, kept)
        self.total = sum(self.by_slot.values(), PRFScore())

    def _count(self, record: Record, found: set[CharSpan]) -> None:
        gold = set(record.spans)
        self.by_domain[record.domain].score_set(found, gold)
        self.boundaries.score_set({span[:2] for span in found}, {span[:2] for span in gold})
        for label in {span.label for span in found | gold}:
            self.by_slot[label].score_set(
                *({s for s in g if s.label == label} for g in (found, gold))
            )

    @property
    def errors(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.kind != RIGHT]

    def scores(self) -> dict[str, Any]:
        """Under the keys that spaCy uses."""
        totals = {"ents": self.total, "bounds": self.boundaries}
        return {
            **{f"{name}_{k}": v for name, prf in totals.items() for k, v in prf.to_dict().items()},
            "ents_per_type": {slot: self.by_slot[slot].to_dict() for slot in sorted(self.by_slot)},
            "ents_per_domain": {d: prf.to_dict() for d, prf in self.by_domain.items() if d},
            "errors": dict(Counter(outcome.kind for outcome in self.errors)),
        }

    @property
    def judged(self) -> list[tuple[float, bool]]:
        """Each candidate's score, and whether it is right."""
        pairs = zip(self.records, self.candidates, strict=True)
        return [(score, span in r.spans) for r, found in pairs for span, score in found.items()]

    def at_thresholds(self, thresholds: Iterable[float]) -> dict[float, PRFScore]:
        judged = self.judged
        right, wrong = (sorted(s for s, is_right in judged if is_right == v) for v in (True, False))
        curve = {}
        for threshold in thresholds:
            tp, fp = (len(scores) - bisect_left(scores, threshold) for scores in (right, wrong))
            curve[threshold] = PRFScore(tp=tp, fp=fp, fn=self.total.tp + self.total.fn - tp)
        return curve


def _outcomes(record: Record, found: dict[CharSpan, float]) -> Iterator[Outcome]:
    unpaired = dict(found)
    for gold in record.spans:
        touching = [span for span in found if span.start < gold.end and gold.start < span.end]
        best = max(
            touching,
            key=lambda s: (s == gold, s[:2] == gold[:2], s.label == gold.label),
            default=None,
        )
        if best is None:
            yield Outcome(MISSED, record, gold, None)
        else:
            kind = RIGHT if best == gold else WRONG_SLOT if best[:2] == gold[:2] else WRONG_EDGES
            unpaired.pop(best, None)
            yield Outcome(kind, record, gold, best, found[best])
    yield from (Outcome(EXTRA, record, None, span, score) for span, score in unpaired.items())
