"""Training examples that know their domain."""

import random
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

from spacy.language import Language
from spacy.training import Example
from spacy.util import logger, minibatch

from ..components.alignment import domain_name
from ..formats.dataset import Dataset
from ..formats.docbin import make_example, open_docbin, plain_doc

SORTED_BATCHES = 8


class Corpus:
    """The reader for `spacy train`: a file or a folder, in any format of examples."""

    def __init__(self, path: Path, format: str | None, intents_as_domains: bool) -> None:
        self.path = path
        self.dataset = Dataset(path, format, intents_as_domains)
        self.is_docbin = path.suffix == ".spacy" and not intents_as_domains
        if self.dataset.found.notes and not self.is_docbin:
            logger.warning("%s: %s", path, self.dataset.summary())

    def __call__(self, nlp: Language) -> Iterator[Example]:
        if not self.is_docbin:
            return (make_example(nlp, record) for record in self.dataset.records)
        # Its Docs may say more than records do: other annotations, and which tokens have none.
        docs = open_docbin(self.path).get_docs(nlp.vocab)
        return (
            Example(plain_doc(nlp, record), doc)
            if doc.ents or not record.spans
            else make_example(nlp, record)
            for record, doc in zip(self.dataset.records, docs, strict=True)
        )


def create_reader(
    path: Path | None, format: str | None = None, intents_as_domains: bool = False
) -> Callable[[Language], Iterable[Example]]:
    if path is None:
        raise ValueError("The corpus has no path. Set --paths.train and --paths.dev.")
    return Corpus(Path(path), format, intents_as_domains)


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
