"""Exact maximum-entropy IRL (docs/pooled.md, "Maximum entropy").

A session's log-likelihood is ``θ · f − log Z(θ)``, where ``f`` is what its clicks pay at unit weights, and ``Z``
sums over all paths of its length. People are pooled under the same prior as in hierarchical Bayes.
"""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from scipy import sparse

from revealed.agents.shopping.soft_optimal import soft_optimal, soft_values
from revealed.envs.arrays import FloatArray, IntArray
from revealed.envs.shopping.task import ShoppingTask
from revealed.irl.progress import Progress, silent
from revealed.irl.shopping.bayes import PooledFit
from revealed.irl.shopping.bayes.histories import Histories
from revealed.irl.shopping.bayes.likelihood import ClickModel, Likelihood, Scorer
from revealed.irl.shopping.fit import per_person
from revealed.irl.threads import pieces
from revealed.logs.events import ShoppingLog

MAX_SESSION = 1_000
_NUDGE, _MOST_STEPS = 1e-7, 500


class MaxentFit(PooledFit):
    """A pooled fit of soft-optimal shoppers, who never lapse."""

    name = "maxent"


def fit_maxent(
    log: ShoppingLog, task: ShoppingTask, *, seed: int = 0, progress: Progress = silent
) -> MaxentFit:
    """Estimate each person's weights, and the population's concentration and rationality."""
    return MaxentFit.estimate(SoftOptimalModel.of(log, task), log, seed, progress)


