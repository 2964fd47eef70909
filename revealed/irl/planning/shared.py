"""One reward for everybody, by maximum likelihood, with the discount's profile likelihood."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from revealed.agents.planning.planner import HIGHEST_DISCOUNT, NoSolutionError, Planner
from revealed.core.arrays import BoolArray
from revealed.core.progress import Progress, silent
from revealed.irl.planning.estimate import Z90, RewardEstimate
from revealed.irl.planning.identification import (
    RULED_OUT,
    Identifiability,
    flat_sides,
    identify_terms,
    independent,
    open_terms,
)
from revealed.irl.planning.likelihood import Expansion, SharedLikelihood
from revealed.irl.planning.scoring import (
    CLOSE,
    OPEN,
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


@dataclass(frozen=True, eq=False)
class SharedResult:
    estimate: RewardEstimate
    alternatives: list[RewardEstimate]
    """The estimates across the discount's range, if it is not identified."""
    identification: Identifiability
    profile: dict[float, float]
    """The highest log-likelihood at each discount tried."""

    def unbounded(self, terms: Sequence[str]) -> list[str]:
        """Return the identified terms to which the log sets no limit on some side, at any discount shown."""
        errors = np.array([each.standard_errors for each in (self.estimate, *self.alternatives)])
        known = ~np.isin(terms, self.identification.unidentified)
        return list(compress(terms, np.isinf(errors).any(axis=0) & known))


def fit_shared(
    likelihood: SharedLikelihood, discount: float | None, progress: Progress = silent
) -> SharedResult:
    """Maximise ``likelihood`` at ``discount``, or over the discount too.

    Every term is free in the search. Only at its end are those that make no difference moved to 0.
    """
    if discount is not None:
        result = _result(likelihood, _search(likelihood, discount, None, progress))
    else:
        try:
            rough = _search(likelihood, 1.0 if likelihood.linear else _FIRST_DISCOUNT, 1.0, progress)
        except NoSolutionError:
            rough = _search(likelihood, _FIRST_DISCOUNT, 1.0, progress)
        result = _with_discount(likelihood, rough, progress)
    if len(result.identification.silent) == len(likelihood.task.terms) and not any(
        each.coefficients.any() for each in result.alternatives
    ):
        raise ValueError(
            "No choice in the log bears on any reward term: wherever people chose, every action promised the "
            "same features. Add features that differ between actions."
        )
    return result


def _search(
    likelihood: SharedLikelihood,
    discount: float,
    close: float | None,
    progress: Progress = silent,
    near: Expansion | None = None,
) -> Maximum:
    """Maximise at ``discount``, from a neutral reward and from the one that is best ``near`` it.

    The likelihood is not concave, so a small task climbs from each. A large one climbs from the higher.
    """
    starts = []
    if near:
        with suppress(NoSolutionError):
            starts.append(likelihood.expand(near.coefficients, discount))
    try:
        starts.append(_start(likelihood, discount))
    except NoSolutionError:
        if not starts:
            raise
    starts.sort(key=lambda start: -start.log_likelihood)
    climbs = starts if likelihood.work <= QUICK_WORK else starts[:1]
    return _highest([maximise(likelihood, start, close=close, progress=progress) for start in climbs])


def _highest(maxima: list[Maximum]) -> Maximum:
    """Among those that are level, prefer one that converged."""
    return max(maxima, key=lambda maximum: maximum.at.log_likelihood + CLOSE * maximum.converged)


def _start(likelihood: SharedLikelihood, discount: float) -> Expansion:
    """If features have extremes, start from the fit in which they are clipped."""
    task, features = likelihood.task, likelihood.task.move_features
    limits = _EXTREME * likelihood.scales[features.indices]
    if (np.abs(features.data) > limits).any():
        clipped = features.copy()
        clipped.data = features.data.clip(-limits, limits)
        tame = SharedLikelihood(Planner(replace(task, move_features=clipped)), likelihood.decisions)
        tame.scales = likelihood.scales
        with suppress(NoSolutionError):
            return likelihood.expand(_search(tame, discount, CLOSE).at.coefficients, discount)
    return first_point(likelihood, discount)


