"""Train the general model. Stopped at any time, it goes on from its last checkpoint."""

import gc
import time
from pathlib import Path
from random import Random
from typing import Annotated

import spacy
import torch
import typer
from spacy.language import Language
from thinc.api import fix_random_seed

from spacy_pcd.general.pipeline import COMPONENTS
from spacy_pcd.models.pretrained import BASE_ENCODER, GENERAL_FOLDER, add_difference
from spacy_pcd.models.speed import mixed_precision
from spacy_pcd.tagging import find_components
from spacy_pcd.training.trainer import Trainer

from .development import Development
from .episodes import Episodes
from .sources import read_sources

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
CHECKPOINT_EVERY = 100


def untrained_pipeline() -> Language:
    nlp = spacy.blank("en")
    for name, config in COMPONENTS.items():
        nlp.add_pipe(name, config=config)
    finder, namer = find_components(nlp)
    finder.initialize(None, nlp=nlp, pretrained=BASE_ENCODER)
    finder.cfg["knows_any_domain"] = True
    namer.initialize(None, nlp=nlp)
    return nlp


def networks(nlp: Language) -> torch.nn.ModuleList:
    return torch.nn.ModuleList(pipe.network for pipe in find_components(nlp))


def trained_pipeline(checkpoint: Path) -> Language:
    state = torch.load(checkpoint, map_location="cpu")
    nlp = untrained_pipeline()
    networks(nlp).load_state_dict(state["networks"])
    return nlp


def main(
    corpora: Path,
    checkpoint: Path,
    steps: int = 14000,
    episodes: int = 4,
    lines_per_episode: int = 8,
    encoder_rate: float = 2e-4,
    head_rate: float = 1e-3,
    dropout: float = 0.1,
    from_shipped: Annotated[bool, typer.Option(help="Go on from the shipped weights.")] = False,
    evaluate_every: int = 3500,
    seed: int = 0,
) -> None:
    fix_random_seed(seed)
    nlp = untrained_pipeline()
    finder, namer = find_components(nlp)
    if from_shipped:
        for pipe in (finder, namer):
            add_difference(pipe.network, GENERAL_FOLDER)
    networks(nlp).to(DEVICE)
    train, held_out = read_sources(corpora)
    sampler = Episodes(train)
    development = Development(nlp, held_out)
    trainer = Trainer(
        finder, namer, steps=steps, encoder_rate=encoder_rate, head_rate=head_rate, dropout=dropout
    )
    if checkpoint.exists():
        _resume(trainer, checkpoint)
    gc.freeze()  # or the collector walks the corpora again and again
    started, losses = time.monotonic(), []
    for step in range(trainer.steps_done + 1, steps + 1):
        rng = Random(f"{seed} {step}")
        lines = [
            line for _ in range(episodes) for line in sampler.draw(rng, lines_per_episode).lines
        ]
        torch.manual_seed(seed * steps + step)
        losses.append(trainer.step(lines))
        if step % CHECKPOINT_EVERY == 0 or step == steps:
            _save(trainer, checkpoint)
            seconds = time.monotonic() - started
            print(f"step {step}, {seconds:.0f} s: loss {sum(losses) / len(losses):.3f}", flush=True)
            losses.clear()
        if step % evaluate_every == 0 or step == steps:
            with mixed_precision(DEVICE):
                development.report()


def _resume(trainer: Trainer, checkpoint: Path) -> None:
    state = torch.load(checkpoint, map_location="cpu")
    if state["steps"] != trainer.steps:
        raise SystemExit(f"{checkpoint} is from a run of {state['steps']} steps. Remove it.")
    trainer.networks.load_state_dict(state["networks"])
    trainer.optimizer.load_state_dict(state["optimizer"])
    trainer.steps_done = state["steps_done"]


def _save(trainer: Trainer, checkpoint: Path) -> None:
    checkpoint.parent.mkdir(parents=True, exist_ok=True)
    state = {
        "networks": trainer.networks.state_dict(),
        "optimizer": trainer.optimizer.state_dict(),
        "steps": trainer.steps,
        "steps_done": trainer.steps_done,
    }
    torch.save(state, unfinished := checkpoint.with_suffix(".part"))
    unfinished.replace(checkpoint)


if __name__ == "__main__":
    typer.run(main)
