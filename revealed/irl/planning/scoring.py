"""Maximum likelihood by Fisher scoring in a trust region, with a secant correction."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.sparse.linalg import lsqr

from revealed.agents.planning.planner import HIGHEST_DISCOUNT, NoSolutionError
from revealed.core.arrays import BoolArray, FloatArray
from revealed.core.progress import Progress, silent
from revealed.envs.planning.mdp import NO_GOAL
from revealed.irl.planning.likelihood import Expansion, SharedLikelihood

QUICK_WORK = 500_000
"""Up to this ``SharedLikelihood.work``, a step takes milliseconds."""
CLOSE, _CLOSE_IF_QUICK = 1e-3, 1e-9
"""Stop when the squared distance to the maximum, in standard errors, is below this. One more step is then taken
on trust, if it is short. Only the smaller ends a final search whose steps stay long, as on the way to infinity."""
_DROWNED = 1e-6
"""A gain of fewer nats than this may be rounding error."""
OPEN = 300.0
"""So many nats, for a feature of typical size, stand for infinity: as a standard error, or as a change."""
_MOST_STEPS = 300
_FIRST_RADIUS = 5.0
"""Of the trust region, in nats for features of typical size."""
_SECANTS = 4
_NEAR = 50.0
"""Within this squared distance of the maximum, earlier steps describe the curvature that lies ahead."""
_LEAST_INFORMATION, _ROUNDING = 1e-9, 1e-12
"""Added to the diagonal of an information matrix: for a feature of typical size, and as a share of that diagonal."""


@dataclass(frozen=True, eq=False)
class Maximum:
    at: Expansion
    converged: bool
    last_step: FloatArray | float = 0.0
    """From ``at`` to the maximum: too short to change the derivatives, so it was not checked."""


def highest_discount(likelihood: SharedLikelihood) -> float:
    """A discount of 1 is in range where a horizon or a goal ends every session."""
    return 1.0 if likelihood.task.horizon or NO_GOAL not in likelihood.goals else HIGHEST_DISCOUNT


def first_point(likelihood: SharedLikelihood, discount: float) -> Expansion:
    """Start from a reward under which going on costs about what having a choice is worth, so that sessions end.

    Undiscounted, the cost is raised until a plan exists.
    """
    task = likelihood.task
    going, exists = task.expected((task.move_next < task.end).astype(float)) > 0, discount < 1 or task.horizon
    if exists and not (task.terminal[task.move_next].any() or max(likelihood.goals) >= 0):
        return likelihood.expand(np.zeros(len(task.terms)), discount)
    seen = np.flatnonzero(going & likelihood.made if exists else going)
    costly = (
        lsqr(task.features[seen] / likelihood.scales, -np.ones(len(seen)), iter_lim=100)[0]
        / likelihood.scales
    )
    if exists:
        return likelihood.expand(np.log(task.degrees[task.degrees > 0].mean()) * costly, discount)
    for scale in (2, 4, 16, 64):
        try:
            return likelihood.expand(scale * costly, discount)
        except NoSolutionError as error:
            refusal = error
    nearly = maximise(likelihood, first_point(likelihood, 0.99), close=1.0).at.coefficients
    for scale in (1, 2):
        try:
            return likelihood.expand(scale * nearly, discount)
        except NoSolutionError:
            continue
    raise refusal


def maximise(
    likelihood: SharedLikelihood,
    point: Expansion,
    held: BoolArray | None = None,
    *,
    close: float | None = None,
    progress: Progress = silent,
) -> Maximum:
    """Climb from ``point`` in the coefficients not ``held``, and in the discount if ``point`` has its derivatives.

    A search that need not be final stops within the squared distance ``close``.
    """
    terms, top, radius = len(point.coefficients), highest_discount(likelihood), _FIRST_RADIUS
    scales = np.append(likelihood.scales, 1)[: len(point.gradient)]
    by_discount, free = len(scales) > terms, np.ones(len(scales), dtype=bool)
    free[:terms] = True if held is None else ~held
    final, close = close is None, close or (_CLOSE_IF_QUICK if likelihood.work <= QUICK_WORK else CLOSE)
    secants: list[tuple[FloatArray, FloatArray]] = []

    def step_within(curvature: FloatArray, radius: float) -> FloatArray:
        # A reward on its way to −∞ acts through its exponential, whose curvature is its slope. The information
        # is only the square of that, and alone would promise a gain that no step can bring.
        least = np.abs(point.gradient) * scales / radius
        curvature = curvature + np.diag(np.maximum(least - np.diag(curvature), 0))
        step = _dampened_step(curvature, point.gradient, scales, free, radius)
        if by_discount and point.discount == (top if step[-1] > 0 else 0):
            return _dampened_step(curvature, point.gradient, scales, np.append(free[:-1], False), radius)
        return step

    for steps in range(_MOST_STEPS):
        curvature = _corrected(point.information, secants[-_SECANTS:])
        step = step_within(curvature, max(radius, OPEN))
        distance, change = float(step @ point.gradient), np.abs(likelihood.task.features @ step[:terms]).max()
        if distance < _CLOSE_IF_QUICK or max(distance, final * change**2) < close:
            progress("Maximising the likelihood", 1, 1)
            return Maximum(point, True, step * (change**2 < CLOSE))
        progress("Maximising the likelihood", steps, steps + 1 + max(int(np.log10(distance / close) / 2), 0))
        step, discount = step_within(curvature, radius), point.discount
        if by_discount and step[-1]:
            discount = float(np.clip(discount + step[-1], 0, top))
            step *= (discount - point.discount) / step[-1]
        slope, length = step @ point.gradient, float(np.linalg.norm(step * scales))
        try:
            trial = likelihood.expand(point.coefficients + step[:terms], discount, by_discount=by_discount)
        except NoSolutionError:
            trial = point
        gain = trial.log_likelihood - point.log_likelihood
        # Close to the maximum the gain drowns in rounding error, but a flatter slope still shows progress.
        flatter = abs(gain) < _DROWNED and abs(step @ trial.gradient) < 0.9 * slope
        if np.isfinite(trial.information).all() and (gain > 0.1 * slope > 0 or flatter):
            if flatter or gain > 0.75 * (slope - step @ curvature @ step / 2):
                radius = max(radius, 2 * length)
            if distance < _NEAR:
                secants.append((step, point.gradient - trial.gradient))
            point = trial
        elif slope < _CLOSE_IF_QUICK and not secants:
            break
        else:
            radius = length / 3
            secants.clear()
    return Maximum(point, distance < CLOSE)


def inverse(information: FloatArray, scales: FloatArray) -> FloatArray:
    """Return the covariance. A direction with no information has a huge variance, where a pseudo-inverse gives 0."""
    return np.asarray(
        cho_solve((_root(information, _LEAST_INFORMATION * scales**2), True), np.eye(len(scales)))
    )


def _root(information: FloatArray, ridge: FloatArray) -> FloatArray:
    return np.asarray(cholesky(information + np.diag(ridge + _ROUNDING * np.diag(information)), lower=True))


def _dampened_step(
    curvature: FloatArray, gradient: FloatArray, scales: FloatArray, free: BoolArray, radius: float
) -> FloatArray:
    """Return Newton's step, dampened to a length of about ``radius`` at most (Moré and Sorensen, 1983)."""
    curvature, scales, step = curvature[np.ix_(free, free)], scales[free], np.zeros(len(gradient))
    damping = _LEAST_INFORMATION * min(OPEN / radius, 1) ** 2
    while True:
        root = _root(curvature, damping * scales**2)
        step[free] = cho_solve((root, True), gradient[free])
        if (length := np.linalg.norm(step[free] * scales)) <= 1.2 * radius:
            return step
        slope = np.linalg.norm(solve_triangular(root, step[free] * scales**2, lower=True))
        damping += (length / slope) ** 2 * (length / radius - 1)


def _corrected(information: FloatArray, secants: list[tuple[FloatArray, FloatArray]]) -> FloatArray:
    """Apply BFGS updates. Where the model is wrong the information is not the Hessian, and scoring would crawl."""
    curvature = information
    for moved, fall in secants:
        predicted = curvature @ moved
        if moved @ fall > 0.05 * (moved @ predicted) > 0:
            curvature = curvature + np.outer(fall, fall) / (moved @ fall)
            curvature -= np.outer(predicted, predicted) / (moved @ predicted)
    try:
        _root(curvature, 1e-300 - _ROUNDING / 2 * np.diag(curvature))
    except ValueError:  # rounding has made it indefinite
        return information
    return curvature
