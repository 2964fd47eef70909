"""Newton's method with a backtracking line search, for many small concave problems at once.

Each problem's step solves ``information · step = gradient``, where the information is minus the Hessian, or any
positive definite stand-in for it, as in Fisher scoring. A search ends when the squared Newton decrement
``gradient · step`` is small: for a log-likelihood, that is the squared distance to the maximum in standard errors
(Boyd and Vandenberghe, 2004, section 9.5). Bounds are kept by projection (Bertsekas, 1982).
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from revealed.core.arrays import BoolArray, FloatArray, IntArray

Objective: TypeAlias = Callable[[FloatArray, IntArray], tuple[FloatArray, FloatArray, FloatArray]]
"""Takes points [problem, parameter], and the ascending numbers of the problems that they belong to. Returns new arrays
of the values [problem], gradients [problem, parameter] and information [problem, parameter, parameter]. A point whose
value is −∞ or NaN is stepped back from."""

_ROUNDING = 1e-13
"""A value that falls by less than this share of itself has not fallen."""


class Maxima(NamedTuple):
    """The best point that each search found, and the objective there. Every array is indexed [problem, ...]."""

    point: FloatArray
    value: FloatArray
    information: FloatArray
    converged: BoolArray


def maximise(
    objective: Objective,
    start: FloatArray,
    *,
    tolerance: float = 1e-8,
    max_steps: int = 100,
    max_change: float = np.inf,
    lower: FloatArray | float = -np.inf,
    upper: FloatArray | float = np.inf,
) -> Maxima:
    """Climb from each row of ``start`` [problem, parameter]. No problem's result depends on the others.

    Args:
        objective: It is called only for the problems that have not yet converged.
        start: For a single problem, one row.
        tolerance: Of the squared Newton decrement.
        max_steps: The most trial points for each problem.
        max_change: The most that one step may move any parameter.
        lower: A bound on every parameter, or one for each.
        upper: The same, from above.
    """
    point, active = start.astype(float), np.arange(len(start))
    value, gradient, information = objective(point, active)
    step_size, identity = np.ones((len(start), 1)), np.eye(start.shape[1])
    for steps in range(max_steps + 1):
        free = np.where(gradient[active] > 0, point[active] < upper, point[active] > lower)
        slope = gradient[active] * free
        curvature = information[active]
        if not free.all():
            curvature = np.where(free[:, None] & free[..., None], curvature, identity)
        step = np.linalg.solve(curvature, slope[..., None])[..., 0]
        unfinished = ~(np.abs(np.vecdot(slope, step)) < tolerance)
        active, step = active[unfinished], step[unfinished]
        if steps == max_steps or not len(active):
            break
        step /= np.maximum(np.abs(step).max(axis=1, keepdims=True) / max_change, 1)
        trial = np.clip(point[active] + step_size[active] * step, lower, upper)
        found = objective(trial, active)
        better = found[0] >= value[active] - _ROUNDING * np.abs(value[active])
        for kept, tried in zip((point, value, gradient, information), (trial, *found), strict=True):
            kept[active[better]] = tried[better]
        step_size[active] = np.where(better[:, None], 1, step_size[active] / 4)
    return Maxima(point, value, information, np.bincount(active, minlength=len(start)) == 0)
