"""Trains the general model's two networks together, with one pass through the encoder.

`spacy train` can do the same, at about twice the time: there each component makes its own pass,
and thinc's Adam is several times slower than torch's.
"""

from collections.abc import Sequence

import torch

from ..components.entity import EntityFinder
from ..components.typer import SpanTyper
from ..models.lines import Batch, Encoding, Line, batch_by_length, cut_windows
from ..models.speed import mixed_precision

WARMUP_SHARE = 0.06
WORDS_PER_PASS = 2048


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

    def step(self, lines: Sequence[Line]) -> float:
        """Learn from some lines, and get their mean loss."""
        windows = cut_windows(lines)
        total = 0.0
        self.networks.train()
        for part in batch_by_length(windows, WORDS_PER_PASS):
            with mixed_precision(self.finder.network.device):
                loss = self._loss(self.finder.make_batch(part)) / len(windows)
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
        self.finder.network.slot_cache.clear()
        self.steps_done += 1
        return total

    def _loss(self, batch: Batch) -> torch.Tensor:
        encoding = self.finder.network(batch)
        loss = self.finder.network.crf.loss(encoding.emissions, batch)
        emissions, states, slots = (part.detach() for part in encoding)
        for i, (line, first) in enumerate(zip(batch.lines, batch.first_slots, strict=True)):
            own = range(first, first + len(line.domain.slots))
            tags = [0, *(1 + s for s in own), *(1 + batch.n_slots + s for s in own)]
            whole = Encoding(emissions[i][:, tags], states[i], slots[own.start : own.stop])
            line.encoding = whole.cut(0, len(line.words))
        if typed := [line for line in batch.lines if line.spans]:
            loss = loss + self.typer.network.loss(self.typer.make_batch(typed))
        return loss
