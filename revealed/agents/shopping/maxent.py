"""Soft-optimal shoppers as a model, for maximum-entropy IRL (docs/pooled.md, "Maximum entropy").

Of all the paths of a session's length, its clicks rule out those that do not open with them. Their likelihood is
the weight of the paths that remain over the weight of those that there were.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.special import logit

from revealed.agents.model import Likelihood
from revealed.agents.shopping.satiation import Satiation
from revealed.agents.shopping.satiation_kernels import Scaled, chain_rule
from revealed.agents.shopping.soft_optimal import last_click, path_sums
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.storable import storable
from revealed.logs.sequences import Sequences

MAX_SESSION = 1_000
_MOST_LAPSE = 1 - 1e-12  # so that its log odds stay finite


def check_sessions(lengths: IntArray) -> None:
    if (longest := lengths.max()) > MAX_SESSION:
        raise ValueError(
            f"The maxent method takes sessions of up to {MAX_SESSION:,} clicks, but one has {longest:,}. "
            "Use the bayes method, or leave out the longest sessions."
        )


@storable()
class SoftOptimal(Satiation):
    """Shoppers who plan a whole session of known length, and who lapse unless ``lapses`` is false.

    A prediction must not use a session's true length, so it takes the median of those ``lengths`` that lasted as long.
    """

    concave = True

    def __init__(
        self, pages: Sequence[str], max_views: float | None, lengths: IntArray, lapses: bool = True
    ) -> None:
        super().__init__(pages, max_views)
        self.lengths, self.lapses = lengths, lapses
        if not lapses:
            self.parameters = [*self.parameters[: len(pages) + 1], *self.parameters[len(pages) + 2 :]]
        check_sessions(lengths)
        lengths, so_far = np.sort(lengths), np.arange(lengths.max())
        medians = lengths[(np.searchsorted(lengths, so_far, side="right") + len(lengths)) // 2]
        self._horizons = np.append(medians - so_far, 1)

    def cost(self, sequences: Sequences) -> FloatArray:
        person, length = _distinct(sequences.session_person, sequences.lengths)[0].T
        each = len(self.pages) * (200 + 10 * length) * (1 + self.lapses)
        return np.asarray(np.bincount(person, each, len(sequences)), dtype=float)

    def scaled(self, scores: FloatArray) -> Scaled:
        return super().scaled(scores if self.lapses else np.insert(scores, len(self.pages) + 1, -50, axis=2))

    def likelihood(self, sequences: Sequences) -> Likelihood:
        before, after = self.earlier_views(sequences), self.final_states(sequences, np.empty(0))
        lengths = after.sum(axis=1) + sequences.unfinished * self._steps_left(after)
        plans, plan = _distinct(sequences.session_person, lengths)
        # Each session adds one sum over paths and takes away another. A person's equal sums are merged.
        sums, which = _distinct(np.tile(plan, 2), np.concatenate([after, before]))
        signs = np.bincount(which, np.repeat([1.0, -1.0], len(plan)))
        plan, opening = sums[:, 0], sums[:, 1:]
        person, steps = plans[plan, 0], plans[plan, 1] - opening.sum(axis=1)
        totals = sparse.csr_array((signs, (person, np.arange(len(sums)))), (len(sequences), len(sums)))

        def likelihood(scores: FloatArray) -> tuple[FloatArray, FloatArray]:
            scaled, pages = self.scaled(scores), len(self.pages)
            floor, floor_slopes = self._floors(scaled, len(scores), *plans.T)
            theta, pay = _first_click(scaled, len(scores), person)
            paths = path_sums(theta, pay, steps, floor[:, plan], opening)
            lapses = (paths.views - paths.meant).sum(axis=2, keepdims=True)
            slopes = np.dstack([paths.paid, np.zeros_like(lapses), (theta * paths.meant).sum(axis=2)])
            each = np.dstack([paths.value, slopes + lapses * floor_slopes[:, plan]])
            summed = np.concatenate([totals @ draw for draw in each]).T
            rows = np.insert(summed[1:], pages, 0.0, axis=0).copy()
            chain_rule(scaled, rows)
            gradient = (rows if self.lapses else np.delete(rows, pages + 1, axis=0))[: scores.shape[2]]
            return summed[0].reshape(scores.shape[:2]), gradient.T.copy().reshape(scores.shape)

        return likelihood

    def probabilities(self, sequences: Sequences, scores: FloatArray) -> FloatArray:
        scaled, person, views = self.scaled(scores), sequences.event_person, self.views(sequences)
        left = self._steps_left(views)
        plans, plan = _distinct(person, views.sum(axis=1) + left)
        floor = self._floors(scaled, len(scores), *plans.T)[0][:, plan]
        theta, pay = _first_click(scaled, len(scores), person)
        further = path_sums(theta, pay - views, left, floor).views
        return np.asarray(further / further.sum(axis=2, keepdims=True))

    def _steps_left(self, views: FloatArray | IntArray) -> IntArray:
        return np.asarray(self._horizons.take(views.sum(axis=1).astype(int), mode="clip"))

    def _floors(
        self, scaled: Scaled, draws: int, person: IntArray, lengths: IntArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return a lapse's log weight [draw, session], and its slopes in θ, in the log odds and in M.

        A lapse takes the place of one of the plan's clicks, so it is weighed against the last of them.
        """
        pages, shape = len(self.pages), (draws, len(person))
        if not self.lapses:
            return np.full(shape, -np.inf), np.zeros((*shape, 1))
        lapse = scaled.lapse.reshape(draws, -1)[:, person]
        theta, pay = _first_click(scaled, draws, person)
        last = last_click(theta.reshape(-1, pages), pay.ravel(), np.tile(lengths, draws)).reshape(*shape, -1)
        floor = last[..., 0] + logit(np.minimum(lapse, _MOST_LAPSE)) - np.log(pages)
        return floor, np.insert(last[..., 1:], pages, 1, axis=2)


def _first_click(scaled: Scaled, draws: int, person: IntArray) -> tuple[FloatArray, FloatArray]:
    """Return these people's θ [draw, person, page], and a first click's pay for each unit of it [draw, person, 1]."""
    theta = scaled.theta.T.reshape(draws, -1, len(scaled.theta))
    return theta[:, person], scaled.max_views.reshape(draws, -1, 1)[:, person] - 1


def _distinct(*columns: FloatArray | IntArray) -> tuple[IntArray, IntArray]:
    """Return the distinct rows of these whole numbers, and which of them each row is."""
    rows, which = np.unique(np.column_stack(columns).astype(np.int64), axis=0, return_inverse=True)
    return rows, which.ravel()
