"""Train the general model. Stopped at any time, it goes on from its last checkpoint."""

import time
from pathlib import Path
from random import Random

import spacy
import torch
import typer
from spacy.language import Language
from thinc.api import fix_random_seed

from spacy_pcd.general.pipeline import add_components
from spacy_pcd.models.pretrained import BASE_ENCODER
from spacy_pcd.models.speed import mixed_precision
from spacy_pcd.training.trainer import Trainer

from .development import Development
from .episodes import Episodes
from .sources import read_sources

CHECKPOINT_EVERY = 500


def untrained_pipeline(encoder: str = BASE_ENCODER) -> Language:
    nlp = spacy.blank("en")
    finder, namer = add_components(nlp)
    finder.initialize(None, nlp=nlp, pretrained=encoder)
    namer.initialize(None, nlp=nlp)
    return nlp


def main(
    corpora: Path,
    checkpoint: Path,
    steps: int = 16000,
    episodes: int = 6,
    lines: int = 6,
    encoder: str = BASE_ENCODER,
    encoder_rate: float = 1e-4,
    head_rate: float = 5e-4,
    dropout: float = 0.1,
    evaluate_every: int = 2000,
    seed: int = 0,
) -> None:
    fix_random_seed(seed)
    nlp = untrained_pipeline(encoder)
    finder, namer = (pipe for _, pipe in nlp.pipeline)
    for network in (finder.network, namer.network):
        network.to("cuda" if torch.cuda.is_available() else "cpu")
    train, held_out = read_sources(corpora)
    sampler, development = Episodes(train), Development(nlp, held_out, n_lines=400)
    trainer = Trainer(
        finder, namer, steps=steps, encoder_rate=encoder_rate, head_rate=head_rate, dropout=dropout
    )
    if checkpoint.exists():
        state = torch.load(checkpoint, map_location="cpu")
        if state["steps"] != steps:
            raise SystemExit(f"{checkpoint} is from a run of {state['steps']} steps. Remove it.")
        trainer.networks.load_state_dict(state["networks"])
        trainer.optimizer.load_state_dict(state["optimizer"])
        trainer.steps_done = state["steps_done"]
    started, losses = time.monotonic(), []
    for step in range(trainer.steps_done + 1, steps + 1):
        rng = Random(f"{seed} {step}")
        torch.manual_seed(rng.getrandbits(32))
        batch = [line for _ in range(episodes) for line in sampler.draw(rng, lines).lines]
        losses.append(trainer.step(batch))
        if step % CHECKPOINT_EVERY == 0 or step == steps:
            _save(trainer, checkpoint)
            seconds = time.monotonic() - started
            print(f"step {step}, {seconds:.0f} s: loss {sum(losses) / len(losses):.3f}", flush=True)
            losses.clear()
        if step % evaluate_every == 0 or step == steps:
            for setting in ("names", "values"):
                with mixed_precision(finder.network.device):
                    print(f"  {setting}: {development.scores(setting)}", flush=True)


def _save(trainer: Trainer, checkpoint: Path) -> None:
    checkpoint.parent.mkdir(parents=True, exist_ok=True)
    state = {
        "networks": trainer.networks.state_dict(),
        "optimizer": trainer.optimizer.state_dict(),
        "steps": trainer.steps,
        "steps_done": trainer.steps_done,
    }
    torch.save(state, partial := checkpoint.with_suffix(".part"))
    partial.replace(checkpoint)


if __name__ == "__main__":
    typer.run(main)
