"""`pcd_entity`: finds the spans that fill some slot."""

import random
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import torch
from spacy.language import Language
from spacy.tokens import Doc, Span
from spacy.training import Example, validate_examples
from thinc.api import Optimizer

from ..models.decoding import Decoder, ScoredSpan
from ..models.lines import (
    Line,
    Window,
    batch_by_length,
    batch_for_prediction,
    cut_windows,
    join_windows,
)
from ..models.network import WeakCache, to_numpy
from ..models.pretrained import GENERAL
from ..models.wrapper import get_network
from ..schema import Domain
from .alignment import domain_name, set_domain, visible_words
from .attributes import (
    DOMAIN,
    DOMAIN_SCORES,
    UNTYPED,
    given_domain,
    group_spans,
    scores_key,
    value_key,
)
from .auxiliary import AuxiliaryTask, make_tasks, score_key
from .base import SlotPipe
from .domains import Choice, choose_domains
from .features import Taggers
from .hints import favour_phrases, separate_values
from .weighting import WeightedStep, weigh_domains, weight_table

MAX_RIVALS = 24
# Domains that training never saw match their texts less well. Chosen on development domains,
# for an assistant that gets one text in ten from outside its schema.
UNSEEN_NONE_BIAS = -0.75


class Found(NamedTuple):
    line: Line
    tokens: Sequence[int]  # the token of each word
    n_tokens: int
    spans: list[ScoredSpan]  # by word
    choice: Choice | None


