"""What the data can and cannot tell, from the Fisher information (docs/belief.md, "What the data cannot tell")."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.linalg import eigh

from revealed.core.arrays import FloatArray, IntArray
from revealed.core.storable import storable

NARROWED = 0.5
"""A parameter is identified if the data leave at most this share of the spread that it has with no data."""

CONFOUNDED = 0.7
_FLAT, _INVOLVED = 1e-13, 1e-6
_MOST_LISTED = 20


@storable()
@dataclass(frozen=True, eq=False, repr=False)
class Information:
    """The Fisher information of a log about a model's parameters, analysed."""

    parameters: pd.DataFrame
    """By name: ``error``, the standard error, NaN in a flat direction; and whether it is ``identified``."""
    eigenvalues: FloatArray
    """One for each free direction, rising. At 1, the data tell as much as is known with no data."""
    flat: pd.DataFrame
    """The directions along which the likelihood does not change, indexed [parameter, direction]."""
    confounded: pd.DataFrame
    """The pairs whose estimates are most correlated: ``parameter, other, correlation``."""

    @classmethod
    def of(
        cls, matrix: FloatArray, names: Sequence[str], vague: FloatArray, rows: IntArray | None = None
    ) -> Self:
        """Analyse ``matrix``, which is overwritten. ``vague`` is each parameter's spread with no data.

        Parameters with the same number in ``rows`` sum to 1, and ``matrix`` is zero along that sum.
        """
        matrix *= vague
        matrix *= vague[:, None]
        top, free = np.trace(matrix) + 1, len(names)
        if rows is not None:  # lift the sums above every other direction, so that they can be dropped
            for row in np.unique(rows):
                members = np.flatnonzero(rows == row)
                matrix[np.ix_(members, members)] += 2 * top / len(members)
                free -= 1
        values, vectors = eigh(matrix.T, overwrite_a=True, check_finite=False, driver="evd")
        values, vectors = values[:free], vectors[:, :free]
        values[values < _FLAT * top] = 0
        flat = vectors[:, values == 0] * vague[:, None]
        involved = (vectors[:, values == 0] ** 2).sum(axis=1) > _INVOLVED
        before = np.einsum("pk,pk->p", vectors, vectors)
        vectors /= np.sqrt(1 + values)
        after = np.einsum("pk,pk->p", vectors, vectors)
        table = {
            "error": np.where(involved, np.nan, vague * np.sqrt(after)),
            "identified": ~involved & (after <= NARROWED**2 * before),
        }
        vectors /= np.sqrt(np.maximum(after, 1e-300))[:, None]
        return cls(
            pd.DataFrame(table, index=pd.Index(names, name="parameter")),
            values,
            pd.DataFrame(flat / np.linalg.norm(flat, axis=0), index=pd.Index(names, name="parameter")),
            _confounded(vectors @ vectors.T, names, rows),
        )

    def __repr__(self) -> str:
        return f"<Information: rank {self.rank:,} of {self.free:,}, with {self.weak:,} more directions weak>"

    @property
    def free(self) -> int:
        return len(self.eigenvalues)

    @property
    def rank(self) -> int:
        return int(np.count_nonzero(self.eigenvalues))

    @property
    def weak(self) -> int:
        """The directions that are not flat, but about which the data tell less than is known without them."""
        return int(((self.eigenvalues > 0) & (self.eigenvalues < 1)).sum())

    @property
    def directions(self) -> list[dict[str, float]]:
        """The largest weights of the first flat directions."""
        columns = (self.flat[number].round(2) for number in self.flat.columns[:_MOST_LISTED])
        return [column[column[column != 0].abs().nlargest(5).index].to_dict() for column in columns]

    def summary(self) -> dict[str, Any]:
        return {
            "free_parameters": self.free,
            "rank": self.rank,
            "weak_directions": self.weak,
            "unidentified_directions": self.directions,
            "confounded": self.confounded,
        }


def _confounded(correlation: FloatArray, names: Sequence[str], rows: IntArray | None) -> pd.DataFrame:
    """Pairs within a row are left out: summing to 1 ties them whatever the data."""
    one, other = np.nonzero((correlation >= CONFOUNDED) | (correlation <= -CONFOUNDED))
    apart = (one < other) & (True if rows is None else rows[one] != rows[other])
    labels = np.array(names)
    pairs = {"parameter": labels[one], "other": labels[other], "correlation": correlation[one, other]}
    table = pd.DataFrame(pairs)[apart].sort_values("correlation", key=np.abs, ascending=False, kind="stable")
    return table.head(_MOST_LISTED).reset_index(drop=True)
