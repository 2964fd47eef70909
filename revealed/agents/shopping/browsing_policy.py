"""The browsing shopper's policy, compiled: the chance of each click and of leaving (docs/browsing.md, "The reward").

It restates ``BrowsingReward.rewards`` and ``leave_rewards``, which are the definition, and a test holds the two
equal. It visits only the terms that apply to a state, so a what-if can afford millions of clicks.
"""

import math
from typing import NamedTuple

import numpy as np

from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.core.compiled import kernel
from revealed.core.elementary import exp
from revealed.envs.shopping.browsing import BrowsingReward
from revealed.envs.shopping.browsing_features import (
    LINK_FEATURES,
    MILESTONES,
    PAGE_FEATURES,
    evaluate,
)
from revealed.envs.shopping.browsing_history import NOWHERE, History

_LINK, _CAME_FROM, _HAS_SEEN, _RECENTLY_SEEN, _LATE_LINK, _LINK_AGAIN = range(len(LINK_FEATURES))
_REPEAT, _RUN, _HABIT, _LATE, _BACK, _SEEN, _LOG_COUNT, _SHARE, _RECENT = range(len(PAGE_FEATURES))
_LEAVING_LINKS = ("from page", "came from", "has seen", "recently seen", "late", "again")
"""The terms of leaving that have the features of ``LINK_FEATURES``, in their order."""


class _Terms(NamedTuple):
    """A site's terms as plain arrays."""

    page: FloatArray
    entry: FloatArray
    history: FloatArray
    """Indexed [page feature, page]."""
    links: FloatArray
    """Indexed [link feature, source, action]. The last action is to leave."""
    path_rows: IntArray
    paths: FloatArray
    leave_by_clicks: FloatArray
    """The terms of leaving that depend only on the clicks made, indexed [clicks], apart from the logarithm."""
    leave_log_clicks: float
    leave_repeat: float
    leave_from_entry: FloatArray
    leave_run: FloatArray


class BrowsingPolicy:
    """What shoppers do on ``site``. A ``preference`` is a log weight, indexed [shopper, page]."""

    def __init__(self, site: BrowsingReward) -> None:
        self.site, self._terms = site, _terms(site)
        self._appeal = np.exp(site.appeal) if np.any(site.appeal) else None

    def rewards(self, history: History) -> FloatArray:
        """Return what each click pays on the unscaled site, apart from preferences; indexed [shopper, page]."""
        return self._logits(np.zeros(history.counts.shape), history)[:, :-1]

    def chances(self, preference: FloatArray, history: History) -> FloatArray:
        """Return the chance of each click, then of leaving, indexed [shopper, action].

        Nobody leaves before the first click. A session's limit on clicks is the caller's to apply.
        """
        chances = self._logits(preference, history)
        _nested_logit(chances, (history.steps > 0) & bool(self.site.leave))
        if self._appeal is not None:
            chances[:, :-1] *= self._appeal[history.current]
            chances /= np.einsum("na->n", chances)[:, None]
        return chances

    def _logits(self, preference: FloatArray, history: History) -> FloatArray:
        logits = np.zeros((len(history), len(history.pages) + 1))
        logits[:, :-1] = preference
        for name, feature in self.site.features.items():
            logits[:, :-1] += evaluate(name, feature, history) * self.site.history.get(name, 0.0)
        _add_terms(self._terms, logits, *map(np.ascontiguousarray, history.arrays()))
        return logits


def _terms(site: BrowsingReward) -> _Terms:
    pages = len(site.pages)

    def leave(name: str, size: int = pages) -> FloatArray:
        return site.leave.get(f"leave: {name}", np.zeros(size))

    links = np.zeros((len(LINK_FEATURES), pages, pages + 1))
    for table, name, leaving in zip(links, LINK_FEATURES, _LEAVING_LINKS, strict=True):
        table[:, :-1], table[:, -1] = site.links.get(name, 0.0), leave(leaving)
    passed = np.arange(MILESTONES[-1] + 1)[:, None] >= MILESTONES
    return _Terms(
        np.asarray(site.page),
        np.asarray(site.entry),
        np.array([site.history.get(name, np.zeros(pages)) for name in PAGE_FEATURES]),
        links,
        *site.path_table,
        site.leave.get("leave", 0.0) + passed @ leave("after clicks", len(MILESTONES)),
        leave("log clicks", 1).item(),
        leave("repeat", 1).item(),
        leave("from entry page"),
        leave("run"),
    )


