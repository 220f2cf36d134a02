from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from ..schema import Domain
from .lines import Batch
from .speed import Dropout


class WeakCache(WeakKeyDictionary):
    """Holds values while their keys live, and is pickled empty."""

    def __reduce__(self) -> tuple[type, tuple]:
        return type(self), ()


class Network(nn.Module):
    """A component's torch module: `forward` predicts a batch, and `loss` learns from one."""

    def __init__(self) -> None:
        super().__init__()
        self.slot_cache = WeakCache()  # to be cleared whenever the weights change

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def loss(self, batch: Batch) -> Tensor:
        raise NotImplementedError

    def encode_slots(self, domains: Sequence[Domain], vectors: Any) -> Tensor:
        """Get a vector for each slot of each domain: (slots, width)."""
        raise NotImplementedError

    def slot_vectors(self, batch: Batch) -> Tensor:
        if self.training:
            return self.encode_slots(batch.domains, batch.vectors)
        for domain in batch.domains:
            if domain not in self.slot_cache:
                self.slot_cache[domain] = self.encode_slots([domain], batch.vectors)
        return torch.cat([self.slot_cache[domain] for domain in batch.domains])

    def reset(self) -> None:
        """Draw new weights."""
        for module in reversed(list(self.modules())):
            if hasattr(module, "reset_parameters"):
                module.reset_parameters()  # type: ignore[operator]
        self.slot_cache.clear()

    def set_dropout(self, rate: float) -> None:
        for module in self.modules():
            if isinstance(module, Dropout):
                module.rate = rate
