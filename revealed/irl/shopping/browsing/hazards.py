"""What happens after a view, such as leaving or buying: a logistic regression on the session so far."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, hstack
from scipy.special import expit

from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.core.newton import maximise
from revealed.core.ranges import named_slices
from revealed.envs.shopping.browsing_features import LEAVE_TERMS, Features
from revealed.envs.shopping.browsing_history import History
from revealed.irl.inference.marginal.predictor import gram
from revealed.irl.inference.marginal.widths import LEARNING_ROUNDS, NormalPrior, Widths
from revealed.irl.shopping.browsing.layout import NARROW, WIDE

DRAWS, KEPT_DRAWS = 400, 40
"""The first give each standard error to within 4%. A what-if replays the twin under the second, and allows for their
number by Student's t."""
DECREMENT = 0.01
"""Newton's method stops when a step would gain half of this many nats."""
CONSTANT_WIDTH = 10.0
"""Wide enough for a site that nobody ever leaves."""
INTENT = "intent"
_CENTRED = ("leave: from page", "leave: from entry page")
"""What all pages share of these terms belongs to other terms, so each is held to a mean of 0."""


class Hazard(NamedTuple):
    """The coefficients of each term [column]."""

    terms: dict[str, FloatArray]
    deviations: dict[str, FloatArray]
    """Posterior draws less ``terms``, indexed [draw, column]."""
    converged: bool = True
    log_likelihoods: FloatArray = np.empty(0)
    """Of each state, under the first intent."""
    effective_terms: float = 0.0


def fit_hazard(
    states: History,
    happened: BoolArray,
    counts: FloatArray,
    rng: np.random.Generator,
    terms: Collection[str] = LEAVE_TERMS,
    beliefs: FloatArray | None = None,
) -> Hazard:
    """Regress ``happened`` [state] on the ``terms`` of ``states``, each of which counts ``counts`` times.

    The first term is the constant. The priors of the others are learned. With ``beliefs`` [state, intent], it is a
    mixture of regressions, fitted by Fisher scoring: the term ``INTENT`` has what each intent but the first adds.
    """
    matrix, rows = hazard_design(states, terms)
    beliefs, shared = np.ones((len(states), 1)) if beliefs is None else beliefs, matrix.shape[1]
    if others := beliefs.shape[1] - 1:
        rows[INTENT] = slice(shared, shared + others)
    prior, size = hazard_prior(rows), shared + others

    def log_posterior(points: FloatArray, _: IntArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        log_odds = (matrix @ points[0, :shared])[:, None] + np.append(0, points[0, shared:])
        each, pull = expit(log_odds.clip(-30, 30)), points @ prior.precision
        chance, slopes = np.einsum("sz,sz->s", beliefs, each), beliefs * each * (1 - each)
        slope, variance = np.einsum("sz->s", slopes), chance * (1 - chance)
        design = hstack([matrix, csr_array(slopes[:, 1:] / slope[:, None])], "csr") if others else matrix
        value = counts @ np.log(np.where(happened, chance, 1 - chance)) - np.vecdot(pull, points) / 2
        information = gram(design, counts * slope**2 / variance) + prior.precision
        return value, counts * (happened - chance) * slope / variance @ design - pull, information[None]

    point = np.zeros((1, size))
    for done in range(LEARNING_ROUNDS):
        start = point
        point, _, information, converged = maximise(log_posterior, start, tolerance=DECREMENT, max_change=4)
        covariance = np.linalg.inv(information[0])
        if np.array_equal(point, start) or done == LEARNING_ROUNDS - 1:
            break
        prior.widths.learn(point[0], 1 - covariance.diagonal() / prior.widths.values**2)
    deviations = rng.multivariate_normal(np.zeros(size), covariance, DRAWS, "ignore", method="eigh")
    coefficients, draws = (
        {name: each[..., at] for name, at in rows.items()} for each in (point[0], deviations)
    )
    known = 1 - np.vecdot(covariance, prior.precision)
    logs = -np.logaddexp(0, np.where(happened, -1, 1) * (matrix @ point[0, :shared]))
    return Hazard(coefficients, draws, bool(converged[0]), logs * (counts > 0), known.sum())


def hazard_design(
    states: History, terms: Collection[str] = LEAVE_TERMS
) -> tuple[csr_array, dict[str, slice]]:
    """Return the model matrix [state, coefficient], and the coefficients of each term."""
    features = Features(len(states.pages))
    matrix = features(states, terms)[:, np.concatenate([features.columns[name] for name in terms])]
    return matrix, named_slices({name: len(features.columns[name]) for name in terms})


def hazard_prior(rows: Mapping[str, slice]) -> NormalPrior:
    """Return the first prior of the coefficients that ``hazard_design`` names."""
    size = max(each.stop for each in rows.values())
    centring = np.zeros((size, size))
    for name in _CENTRED:
        centring[rows[name], rows[name]] = 1e4
    widths = np.r_[CONSTANT_WIDTH, np.full(size - 1, NARROW)]
    widths[rows.get(INTENT, slice(0))] = WIDE
    learned = [at for name, at in rows.items() if at.start and name != INTENT]
    return NormalPrior(np.zeros(size), Widths(widths, learned), centring)
