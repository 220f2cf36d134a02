"""Turn a finished checkpoint into the files that the package ships."""

from pathlib import Path
from random import Random

import typer

from spacy_pcd.general.rehearsal import write_rehearsal
from spacy_pcd.models.pretrained import GENERAL_FOLDER, save_difference
from spacy_pcd.tagging import find_components

from ..grammars import read_grammars, read_pools
from .episodes import Episodes
from .sources import grammar_source, is_held_out
from .train import trained_pipeline, untrained_pipeline

REHEARSAL_EPISODES = 1500
REHEARSAL_LINES = 5


def export_rehearsal() -> None:
    """Draw from this project's own text alone: the package holds no line of a public corpus."""
    pools, rng = read_pools(), Random(0)
    grammars = [g for g in read_grammars() if not is_held_out("grammars", g.name)]
    episodes = Episodes({"grammars": [grammar_source(grammar, pools) for grammar in grammars]})
    write_rehearsal(episodes.draw(rng, REHEARSAL_LINES).lines for _ in range(REHEARSAL_EPISODES))


def main(checkpoint: Path) -> None:
    trained, base = map(find_components, (trained_pipeline(checkpoint), untrained_pipeline()))
    for pipe, start in zip(trained, base, strict=True):
        save_difference(pipe.network, start.network, GENERAL_FOLDER)
    export_rehearsal()


if __name__ == "__main__":
    typer.run(main)
