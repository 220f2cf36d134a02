"""Training examples that know their domain."""

import random
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path

from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Corpus, Example
from spacy.util import filter_spans, logger, minibatch

from ..components.alignment import domain_name
from ..formats.records import Record, read_records

SORTED_BATCHES = 8


def make_example(nlp: Language, record: Record) -> Example:
    """Make an example whose reference has token edges wherever its spans need them."""
    predicted = nlp.make_doc(record.text)
    cuts = {offset for span in record.spans for offset in span[:2]}
    words, spaces = [], []
    for token in predicted:
        inner = [i for i in range(1, len(token)) if token.idx + i in cuts]
        words += [token.text[a:b] for a, b in pairwise([0, *inner, len(token)])]
        spaces += [False] * len(inner) + [bool(token.whitespace_)]
    reference = Doc(nlp.vocab, words=words, spaces=spaces)
    spans = filter(None, (reference.char_span(*span) for span in record.spans))
    reference.set_ents(filter_spans(spans))
    if len(reference.ents) < len(record.spans):
        logger.warning("%s: spans overlap; only the longest of them is used.", record.origin)
    predicted._.pcd_domain = reference._.pcd_domain = record.domain
    predicted._.pcd_requested = reference._.pcd_requested = record.requested or None
    return Example(predicted, reference)


def read_examples(nlp: Language, path: Path) -> Iterator[Example]:
    """Read JSON Lines or DocBins. A DocBin has domains if it was saved with its user data."""
    if path.suffix == ".spacy" or (path.is_dir() and any(path.rglob("*.spacy"))):
        if not path.exists():
            raise ValueError(f"{path}: no such file.")
        for example in Corpus(path)(nlp):
            example.predicted._.pcd_domain = example.reference._.pcd_domain
            example.predicted._.pcd_requested = example.reference._.pcd_requested
            yield example
        if not (path.is_dir() and any(path.rglob("*.jsonl"))):
            return
    for record in read_records(path):
        yield make_example(nlp, record)


def create_reader(path: Path | None) -> Callable[[Language], Iterable[Example]]:
    if path is None:
        raise ValueError("The corpus has no path. Set --paths.train and --paths.dev.")
    return partial(read_examples, path=Path(path))


def batch_by_domain(
    examples: Iterable[Example], size: int, min_batches: int, buffer: int
) -> Iterator[list[Example]]:
    """Shuffle batches that each hold one domain, and texts of similar length.

    A domain with fewer than `min_batches` batches in a buffer of examples is repeated.
    """
    for chunk in minibatch(examples, buffer):
        by_domain: dict[str | None, list[Example]] = {}
        for example in chunk:
            by_domain.setdefault(domain_name(example), []).append(example)
        batches: list[list[Example]] = []
        for group in by_domain.values():
            enough = len(batches) + max(min_batches, 1)
            while len(batches) < enough:
                for run in minibatch(group, size * SORTED_BATCHES):
                    batches += minibatch(sorted(run, key=len), size)
                random.shuffle(group)
        random.shuffle(batches)
        yield from batches


def create_batcher(size: int, min_batches: int = 1, buffer: int = 20000) -> Callable:
    return partial(batch_by_domain, size=size, min_batches=min_batches, buffer=buffer)
