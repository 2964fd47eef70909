"""The paper's weights-of-evidence scores, as a scikit-learn classifier (docs/identity.md, "Weights of evidence").

``score(x) = ln P(G)/P(B) + Σ_i ln f(x_i | G)/f(x_i | B)``: a population score plus an information score, with
each feature cut into bins. G is one class and B is everybody else.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse, special
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from revealed.core.arrays import BoolArray, FloatArray
from revealed.core.checks import check_count, check_number
from revealed.experiments.identity.odds import DIGITS, OddsClassifier, class_shares, flat_product
from revealed.experiments.identity.settings import MAX_BINS

PAPER_EDGES = (0.025, 0.075, 0.125, 0.175, 0.225, 0.275, 0.300000001)
"""One bin for each of the grid values 0, 0.05, …, 0.3, rounding errors included, and one above."""

POPULATION = "(population)"


class WeightsOfEvidence(OddsClassifier):
    """One binned log-odds model for each class against the rest.

    ``bins`` is a number of quantile bins, ``"quantile"`` for 3 to 10 of them as the rows allow, ``"paper"``, or
    rising edges that all features share. A bin holds its upper edge. ``smoothing`` rows are added to every bin, split
    between the classes as the population is, so an empty bin weighs 0 and a bin of one class weighs a finite amount.

    The prediction is the class with the highest score. With ``cascade`` it is the paper's rule: the first class
    whose score passes its threshold, or else the last class. ``cascade`` lists the classes in that order; ``True``
    takes at each step the class that is best told from those left. Thresholds maximise training accuracy.
    """

    def __init__(
        self,
        bins: int | str | Sequence[float] = "quantile",
        smoothing: float = 1.0,
        cascade: bool | Sequence[Any] = False,
    ) -> None:
        self.bins = bins
        self.smoothing = smoothing
        self.cascade = cascade

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn the bins and their weights from features ``X`` [row, feature] and classes ``y`` [row]."""
        super().fit(X, y)
        if self.cascade is not False:
            self._learn_cascade(self.log_odds(X).T, np.asarray(y).ravel() == self.classes_[:, None])
        return self

    def learn(self, features: FloatArray, members: FloatArray) -> Self:
        check_number("smoothing", self.smoothing, 1e-9)
        self.edges_, prior = self._edges(features), class_shares(members)
        self.counts_ = flat_product(members, self._binned(features))
        others = self.counts_.sum(axis=-2, keepdims=True) - self.counts_
        self.woe_ = np.log((self.counts_ + self.smoothing * prior) / (others + self.smoothing * (1 - prior)))
        self.woe_[..., 1:] -= special.logit(prior)
        self.population_score_ = self.woe_[..., 0].round(DIGITS)
        return self

    def odds(self, features: FloatArray) -> FloatArray:
        return flat_product(self.woe_, self._binned(features).T).round(DIGITS)

    def information_score(self, X: ArrayLike) -> FloatArray:
        """Return the summed weights of evidence [row, class]. ``population_score_`` is the rest of the score."""
        return np.asarray(self.log_odds(X) - self.population_score_)

    @available_if(lambda self: self.cascade is False)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: ArrayLike) -> FloatArray:
        """Return each class's probability against the rest, scaled to sum to 1, indexed [row, class]."""
        return np.asarray(special.softmax(special.log_expit(self.log_odds(X)), axis=1))

    def table(self) -> pd.DataFrame:
        """Return the scorecard: for each class, its population score and then every bin's weight of evidence.

        A row of data falls in the bins with ``lower < value <= upper``. Their ``woe`` and the population's add up
        to its score. ``in_class`` and ``others`` count training rows.
        """
        check_is_fitted(self)
        rows = [(POPULATION, np.nan, np.nan)]
        for name, edges in zip(self._features(), self.edges_, strict=True):
            rows += [(name, *ends) for ends in pairwise([-np.inf, *edges, np.inf])]
        table = pd.DataFrame({"class": self.classes_}).merge(
            pd.DataFrame(rows, columns=["feature", "lower", "upper"]), "cross"
        )
        counts = self.counts_.astype(int)
        return table.assign(
            in_class=counts.ravel(), others=(counts.sum(axis=0) - counts).ravel(), woe=self.woe_.ravel()
        )

    def thresholds(self) -> pd.DataFrame:
        """Return the cascade's steps, ``class`` and ``threshold``. The last class takes whoever is left."""
        check_is_fitted(self)
        if self.cascade is False:
            return pd.DataFrame(columns=["class", "threshold"])
        return pd.DataFrame({"class": self.classes_[self.order_], "threshold": [*self.thresholds_, np.nan]})

    def explain(self, X: ArrayLike) -> pd.DataFrame:
        """Return the terms of each score, indexed [(row, class), term]. A row of this table sums to the score."""
        bins = self._binned(self._checked(X)).indices.reshape(-1, 1 + self.n_features_in_)
        rows = X.index if isinstance(X, pd.DataFrame) else range(len(bins))
        return pd.DataFrame(
            np.concatenate(self.woe_[:, bins].swapaxes(0, 1)),
            index=pd.MultiIndex.from_product([list(rows), self.classes_], names=["row", "class"]),
            columns=[POPULATION, *self._features()],
        )

    def _features(self) -> list[str]:
        return list(getattr(self, "feature_names_in_", [f"x{i}" for i in range(self.n_features_in_)]))

    def _margins(self, X: ArrayLike) -> FloatArray:
        """In a cascade, only the predicted class has a positive margin."""
        scores = self.log_odds(X)
        if self.cascade is False:
            return scores
        passed = scores[:, self.order_] - [*self.thresholds_, -np.inf]
        passed[passed == 0] = -np.finfo(float).tiny
        passed[:, 1:] = np.minimum(passed[:, 1:], np.minimum.accumulate(-passed[:, :-1], axis=1))
        return np.asarray(passed[:, np.argsort(self.order_)])

    def _binned(self, features: FloatArray) -> sparse.csr_array:
        """Return 1 where a row falls in a bin, indexed [row, bin].

        Bin 0 is the population, in which every row falls. Then each feature's bins follow the last one's.
        """
        *starts, total = np.cumsum([0, 1, *(len(edges) + 1 for edges in self.edges_)])
        bins = np.column_stack([np.zeros(len(features), int), *map(np.searchsorted, self.edges_, features.T)])
        rows = np.arange(0, bins.size + 1, len(starts))
        return sparse.csr_array((np.ones(bins.size), (bins + starts).ravel(), rows), (len(features), total))

    def _edges(self, features: FloatArray) -> list[FloatArray]:
        """Return each feature's inner edges."""
        named = {"paper": PAPER_EDGES, "quantile": int(np.clip(np.ceil(len(features) ** (1 / 3) / 2), 3, 10))}
        bins: Any = named.get(self.bins, self.bins) if isinstance(self.bins, str) else self.bins
        if isinstance(bins, int | np.integer):
            check_count("bins", bins, 2, MAX_BINS)
            return [_quantile_edges(column, int(bins)) for column in features.T.round(DIGITS)]
        edges = np.asarray(bins)
        if (
            edges.ndim != 1
            or edges.dtype.kind not in "iuf"
            or not (np.diff(edges, prepend=-np.inf) > 0).all()
        ):
            raise ValueError(
                f"bins must be 'quantile', a number of bins, 'paper' or rising edges, not {bins!r}."
            )
        return [edges.astype(float)] * features.shape[1]

    def _learn_cascade(self, scores: FloatArray, members: BoolArray) -> None:
        """Find the classes' order, and the threshold of each but the last. Arguments are [class, row]."""
        left = list(range(len(self.classes_)))
        if self.cascade is not True:
            names, given = self.classes_.tolist(), np.ravel(self.cascade).tolist()
            if len(given) != len(names) or set(given) != set(names):
                raise ValueError(f"cascade must be True, False or an order of {names}, not {self.cascade!r}.")
            left = [names.index(name) for name in given]
        self.order_, self.thresholds_ = [], []
        while len(left) > 1:
            choices = left if self.cascade is True else left[:1]
            _, threshold, chosen = min((*_best_threshold(scores[c], members[c]), c) for c in choices)
            self.order_.append(chosen)
            self.thresholds_.append(threshold)
            left.remove(chosen)
            below = scores[chosen] <= threshold
            scores, members = scores[:, below], members[:, below]
        self.order_ += left


def _quantile_edges(column: FloatArray, bins: int) -> FloatArray:
    """Cut halfway from each quantile to the next value, so that no rounding can carry a training row across.

    A cut at the largest value moves down instead, so that a common top value has its own bin.
    """
    values, counts = np.unique(column, return_counts=True)
    halfway = (values[:-1] + values[1:]) / 2
    below = np.searchsorted(counts.cumsum() * bins, np.arange(1, bins) * len(column))
    return np.unique(halfway.take(below, mode="clip")) if len(halfway) else halfway


def _best_threshold(scores: FloatArray, members: BoolArray) -> tuple[int, float]:
    """Return the fewest errors that ``scores > threshold`` can make, and the threshold nearest 0 that does."""
    if not len(scores):
        return 0, 0.0
    values, place = np.unique(scores, return_inverse=True)
    thresholds = np.concatenate([[values[0] - 1], (values[:-1] + values[1:]) / 2, [values[-1] + 1]])
    errors = np.cumsum([(~members).sum(), *np.bincount(place, np.where(members, 1, -1))])
    best = np.lexsort((np.abs(thresholds), errors))[0]
    return int(errors[best]), float(thresholds[best])
