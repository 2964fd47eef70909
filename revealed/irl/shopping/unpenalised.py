"""Classical maximum-entropy IRL: each person's likeliest ``θ = βw``, with no prior.

The log-likelihood ``θ · f − Σ log Z(θ)`` is concave. Newton's method climbs it with ``θ`` held at 0 or above,
and takes the curvature from the exact slopes at a nudge along each page.
"""

import numpy as np
import pandas as pd

from revealed.agents.shopping.maxent import check_sessions
from revealed.agents.shopping.soft_optimal import path_sums
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.compiled import kernel
from revealed.core.threads import pieces
from revealed.envs.shopping.task import ShoppingTask
from revealed.irl.shopping.fit import per_person
from revealed.logs.events import ShoppingLog

_NUDGE, _MOST_STEPS = 1e-7, 500
_PIECE_CELLS = 200_000  # people × pages²


def unpenalised_maxent(log: ShoppingLog, task: ShoppingTask) -> pd.DataFrame:
    """Return the likeliest ``θ = βw`` [person, page], each from the person's own clicks, with no prior.

    With few sessions it can lose to a constant guess, and it has no finite optimum if the clicks look greedy:
    ``θ`` then stops where the likelihood is flat.

    Args:
        log: The clicks.
        task: The pages and M, which are taken as known.
    """
    log = log if log.pages == task.pages else log.with_pages(task.pages)
    check_sessions(log.lengths)
    pages, found = len(task.pages), []
    for people in pieces(len(log.people), _PIECE_CELLS // pages**2):
        first, last = log.person_offsets[people.start], log.person_offsets[people.stop]
        lengths, clicks = log.lengths[first:last], log.clicks[log.offsets[first] : log.offsets[last]]
        cells = np.arange(len(lengths)).repeat(lengths) * pages + clicks
        counts = np.bincount(cells, minlength=len(lengths) * pages).reshape(-1, pages)
        found.append(_likeliest(task, counts, log.session_person[first:last] - people.start))
    return per_person(log, np.concatenate(found))


def _likeliest(task: ShoppingTask, counts: IntArray, owner: IntArray) -> FloatArray:
    """Return ``θ`` [person, page], for views [session, page]. A person's sessions of one length share a ``Z``."""
    lengths, pages = counts.sum(axis=1), len(task.pages)
    paid = np.zeros((owner[-1] + 1, pages))
    np.add.at(paid, owner, task.returns(np.ones(1), counts[..., None]))
    kinds, repeats = np.unique(owner * (base := lengths.max() + 1) + lengths, return_counts=True)
    bounds, steps = np.searchsorted(kinds // base, np.arange(len(paid) + 1)), (kinds % base).repeat(pages + 1)

    best = np.full_like(paid, 1 / task.max_views)
    step = np.zeros_like(paid)
    height = np.full(len(paid), -np.inf)
    probes = np.tile(best[0] + _NUDGE * np.eye(pages + 1, pages, -1), (len(kinds), 1))
    first_pay = np.full(pages, task.max_views - 1.0)
    for _ in range(_MOST_STEPS):
        paths = path_sums(probes, first_pay, steps)
        if not _climb(paid, bounds, repeats, paths.value, paths.paid, probes, best, step, height):
            return best
    raise ValueError(
        "Some people's likelihoods have no clear optimum. Use the maxent method, which has a prior."
    )


@kernel
def _climb(
    paid: FloatArray,
    bounds: IntArray,
    repeats: IntArray,
    values: FloatArray,
    slopes: FloatArray,
    probes: FloatArray,
    best: FloatArray,
    step: FloatArray,
    height: FloatArray,
) -> int:
    """Judge each person's trial point, put the next in ``probes``, and return how many people still climb.

    Each ``Z`` has a row of ``probes`` for the point, and then one for each nudge. Someone who has arrived has
    an infinite ``height``.
    """
    pages, climbing = paid.shape[1], 0
    slope, system = np.empty(pages), np.empty((pages, pages + 1))
    for person in range(len(paid)):
        if height[person] == np.inf:
            continue
        trial, value = probes[bounds[person] * (pages + 1)], 0.0
        system[:] = 0.0
        for a in range(pages):
            value += trial[a] * paid[person, a]
            slope[a] = paid[person, a]
        for term in range(bounds[person], bounds[person + 1]):
            row = term * (pages + 1)
            value -= repeats[term] * values[row]
            for a in range(pages):
                slope[a] -= repeats[term] * slopes[row, a]
                for b in range(pages):
                    system[a, b] += repeats[term] * (slopes[row + 1 + b, a] - slopes[row, a]) / _NUDGE
        better, gain = value >= height[person], 0.0
        if better:
            height[person] = value
            for a in range(pages):
                best[person, a], system[a, pages] = trial[a], slope[a]
                system[a, a] += 1e-5
                if trial[a] <= _NUDGE and slope[a] <= 0:  # held at 0
                    system[a] = 0.0
                    system[a, a] = 1.0
            for a in range(pages):  # Gauss-Jordan elimination; the curvature is positive, so needs no pivots
                for b in range(pages):
                    share = system[b, a] / system[a, a] if b != a else 0.0
                    for column in range(a, pages + 1):
                        system[b, column] -= share * system[a, column]
        for a in range(pages):
            step[person, a] = system[a, pages] / system[a, a] if better else step[person, a] / 4
            gain += abs(step[person, a] * slope[a])
            for row in range(bounds[person] * (pages + 1), bounds[person + 1] * (pages + 1)):
                probes[row, a] = max(best[person, a] + step[person, a], 0.0) + _NUDGE * (
                    row % (pages + 1) == a + 1
                )
        if gain < 1e-8:
            height[person] = np.inf
        else:
            climbing += 1
    return climbing
