"""Word vectors from the embedding table of a pretrained encoder."""

from collections.abc import Callable
from functools import partial

import numpy as np
import srsly
from safetensors import safe_open
from spacy.language import Language
from spacy.vectors import Vectors

from ..models.pretrained import fetch


def create_encoder_vectors(source: str, width: int = 300) -> Callable[[Language], Language]:
    """For `[initialize.before_init]`. `source` is a folder or `owner/name[@revision]` of a BERT."""
    return partial(add_encoder_vectors, source=source, width=width)


def add_encoder_vectors(nlp: Language, source: str, width: int) -> Language:
    """Take the pieces that are whole words or characters, on their `width` principal axes."""
    pieces = srsly.read_json(fetch(source, "tokenizer.json"))["model"]["vocab"]
    rows = {piece: row for piece, row in pieces.items() if not piece.startswith(("##", "[unused"))}
    with safe_open(fetch(source, "model.safetensors"), "numpy") as weights:
        [name] = filter(lambda name: name.endswith("word_embeddings.weight"), weights.keys())
        table = weights.get_tensor(name)[list(rows.values())].astype(np.float32)
    if width > table.shape[1]:
        raise ValueError(f"The vectors of {source} are {table.shape[1]} wide, not {width}.")
    table -= table.mean(axis=0)
    axes = np.linalg.eigh(table.T @ table).eigenvectors[:, -width:]
    nlp.vocab.vectors = Vectors(strings=nlp.vocab.strings, data=table @ axes, keys=list(rows))
    return nlp
