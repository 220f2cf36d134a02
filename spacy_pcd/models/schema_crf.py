"""The general model's entity network, which reads the schema beside the text."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..phrases import N_MATCH_KINDS, REQUESTED, split_words
from ..schema import Domain, Slot, name_words
from .batch import Batch
from .embed import Embed
from .entity import EntityNetwork
from .lines import WINDOW
from .lstm import BiLSTM
from .rows import IMPOSSIBLE, Layout, times_own

MAX_SHOWN_PHRASES = 5
MAX_DESCRIPTION_WORDS = 24


class SchemaCRF(EntityNetwork):
    """Scores each word as the beginning or the inside of each slot.

    Slots are encoded apart from the text, by the same embedding. A first comparison tells the
    BiLSTM which slots each word resembles; a second one, with its states, corrects the first.
    """

    reads_schema = True

    def __init__(self, embed: Embed, hidden: int) -> None:
        super().__init__(embed)
        self.hidden = hidden
        width = embed.width
        self.word_norm = nn.LayerNorm(width)
        self.slot_norm = nn.LayerNorm(width)
        self.word_key = nn.Linear(width, width)
        self.slot_key = nn.Linear(width, width)
        self.slot_parts = nn.Linear(width, 4 * hidden)  # a summary, and keys for B and I
        self.first_gates = nn.Linear(width, 1 + N_MATCH_KINDS)
        self.digest = nn.Linear(width, 2 * hidden)
        self.lstm = BiLSTM(2 * hidden + 2 + N_MATCH_KINDS, hidden)
        self.tag_keys = nn.Linear(2 * hidden, 2 * hidden)
        self.tag_gates = nn.Linear(2 * hidden, 2 * (2 + N_MATCH_KINDS))

    def reset_parameters(self) -> None:
        # Start from the embedding's own idea of similarity, which also holds for unseen slots.
        for layer in (self.word_key, self.slot_key):
            nn.init.eye_(layer.weight)
            nn.init.zeros_(layer.bias)
        for layer in (self.first_gates, self.tag_keys, self.tag_gates):
            nn.init.zeros_(layer.weight)
            nn.init.zeros_(layer.bias)
        nn.init.constant_(self.first_gates.bias[:1], -5.0)
        nn.init.constant_(self.first_gates.bias[1:], 0.5)

    def slot_texts(self, domains: Sequence[Domain]) -> list[list[str]]:
        return [slot_words(slot) for domain in domains for slot in domain.slots]

    def prepare_slots(self, sums: Tensor) -> tuple[Tensor, ...]:
        slots = self.slot_norm(sums)
        summaries, *keys = self.slot_parts(slots).split([2 * self.hidden, *[self.hidden] * 2], 1)
        return (
            slots,
            self.slot_key(slots) * slots.shape[1] ** -0.5,
            summaries.contiguous(),
            *(key * self.hidden**-0.5 for key in keys),
        )

    def emit(self, words: Any, slots: Any, batch: Batch) -> Tensor:
        tables = tuple(batch.own_slots(table) for table in slots[1:])
        padding = batch.padding.repeat(batch.lengths, axis=0)
        return self.run("tag", words, _matches(batch), tables, padding, batch.layout).float()

    def tag(
        self, words: Tensor, matches: Tensor, slots: tuple, padding: Tensor, layout: Layout
    ) -> Tensor:
        """`matches` is (words, kinds, slots), and `padding` (words, slots)."""
        keys, summaries, *tag_keys = slots

        def compare(rows: Tensor, table: Tensor, gates: Tensor) -> Tensor:
            scores = times_own(rows, table.transpose(-1, -2), layout)
            return scores + gates[:, :1] + (gates[:, None, 1:] @ matches)[:, 0]

        def without_padding(scores: Tensor) -> Tensor:
            return scores.masked_fill(padding, IMPOSSIBLE) if keys.dim() > 2 else scores

        words = self.word_norm(words)
        first = compare(self.word_key(words), keys, self.first_gates(words))
        no_slot = torch.zeros_like(first[:, :1])
        shares = torch.cat([no_slot, without_padding(first)], dim=1).softmax(1)
        hints = [shares[:, :1], shares[:, 1:].amax(1, keepdim=True), matches.amax(2)]
        digest = self.digest(words) + times_own(shares[:, 1:], summaries, layout)
        states = self.lstm(torch.cat([digest, *hints], dim=1), layout)
        queries, gates = self.tag_keys(states).chunk(2, 1), self.tag_gates(states).chunk(2, 1)
        scores = [
            without_padding(compare(query, key, gate[:, 1:]) + first * (1 + gate[:, :1].tanh()))
            for query, key, gate in zip(queries, tag_keys, gates, strict=True)
        ]
        return torch.cat([no_slot, *scores], dim=1)


def slot_words(slot: Slot) -> list[str]:
    """Write a slot as `name : description ( value | value )`."""
    words = name_words(slot.name)
    if description := split_words(slot.description or slot.type):
        words += [":", *description[:MAX_DESCRIPTION_WORDS]]
    for i, phrase in enumerate(slot.phrases[:MAX_SHOWN_PHRASES]):
        words += ["|" if i else "(", *split_words(phrase)]
    return [word.lower() for word in words[:WINDOW]] + [")"] * bool(slot.phrases)


def _matches(batch: Batch) -> np.ndarray:
    offsets = list(accumulate(map(len, batch.sentences), initial=0))
    matches = np.zeros((offsets[-1], N_MATCH_KINDS, batch.n_slots), dtype=np.float32)
    for offset, line in zip(offsets, batch.lines, strict=False):
        for word, slot, kind in line.domain.phrases.match(line.words, line.spaces):
            matches[offset + word, kind, slot] = 1
        for slot in line.requested:
            matches[offset : offset + len(line.words), REQUESTED, slot] = 1
    return matches
