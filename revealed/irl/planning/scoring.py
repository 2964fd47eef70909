"""Maximum likelihood by Fisher scoring in a trust region."""

from contextlib import suppress

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import cho_factor, cho_solve
from scipy.sparse.linalg import lsqr

from revealed.agents.planning.planner import NoSolutionError
from revealed.core.arrays import FloatArray
from revealed.core.progress import Progress, silent
from revealed.irl.planning.likelihood import Expansion, SharedLikelihood

CLOSE = 1e-3
"""A search has converged when the squared distance to the maximum, in standard errors, is below this."""
_POLISH = ((5e-6, 40), (1e-8, 40), (1e-13, 3))
"""A final one goes on to these distances, in so many steps. By the first, a term on its way to infinity has a standard
error above ``OPEN``. The others give six digits, and are only for work up to ``_SMALL_WORK``."""
_SMALL_WORK, _MOST_STEPS = 10_000, 300
_STAGE = "Maximising the likelihood"
OPEN = 300.0
"""So many nats, for a feature of typical size, stand for infinity: as a standard error, or as a change."""
_RADIUS = 5.0
"""The first radius of the trust region, in nats for features of typical size."""
_DROWNED = 1e-9
"""A gain of less than about this share of the log-likelihood may be rounding error."""
_LEAST_INFORMATION, _ROUNDING = 1e-9, 1e-12
"""Added to the diagonal of an information matrix: for a feature of typical size, and as a share of that diagonal."""


def first_point(likelihood: SharedLikelihood, discount: float) -> Expansion:
    """Start from a reward under which going on costs about what having a choice is worth, so that sessions end.

    Undiscounted, the cost is raised until a plan exists.
    """
    task, scales = likelihood.task, likelihood.scales
    going, exists = task.transitions[:, :-1].sum(axis=1) > 0, discount < 1 or task.horizon
    seen = np.flatnonzero(going & (likelihood.made > 0) if exists else going)
    costly = lsqr(task.features[seen] / scales, -np.ones(len(seen)), iter_lim=100)[0] / scales
    if exists:
        can_end = task.terminal[task.move_next].any() or max(likelihood.rows) >= 0
        return likelihood.expand(can_end * np.log(task.degrees[task.degrees > 0].mean()) * costly, discount)
    for scale in (2, 4, 16, 64):
        with suppress(NoSolutionError):
            return likelihood.expand(scale * costly, discount)
    nearly = maximise(likelihood, first_point(likelihood, 0.99), close=1.0).coefficients
    with suppress(NoSolutionError):
        return likelihood.expand(nearly, discount)
    return likelihood.expand(2 * nearly, discount)


