"""The general model on test lines: with no training, and after `fit`."""

import time
from dataclasses import replace
from statistics import mean
from typing import Any

import typer
from spacy.language import Language

import spacy_pcd
from scripts.general.development import first_values
from spacy_pcd.formats.records import Record
from spacy_pcd.tagging import tag_records

from .datasets import SNIPS_DEV_END, labels_of, restaurants8k, snips, split_target, tenth
from .papers.curve import FewShot
from .papers.published import TARGETS
from .results import (
    calibration_error,
    peak_megabytes,
    percent,
    record_run,
    save_pipeline,
    score,
    score_both_ways,
)

app = typer.Typer(help=__doc__, add_completion=False)
SHOTS = 50


def _record(variant: str, dataset: str, target: str, shots: int, seed: int, **more: Any) -> None:
    setting = {"variant": variant, "dataset": dataset, "target": target, "shots": shots}
    record_run({"system": "general", **setting, "seed": seed, **more})


def _fit(schema: Any, train: list[Record], seed: int) -> tuple[Language, dict[str, int]]:
    started = time.monotonic()
    nlp = spacy_pcd.fit(schema, train, seed=seed, progress=False)
    return nlp, {"seconds": round(time.monotonic() - started), "peak_mb": peak_megabytes()}


@app.command()
def zero_shot() -> None:
    """Bare slot names, and names with the first three values of lines outside the test set."""
    sets = {("snips_coach", name): split_target(lines, 0) for name, lines in snips().items()}
    sets |= {(name, "all"): tenth(name, 0) for name in ("mit_restaurant", "mit_movie", "atis")}
    for (dataset, target), split in sets.items():
        names = labels_of(split.train + split.dev + split.test)
        values = first_values(split.dev)
        listed = {"slots": {name: {"examples": values.get(name)} for name in names}}
        scores = score_both_ways(spacy_pcd.load(names), split.test)
        _record("names", dataset, target, 0, 0, **scores)
        _record("values", dataset, target, 0, 0, **score(spacy_pcd.load(listed), split.test))


@app.command()
def fit_snips(only: str | None = None, seed: int = 0) -> None:
    """Each domain's first 50 lines, and nothing else."""
    for target in TARGETS["snips_coach"]:
        if only in (None, target):
            [run] = FewShot("general", target, SHOTS, seed).run()
            record_run(run | {"peak_mb": peak_megabytes()})


@app.command()
def fit_tenth(datasets: list[str], seed: int = 0) -> None:
    """A tenth of the training lines of atis, mit_restaurant or mit_movie."""
    for dataset in datasets:
        split = tenth(dataset, seed)
        nlp, cost = _fit(labels_of(split.train + split.dev + split.test), split.train, seed)
        scores = {**score(nlp, split.test), "calibration_error": calibration_error(nlp, split.test)}
        _record("fit", dataset, "all", len(split.train), seed, **scores, **cost)
        save_pipeline(nlp, f"{dataset}-fitted")


@app.command()
def domains(seed: int = 0) -> None:
    """Choosing among the seven domains of SNIPS: from names, and after 50 lines of each."""
    data = snips()
    schema = {"domains": {name: {"slots": labels_of(lines)} for name, lines in data.items()}}
    test = [line for lines in data.values() for line in lines[SNIPS_DEV_END:]]
    hidden = [replace(line, domain=None) for line in test]
    for shots in (0, SHOTS):
        train = [line for lines in data.values() for line in lines[:shots]]
        nlp = _fit(schema, train, seed)[0] if shots else spacy_pcd.load(schema)
        chosen = [record["domain"] for record in tag_records(nlp, hidden)]
        shares = {
            "domain_accuracy": percent(
                mean(c == r.domain for c, r in zip(chosen, test, strict=True))
            ),
            "no_domain": percent(chosen.count(None) / len(chosen)),
        }
        _record("domains", "snips_coach", "all", shots, seed, **score(nlp, hidden), **shares)


@app.command()
def requested(parts: list[int], without: bool = True, seed: int = 0) -> None:
    """restaurants8k with and without requested slots. Part N is 1 / 2**N of the lines."""
    for part in parts:
        lines = restaurants8k(f"train_{part}"), restaurants8k("test")
        variants = {"fit-requested": list(lines)}
        if without:
            variants["fit"] = [[replace(line, data={}) for line in group] for group in lines]
        for variant, (train, test) in variants.items():
            nlp, cost = _fit(labels_of(test), train, seed)
            scores = score(nlp, test)
            scores["mean_slot_f1"] = round(mean(scores["slots"].values()), 2)
            _record(variant, "restaurants8k", "all", len(train), seed, **scores, **cost)


if __name__ == "__main__":
    app()
