"""Scores on domains that training never sees. Every choice about the model is made on these."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from random import Random
from statistics import mean
from typing import Any

import typer
from spacy.language import Language
from spacy.training import Example

from spacy_pcd import fit, load, set_schema
from spacy_pcd.formats.docbin import make_example
from spacy_pcd.formats.records import Record
from spacy_pcd.formats.segments import to_record

from .sources import Source, read_sources

SETTINGS = ("names", "descriptions", "values")


def sample_lines(source: Source, n_lines: int, seed: str) -> list[Record]:
    """Draw distinct lines, all of whose slots the domain offers. Assistants' turns are left out."""
    rng = Random(seed)
    pool = [line for line in source.records if line.data.get("speaker") != "system" and line.spans]
    pool = pool or [to_record(source.draw(rng), source.name) for _ in range(2 * n_lines)]
    usable = {
        line.text: replace(line, data={})
        for line in pool
        if all(span.label in source.names for span in line.spans)
        and all(a.end <= b.start for a, b in pairwise(line.spans))
    }
    return rng.sample(list(usable.values()), min(n_lines, len(usable)))


def make_schema(sources: list[Source], setting: str) -> dict[str, Any]:
    domains = {}
    for source in sources:
        slots: dict[str, dict[str, Any]] = {slot: {} for slot in source.names}
        if setting == "descriptions":
            for slot, entry in slots.items():
                entry["description"] = next(iter(source.descriptions[slot]), None)
        if setting == "values":
            for slot, values in first_values(sample_lines(source, 300, "values")).items():
                slots[slot]["examples"] = values
        domains[source.name] = {"slots": slots}
    return {"domains": domains}


def first_values(lines: list[Record], count: int = 3) -> dict[str, list[str]]:
    """The first distinct values of each slot."""
    values: dict[str, dict[str, None]] = {}
    for line in lines:
        for start, end, label in line.spans:
            values.setdefault(label, {})[line.text[start:end]] = None
    return {slot: list(found)[:count] for slot, found in values.items()}


class Development:
    def __init__(
        self, nlp: Language, sources: dict[str, list[Source]], n_lines: int = 1000
    ) -> None:
        self.nlp = nlp
        self.sources = sources
        self.examples = {
            corpus: [
                make_example(nlp, line)
                for source in group
                for line in sample_lines(source, n_lines // len(group), "lines")
            ]
            for corpus, group in sources.items()
        }

    def sets(self, setting: str) -> Iterator[tuple[str, list[Example]]]:
        """Give each corpus's examples, with the pipeline set to its schema."""
        for corpus, group in self.sources.items():
            set_schema(self.nlp, make_schema(group, setting))
            yield corpus, self.examples[corpus]

    def domain_accuracy(self) -> dict[str, float]:
        """How often a line's domain is chosen among its corpus's, from names alone."""
        shares = {}
        for corpus, examples in self.sets("names"):
            if corpus != "sgd":  # its services come in near-identical pairs
                docs = self.nlp.pipe(example.text for example in examples)
                pairs = zip(docs, examples, strict=True)
                right = mean(doc._.pcd_domain == eg.reference._.pcd_domain for doc, eg in pairs)
                shares[corpus] = round(100 * right, 1)
        return shares

    def report(self) -> None:
        for setting in SETTINGS:
            print(f"  {setting}: {self.scores(setting)}")
        print(f"  domains: {self.domain_accuracy()}", flush=True)

    def scores(self, setting: str) -> dict[str, float]:
        f1 = {name: 100 * self.nlp.evaluate(egs)["ents_f"] for name, egs in self.sets(setting)}
        return {name: round(f, 1) for name, f in {**f1, "mean": mean(f1.values())}.items()}


def fit_sets(sources: dict[str, list[Source]], shots: int) -> Iterator[tuple[str, list, list]]:
    """For the domains with the most slots: a name, lines to fit on, and others to score."""
    for corpus, group in sources.items():
        if corpus != "grammars":
            for source in sorted(group, key=lambda source: -len(source.names))[:2]:
                lines = sample_lines(source, shots + 300, "fit")
                yield f"{corpus}/{source.name}", lines[:shots], lines[shots:]


def main(corpora: Path, shots: int = 0) -> None:
    """Score the shipped model as it is, or after `fit` on this many lines."""
    held_out = read_sources(corpora)[1]
    if not shots:
        Development(load(["any"]), held_out).report()
        return
    for name, train, test in fit_sets(held_out, shots):
        nlp = fit(None, train, progress=False)
        f1 = nlp.evaluate([make_example(nlp, line) for line in test])["ents_f"]
        print(f"{name}: {100 * f1:.1f}", flush=True)


if __name__ == "__main__":
    typer.run(main)
