from collections.abc import Callable, Collection, Sequence
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
import torch
from thinc.api import NumpyOps
from torch import Tensor, nn

from .batch import Batch
from .embed import Embed
from .rows import make_runs, sum_runs, to_tensors
from .runtime import Runtime
from .speed import Dropout

TEXTS_PER_BATCH = 64
T = TypeVar("T")
_NUMPY = NumpyOps()


class WeakCache(WeakKeyDictionary):
    """Holds values while their keys live, and is pickled empty."""

    def __reduce__(self) -> tuple[type, tuple]:
        return type(self), ()


class Network(nn.Module):
    """A component's torch module: `forward` predicts a batch, and `loss` learns from one.

    Its heavy work is in stages: methods from tensors to one tensor, which are called by `run`.
    """

    embed: Embed
    max_lstm_input: float | None = None  # where it is known, large LSTMs are exported in 8 bits

    def __init__(self) -> None:
        super().__init__()
        self.runtime: Runtime | None = None  # the stages, exported
        self._cache = WeakCache()
        self.register_buffer("anchor", torch.empty(0), persistent=False)

    @property
    def device(self) -> torch.device:
        return self._buffers["anchor"].device  # type: ignore[union-attr]

    def loss(self, batch: Batch) -> Tensor:
        raise NotImplementedError

    def learn_slots(self, names: Collection[str]) -> None:
        """Make room for these slots, if each needs weights of its own."""

    def check_slots(self, names: Collection[str]) -> None:
        """Raise a ValueError if the network cannot fill these slots."""

    def exercise(self, batch: Batch) -> None:
        """Call every stage that prediction uses."""
        self(batch)

    def run(self, stage: str, *inputs: Any) -> Tensor:
        device = self.device
        if self.runtime and not self.training and device.type == "cpu":
            return torch.from_numpy(self.runtime.run(stage, inputs))
        return getattr(self, stage)(*to_tensors(inputs, device))

    def embed_words(self, texts: Sequence[Sequence[str]], vectors: Any) -> Tensor:
        """Get a vector for each word of the texts, end to end."""
        return self.run("embed", *self.embed.inputs(texts, vectors)).float()

    def sum_texts(self, words: Tensor, texts: Sequence[Sequence[str]]) -> Tensor:
        if not texts:
            return words[:0]
        return sum_runs(words, to_tensors(make_runs([len(t) for t in texts]), words.device))

    def embed_texts(self, texts: Sequence[Sequence[str]], vectors: Any) -> Tensor:
        """Get the sum of each text's word vectors."""
        parts = (texts[i : i + TEXTS_PER_BATCH] for i in range(0, len(texts), TEXTS_PER_BATCH))
        return torch.cat([self.sum_texts(self.embed_words(p, vectors), p) for p in parts])

    def cached(self, key: Any, compute: Callable[[], T]) -> T:
        """Keep what follows from the weights and from a part of the schema."""
        if self.training:
            return compute()
        if key not in self._cache:
            with torch.no_grad():
                self._cache[key] = compute()
        return self._cache[key]

    def weights_changed(self) -> None:
        self.use_runtime(None)

    def use_runtime(self, runtime: Runtime | None) -> None:
        self.runtime = runtime
        self._cache.clear()

    def reset(self) -> None:
        """Draw new weights."""
        for module in reversed(list(self.modules())):
            if hasattr(module, "reset_parameters"):
                module.reset_parameters()  # type: ignore[operator]
        self.weights_changed()

    def set_dropout(self, rate: float) -> None:
        for module in self.modules():
            if isinstance(module, Dropout):
                module.rate = rate


def to_numpy(tensor: Tensor) -> np.ndarray:
    return tensor.numpy(force=True)


def probabilities(logits: Tensor) -> np.ndarray:
    """torch's softmax wakes its threads, which then spin on the cores that ONNX Runtime needs."""
    return _NUMPY.softmax(to_numpy(logits))
