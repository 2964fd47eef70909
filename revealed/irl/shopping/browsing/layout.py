"""Which terms a browsing fit has, and their place in the mixed logit's table [term, page]."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, Self

import numpy as np
from scipy import sparse

from revealed.core.arrays import FloatArray
from revealed.core.ranges import named_slices
from revealed.core.storable import storable
from revealed.envs.shopping.browsing import BrowsingReward
from revealed.envs.shopping.browsing_features import (
    LINK_TERMS,
    PAGE_TERMS,
    RETURN_TERMS,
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
"""The first prior widths, in log odds, of the pages' and the intents' own terms, and of the rest."""
LEVEL_WIDTH = 1.0
"""The prior width of a label's effects. It is not learned, since that would shrink their intervals toward 0."""
INTENT_TERMS = ("page", "entry", "link")


@storable()
@dataclass(frozen=True, eq=False)
class TermLayout:
    """The table's rows: the contexts ``page``, ``entry``, ``level``, links, paths and intents; then page features."""

    pages: tuple[str, ...]
    links: list[str]
    paths: list[tuple[int, int]]
    own: Mapping[str, Feature]
    units: Mapping[str, float]
    """Each page feature's typical size. The table is in these units, so that priors suit any feature."""
    level_shares: FloatArray
    """The mean of each column of the formula's design, which has a row of ``level``; empty if there is none."""
    intents: int = 1
    """Each but the first adds its own ``INTENT_TERMS``, whose rows are named ``(term, intent)``."""
    returns: bool = False
    """Whether anybody has a second session. The last rows are then the ``RETURN_TERMS``."""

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
    def rows(self) -> dict[Any, slice]:
        """The rows of each kind of term."""
        sizes = {"page": 1, "entry": 1, "level": len(self.level_shares)} | dict.fromkeys(
            self.links, len(self.pages)
        )
        own: dict[Any, int] = {
            (name, z): sizes[name] for z in range(1, self.intents) for name in INTENT_TERMS
        }
        return named_slices(
            sizes
            | {"path": len(self.paths)}
            | own
            | dict.fromkeys([*self.units, *RETURN_TERMS * self.returns], 1)
        )

    @property
    def contexts(self) -> int:
        """The number of rows before the page features."""
        return int(self.rows[next(iter(self.units))].start)

    @property
    def features(self) -> slice:
        """The rows of the page features."""
        return slice(self.contexts, self.contexts + len(self.units))

    @property
    def size(self) -> int:
        """The number of rows."""
        return int(self.features.stop + self.returns * len(RETURN_TERMS))

    def widths(self) -> Widths:
        """Return the first priors of the table."""
        values = np.full((self.size, len(self.pages)), NARROW)
        values[:2], values[self.rows["level"]] = WIDE, LEVEL_WIDTH
        values[self.rows["path"].stop : self.contexts] = WIDE
        kinds = [rows for name, rows in self.rows.items() if isinstance(name, str) and name != "level"]
        # An intent's entries are too few to have a scale of their own.
        kinds += [
            slice(self.rows["entry", z].start, self.rows["link", z].stop) for z in range(1, self.intents)
        ]
        return Widths(values, kinds)

    def predictor(self, history: History, *given: sparse.csr_array) -> LinearPredictor:
        """Return the utilities' dependence on the table at the states of ``history``.

        A formula's design and then ``return_features`` must be ``given``, if the table has rows for them.
        """
        features = Features(len(self.pages), self.paths, self.own)
        matrix, count = features(history, self.rows), len(self.level_shares)
        matrix = sparse.hstack([matrix, *given], "csr")
        named: dict[Any, Any] = features.columns | {"level": features.width + np.arange(count)}
        returning = features.width + count + np.arange(len(RETURN_TERMS) * len(self.pages))
        named |= zip(RETURN_TERMS, np.split(returning, len(RETURN_TERMS)), strict=True)
        # The intents' columns come last. They are empty, since this is the predictor of the first.
        first = matrix.shape[1] - self.rows["path"].stop
        named |= {name: first + np.r_[rows] for name, rows in self.rows.items() if isinstance(name, tuple)}
        matrix.resize(len(history), first + self.contexts)
        scales = np.ones(matrix.shape[1])
        columns = np.empty((self.size, len(self.pages)), int)
        for name, rows in self.rows.items():
            columns[rows] = named[name] if rows.stop > self.contexts else named[name][:, None]
            scales[columns[rows]] = self.units.get(name, 1)
        matrix.data /= scales[matrix.indices]
        return LinearPredictor(matrix.astype(np.float32), columns)

    def intent_predictors(self, history: History, shared: LinearPredictor) -> list[LinearPredictor]:
        """Return what each intent but the first adds to the ``shared`` predictor at the states of ``history``."""
        predictors, ends = [], 2 * np.arange(len(history) + 1)
        for z in range(1, self.intents):
            page, entry, link = (shared.columns[self.rows[name, z].start, 0] for name in INTENT_TERMS)
            source = np.where(history.current == NOWHERE, entry, link + history.current)
            rows = (
                np.ones(ends[-1], np.float32),
                np.column_stack([np.full_like(source, page), source]).ravel(),
                ends,
            )
            predictors.append(shared._replace(matrix=sparse.csr_array(rows, shared.matrix.shape)))
        return predictors

    def reward(
        self,
        table: FloatArray,
        leave: Mapping[str, FloatArray],
        page: FloatArray | float = 0.0,
        exits: FloatArray | float = 0.0,
    ) -> BrowsingReward:
        """Name the coefficients of ``table``, all but ``page`` and the levels, which belong to people's preferences.

        ``exits`` [intent, page] are what each intent adds to the log odds of leaving.
        """
        return BrowsingReward(
            pages=self.pages,
            page=page,
            entry=table[1],
            history={name: table[self.rows[name]][0] / unit for name, unit in self.units.items()},
            links={name: table[self.rows[name]] for name in self.links},
            paths=dict(zip(self.paths, table[self.rows["path"]], strict=True)),
            leave=leave,
            features=self.own,
            intents=self.added(table, exits),
        )

    def added(self, table: Any, exits: FloatArray | float) -> FloatArray:
        """Return ``BrowsingReward.intents``, with any leading axes of ``table`` and ``exits``."""
        added = np.zeros((*table.shape[:-2], self.intents, len(self.pages) + 1, len(self.pages) + 1))
        added[..., :-1, -1] = exits
        for z in range(1, self.intents):
            page, entry, link = (table[..., self.rows[name, z], :] for name in INTENT_TERMS)
            added[..., z, :, :-1] = page + np.concatenate([link, entry], axis=-2)
        return added

    def readable(self, table: FloatArray) -> FloatArray:
        """Return terms that make the same choices, in the one form that can be read.

        Each context's row averages 0. The link from a page to itself moves into the page feature that says the same.
        What the links to a page have in common moves into the preference for it, and so does a formula's mean effect,
        so that its design is to be centred.
        """
        table = table.copy()
        named = {name: table[rows] for name, rows in self.rows.items()}  # views
        table[: self.contexts] -= table[: self.contexts].mean(axis=1, keepdims=True)
        if self.returns:
            named["return entry"] -= named["return entry"].mean()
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
