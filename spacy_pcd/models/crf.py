"""A CRF over the tags O, B(1..k), I(1..k).

Transitions depend only on whether a tag is O, B or I, and an I continues a span of its own kind.
With k = 1 this is the paper's CRF; with a kind for each slot, it fits any schema.
"""

import numpy as np
import torch
from torch import Tensor
from torchcrf import CRF

from .batch import Batch
from .rows import IMPOSSIBLE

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
        allowed, lengths = _allowed_tags(batch, emissions.shape[1]), batch.tensor(batch.lengths)
        if emissions.shape[1] == 3 and not any(line.unknown for line in batch.lines):
            tags = batch.pad(allowed.float()).argmax(-1)
            mask = torch.arange(tags.shape[1], device=tags.device) < lengths[:, None]
            return -self(batch.pad(emissions), tags, mask)
        both = [batch.pad(emissions), batch.pad(emissions.masked_fill(~allowed, IMPOSSIBLE))]
        everything, gold = self.log_partition(torch.cat(both), lengths.repeat(2)).chunk(2)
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


def _allowed_tags(batch: Batch, n_tags: int) -> Tensor:
    """(words, tags): a labelled word's one tag, and every tag of the other words."""
    n_kinds = n_tags // 2
    tags = np.zeros(batch.lengths.sum(), dtype=np.int64)
    for _, start, end, slot in batch.spans.tolist():
        kind = slot if n_kinds > 1 else 0
        tags[start] = 1 + kind
        tags[start + 1 : end] = 1 + n_kinds + kind
    allowed = tags[:, None] == np.arange(n_tags)
    offsets = (batch.lengths.cumsum() - batch.lengths).tolist()
    lines = zip(offsets, batch.lines, strict=True)
    allowed[[offset + word for offset, line in lines for word in line.unknown]] = True
    return batch.tensor(allowed)
