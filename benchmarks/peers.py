"""The tools that a user would otherwise pick."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from random import Random
from typing import Any

import spacy
import torch
from spacy.cli.init_config import init_config
from spacy.language import Language
from thinc.api import fix_random_seed

from spacy_pcd.extras import require_extra
from spacy_pcd.formats.docbin import make_example
from spacy_pcd.formats.records import Record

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


def gliner(folder: Path, onnx: bool) -> Any:
    """GLiNER's architecture at about its small size, on DistilBERT. Untrained: only for timing."""
    with require_extra("benchmarks"):
        import onnxruntime
        from gliner import GLiNER

    if not (folder / "model.onnx").exists():
        size = {"model_name": "distilbert/distilbert-base-uncased", "hidden_size": 512}
        model = GLiNER.from_config({**size, "max_width": 12, "span_mode": "markerV0"})
        model.save_pretrained(folder)
        model.export_to_onnx(folder)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    extra = {"load_onnx_model": True, "session_options": options} if onnx else {}
    return GLiNER.from_pretrained(str(folder), **extra).eval()
