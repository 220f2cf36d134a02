"""`pcd_entity`: finds the spans that fill some slot."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import torch
from spacy.language import Language
from spacy.tokens import Doc, Span
from spacy.training import Example
from thinc.api import Model, Optimizer

from ..models.decoding import ScoredSpan, decode_spans
from ..models.lines import Encoding, Line, batch_for_prediction, cut_windows
from ..models.network import WeakCache
from . import SPANS_KEY, UNTYPED
from .alignment import domain_name, visible_words
from .base import SlotPipe
from .weighting import WeightedStep, weigh_domains, weight_table

DEFAULT_MODEL = {
    "@architectures": "spacy_pcd.BiLSTMCRF.v1",
    "embed": {"@layers": "spacy_pcd.WordCharEmbed.v1"},
}


class Found(NamedTuple):
    spans: list[ScoredSpan]  # by token
    line: Line


class EntityFinder(SlotPipe):
    """Adds untyped spans to a span group, beside any that other components put there."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.encoded_lines = WeakCache()  # by Doc, until `pcd_type` takes them
        self.domain_weights: dict[str | None, float] = {}
        self._pending_weights: set[float] = set()

    def initialize(
        self,
        get_examples: Callable[[], Iterable[Example]] | None,
        *,
        nlp: Language | None = None,
        slots: Any = None,
        pretrained: str | None = None,
        target: str | None = None,
        alpha: float = 0.2,
        beta: float = 15.0,
        target_weight: float = 2.0,
    ) -> None:
        """Draw or load the weights, and set the schema: `slots`, or else the examples' labels.

        Naming a `target` domain turns instance weighting on.
        """
        self._initialize(get_examples, slots, pretrained, report=True)
        self.domain_weights = {}
        if target:
            weights = weigh_domains(self.schema, target, alpha, beta, target_weight)
            self.domain_weights.update(weights)
            print(f"Instance weights of '{self.name}':{weight_table(self.schema, target, weights)}")

    def encode(self, lines: Sequence[Line]) -> None:
        """Set the encoding of each line that has words."""
        parts: dict[int, list[tuple[int, Encoding]]] = {}
        for windows in batch_for_prediction(cut_windows(lines)):
            emissions, states, slots = self.model.predict(self.make_batch(windows))
            for i, window in enumerate(windows):
                own = (i, slice(window.first, window.last))
                part = Encoding(emissions[own], states[own], slots)
                parts.setdefault(window.source, []).append((window.offset + window.first, part))
        for source, pieces in parts.items():
            lines[source].encoding = Encoding.join([part for _, part in sorted(pieces)])

    def predict(self, docs: Iterable[Doc]) -> list[Found]:
        self._require_initialized()
        docs = list(docs)
        visible = [visible_words(doc) for doc in docs]
        lines = [Line(w, self._domain_of(doc)) for doc, (w, _) in zip(docs, visible, strict=True)]
        self.encode(lines)
        found = [Found([], line) for line in lines]
        by_tags: dict[int, dict[int, torch.Tensor]] = {}
        for i, line in enumerate(lines):
            if line.encoding:
                emissions = line.encoding.emissions
                by_tags.setdefault(emissions.shape[1], {})[i] = emissions
        for group in by_tags.values():
            scores = torch.cat(list(group.values())).cpu().numpy()
            lengths = [len(lines[i].words) for i in group]
            decoded = decode_spans(self.network.crf, scores, lengths, self.threshold)
            for i, spans in zip(group, decoded, strict=True):
                tokens = visible[i][1]
                found[i].spans.extend((tokens[s], tokens[e - 1] + 1, p) for s, e, p in spans)
        return found

    def set_annotations(self, docs: Iterable[Doc], scores: Sequence[Found]) -> None:
        for doc, (found, line) in zip(docs, scores, strict=True):
            spans = self._withdraw(doc)
            taken = {i for span in spans for i in range(span.start, span.end)}
            for start, end, probability in found:
                if taken.isdisjoint(range(start, end)):
                    span = Span(doc, start, end)
                    span._.pcd_scores = {UNTYPED: probability}
                    spans.append(span)
            doc.spans[self.spans_key] = sorted(spans, key=lambda span: span.start)
            if self.network.shares_encoding:
                self.encoded_lines[doc] = line

    def _withdraw(self, doc: Doc) -> list[Span]:
        """Take back what an earlier run found in this Doc, and get the group's other spans."""
        others, ours = [], set()
        for span in doc.spans.get(self.spans_key, ()):
            if {UNTYPED, span.label_} <= (span._.pcd_scores or {}).keys():
                ours.add((span.start, span.end, span.label))
                span._.pcd_scores = None
            else:
                others.append(span)
        if ours:
            doc.set_ents([e for e in doc.ents if (e.start, e.end, e.label) not in ours])
        return others

    def update(self, examples: Iterable[Example], **kwargs: Any) -> dict[str, float]:
        examples = list(examples)
        if self.domain_weights:
            weights = {self.domain_weights.get(domain_name(eg), 1.0) for eg in examples}
            if len(weights | self._pending_weights) > 1:
                raise ValueError(
                    "Instance weighting needs batches of one domain. Set [training.batcher] "
                    '@batchers = "spacy_pcd.batch_by_domain.v1".'
                )
            self._pending_weights |= weights
        return super().update(examples, **kwargs)

    def finish_update(self, sgd: Optimizer) -> None:
        weights = self._pending_weights
        super().finish_update(WeightedStep(sgd, weights.pop()) if weights else sgd)


@Language.factory(
    "pcd_entity",
    assigns=["doc.spans"],
    default_config={
        "model": DEFAULT_MODEL,
        "spans_key": SPANS_KEY,
        "threshold": 0.1,
        "scorer": {"@scorers": "spacy_pcd.boundary_scorer.v1"},
    },
    default_score_weights={"bounds_f": 0.0, "bounds_p": None, "bounds_r": None},
)
def make_entity_finder(
    nlp: Language,
    name: str,
    model: Model,
    spans_key: str,
    threshold: float,
    scorer: Callable | None,
) -> EntityFinder:
    return EntityFinder(
        nlp.vocab, model, name, spans_key=spans_key, threshold=threshold, scorer=scorer
    )
