"""What all entity networks share: an embedding, a CRF and the choice of domain."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ..schema import Domain, Schema
from .batch import Batch, Encoding
from .chooser import DomainChooser, domain_words
from .crf import SpanCRF
from .embed import Embed
from .network import Network

CHOICE_WEIGHT = 0.5


class EntityNetwork(Network):
    """`forward` gives (words, tags) emissions for lines that have their `states`."""

    reads_schema = False
    feature_width = 0  # of the embedded predictions of other taggers

    def __init__(self, embed: Embed) -> None:
        super().__init__()
        self.embed = embed
        self.shared_width = embed.width
        self.crf = SpanCRF()
        self.chooser = DomainChooser(embed.width)

    def emit(self, words: Any, slots: Any, batch: Batch) -> Tensor:
        raise NotImplementedError

    def shared_states(self, batch: Batch) -> Tensor:
        """(words, shared_width): the output of the layers that auxiliary tasks also train."""
        return self.embed_words(batch.sentences, batch.vectors)

    def prepare_slots(self, sums: Tensor) -> tuple[Tensor, ...]:
        """From the sum of each slot's words to its vector, and what else `emit` needs of it."""
        return (sums,)

    def slot_texts(self, domains: Sequence[Domain]) -> list[list[str]]:
        return []

    def slots_of(self, domain: Domain, vectors: Any) -> tuple[Tensor, ...]:
        if not self.reads_schema:
            return ()
        return self.cached(
            domain, lambda: self.prepare_slots(self.embed_texts(self.slot_texts([domain]), vectors))
        )

    def slot_vectors(self, batch: Batch) -> Tensor | None:
        if not self.reads_schema:
            return None
        tables = [self.slots_of(domain, batch.vectors)[0] for domain in batch.domains]
        return tables[0] if len(tables) == 1 else torch.cat(tables)

    def forward(self, batch: Batch) -> Tensor:
        [domain] = batch.domains
        slots = self.slots_of(domain, batch.vectors)
        return self.emit(batch.stored_states(), slots, batch)

    def exercise(self, batch: Batch) -> None:
        slots = self.slots_of(batch.domains[0], batch.vectors)
        self.emit(self.embed_words(batch.sentences, batch.vectors), slots, batch)

    @torch.no_grad()
    def score_domains(self, texts: Tensor, schema: Schema, vectors: Any) -> Tensor:
        """(texts, width) -> (texts, 1 + domains)"""

        def keys() -> Tensor:
            described = [domain_words(domain) for domain in schema.domains.values()]
            return self.chooser.keys(self.embed_texts(described, vectors))

        return self.chooser(texts, self.cached(schema, keys))

    def read(self, batch: Batch) -> tuple[Encoding, Tensor | float]:
        """Encode lines and schema in one pass, for training. Also gives the chooser's loss."""
        named = {domain.name for domain in batch.domains}
        offered = [*batch.domains, *(d for d in batch.rivals if d.name not in named)]
        can_choose = len(offered) > 1 and any(line.in_domain for line in batch.lines)
        slot_texts = self.slot_texts(batch.domains)
        domain_texts = [domain_words(domain) for domain in offered if can_choose]
        groups = (batch.sentences, slot_texts, domain_texts)
        rows = self.embed_words([text for group in groups for text in group], batch.vectors)
        words, slot_rows, domain_rows = rows.split([sum(map(len, group)) for group in groups])
        slots = self.prepare_slots(self.sum_texts(slot_rows, slot_texts))
        encoding = Encoding(self.emit(words, slots, batch), words, slots[0])
        if not can_choose:
            return encoding, 0.0
        sums = [self.sum_texts(words, batch.sentences), self.sum_texts(domain_rows, domain_texts)]
        # In the paper's model, the embedding learns from the spans alone.
        texts, domains = sums if self.reads_schema else (part.detach() for part in sums)
        return encoding, CHOICE_WEIGHT * self.chooser.loss(texts, domains, offered, batch)

    def loss(self, batch: Batch) -> Tensor:
        encoding, choice_loss = self.read(batch)
        return self.crf.loss(encoding.emissions, batch) + choice_loss
