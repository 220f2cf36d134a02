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
    Where spans want one slot, the surest chooses first, and makes it less likely for the others.
    """
    best = types.argmax(axis=1).tolist()
    chosen = [(slot, types.item(i, slot) * bounds[i]) for i, slot in enumerate(best)]
    if repeat_factor == 1 or len(set(best)) == len(best):
        return chosen
    free = np.ones(types.shape[1])
    for i in sorted(range(len(best)), key=lambda i: -chosen[i][1]):
        joint = types[i] * bounds[i]
        left = joint * free
        slot = int(left.argmax())
        probability = min(1.0, float(left[slot] / (1 - joint.sum() + left.sum())))
        chosen[i] = (slot, probability)
        if not line.domain.slots[slot].multiple:
            free[slot] = min(free[slot], 1 - probability * (1 - repeat_factor))
    return chosen


def calibrate(probability: float, slope: float, shift: float) -> float:
    """Platt scaling. What is impossible stays so."""
    if not probability:
        return 0.0
    probability = min(probability, 1 - 1e-6)
    return 1 / (1 + ((1 - probability) / probability) ** slope * math.exp(-shift))
