"""A partially non-centred parametrisation of people (docs/inference.md, "Transport").

The sampler moves each person's *residuals* z, which are about standard normal whatever the hyperparameters. At the
*anchor* the normal approximation to a person's posterior has mean m and covariance C = (UᵀU)⁻¹, and their position is
m + y with y = U⁻¹ z. There the prior has the precision matrix Λ, and ``lead`` is m less its mean.

Away from the anchor the position follows the conjugate update, along the responses R = Λ C: in ``shear.py`` for the
correlations, and then in ``sweep.py`` for the means and the spreads. With no data R is the identity and the map is
non-centred; with much, R is 0 and it is centred. It is right to first order, and always a bijection.

A *lane* is one person in one chain. Arrays end in [lane], so that the loops vectorise.
"""

from typing import Any, NamedTuple, Self, cast

import numpy as np
from scipy import sparse

from revealed.agents.population_model import PopulationModel
from revealed.core.arrays import FloatArray, IntArray, Singles
from revealed.irl.inference.draws import PopulationDraw
from revealed.irl.inference.quadratic import Quadratic
from revealed.irl.inference.target import Target

_NUDGE = 1e-5


class Transport(NamedTuple):
    """The map between residuals and positions. ``around`` gives it a lane for each component × person."""

    anchor: FloatArray
    classes: FloatArray
    """At the anchor, indexed [class, row]: those of ``PopulationModel.classes``, then G, every δ and every log t."""
    jacobian: tuple[FloatArray, IntArray, IntArray]
    """Of those in the hyperparameters: the entries of a sparse matrix, their (class, row) and their hyperparameter."""
    pairs: IntArray
    """As in ``PopulationModel``."""
    slots: IntArray
    """Each lane's chain × the classes + its class."""
    mean: FloatArray
    lead: FloatArray
    pull: FloatArray
    """Λ lead."""
    root: Singles
    """U, indexed [personal parameter, personal parameter, lane]."""
    log_determinant: FloatArray
    """Of U."""
    response: Singles
    """R, indexed [parameter, parameter, lane]."""
    covariance: Singles
    """C, up to the last row that is correlated."""
    skew: Singles
    """V[k] = (R[k] lead[k] − C[k] pull[k]) / 2, likewise. It is 0 without correlations."""

    @classmethod
    def around(cls, target: Target, quadratic: Quadratic, given: PopulationDraw) -> Self:
        """Return the map anchored at the ``given`` population, where it is exact if the likelihood is ``quadratic``."""
        population, size, anchor = target.population, target.population.personal, given.vector
        classes, jacobian = _linearised(population, anchor)
        members, normal = target.members(), quadratic.posterior(target, given)
        mean, root = population.moments(anchor)
        lead = normal.mean - population.with_shared(mean, anchor)[members]

        precision, covariance = (root.mT @ root)[members], np.linalg.inv(normal.root @ normal.root.mT)
        response = np.tile(np.eye(lead.shape[2], dtype=np.float32), (*members.shape, 1, 1))
        response[..., :size, :size] = precision @ covariance
        response[..., size:, :size] = -quadratic.information[:, size:, :size] @ covariance
        pull, rows = np.vecdot(precision, lead[..., None, :size]), slice(population.pairs.max(initial=-1) + 1)
        skew = (response[..., :size, :size] * lead[..., :size, None] - covariance * pull[..., None]) / 2
        diagonal = np.einsum("...kk->...k", response)
        diagonal.clip(0, 1, out=diagonal)  # correlations can take it past these, where the sweep has no root
        by_person: Any = (
            members,
            normal.mean,
            lead,
            pull,
            normal.root.mT.astype(np.float32),
            normal.log_determinant,
            response,
            *(each[..., rows, :].astype(np.float32) for each in (covariance, skew)),
        )
        return cls(
            anchor,
            classes,
            (jacobian.data, *(each.astype(np.int64) for each in jacobian.coords)),
            np.ascontiguousarray(population.pairs),
            *(np.moveaxis(np.concatenate(each), 0, -1).copy() for each in by_person),
        )

    def take(self, rows: IntArray) -> Self:
        """Return the lanes ``rows`` [chain, person], each chain to be under its own hyperparameters."""
        slots, *by_lane = (np.take(each, rows.ravel(), axis=-1) for each in cast(Any, self)[4:])
        slots += len(self.classes) * np.arange(len(rows)).repeat(rows.shape[1])
        return type(self)(*self[:4], slots, *by_lane)

    def centred(self) -> Self:
        """Return the map under which people stay where they are, whatever the hyperparameters."""
        return self._replace(response=0 * self.response, covariance=0 * self.covariance, skew=0 * self.skew)


def _linearised(population: PopulationModel, anchor: FloatArray) -> tuple[FloatArray, Any]:
    """Return ``Transport.classes`` and their sparse Jacobian."""
    location, log_scale, regressions = population.classes(anchor)
    (count, size), every = location.shape, len(population.parameters)
    own = np.hstack([location, log_scale, regressions])
    # A weight's location sets both the mean and the scale of its normal.
    here, nudged = (np.array(population.standardise(location + step, log_scale)) for step in (0, _NUDGE))
    by_mean, by_scale = (nudged - here) / _NUDGE
    (k, j), cell = population.pairs, np.arange(count)[:, None]
    rows, width = own.shape[1], own.shape[1] + len(k) + 2 * every
    # G = S (I − B)⁻¹ ΔB S⁻¹ for the scales S, so an entry of B reaches those below it in its column.
    (below, entry), scale = np.nonzero((j[:, None] == j) & (k[:, None] >= k)), np.exp(log_scale)
    reach = np.linalg.inv(population.whitening(regressions))[:, k[below], k[entry]]
    source, shift = cell * rows + np.arange(size), cell * width + rows + len(k) + np.arange(size)
    entries = [
        (np.ones(own.shape), cell * width + np.arange(rows), cell * rows + np.arange(rows)),
        (
            reach * (scale[:, k] / scale[:, j])[:, below],
            cell * width + rows + below,
            cell * rows + 2 * size + entry,
        ),
        (by_mean, shift, source),
        (-2 * by_scale, shift + every, source),
        (np.full(source.shape, -2.0), shift + every, source + size),
    ]
    values, *places = (np.concatenate(each, axis=None) for each in zip(*entries, strict=True))
    jacobian = sparse.csr_array((values, places), (count * width, own.size))
    jacobian = jacobian[:, : population.matrix.shape[0]] @ population.matrix
    shared = sparse.eye_array(every, len(anchor), k=len(anchor) - every, format="csr")[size:]
    jacobian += sparse.kron(
        np.ones((count, 1)), sparse.eye_array(width, every - size, k=2 * every - width - size) @ shared
    )
    return np.pad(own, [(0, 0), (0, width - rows)]), jacobian.tocoo()
