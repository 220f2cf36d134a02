"""The second paper's protocol: a share of one corpus, beside named entities or semantic tags."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import spacy
from spacy.language import Language
from spacy.scorer import PRFScore

import spacy_pcd
from spacy_pcd.formats.records import Record

from ..datasets import Split, labels_of, tenth
from ..results import percent, score
from ..vectors import ENGLISH, english_vectors
from .published import CONCEPTS
from .tasks import corpus_file, tagger_folder
from .training import BOTH, load_config, train_systems

CONFIGS = {"STL": "stl", "STL+FB": "stl_fb", "MTL-FSN": "mtl_fsn", "H-MTL": "h_mtl"}
TASKS = {"": (), "N": ("ner",), "S": ("semtag",), "both": ("ner", "semtag")}
STEPS = {10: 800, 20: 1000, 40: 1300, 100: 2000}  # by percent of the training lines


class Multitask(NamedTuple):
    system: str  # one of CONFIGS, or PCD for the two-step model at the same size
    tasks: str
    dataset: str
    share: int = 10
    seed: int = 0
    ner: Path | None = None  # the user's own corpus, such as OntoNotes

    def settings(self) -> list[dict[str, Any]]:
        parts = ["two-step" if self.system == "PCD" else "paper", self.tasks]
        variant = "-".join(filter(None, [*parts, self.ner.stem if self.ner else ""]))
        shots = len(_split(self.dataset, self.share).train)
        setting = {"dataset": self.dataset, "target": "all", "shots": shots, "seed": self.seed}
        return [{"system": self.system, "variant": variant, **setting, "share": self.share}]

    def run(self) -> Iterator[dict[str, Any]]:
        split, [run] = _split(self.dataset, self.share), self.settings()
        nlp = self.pipeline()
        spacy_pcd.set_schema(nlp, labels_of(split.train))
        for _, facts in train_systems(nlp, {"": BOTH}, split.train, split.dev, self.seed):
            yield run | score(nlp, split.test) | {"concepts": self.concepts(nlp, split.dev)} | facts

    def pipeline(self) -> Language:
        vectors = ENGLISH if self.ner else str(english_vectors())
        settings = {"paths.vectors": vectors, "training.max_steps": STEPS[self.share]}
        for task in TASKS[self.tasks]:
            corpus = self.ner if task == "ner" and self.ner else corpus_file(task)
            path = tagger_folder(corpus, vectors) if self.system == "STL+FB" else corpus
            settings[f"paths.{task}"] = str(path)
        name = CONFIGS.get(self.system, "mtl_fsn" if self.tasks else "stl")
        config = load_config(name, settings)
        if self.system == "PCD":
            entity, typer = (config["components"][name]["model"] for name in BOTH)
            entity["@architectures"] = "spacy_pcd.BiLSTMCRF.v1"
            typer |= {key: entity[key] for key in ("embed", "hidden", "depth")}
            typer["@architectures"] = "spacy_pcd.MarkerTyper.v1"
        return spacy.util.load_model_from_config(config, auto_fill=True)

    def concepts(self, nlp: Language, dev: list[Record]) -> dict[str, float | None]:
        """The F1 on development lines of each concept's slots together."""
        docs = list(nlp.pipe(line.text for line in dev))
        found = {
            (i, e.start_char, e.end_char, e.label_) for i, d in enumerate(docs) for e in d.ents
        }
        gold = {(i, *span) for i, line in enumerate(dev) for span in line.spans}
        scores = {}
        for concept, (prefixes, *_) in CONCEPTS[self.dataset].items():
            ours, theirs = (
                {s for s in spans if s[3].lower().startswith(prefixes)} for spans in (found, gold)
            )
            (both := PRFScore()).score_set(ours, theirs)
            scores[concept] = percent(both.fscore)
        return scores


@cache
def _split(dataset: str, share: int) -> Split:
    """The lines are the same for every seed."""
    return tenth(dataset, 0, share)
