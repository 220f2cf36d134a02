"""The second paper's protocol: a share of one corpus, beside named entities or semantic tags."""

from collections.abc import Iterator
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

import spacy
import srsly
from filelock import FileLock
from spacy.language import Language

import spacy_pcd
from spacy_pcd.components.auxiliary import hold_out
from spacy_pcd.formats.dataset import Dataset
from spacy_pcd.formats.records import Record

from ..datasets import Split, labels_of, named_entities, semantic_tags, tenth
from ..results import PIPELINES, percent, record_run, score
from ..vectors import ENGLISH, english_vectors
from .published import CONCEPTS
from .training import load_config, train_systems

CONFIGS = {"STL": "stl", "STL+FB": "stl_fb", "MTL-FSN": "mtl_fsn", "H-MTL": "h_mtl"}
TASKS = {"": (), "N": ("ner",), "S": ("semtag",), "both": ("ner", "semtag")}
STEPS = {10: 800, 20: 1000, 40: 1300, 100: 2000}  # by percent of the training lines
BOTH = ("pcd_entity", "pcd_type")


class Multitask(NamedTuple):
    system: str  # one of CONFIGS, or PCD for the two-step model at the same size
    tasks: str
    dataset: str
    share: int = 10
    seed: int = 0
    overrides: dict[str, Any] | None = None
    ner: Path | None = None  # the user's own corpus, such as OntoNotes

    def settings(self) -> list[dict[str, Any]]:
        parts = ["two-step" if self.system == "PCD" else "paper", self.tasks]
        variant = "-".join(filter(None, [*parts, self.ner.stem if self.ner else ""]))
        shots = len(self.split().train)
        setting = {"dataset": self.dataset, "target": "all", "shots": shots, "seed": self.seed}
        return [{"system": self.system, "variant": variant, **setting, "share": self.share}]

    def split(self) -> Split:
        """The lines are the same for every seed."""
        return tenth(self.dataset, 0, self.share)

    def run(self, test: bool = True) -> Iterator[dict[str, Any]]:
        split, [run] = self.split(), self.settings()
        nlp = self.pipeline()
        spacy_pcd.set_schema(nlp, labels_of(split.train))
        for _, facts in train_systems(nlp, {"": BOTH}, split.train, split.dev, self.seed):
            if test:
                run |= score(nlp, split.test) | {"concepts": self.concepts(nlp, split.dev)}
            yield run | facts

    def pipeline(self) -> Language:
        source = self.tagger if self.system == "STL+FB" else self.corpus
        settings: dict[str, Any] = {
            f"paths.{task}": str(source(task)) for task in TASKS[self.tasks]
        }
        settings |= {"paths.vectors": self.vectors(), "training.max_steps": STEPS[self.share]}
        name = CONFIGS.get(self.system, "mtl_fsn" if self.tasks else "stl")
        config = load_config(name, settings | (self.overrides or {}))
        if self.system == "PCD":
            entity, typer = (config["components"][name]["model"] for name in BOTH)
            entity["@architectures"] = "spacy_pcd.BiLSTMCRF.v1"
            typer |= {key: entity[key] for key in ("embed", "hidden", "depth")}
            typer["@architectures"] = "spacy_pcd.MarkerTyper.v1"
        return spacy.util.load_model_from_config(config, auto_fill=True)

    def vectors(self) -> Any:
        return ENGLISH if self.ner else str(english_vectors())

    def corpus(self, task: str) -> Path:
        if task == "ner" and self.ner:
            return self.ner
        PIPELINES.mkdir(parents=True, exist_ok=True)
        path = PIPELINES / f"{task}.jsonl"
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                records = named_entities() if task == "ner" else semantic_tags()
                srsly.write_jsonl(path.with_suffix(".part"), map(Record.to_dict, records))
                path.with_suffix(".part").rename(path)
        return path

    def tagger(self, task: str) -> Path:
        """STL on an auxiliary corpus alone. Its score is on the lines that the heads hold out."""
        corpus = self.corpus(task)
        path = PIPELINES / f"{corpus.stem}-tagger"
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                train, dev = hold_out(Dataset(corpus).records)
                settings = {"paths.vectors": self.vectors(), "components.pcd_type.threshold": 0.0}
                nlp = spacy.util.load_model_from_config(
                    load_config("stl", settings), auto_fill=True
                )
                spacy_pcd.set_schema(nlp, labels_of(train + dev))
                lines = [Record(record.text, record.spans) for record in train]
                for _, facts in train_systems(nlp, {"": BOTH}, lines, dev, 0):
                    nlp.to_disk(path.with_suffix(".part"))
                    run = {"system": "STL", "variant": "alone", "dataset": corpus.stem, "seed": 0}
                    record_run(
                        run | {"target": "all", "shots": len(train), "f1": facts["dev_f1"]} | facts
                    )
                path.with_suffix(".part").rename(path)
        return path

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
            scores[concept] = percent(len(ours & theirs) / mean([len(ours), len(theirs)]))
        return scores
