"""Ours and the peers side by side, from strings to entities, on MIT Movie's test lines."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import median, quantiles
from typing import Any, Literal
from unittest.mock import patch

import spacy
import srsly
import torch
import typer
from spacy.language import Language

import spacy_pcd
from scripts.grammars import read_grammars
from spacy_pcd.models.runtime import Runtime

from . import interfaces, students
from .datasets import labels_of, tenth
from .peers import gliner
from .results import PIPELINES

ROUNDS = 5
SECONDS_PER_TURN = 0.7
SINGLES_PER_TURN = 60
Tagger = Callable[[Sequence[str]], Any]


def tagger(nlp: Language, **options: Any) -> Tagger:
    def tag(texts: Sequence[str]) -> Any:
        docs = nlp.pipe(texts, **options) if len(texts) > 1 else [nlp(texts[0])]
        return [doc.ents for doc in docs]

    return tag


def seconds(work: Callable[..., Any], *arguments: Any) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def texts_per_second(taggers: dict[str, Tagger], texts: Sequence[str]) -> dict[str, float]:
    """Take turns, so that a slow moment of the machine falls on all alike."""
    shares = {}
    for name, tag in taggers.items():
        tag(texts[:32])
        count = round(SECONDS_PER_TURN * len(texts[:32]) / seconds(tag, texts[:32]))
        shares[name] = texts[: max(count, 2)]
    rounds = [
        {n: len(shares[n]) / seconds(tag, shares[n]) for n, tag in taggers.items()}
        for _ in range(ROUNDS)
    ]
    return {name: round(median(one[name] for one in rounds), 2) for name in taggers}


def milliseconds_alone(taggers: dict[str, Tagger], texts: Sequence[str]) -> dict[str, Any]:
    times: dict[str, list[float]] = {name: [] for name in taggers}
    for start in range(0, ROUNDS * SINGLES_PER_TURN, SINGLES_PER_TURN):
        for name, tag in taggers.items():
            turn = texts[start : start + SINGLES_PER_TURN // (6 if "gliner" in name else 1)]
            times[name] += (1000 * seconds(tag, [text]) for text in turn)
    return {
        name: {
            "median": round(median(ms), 2),
            "p99": round(quantiles(ms, n=100, method="inclusive")[98], 2),
        }
        for name, ms in times.items()
    }


def share_in_networks(tag: Tagger, texts: Sequence[str]) -> float:
    """The share of the time that is spent inside ONNX Runtime."""
    run, inside = Runtime.run, []

    def timed(*arguments: Any) -> Any:
        started = time.perf_counter()
        result = run(*arguments)
        inside.append(time.perf_counter() - started)
        return result

    with patch.object(Runtime, "run", timed):
        total = seconds(tag, texts)
    return round(sum(inside) / total, 2)


def schema_sizes(texts: Sequence[str], slots: list[str]) -> dict[str, Any]:
    others = sorted(
        {name for grammar in read_grammars()[:300] for name in grammar.names} - set(slots)
    )
    words = sorted({word for grammar in read_grammars() for word in grammar.description.split()})
    values = [f"{words[i % len(words)]} {words[i // len(words)]}" for i in range(100_000)]
    listed = {"slots": {**dict.fromkeys(slots[:5]), slots[0]: {"values": values}}}
    schemas = {
        "5 slots": slots[:5],
        "500 slots": slots[:5] + others[:495],
        "100,000 values": listed,
    }
    pipelines, changes = {}, {}
    for name, schema in {**schemas, "20 slots": others[:20]}.items():
        pipelines[name] = nlp = spacy_pcd.load(["warm up"])
        nlp(texts[0])
        changes[name] = round(
            seconds(spacy_pcd.set_schema, nlp, schema) + seconds(nlp, texts[0]), 3
        )
    taggers = {name: tagger(pipelines[name]) for name in schemas}
    return {
        "seconds to set a schema and tag a text": changes,
        "by schema": texts_per_second(taggers, texts),
    }


def against_peers(texts: Sequence[str], slots: list[str]) -> Iterator[dict[str, Any]]:
    ours = {"general": tagger(spacy_pcd.load(slots))}
    for name in ("paper", "student", "ner-efficiency", "ner-accuracy"):
        ours[name] = tagger(spacy.load(PIPELINES / name))
    peers = {
        # Its weights are random, so a high threshold stands in for finding few spans.
        name: partial(
            gliner(PIPELINES / "gliner", "onnx" in name).inference, labels=slots, threshold=0.999
        )
        for name in ("gliner-torch", "gliner-onnx")
    }
    yield {"texts a second": texts_per_second(ours | peers, texts)}
    yield {"milliseconds for one text": milliseconds_alone(ours | peers, texts)}
    shares = {name: share_in_networks(ours[name], texts[:500]) for name in list(ours)[:3]}
    yield {"share in ONNX Runtime": shares}
    words = " ".join(texts).split()
    for n in (5, 500, 5000):
        cut = [" ".join(words[i : i + n]) for i in range(0, max(2 * n, 20_000 * (n == 5)), n)]
        yield {f"texts of {n} words a second": texts_per_second(ours, cut)}


def two_processes(texts: Sequence[str], slots: list[str]) -> dict[str, Any]:
    """The general model in one process and in two, with one thread each, in turns."""
    torch.set_num_threads(1)
    nlp, texts = spacy_pcd.load(slots), texts[:4096]
    taggers = {f"n_process={n}": tagger(nlp, n_process=n, batch_size=256) for n in (1, 2)}
    rounds = [{n: len(texts) / seconds(tag, texts) for n, tag in taggers.items()} for _ in range(3)]
    return {"processes": {name: round(median(one[name] for one in rounds)) for name in taggers}}


def main(
    cores: int = 1, only: Literal["peers", "schemas", "interfaces", "processes"] | None = None
) -> None:
    """Run on a quiet machine. Writes benchmarks/speed-CORES.json, or with --only a part of it."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
    os.environ["OMP_NUM_THREADS"] = str(cores)
    torch.set_num_threads(cores)
    students.main()
    test = tenth(students.DATASET, 0).test
    texts, slots = [line.text for line in test] * 4, labels_of(test)
    parts: dict[str, Callable[[], Iterable[dict[str, Any]]]] = {
        "peers": lambda: against_peers(texts, slots),
        "schemas": lambda: [schema_sizes(texts, slots)],
        "interfaces": lambda: [interfaces.measure(spacy_pcd.load(slots), texts, cores > 1)],
        "processes": lambda: [two_processes(texts, slots)] if cores > 1 else [],
    }
    path = Path(__file__).with_name(f"speed-{cores}.json")
    results = srsly.read_json(path) if only and path.exists() else {}
    for part in [only] if only else parts:
        for more in parts[part]():
            print(more, flush=True)
            results.update(more)
    srsly.write_json(path, results)


if __name__ == "__main__":
    typer.run(main)
