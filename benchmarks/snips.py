"""The PCD paper's protocol: train on six SNIPS domains and a few lines of the seventh."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal

import spacy
import srsly
import typer
from spacy.cli._util import parse_config_overrides
from spacy.cli.train import train
from wasabi import table

from scripts.download import ROOT
from spacy_pcd.formats.records import Record
from spacy_pcd.models.embed import vector_row
from spacy_pcd.schema import name_words

from .datasets import labels_of, snips, split_target
from .results import peak_megabytes, record_run, score

# The descriptions that Coach reworded. The general model reads them beside the names. The paper's
# models read names alone: with "weather" as a description, they take that word for a value.
REWORDED = {
    "geographic_poi": "geographic position",
    "object_part_of_series_type": "series",
    "poi": "position",
    "party_size_description": "person",
    "party_size_number": "number",
    "object_select": "this current",
    "state": "location",
    "sort": "type",
    "object_location_type": "location type",
    "playlist_owner": "owner",
    "condition_description": "weather",
    "condition_temperature": "temperature",
}


def save_needed_vectors(name: str, texts: list[str], path: Path) -> None:
    """Keep the rows that these texts can reach, so that each checkpoint does not copy them all."""
    try:
        vectors = spacy.load(name, config={"nlp": {"pipeline": []}}).vocab.vectors
    except OSError:
        raise SystemExit(f"Install the vectors first: python -m spacy download {name}") from None
    nlp = spacy.blank("en")
    for word in sorted({token.text for doc in nlp.pipe(texts) for token in doc}):
        if (row := vector_row(word, vectors)) >= 0:
            nlp.vocab.set_vector(word, vectors.data[row])
    nlp.to_disk(path)


def split_by_novelty(lines: list[Record], known: list[str]) -> dict[str, list[Record]]:
    """A line is unseen if it has a slot that no source domain has."""
    groups: dict[str, list[Record]] = {"seen": [], "unseen": []}
    for line in lines:
        groups["seen" if set(labels_of([line])) <= set(known) else "unseen"].append(line)
    return groups


def main(
    target: str,
    shots: int,
    system: Literal["PCD", "PCD-Iw", "general"] = "PCD-Iw",
    seed: int = 0,
    vectors: str = "en_core_web_lg",
    tune: Annotated[
        str | None,
        typer.Option(help="Config overrides to try. Scores development lines; records nothing."),
    ] = None,
) -> None:
    started = time.monotonic()
    domains = snips()
    if target not in domains:
        raise SystemExit(f"The target must be one of {', '.join(domains)}.")
    split = split_target(domains[target], shots)
    sources = [line for name, lines in domains.items() if name != target for line in lines]
    slots = {name: labels_of(lines) for name, lines in domains.items()}
    described = REWORDED if system == "general" else {}
    schema = {name: {"slots": {s: described.get(s) for s in slots[name]}} for name in domains}
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        srsly.write_json(folder / "schema.json", {"domains": schema})
        srsly.write_jsonl(folder / "train.jsonl", (r.to_dict() for r in sources + split.train))
        srsly.write_jsonl(folder / "dev.jsonl", (r.to_dict() for r in split.dev))
        overrides: dict[str, Any] = {
            "paths.train": str(folder / "train.jsonl"),
            "paths.dev": str(folder / "dev.jsonl"),
            "paths.schema": str(folder / "schema.json"),
            "vars.target": target if system == "PCD-Iw" else None,
            "system.seed": seed,
            **parse_config_overrides((tune or "").split()),
        }
        if system != "general":
            names = [" ".join(name_words(slot)) for found in slots.values() for slot in found]
            texts = [line.text for lines in domains.values() for line in lines]
            save_needed_vectors(vectors, [*texts, *names], folder / "vectors")
            overrides["paths.vectors"] = str(folder / "vectors")
        config = ROOT / "configs" / ("general.cfg" if system == "general" else "paper.cfg")
        train(config, folder / "training", overrides=overrides)
        nlp = spacy.load(folder / "training" / "model-best")
    dev = score(nlp, split.dev)
    if tune is not None:
        print(dev)
        return
    run: dict[str, Any] = {
        "system": system,
        "variant": "protocol" if system == "general" else "paper",
    }
    run |= {"dataset": "snips_coach", "target": target, "shots": shots, "seed": seed}
    run |= {**score(nlp, split.test), "dev_f1": dev["f1"]}
    for name, lines in split_by_novelty(split.test, labels_of(sources)).items():
        run |= {f"{name}_f1": score(nlp, lines)["f1"], f"{name}_lines": len(lines)}
    print(table(run["slots"], header=("Slot", "F1"), divider=True))
    record_run({**run, "seconds": round(time.monotonic() - started), "peak_mb": peak_megabytes()})


if __name__ == "__main__":
    typer.run(main)
