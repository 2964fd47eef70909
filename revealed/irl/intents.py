"""Fitting how intents switch, and what a fit says of them, in any task (docs/intents.md)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import softmax

from revealed.core.arrays import FloatArray, IntArray
from revealed.core.storable import storable
from revealed.envs.intents import START, Switching
from revealed.irl.comparison import Comparison
from revealed.logs.events import KEYS, EventLog

USUAL_SWITCH, SWITCH_WIDTH = -4.0, 2.0
"""The prior mean and standard deviation of the log odds of a switch at a typical place: intents last."""


@storable()
@dataclass(frozen=True)
class SwitchingTerms:
    """The log odds of each switch against staying, as a vector of terms.

    In order: those of starting with each intent but the first; each switch's at a typical place; and what each of the
    ``places`` adds to each switch.
    """

    places: int
    intents: int

    @cached_property
    def design(self) -> sparse.csr_array:
        """Takes the terms to the logits of ``Switching.chances``, flattened."""
        count, ones = self.intents, np.ones((self.places, 1))
        first = np.tile(np.eye(count)[:, 1:], (count, 1))
        pairs = np.eye(count**2)[:, np.eye(count).ravel() == 0]
        by_place = sparse.kron(sparse.eye_array(self.places), pairs)
        return sparse.block_array(
            [[None, sparse.kron(ones, pairs), by_place], [first, None, None]], format="csr"
        )

    @property
    def local(self) -> slice:
        """The places' own terms, which need a sparse prior: most places are no reason to switch."""
        return slice(self.intents**2 - 1, self.design.shape[1])

    @property
    def prior_mean(self) -> FloatArray:
        """Indexed [term]."""
        mean = np.zeros(self.design.shape[1])
        mean[self.intents - 1 : self.local.start] = USUAL_SWITCH
        return mean

    def of(self, switching: Switching) -> FloatArray:
        """Return terms that give these chances, with the places' own averaging 0."""
        logs = np.log(switching.chances)
        odds = (logs - logs.diagonal(0, 1, 2)[..., None])[:START, np.eye(self.intents) == 0]
        return np.concatenate(
            [logs[START, 0, 1:] - logs[START, 0, 0], odds.mean(axis=0), (odds - odds.mean(axis=0)).ravel()]
        )

    def switching(self, terms: FloatArray) -> Switching:
        return Switching(softmax((self.design @ terms).reshape(-1, self.intents, self.intents), axis=2))

    def scores(self, switching: Switching, places: IntArray, switches: Any) -> sparse.csr_array:
        """Return each row's part of the gradient [row, term], from the ``switches`` of ``Filtered.smooth``."""
        residuals = switches - switching.chances[places] * switches.sum(axis=2, keepdims=True)
        cells = self.intents**2
        columns = places[:, None] % (self.places + 1) * cells + np.arange(cells)
        rows = residuals.ravel(), columns.ravel(), cells * np.arange(len(places) + 1)
        return sparse.csr_array(rows, (len(places), self.design.shape[0])) @ self.design

    def totals(self, places: IntArray, switches: Any) -> FloatArray:
        """Sum the ``switches`` of ``Filtered.smooth`` to [place, intent before, intent after]."""
        rows = np.ones(len(places)), places % (self.places + 1), np.arange(len(places) + 1)
        summed = sparse.csc_array(rows, (self.places + 1, len(places))) @ switches.reshape(len(places), -1)
        return np.asarray(summed.reshape(-1, self.intents, self.intents))

    def gradient(self, switching: Switching, totals: FloatArray) -> FloatArray:
        """Return the gradient of the log-likelihood in the terms."""
        return np.asarray(
            (totals - switching.chances * totals.sum(axis=2, keepdims=True)).ravel() @ self.design
        )

    def information(self, switching: Switching, totals: FloatArray) -> sparse.csr_array:
        """Return the information [term, term] that the log would have if its intents were seen."""
        p = switching.chances.reshape(-1, self.intents, 1)
        rows = np.arange(len(p) + 1)
        blocks = totals.sum(axis=2).reshape(-1, 1, 1) * (p * np.eye(self.intents) - p * p.mT)
        return self.design.T @ sparse.bsr_array((blocks, rows[:-1], rows)).tocsr() @ self.design


@storable()
@dataclass(frozen=True, eq=False)
class Intents:
    """The intents that a fit found. Tables count them from 1."""

    places: Sequence[str]
    switching: Switching
    totals: FloatArray
    """The expected switches and stays in the fitted log, indexed like ``switching.chances``."""
    comparison: Comparison | None = None
    """Of the numbers of intents that were tried, unless one was given. Its models are named by ``count_name``."""
    wants: Sequence[Sequence[str]] | None = None
    """For each intent, the names of what it is most after, best first."""
    conversion: FloatArray | None = None
    """With a goal, indexed [intent, 2]: the share of the sessions that start with it that convert, and the share of
    conversions that are made under it."""

    def __len__(self) -> int:
        return len(self.switching)

    @cached_property
    def profiles(self) -> pd.DataFrame:
        """Indexed [intent]: its ``share`` of decisions, of sessions that have it ``first``, and its mean ``run``.

        Where the task gives them, also what it ``wants``, and ``converts`` and ``conversions`` from ``conversion``.
        """
        rows, stays = self.totals.sum(axis=(0, 1)), np.einsum("pzz->z", self.totals[:START])
        columns: dict[str, Any] = {
            "share": rows / rows.sum(),
            "first": self.switching.chances[START, 0],
            "run": rows / (rows - stays),
        }
        if self.wants is not None:
            columns["wants"] = list(map(list, self.wants))
        if self.conversion is not None:
            columns["converts"], columns["conversions"] = np.transpose(self.conversion)
        return pd.DataFrame(columns, pd.RangeIndex(1, len(self) + 1, name="intent"))

    @cached_property
    def switches(self) -> pd.DataFrame:
        """``place, intent, to``, the ``chance`` of that switch there, and its expected ``count``; commonest first."""
        place, before, after = np.nonzero(np.broadcast_to(np.eye(len(self)) == 0, self.totals[:START].shape))
        table = pd.DataFrame({"place": np.asarray(self.places)[place], "intent": before + 1, "to": after + 1})
        chance, count = (each[place, before, after] for each in (self.switching.chances, self.totals))
        return table.assign(chance=chance, count=count).sort_values(
            "count", ascending=False, ignore_index=True
        )

    def summary(self) -> dict[str, Any]:
        """For ``summary.json``."""
        compared = {"intent_comparison": self.comparison.table} if self.comparison else {}
        profiles = {"intent_profiles": self.profiles.reset_index()} if len(self) > 1 else {}
        return {"intents": len(self), **profiles, **compared}


def count_name(count: int) -> str:
    """Name the model with so many intents."""
    return "1 intent" if count == 1 else f"{count} intents"


def chances_table(log: EventLog, beliefs: Any) -> pd.DataFrame:
    """Return ``person, session, step, intent, chance`` from ``beliefs`` [row of the log, intent]."""
    rows, count = beliefs.shape
    table = log.table[list(KEYS)].take(np.arange(rows).repeat(count)).reset_index(drop=True)
    return table.assign(intent=np.tile(np.arange(1, count + 1, dtype=np.int8), rows), chance=beliefs.ravel())
