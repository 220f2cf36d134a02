"""Train the pipelines that the speed benchmark times, on MIT Movie, and score them."""

import time

import spacy
import typer

import spacy_pcd

from .datasets import tenth
from .general import fit_tenth
from .papers.training import load_config
from .peers import spacy_ner, train
from .results import PIPELINES, record_run, save_pipeline, score, score_both_ways
from .vectors import english_vectors

DATASET = "mit_movie"
UPDATES = 900
TIMING_UPDATES = 100  # enough to find about as many spans as a trained model does


def main(seed: int = 0) -> None:
    split = tenth(DATASET, seed)
    run = {"dataset": DATASET, "target": "all", "shots": len(split.train), "seed": seed}
    if not (teacher := PIPELINES / f"{DATASET}-fitted").exists():
        fit_tenth([DATASET], seed)

    def is_missing(name: str) -> bool:
        return not (PIPELINES / name).exists()

    if is_missing("student"):
        started = time.monotonic()
        nlp = spacy_pcd.distill(
            spacy.load(teacher), split.unlabelled, examples=split.train, seed=seed
        )
        cost = {"seconds": round(time.monotonic() - started), "texts": len(split.unlabelled)}
        record_run(
            {"system": "general", "variant": "student", **run, **score(nlp, split.test), **cost}
        )
        save_pipeline(nlp, "student")
    if is_missing("ner-efficiency"):
        started = time.monotonic()
        nlp = train(spacy_ner("efficiency"), split.train, UPDATES, seed)
        cost = {"seconds": round(time.monotonic() - started)}
        record_run(
            {"system": "ner", "variant": "efficiency", **run, **score(nlp, split.test), **cost}
        )
        save_pipeline(nlp, "ner-efficiency")
    if is_missing("ner-accuracy"):
        nlp = spacy_ner("accuracy")
        nlp.config["paths"]["vectors"] = str(english_vectors())
        save_pipeline(train(nlp, split.train, TIMING_UPDATES, seed), "ner-accuracy")
    if is_missing("paper"):
        config = load_config("paper", {"paths.vectors": str(english_vectors())})
        nlp = spacy.util.load_model_from_config(config, auto_fill=True)
        save_pipeline(train(nlp, split.train, UPDATES // 2, seed), "paper")
        record_run({"system": "PCD", "variant": "timed", **run, **score_both_ways(nlp, split.test)})


if __name__ == "__main__":
    typer.run(main)