class EntityFinder(SlotPipe):
    """Adds untyped spans to a span group, beside any that other components put there."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.found = WeakCache()  # by Doc, until `pcd_type` takes it
        self.cfg.update(knows_any_domain=False, known_domains=[])
        self.domain_weights: dict[str | None, float] = {}
        self._pending_weights: set[float] = set()
        self.tasks: dict[str, AuxiliaryTask] = {}  # not saved
        self.taggers = Taggers()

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
        auxiliary: dict[str, str | None] | None = None,
        taggers: dict[str, str | None] | None = None,
    ) -> None:
        """Draw or load the weights, and set the schema: `slots`, or else the examples' labels.

        Naming a `target` domain turns instance weighting on. `auxiliary` names the corpora of
        other tasks to learn, and `taggers` the pipelines whose predictions are features.
        """
        self._initialize(get_examples, slots, pretrained, report=True)
        self.cfg.update(knows_any_domain=pretrained == GENERAL, known_domains=[])
        self.domain_weights = {}
        if target:
            weights = weigh_domains(self.schema, target, alpha, beta, target_weight)
            self.domain_weights.update(weights)
            print(f"Instance weights of '{self.name}':{weight_table(self.schema, target, weights)}")
        self._use_taggers(_given("taggers", taggers))
        self.tasks = make_tasks(_given("auxiliary", auxiliary), nlp, self.network)
        for task in self.tasks.values():
            self.taggers.add_features(task.train + task.dev)
        self.cfg["has_training_aids"] = bool(self.tasks or self.domain_weights)

    def _use_taggers(self, names: dict[str, str]) -> None:
        if bool(names) != bool(self.network.feature_width):
            raise ValueError(
                f"'{self.name}' needs both or neither of `taggers` in [initialize] and a "
                "`feature_width` above 0 in its model."
            )
        self.model.attrs["taggers"] = Taggers.pack(names.values())
        self.taggers = Taggers(self.model.attrs["taggers"])

    def _restore(self) -> None:
        super()._restore()
        self.taggers = Taggers(self.model.attrs.get("taggers", ()))

    def windows(self, lines: Sequence[Line]) -> list[Window]:
        self.taggers.add_features(lines)
        return cut_windows(lines)

    def embed(self, lines: Sequence[Line]) -> None:
        """Set the states of each line that has words."""
        batches = batch_by_length(cut_windows(lines))
        texts = ([window.words for window in windows] for windows in batches)
        with torch.no_grad():
            rows = [to_numpy(self.network.embed_words(part, self.vocab.vectors)) for part in texts]
        for i, states in join_windows(batches, rows).items():
            lines[i].states = states

    def emit(self, lines: Sequence[Line]) -> None:
        """Set the emissions of each line that has states and slots."""
        batches = batch_for_prediction(self.windows(lines))
        rows = [to_numpy(self.model.predict(self.make_batch(windows))) for windows in batches]
        for i, emissions in join_windows(batches, rows).items():
            lines[i].emissions = emissions
            favour_phrases(lines[i], all_phrases=not self.network.reads_schema)
            separate_values(lines[i])

    def predict(self, docs: Iterable[Doc]) -> list[Found]:
        self._require_initialized()
        docs = list(docs)
        visible = [visible_words(doc) for doc in docs]
        lines = [
            Line(words, self.schema.get_domain(given_domain(doc)))
            for doc, (words, _) in zip(docs, visible, strict=True)
        ]
        self.embed(lines)
        choices = self._choose_domains(docs, lines)
        found, wanted = [], []
        for i, (doc, line, (_, tokens)) in enumerate(zip(docs, lines, visible, strict=True)):
            choice = choices.get(i)
            set_domain(
                line, self.schema.get_domain(choice.name) if choice else line.domain, doc, tokens
            )
            found.append(Found(line, tokens, len(doc), [], choice))
            if choice is None or choice.name is not None:
                wanted.append(line)
        self.emit(wanted)
        self._decode(found)
        return found

    def _choose_domains(self, docs: Sequence[Doc], lines: Sequence[Line]) -> dict[int, Choice]:
        """A model with no pretraining can choose only among domains that it has lines of."""
        names = self.schema.domains.keys()
        if len(names) > 1 and not (
            self.cfg["knows_any_domain"] or names <= set(self.cfg["known_domains"])
        ):
            return {}
        bias = UNSEEN_NONE_BIAS if self.cfg["knows_any_domain"] else 0.0
        return choose_domains(self.network, self.schema, docs, lines, bias)

    def _decode(self, found: Sequence[Found]) -> None:
        network = self.network
        decoder = network.cached(network.crf, lambda: Decoder(network.crf))
        scored = [(one.spans, e) for one in found if (e := one.line.emissions) is not None]
        decoded = decoder.decode([emissions for _, emissions in scored], self.threshold)
        for (spans, _), more in zip(scored, decoded, strict=True):
            spans.extend(more)

    def set_annotations(self, docs: Iterable[Doc], scores: Sequence[Found]) -> None:
        for doc, found in zip(docs, scores, strict=True):
            data, tokens = doc.user_data, found.tokens
            if found.choice:
                data[DOMAIN], data[DOMAIN_SCORES] = found.choice
            elif data.get(DOMAIN_SCORES):
                data[DOMAIN], data[DOMAIN_SCORES] = given_domain(doc), None
            others = self._withdraw(doc) if self.spans_key in doc.spans else []
            taken = {i for span in others for i in range(span.start, span.end)}
            spans = []
            for first, last, probability in found.spans:
                start, end = tokens[first], tokens[last - 1] + 1
                if not taken or taken.isdisjoint(range(start, end)):
                    spans.append(span := Span(doc, start, end))
                    data[scores_key(span)] = {UNTYPED: probability}
            doc.spans[self.spans_key] = sorted(spans + others) if others else spans
            self.found[doc] = found

    def _withdraw(self, doc: Doc) -> list[Span]:
        """Take back what an earlier run found in this Doc, and get the group's other spans."""
        others, ours = [], set()
        for span in group_spans(doc, self.spans_key):
            if {UNTYPED, span.label_} <= (doc.user_data.get(scores_key(span)) or {}).keys():
                ours.add((span.start, span.end, span.label))
                del doc.user_data[scores_key(span)]
                doc.user_data.pop(value_key(span), None)
            else:
                others.append(span)
        if ours:
            doc.set_ents([e for e in doc.ents if (e.start, e.end, e.label) not in ours])
        return others

    def _rivals(self) -> Sequence[Domain]:
        known = [d for name, d in self.schema.domains.items() if name in self.cfg["known_domains"]]
        return random.sample(known, MAX_RIVALS) if len(known) > MAX_RIVALS else known

    def update(self, examples: Iterable[Example], **kwargs: Any) -> dict[str, float]:
        examples = list(examples)
        validate_examples(examples, "EntityFinder.update")
        names = {*self.cfg["known_domains"], *filter(None, map(domain_name, examples))}
        self.cfg["known_domains"] = sorted(names)
        if self.cfg.get("has_training_aids") and not (self.tasks or self.domain_weights):
            warnings.warn(
                f"'{self.name}' goes on without its auxiliary tasks and instance weights, which "
                "are not saved. To have them, train it anew from its factory.",
                stacklevel=1,
            )
        if self.domain_weights:
            weights = {self.domain_weights.get(domain_name(eg), 1.0) for eg in examples}
            if len(weights | self._pending_weights) > 1:
                raise ValueError(
                    "Instance weighting needs batches of one domain. Set [training.batcher] "
                    '@batchers = "spacy_pcd.batch_by_domain.v1".'
                )
            self._pending_weights |= weights
        for task in self.tasks.values():
            get_network(task.model).set_dropout(kwargs.get("drop", 0.0))
        return super().update(examples, **kwargs)

    def finish_update(self, sgd: Optimizer) -> None:
        weights = self._pending_weights
        super().finish_update(WeightedStep(sgd, weights.pop()) if weights else sgd)
        for task in self.tasks.values():
            self.backpropagate(task.model, task.next_batch())
            task.model.finish_update(sgd)

    def score(self, examples: Iterable[Example], **kwargs: Any) -> dict[str, Any]:
        tasks = {score_key(n): task.score(self.vocab.vectors) for n, task in self.tasks.items()}
        return super().score(examples, **kwargs) | tasks


def _given(setting: str, paths: dict[str, str | None] | None) -> dict[str, str]:
    """A config may list more paths than are set, but setting none is a mistake."""
    given = {name: path for name, path in (paths or {}).items() if path}
    if paths and not given:
        raise ValueError(f"`{setting}` in [initialize] needs a path for {' or '.join(paths)}.")
    return given
