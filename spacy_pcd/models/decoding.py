"""From CRF scores to spans with probabilities.

Forward-backward gives every span's exact probability, summed over its kinds. Taking the most
probable spans, unlike taking the best path, lets one threshold trade precision for recall.
Lines lie end to end, unpadded, so that one long line costs the others nothing.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from .crf import BEGIN, INSIDE, OUTSIDE, SpanCRF

ScoredSpan = tuple[int, int, float]
_MIN_LOG = -50.0  # keeps every path's weight above zero
_MIN_PROBABILITY = 0.01  # keeps the number of candidates linear in the text's length


def decode_spans(
    crf: SpanCRF, lines: Sequence[np.ndarray], threshold: float
) -> list[list[ScoredSpan]]:
    """Get each line's most probable spans that do not overlap, from its (words, tags) scores."""
    found: list[list[ScoredSpan]] = [[] for _ in lines]
    emissions, lengths = np.concatenate(lines), [len(rows) for rows in lines]
    lattice = Lattice(crf, emissions, np.array(lengths))
    candidates = lattice.spans(max(threshold, _MIN_PROBABILITY))
    line_of = np.repeat(np.arange(len(lengths)), lengths).tolist()
    offsets = lattice.offsets.tolist()
    taken = bytearray(len(emissions))
    for start, end, probability in sorted(candidates, key=lambda span: -span[2]):
        if not any(taken[start:end]):
            taken[start:end] = b"\1" * (end - start)
            line = line_of[start]
            found[line].append((start - offsets[line], end - offsets[line], min(probability, 1.0)))
    return [sorted(spans) for spans in found]


class Lattice:
    """Scaled forward and backward weights. Arrays over kinds are (words, B or I, kinds)."""

    def __init__(self, crf: SpanCRF, emissions: np.ndarray, lengths: np.ndarray) -> None:
        start, self.transitions, end = (
            np.exp(scores.detach().cpu().double().numpy())
            for scores in (crf.start_transitions, crf.transitions, crf.end_transitions)
        )
        scores = emissions - emissions.max(axis=1, keepdims=True)
        weights = np.exp(np.maximum(scores, _MIN_LOG), dtype=np.float64)
        self.outside = weights[:, 0].copy()
        self.within = weights[:, 1:].reshape(len(weights), 2, -1).copy()
        self.offsets = np.cumsum(lengths) - lengths
        self.is_last = np.zeros(len(weights), dtype=bool)
        self.is_last[(self.offsets + lengths - 1)[lengths > 0]] = True
        # The words at each position, longest line first: each step's lines start the one before's.
        order = np.argsort(-lengths, kind="stable")
        n_running = np.searchsorted(-lengths[order], -np.arange(lengths.max()))
        steps = [self.offsets[order[:n]] + i for i, n in enumerate(n_running)]
        self._backward(steps, self._forward(steps, start), end)

    def _forward(self, steps: list[np.ndarray], start: np.ndarray) -> np.ndarray:
        self.opening = np.empty_like(self.within[:, 0])
        totals = np.empty((len(self.outside), 3))
        scales = np.empty(len(self.outside))
        enter = np.tile(start, (len(steps[0]), 1))
        carry = np.zeros_like(self.opening[steps[0]])
        for words in steps:
            n = len(words)
            spans = self.within[words]
            spans[:, 0] *= enter[:n, BEGIN, None]
            spans[:, 1] *= carry[:n]
            total = np.column_stack([self.outside[words] * enter[:n, OUTSIDE], spans.sum(2)])
            scales[words] = scale = total.sum(1)
            totals[words] = total = total / scale[:, None]
            spans /= scale[:, None, None]
            self.opening[words] = spans[:, 0]
            enter = total @ self.transitions
            carry = self.transitions[BEGIN:, INSIDE] @ spans
        self.outside /= scales
        self.within /= scales[:, None, None]
        return totals

    def _backward(self, steps: list[np.ndarray], totals: np.ndarray, end: np.ndarray) -> None:
        # `leaving`: the weight of all that follows an O, B or I if no span goes on past it.
        self.leaving = end / (totals @ end)[:, None]
        self.following = np.empty_like(self.within)
        self.following[:] = self.leaving[:, BEGIN:, None]
        for words in reversed(steps[1:]):
            spans = self.within[words] * self.following[words]
            outside = self.outside[words] * self.leaving[words, OUTSIDE]
            leaving = np.column_stack([outside, spans[:, 0].sum(1)]) @ self.transitions.T[:INSIDE]
            going_on = self.transitions[BEGIN:, INSIDE, None] * spans[:, 1:]
            self.leaving[words - 1] = leaving
            self.following[words - 1] = leaving[:, BEGIN:, None] + going_on

    def spans(self, threshold: float) -> Iterator[ScoredSpan]:
        """Grow spans from every word for as long as they can still reach the threshold."""
        starts = words = np.arange(len(self.opening))
        weight, tag = self.opening, BEGIN
        while len(words):
            probability = weight.sum(1) * self.leaving[words, tag]
            good = probability >= threshold
            yield from zip(
                starts[good].tolist(),
                (words[good] + 1).tolist(),
                probability[good].tolist(),
                strict=True,
            )
            longer = (weight * self.following[words, tag - BEGIN]).sum(1) - probability
            alive = (longer >= threshold) & ~self.is_last[words]
            starts, words = starts[alive], words[alive] + 1
            weight = weight[alive] * self.transitions[tag, INSIDE] * self.within[words, 1]
            tag = INSIDE
