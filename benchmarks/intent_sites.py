"""Shops whose visitors follow first-order chains under two intents, so that every what-if has an exact answer.

Nothing here uses the package's own simulator.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

PAGES = ["home", "list", "search", "product", "reviews", "shipping", "cart", "checkout", "paid"]
KINDS = ("fixed", "switching", "none", "persuading")
LEAVE = START = len(PAGES)
# From each page: where browsers go, and where buyers do. What is left over leaves.
MOVES = {
    "start": ({"home": 0.5, "list": 0.2, "search": 0.05, "product": 0.25},) * 2,
    "home": ({"list": 0.35, "search": 0.12, "product": 0.1}, {"list": 0.4, "search": 0.3, "product": 0.2}),
    "list": (
        {"list": 0.2, "product": 0.4, "home": 0.08, "cart": 0.01},
        {"list": 0.1, "product": 0.65, "home": 0.05, "cart": 0.1},
    ),
    "search": ({"search": 0.15, "product": 0.4, "list": 0.1}, {"search": 0.15, "product": 0.7, "list": 0.07}),
    "product": (
        {"product": 0.15, "list": 0.25, "reviews": 0.1, "shipping": 0.01, "cart": 0.06},
        {"product": 0.1, "list": 0.12, "reviews": 0.14, "shipping": 0.24, "cart": 0.33},
    ),
    "reviews": ({"product": 0.5, "list": 0.1, "cart": 0.02}, {"product": 0.7, "list": 0.05, "cart": 0.18}),
    "shipping": ({"product": 0.5, "cart": 0.04}, {"product": 0.6, "cart": 0.33}),
    "cart": (
        {"product": 0.2, "list": 0.1, "checkout": 0.15},
        {"product": 0.1, "list": 0.04, "checkout": 0.8},
    ),
    "checkout": ({"cart": 0.15, "paid": 0.1}, {"cart": 0.1, "paid": 0.82}),
    "paid": ({"home": 0.05},) * 2,
}


@dataclass(frozen=True)
class Shop:
    moves: np.ndarray
    """Indexed [intent, source, action]: the pages, then the start as a source and leaving as an action."""
    switch: np.ndarray
    """On reaching a page, indexed [page, intent, intent]."""
    first: np.ndarray

    def scaled(self, page, factor, source=None):
        moves = self.moves.copy()
        moves[:, slice(None) if source is None else PAGES.index(source), PAGES.index(page)] *= factor
        return replace(self, moves=moves / moves.sum(axis=2, keepdims=True))

    def conversion(self):
        """The chance that a session reaches the last page, from the absorbing chain on (page, intent)."""
        step = np.einsum("ysp,pyz->sypz", self.moves[..., :LEAVE], self.switch)
        inner, goal = (
            step[: START - 1, :, :-1].reshape(2 * (START - 1), -1),
            step[: START - 1, :, -1].sum(axis=2),
        )
        ahead = np.linalg.solve(np.eye(len(inner)) - inner, goal.ravel())
        return self.first @ (step[START, :, :-1].reshape(2, -1) @ ahead + step[START, :, -1].sum(axis=1))

    def log(self, sessions, rng):
        person, page, intent = (
            np.arange(sessions),
            np.full(sessions, START),
            rng.choice(2, sessions, p=self.first),
        )
        rows = []
        while len(person):
            page = (self.moves[intent, page].cumsum(axis=1)[:, :-1] < rng.random((len(page), 1))).sum(axis=1)
            person, intent, page = (each[page < LEAVE] for each in (person, intent, page))
            rows.append(pd.DataFrame({"person": person, "step": len(rows), "page": np.take(PAGES, page)}))
            intent = (rng.random(len(page)) < self.switch[page, intent, 1]).astype(int)
        return pd.concat(rows).sort_values(["person", "step"]).assign(session=0)


def shop(kind, rng, jitter=0.25):
    """Draw a shop of one of the ``KINDS``. With no ``jitter``, one visitor in twenty came to buy."""
    moves = np.zeros((2, START + 1, LEAVE + 1))
    for source, both in MOVES.items():
        for row, chances in zip(moves[:, [*PAGES, "start"].index(source)], both, strict=True):
            row[:LEAVE] = [chances.get(page, 0) for page in PAGES]
            row[LEAVE] = round(1 - row.sum(), 9)
    moves *= rng.lognormal(0, jitter, moves.shape)
    moves /= moves.sum(axis=2, keepdims=True)
    buyers, switch = 0.05 * rng.lognormal(0, jitter), np.tile(np.eye(2), (len(PAGES), 1, 1))
    if kind == "none":
        moves[:] = 0.7 * moves[0] + 0.3 * moves[1]
    if kind == "switching":
        up, down = rng.uniform(0.01, 0.04), rng.uniform(0.03, 0.1)
        switch[:] = [[1 - up, up], [down, 1 - down]]
    if kind == "persuading":
        up, buyers = rng.uniform(0.2, 0.5), buyers * rng.random()
        switch[PAGES.index("reviews"), 0] = 1 - up, up
    return Shop(moves, switch, np.array([1 - buyers, buyers]))
