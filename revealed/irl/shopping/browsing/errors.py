"""Standard errors of the site's terms.

The preconditioner's covariance treats pages apart and takes the spread as known. That is too hopeful where a
history term and a taste explain the same clicks. So the true curvature is measured, by differences of the
gradient, in the Krylov space that grows from the shared coefficients and the spread, and replaces it there.
"""

import numpy as np

from revealed.irl.progress import Progress
from revealed.irl.shopping.browsing.curvature import Parameters
from revealed.irl.shopping.browsing.site import SiteProblem
from revealed.irl.shopping.browsing.terms import settled

DEPTH = 4
DRAWS = 400
"""Draws from the corrected normal. They give each standard error to within 4%."""
_STEP = 0.1  # in standard errors
_LEAST_CURVATURE = 0.02


def standard_errors(problem: SiteProblem, rng: np.random.Generator, progress: Progress) -> Parameters:
    """Return the standard errors of the settled ``totals()``, shared coefficients and log spreads."""
    curvature, point = problem.curvature, problem.point
    features, pages = len(point.shared), len(point.log_spread)
    seeds = [
        Parameters(np.zeros_like(point.table), unit[:-1], np.full(pages, unit[-1]))
        for unit in np.eye(features + 1)
    ]
    block = np.column_stack([curvature.pull_back(seed) for seed in seeds])
    basis, products = np.empty((2, curvature.size, 0))
    slope = problem.loss(np.zeros(curvature.size))[1]
    for done in range(DEPTH):
        progress("Finding standard errors", done, DEPTH)
        block = block / np.linalg.norm(block, axis=0)
        fresh, sizes, _ = np.linalg.svd(block - basis @ (basis.T @ block), full_matrices=False)
        fresh = fresh[:, sizes > 0.05]
        if not fresh.size:
            break
        block = np.column_stack([(problem.loss(_STEP * column)[1] - slope) / _STEP for column in fresh.T])
        basis, products = np.hstack([basis, fresh]), np.hstack([products, block])
    progress("Finding standard errors", DEPTH, DEPTH)

    values, vectors = np.linalg.eigh((basis.T @ products + products.T @ basis) / 2)
    directions, stretch = basis @ vectors, np.maximum(values, _LEAST_CURVATURE) ** -0.5 - 1
    table, shared, spread = np.zeros_like(point.table), np.zeros(features), np.zeros(pages)
    for _ in range(DRAWS):
        normals = rng.standard_normal(curvature.size)
        step = settled(
            problem.layout, curvature.step(normals + directions @ (stretch * (normals @ directions)))
        )
        table += step.totals() ** 2
        shared += step.shared**2
        spread += step.log_spread**2
    return Parameters(np.sqrt(table / DRAWS), np.sqrt(shared / DRAWS), np.sqrt(spread / DRAWS))
