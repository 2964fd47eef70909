"""What the choices can and cannot tell (docs/planning.md, "What the data cannot tell").

A change of the coefficients that moves no choice's chance lies in the null space of the Fisher information.
Only the likelihood is consulted, so a prior cannot make anything look identified.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from revealed.core.arrays import BoolArray, FloatArray
from revealed.irl.planning.likelihood import Expansion, Likelihood

_NULL = 1e-11
"""Information below this, for each decision and in units of the feature's size, is rounding error."""
_INVOLVED = 1e-4


@dataclass(frozen=True, kw_only=True)
class Identification:
    """Which terms, and whether the discount, the log pins down."""

    silent: list[str] = field(default_factory=list)
    """Terms on which no choice bears. They are held at 0."""
    references: list[str] = field(default_factory=list)
    """Terms held at 0 because only the differences between their column's values matter."""
    confounded: list[list[str]] = field(default_factory=list)
    """Sets of terms of which only a combination matters. The first of each is held at 0."""
    unbounded: list[str] = field(default_factory=list)
    """Terms whose likelihood rises for ever, as when a move is always taken or never."""
    null_space: FloatArray = field(default_factory=lambda: np.empty((0, 0)))
    """Changes of the coefficients that move no choice in the log, indexed [direction, term]."""
    noiseless: bool = False
    """Whether choices have too little noise to give the rewards a scale."""
    discount: str = "given"
    """``given``, ``identified`` or ``not identified``."""
    discount_range: tuple[float, float] | None = None
    """Its 90% interval if identified; if not, the range that the log does not rule out at the 1% level."""

    @property
    def held(self) -> list[str]:
        """The terms that are held at 0."""
        return [*self.silent, *self.references, *(terms[0] for terms in self.confounded)]

    def pinned(self, coefficients: FloatArray, terms: Sequence[str]) -> FloatArray:
        """Return the equivalent ``coefficients`` [..., term] whose held terms are 0."""
        held = np.isin(terms, self.held)
        return np.where(held, 0.0, coefficients - coefficients[..., held] @ self.null_space)

    @property
    def unidentified(self) -> list[str]:
        """The terms whose own coefficient means nothing."""
        return list(dict.fromkeys([*self.silent, *(term for terms in self.confounded for term in terms)]))


def feature_sizes(likelihood: Likelihood) -> FloatArray:
    """Return the largest size of each feature, or 1 for one that is always 0."""
    features, sizes = likelihood.task.features, np.zeros(len(likelihood.task.terms))
    np.maximum.at(sizes, features.indices, np.abs(features.data))
    return np.where(sizes > 0, sizes, 1.0)


def independent(likelihood: Likelihood, information: FloatArray) -> tuple[BoolArray, FloatArray]:
    """Return the terms that add information to those after them, and the null space [other term, term].

    This is Gaussian elimination that skips zero pivots. Each row of the null space has a 1 for its own term.
    """
    sizes = feature_sizes(likelihood)
    terms = len(sizes)
    left = information[:terms, :terms] / np.outer(sizes, sizes) / len(likelihood.decisions)
    floor = _NULL * np.maximum(np.diag(left), 1)
    free, directions = np.zeros(terms, dtype=bool), np.eye(terms)
    for term in reversed(range(terms)):
        if left[term, term] > floor[term]:
            free[term], share = True, left[:term, term] / left[term, term]
            directions[:term] -= np.outer(share, directions[term])
            left[:term, :term] -= np.outer(share, left[term, :term])
    null = np.where(np.abs(directions[~free]) > _INVOLVED, directions[~free], 0)
    return free, null / sizes * sizes[~free, None]


def identify_terms(likelihood: Likelihood, point: Expansion) -> Identification:
    """Name what the null space at ``point`` means."""
    task = likelihood.task
    free, null_space = independent(likelihood, point.information)
    if not free.all():  # perhaps only because some choices are unlikely at this point
        point = likelihood.expand(point.coefficients, point.discount, in_full=True)
        free, null_space = independent(likelihood, point.information)
    found = Identification(null_space=null_space)
    columns = [set(values.values()) for values in task.categories.values()]
    for term, direction in zip(np.flatnonzero(~free), null_space, strict=True):
        involved = np.flatnonzero(direction)
        names = [task.terms[other] for other in involved]
        if len(names) == 1:
            found.silent.append(task.terms[term])
        elif np.allclose(direction[involved], 1, atol=1e-3) and any(
            column >= set(names) for column in columns
        ):
            found.references.append(task.terms[term])
        else:
            found.confounded.append(names)
    return found
