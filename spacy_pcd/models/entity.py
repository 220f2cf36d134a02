"""The entity networks: emissions for a CRF, with or without a look at the schema."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..phrases import N_MATCH_KINDS, split_words
from ..schema import Domain, Slot, name_words
from .crf import SpanCRF
from .embed import Embed
from .lines import IMPOSSIBLE, WINDOW, Batch, Encoding, pad, sum_rows
from .lstm import BiLSTM
from .network import Network
from .speed import Dropout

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
        self.output = nn.Sequential(Dropout(), nn.Linear(2 * hidden, 3))

    def forward(self, batch: Batch) -> Encoding:
        words = pad(self.embed(batch.sentences, batch.vectors), batch.sentences)
        emissions = self.output(self.lstm(words, batch.lengths))
        return Encoding(emissions.float(), words[..., :0], words[0, :0])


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
        nn.init.constant_(self.first_gates.bias[:1], 5.0)
        nn.init.constant_(self.first_gates.bias[1:], 0.5)

    def encode_slots(self, domains: Sequence[Domain], vectors: Any) -> Tensor:
        texts = _slot_texts(domains)
        parts = (texts[i : i + SLOTS_PER_BATCH] for i in range(0, len(texts), SLOTS_PER_BATCH))
        return torch.cat([self._pool(self.embed(part, vectors), part) for part in parts])

    def _pool(self, words: Tensor, texts: list[list[str]]) -> Tensor:
        return self.slot_norm(sum_rows(words, [len(text) for text in texts]))

    def _embed(self, batch: Batch) -> tuple[Tensor, Tensor]:
        if not self.training and len(batch.domains) == 1:
            return self.embed(batch.sentences, batch.vectors), self.slot_vectors(batch)
        # One pass for both halves the work that is done for each weight.
        texts = _slot_texts(batch.domains)
        rows = self.embed([*batch.sentences, *texts], batch.vectors)
        n_words = sum(map(len, batch.sentences))
        words, slots = rows.split([n_words, len(rows) - n_words])
        return words, self._pool(slots, texts)

    def forward(self, batch: Batch) -> Encoding:
        words, slots = self._embed(batch)
        words = self.word_norm(words)
        keys, gates, digest = (
            pad(layer(words), batch.sentences)
            for layer in (self.word_key, self.first_gates, self.digest)
        )
        matches = _matches(batch)  # (lines, words, slots, kinds)
        foreign = ~batch.slot_mask[:, None]
        slot_keys = batch.own_slots(self.slot_key(slots))
        parts = batch.own_slots(self.slot_parts(slots))
        summaries, *tag_keys = parts.split([2 * self.hidden, self.hidden, self.hidden], dim=-1)

        first = keys @ slot_keys.mT * words.shape[-1] ** -0.5
        first = first - gates[..., :1] + (matches @ gates[..., 1:, None])[..., 0]
        shares = nn.functional.pad(first.masked_fill(foreign, IMPOSSIBLE), (1, 0)).softmax(-1)
        no_slot, by_slot = shares[..., :1], shares[..., 1:]
        hints = [no_slot, by_slot.amax(-1, keepdim=True), matches.amax(2)]
        digest = digest + by_slot @ summaries
        states = self.lstm(torch.cat([digest, *hints], dim=-1), batch.lengths)

        shape = (*batch.mask.shape, 2, -1)  # lines, words, B or I, the rest
        gates = self.tag_gates(states).view(shape)
        queries = self.tag_keys(states).chunk(2, dim=-1)
        scores = torch.stack([q @ k.mT for q, k in zip(queries, tag_keys, strict=True)], dim=2)
        scores = scores * self.hidden**-0.5 + gates[..., :1]
        scores = scores + first[:, :, None] * (1 + torch.tanh(gates[..., 1:2]))
        scores = scores + gates[..., 2:] @ matches.transpose(2, 3)
        scores = scores.masked_fill(foreign[:, :, None], IMPOSSIBLE).flatten(2)
        emissions = nn.functional.pad(scores.float(), (1, 0))
        return Encoding(emissions, pad(words, batch.sentences), slots)


def _slot_texts(domains: Sequence[Domain]) -> list[list[str]]:
    return [slot_words(slot) for domain in domains for slot in domain.slots]


def slot_words(slot: Slot) -> list[str]:
    """Write a slot as `name : description ( value | value )`."""
    words = name_words(slot.name)
    if description := split_words(slot.description or slot.type):
        words += [":", *description[:MAX_DESCRIPTION_WORDS]]
    for i, phrase in enumerate(slot.phrases[:MAX_SHOWN_PHRASES]):
        words += ["|" if i else "(", *split_words(phrase)]
    return [word.lower() for word in words[:WINDOW]] + [")"] * bool(slot.phrases)


def _matches(batch: Batch) -> Tensor:
    shape = (*batch.mask.shape, batch.n_slots, N_MATCH_KINDS)
    found = [
        (i, *match)
        for i, line in enumerate(batch.lines)
        for match in line.domain.phrases.match(line.words)
    ]
    cells = np.ravel_multi_index(np.array(found, dtype=np.int64).reshape(-1, 4).T, shape)
    matches = torch.zeros(shape, device=batch.device)
    matches.view(-1).index_fill_(0, batch.tensor(cells), 1)
    return matches
