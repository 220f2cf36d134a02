"""Make the runs of the papers' tables that results.jsonl does not have yet.

Each run is recorded as it ends, so a table that was stopped goes on where it was.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import redirect_stdout
from io import StringIO
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from typing import Annotated

import spacy
import torch
import typer
from thinc.api import set_gpu_allocator
from tqdm import tqdm

from .papers.curve import FewShot
from .papers.multitask import Multitask
from .papers.published import BEST_RECIPE, CORPORA, CURVE_SHOTS, RECIPES, SHARES, SHOTS, TARGETS
from .papers.transfer import Transfer
from .results import read_runs, record_run, run_key

Job = Transfer | Multitask | FewShot
OURS = ("PCD", "PCD-Iw")


def transfer(dataset: str) -> Iterator[Job]:
    for shots, target in product(SHOTS[dataset], TARGETS[dataset]):
        yield Transfer(OURS, dataset, target, shots)


def encoder() -> Iterator[Job]:
    for shots, target in product(SHOTS["smp"], TARGETS["smp"]):
        yield Transfer(["encoder"], "smp", target, shots)


def auxiliary() -> Iterator[Job]:
    for recipe, dataset in product([*RECIPES, ("PCD", ""), ("PCD", "N")], CORPORA):
        yield Multitask(*recipe, dataset)


def curve() -> Iterator[Job]:
    for shots, target in product(CURVE_SHOTS, TARGETS["snips_coach"]):
        yield Transfer(["PCD-Iw"], "snips_coach", target, shots)
        yield from (FewShot(system, target, shots) for system in ("general", "ner"))


def baselines() -> Iterator[Job]:
    settings = [("snips_coach", 0, name) for name in ("CT", "Coach+TR", "CZSL", "CZSL-Adv")]
    settings += product(["smp"], SHOTS["smp"], ["CT", "Coach+TR", "CZSL", "CZSL-Adv"])
    for dataset, shots, system in [*settings, ("snips_coach", 50, "Coach+TR")]:
        yield from (Transfer([system], dataset, target, shots) for target in TARGETS[dataset])


def seeds() -> Iterator[Job]:
    for seed in range(3):
        systems = (*OURS, "no-markers") if seed else ["no-markers"]
        for dataset, targets in TARGETS.items():
            yield from (Transfer(systems, dataset, target, 0, seed) for target in targets)
        for recipe, dataset in product([("STL", ""), BEST_RECIPE], CORPORA):
            yield Multitask(*recipe, dataset, seed=seed)


def shares() -> Iterator[Job]:
    for share, recipe, dataset in product(SHARES, [("STL", ""), BEST_RECIPE], CORPORA):
        yield Multitask(*recipe, dataset, share)


TABLES: dict[str, Callable[[], Iterator[Job]]] = {
    "snips": lambda: transfer("snips_coach"),
    "smp": lambda: transfer("smp"),
    **{table.__name__: table for table in (encoder, auxiliary, curve, baselines, seeds, shares)},
}


def _start_worker(gpu_id: int) -> None:
    torch.set_num_threads(1)
    if gpu_id >= 0:
        spacy.require_gpu(gpu_id)
        set_gpu_allocator("pytorch")


def _work(job: Job) -> None:
    with redirect_stdout(StringIO()):
        for run in job.run():
            record_run(run)


def missing_jobs(jobs: list[Job], recorded: list[dict]) -> list[Job]:
    seen, missing = set(map(run_key, recorded)), []
    for job in jobs:
        if not (keys := set(map(run_key, job.settings()))) <= seen:
            missing.append(job)
        seen |= keys
    return missing


def run_jobs(jobs: list[Job], workers: int, gpu_id: int) -> None:
    missing = missing_jobs(jobs, read_runs())
    print(f"{len(jobs) - len(missing)} of {len(jobs)} runs are recorded already.")
    pool = ProcessPoolExecutor(workers, get_context("spawn"), _start_worker, (gpu_id,))
    futures = {pool.submit(_work, job): job for job in missing}
    try:
        for future in tqdm(as_completed(futures), total=len(futures), unit="run"):
            if error := future.exception():
                tqdm.write(f"{futures[future]} failed: {error!r}")
    finally:
        pool.shutdown(cancel_futures=True)  # or Ctrl-C would wait for them all
    for future in futures:
        future.result()


def main(
    tables: Annotated[list[str], typer.Argument(help=f"Some of: {', '.join(TABLES)}.")],
    workers: int = 2,
    gpu_id: int = -1,
    ner: Annotated[
        Path | None, typer.Option(exists=True, help="Your own named entities, such as OntoNotes.")
    ] = None,
) -> None:
    if unknown := set(tables) - TABLES.keys():
        raise SystemExit(f"There is no table {min(unknown)}. Use some of: {', '.join(TABLES)}.")
    jobs = [job for table in tables for job in TABLES[table]()]
    own = [
        j._replace(ner=ner) if isinstance(j, Multitask) and j.tasks in ("N", "both") else j
        for j in jobs
    ]
    run_jobs(own, workers, gpu_id)


if __name__ == "__main__":
    typer.run(main)
