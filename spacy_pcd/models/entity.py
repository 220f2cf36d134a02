"""The entity networks: emissions for a CRF, with or without a look at the schema."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..phrases import N_MATCH_KINDS, split_words
from ..schema import Domain, Slot, name_words
from .crf import IMPOSSIBLE, SpanCRF
from .embed import Embed
from .lines import WINDOW, Batch, Encoding, length_mask, pad
from .lstm import BiLSTM
from .network import Network

MAX_SHOWN_PHRASES = 5
MAX_DESCRIPTION_WORDS = 24
SLOTS_PER_BATCH = 128


class EntityNetwork(Network):
    """`forward` gives an `Encoding` with a leading dimension for the lines of the batch."""

    shares_encoding = False

    def __init__(self, embed: Embed) -> None:
        super().__init__()
        self.embed = embed
        self.crf = SpanCRF()

    def loss(self, batch: Batch) -> Tensor:
        return self.crf.loss(self(batch).emissions, batch)


class BiLSTMCRF(EntityNetwork):
    """The paper's entity model. It knows nothing of slots."""

    def __init__(self, embed: Embed, hidden: int, depth: int) -> None:
        super().__init__(embed)
        self.lstm = BiLSTM(embed.width, hidden, depth)
        self.output = nn.Sequential(nn.Dropout(0.0), nn.Linear(2 * hidden, 3))

    def forward(self, batch: Batch) -> Encoding:
        words = pad(self.embed(batch.sentences, batch.vectors), batch.mask)
        emissions = self.output(self.lstm(words, batch.lengths))
        return Encoding(emissions, words[..., :0], words[0, :0])


class SchemaCRF(EntityNetwork):
    """Scores each word as the beginning or the inside of each slot.

    Slots are encoded apart from the text, by the same embedding. A first comparison tells the
    BiLSTM which slots each word resembles; a second one, with its states, corrects the first.
    """

    shares_encoding = True

    def __init__(self, embed: Embed, hidden: int) -> None:
        super().__init__(embed)
        self.hidden = hidden
        width = embed.width
        self.word_norm = nn.LayerNorm(width)
        self.slot_norm = nn.LayerNorm(width)
        self.word_key = nn.Linear(width, width)
        self.slot_key = nn.Linear(width, width)
        self.slot_parts = nn.Linear(width, 3 * hidden)  # summary, B key, I key
        self.first_gates = nn.Linear(width, 1 + N_MATCH_KINDS)
        self.lstm = BiLSTM(width + hidden + 2 + N_MATCH_KINDS, hidden)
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
        nn.init.constant_(self.first_gates.bias[:1], 5.0)
        nn.init.constant_(self.first_gates.bias[1:], 0.5)

    def encode_slots(self, domains: Sequence[Domain], vectors: Any) -> Tensor:
        texts = [slot_words(slot) for domain in domains for slot in domain.slots]
        means = []
        for i in range(0, len(texts), SLOTS_PER_BATCH):
            part = texts[i : i + SLOTS_PER_BATCH]
            lengths = torch.tensor([len(text) for text in part], device=self.device)
            words = pad(self.embed(part, vectors), length_mask(lengths))
            means.append(words.sum(1) / lengths[:, None])
        return self.slot_norm(torch.cat(means))

    def forward(self, batch: Batch) -> Encoding:
        slots = self.slot_vectors(batch)
        words = pad(self.word_norm(self.embed(batch.sentences, batch.vectors)), batch.mask)
        matches = _matches(batch)  # (lines, words, slots, kinds)
        foreign = ~batch.slot_mask[:, None]
        summaries, tag_keys = self.slot_parts(slots).split([self.hidden, 2 * self.hidden], dim=1)

        gates = self.first_gates(words)
        first = self.word_key(words) @ self.slot_key(slots).T * words.shape[-1] ** -0.5
        first = first - gates[..., :1] + (matches @ gates[..., 1:, None])[..., 0]
        shares = nn.functional.pad(first.masked_fill(foreign, IMPOSSIBLE), (1, 0)).softmax(-1)
        no_slot, by_slot = shares[..., :1], shares[..., 1:]
        hints = [by_slot @ summaries, no_slot, by_slot.amax(-1, keepdim=True), matches.amax(2)]
        states = self.lstm(torch.cat([words, *hints], dim=-1), batch.lengths)

        shape = (*batch.mask.shape, 2, -1)  # lines, words, B or I, the rest
        gates = self.tag_gates(states).view(shape)
        scores = torch.einsum(
            "lwth,sth->lwts", self.tag_keys(states).view(shape), tag_keys.view(-1, 2, self.hidden)
        )
        scores = scores * self.hidden**-0.5 + gates[..., :1]
        scores = scores + first[:, :, None] * (1 + torch.tanh(gates[..., 1:2]))
        scores = scores + gates[..., 2:] @ matches.transpose(2, 3)
        scores = scores.masked_fill(foreign[:, :, None], IMPOSSIBLE).flatten(2)
        return Encoding(nn.functional.pad(scores, (1, 0)), words, slots)


def slot_words(slot: Slot) -> list[str]:
    """Write a slot as `name : description ( value | value )`."""
    words = name_words(slot.name)
    if description := split_words(slot.description or slot.type):
        words += [":", *description[:MAX_DESCRIPTION_WORDS]]
    for i, phrase in enumerate(slot.phrases[:MAX_SHOWN_PHRASES]):
        words += ["|" if i else "(", *split_words(phrase)]
    return [word.lower() for word in words[:WINDOW]] + [")"] * bool(slot.phrases)


def _matches(batch: Batch) -> Tensor:
    matches = np.zeros((*batch.mask.shape, batch.n_slots, N_MATCH_KINDS), dtype=np.float32)
    for i, line in enumerate(batch.lines):
        words, slots, kinds = line.domain.phrases.match(line.words).T
        matches[i, words, slots + batch.first_slots[i], kinds] = 1
    return torch.from_numpy(matches).to(batch.device)
