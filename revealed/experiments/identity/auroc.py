"""The area under the ROC curve, from pairs of people in one fold, and its interval.

Each fold has its own model, whose scores have their own offset. Ranking them all together would mistake the
offsets for a signal, and a negative one: a fold rich in one class leaves its training data poor in it.
"""

import numpy as np
from scipy import optimize, special

from revealed.core.arrays import FloatArray, IntArray

LEVEL = 0.95
Z = special.ndtri((1 + LEVEL) / 2)


def weight_below(scores: FloatArray, weights: FloatArray) -> FloatArray:
    """Return, for each row of [..., row], the weight of the rows that score lower, counting ties as half."""
    order = np.argsort(scores, axis=-1)
    ranked, weights = np.take_along_axis(scores, order, -1), np.take_along_axis(weights, order, -1)
    through = np.cumsum(weights, axis=-1)
    before = through - weights
    tied = ranked[..., 1:] == ranked[..., :-1]
    before[..., 1:][tied], through[..., :-1][tied] = 0, np.inf
    before = np.maximum.accumulate(before, axis=-1)
    through = np.minimum.accumulate(through[..., ::-1], axis=-1)[..., ::-1]
    below = np.empty_like(before)
    np.put_along_axis(below, order, (before + through) / 2, -1)
    return below


def area(won: FloatArray, pairs: FloatArray) -> FloatArray:
    """Return the AUROC: the share of (member, non-member) pairs ranked rightly, or one half if there are none."""
    return np.asarray(np.divide(won, pairs, out=np.full_like(won, 0.5), where=pairs > 0).clip(0, 1))


def interval(auroc: float, influence: FloatArray, sizes: IntArray, features: int) -> tuple[float, float]:
    """Return the values of a cross-validated AUROC that ``auroc`` does not reject (docs/identity.md, "Interval").

    ``auroc`` is the mean over classes of these ``sizes``, each against the rest. ``influence`` [person] is each
    person's part in its error, whose squares sum to DeLong's variance.
    """
    classes, people = len(sizes), sizes.sum()
    scale = (1 / (sizes * (people - sizes))).sum() / (classes * (classes - 1))

    def newcombe(value: float) -> float:
        shape = (1 - value) / (2 - value) + value / (1 + value)
        return float(scale * value * (1 - value) * (1 + (people / 2 - 1) * shape))

    excess = max(1, (influence**2).sum() / newcombe(auroc)) if 0 < auroc < 1 else 1

    def outside(value: float) -> float:
        # Folds train on each other's people. That doubles the variance while the classifier is all noise, and
        # matters less as the signal outgrows the noise of its coefficients.
        noise = 1 / (1 + max(value - 0.5, 0) ** 2 / (newcombe(0.5) * features * (classes - 1)))
        return float((value - auroc) ** 2 - Z**2 * newcombe(value) * excess * (1 + noise))

    middle = float(np.clip(auroc, 1e-12, 1 - 1e-12))
    lower, upper = (optimize.brentq(outside, middle, end) if outside(end) > 0 else end for end in (0.0, 1.0))
    return lower, upper
