"""Which terms a browsing fit has, and their place in the mixed logit's table [term, page]."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Self

import numpy as np
from scipy import sparse

from revealed.core.arrays import FloatArray
from revealed.core.ranges import named_slices
from revealed.core.storable import storable
from revealed.envs.shopping.browsing import BrowsingReward
from revealed.envs.shopping.browsing_features import (
    LINK_TERMS,
    PAGE_TERMS,
    Feature,
    Features,
    evaluate,
    page_features,
)
from revealed.envs.shopping.browsing_history import NOWHERE, History
from revealed.irl.inference.marginal.predictor import LinearPredictor
from revealed.irl.inference.marginal.widths import Widths

MAX_PATHS = 256
LEAST_PATH_CLICKS = 10
CLICKS_PER_TERM = dict(zip(LINK_TERMS, [0, 1, 1, 10, 10, 10], strict=True))
"""A kind of link is fitted if the log has this many clicks for each of its terms. With fewer it would shrink to 0."""
WIDE, NARROW = 2.0, 0.3
"""The first prior widths, in log odds, of the pages' own terms and of the rest."""
LEVEL_WIDTH = 1.0
"""The prior width of a label's effects. It is not learned, since that would shrink their intervals toward 0."""


@storable()
@dataclass(frozen=True, eq=False)
class TermLayout:
    """The table's rows: the contexts ``page``, ``entry``, ``level``, links and paths; then the page features."""

    pages: tuple[str, ...]
    links: list[str]
    paths: list[tuple[int, int]]
    own: Mapping[str, Feature]
    units: Mapping[str, float]
    """Each page feature's typical size. The table is in these units, so that priors suit any feature."""
    level_shares: FloatArray
    """The mean of each column of the formula's design, which has a row of ``level``; empty if there is none."""

    @classmethod
    def of(
        cls, history: History, copies: FloatArray, own: Mapping[str, Feature], level_shares: FloatArray
    ) -> Self:
        """Choose terms for the states of ``history``, which count ``copies`` times each."""
        pages, places = history.pages, [*range(len(history.pages)), NOWHERE]
        clicks = np.zeros((len(places), len(places)))
        np.add.at(clicks, (history.previous, history.current), copies * (history.steps > 0))
        commonest = np.sort(np.argsort(-clicks, axis=None, kind="stable")[:MAX_PATHS])
        pairs = (divmod(int(cell), len(places)) for cell in commonest)
        paths = [
            (places[previous], current)
            for previous, current in pairs
            if clicks[previous, current] >= LEAST_PATH_CLICKS
        ]
        links = [name for name, least in CLICKS_PER_TERM.items() if len(history) >= least * len(pages) ** 2]
        units = dict.fromkeys(page_features(own), 1.0)
        for name, feature in own.items():
            if (values := evaluate(name, feature, history)).any():
                units[name] = float(np.abs(values[values != 0]).mean())
        return cls(pages, links, paths, own, units, level_shares)

    @cached_property
    def rows(self) -> dict[str, slice]:
        """The rows of each kind of term."""
        sizes = {"page": 1, "entry": 1, "level": len(self.level_shares)} | dict.fromkeys(
            self.links, len(self.pages)
        )
        return named_slices(sizes | {"path": len(self.paths)} | dict.fromkeys(self.units, 1))

    @property
    def contexts(self) -> int:
        """The number of rows before the page features."""
        return int(self.rows["path"].stop)

    def widths(self) -> Widths:
        """Return the first priors of the table."""
        values = np.full((self.contexts + len(self.units), len(self.pages)), NARROW)
        values[:2], values[self.rows["level"]] = WIDE, LEVEL_WIDTH
        return Widths(values, [rows for name, rows in self.rows.items() if name != "level"])

    def predictor(self, history: History, design: sparse.csr_array | None = None) -> LinearPredictor:
        """Return the utilities' dependence on the table at the states of ``history``, with a formula's ``design``."""
        features = Features(len(self.pages), self.paths, self.own)
        matrix, count = features(history, self.rows), len(self.level_shares)
        if design is not None:
            matrix = sparse.hstack([matrix, design])
        named, scales = (
            features.columns | {"level": features.width + np.arange(count)},
            np.ones(matrix.shape[1]),
        )
        columns = np.empty((self.contexts + len(self.units), len(self.pages)), int)
        for name, rows in self.rows.items():
            columns[rows] = named[name] if name in self.units else named[name][:, None]
            scales[named[name]] = self.units.get(name, 1)
        matrix.data /= scales[matrix.indices]
        return LinearPredictor(matrix.astype(np.float32), columns)

    def reward(
        self, table: FloatArray, leave: Mapping[str, FloatArray], page: FloatArray | float = 0.0
    ) -> BrowsingReward:
        """Name the coefficients of ``table``, all but ``page`` and the levels, which belong to people's preferences."""
        return BrowsingReward(
            pages=self.pages,
            page=page,
            entry=table[1],
            history={name: table[self.rows[name]][0] / unit for name, unit in self.units.items()},
            links={name: table[self.rows[name]] for name in self.links},
            paths=dict(zip(self.paths, table[self.rows["path"]], strict=True)),
            leave=leave,
            features=self.own,
        )

    def readable(self, table: FloatArray) -> FloatArray:
        """Return terms that make the same choices, in the one form that can be read.

        Each context's row averages 0. The link from a page to itself moves into the page feature that says the same.
        What the links to a page have in common moves into the preference for it, and so does a formula's mean effect,
        so that its design is to be centred.
        """
        table = table.copy()
        named = {name: table[rows] for name, rows in self.rows.items()}  # views
        table[: self.contexts] -= table[: self.contexts].mean(axis=1, keepdims=True)
        common = (named["link"].sum(axis=0) - named["link"].diagonal()) / (len(self.pages) - 1)
        mean_effect = self.level_shares @ named["level"]
        named["link"] -= common
        named["entry"] -= common
        named["page"] += common + mean_effect
        for link, feature in product(self.links, PAGE_TERMS):
            if LINK_TERMS[link] == PAGE_TERMS[feature]:
                named[feature] += named[link].diagonal()
                np.fill_diagonal(named[link], 0)
        return table
