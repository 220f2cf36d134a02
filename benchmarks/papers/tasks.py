"""The auxiliary corpora as files, and a tagger trained on each alone."""

from pathlib import Path

import spacy
import srsly

import spacy_pcd
from spacy_pcd.components.auxiliary import hold_out
from spacy_pcd.formats.dataset import Dataset
from spacy_pcd.formats.records import Record

from ..datasets import labels_of, named_entities, semantic_tags
from ..results import prepared, record_run
from .training import BOTH, load_config, train_systems


def corpus_file(task: str) -> Path:
    read = named_entities if task == "ner" else semantic_tags
    return prepared(
        f"{task}.jsonl", lambda path: srsly.write_jsonl(path, map(Record.to_dict, read()))
    )


def tagger_folder(corpus: Path, vectors: str) -> Path:
    """STL on one corpus. Its score is recorded, on the lines that an auxiliary task holds out."""

    def train(path: Path) -> None:
        lines, dev = hold_out([Record(r.text, r.spans) for r in Dataset(corpus).records])
        config = load_config(
            "stl", {"paths.vectors": vectors, "components.pcd_type.threshold": 0.0}
        )
        nlp = spacy.util.load_model_from_config(config, auto_fill=True)
        spacy_pcd.set_schema(nlp, labels_of(lines + dev))
        run = {"system": "STL", "variant": "alone", "dataset": corpus.stem, "target": "all"}
        for _, facts in train_systems(nlp, {"": BOTH}, lines, dev, 0):
            nlp.to_disk(path)
            record_run(run | {"shots": len(lines), "seed": 0, "f1": facts["dev_f1"]} | facts)

    return prepared(f"{corpus.stem}-tagger", train)
