"""From CRF scores to spans with probabilities.

Forward-backward gives every span's exact probability, summed over its kinds. Taking the most
probable spans, unlike taking the best path, lets one threshold trade precision for recall.
Lines are not padded, so that one long line costs the others nothing.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

import numpy as np

from .crf import BEGIN, INSIDE, OUTSIDE, SpanCRF

ScoredSpan = tuple[int, int, float]
_MIN_LOG = -50.0  # keeps every path's weight above zero
_MIN_PROBABILITY = 0.01  # keeps the number of candidates linear in the text's length
_NEGLIGIBLE = -10.0  # below a word's best score
_FEW_KINDS, _MAX_KINDS = 16, 256


class Decoder:
    def __init__(self, crf: SpanCRF) -> None:
        self.start, self.transitions, self.end = (
            np.exp(scores.detach().cpu().double().numpy())
            for scores in (crf.start_transitions, crf.transitions, crf.end_transitions)
        )
        self._tables: dict[int, tuple[np.ndarray, ...]] = {}

    def tables(self, n_kinds: int) -> tuple[np.ndarray, ...]:
        """For all tags: the weights of starting, of each step, of a step to no I, and of ending."""
        if n_kinds not in self._tables:
            roles = np.repeat([OUTSIDE, BEGIN, INSIDE], [1, n_kinds, n_kinds])
            kinds = np.array([-1, *range(n_kinds), *range(n_kinds)])
            steps = self.transitions[roles][:, roles]
            leaving = steps * (roles != INSIDE)
            steps = np.where(kinds[:, None] == kinds, steps, leaving)
            self._tables[n_kinds] = self.start[roles], steps, leaving, self.end[roles]
        return self._tables[n_kinds]

    def decode(self, lines: Sequence[np.ndarray], threshold: float) -> list[list[ScoredSpan]]:
        """Get each line's most probable spans that do not overlap, from (words, tags) scores."""
        by_width: dict[int, dict[int, np.ndarray]] = {}
        for i, emissions in enumerate(lines):
            emissions = _likely_kinds(emissions)
            by_width.setdefault(emissions.shape[1], {})[i] = emissions
        found: list[list[ScoredSpan]] = [[] for _ in lines]
        for group in by_width.values():
            order = sorted(group, key=lambda i: -len(group[i]))
            lattice = _Lattice(self, [group[i] for i in order])
            candidates = lattice.spans(max(threshold, _MIN_PROBABILITY))
            taken = [bytearray(len(group[i])) for i in order]
            for probability, line, start, end in sorted(candidates, reverse=True):
                if not any(taken[line][start:end]):
                    taken[line][start:end] = b"\1" * (end - start)
                    found[order[line]].append((start, end, min(probability, 1.0)))
        return [sorted(spans) for spans in found]


def _likely_kinds(emissions: np.ndarray) -> np.ndarray:
    """Drop the kinds that no word of a line is at all likely to be, where there are many."""
    n_kinds = emissions.shape[1] // 2
    if n_kinds <= _FEW_KINDS:
        return emissions
    best = (emissions - emissions.max(axis=1, keepdims=True))[:, 1:].reshape(-1, n_kinds).max(0)
    needed, count = int((best > _NEGLIGIBLE).sum()), _FEW_KINDS
    while count < min(needed, _MAX_KINDS):  # few sizes, so that lines can be decoded together
        count *= 2
    kinds = 1 + np.argsort(-best, kind="stable")[:count]
    return emissions[:, np.concatenate([[0], kinds, n_kinds + kinds])]


class _Lattice:
    """Scaled forward and backward weights of lines that come longest first.

    Rows are all the first words, then all the second words, and so on.
    """

    def __init__(self, decoder: Decoder, lines: Sequence[np.ndarray]) -> None:
        self.transitions = decoder.transitions
        self.lengths = np.array([len(line) for line in lines])
        self.positions, self.lines = (np.arange(self.lengths[0])[:, None] < self.lengths).nonzero()
        self.counts = np.bincount(self.positions)  # of the lines that reach each position
        emissions = np.concatenate(lines)
        emissions = emissions[(self.lengths.cumsum() - self.lengths)[self.lines] + self.positions]
        scores = np.maximum(emissions - emissions.max(axis=1, keepdims=True), _MIN_LOG)
        self.weights = weights = np.exp(scores).astype(np.float64)
        start, steps, leaving, end = decoder.tables(weights.shape[1] // 2)
        edges = list(accumulate(self.counts.tolist(), initial=0))
        rows = [slice(a, b) for a, b in pairwise(edges)]
        before = [slice(a, a + n) for a, n in zip(edges, self.counts[1:].tolist(), strict=False)]

        self.forward = forward = weights.copy()
        forward[rows[0]] *= start
        scales = np.empty((len(weights), 1))
        for here, earlier in zip(rows, [None, *before], strict=True):
            reached = forward[here]
            if earlier:
                reached *= forward[earlier] @ steps
            reached /= np.add.reduce(reached, 1, keepdims=True, out=scales[here])
        weights /= scales

        self.backward = backward = end / (forward @ end)[:, None]
        # The weight of all that follows a B or an I if no span goes on past it.
        self.leaving = backward[:, [1, -1]]
        for here, earlier in zip(rows[:0:-1], before[::-1], strict=True):
            np.matmul(weights[here] * backward[here], steps.T, out=backward[earlier])
        later = np.arange(edges[1], len(weights))
        earlier_rows = later - self.counts[self.positions[later] - 1]
        self.leaving[earlier_rows] = (weights * backward)[later] @ leaving[[1, -1]].T

    def spans(self, threshold: float) -> Iterator[tuple[float, int, int, int]]:
        """Grow spans from every word for as long as they can still reach the threshold.

        Gives the probability, the line, the start and the end.
        """
        n_kinds = self.weights.shape[1] // 2
        columns = {BEGIN: slice(1, 1 + n_kinds), INSIDE: slice(1 + n_kinds, None)}
        opening = self.forward[:, columns[BEGIN]] * self.backward[:, columns[BEGIN]]
        rows = np.flatnonzero(opening.sum(1) >= threshold)
        weight, tag, size = self.forward[rows, columns[BEGIN]], BEGIN, 1
        while len(rows):
            probability = weight.sum(1) * self.leaving[rows, tag - BEGIN]
            lines, ends = self.lines[rows], self.positions[rows] + 1
            for p, line, end in zip(
                probability.tolist(), lines.tolist(), ends.tolist(), strict=True
            ):
                if p >= threshold:
                    yield p, line, end - size, end
            longer = (weight * self.backward[rows, columns[tag]]).sum(1) - probability
            alive = longer >= threshold
            rows = (rows + self.counts[ends - 1])[alive]
            weight = (
                weight[alive] * self.transitions[tag, INSIDE] * self.weights[rows, columns[INSIDE]]
            )
            tag, size = INSIDE, size + 1
