"""Which domain a text is about."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from ..phrases import split_words
from ..schema import Domain, name_words
from .batch import Batch
from .lines import WINDOW
from .rows import IMPOSSIBLE

SHARPNESS = 15.0
NONE_SIMILARITY = 0.25
RIVALS_TO_REJECT = 6  # about as many as a schema has
REJECTION_WEIGHT = 0.2


def domain_words(domain: Domain) -> list[str]:
    """Write a domain as `name : description ( slot , slot )`."""
    words = name_words(domain.name)
    if domain.description:
        words += [":", *split_words(domain.description.lower())]
    for i, slot in enumerate(domain.slots):
        words += ["," if i else "(", *name_words(slot.name)]
    return words[: WINDOW - 1] + [")"] * bool(domain.slots)


class DomainChooser(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.text_key = nn.Linear(width, width, bias=False)
        self.domain_key = nn.Linear(width, width, bias=False)

    def reset_parameters(self) -> None:
        nn.init.eye_(self.text_key.weight)
        nn.init.eye_(self.domain_key.weight)

    def keys(self, domains: Tensor) -> Tensor:
        return nn.functional.normalize(self.domain_key(domains))

    def forward(self, texts: Tensor, keys: Tensor) -> Tensor:
        """(texts, width), (domains, width) -> (texts, 1 + domains): logits, that of none first."""
        similarity = (nn.functional.normalize(self.text_key(texts)) @ keys.T).float()
        return nn.functional.pad(SHARPNESS * (similarity - NONE_SIMILARITY), (1, 0))

    def loss(
        self, texts: Tensor, vectors: Tensor, domains: Sequence[Domain], batch: Batch
    ) -> Tensor:
        """Choose a text's own domain where it is offered, and none where it is not."""
        logits = self(texts, self.keys(vectors))
        column = {domain: i for i, domain in enumerate(domains, 1)}
        own = np.array([column[line.domain] for line in batch.lines])
        names = np.array(["", *(domain.name for domain in domains)])
        is_namesake = names[own, None] == names
        fits, is_known = np.array(
            [(bool(line.in_domain), line.in_domain is not None) for line in batch.lines]
        ).T
        is_other = is_namesake & (np.arange(len(names)) != own[:, None])
        choosing = nn.functional.cross_entropy(
            logits.masked_fill(batch.tensor(is_other), IMPOSSIBLE),
            batch.tensor(own * fits),
            reduction="none",
        )
        skipped = torch.rand_like(logits) > RIVALS_TO_REJECT / len(domains)
        skipped[:, 0] = False
        rejecting = logits.masked_fill(batch.tensor(is_namesake) | skipped, IMPOSSIBLE).logsumexp(1)
        return ((choosing + REJECTION_WEIGHT * rejecting) * batch.tensor(is_known)).sum()
