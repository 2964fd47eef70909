"""The area under the ROC curve, as Mann and Whitney's share of pairs that are ranked rightly, and its interval.

It equals scikit-learn's ``roc_auc_score``, which takes one ranking a call. A permutation test needs up to 100,000, and
DeLong's variance needs each row's own pairs.
"""

import numpy as np
from scipy import optimize, special

from revealed.core.arrays import FloatArray, IntArray

LEVEL = 0.95
Z = special.ndtri((1 + LEVEL) / 2)


def pairs_won(scores: FloatArray, members: FloatArray, others: FloatArray) -> FloatArray:
    """Return the pairs that each row wins as a member, and all of its pairs, indexed [2, ..., row].

    Arguments are [..., row]. ``members`` and ``others`` are the rows' weights in the class and outside it. A member
    wins against the others that score lower, and a tie counts as half.
    """
    order = np.argsort(scores)
    ranked, weights = np.take_along_axis(scores, order, -1), np.take_along_axis(others, order, -1)
    through = np.cumsum(weights, axis=-1)
    before, total = through - weights, others.sum(axis=-1, keepdims=True)
    # A run of ties shares the weight before its first row, and that through its last.
    tied = ranked[..., 1:] == ranked[..., :-1]
    before[..., 1:][tied], through[..., :-1][tied] = 0, np.inf
    before = np.maximum.accumulate(before, axis=-1)
    through = np.minimum.accumulate(through[..., ::-1], axis=-1)[..., ::-1]
    below = np.empty_like(before)
    np.put_along_axis(below, order, (before + through) / 2, -1)
    return np.array([members * below, members * total])


def area(won: FloatArray, pairs: FloatArray) -> FloatArray:
    """Return the AUROC: the sum of ``pairs_won`` over that of the pairs, or one half if there are none."""
    return np.where(pairs > 0, won / pairs.clip(1e-300), 0.5).clip(0, 1)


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
