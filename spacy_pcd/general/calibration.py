"""Scores that are probabilities, from the few lines that `fit` holds out."""

import numpy as np

from ..report.comparison import Comparison

# The usual slope and shift after fitting, and how far the development domains lie from them.
USUAL = (0.5, -0.3)
SPREAD = (0.12, 0.5)


def fit_calibration(comparison: Comparison) -> list[float]:
    """Get the likeliest slope and shift for uncalibrated scores. Few spans move them little."""
    scores, is_right = np.array(comparison.judged).reshape(-1, 2).T
    scores = scores.clip(1e-4, 1 - 1e-4)
    slopes, shifts = np.meshgrid(np.linspace(0.2, 1, 17), np.linspace(-2, 2, 41))
    logits = slopes[..., None] * np.log(scores / (1 - scores)) + shifts[..., None]
    cost = np.logaddexp(0, (1 - 2 * is_right) * logits).sum(-1)
    for values, usual, spread in zip((slopes, shifts), USUAL, SPREAD, strict=True):
        cost += ((values - usual) / spread) ** 2 / 2
    return [round(float(values.flat[cost.argmin()]), 2) for values in (slopes, shifts)]