def unpenalised_maxent(log: ShoppingLog, task: ShoppingTask) -> pd.DataFrame:
    """Return the likeliest ``θ = βw`` [person, page], each from the person's own clicks, with no prior.

    This is the classical estimator. With few sessions it can lose to a constant guess, and it has no finite
    optimum if the clicks look greedy: ``θ`` then stops where the likelihood is flat.
    """
    log = log if log.pages == task.pages else log.with_pages(task.pages)
    model, histories = SoftOptimalModel.of(log, task), Histories.of(log)
    groups = pieces(len(histories), 200_000 // len(task.pages) ** 2)
    return per_person(log, np.concatenate([_likeliest(model, histories[group]) for group in groups]))


def _likeliest(model: ClickModel, histories: Histories) -> FloatArray:
    """Climb each person's concave likelihood by Newton's method, with ``θ`` held at 0 or above."""
    score, eye = model.scorer(histories), np.eye(len(model.task.pages))
    nudges = _NUDGE * np.eye(len(eye), len(eye) + 1, 1)[..., None]
    best = np.full((len(histories), len(eye)), 1 / model.task.max_views)
    step, height = np.zeros_like(best), np.full(len(best), -np.inf)
    done = np.zeros(len(best), dtype=bool)
    for _ in range(_MOST_STEPS):
        trial = np.maximum(best + step, 0)
        value, slopes, _ = score(trial.T[:, None] + nudges, np.zeros(1))
        slope, curvature = slopes[:, 0].T, (slopes[:, :1] - slopes[:, 1:]).T / _NUDGE
        free = (trial > _NUDGE) | (slope > 0)
        curvature = np.where(free[:, None] & free[..., None], curvature + 1e-5 * eye, eye)
        newton = np.linalg.solve(curvature, (slope * free)[..., None])[..., 0]
        better = (value[0] >= height) & ~done
        best[better], height[better] = trial[better], value[0, better]
        step = np.where(better[:, None], newton, step / 4)
        done |= np.abs(step * slope).sum(axis=1) < 1e-8
        if done.all():
            return best
    raise ValueError("Some people's likelihoods have no clear optimum. Use fit_maxent, which has a prior.")


@dataclass(frozen=True, eq=False)
class SoftOptimalModel:
    """The soft-optimal shopper, as the samplers see it."""

    task: ShoppingTask
    horizons: IntArray
    """The clicks taken to be left in a session that goes on, by the clicks so far.

    A prediction must not use the session's true length, so this is the median over the fitted sessions.
    """
    lapses: ClassVar[bool] = False

    @classmethod
    def of(cls, log: ShoppingLog, task: ShoppingTask) -> Self:
        lengths = np.sort(log.lengths)
        if lengths[-1] > MAX_SESSION:
            raise ValueError(
                f"The maxent method takes sessions of up to {MAX_SESSION:,} clicks, but one has "
                f"{lengths[-1]:,}. Use the bayes method, or leave out the longest sessions."
            )
        so_far = np.arange(lengths[-1])
        medians = lengths[(np.searchsorted(lengths, so_far, side="right") + len(lengths)) // 2]
        return cls(task, np.append(medians - so_far, 1))

    def scorer(self, histories: Histories) -> Scorer:
        paid, person, counts, steps, signs = self._terms(histories)
        totals = sparse.csr_array((signs, (person, np.arange(len(person)))), (len(histories), len(person)))

        def score(scaled: FloatArray, lapse: FloatArray) -> Likelihood:
            pages, chains, people = scaled.shape
            rows = scaled.T[person].reshape(-1, pages)
            values, _, slopes = soft_values(
                self.task, rows, counts.repeat(chains, axis=0), steps.repeat(chains)
            )
            value = (paid[:, None] * scaled).sum(axis=0) + (totals @ values.reshape(-1, chains)).T
            slope = (totals @ slopes.reshape(len(person), -1)).reshape(people, chains, pages).T
            return Likelihood(value, np.add(paid[:, None], slope, order="C"), np.zeros_like(value))

        return score

    def compare(self, histories: Histories, scaled: FloatArray, lapse: FloatArray) -> FloatArray:
        paid, person, counts, steps, signs = self._terms(histories)
        starts, which = np.unique(np.column_stack([steps, counts]), axis=0, return_inverse=True)
        totals = sparse.csr_array((signs, (person, which)), (len(histories), len(starts)))
        values = np.array([soft_values(self.task, scaled.T, start[1:], start[0])[0] for start in starts])
        value: FloatArray = np.einsum("ad,ap->dp", scaled, paid) + (totals @ values).T
        return value

    def policy(self, scaled: FloatArray, counts: IntArray, positions: IntArray) -> FloatArray:
        draws, left = scaled.shape[1], self.horizons.take(positions, mode="clip")
        rows = scaled.reshape(-1, scaled.shape[2])
        chances = soft_optimal(
            self.task, rows, counts.repeat(draws, axis=0), left.repeat(draws), np.ones((1, 1))
        )
        return chances.reshape(scaled.shape)

    def _terms(self, histories: Histories) -> tuple[FloatArray, IntArray, IntArray, IntArray, FloatArray]:
        """Return ``f`` [page, person], and the ``log Z`` terms to add: whose, counts, steps and factor.

        A person's sessions of one length share a term. A session that is cut short has a second term, for
        the paths that complete it.
        """
        events, pages = histories.events(), len(self.task.pages)
        first = histories.positions[events] == 0
        session, owner = first.cumsum() - 1, np.arange(len(histories)).repeat(histories.lengths)[first]
        counts = np.bincount(session * pages + histories.clicks[events], minlength=len(owner) * pages)
        counts = counts.reshape(-1, pages)
        lengths = counts.sum(axis=1)
        paid = np.zeros((len(histories), pages))
        np.add.at(paid, owner, self.task.returns(np.ones(1), counts[..., None]))

        cut = np.flatnonzero(histories.positions[events[first] + lengths])
        left = self.horizons.take(lengths[cut], mode="clip")
        lengths[cut] += left
        base = lengths.max() + 1
        kinds, repeats = np.unique(owner * base + lengths, return_counts=True)
        return (
            paid.T,
            np.append(kinds // base, owner[cut]),
            np.concatenate([np.zeros((len(kinds), pages), dtype=np.int64), counts[cut]]),
            np.append(kinds % base, left),
            np.append(-repeats, np.ones(len(cut))),
        )
