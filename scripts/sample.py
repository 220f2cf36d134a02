"""Write the sample corpus, assets/sample.jsonl, and its schema, from the grammars."""

from random import Random

import srsly

from spacy_pcd.formats.records import Record
from spacy_pcd.formats.segments import to_record

from .download import ROOT
from .grammars import Grammar, Pools, read_grammars, read_pools

DOMAINS = (
    "train_ticket",
    "coach_bus",
    "taxi_order",
    "rental_car",
    "send_package",
    "barber_visit",
    "tshirt_order",
    "island_ferry",
)
# A domain's lines come in three blocks, and each block has templates of its own.
BLOCKS = (50, 50, 150)


def sample_domain(name: str, grammar: Grammar, rng: Random, pools: Pools) -> list[Record]:
    templates = rng.sample(grammar.templates, len(grammar.templates))
    shares = (templates[7:], templates[:2], templates[2:7])
    return [
        to_record(grammar.fill(share[i % len(share)], rng, pools), name)
        for n_lines, share in zip(BLOCKS, shares, strict=True)
        for i in range(n_lines)
    ]


def main() -> None:
    by_name = {grammar.name: grammar for grammar in read_grammars()}
    grammars = {name: by_name[f"everyday_{name}"] for name in DOMAINS}
    rng, pools = Random(0), read_pools()
    lines = [line for item in grammars.items() for line in sample_domain(*item, rng, pools)]
    srsly.write_jsonl(ROOT / "assets" / "sample.jsonl", (line.to_dict() for line in lines))
    domains = {
        name: {
            "description": grammar.description,
            "slots": {slot: texts[0] for slot, texts in grammar.descriptions.items()},
        }
        for name, grammar in grammars.items()
    }
    srsly.write_yaml(ROOT / "assets" / "schema.yml", {"domains": domains})


if __name__ == "__main__":
    main()
