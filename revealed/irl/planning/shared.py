"""One reward for everybody, by maximum likelihood, with the discount's profile likelihood."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from revealed.agents.planning.planner import NoSolutionError
from revealed.core.arrays import BoolArray, FloatArray
from revealed.core.progress import Progress, silent
from revealed.irl.planning.estimate import Z90, Estimate
from revealed.irl.planning.identification import Identification, feature_sizes, identify_terms
from revealed.irl.planning.likelihood import Expansion, Likelihood
from revealed.irl.planning.scoring import (
    QUICK_WORK,
    Maximum,
    first_point,
    highest_discount,
    inverse,
    maximise,
)

DISCOUNTS = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
"""Where the profile likelihood is worked out, besides the top of the range."""
PINNED_WITHIN = 0.2
"""The discount is identified if the log rules out every value further than this from the estimate."""
_RULED_OUT = 3.317
"""The fall in log-likelihood that a likelihood-ratio test rejects at the 1% level."""
_MOST_ALTERNATIVES = 5
_FIRST_DISCOUNT = 0.9
_SURE = 0.02
"""In a large task, the profile is worked out only if the discount's standard error is above this."""
_FEWEST_CLUSTERS = 10
"""Beyond the number of parameters. With fewer, errors clustered by person are too noisy to use."""
_LARGEST_ERROR = 1e5
_UNBOUNDED_ERROR = 300.0
"""A standard error of this many nats is where the search gives up on a maximum at infinity."""


@dataclass(frozen=True, eq=False)
class SharedResult:
    estimate: Estimate
    alternatives: list[Estimate]
    """The estimates across the discount's range, if it is not identified."""
    identification: Identification
    profile: dict[float, float]
    """The highest log-likelihood at each discount tried."""


def fit_shared(likelihood: Likelihood, discount: float | None, progress: Progress = silent) -> SharedResult:
    """Maximise ``likelihood`` at ``discount``, or over the discount too."""
    point = _start(likelihood, discount)
    found = identify_terms(likelihood, point)
    free = ~np.isin(likelihood.task.terms, found.held)
    if not free.any():
        raise ValueError(
            "No choice in the log bears on any reward term: wherever people chose, every action promised the "
            "same features. Add features that differ between actions."
        )
    if point.coefficients[~free].any():
        point = likelihood.expand(found.pinned(point.coefficients, likelihood.task.terms), point.discount)
    best = maximise(likelihood, point, free, close=None if discount is not None else 1.0, progress=progress)
    if discount is None:
        result = _with_discount(likelihood, best, free, found, progress)
    else:
        result = SharedResult(_estimate(likelihood, best, free), [], found, {})
    errors = result.estimate.standard_errors * feature_sizes(likelihood)
    found.unbounded.extend(np.array(likelihood.task.terms)[errors > _UNBOUNDED_ERROR].tolist())
    return result


def _start(likelihood: Likelihood, discount: float | None) -> Expansion:
    if discount is not None:
        return first_point(likelihood, discount)
    try:
        return first_point(likelihood, 1.0 if likelihood.linear else _FIRST_DISCOUNT)
    except NoSolutionError:
        return first_point(likelihood, _FIRST_DISCOUNT)


