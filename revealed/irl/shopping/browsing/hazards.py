"""What happens after a view, such as leaving or buying: a logistic regression on the session so far."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import expit

from revealed.core.arrays import BoolArray, FloatArray
from revealed.envs.shopping.browsing_features import LEAVE_FEATURES, Feature
from revealed.envs.shopping.browsing_history import History
from revealed.irl.inference.marginal.design import Design, Kind
from revealed.irl.inference.marginal.kernels import OPTIONS, add_information
from revealed.irl.inference.marginal.mode import LEARNING_ROUNDS
from revealed.irl.inference.marginal.widths import Widths
from revealed.irl.shopping.browsing.layout import NARROW

MOST_STEPS = 100
DECREMENT = 0.01
"""Newton's method stops when a step would gain half of this many nats."""
CONSTANT_WIDTH = 10.0
"""Wide enough for a site that nobody ever leaves."""
_CENTRED = ("leave: from page", "leave: from entry page")
"""What all pages share of these terms belongs to other terms, so each is held to a mean of 0."""


@dataclass(frozen=True, eq=False)
class Hazard:
    """The coefficients of each feature, indexed [column]."""

    terms: dict[str, FloatArray]
    errors: dict[str, FloatArray]
    deviations: dict[str, FloatArray]
    """Posterior draws less ``terms``, indexed [draw, column]."""
    converged: bool


def fit_hazard(
    states: History,
    happened: BoolArray,
    counts: FloatArray,
    draws: int,
    rng: np.random.Generator,
    features: Mapping[str, Feature] = LEAVE_FEATURES,
) -> Hazard:
    """Regress ``happened`` on the ``features`` of ``states``. Each state counts ``counts`` times."""
    blocks = [sparse.csr_array(np.asarray(feature(states)), dtype=float) for feature in features.values()]
    design = sparse.hstack(blocks, format="csr")
    ends = np.cumsum([block.shape[1] for block in blocks]).tolist()
    columns = {
        name: slice(end - block.shape[1], end)
        for name, block, end in zip(features, blocks, ends, strict=True)
    }
    kinds = [
        Kind(rows, CONSTANT_WIDTH, False) if name == "leave" else Kind(rows, NARROW)
        for name, rows in columns.items()
    ]
    centring = np.zeros((ends[-1], ends[-1]))
    for name in columns.keys() & _CENTRED:
        centring[columns[name], columns[name]] = 1e4

    coefficients, widths = np.zeros(ends[-1]), Widths(kinds, (ends[-1],))
    for done in range(MOST_STEPS):
        chance = expit(design @ coefficients)
        precision = np.diag(widths.values**-2) + centring
        covariance = np.linalg.inv(_information(design, counts * chance * (1 - chance)) + precision)
        gradient = design.T @ (counts * (happened - chance)) - precision @ coefficients
        step = covariance @ gradient
        coefficients += step / max(1, np.abs(design @ step).max(initial=0) / 2)
        if converged := bool(done > 2 and step @ gradient < DECREMENT):
            break
        if 1 < done < LEARNING_ROUNDS:
            widths.learn(coefficients, 1 - covariance.diagonal() / widths.values**2)
    deviations = rng.multivariate_normal(
        0 * coefficients, covariance, draws, check_valid="ignore", method="eigh"
    )
    found = coefficients, np.sqrt(covariance.diagonal()), deviations
    terms, errors, named = ({name: each[..., rows] for name, rows in columns.items()} for each in found)
    return Hazard(terms, errors, named, converged)


def _information(design: sparse.csr_array, variances: FloatArray) -> FloatArray:
    """Return ``Xᵀ diag(variances) X``: the mixed logit's information, for one person whose taste is known."""
    found, bounds = np.zeros((2, design.shape[1], design.shape[1], OPTIONS)), np.array([0, len(variances)])
    repeated, known = np.repeat(variances[:, None], OPTIONS, axis=1), np.full((1, OPTIONS), 1e30)
    add_information(*Design(design, [], 1).rows(0), repeated, bounds, np.ones(1), known, found)
    return np.asarray(found[0, ..., 0] + np.tril(found[0, ..., 0], -1).T)
