"""Scoring a pipeline, and recording a run in results.jsonl."""

import resource
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import srsly
from filelock import FileLock
from spacy.language import Language

from spacy_pcd.formats.docbin import make_example
from spacy_pcd.formats.records import Record
from spacy_pcd.tagging import find_components, tag_records

RESULTS = Path(__file__).parent / "results.jsonl"
PIPELINES = Path(__file__).parent.parent / "training" / "benchmarks"
RUN_KEY = ("system", "variant", "dataset", "target", "shots", "seed")


def percent(share: float | None) -> float | None:
    return None if share is None else round(100 * share, 2)


def score(nlp: Language, records: Iterable[Record]) -> dict[str, Any]:
    scores = nlp.evaluate([make_example(nlp, record) for record in records])
    return {
        "f1": percent(scores["ents_f"]),
        "precision": percent(scores["ents_p"]),
        "recall": percent(scores["ents_r"]),
        "boundary_f1": percent(scores.get("bounds_f")),
        "slots": {slot: percent(prf["f"]) for slot, prf in (scores["ents_per_type"] or {}).items()},
    }


def calibration_error(nlp: Language, records: Sequence[Record]) -> float:
    """The gap between score and precision of the spans that are kept, over ten equal bins."""
    gaps, count = [0.0] * 10, 0
    for record, tagged in zip(records, tag_records(nlp, records), strict=True):
        for span in tagged["spans"]:
            is_right = (span["start"], span["end"], span["label"]) in record.spans
            gaps[min(int(10 * span["score"]), 9)] += span["score"] - is_right
            count += 1
    return round(sum(map(abs, gaps)) / max(count, 1), 4)


def peak_megabytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


def score_both_ways(nlp: Language, test: Sequence[Record]) -> dict[str, Any]:
    """Score as users get it, and then in torch's floats."""
    scores = score(nlp, test)
    for pipe in find_components(nlp):
        pipe.network.use_runtime(None)
    return {**scores, "float_f1": score(nlp, test)["f1"]}


def prepared(name: str, write: Callable[[Path], Any]) -> Path:
    """A file or a folder that runs share. The first to need it writes it, whole or not at all."""
    PIPELINES.mkdir(parents=True, exist_ok=True)
    path = PIPELINES / name
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            write(unfinished := path.with_suffix(".part"))
            unfinished.rename(path)
    return path


def save_pipeline(nlp: Language, name: str) -> None:
    """Keep a trained pipeline for the speed benchmark."""
    PIPELINES.mkdir(parents=True, exist_ok=True)
    nlp.to_disk(PIPELINES / name)


def run_key(run: dict[str, Any]) -> tuple[str, ...]:
    return tuple(str(run[key]) for key in RUN_KEY)


def read_runs(path: Path = RESULTS) -> list[dict[str, Any]]:
    return list(srsly.read_jsonl(path)) if path.exists() else []


def record_run(run: dict[str, Any], path: Path = RESULTS) -> None:
    """Add a run, in place of any earlier one of the same setting."""
    with FileLock(path.with_suffix(".lock")):
        latest = {run_key(run): run for run in [*read_runs(path), run]}
        partial = path.with_suffix(".part")
        srsly.write_jsonl(partial, (latest[key] for key in sorted(latest)))
        partial.replace(path)
    print({key: value for key, value in run.items() if not isinstance(value, dict)}, flush=True)