def _with_discount(likelihood: SharedLikelihood, rough: Maximum, progress: Progress) -> SharedResult:
    quick = likelihood.work <= QUICK_WORK
    profile = _profile(likelihood, rough.at, progress) if quick else []
    best, error, inflation = _jointly(likelihood, [rough, *profile], progress)
    if not quick and not error < _SURE:
        profile = _profile(likelihood, best.at, progress)
        best, error, inflation = _jointly(likelihood, [best, *profile], progress)
    heights = {maximum.at.discount: maximum.at.log_likelihood for maximum in [*profile, best]}
    top, heights = max(heights.values()), dict(sorted(heights.items()))
    here = float(best.at.discount)
    # Where the model is wrong the profile can be steeper than the standard error allows, so both have a say.
    reach = Z90 * error if np.isfinite(error) else -1.0
    plausible = [
        each
        for each in profile
        if top - each.at.log_likelihood < RULED_OUT * inflation or abs(each.at.discount - here) <= reach
    ]
    if all(abs(each.at.discount - here) <= PINNED_WITHIN + 1e-9 for each in plausible) and np.isfinite(error):
        span = (max(here - Z90 * error, 0.0), min(here + Z90 * error, highest_discount(likelihood)))
        central, results = _result(likelihood, best), []
    else:
        points = [each.at for each in spread_over(plausible or [best])]
        if max(each.log_likelihood for each in points) < top - _LEVEL:
            others = spread_over(
                [each.at for each in plausible if each.at.discount != here], _MOST_ALTERNATIVES - 1
            )
            points = sorted([*others, best.at], key=lambda each: each.discount)
        starts = (likelihood.expand(each.coefficients, each.discount) for each in points)
        results = [_result(likelihood, maximise(likelihood, start)) for start in starts]
        span = (results[0].estimate.discount, results[-1].estimate.discount)
        levels = [each.estimate.log_likelihood for each in results]
        central = results[len(levels) // 2 if np.ptp(levels) < _LEVEL else int(np.argmax(levels))]
    estimates = [each.estimate for each in (central, *results)]
    converged = all(each.converged for each in profile) and all(each.converged for each in estimates)
    estimate = replace(central.estimate, converged=converged)
    return SharedResult(
        estimate,
        [estimate if each is central else each.estimate for each in results],
        replace(central.identification, discount="not " * bool(results) + "identified", discount_range=span),
        heights,
    )


def _jointly(
    likelihood: SharedLikelihood, maxima: list[Maximum], progress: Progress
) -> tuple[Maximum, float, float]:
    """Climb in the discount too, from the best of ``maxima``.

    Also returns its standard error, and how far that exceeds the model's own, in variance. Where people differ,
    decisions are not independent, and the likelihood ratio overstates the evidence by as much.
    """
    start, scales = _highest(maxima), np.append(likelihood.scales, 1)
    best = replace(start, at=likelihood.expand(start.at.coefficients, start.at.discount, by_discount=True))
    if inverse(best.at.information, scales)[-1, -1] < OPEN**2:
        best = maximise(likelihood, best.at, progress=progress)
    if (variance := inverse(best.at.information, scales)[-1, -1]) >= OPEN**2:
        return start, np.inf, 1.0
    error = _estimate(likelihood, best, np.zeros(len(scales) - 1, dtype=bool)).discount_error
    return best, error, max(1.0, error**2 / variance)


def spread_over(fits: list[Any], most: int = _MOST_ALTERNATIVES) -> list[Any]:
    """Return a few of the ``fits`` across the discount's range, with both ends."""
    return [fits[each] for each in np.linspace(0, len(fits) - 1, min(most, len(fits))).round().astype(int)]


def _profile(likelihood: SharedLikelihood, start: Expansion, progress: Progress) -> list[Maximum]:
    """Maximise at each discount, working outwards from ``start``."""
    discounts = [*DISCOUNTS, highest_discount(likelihood)]
    above = [discount for discount in discounts if discount >= start.discount]
    found: list[Maximum] = []
    for side in (above, discounts[: -len(above)][::-1]):
        near = start
        for discount in side:
            progress("Profiling the discount", len(found), len(discounts))
            with suppress(NoSolutionError):
                maximum = _search(likelihood, discount, CLOSE, near=near)
                # Undiscounted, the likelihood can rise right up to the rewards that have no plan.
                if discount == 1 and not maximum.converged:
                    maximum = _search(likelihood, HIGHEST_DISCOUNT, CLOSE, near=near)
                found.append(maximum)
                near = maximum.at
    progress("Profiling the discount", len(discounts), len(discounts))
    return sorted(found, key=lambda maximum: maximum.at.discount)


def _result(likelihood: SharedLikelihood, maximum: Maximum) -> SharedResult:
    """Hold at 0 the terms that make no difference, and say what the log leaves open."""
    point, terms, scales = maximum.at, np.array(likelihood.task.terms), likelihood.scales
    found = identify_terms(likelihood, point)
    held = np.isin(terms, found.held)
    if held.any():
        step = np.zeros(len(point.gradient)) + maximum.last_step
        pinned, step[: len(terms)] = found.pinned(
            np.array([point.coefficients, step[: len(terms)]]), list(terms)
        )
        again = likelihood.expand(pinned, point.discount, by_discount=len(step) > len(terms))
        maximum = Maximum(
            again, maximum.converged and again.log_likelihood > point.log_likelihood - CLOSE, step
        )
    estimate = _estimate(likelihood, maximum, held)
    coefficients, discount, errors = estimate.coefficients, estimate.discount, estimate.standard_errors
    known = ~np.isin(terms, found.unidentified)
    sides = np.isinf(errors) | flat_sides(
        lambda change: likelihood.height(coefficients + change, discount),
        scales,
        np.where(known & np.isfinite(errors), errors, 0),
    )
    if (unbounded := np.isinf(errors) & known).sum() <= _MOST_SIGNS:
        for term in np.flatnonzero(unbounded):
            without = held | (np.arange(len(terms)) == term)
            with suppress(NoSolutionError):
                null = maximise(
                    likelihood, likelihood.expand(coefficients * ~without, discount), without, close=1.0
                )
                if null.converged and estimate.log_likelihood - null.at.log_likelihood > RULED_OUT:
                    sides[int(coefficients[term] < 0), term] = False
    return SharedResult(replace(estimate, open_sides=sides | np.isin(terms, found.silent)), [], found, {})


def _estimate(likelihood: SharedLikelihood, maximum: Maximum, held: BoolArray) -> RewardEstimate:
    """Take each standard error as the largest of three: outer-product, Fisher, and clustered by person.

    The covariance leaves out the directions that the log leaves open, so that draws keep to the estimate in them.
    """
    point, decisions, width = maximum.at, likelihood.decisions, len(maximum.at.gradient)
    free, scales = np.append(~held, True)[:width], np.append(likelihood.scales, 1)[:width]
    kept = np.flatnonzero(independent(point.information, scales, OPEN**-2, np.flatnonzero(free)[::-1])[0])
    part = np.ix_(kept, kept)
    bread = inverse(point.information[part], scales[kept])
    candidates = [inverse(likelihood.outer_products(point)[part], scales[kept]), bread]
    for clusters in (decisions.person, decisions.session):
        count = np.count_nonzero(np.bincount(clusters))
        if count >= len(kept) + _FEWEST_CLUSTERS:
            meat = likelihood.outer_products(point, clusters)[part]
            candidates.append(bread @ meat @ bread * count / (count - 1))
            break
    variances, step = np.zeros((2, len(held) + 1))
    variances[kept] = np.max([np.diag(candidate) for candidate in candidates], axis=0)
    variances[:width][open_terms(point.information, scales, free)] = np.inf
    covariance = np.zeros((len(held) + 1,) * 2)
    covariance[part] = max(candidates, key=lambda candidate: np.linalg.slogdet(candidate)[1])
    step[:width] = maximum.last_step
    return RewardEstimate(
        coefficients=point.coefficients + step[:-1],
        discount=float(
            np.clip(point.discount + step[-1], 0, max(highest_discount(likelihood), point.discount))
        ),
        covariance=covariance,
        least_variances=variances,
        highest_discount=highest_discount(likelihood),
        log_likelihood=point.log_likelihood + float(step[:width] @ point.gradient) / 2,
        converged=maximum.converged,
    )
