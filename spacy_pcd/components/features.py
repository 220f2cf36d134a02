"""Other pipelines' predictions, as input to the entity model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import spacy
from spacy.attrs import ENT_IOB, ENT_TYPE, TAG
from spacy.language import Language
from spacy.tokens import Doc
from spacy.vocab import Vocab
from thinc.api import Config

from ..models.lines import Line


def pack_tagger(name: str, vocab: Vocab) -> dict[str, Any]:
    """Load a pipeline, as data to save with ours. If it has our vectors, it shares our vocab."""
    tagger = spacy.load(name)
    ours, theirs = vocab.vectors, tagger.vocab.vectors
    is_shared = ours.key2row == theirs.key2row and ours.shape == theirs.shape
    is_shared = is_shared and bool((ours.data == theirs.data).all())
    return {
        "config": tagger.config.to_str(),
        "data": tagger.to_bytes(exclude=["vocab"] if is_shared else []),
        "shares_vocab": is_shared,
    }


def unpack_tagger(packed: dict[str, Any], vocab: Vocab) -> Language:
    config = Config().from_str(packed["config"], interpolate=False)
    tagger = spacy.util.load_model_from_config(
        config, vocab=vocab if packed["shares_vocab"] else True
    )
    return tagger.from_bytes(packed["data"], exclude=["vocab"] if packed["shares_vocab"] else [])


def add_features(taggers: Sequence[Language], lines: Sequence[Line]) -> None:
    """Give each word a key for the entity tag and the part of speech that each tagger predicts."""
    keys = [
        [
            doc.to_array([ENT_IOB, ENT_TYPE, TAG]).sum(axis=1) + 4 * i
            for doc in tagger.pipe(Doc(tagger.vocab, words=line.words) for line in lines)
        ]
        for i, tagger in enumerate(taggers)
    ]
    for line, *columns in zip(lines, *keys, strict=True):
        line.features = np.stack(columns, axis=1).astype(np.int64)
