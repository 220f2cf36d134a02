"""The settings of the papers' tables, and the figures that they print."""

import csv
from functools import cache
from pathlib import Path

TARGETS = {
    "snips_coach": (
        "AddToPlaylist BookRestaurant GetWeather PlayMusic RateBook SearchCreativeWork "
        "SearchScreeningEvent"
    ).split(),
    "smp": "cookbook epg map message poetry train video".split(),
}
SHOTS = {"snips_coach": (0, 50), "smp": (0, 5)}
CURVE_SHOTS = (10, 50, 150)
CORPORA = {"atis": "ATIS", "mit_restaurant": "MIT Restaurant", "mit_movie": "MIT Movie"}
RECIPES = [("STL", ""), ("STL+FB", "both")] + [
    (system, tasks) for system in ("MTL-FSN", "H-MTL") for tasks in ("N", "S", "both")
]
SHARES = (10, 20, 40, 100)


@cache
def _figures() -> dict[tuple[str, ...], float]:
    with Path(__file__).with_suffix(".tsv").open(encoding="utf-8") as lines:
        _, *rows = csv.reader(lines, delimiter="\t")
    return {tuple(row[:-1]): float(row[-1]) for row in rows}


def published(dataset: str, row: str, shots: int | str, system: str, variant: str) -> float | None:
    """`row` is a target, "all", "mean", "boundaries", "seen" or "unseen"."""
    return _figures().get((dataset, row, str(shots), system, variant))
