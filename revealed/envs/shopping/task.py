"""The shopping task's rules (Hayes, Bao, Beling and Horowitz).

The state is the view count of each page type, and the action is the next type. A click on page ``a`` pays
``w[a] * (M - (views[a] + 1))``, so a page pays less with each view, and costs after ``M`` views.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from revealed.core.arrays import FloatArray, IntArray
from revealed.core.checks import check_count
from revealed.core.storable import storable

PAGES = (
    "home",
    "department",
    "item list",
    "product",
    "search",
    "reviews",
    "cart",
    "checkout",
    "deals",
    "account",
)
REWARDS = ("satiation", "browsing")
MAX_PAGES = 100
MAX_STEPS = 100_000
MAX_VIEWS = 100_000


@storable()
@dataclass(frozen=True)
class ShoppingTask:
    """The page types, the paper's M (``max_views``), and the clicks in a session (``steps``).

    Estimators take each session's length from the log, and ignore ``steps``.
    """

    kind = "shopping"

    pages: Sequence[str] = PAGES
    """The names of the page types."""
    max_views: int = 10
    steps: int = 20

    def __post_init__(self) -> None:
        check_count("The number of page types", len(self.pages), 2, MAX_PAGES)
        names = {page.strip().casefold() for page in self.pages if isinstance(page, str)} - {""}
        if isinstance(self.pages, str) or len(names) < len(self.pages):
            raise ValueError(f"pages must be a list of different names, not {self.pages!r}.")
        object.__setattr__(self, "pages", tuple(self.pages))
        check_count("max_views", self.max_views, 1, MAX_VIEWS)
        check_count("steps", self.steps, 1, MAX_STEPS)

    def rewards(self, weights: FloatArray, counts: IntArray) -> FloatArray:
        """Return what a click pays, for weights and earlier view counts that broadcast together."""
        return weights * (self.max_views - 1 - counts)

    def returns(self, weights: FloatArray, counts: IntArray) -> FloatArray:
        """Return a session's total reward, which its final counts [..., page] fix."""
        total: FloatArray = (weights * counts * (self.max_views - (counts + 1) / 2)).sum(axis=-1)
        return total

    def checked_weights(self, weights: ArrayLike | Mapping[str, float]) -> FloatArray:
        """Return weights [..., page] scaled to sum to 1. Pages that a mapping leaves out get 0."""
        if hasattr(weights, "keys"):  # also pandas objects, whose labels must not be ignored
            named = dict(cast("Mapping[str, ArrayLike]", weights))
            if unknown := [page for page in named if page not in self.pages]:
                raise ValueError(f"weights names {unknown[0]!r}, which is not among {list(self.pages)}.")
            weights = np.stack(np.broadcast_arrays(*(named.get(page, 0.0) for page in self.pages)), axis=-1)
        array = np.atleast_1d(np.asarray(weights, dtype=float))
        if array.shape[-1] != len(self.pages):
            raise ValueError(f"weights has {array.shape[-1]} values, but there are {len(self.pages)} pages.")
        if (wrong := ~np.isfinite(array) | (array < 0)).any():
            page = self.pages[np.nonzero(wrong)[-1][0]]
            raise ValueError(f"weights must be finite and not negative, but {page!r} has {array[wrong][0]}.")
        total = array.sum(axis=-1, keepdims=True)
        if not total.all():
            raise ValueError("weights are all zero; at least one page must have a positive weight.")
        scaled: FloatArray = array / total
        return scaled


def page_names(pages: int | Sequence[str]) -> Sequence[str]:
    """Return the names as given, or that many names: the default ten, then ``page 11`` and so on."""
    if not isinstance(pages, int | np.integer):
        return pages
    check_count("pages", pages, 2, MAX_PAGES)
    return (*PAGES, *(f"page {number + 1}" for number in range(len(PAGES), pages)))[:pages]
