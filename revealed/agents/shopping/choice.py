"""From preferences to the chances of clicks, and from those to a click."""

import numpy as np

from revealed.core.arrays import FloatArray, IntArray


def softmax(logits: FloatArray) -> FloatArray:
    """Return chances [..., page] in proportion to ``exp(logits)``. Unlike SciPy's, it makes only one new array."""
    odds: FloatArray = np.subtract(logits, np.max(logits, axis=-1, keepdims=True), dtype=float)
    np.exp(odds, out=odds)
    odds /= odds.sum(axis=-1, keepdims=True)
    return odds


def with_lapses(probabilities: FloatArray, lapse: float | FloatArray) -> FloatArray:
    """Replace a share ``lapse`` of the clicks by random ones. It is one number, or is indexed [shopper, 1]."""
    return np.asarray((1 - lapse) * probabilities + lapse / probabilities.shape[-1])


def draw(probabilities: FloatArray, rng: np.random.Generator) -> IntArray:
    """Draw one column from each row of ``probabilities`` [shopper, page]."""
    left = rng.random(len(probabilities))
    choices = np.zeros(len(probabilities), dtype=np.int64)
    for column in probabilities.T[:-1]:
        left -= column
        choices += left >= 0
    return choices
