"""The two components with no config against spaCy's `ner`, on a tenth of MIT Restaurant."""

import time

import spacy
import typer

from .datasets import tenth
from .peers import spacy_ner, train
from .results import record_run, score

UPDATES = 900


def main(seed: int = 0, development: bool = False) -> None:
    split = tenth("mit_restaurant", seed)
    ours = spacy.blank("en")
    ours.add_pipe("pcd_entity")
    ours.add_pipe("pcd_type")
    for system, variant, nlp in (
        ("PCD", "no-config", ours),
        ("ner", "efficiency", spacy_ner("efficiency")),
    ):
        started = time.monotonic()
        train(nlp, split.train, UPDATES, seed)
        run = {"system": system, "variant": variant, "dataset": "mit_restaurant", "target": "all"}
        cost = {
            "shots": len(split.train),
            "seed": seed,
            "seconds": round(time.monotonic() - started),
        }
        if development:
            print(system, score(nlp, split.dev), cost)
        else:
            record_run({**run, **cost, **score(nlp, split.test)})


if __name__ == "__main__":
    typer.run(main)
