"""The browsing reward as docs/browsing.md words it, one term at a time: the oracle for its sparse model matrix."""

import numpy as np


def times_current(h, values):
    return h.is_page(h.current) * values[:, None]


def log(values):
    return np.log(np.maximum(values, 1))


PAGE_FEATURES = {
    "repeat": lambda h: h.is_page(h.current),
    "run": lambda h: times_current(h, log(h.run)),
    "habit": lambda h: times_current(h, log(1 + h.repeats) - log(h.steps - h.repeats)),
    "late": lambda h: times_current(h, log(h.steps)),
    "back": lambda h: h.is_page(h.before),
    "seen": lambda h: h.counts > 0,
    "log count": lambda h: log(h.counts),
    "share": lambda h: h.counts / np.maximum(h.steps, 1)[:, None],
    "recent": lambda h: h.recency,
}
LINK_FEATURES = {
    "link": PAGE_FEATURES["repeat"],
    "came from": PAGE_FEATURES["back"],
    "has seen": PAGE_FEATURES["seen"],
    "recently seen": PAGE_FEATURES["recent"],
    "late link": PAGE_FEATURES["late"],
    "link again": lambda h: h.is_page(h.current) & (h.counts > 1),
}
LEAVE_FEATURES = {
    "leave": lambda h: np.ones((len(h), 1)),
    "leave: log clicks": lambda h: log(h.steps)[:, None],
    "leave: repeat": lambda h: (h.run > 1)[:, None],
    "leave: after clicks": lambda h: h.steps[:, None] >= (2, 3, 4, 6, 8, 12, 16, 32, 64, 128),
    "leave: from page": LINK_FEATURES["link"],
    "leave: from entry page": lambda h: times_current(h, h.steps == 1),
    "leave: came from": LINK_FEATURES["came from"],
    "leave: has seen": LINK_FEATURES["has seen"],
    "leave: recently seen": LINK_FEATURES["recently seen"],
    "leave: late": LINK_FEATURES["late link"],
    "leave: again": LINK_FEATURES["link again"],
    "leave: run": PAGE_FEATURES["run"],
}


def click_rewards(site, h):
    """What each click pays on the unscaled site, apart from preferences; indexed [shopper, page]."""
    paths = [site.paths.get(pair, np.zeros(len(h.pages))) for pair in zip(h.previous, h.current, strict=True)]
    rewards = site.page + (h.steps == 0)[:, None] * site.entry + paths
    rewards += sum((PAGE_FEATURES | site.features)[name](h) * each for name, each in site.history.items())
    return rewards + sum(LINK_FEATURES[name](h) @ each for name, each in site.links.items())


def leave_rewards(site, h):
    return sum(LEAVE_FEATURES[name](h) @ each for name, each in site.leave.items())