def maximise(
    likelihood: SharedLikelihood,
    start: Expansion,
    held: ArrayLike = -1,
    *,
    close: float | None = None,
    progress: Progress = silent,
) -> Expansion:
    """Climb from ``start`` in all but the ``held`` parameters. By default the discount is held.

    A search that need not be final stops within the squared distance ``close``.
    """
    search = _TrustRegion(likelihood, start, held, progress)
    for tolerance in (close or CLOSE) * np.array([1, 1e-2, 1e-4]):
        search.climb(tolerance, _MOST_STEPS // 3)
        # Damping makes the maximum seem near, so the distance to it is judged with hardly any.
        if converged := search.newton_step(OPEN)[1] < (close or CLOSE):
            break
    if converged and close is None:
        for tolerance, most in _POLISH if likelihood.work <= _SMALL_WORK else _POLISH[:1]:
            search.climb(tolerance, most)
    progress(_STAGE, 1, 1)
    return search.best._replace(converged=converged)


class _TrustRegion:
    """A search, which keeps the ``best`` point so far. The discount is kept in its range by projection."""

    def __init__(
        self, likelihood: SharedLikelihood, best: Expansion, held: ArrayLike, progress: Progress
    ) -> None:
        self.likelihood, self.best, self.progress = likelihood, best, progress
        self.scales = np.append(likelihood.scales, 1)
        self.free = np.delete(np.arange(len(self.scales)), np.asarray(held))
        self.radius, self.taken = _RADIUS, 0

    def climb(self, tolerance: float, most: int) -> None:
        """Try at ``most`` so many steps, until the squared Newton decrement falls below ``tolerance``."""
        step, decrement = self.newton_step(self.radius)
        for _ in range(most):
            if decrement < tolerance:
                break
            if self._improves(step):
                step, decrement = self.newton_step(self.radius)
            else:
                step /= 4

    def newton_step(self, radius: float) -> tuple[FloatArray, float]:
        """Return the step [parameter] that is damped to stay within ``radius``, and its squared Newton decrement."""
        (_, discount, _, gradient, information, _), free = self.best, self.free
        curvature = _damped(information[np.ix_(free, free)], gradient[free], self.scales[free], radius)
        has_room = discount < self.likelihood.highest_discount if gradient[-1] > 0 else discount > 0
        moving, step = (free < len(gradient) - 1) | has_room, np.zeros(len(gradient))
        step[free[moving]] = np.linalg.solve(curvature[np.ix_(moving, moving)], gradient[free[moving]])
        return step, float(abs(step[free] @ gradient[free]))

    def _improves(self, step: FloatArray) -> bool:
        """Take ``step`` unless it leads somewhere worse, and set the radius by how much it gained."""
        best, here = self.best, np.append(*self.best[:2])
        there = here + step
        if step[-1]:
            there[-1] = np.clip(there[-1], 0, self.likelihood.highest_discount)
        if not (step := there - here).any():
            return True
        self.progress(_STAGE, self.taken, self.taken + 3)
        try:
            trial = self.likelihood.expand(there[:-1], there[-1])
        except NoSolutionError:
            trial = best
        gain, length = trial.log_likelihood - best.log_likelihood, float(np.linalg.norm(step * self.scales))
        slope = step @ best.gradient
        # Close to the maximum the gain drowns in rounding error, but a flatter slope still shows progress.
        flatter = (
            abs(gain) < _DROWNED * (1_000 - best.log_likelihood) and abs(step @ trial.gradient) < 0.9 * slope
        )
        if not ((gain > 0.1 * slope > 0 or flatter) and np.isfinite(trial.information).all()):
            self.radius = length / 3
            return False
        if flatter or gain > 0.4 * slope:
            self.radius = max(self.radius, 2 * length)
        self.best, self.taken = trial, self.taken + 1
        return True


def inverse(information: FloatArray, scales: FloatArray) -> FloatArray:
    """Return the covariance. A direction with no information has a huge variance, where a pseudo-inverse gives 0."""
    return np.asarray(cho_solve(cho_factor(_ridged(information, scales)), np.eye(len(scales))))


def _ridged(information: FloatArray, scales: FloatArray, ridge: float = _LEAST_INFORMATION) -> FloatArray:
    return information + np.diag(ridge * scales**2 + _ROUNDING * np.diag(information))


def _damped(curvature: FloatArray, gradient: FloatArray, scales: FloatArray, radius: float) -> FloatArray:
    """Add as much to the diagonal as keeps Newton's step within ``radius``, as Levenberg and Marquardt do."""
    # A reward on its way to −∞ acts through its exponential, whose curvature is its slope. The information is only
    # the square of that, and alone would promise a gain that no step can bring.
    curvature = curvature + np.diag(np.maximum(np.abs(gradient) * scales / radius - np.diag(curvature), 0))
    ridge = _LEAST_INFORMATION
    while True:
        damped = _ridged(curvature, scales, ridge)
        step = np.linalg.solve(damped, gradient)
        if not (length := np.linalg.norm(step * scales)) > radius:
            return damped
        ridge = max(4 * ridge, step @ gradient / length / radius / 4)
