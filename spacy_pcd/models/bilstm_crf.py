"""The two papers' taggers: a BiLSTM and a CRF, over untyped or typed tags."""

import json
from collections.abc import Collection
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .batch import Batch
from .embed import Embed
from .entity import EntityNetwork
from .lstm import BiLSTM
from .rows import IMPOSSIBLE, Layout, gather, tensor_text, text_tensor
from .speed import Dropout

FEATURE_ROWS = 4096


class BiLSTMCRF(EntityNetwork):
    """PCD's entity model. It knows nothing of slots."""

    def __init__(
        self,
        embed: Embed,
        hidden: int,
        depth: int,
        word_dropout: float,
        own_depth: int = 0,
        feature_width: int = 0,
    ) -> None:
        super().__init__(embed)
        self.max_lstm_input = embed.max_value
        self.word_dropout = word_dropout
        self.feature_width = feature_width
        self.shared_width = 2 * hidden
        self.features = nn.Embedding(FEATURE_ROWS, feature_width) if feature_width else None
        self.lstm = BiLSTM(embed.width + feature_width, hidden, depth)
        self.own_lstm = BiLSTM(2 * hidden, hidden, own_depth) if own_depth else None
        self.output = nn.Sequential(Dropout(), nn.Linear(2 * hidden, 3))

    def lstm_inputs(self, words: Any, batch: Batch) -> Any:
        if self.training:
            # Hidden words leave only the context, which is all that a new domain's values offer.
            words = words * (torch.rand_like(words[:, :1]) >= self.word_dropout)
        if self.features is None:
            return words
        keys = batch.tensor(batch.stored_features() % FEATURE_ROWS)
        return torch.cat([batch.tensor(words), gather(self.features.weight, keys).mean(1)], dim=1)

    def shared_states(self, batch: Batch) -> Tensor:
        words = self.lstm_inputs(super().shared_states(batch), batch)
        return self.lstm(words, batch.tensor(batch.layout))

    def emit(self, words: Any, slots: Any, batch: Batch) -> Tensor:
        return self.run("tag", self.lstm_inputs(words, batch), batch.layout).float()

    def tag(self, words: Tensor, layout: Layout) -> Tensor:
        states = self.lstm(words, layout)
        return self.output(self.own_lstm(states, layout) if self.own_lstm else states)


class TypedCRF(BiLSTMCRF):
    """The single-step tagger, with a B and an I for each slot that it was trained on."""

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.learn_slots(())

    def learn_slots(self, names: Collection[str]) -> None:
        self.slot_index = {name: i for i, name in enumerate(names)}
        width = self.shared_width
        self.output = nn.Sequential(
            Dropout(), nn.Linear(width, width), nn.Tanh(), nn.Linear(width, 1 + 2 * len(names))
        )
        self.output.to(self.device).train(self.training)

    def check_slots(self, names: Collection[str]) -> None:
        if new := sorted(set(names) - self.slot_index.keys()):
            raise ValueError(
                f"A single-step tagger fills only the slots that it was initialized with, "
                f"and {new[0]!r} is not one. Train it again, or use a model that reads slot names."
            )

    def get_extra_state(self) -> Tensor:
        return text_tensor(json.dumps(list(self.slot_index)))

    def set_extra_state(self, state: Tensor) -> None:
        self.learn_slots(json.loads(tensor_text(state)))

    def exercise(self, batch: Batch) -> None:
        super().emit(self.embed_words(batch.sentences, batch.vectors), (), batch)

    def emit(self, words: Any, slots: Any, batch: Batch) -> Tensor:
        """Keep the tags of each line's own domain."""
        scores = nn.functional.pad(super().emit(words, slots, batch), (0, 1), value=IMPOSSIBLE)
        columns = {}
        for domain in batch.domains:
            own = np.array([1 + self.slot_index[slot.name] for slot in domain.slots], dtype=int)
            unused = [scores.shape[1] - 1] * (batch.n_slots - len(own))
            columns[domain] = [0, *own, *unused, *(own + len(self.slot_index)), *unused]
        wanted = np.repeat([columns[line.domain] for line in batch.lines], batch.lengths, axis=0)
        return scores.gather(1, batch.tensor(wanted))
