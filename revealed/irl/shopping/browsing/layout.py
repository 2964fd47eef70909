"""Which terms a browsing fit has, and their place in the mixed logit's table [term, page]."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from revealed.core.arrays import FloatArray, IntArray
from revealed.core.storable import storable
from revealed.envs.shopping.browsing import BrowsingReward, path_rows
from revealed.envs.shopping.browsing_features import LINK_FEATURES, Feature, evaluate, page_features
from revealed.envs.shopping.browsing_history import NOWHERE, History
from revealed.irl.inference.marginal.design import Design, Kind

MAX_PATHS = 256
LEAST_PATH_CLICKS = 10
CLICKS_PER_TERM = {
    "link": 0,
    "came from": 1,
    "has seen": 1,
    "recently seen": 10,
    "late link": 10,
    "link again": 10,
}
"""A kind of link is fitted if the log has this many clicks for each of its terms. With fewer it would shrink to 0."""
WIDE, NARROW = 2.0, 0.3
"""The first prior widths, in log odds, of the pages' own terms and of the rest."""
LEVEL_WIDTH = 1.0
"""The prior width of a label's effects. It is not learned, since that would shrink their intervals toward 0."""

_DIAGONALS = {
    "link": "repeat",
    "came from": "back",
    "has seen": "seen",
    "recently seen": "recent",
    "late link": "late",
}
"""A link from a page to itself says what this page feature does."""


@storable()
@dataclass(frozen=True, eq=False)
class Layout:
    """The table's rows: ``page``, ``entry``, a label's levels, links and paths, then the page features."""

    pages: tuple[str, ...]
    links: list[str]
    paths: list[tuple[int, int]]
    own: Mapping[str, Feature]
    units: Mapping[str, float]
    """Each page feature's typical size. The table is in these units, so that priors suit any feature."""
    level_shares: FloatArray
    """The share of sessions at each level of the label; empty if there is none."""

    @classmethod
    def of(
        cls, history: History, copies: FloatArray, own: Mapping[str, Feature], level_shares: FloatArray
    ) -> Self:
        """Choose terms for the states of ``history``, which count ``copies`` times each."""
        count = len(history.pages) + 1
        clicks = np.zeros((count, count))
        np.add.at(clicks, (history.previous, history.current), copies * (history.steps > 0))
        commonest = np.argsort(-clicks, axis=None, kind="stable")[:MAX_PATHS]
        pairs = np.sort(commonest[clicks.flat[commonest] >= LEAST_PATH_CLICKS])
        paths = [
            (NOWHERE if pair // count == count - 1 else pair // count, pair % count)
            for pair in pairs.tolist()
        ]
        links = [
            name for name in LINK_FEATURES if len(history) >= CLICKS_PER_TERM[name] * len(history.pages) ** 2
        ]
        units = dict.fromkeys(page_features(own), 1.0)
        for name, feature in own.items():
            values = evaluate(name, feature, history)
            units[name] = float(np.abs(values).sum() / np.count_nonzero(values)) if values.any() else 1.0
        return cls(history.pages, links, paths, own, units, level_shares)

    @cached_property
    def rows(self) -> dict[str, slice]:
        """The rows of each kind of term."""
        contexts = {"page": 1, "entry": 1, "level": len(self.level_shares)}
        contexts |= dict.fromkeys(self.links, len(self.pages)) | {"path": len(self.paths)}
        sizes = contexts | dict.fromkeys(self.units, 1)
        ends = np.cumsum(list(sizes.values())).tolist()
        return {name: slice(end - size, end) for (name, size), end in zip(sizes.items(), ends, strict=True)}

    @property
    def contexts(self) -> int:
        return int(self.rows["path"].stop)

    @property
    def terms(self) -> int:
        return self.contexts + len(self.units)

    def kinds(self) -> list[Kind]:
        widths = {"page": WIDE, "entry": WIDE, "level": LEVEL_WIDTH}
        return [Kind(rows, widths.get(name, NARROW), name != "level") for name, rows in self.rows.items()]

    def design(self, history: History, levels: IntArray | None = None) -> Design:
        """Return the features of each state of ``history``, whose sessions are at these ``levels``."""
        path = path_rows(self.paths, len(self.pages))[history.previous, history.current]
        blocks = [
            np.column_stack([np.ones(len(history)), history.steps == 0]),
            *([] if levels is None else [_indicators(levels, len(self.level_shares))]),
            *(evaluate(name, LINK_FEATURES[name], history) for name in self.links),
            _indicators(path, len(self.paths)),
        ]
        contexts = sparse.hstack([sparse.csr_array(block) for block in blocks], format="csr")
        features = page_features(self.own)
        values = (evaluate(name, features[name], history) / unit for name, unit in self.units.items())
        return Design(contexts, values, len(self.pages))

    def reward(self, table: FloatArray) -> BrowsingReward:
        """Name the coefficients, all but ``page`` and the levels, which belong to people's preferences."""
        return BrowsingReward(
            pages=self.pages,
            entry=table[self.rows["entry"]][0],
            history={name: table[self.rows[name]][0] / unit for name, unit in self.units.items()},
            links={name: table[self.rows[name]] for name in self.links},
            paths=dict(zip(self.paths, table[self.rows["path"]], strict=True)),
            features=self.own,
        )

    def readable(self, table: FloatArray) -> FloatArray:
        """Return terms that make the same choices, in the one form that can be read.

        Each context's row averages 0. The link from a page to itself moves into its page feature. What the links
        to a page have in common moves into the preference for it, and so does the mean effect of a label.
        """
        table, rows = table.copy(), self.rows
        table[: self.contexts] -= table[: self.contexts].mean(axis=1, keepdims=True)
        link = table[rows["link"]]
        common = (link.sum(axis=0) - link.diagonal()) / (len(link) - 1)
        link -= common
        table[rows["entry"]] -= common
        for name in _DIAGONALS.keys() & self.links:
            table[rows[_DIAGONALS[name]]] += table[rows[name]].diagonal()
            np.fill_diagonal(table[rows[name]], 0)
        mean_effect = self.level_shares @ table[rows["level"]]
        table[rows["level"]] -= mean_effect
        table[rows["page"]] += common + mean_effect
        return table


def _indicators(columns: IntArray, count: int) -> sparse.coo_array:
    """Return a matrix with a 1 in each row's column, unless that is negative."""
    rows = np.flatnonzero(columns >= 0)
    return sparse.coo_array((np.ones(len(rows)), (rows, columns[rows])), shape=(len(columns), count))
