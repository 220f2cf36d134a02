"""A CRF over the tags O, B(1..k), I(1..k).

Transitions depend only on whether a tag is O, B or I, and an I continues a span of its own kind.
With k = 1 this is the paper's CRF; with a kind for each slot, it fits any schema.
"""

import numpy as np
import torch
from torch import Tensor
from torchcrf import CRF

from .lines import IMPOSSIBLE, Batch

OUTSIDE, BEGIN, INSIDE = range(3)


class SpanCRF(CRF):
    def __init__(self) -> None:
        super().__init__(num_tags=3, batch_first=True)

    def reset_parameters(self) -> None:
        super().reset_parameters()
        with torch.no_grad():
            self.start_transitions[INSIDE] = IMPOSSIBLE
            self.transitions[OUTSIDE, INSIDE] = IMPOSSIBLE

    def loss(self, emissions: Tensor, batch: Batch) -> Tensor:
        """Negative log-likelihood of all paths that agree with the labelled words, summed."""
        allowed = allowed_tags(batch, emissions.shape[-1])
        if emissions.shape[-1] == 3 and not any(line.unknown for line in batch.lines):
            return -self(emissions, allowed.long().argmax(-1), batch.mask)
        agreeing = emissions.masked_fill(~allowed, IMPOSSIBLE)
        totals = self.log_partition(torch.cat([emissions, agreeing]), batch.lengths.repeat(2))
        everything, gold = totals.chunk(2)
        return (everything - gold).sum()

    def log_partition(self, emissions: Tensor, lengths: Tensor) -> Tensor:
        """(lines, words, tags) -> (lines,), in time linear in the number of tags."""
        n_kinds = emissions.shape[-1] // 2
        enter = self.start_transitions[:INSIDE].expand(len(emissions), 2)
        carry = emissions.new_full((len(emissions), n_kinds), IMPOSSIBLE)
        totals = []
        for step in emissions.unbind(1):
            outside, begin, inside = step.split([1, n_kinds, n_kinds], dim=1)
            spans = torch.stack([begin + enter[:, BEGIN:], inside + carry], dim=1)
            total = torch.cat([outside + enter[:, :BEGIN], spans.logsumexp(2)], dim=1)
            enter = (total[:, :, None] + self.transitions[:, :INSIDE]).logsumexp(1)
            carry = (spans + self.transitions[BEGIN:, INSIDE:]).logsumexp(1)
            totals.append(total)
        final = torch.stack(totals)[lengths - 1, torch.arange(len(lengths), device=lengths.device)]
        return (final + self.end_transitions).logsumexp(1)


def allowed_tags(batch: Batch, n_tags: int) -> Tensor:
    """(lines, words, tags): a labelled word's one tag, and every tag of the other words."""
    n_kinds = n_tags // 2
    tags = np.zeros(batch.mask.shape, dtype=np.int64)
    unknown = np.zeros(batch.mask.shape, dtype=bool)
    for i, line in enumerate(batch.lines):
        unknown[i, line.unknown] = True
        for start, end, slot in line.spans:
            kind = slot if n_kinds > 1 else 0
            tags[i, start] = 1 + kind
            tags[i, start + 1 : end] = 1 + n_kinds + kind
    is_gold = batch.tensor(tags)[..., None] == torch.arange(n_tags, device=batch.device)
    return is_gold | batch.tensor(unknown).bool()[..., None]
