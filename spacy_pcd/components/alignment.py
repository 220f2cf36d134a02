"""Between spaCy's tokens and the words that the networks read."""

import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise

from spacy.tokens import Doc
from spacy.training import Example
from spacy.util import logger

from ..models.lines import Line, WordSpan
from ..schema import Domain
from .attributes import DOMAIN, REQUESTED, given_domain


def visible_words(doc: Doc) -> tuple[list[str], Sequence[int]]:
    """Get the tokens that show, and their indices. No span starts or ends on any other."""
    texts = [token.text for token in doc]
    joined = "".join(texts)
    if joined.isprintable() and " " not in joined:
        return texts, range(len(texts))
    indices = [i for i, text in enumerate(texts) if text.isalnum() or _shows(text)]
    return [texts[i] for i in indices], indices


def set_domain(line: Line, domain: Domain, doc: Doc, tokens: Sequence[int]) -> None:
    """Give a line its domain, and what that makes it need from the Doc."""
    line.domain = domain
    if requested := doc.user_data.get(REQUESTED):
        line.requested = domain.find_slots(requested)
    if domain.strict_slots:
        line.spaces = [i + 1 != j or doc[i].whitespace_ != "" for i, j in pairwise([*tokens, -1])]


def _shows(text: str) -> bool:
    return not all(c.isspace() or unicodedata.category(c) in ("Cc", "Cf") for c in text)


def domain_name(example: Example) -> str | None:
    return example.reference.user_data.get(DOMAIN) or given_domain(example.predicted)


class Gold:
    """An example's entities on the words of its predicted Doc.

    A span that stops inside a word is widened to take all of it, unless another span lies in
    the same word: then the word is split between them.
    """

    def __init__(self, example: Example) -> None:
        self.words = visible_words(example.predicted)[0]
        self.requested = example.x.user_data.get(REQUESTED) or example.y.user_data.get(REQUESTED)
        edges = ink_edges(token.text for token in example.reference)
        found = [(edges[e.start], edges[e.end], e.label_) for e in example.reference.ents]
        self._spans = [span for span in found if span[0] < span[1]]
        self._unknown = [(edges[t.i], edges[t.i + 1]) for t in example.reference if not t.ent_iob]
        self._edges = ink_edges(self.words)
        on_edge = set(self._edges)
        self.off_edges = [
            ent.text
            for ent, (start, end, _) in zip(example.reference.ents, found, strict=True)
            if start not in on_edge or end not in on_edge
        ]
        for (_, end, _), (start, _, _) in pairwise(self._spans):
            if self._cover(start, start + 1).start < self._cover(end - 1, end).stop:
                self._split_at(end)
                self._split_at(start)

    @property
    def labels(self) -> list[str]:
        return [label for _, _, label in self._spans]

    def line(self, domain: Domain) -> Line:
        spans = []
        for start, end, label in self._spans:
            words = self._cover(start, end)
            spans.append(WordSpan(words.start, words.stop, domain.index[label]))
        labelled = {word for span in spans for word in range(span.start, span.end)}
        unknown = {word for start, end in self._unknown for word in self._cover(start, end)}
        return Line(
            self.words,
            domain,
            spans,
            sorted(unknown - labelled),
            domain.find_slots(self.requested or ()),
        )

    def _cover(self, start: int, end: int) -> range:
        return range(bisect_right(self._edges, start) - 1, bisect_left(self._edges, end))

    def _split_at(self, offset: int) -> None:
        i = bisect_right(self._edges, offset) - 1
        if cut := offset - self._edges[i]:
            word = _ink(self.words[i])
            self.words[i : i + 1] = [word[:cut], word[cut:]]
            self._edges.insert(i + 1, offset)


def report_off_edges(golds: Sequence[Gold]) -> None:
    if off_edges := [text for gold in golds for text in gold.off_edges]:
        logger.warning(
            "%d of %d gold spans start or end inside a token, such as %r. They are kept: "
            "training widens them to whole tokens, or splits a token that two of them share.",
            len(off_edges),
            sum(len(gold.labels) for gold in golds),
            off_edges[0],
        )


def _ink(word: str) -> str:
    return word if word.isalnum() else "".join(filter(_shows, word))


def ink_edges(words: Iterable[str]) -> list[int]:
    """Offsets that count visible characters only: the two Docs may be spaced differently."""
    return list(accumulate((len(_ink(word)) for word in words), initial=0))
