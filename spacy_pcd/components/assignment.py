"""From the models' probabilities to one slot and one score for each span."""

import math
from collections.abc import Sequence

import numpy as np

from ..models.lines import Line


def assign_slots(
    line: Line, types: np.ndarray, bounds: Sequence[float], repeat_factor: float
) -> list[tuple[int, float]]:
    """Choose each span's slot, with the probability that span and slot are both right.

    `types` is (spans, slots), and `bounds` is how probably each span is a span at all.
    The surest spans choose first, and make their slot less likely for the others.
    """
    domain = line.domain
    if domain.closed_slots:
        types = types.copy()
        for row, span in zip(types, line.spans, strict=True):
            listing = domain.phrases.slots_listing("".join(line.words[span.start : span.end]))
            row[list(domain.closed_slots - listing)] = 0
    sureness = types.max(axis=1) * bounds
    if repeat_factor == 1 or len(bounds) == 1:
        return list(zip(types.argmax(axis=1).tolist(), sureness.tolist(), strict=True))
    chosen = [(0, 0.0)] * len(bounds)
    free = np.ones(len(domain.slots))
    for i in np.argsort(-sureness, kind="stable"):
        joint = types[i] * bounds[i]
        left = joint * free
        slot = int(left.argmax())
        probability = min(1.0, float(left[slot] / (1 - joint.sum() + left.sum())))
        chosen[i] = (slot, probability)
        if not domain.slots[slot].multiple:
            free[slot] = min(free[slot], 1 - probability * (1 - repeat_factor))
    return chosen


def log_odds(probability: float) -> float:
    probability = min(max(probability, 1e-6), 1 - 1e-6)
    return math.log(probability / (1 - probability))


def calibrate(probability: float, slope: float, shift: float) -> float:
    """Platt scaling. What is impossible stays so."""
    return probability and 1 / (1 + math.exp(-slope * log_odds(probability) - shift))
