"""Comparing two belief models, whose latent states may be numbered differently."""

from collections.abc import Callable
from itertools import combinations

import numpy as np
from scipy.optimize import linear_sum_assignment

from revealed.agents.belief.latent import BeliefModel
from revealed.core.arrays import FloatArray, IntArray


def kernel_distance(one: BeliefModel, other: BeliefModel, visits: FloatArray) -> float:
    """Return the total variation between two update kernels, averaged by ``visits`` [action, observation, state]."""
    return float(np.vdot(np.abs(one.kernel() - other.kernel()).sum(axis=-1), visits) / (2 * visits.sum()))


def align(model: BeliefModel, reference: BeliefModel, visits: FloatArray) -> IntArray:
    """Return the order of the states of ``model`` that brings its kernel nearest to the reference's.

    The search starts from the present order, and from the one that best matches where each symbol leads.
    """
    ours, theirs = model.kernel(), reference.kernel()

    def distance(order: IntArray) -> float:
        return float(
            np.vdot(np.abs(ours.take(order, 2).take(order, 3) - theirs).sum(axis=-1), visits / visits.sum())
        )

    symbols = visits.sum(axis=-1)[..., None]
    reached, wanted = (symbols * kernel.mean(axis=2) for kernel in (ours, theirs))
    matched = linear_sum_assignment(np.abs(wanted[..., :, None] - reached[..., None, :]).sum(axis=(0, 1)))[1]
    starts = {tuple(range(len(matched))), tuple(matched)}
    return min((descend_by_swaps(np.array(start), distance) for start in sorted(starts)), key=distance)


def descend_by_swaps(order: IntArray, cost: Callable[[IntArray], float]) -> IntArray:
    """Exchange pairs of entries of ``order`` for as long as that lowers the cost."""
    least, improved = cost(order), True
    while improved:
        improved = False
        for pair in combinations(range(len(order)), 2):
            if (value := cost(other := swapped(order, *pair))) < least - 1e-12:
                order, least, improved = other, value, True
    return order


def swapped(order: IntArray, one: int, other: int) -> IntArray:
    result = order.copy()
    result[[one, other]] = order[[other, one]]
    return result
