"""The loop of `spacy train`, in memory, for several systems that have components in common."""

import time
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from typing import Any

import spacy
from spacy.language import Language
from spacy.training.loop import create_train_batches, train_while_improving
from thinc.api import Config, fix_random_seed, get_current_ops

from scripts.download import ROOT
from spacy_pcd.formats.docbin import make_example
from spacy_pcd.formats.records import Record

from ..results import percent

MAX_DEV_LINES = 500
BOTH = ("pcd_entity", "pcd_type")
Systems = Mapping[str, Sequence[str]]  # the components of each


def load_config(name: str, overrides: dict[str, Any]) -> Config:
    # The papers name no clipping, and on a GPU it waits for each parameter's norm in turn.
    overrides = {"training.optimizer.grad_clip": 0.0} | overrides
    return spacy.util.load_config(ROOT / "configs" / f"{name}.cfg", overrides=overrides)


def train_systems(
    nlp: Language, systems: Systems, train: Sequence[Record], dev: Sequence[Record], seed: int
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Train, and then leave `nlp` as each system in turn, at that system's best checkpoint."""
    started = time.monotonic()
    fix_random_seed(seed)
    settings = nlp.config.interpolate()["training"]
    batcher = spacy.registry.resolve({"batcher": settings["batcher"]})["batcher"]
    examples, checks = ([make_example(nlp, r) for r in rs] for rs in (train, dev[:MAX_DEV_LINES]))
    optimizer = nlp.initialize(lambda: examples[:100])
    networks = {name: pipe.network for name, pipe in nlp.pipeline}  # type: ignore[attr-defined]
    curves: dict[str, list[float]] = {system: [] for system in systems}
    best: dict[str, tuple[dict, dict]] = {}

    def evaluate() -> tuple[float, dict]:
        for system, names in systems.items():
            with nlp.select_pipes(enable=names):
                scores = nlp.evaluate(checks)
            curves[system].append(percent(scores["ents_f"]) or 0.0)
            if curves[system][-1] == max(curves[system]):
                best[system] = {n: deepcopy(networks[n].state_dict()) for n in names}, scores
        return sum(map(max, curves.values())), {}

    loop = ("dropout", "eval_frequency", "accumulate_gradient", "patience", "max_steps")
    for _ in train_while_improving(
        nlp,
        optimizer,
        create_train_batches(nlp, lambda nlp: examples, batcher, max_epochs=0),
        evaluate,
        **{key: settings[key] for key in loop},
        exclude=[],
        annotating_components=[],
        before_update=None,
    ):
        pass
    cost = {"seconds": round(time.monotonic() - started), "device": get_current_ops().device_type}
    for system, (weights, scores) in best.items():
        for name, state in weights.items():
            networks[name].load_state_dict(state)
            networks[name].weights_changed()
        curve = curves[system]
        facts = {
            "dev_f1": max(curve),
            "best_step": curve.index(max(curve)) * settings["eval_frequency"],
            "max_steps": settings["max_steps"],
            **{key: percent(value) for key, value in scores.items() if key.startswith("aux_")},
        }
        with nlp.select_pipes(enable=systems[system]):
            yield system, facts | cost