def _with_discount(
    likelihood: Likelihood, rough: Maximum, free: BoolArray, found: Identification, progress: Progress
) -> SharedResult:
    quick = likelihood.work <= QUICK_WORK
    profile = _profile(likelihood, rough.at, free, progress) if quick else []
    start = max([rough, *profile], key=lambda maximum: maximum.at.log_likelihood).at
    point = likelihood.expand(start.coefficients, start.discount, by_discount=True)
    best, inflation, error = Maximum(point, True), 1.0, np.inf
    if _informs_discount(point, free):
        best = maximise(likelihood, point, free, progress=progress)
    if _informs_discount(best.at, free):
        estimate = _estimate(likelihood, best, free)
        error = estimate.discount_error
        # Where people differ, decisions are not independent, and the likelihood ratio overstates the evidence.
        inflation = max(1.0, error**2 / inverse(_part(best.at.information, free))[-1, -1])
    if not quick and not error < _SURE:
        profile = _profile(likelihood, best.at, free, progress)
    heights = {maximum.at.discount: maximum.at.log_likelihood for maximum in [*profile, best]}
    top, heights = max(heights.values()), dict(sorted(heights.items()))
    here = float(best.at.discount)
    # Where the model is wrong the profile can be steeper than the standard error allows, so both have a say.
    reach = Z90 * error if np.isfinite(error) else -1.0
    plausible = [
        each
        for each in profile
        if top - each.at.log_likelihood < _RULED_OUT * inflation or abs(each.at.discount - here) <= reach
    ]
    if all(abs(each.at.discount - here) <= PINNED_WITHIN + 1e-9 for each in plausible) and np.isfinite(error):
        interval = (max(here - Z90 * error, 0.0), min(here + Z90 * error, highest_discount(likelihood)))
        found = replace(found, discount="identified", discount_range=interval)
        return SharedResult(estimate, [], found, heights)

    alternatives = [
        _estimate(likelihood, _at(likelihood, each.at, each.at.discount, free, None), free)
        for each in spread_over(plausible or [best])
    ]
    span = (alternatives[0].discount, alternatives[-1].discount)
    levels = [each.log_likelihood for each in alternatives]
    central = alternatives[len(levels) // 2 if np.ptp(levels) < 0.01 else int(np.argmax(levels))]
    return SharedResult(
        central, alternatives, replace(found, discount="not identified", discount_range=span), heights
    )


def spread_over(fits: list[Any]) -> list[Any]:
    """Return a few of the ``fits`` across the discount's range, with both ends."""
    return [
        fits[each]
        for each in np.unique(np.linspace(0, len(fits) - 1, _MOST_ALTERNATIVES).round().astype(int))
    ]


def _profile(likelihood: Likelihood, start: Expansion, free: BoolArray, progress: Progress) -> list[Maximum]:
    """Maximise at each discount, working outwards from ``start``."""
    discounts = [*DISCOUNTS, highest_discount(likelihood)]
    above = [discount for discount in discounts if discount >= start.discount]
    found: list[Maximum] = []
    for side in (above, discounts[: -len(above)][::-1]):
        near = start
        for discount in side:
            progress("Profiling the discount", len(found), len(discounts))
            try:
                maximum = _at(likelihood, near, discount, free, 1e-3)
            except NoSolutionError:
                continue
            near = maximum.at
            found.append(maximum)
    progress("Profiling the discount", len(discounts), len(discounts))
    return sorted(found, key=lambda maximum: maximum.at.discount)


def _at(
    likelihood: Likelihood, near: Expansion, discount: float, free: BoolArray, close: float | None
) -> Maximum:
    """Maximise at ``discount``, in those terms that matter there: with no look-ahead, some may not."""
    try:
        point = likelihood.expand(near.coefficients, discount)
    except NoSolutionError:
        point = None
    # Close to 1, a neighbour's reward can make some choices all but certain, which leaves nothing to steer by.
    if point is None or point.log_likelihood < 2 * near.log_likelihood:
        point = first_point(likelihood, discount)
        if point.coefficients[~free].any():
            point = likelihood.expand(point.coefficients * free, discount)
    free = free & (np.diag(point.information) > 1e-18 * feature_sizes(likelihood) ** 2)
    return maximise(likelihood, point, free, close=close)


def _informs_discount(point: Expansion, free: BoolArray) -> bool:
    """Whether a change of the discount does something that no change of the reward can."""
    information = _part(point.information, free)
    own, shared = information[-1, -1], information[-1, :-1]
    return bool(own - shared @ inverse(information[:-1, :-1]) @ shared > 1e-8 * max(own, 1e-3))


def _part(matrix: FloatArray, free: BoolArray) -> FloatArray:
    kept = np.append(free, True)[: len(matrix)]
    return np.asarray(matrix[np.ix_(kept, kept)])


def _estimate(likelihood: Likelihood, maximum: Maximum, free: BoolArray) -> Estimate:
    """Take each standard error as the largest of three: outer-product, Fisher, and clustered by person."""
    point, decisions = maximum.at, likelihood.decisions
    kept = np.flatnonzero(np.append(free, True)[: len(point.gradient)])
    # Where choices have become certain there is no information, which a pseudo-inverse would read as no error.
    least = np.diag(np.append(feature_sizes(likelihood), 1)[kept] / _LARGEST_ERROR) ** 2
    bread = inverse(_part(point.information, free) + least)
    candidates = [inverse(_part(likelihood.outer_products(point), free) + least), bread]
    for clusters in (decisions.person, decisions.session):
        count = np.count_nonzero(np.bincount(clusters))
        if count >= len(kept) + _FEWEST_CLUSTERS:
            meat = _part(likelihood.outer_products(point, clusters), free)
            candidates.append(bread @ meat @ bread * count / (count - 1))
            break
    variances = np.zeros(len(free) + 1)
    variances[kept] = np.max([np.diag(candidate) for candidate in candidates], axis=0)
    widest = max(candidates, key=lambda candidate: np.linalg.slogdet(candidate)[1])
    covariance = np.zeros((len(free) + 1,) * 2)
    covariance[np.ix_(kept, kept)] = widest
    step = np.zeros(len(free) + 1)
    step[: len(point.gradient)] = maximum.last_step
    return Estimate(
        coefficients=point.coefficients + step[:-1],
        discount=float(
            np.clip(point.discount + step[-1], 0, max(highest_discount(likelihood), point.discount))
        ),
        covariance=covariance,
        least_variances=variances,
        highest_discount=highest_discount(likelihood),
        log_likelihood=point.log_likelihood + float(step[: len(point.gradient)] @ point.gradient) / 2,
        converged=maximum.converged,
    )
