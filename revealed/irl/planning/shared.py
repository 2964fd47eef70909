"""One reward for everybody, by maximum likelihood, with the discount's profile likelihood."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from revealed.agents.planning.planner import HIGHEST_DISCOUNT, NoSolutionError, Planner
from revealed.core.arrays import BoolArray
from revealed.core.intervals import INTERVAL, critical_value
from revealed.core.progress import Progress, silent
from revealed.irl.planning.estimate import RewardEstimate
from revealed.irl.planning.identification import (
    RULED_OUT,
    Identifiability,
    flat_sides,
    identify_terms,
    independent,
    open_terms,
)
from revealed.irl.planning.likelihood import Expansion, SharedLikelihood
from revealed.irl.planning.scoring import CLOSE, OPEN, first_point, inverse, maximise

DISCOUNTS = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
"""Where the profile likelihood is worked out, besides the top of the range."""
PINNED_WITHIN = 0.2
"""The discount is identified if the log rules out every value further than this from the estimate."""
_MOST_ALTERNATIVES = 5
_LEVEL = 0.01
"""Fits within this many nats of one another are as good."""
_FIRST_DISCOUNT = 0.9
_SURE = 0.02
"""In a large task, the profile is worked out only if the discount's standard error is above this."""
_FEWEST_CLUSTERS = 10
"""Beyond the number of parameters. With fewer, errors clustered by person are too noisy to use."""
_EXTREME = 30.0
"""A feature this many times its typical size can make a local maximum where its coefficient is all but 0."""
_MOST_SIGNS = 8
"""With more unbounded terms than this, their signs are not tested, which takes a search for each."""


class Findings(NamedTuple):
    """What an estimator found. These are fields of a ``PlanningFit``."""

    estimate: RewardEstimate
    identification: Identifiability
    alternatives: Sequence[RewardEstimate] = ()
    profile: dict[float, float] = {}  # noqa: RUF012 (never changed)

    def unbounded(self, terms: Sequence[str]) -> list[str]:
        """Return the identified terms to which the log sets no limit on some side, at any discount shown."""
        errors = [each.standard_errors for each in (self.estimate, *self.alternatives)]
        known = ~np.isin(terms, self.identification.unidentified)
        return list(compress(terms, np.isinf(errors).any(axis=0) & known))


def fit_shared(
    likelihood: SharedLikelihood,
    discount: float | None,
    progress: Progress = silent,
    interval: float = INTERVAL,
) -> Findings:
    """Maximise ``likelihood`` at ``discount``, or over the discount too.

    Every term is free in the search. Only at its end are those that make no difference moved to 0.
    """
    if discount is None:
        found = _with_discount(likelihood, progress, interval)
    else:
        found = _findings(likelihood, _search(likelihood, discount, None, progress))
    all_silent = len(found.identification.silent) == len(likelihood.task.terms)
    if all_silent and not any(each.coefficients.any() for each in found.alternatives):
        raise ValueError(
            "No choice in the log bears on any reward term: wherever people chose, every action promised the "
            "same features. Add features that differ between actions."
        )
    return found


def _search(
    likelihood: SharedLikelihood,
    discount: float,
    close: float | None,
    progress: Progress = silent,
    near: Expansion | None = None,
) -> Expansion:
    """Maximise at ``discount``, from a neutral reward and from the one that is best ``near`` it.

    The likelihood is not concave, so a small task climbs from each. A large one climbs from the higher.
    """
    starts = []
    if near:
        with suppress(NoSolutionError):
            starts.append(likelihood.expand(near.coefficients, discount))
    with suppress(*[NoSolutionError] * len(starts)):
        starts.append(_start(likelihood, discount))
    climbs = starts if likelihood.quick else [_highest(starts)]
    return _highest([maximise(likelihood, start, close=close, progress=progress) for start in climbs])


def _highest(points: list[Expansion]) -> Expansion:
    """Among those that are level, prefer one that converged."""
    return max(points, key=lambda point: point.log_likelihood + CLOSE * point.converged)


