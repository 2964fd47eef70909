"""A change to a site: a page or a link becomes more or less attractive, or a step is bypassed (docs/goals.md)."""

from typing import Any, Final, Literal, NamedTuple

from revealed.envs.shopping.browsing import BrowsingReward
from revealed.experiments.goals.traffic import moves

BYPASS: Final = "bypass"
Factor = float | Literal["bypass"]
LEAST_CLICKS = 10
"""With fewer in the log, nothing is forecast of a link, or of where people go on to from a page."""
_SURELY = 1e9
"""The factor on the odds of going on from a bypassed page, against leaving."""


class Change(NamedTuple):
    """``page``, or the link to it from ``source``, becomes ``factor`` times as attractive; or the page is bypassed."""

    page: str
    factor: Factor
    source: str | None = None

    def __str__(self) -> str:
        what = f"“{self.page}”" if self.source is None else f"the link from “{self.source}” to “{self.page}”"
        return f"{what} were " + ("bypassed" if self.bypassed else f"{self.factor:g} times as attractive")

    @property
    def bypassed(self) -> frozenset[str]:
        """The page whose views no longer count, if any."""
        return frozenset([self.page] if self.factor == BYPASS else [])

    def applied(self, site: BrowsingReward) -> BrowsingReward:
        """Return the changed site. A bypassed page stays a step in the history, at which nobody leaves."""
        if self.factor != BYPASS:
            return site.scaled(self.page, self.factor, source=self.source)
        for page in site.pages:
            site = site.scaled(page, _SURELY, source=self.page)
        return site


def why_not_bypassed(page: str, sessions: Any, goal_pages: Any, scale: float = 1.0) -> str:
    """Say what forbids bypassing ``page``, if anything does.

    ``sessions`` are the log's, or simulated ones that each stand for ``scale`` of those. ``goal_pages`` are the
    positions of the pages at which the goal is met.
    """
    at = sessions.pages.index(page)
    if at in goal_pages:
        return f"The goal is met on {page!r}, so that page cannot be bypassed. Choose an earlier step."
    onward = moves(sessions)[at, :-1]
    if scale * (onward.sum() - onward[at]) < LEAST_CLICKS:
        return (
            f"Hardly anybody goes on from {page!r} to another page (under {LEAST_CLICKS} clicks), so the log does not "
            "show where a bypass would lead. To remove the page, give it the factor 0."
        )
    return ""