@kernel
def _add_terms(
    terms: _Terms,
    logits: FloatArray,
    counts: IntArray,
    recency: FloatArray,
    current: IntArray,
    previous: IntArray,
    before: IntArray,
    run: IntArray,
    repeats: IntArray,
    steps: IntArray,
) -> None:
    """Add the site's terms to ``logits`` [shopper, action]."""
    pages, history, links = counts.shape[1], terms.history, terms.links
    page, entry, paths, path_rows = terms.page, terms.entry, terms.paths, terms.path_rows
    by_clicks, from_entry, by_run = terms.leave_by_clicks, terms.leave_from_entry, terms.leave_run
    for i in range(len(logits)):
        here, clicks = current[i], steps[i]
        if clicks == 0:
            for a in range(pages):
                logits[i, a] += page[a] + entry[a]
            continue
        log_clicks, log_run, again = math.log(clicks), math.log(run[i]), counts[i, here] > 1
        path = path_rows[previous[i], here]
        for a in range(pages):
            logits[i, a] += page[a] + paths[path, a]
        for a in range(pages + 1):
            logits[i, a] += (
                links[_LINK, here, a]
                + log_clicks * links[_LATE_LINK, here, a]
                + again * links[_LINK_AGAIN, here, a]
            )
        back = before[i]
        if back != NOWHERE:
            logits[i, back] += history[_BACK, back]
            for a in range(pages + 1):
                logits[i, a] += links[_CAME_FROM, back, a]
        for seen in range(pages):
            views, recent = counts[i, seen], recency[i, seen]
            if views > 0:
                for a in range(pages + 1):
                    logits[i, a] += links[_HAS_SEEN, seen, a] + recent * links[_RECENTLY_SEEN, seen, a]
                logits[i, seen] += (
                    history[_SEEN, seen]
                    + history[_LOG_COUNT, seen] * math.log(views)
                    + history[_SHARE, seen] * views / clicks
                    + history[_RECENT, seen] * recent
                )
        logits[i, here] += (
            history[_REPEAT, here]
            + history[_RUN, here] * log_run
            + history[_HABIT, here] * math.log((1 + repeats[i]) / (clicks - repeats[i]))
            + history[_LATE, here] * log_clicks
        )
        logits[i, pages] += (
            by_clicks[min(clicks, len(by_clicks) - 1)]
            + terms.leave_log_clicks * log_clicks
            + terms.leave_repeat * (run[i] > 1)
            + from_entry[here] * (clicks == 1)
            + by_run[here] * log_run
        )


@kernel
def _nested_logit(logits: FloatArray, may_leave: BoolArray) -> None:
    """Turn ``logits`` into chances in place: a logistic choice of whether to leave, then a softmax over pages."""
    pages, flat = logits.shape[1] - 1, logits.reshape(-1)
    for i in range(len(logits)):
        top = logits[i, 0]
        for a in range(1, pages):
            top = max(top, logits[i, a])
        for a in range(pages):
            logits[i, a] -= top
    for cell in range(len(flat)):  # in one long loop, which is vectorised
        flat[cell] = exp(min(flat[cell], 500.0))
    for i in range(len(logits)):
        odds, total = logits[i, pages] * may_leave[i], 0.0
        for a in range(pages):
            total += logits[i, a]
        scale = 1 / (total * (1 + odds))
        for a in range(pages):
            logits[i, a] *= scale
        logits[i, pages] = odds / (1 + odds)