def _start(likelihood: SharedLikelihood, discount: float) -> Expansion:
    """If features have extremes, start from the fit in which they are clipped."""
    features = likelihood.task.move_features.copy()
    limits = _EXTREME * likelihood.scales[features.indices]
    if (np.abs(features.data) > limits).any():
        features.data = features.data.clip(-limits, limits)
        tame = SharedLikelihood(
            Planner(replace(likelihood.task, move_features=features)), likelihood.decisions
        )
        tame.scales = likelihood.scales
        with suppress(NoSolutionError):
            return likelihood.expand(_search(tame, discount, CLOSE).coefficients, discount)
    return first_point(likelihood, discount)


def _with_discount(likelihood: SharedLikelihood, progress: Progress, interval: float) -> Findings:
    """Estimate the discount too. If the log leaves it open, fit the reward at several across its range."""
    try:
        best = _search(likelihood, 1.0 if likelihood.linear else _FIRST_DISCOUNT, 1.0, progress)
    except NoSolutionError:
        best = _search(likelihood, _FIRST_DISCOUNT, 1.0, progress)
    profile, error = [], np.inf
    if not likelihood.quick:
        best, error, inflation = _jointly(likelihood, best, progress)
    if not error < _SURE:
        profile = _profile(likelihood, best, progress)
        best, error, inflation = _jointly(likelihood, _highest([best, *profile]), progress)
    by_discount = dict(sorted((float(each.discount), each.log_likelihood) for each in [*profile, best]))
    top, here = max(by_discount.values()), float(best.discount)
    # Where the model is wrong the profile can be steeper than the standard error allows, so both have a say.
    reach = critical_value(INTERVAL) * error if np.isfinite(error) else -1.0
    plausible = [
        each
        for each in profile
        if top - each.log_likelihood < RULED_OUT * inflation or abs(each.discount - here) <= reach
    ]
    if reach >= 0 and all(abs(each.discount - here) <= PINNED_WITHIN + 1e-9 for each in plausible):
        reach = critical_value(interval) * error  # the verdict does not depend on the level
        span = max(here - reach, 0.0), min(here + reach, likelihood.highest_discount)
        central, across = _findings(likelihood, best, with_discount=True), []
    else:
        points = _spread_over(plausible or [best])
        if _highest(points).log_likelihood < top - _LEVEL:
            others = _spread_over(
                [each for each in plausible if each.discount != here], _MOST_ALTERNATIVES - 1
            )
            points = sorted([*others, best], key=lambda each: each.discount)
        across = [_findings(likelihood, maximise(likelihood, point)) for point in points]
        span = (points[0].discount, points[-1].discount)
        levels = [each.estimate.log_likelihood for each in across]
        central = across[len(levels) // 2 if np.ptp(levels) < _LEVEL else int(np.argmax(levels))]
    searches: list[Any] = [*profile, *(each.estimate for each in (central, *across))]
    estimate = replace(central.estimate, converged=all(each.converged for each in searches))
    found = replace(
        central.identification, discount="not " * bool(across) + "identified", discount_range=span
    )
    return Findings(
        estimate, found, [estimate if each is central else each.estimate for each in across], by_discount
    )


def _jointly(
    likelihood: SharedLikelihood, start: Expansion, progress: Progress
) -> tuple[Expansion, float, float]:
    """Climb in the discount too, unless it makes no difference.

    Also returns its standard error, and how far that exceeds the model's own, in variance. Where people differ,
    decisions are not independent, and the likelihood ratio overstates the evidence by as much.
    """
    best, scales = start, np.append(likelihood.scales, 1)
    if inverse(best.information, scales)[-1, -1] < OPEN**2:
        best = maximise(likelihood, best, np.arange(0), progress=progress)
    if (variance := inverse(best.information, scales)[-1, -1]) >= OPEN**2:
        return start, np.inf, 1.0
    error = _estimate(likelihood, best, scales > 0).discount_error
    return best, error, max(1.0, error**2 / variance)


def _spread_over(fits: list[Any], most: int = _MOST_ALTERNATIVES) -> list[Any]:
    """Return a few of the ``fits`` across the discount's range, with both ends."""
    return [fits[each] for each in np.linspace(0, len(fits) - 1, min(most, len(fits))).round().astype(int)]


def _profile(likelihood: SharedLikelihood, start: Expansion, progress: Progress) -> list[Expansion]:
    """Maximise at each discount, working outwards from ``start``."""
    discounts = [*DISCOUNTS, likelihood.highest_discount]
    above = [discount for discount in discounts if discount >= start.discount]
    found: list[Expansion] = []
    for side in (above, discounts[: -len(above)][::-1]):
        near = start
        for discount in side:
            progress("Profiling the discount", len(found), len(discounts))
            with suppress(NoSolutionError):
                point = _search(likelihood, discount, CLOSE, near=near)
                # Undiscounted, the likelihood can rise right up to the rewards that have no plan.
                if discount == 1 and not point.converged:
                    point = _search(likelihood, HIGHEST_DISCOUNT, CLOSE, near=near)
                found.append(near := point)
    progress("Profiling the discount", 1, 1)
    return sorted(found, key=lambda point: point.discount)


def _findings(likelihood: SharedLikelihood, point: Expansion, *, with_discount: bool = False) -> Findings:
    """Hold at 0 the terms that make no difference at the maximum ``point``, and say what the log leaves open."""
    terms, found = likelihood.task.terms, identify_terms(likelihood, point)
    if (held := np.isin(terms, found.held)).any():
        again = likelihood.expand(found.pinned(point.coefficients, terms), point.discount)
        point = again._replace(
            converged=point.converged and again.log_likelihood > point.log_likelihood - CLOSE
        )
    estimate = _estimate(likelihood, point, np.append(~held, with_discount))
    coefficients, discount = point[:2]
    errors, known = estimate.standard_errors, ~np.isin(terms, found.unidentified)
    sides = np.isinf(errors) | flat_sides(
        lambda change: likelihood.log_likelihood(coefficients + change, discount),
        likelihood.scales,
        np.where(known & np.isfinite(errors), errors, 0),
    )
    # An unbounded term still has a sign, if the best fit without it is ruled out.
    unbounded = np.flatnonzero(np.isinf(errors) & known)
    for term in unbounded if len(unbounded) <= _MOST_SIGNS else ():
        with suppress(NoSolutionError):
            without = likelihood.expand(coefficients * (np.arange(len(terms)) != term), discount)
            null = maximise(likelihood, without, np.r_[np.flatnonzero(held), term, -1], close=1.0)
            if null.converged and point.log_likelihood - null.log_likelihood > RULED_OUT:
                sides[int(coefficients[term] < 0), term] = False
    return Findings(replace(estimate, open_sides=sides | np.isin(terms, found.silent)), found)


def _estimate(likelihood: SharedLikelihood, point: Expansion, free: BoolArray) -> RewardEstimate:
    """Take the error of each ``free`` parameter as the largest of three: outer-product, Fisher, and clustered.

    The covariance leaves out the directions that the log leaves open, so that draws keep to the estimate in them.
    """
    scales = np.append(likelihood.scales, 1)
    kept = independent(point.information, scales, OPEN**-2, np.flatnonzero(free)[::-1])[0]
    part = np.ix_(kept, kept)
    bread = inverse(point.information[part], scales[kept])
    candidates = [inverse(likelihood.outer_products(point)[part], scales[kept]), bread]
    for clusters in (likelihood.decisions.person, likelihood.decisions.session):
        if (count := np.count_nonzero(np.bincount(clusters))) >= kept.sum() + _FEWEST_CLUSTERS:
            candidates.append(
                bread @ likelihood.outer_products(point, clusters)[part] @ bread * count / (count - 1)
            )
            break
    variances, covariance = np.zeros(len(free)), np.zeros_like(point.information)
    variances[kept] = np.max([np.diag(candidate) for candidate in candidates], axis=0)
    variances[open_terms(point.information, scales, free)] = np.inf
    covariance[part] = max(candidates, key=lambda candidate: np.linalg.slogdet(candidate)[1])
    return RewardEstimate(
        coefficients=point.coefficients,
        discount=float(point.discount),
        covariance=covariance,
        least_variances=variances,
        highest_discount=likelihood.highest_discount,
        log_likelihood=point.log_likelihood,
        converged=point.converged,
    )
