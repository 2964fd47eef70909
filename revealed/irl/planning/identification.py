"""What the choices can and cannot tell (docs/planning.md, "What the data cannot tell").

A change of the coefficients that moves no choice's chance lies in the null space of the Fisher information. Values
are not linear in the reward, so that null space turns as the reward changes: a term may be held at 0 only if no
choice within reach could show it. Only the likelihood is consulted, so a prior cannot make anything look identified.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.core.storable import storable
from revealed.irl.planning.likelihood import Expansion, SharedLikelihood
from revealed.irl.planning.scoring import OPEN, inverse

RULED_OUT = 3.317
"""The fall in log-likelihood that a likelihood-ratio test rejects at the 1% level."""
BY_PRIOR = "settled by the prior"
_NULL = 1e-11
"""Information below this, for each choice and in units of the feature's size, is rounding error."""
_INVOLVED = 1e-4


@storable()
@dataclass(frozen=True, kw_only=True)
class Identifiability:
    """Which terms, and whether the discount, the log pins down."""

    silent: list[str] = field(default_factory=list)
    """Terms on which no choice bears. They are held at 0."""
    references: list[str] = field(default_factory=list)
    """Terms held at 0 because only the differences between their column's values matter."""
    confounded: list[list[str]] = field(default_factory=list)
    """Sets of terms of which only a combination matters. The first of each is held at 0."""
    entangled: list[str] = field(default_factory=list)
    """Terms that act only together, through states where nobody chose. None is held: that would limit the others."""
    unbounded: list[str] = field(default_factory=list)
    """Terms that the log does not limit on at least one side, as when a move is always taken or never."""
    null_space: FloatArray = field(default_factory=lambda: np.empty((0, 0)))
    """Changes of the coefficients that move no choice in the log, indexed [direction, term]. Those of the held
    terms come first, in their order."""
    noiseless: bool = False
    """Whether choices have too little noise to give the rewards a scale."""
    discount: str = "given"
    """``given``, ``identified``, ``not identified``, or under a sparse prior ``BY_PRIOR``."""
    discount_range: tuple[float, float] | None = None
    """Its interval if identified; if not, the range that the log does not rule out at the 1% level."""

    @property
    def held(self) -> list[str]:
        """The terms that are held at 0."""
        return [*self.silent, *self.references, *(terms[0] for terms in self.confounded)]

    def pinned(self, coefficients: FloatArray, terms: Sequence[str]) -> FloatArray:
        """Return the equivalent ``coefficients`` [..., term] whose held terms are 0."""
        held = np.isin(terms, self.held)
        return np.where(held, 0.0, coefficients - coefficients[..., held] @ self.null_space[: held.sum()])

    @property
    def unidentified(self) -> list[str]:
        """The terms whose own coefficient means nothing."""
        confounded = (term for terms in self.confounded for term in terms)
        return list(dict.fromkeys([*self.silent, *confounded, *self.entangled]))


def open_terms(information: FloatArray, scales: FloatArray, free: BoolArray) -> BoolArray:
    """Return which of the ``free`` parameters have a standard error that stands for infinity."""
    variances = np.zeros(len(free))
    variances[free] = np.diag(inverse(information[np.ix_(free, free)], scales[free]))
    return np.asarray(variances * scales**2 > OPEN**2)


def flat_sides(
    log_likelihood: Callable[[FloatArray], float], scales: FloatArray, errors: FloatArray
) -> BoolArray:
    """Return whether each term [side, term] can fall, or rise, without limit and not be ruled out.

    ``log_likelihood`` takes a change of the coefficients. Such a term rests on a few decisions at
    most, so one with a standard error below a third of a nat is not tried.
    """
    sides, here = np.zeros((2, len(scales)), dtype=bool), log_likelihood(0 * scales)
    for term in np.flatnonzero(errors * scales > 1 / 3):
        change = OPEN / scales * (np.arange(len(scales)) == term)
        sides[:, term] = [here - log_likelihood(sign * change) < RULED_OUT for sign in (-1, 1)]
    return sides


def independent(
    information: FloatArray, scales: FloatArray, floor: FloatArray | float, order: IntArray
) -> tuple[BoolArray, FloatArray]:
    """Return the terms that add more information than ``floor`` to those before them in ``order``.

    Also returns the null space [other term, term], each row of which has a 1 for its own term. This is Gaussian
    elimination that skips zero pivots.
    """
    order, floor = order[::-1], np.broadcast_to(floor, len(scales))
    left = (information / np.outer(scales, scales))[np.ix_(order, order)]
    free, directions = np.zeros(len(scales), dtype=bool), np.eye(len(scales))[order]
    for place, term in reversed(list(enumerate(order))):
        if left[place, place] > floor[term]:
            free[term], share = True, left[:place, place] / left[place, place]
            directions[:place] -= np.outer(share, directions[place])
            left[:place, :place] -= np.outer(share, left[place, :place])
    others = np.sort(order[~free[order]])
    null = directions[np.argsort(order)][~free[np.sort(order)]]
    return free, np.where(np.abs(null) > _INVOLVED, null, 0) / scales * scales[others, None]


def identify_terms(likelihood: SharedLikelihood, point: Expansion) -> Identifiability:
    """Say what the log leaves open at ``point``, apart from unbounded terms."""
    task, scales, terms = likelihood.task, likelihood.scales, np.array(likelihood.task.terms)
    if not open_terms(point.information[:-1, :-1], scales, scales > 0).any():
        return Identifiability(null_space=np.empty((0, len(terms))))
    # A huge coefficient makes choices certain, and only a change in proportion to it would show.
    scales = scales / np.maximum(1, 10 * np.abs(point.coefficients) * scales / OPEN)
    # The first term that people met is the one to hold: nothing could be measured against one that they did not.
    met = np.bincount(task.features[likelihood.made > 0].indices, minlength=len(terms)) > 0
    order = np.argsort(~met, kind="stable")[::-1]
    information = likelihood.full_information(point, everywhere=True)
    floor = _NULL * np.maximum(np.diag(information) / scales**2, task.choices)
    free, exact = independent(information, scales, floor, order)
    information = likelihood.full_information(point, everywhere=False)
    entangled = open_terms(information, scales, free)
    local = independent(information, scales, OPEN**-2, order[free[order]])[1]
    null_space = np.vstack([exact, local])
    found = Identifiability(null_space=null_space, entangled=terms[entangled].tolist())
    columns = [set(values.values()) for values in task.categories.values()]
    for term, direction in zip(terms[~free].tolist(), null_space, strict=False):
        names = list(dict.fromkeys([term, *terms[direction != 0].tolist()]))
        if len(names) == 1:
            found.silent.append(term)
        elif np.allclose(direction[direction != 0], 1, atol=1e-3) and any(
            column >= set(names) for column in columns
        ):
            found.references.append(term)
        else:
            found.confounded.append(names)
    return found
