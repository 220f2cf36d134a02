"""Trains the general model's two networks together, with one pass through the encoder.

`spacy train` can do the same, at about twice the time: there each component makes its own pass,
and thinc's Adam is several times slower than torch's.
"""

from collections.abc import Sequence

import torch

from ..components.entity import EntityFinder
from ..components.typer import SpanTyper
from ..models.batch import Batch, Encoding
from ..models.lines import TRAINING_WORDS_PER_BATCH, Line, batch_by_length, cut_windows
from ..models.speed import mixed_precision
from ..schema import Domain

WARMUP_SHARE = 0.06


class Trainer:
    def __init__(
        self,
        finder: EntityFinder,
        typer: SpanTyper,
        *,
        steps: int,
        encoder_rate: float,
        head_rate: float,
        dropout: float,
    ) -> None:
        self.networks = torch.nn.ModuleList([finder.network, typer.network])
        self.finder, self.typer = finder, typer
        self.steps = steps
        self.steps_done = 0
        self.rates = (encoder_rate, head_rate)
        groups: tuple[list, list] = ([], [])
        for name, parameter in self.networks.named_parameters():
            if parameter.requires_grad:
                groups[".embed." not in name].append(parameter)
        self.optimizer = torch.optim.AdamW(
            [{"params": group} for group in groups], betas=(0.9, 0.98), weight_decay=0, fused=True
        )
        finder.network.set_dropout(dropout)
        typer.network.set_dropout(dropout)

    def step(self, lines: Sequence[Line], rivals: Sequence[Domain] = ()) -> float:
        """Learn from some lines, and get their mean loss."""
        windows = cut_windows(lines)
        total = 0.0
        self.networks.train()
        device = self.finder.network.device
        for part in batch_by_length(windows, TRAINING_WORDS_PER_BATCH):
            with mixed_precision(device):
                loss = self._loss(self.finder.make_batch(part, rivals)) / len(windows)
            loss.backward()
            total += loss.item()
        self.networks.eval()
        done = (self.steps_done + 0.5) / self.steps
        factor = min(done / WARMUP_SHARE, (1 - done) / (1 - WARMUP_SHARE))
        for group, rate in zip(self.optimizer.param_groups, self.rates, strict=True):
            group["lr"] = rate * factor
        torch.nn.utils.clip_grad_norm_(self.networks.parameters(), 5.0, foreach=True)
        self.optimizer.step()
        self.optimizer.zero_grad()
        for pipe in (self.finder, self.typer):
            pipe.network.weights_changed()
        self.steps_done += 1
        return total

    def _loss(self, batch: Batch) -> torch.Tensor:
        encoding, choice_loss = self.finder.network.read(batch)
        loss = self.finder.network.crf.loss(encoding.emissions, batch) + choice_loss
        if len(batch.spans):
            batch.encoding = Encoding(*(part.detach() for part in encoding))
            loss = loss + self.typer.network.loss(batch)
        return loss
