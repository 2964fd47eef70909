"""What happens after a view, such as leaving or buying: a logistic regression on the session so far."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.core.newton import maximise
from revealed.core.ranges import named_slices
from revealed.envs.shopping.browsing_features import LEAVE_TERMS, Features
from revealed.envs.shopping.browsing_history import History
from revealed.irl.inference.marginal.predictor import gram
from revealed.irl.inference.marginal.widths import LEARNING_ROUNDS, Widths
from revealed.irl.shopping.browsing.layout import NARROW

KEPT_DRAWS = 40
"""A what-if replays the twin under this many posterior draws, and allows for their number by Student's t."""
DECREMENT = 0.01
"""Newton's method stops when a step would gain half of this many nats."""
CONSTANT_WIDTH = 10.0
"""Wide enough for a site that nobody ever leaves."""
_CENTRED = ("leave: from page", "leave: from entry page")
"""What all pages share of these terms belongs to other terms, so each is held to a mean of 0."""


class Hazard(NamedTuple):
    """The coefficients of each term [column], with their standard ``errors``."""

    terms: dict[str, FloatArray]
    errors: dict[str, FloatArray]
    deviations: dict[str, FloatArray]
    """Posterior draws less ``terms``, indexed [draw, column]."""
    converged: bool


def fit_hazard(
    states: History,
    happened: BoolArray,
    counts: FloatArray,
    rng: np.random.Generator,
    terms: Collection[str] = LEAVE_TERMS,
) -> Hazard:
    """Regress ``happened`` [state] on the ``terms`` of ``states``, each of which counts ``counts`` times.

    The first term is the constant. The priors of the others are learned.
    """
    features = Features(len(states.pages))
    matrix = features(states, terms)[:, np.concatenate([features.columns[name] for name in terms])]
    rows, size = named_slices({name: len(features.columns[name]) for name in terms}), matrix.shape[1]
    widths = Widths(np.r_[CONSTANT_WIDTH, np.full(size - 1, NARROW)], list(rows.values())[1:])
    centring = np.zeros((size, size))
    for name in _CENTRED:
        centring[rows[name], rows[name]] = 1e4

    def log_posterior(points: FloatArray, _: IntArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        log_odds, precision = matrix @ points[0], np.diag(widths.values**-2) + centring
        chance, pull = expit(log_odds), points @ precision
        value = counts @ np.log(np.where(happened, chance, 1 - chance) + 1e-300) - np.vecdot(pull, points) / 2
        information = gram(matrix, counts * chance * (1 - chance)) + precision
        return value, counts * (happened - chance) @ matrix - pull, information[None]

    point = np.zeros((1, size))
    for done in range(LEARNING_ROUNDS):
        start = point
        point, _, information, converged = maximise(log_posterior, start, tolerance=DECREMENT, max_change=4)
        covariance = np.linalg.inv(information[0])
        if np.array_equal(point, start) or done == LEARNING_ROUNDS - 1:
            break
        widths.learn(point[0], 1 - covariance.diagonal() / widths.values**2)
    deviations = rng.multivariate_normal(np.zeros(size), covariance, KEPT_DRAWS, "ignore", method="eigh")
    found = point[0], np.sqrt(covariance.diagonal()), deviations
    coefficients, errors, draws = ({name: each[..., at] for name, at in rows.items()} for each in found)
    return Hazard(coefficients, errors, draws, bool(converged[0]))
