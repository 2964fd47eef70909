"""Soft-optimal shoppers as a model, for maximum-entropy IRL (docs/pooled.md, "Maximum entropy").

Of all the paths of a session's length, its clicks rule out those that do not open with them. Their likelihood is
the weight of the paths that remain over the weight of those that there were.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.special import logit

from revealed.agents.model import Likelihood
from revealed.agents.shopping.satiation import Satiation, score_gradient
from revealed.agents.shopping.soft_optimal import last_click, path_sums
from revealed.core.arrays import FloatArray, IntArray
from revealed.logs.sequences import Sequences

MAX_SESSION = 1_000
_MOST_LAPSE = 1 - 1e-12  # so that its log odds stay finite


def check_sessions(lengths: IntArray) -> None:
    if (longest := lengths.max()) > MAX_SESSION:
        raise ValueError(
            f"The maxent method takes sessions of up to {MAX_SESSION:,} clicks, but one has {longest:,}. "
            "Use the bayes method, or leave out the longest sessions."
        )


class SoftOptimal(Satiation):
    """Shoppers who plan a whole session of known length, and who lapse unless ``lapses`` is false.

    A prediction must not use a session's true length, so it takes the median of those ``lengths`` that lasted as long.
    """

    concave = True

    def __init__(
        self, pages: Sequence[str], max_views: float | None, lengths: IntArray, lapses: bool = True
    ) -> None:
        super().__init__(pages, max_views)
        self.lapses = lapses
        if not lapses:
            self.parameters = [*self.parameters[: len(pages) + 1], *self.parameters[len(pages) + 2 :]]
        check_sessions(lengths)
        lengths, so_far = np.sort(lengths), np.arange(lengths.max())
        medians = lengths[(np.searchsorted(lengths, so_far, side="right") + len(lengths)) // 2]
        self._horizons = np.append(medians - so_far, 1)

    def cost(self, sequences: Sequences) -> FloatArray:
        longest = np.zeros(len(sequences))
        np.maximum.at(longest, sequences.session_person, sequences.lengths)
        return len(self.pages) * (100 + 5 * longest) * (1 + self.lapses)

    def scaled_weights(self, scores: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        return super().scaled_weights(
            scores if self.lapses else np.insert(scores, len(self.pages) + 1, -50, axis=2)
        )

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
            scaled, others, growth = self.scaled_weights(scores)
            floor, floor_slopes = self._floors(scaled, others, *plans.T)
            theta = scaled[:, person]
            paths = path_sums(theta, others[:, person, 1:2] - 1, steps, floor[:, plan], opening)
            lapses = (paths.views - paths.meant).sum(axis=2, keepdims=True)
            slopes = np.dstack([paths.paid, np.zeros_like(lapses), (theta * paths.meant).sum(axis=2)])
            each = np.dstack([paths.value, slopes + lapses * floor_slopes[:, plan]])
            summed = np.stack([totals @ draw for draw in each])
            gradient = np.empty((*scores.shape[:2], scores.shape[2] + (not self.lapses)))
            score_gradient(scaled, others, growth, summed[..., 1:].copy(), gradient)
            return summed[..., 0], gradient if self.lapses else np.delete(gradient, len(self.pages) + 1, 2)

        return likelihood

    def probabilities(self, sequences: Sequences, scores: FloatArray) -> FloatArray:
        scaled, others, _ = self.scaled_weights(scores)
        person, views = sequences.event_person, self.views(sequences)
        left = self._steps_left(views)
        plans, plan = _distinct(person, views.sum(axis=1) + left)
        floor = self._floors(scaled, others, *plans.T)[0][:, plan]
        further = path_sums(scaled[:, person], others[:, person, 1:2] - 1 - views, left, floor).views
        return np.asarray(further / further.sum(axis=2, keepdims=True))

    def _steps_left(self, views: FloatArray | IntArray) -> IntArray:
        return self._horizons.take(views.sum(axis=1).astype(int), mode="clip")

    def _floors(
        self, scaled: FloatArray, others: FloatArray, person: IntArray, lengths: IntArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return a lapse's log weight [draw, session], and its slopes as ``score_gradient`` takes them.

        A lapse takes the place of one of the plan's clicks, so it is weighed against the last of them.
        """
        pages, shape = len(self.pages), (len(scaled), len(person))
        if not self.lapses:
            return np.full(shape, -np.inf), np.zeros((*shape, 1))
        lapse, max_views = others[:, person, 0], others[:, person, 1]
        last = last_click(
            scaled[:, person].reshape(-1, pages), max_views.ravel() - 1, np.tile(lengths, shape[0])
        )
        last = last.reshape(*shape, -1)
        floor = last[..., 0] + logit(np.minimum(lapse, _MOST_LAPSE)) - np.log(pages)
        return floor, np.insert(last[..., 1:], pages, 1, axis=2)


def _distinct(*columns: FloatArray | IntArray) -> tuple[IntArray, IntArray]:
    """Return the distinct rows of these whole numbers, and which of them each row is."""
    rows, which = np.unique(np.column_stack(columns).astype(np.int64), axis=0, return_inverse=True)
    return rows, which.ravel()
