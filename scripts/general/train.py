"""Train the general model. Stopped at any time, it goes on from its last checkpoint."""

import gc
import time
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from random import Random
from typing import Annotated

import spacy
import srsly
import torch
import typer
from spacy.language import Language
from thinc.api import fix_random_seed
from torch.utils.data import DataLoader, Dataset

from spacy_pcd.general.pipeline import COMPONENTS
from spacy_pcd.models.lines import Line
from spacy_pcd.models.pretrained import (
    BASE_ENCODER,
    GENERAL_FOLDER,
    add_difference,
    fetch_encoder_file,
)
from spacy_pcd.models.speed import mixed_precision
from spacy_pcd.tagging import find_components
from spacy_pcd.training.trainer import Trainer

from .development import Development
from .episodes import Episodes
from .sources import read_sources
from .teaching import Exercises, find_neighbours, taught_loss

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
CHECKPOINT_EVERY = 100


def untrained_pipeline(encoder: str = BASE_ENCODER) -> Language:
    """The general model's components on a BERT encoder of any size."""
    bert = srsly.read_json(fetch_encoder_file(encoder, "config.json"))
    size = {"width": bert["hidden_size"], "depth": bert["num_hidden_layers"]}
    configs = deepcopy(COMPONENTS)
    configs["pcd_entity"]["model"]["embed"] |= {**size, "heads": bert["num_attention_heads"]}
    configs["pcd_type"]["model"]["width"] = size["width"]
    nlp = spacy.blank("en")
    for name, config in configs.items():
        nlp.add_pipe(name, config=config)
    finder, namer = find_components(nlp)
    finder.initialize(None, nlp=nlp, pretrained=encoder)
    finder.cfg["knows_any_domain"] = True
    namer.initialize(None, nlp=nlp)
    return nlp


def networks(nlp: Language) -> torch.nn.ModuleList:
    return torch.nn.ModuleList(pipe.network for pipe in find_components(nlp))


def trained_pipeline(checkpoint: Path) -> Language:
    state = torch.load(checkpoint, map_location="cpu")
    nlp = untrained_pipeline(state["encoder"])
    networks(nlp).load_state_dict(state["networks"])
    return nlp


@dataclass
class Steps(Dataset):
    """The lines of each step, which depend only on its number and the seed."""

    labelled: Episodes
    unlabelled: Exercises | None
    n_episodes: int
    n_lines: int
    unlabelled_share: float
    seed: int

    def __getitem__(self, step: int) -> list[Line]:
        rng, lines = Random(f"{self.seed} {step}"), []
        for _ in range(self.n_episodes):
            if self.unlabelled and rng.random() < self.unlabelled_share:
                lines += self.unlabelled.draw(rng, self.n_lines)
            else:
                lines += self.labelled.draw(rng, self.n_lines).lines
        return lines


def main(
    corpora: Path,
    checkpoint: Path,
    steps: int = 4000,
    episodes: int = 48,
    lines_per_episode: int = 5,
    encoder: str = BASE_ENCODER,
    encoder_rate: float = 3e-4,
    head_rate: float = 1e-3,
    dropout: float = 0.1,
    teacher: Annotated[Path | None, typer.Option(help="A finished checkpoint.")] = None,
    unlabelled_share: float = 0.5,
    from_shipped: Annotated[bool, typer.Option(help="Go on from the shipped weights.")] = False,
    workers: Annotated[int, typer.Option(help="Processes that draw episodes.")] = 1,
    evaluate_every: int = 2000,
    seed: int = 0,
) -> None:
    fix_random_seed(seed)
    nlp = untrained_pipeline(encoder)
    for pipe in find_components(nlp) if from_shipped else ():
        add_difference(pipe.network, GENERAL_FOLDER)
    networks(nlp).to(DEVICE)
    finder, namer = find_components(nlp)
    train, held_out = read_sources(corpora)
    data = Steps(Episodes(train), None, episodes, lines_per_episode, unlabelled_share, seed)
    development = Development(nlp, held_out)
    trainer = Trainer(
        finder, namer, steps=steps, encoder_rate=encoder_rate, head_rate=head_rate, dropout=dropout
    )
    if teacher:
        data.unlabelled = Exercises(data.labelled, find_neighbours(finder.network.embed))
        expert = find_components(trained_pipeline(teacher))[0].network.to(DEVICE)
        trainer.entity_loss = partial(taught_loss, finder.network.crf, expert)
    if checkpoint.exists():
        _resume(trainer, checkpoint)
    remaining = range(trainer.steps_done + 1, steps + 1)
    batches = DataLoader(data, None, sampler=remaining, num_workers=workers, collate_fn=list)
    gc.freeze()  # or the collector walks the corpora again and again
    started, losses = time.monotonic(), []
    for step, lines in zip(remaining, batches, strict=True):
        torch.manual_seed(seed * steps + step)
        losses.append(trainer.step(lines))
        if step % CHECKPOINT_EVERY == 0 or step == steps:
            _save(trainer, encoder, checkpoint)
            seconds = time.monotonic() - started
            print(f"step {step}, {seconds:.0f} s: loss {sum(losses) / len(losses):.3f}", flush=True)
            losses.clear()
        if step % evaluate_every == 0 or step == steps:
            with mixed_precision(DEVICE):
                for setting in ("names", "values"):
                    print(f"  {setting}: {development.scores(setting)}")
                print(f"  domains: {development.domain_accuracy()}", flush=True)


def _resume(trainer: Trainer, checkpoint: Path) -> None:
    state = torch.load(checkpoint, map_location="cpu")
    if state["steps"] != trainer.steps:
        raise SystemExit(f"{checkpoint} is from a run of {state['steps']} steps. Remove it.")
    trainer.networks.load_state_dict(state["networks"])
    trainer.optimizer.load_state_dict(state["optimizer"])
    trainer.steps_done = state["steps_done"]


def _save(trainer: Trainer, encoder: str, checkpoint: Path) -> None:
    checkpoint.parent.mkdir(parents=True, exist_ok=True)
    state = {
        "encoder": encoder,
        "networks": trainer.networks.state_dict(),
        "optimizer": trainer.optimizer.state_dict(),
        "steps": trainer.steps,
        "steps_done": trainer.steps_done,
    }
    torch.save(state, unfinished := checkpoint.with_suffix(".part"))
    unfinished.replace(checkpoint)


if __name__ == "__main__":
    typer.run(main)
