from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..schema import Domain
from .lines import Line
from .rows import IMPOSSIBLE, gather, make_layout, positions, to_tensors


class Encoding(NamedTuple):
    """What the entity network made of a batch."""

    emissions: Any  # (words, tags): a tensor, or an array that was stored with the lines
    states: Any  # (words, width), likewise
    slots: Any  # (slots of all domains, width), if the network reads the schema


class Batch:
    """Lines with words. Each sees the slots of its own domain, padded to one number."""

    encoding: Encoding  # for a type network that shares it

    def __init__(
        self,
        lines: Sequence[Line],
        device: torch.device,
        vectors: Any = None,
        rivals: Sequence[Domain] = (),
    ) -> None:
        """`rivals` are domains that training also tells the lines' own from."""
        self.lines = lines
        self.device = device
        self.vectors = vectors
        self.rivals = rivals
        self.sentences = [line.words for line in lines]
        self.lengths = np.array([len(words) for words in self.sentences])
        self.domains = list(dict.fromkeys([line.domain for line in lines]))
        self.n_slots = max(1, *(len(domain.slots) for domain in self.domains))

    def tensor(self, array: Any) -> Any:
        return to_tensors(array, self.device)

    @cached_property
    def layout(self) -> tuple[np.ndarray, np.ndarray]:
        return make_layout(self.lengths)

    @cached_property
    def spans(self) -> np.ndarray:
        """Rows of line, start, end and slot. Words are counted from the batch's first."""
        offsets = accumulate(map(len, self.sentences), initial=0)
        found = [
            (i, offset + start, offset + end, slot)
            for i, (line, offset) in enumerate(zip(self.lines, offsets, strict=False))
            for start, end, slot in line.spans
        ]
        return np.array(found, dtype=np.int64).reshape(-1, 4)

    @cached_property
    def span_words(self) -> tuple[np.ndarray, np.ndarray]:
        """The words of all spans end to end, and each span's length."""
        _, starts, ends, _ = self.spans.T
        return starts.repeat(ends - starts) + positions(ends - starts), ends - starts

    @cached_property
    def padding(self) -> np.ndarray:
        """(lines, slots): true where a line's domain has no such slot."""
        counts = np.array([len(line.domain.slots) for line in self.lines])
        return np.arange(self.n_slots) >= counts[:, None]

    def pad(self, rows: Tensor) -> Tensor:
        """(words, width) -> (lines, steps, width)"""
        return gather(rows, self.tensor(self.layout[0][0].T))

    def own_slots(self, table: Tensor) -> Tensor:
        """(slots of all domains, width) -> (lines, slots, width), or as it is for one domain."""
        if len(self.domains) == 1 and len(table):
            return table
        sizes = (len(domain.slots) for domain in self.domains)
        first = dict(zip(self.domains, accumulate(sizes, initial=0), strict=False))
        rows = np.add.outer([first[line.domain] for line in self.lines], range(self.n_slots))
        padded = torch.nn.functional.pad(table, (0, 0, 0, self.n_slots))
        return gather(padded, self.tensor(rows))

    def stored_features(self) -> np.ndarray:
        return np.concatenate([line.features for line in self.lines])

    def stored_states(self) -> np.ndarray:
        return np.concatenate([line.states for line in self.lines])

    def stored_emissions(self) -> np.ndarray:
        return np.concatenate([_widen(line.emissions, self.n_slots) for line in self.lines])


def _widen(emissions: Any, n_slots: int) -> np.ndarray:
    own = emissions.shape[1] // 2
    if own == n_slots:
        return emissions
    return np.insert(emissions, np.repeat([1 + own, 1 + 2 * own], n_slots - own), IMPOSSIBLE, 1)
