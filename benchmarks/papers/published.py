"""The settings of the papers' tables, and the figures that they print."""

import csv
from functools import cache
from pathlib import Path
from typing import NamedTuple

TARGETS = {
    "snips_coach": (
        "AddToPlaylist BookRestaurant GetWeather PlayMusic RateBook SearchCreativeWork "
        "SearchScreeningEvent"
    ).split(),
    "smp": "cookbook epg map message poetry train video".split(),
}
SHOTS = {"snips_coach": (0, 50), "smp": (0, 5)}
CURVE_SHOTS = (10, 50)
CORPORA = {"atis": "ATIS", "mit_restaurant": "MIT Restaurant", "mit_movie": "MIT Movie"}
RECIPES = [("STL", ""), ("STL+FB", "both")] + [
    (system, tasks) for system in ("MTL-FSN", "H-MTL") for tasks in ("N", "S", "both")
]
BEST_RECIPE = ("H-MTL", "N")
SHARES = (10, 20, 40, 100)


class Concept(NamedTuple):
    prefixes: tuple[str, ...]  # of its slots' names
    alone: float
    with_tasks: float


CONCEPTS = {
    "atis": {
        "locations": Concept(("fromloc", "toloc", "stoploc"), 94.74, 95.82),
        "organisations": Concept(("airline_name",), 92.52, 93.37),
    },
    "mit_restaurant": {"locations": Concept(("location",), 75.29, 76.02)},
    "mit_movie": {"people": Concept(("actor", "director", "character"), 85.04, 84.58)},
}


@cache
def _figures() -> dict[tuple[str, ...], float]:
    with Path(__file__).with_suffix(".tsv").open(encoding="utf-8") as lines:
        _, *rows = csv.reader(lines, delimiter="\t")
    return {tuple(row[:-1]): float(row[-1]) for row in rows}


def published(dataset: str, row: str, shots: int | str, system: str, variant: str) -> float | None:
    """`row` is a target, "all", "mean", "boundaries", "seen" or "unseen"."""
    return _figures().get((dataset, row, str(shots), system, variant))
