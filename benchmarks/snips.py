"""One run of the PCD paper's protocol. `benchmarks.tables` makes all of them."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from spacy.cli._util import parse_config_overrides
from wasabi import table

from .papers.transfer import Transfer
from .results import peak_megabytes, record_run
from .vectors import ENGLISH


def main(
    target: str,
    shots: int,
    system: Literal["PCD", "PCD-Iw", "general"] = "PCD-Iw",
    seed: int = 0,
    vectors: Annotated[str | None, typer.Option(help="In place of en_core_web_lg.")] = None,
    tune: Annotated[
        str | None,
        typer.Option(help="Config overrides to try. Scores development lines; records nothing."),
    ] = None,
) -> None:
    overrides = parse_config_overrides((tune or "").split())
    if vectors and system != "general":
        overrides["paths.vectors"] = vectors
    for run in Transfer([system], "snips_coach", target, shots, seed, overrides).run(tune is None):
        if tune is not None:
            print(run)
            continue
        print(table(run["slots"], header=("Slot", "F1"), divider=True))
        if overrides.get("paths.vectors", ENGLISH) != ENGLISH:
            run["variant"] += f"-{Path(overrides['paths.vectors']).name}"
        record_run(run | {"peak_mb": peak_megabytes()})


if __name__ == "__main__":
    typer.run(main)
