"""Pretrained vectors, prepared once for all runs."""

from pathlib import Path

import spacy
from spacy.language import Language
from spacy.vectors import Vectors

from scripts.download import ROOT
from spacy_pcd.models.embed import vector_row
from spacy_pcd.schema import name_words
from spacy_pcd.training.vectors import add_encoder_vectors

from .datasets import labels_of, named_entities, semantic_tags, snips, tenth
from .results import prepared

ENGLISH = "en_core_web_lg"


def english_vectors() -> Path:
    """The rows that the benchmarks' texts can reach, which are a tenth of all."""
    return prepared("english-vectors", lambda path: _english().to_disk(path))


def chinese_vectors() -> Path:
    return prepared("chinese-vectors", lambda path: _chinese().to_disk(path))


def _english() -> Language:
    try:
        vectors = spacy.load(ENGLISH, config={"nlp": {"pipeline": []}}).vocab.vectors
    except OSError:
        raise SystemExit(f"Install the vectors: python -m spacy download {ENGLISH}") from None
    records = [line for lines in snips().values() for line in lines]
    for dataset in ("atis", "mit_restaurant", "mit_movie"):
        split = tenth(dataset, 0, percent=100)
        records += split.train + split.dev + split.test
    texts = [" ".join(name_words(label)) for label in labels_of(records)]
    texts += (line.text for line in records + named_entities() + semantic_tags())
    nlp = spacy.blank("en")
    words = sorted({token.text for doc in nlp.pipe(texts) for token in doc})
    rows = {word: row for word in words if (row := vector_row(word, vectors)) >= 0}
    nlp.vocab.vectors = Vectors(
        strings=nlp.vocab.strings, data=vectors.data[list(rows.values())], keys=list(rows)
    )
    return nlp


def _chinese() -> Language:
    config = spacy.util.load_config(ROOT / "configs" / "chinese_paper.cfg", interpolate=True)
    settings = config["initialize"]["before_init"]
    return add_encoder_vectors(spacy.blank("zh"), settings["source"], settings["width"])
