"""The tools that a user would otherwise pick."""

from collections.abc import Sequence
from itertools import islice
from random import Random

import spacy
from spacy.cli.init_config import init_config
from spacy.language import Language
from thinc.api import fix_random_seed

from spacy_pcd.formats.records import Record
from spacy_pcd.training.corpus import make_example

LINES_PER_UPDATE = 16


def spacy_ner(optimize: str) -> Language:
    """Untrained, from spaCy's own config for "efficiency" or "accuracy"."""
    config = init_config(lang="en", pipeline=["ner"], optimize=optimize, silent=True)
    return spacy.util.load_model_from_config(config, auto_fill=True)


def train(nlp: Language, records: Sequence[Record], updates: int, seed: int = 0) -> Language:
    """The plain loop of spaCy's documentation, the same for any pipeline."""
    fix_random_seed(seed)
    rng = Random(seed)
    examples = [make_example(nlp, record) for record in records]
    optimizer = nlp.initialize(lambda: examples)
    stream = (eg for _ in range(updates) for eg in rng.sample(examples, len(examples)))
    for _ in range(updates):
        nlp.update(list(islice(stream, LINES_PER_UPDATE)), sgd=optimizer, drop=0.1)
    return nlp
