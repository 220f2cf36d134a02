"""The PCD paper's protocol: train on all other domains and the target's first lines."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import spacy
import srsly
from spacy.language import Language
from thinc.api import Config

import spacy_pcd
from spacy_pcd.formats.records import Record

from ..datasets import SNIPS_DEV_END, labels_of, smp, snips, split_target
from ..results import score
from ..vectors import chinese_vectors, english_vectors
from . import baselines
from .training import BOTH, load_config, train_systems

# A quarter of the config's steps, at four times its rate: the tables have over a hundred runs.
SNIPS_BUDGET = {
    "training.max_steps": 750,
    "training.eval_frequency": 125,
    "training.optimizer.learn_rate": 0.002,
}
SMP_DEV_SHARE = 0.25  # as in SNIPS
DESCRIPTIONS = Path(__file__).with_name("descriptions.yml")


class System(NamedTuple):
    name: str
    variant: str
    components: tuple[str, str]


SYSTEMS = {
    "PCD": System("PCD", "paper", BOTH),
    "PCD-Iw": System("PCD-Iw", "paper", ("weighted", "pcd_type")),
    "no-markers": System("PCD", "no-markers", ("pcd_entity", "unmarked")),
    "general": System("general", "protocol", BOTH),
    "encoder": System("PCD", "encoder", BOTH),
} | {name: System(name, "paper", BOTH) for name in ("CT", "Coach+TR", "CZSL", "CZSL-Adv")}
# Each takes the place of PCD's two networks, so it trains on its own.
BASELINES = {
    "CT": (baselines.ConceptTagger, baselines.ConceptTyper),
    "Coach+TR": (None, baselines.TemplateTyper),
    "CZSL": (None, baselines.ContrastiveTyper),
    "CZSL-Adv": (baselines.AdversarialCRF, baselines.AdversarialTyper),
}


class Transfer(NamedTuple):
    """One training run. PCD, PCD-Iw and no-markers can share one, as they share components."""

    systems: Sequence[str]
    dataset: str
    target: str
    shots: int
    seed: int = 0
    overrides: dict[str, Any] | None = None

    def settings(self) -> list[dict[str, Any]]:
        shared = {key: getattr(self, key) for key in ("dataset", "target", "shots", "seed")}
        systems = map(SYSTEMS.__getitem__, self.systems)
        return [{"system": s.name, "variant": s.variant, **shared} for s in systems]

    def run(self, test: bool = True) -> Iterator[dict[str, Any]]:
        domains = _domains(self.dataset)
        if self.target not in domains:
            raise SystemExit(f"The target must be one of {', '.join(domains)}.")
        lines = domains[self.target]
        dev_end = int(SMP_DEV_SHARE * len(lines)) if self.dataset == "smp" else SNIPS_DEV_END
        split = split_target(lines, self.shots, dev_end)
        sources = [line for name in domains if name != self.target for line in domains[name]]
        nlp = self.pipeline(domains)
        systems = {name: SYSTEMS[name].components for name in self.systems}
        trained = train_systems(nlp, systems, sources + split.train, split.dev, self.seed)
        for (_, facts), run in zip(trained, self.settings(), strict=True):
            if test:
                run |= score(nlp, split.test)
                for name, group in _by_novelty(split.test, labels_of(sources)).items():
                    run |= {f"{name}_f1": score(nlp, group)["f1"], f"{name}_lines": len(group)}
            yield run | facts

    def pipeline(self, domains: dict[str, list[Record]]) -> Language:
        nlp = spacy.util.load_model_from_config(self.config(), auto_fill=True)
        entity, typer = (pipe.network for _, pipe in (nlp.pipeline[0], nlp.pipeline[-1]))  # type: ignore[attr-defined]
        if self.systems[0] in BASELINES and isinstance(typer, baselines.UnmarkedTyper):
            typer.share_layers(entity)
        # The paper's English models read names alone: with "weather" as a description, they
        # take that word for a value.
        is_described = self.dataset == "smp" or "general" in self.systems
        described = srsly.read_yaml(DESCRIPTIONS)[self.dataset] if is_described else {}
        schema = {
            name: {"slots": {s: described.get(f"{name}.{s}", described.get(s)) for s in slots}}
            for name, slots in zip(domains, map(labels_of, domains.values()), strict=True)
        }
        spacy_pcd.set_schema(nlp, {"domains": schema})
        return nlp

    def config(self) -> Config:
        settings: dict[str, Any] = {}
        if self.systems[0] in ("general", "encoder"):
            name = "general" if "general" in self.systems else "chinese_encoder"
        elif self.dataset == "smp":
            name = "chinese_paper"
            settings = {"paths.vectors": str(chinese_vectors()), "initialize.before_init": None}
        else:
            name = "paper"
            vectors = (self.overrides or {}).get("paths.vectors") or str(english_vectors())
            settings = {"paths.vectors": vectors, **SNIPS_BUDGET}
        config = load_config(name, settings | (self.overrides or {}))
        blocks, starts = config["components"], config["initialize"]["components"]
        blocks["weighted"] = deepcopy(blocks["pcd_entity"])
        starts["weighted"] = starts["pcd_entity"] | {"target": self.target}
        blocks["unmarked"] = deepcopy(blocks["pcd_type"])
        replaced = BASELINES.get(self.systems[0], (None, None))
        networks = zip(
            ("unmarked", "pcd_entity", "pcd_type"),
            (baselines.UnmarkedTyper, *replaced),
            strict=True,
        )
        for block, network in networks:
            if network:
                blocks[block]["model"] = baselines.model_config(network, blocks[block]["model"])
        used = {component for system in self.systems for component in SYSTEMS[system].components}
        order = ("pcd_entity", "weighted", "pcd_type", "unmarked")
        config["nlp"]["pipeline"] = [component for component in order if component in used]
        for component in set(order) - used:
            del blocks[component]
            starts.pop(component, None)
        return config


@cache
def _domains(dataset: str) -> dict[str, list[Record]]:
    return smp() if dataset == "smp" else snips()


def _by_novelty(lines: list[Record], known: list[str]) -> dict[str, list[Record]]:
    """A line is unseen if it has a slot that no source domain has."""
    groups: dict[str, list[Record]] = {"seen": [], "unseen": []}
    for line in lines:
        groups["seen" if set(labels_of([line])) <= set(known) else "unseen"].append(line)
    return groups
