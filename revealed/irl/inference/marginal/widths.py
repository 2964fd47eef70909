"""Learning the priors of the shared terms by empirical Bayes: automatic relevance determination (MacKay, 1992).

Each kind of term has a Student t prior: a normal whose width is the kind's scale, times a factor for each
coefficient. So a kind that explains nothing shrinks to 0, while the few large terms of a funnel stay as they are.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from revealed.core.arrays import FloatArray

LEARNING_ROUNDS = 10
"""After this many rounds of a fit the widths stay as they are. By then they creep, along a flat evidence."""
FREEDOM = 4
"""The degrees of freedom of the Student t."""
PSEUDO_COEFFICIENT = 0.1
"""Each kind is imagined to have one more coefficient, of this size, which keeps its scale above 0."""


class Widths:
    """The prior standard deviations of coefficients, from their first ``values``. The rows of ``kinds`` are learned."""

    def __init__(self, values: FloatArray, kinds: Iterable[slice], freedom: int = FREEDOM) -> None:
        self._freedom = freedom
        self.values, self.kinds = values, [rows for rows in kinds if values[rows].size]
        self._scales = [values[rows].max() for rows in self.kinds]

    def take(self, other: "Widths", rows: int) -> None:
        """Start from what ``other`` has learned of the first ``rows``, which are of the same kinds."""
        self.values[:rows], kinds = other.values[:rows], sum(kind.stop <= rows for kind in self.kinds)
        self._scales[:kinds] = other._scales[:kinds]

    def learn(self, coefficients: FloatArray, known: FloatArray) -> None:
        """Take one step. ``known`` is the part of each coefficient's prior variance that the data have removed."""
        for kind, rows in enumerate(self.kinds):
            # The scale's step lies between MacKay's, which crawls when little is known, and Fisher scoring's, which
            # overshoots for correlated terms.
            imagined, effective = (PSEUDO_COEFFICIENT / self._scales[kind]) ** 2, known[rows].sum()
            excess = ((coefficients / self.values)[rows] ** 2).sum() + imagined - effective - 1
            step = excess / (np.sqrt(max(effective, 0) * (known[rows] ** 2).sum()) + max(imagined, 1))
            self._scales[kind] *= np.sqrt(max(1 + step, 0.2))
            # The variational update of a normal's precision under a gamma prior. Where nothing is known it has
            # the kind's scale as its fixed point, and is put there at once.
            squares = coefficients[rows] ** 2 + self._freedom * self._scales[kind] ** 2
            self.values[rows] = np.sqrt(squares / (self._freedom + known[rows].clip(0, 1)))


class NormalPrior(NamedTuple):
    """Independent normals of the learned ``widths`` about ``mean``, and a fixed further precision, the ``ties``."""

    mean: FloatArray
    widths: Widths
    ties: FloatArray

    @property
    def precision(self) -> FloatArray:
        return np.asarray(np.diag(self.widths.values**-2) + self.ties)
