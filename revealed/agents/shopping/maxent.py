"""Soft-optimal shoppers as a model, for maximum-entropy IRL (docs/pooled.md, "Maximum entropy").

Of all the paths of a session's length, its clicks rule out those that do not open with them. Their likelihood is
the weight of the paths that remain over the weight of those that there were.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import logit

from revealed.agents.model import Likelihood
from revealed.agents.shopping.click_model import ClickModel
from revealed.agents.shopping.satiation_kernels import LEAST_LAPSE, Scaled, chain_rule, scale
from revealed.agents.shopping.shoppers import soft_optimal
from revealed.agents.shopping.soft_optimal import PathSums, path_sums
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.storable import storable
from revealed.logs.sequences import Sequences

MAX_SESSION = 1_000


def check_sessions(lengths: IntArray) -> None:
    if (longest := lengths.max()) > MAX_SESSION:
        raise ValueError(
            f"The maxent method takes sessions of up to {MAX_SESSION:,} clicks, but one has {longest:,}. "
            "Use the bayes method, or leave out the longest sessions."
        )


@storable()
class SoftOptimal(ClickModel):
    """Shoppers who plan a whole session of known length, and who lapse.

    A prediction must not use a session's true length, so it takes the median of those ``lengths`` that lasted as long.
    """

    concave = True

    def __init__(self, pages: Sequence[str], max_views: float | None, lengths: IntArray) -> None:
        super().__init__(pages, max_views, soft_optimal)
        check_sessions(lengths)
        self.lengths, ordered, so_far = lengths, np.sort(lengths), np.arange(lengths.max())
        medians = ordered[(np.searchsorted(ordered, so_far, side="right") + len(lengths)) // 2]
        self._horizons = np.append(medians - so_far, 1)

    def cost(self, sequences: Sequences) -> FloatArray:
        person, length = _distinct(sequences.session_person, sequences.lengths)[0].T
        return np.bincount(person, len(self.pages) * (400.0 + 20 * length), len(sequences)).astype(float)

    def likelihood(self, sequences: Sequences) -> Likelihood:
        before, after = self.earlier_views(sequences), self.final_views(sequences)
        lengths = after.sum(axis=1) + sequences.unfinished * self._steps_left(after)
        plans, plan = _distinct(sequences.session_person, lengths)
        # Each session adds one sum over paths and takes away another. A person's equal sums are merged.
        sums, which = _distinct(np.tile(plan, 2), np.concatenate([after, before]))
        signs, plan, opening = np.bincount(which, np.repeat([1.0, -1.0], len(plan))), sums[:, 0], sums[:, 1:]
        totals = sparse.csr_array(
            (signs, (plans[plan, 0], np.arange(len(sums)))), (len(sequences), len(sums))
        )

        def likelihood(positions: FloatArray) -> tuple[FloatArray, FloatArray]:
            scaled = self._scaled(positions)
            paths = _sums_with_lapses(scaled, len(sequences), plans, plan, opening)
            slopes = (totals @ paths.slopes.reshape(len(sums), -1)).reshape(
                len(sequences), len(positions), -1
            )
            rows = slopes.T.copy().reshape(slopes.shape[2], -1)
            chain_rule(scaled, rows)
            return (totals @ paths.value).T, rows[: positions.shape[2]].T.reshape(positions.shape)

        return likelihood

    def probabilities(self, sequences: Sequences, positions: FloatArray) -> FloatArray:
        views = self.views(sequences)
        plans, plan = _distinct(sequences.event_person, views.sum(axis=1) + self._steps_left(views))
        paths = _sums_with_lapses(self._scaled(positions), len(sequences), plans, plan, views)
        return paths.policy.swapaxes(0, 1).copy()

    def _scaled(self, positions: FloatArray) -> Scaled:
        """The lanes are ordered by draw, and then by person."""
        lanes = positions.reshape(-1, positions.shape[2]).T.copy()
        return scale(lanes, len(self.pages), float(self.max_views or 0), self.sharpest)

    def _steps_left(self, views: FloatArray) -> Any:
        return self._horizons.take(views.sum(axis=1).astype(int), mode="clip")


def _sums_with_lapses(scaled: Scaled, people: int, plans: IntArray, plan: IntArray, opening: Any) -> PathSums:
    """Return ``path_sums`` [sum, draw], with the slope in the lapse's log odds in place of that in the floor.

    ``plans`` has a row for each person and session length, and each sum has its ``plan`` and ``opening`` [sum, page].
    A lapse takes the place of one of the plan's T clicks, so it is weighed against the last: ``Z(T) / Z(T − 1)``.
    """
    lanes = plans[:, :1] + np.arange(0, len(scaled.lapse), people)
    lengths = plans[:, 1:]
    pages = len(scaled.theta)
    theta, max_views, lapse = scaled.theta.T[lanes], scaled.max_views[lanes], scaled.lapse[lanes]
    rest = (
        theta[plan],
        max_views[plan],
        lengths[plan] - opening.sum(axis=1, keepdims=True).astype(int),
        opening[:, None],
    )
    if lapse.max() <= LEAST_LAPSE:
        return path_sums(*rest)
    last = path_sums(theta, max_views, lengths, ratio=True)
    floor = last.value + logit(np.minimum(lapse, 1 - LEAST_LAPSE)) - np.log(pages)
    paths = path_sums(*rest, floor[plan])
    paths.slopes[:] += paths.slopes[..., [pages + 1]] * last.slopes[plan]
    return paths


def _distinct(*columns: Any) -> tuple[IntArray, IntArray]:
    """Return the distinct rows of these whole numbers, and which of them each row is."""
    rows, which = np.unique(np.column_stack(columns).astype(np.int64), axis=0, return_inverse=True)
    return rows, which.ravel()
