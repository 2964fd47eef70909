"""Expected flows between pages, from simulated sessions (docs/goals.md, "How a what-if is computed").

The flow ``F[s, a]`` is the expected number of times that a session takes action ``a`` from page ``s``. Whatever the
shoppers remember, the Markov chain whose rows are in proportion to ``F`` has their expected views, since flow is
conserved. So a simulation need only estimate each page's *average* chances, which it does with little noise.

Sources are the pages, then the start. Actions are the pages, then leaving.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import softmax

from revealed.agents.shopping.browsing import play
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.compiled import vector_kernel
from revealed.envs.shopping.browsing import BrowsingReward
from revealed.envs.shopping.browsing_history import NOWHERE, History

VIEWS, UNTIL_GOAL = 0, 1
"""The two tables of ``Rollouts.flows``: of whole sessions, and up to the goal, which is one more action."""


@dataclass(frozen=True, eq=False)
class Rollouts:
    """Simulated sessions, with a row for each click and one for the session's end."""

    states: History
    actions: IntArray
    intents: IntArray
    chances: FloatArray
    """In proportion to each action's chance on the unchanged site, indexed [row, action]."""
    odds: FloatArray
    """The ``relative_odds`` of the sites on which equal shares of the sessions were played."""

    @classmethod
    def simulate(cls, sites: Sequence[BrowsingReward], weights: FloatArray, rng: np.random.Generator) -> Self:
        """Let shoppers with ``weights`` [session, page] have a session on the unchanged site, and on any second."""
        steps = [
            (going + number * len(weights), *step)
            for number, site in enumerate(sites)
            for going, *step in play(site, weights, np.full(len(weights), site.longest), rng)
        ]
        columns = list(map(np.concatenate, zip(*steps, strict=True)))
        order, odds = np.argsort(columns[0], kind="stable"), relative_odds(sites)
        session, actions, chances, intents = (column.take(order, axis=0) for column in columns)
        states = History.replay(sites[0].pages, actions, np.bincount(session))
        changed = slice(np.searchsorted(session, len(weights)), None)
        chances[changed] /= odds[-1].take(states.current[changed], axis=0)
        return cls(states, actions, intents, chances, odds)

    @property
    def first_views(self) -> FloatArray:
        """The chance that each row's action is its session's first click on each page, indexed [row, page]."""
        return np.asarray(self.chances[:, :-1] * (self.states.counts == 0))

    @cached_property
    def starts(self) -> IntArray:
        """The first row of each session."""
        return np.flatnonzero(self.states.steps == 0)

    @cached_property
    def session(self) -> IntArray:
        """The session of each row."""
        return np.asarray(np.cumsum(self.states.steps == 0) - 1)

    @cached_property
    def proposal(self) -> FloatArray:
        """The chance of each row's action, given the earlier ones, under the even mixture of the sites played."""
        rows = np.arange(len(self.actions))
        if len(self.odds) == 1:
            return self.chances[rows, self.actions]
        scaled = self.chances * self.odds.take(self.states.current, axis=1)
        taken = scaled[:, rows, self.actions] / np.einsum("sra->sr", scaled)
        earlier = np.log(taken).cumsum(axis=1) - np.log(taken)
        return np.asarray(
            (softmax(earlier - earlier[:, self.starts[self.session]], axis=0) * taken).sum(axis=0)
        )

    def flows(
        self, chances: FloatArray, odds: FloatArray, hazard: FloatArray, counts: Any = 1.0
    ) -> FloatArray:
        """Return the flows [site, table, source, action] of the policies ``chances`` times each of ``odds``.

        Each row is weighted by the likelihood ratio of its session so far, and by the product of ``counts`` [row] up
        to it. ``hazard`` [row] is the chance that the current view meets the goal.
        """
        rows = self.states.current, self.actions, self.proposal, hazard, np.full(len(hazard), counts)
        return np.array([_flows(chances, each, *rows) for each in odds])


def relative_odds(sites: Sequence[BrowsingReward]) -> FloatArray:
    """Return the factors [site, source, action] by which ``scaled`` sites have changed the odds on the first."""
    appeal = np.array([site.appeal for site in sites])
    return np.asarray(np.exp(np.pad(appeal - appeal[0], [(0, 0), (0, 0), (0, 1)])))


def outcomes(flows: FloatArray, shown: Any = True) -> FloatArray:
    """Return each page's views in a session, their total, and the conversion rate; from [..., table, source, action].

    The views are those of an absorbing chain, from its fundamental matrix. A row without any flow leads nowhere.
    Only views of the pages that are ``shown`` [..., page] count.
    """
    pages, chain = flows.shape[-2] - 1, flows / (flows.sum(axis=-1, keepdims=True) * (1 + 1e-12) + 1e-200)
    moves, entry = chain[..., :pages, :pages], chain[..., pages, :pages, None]
    views, until_goal = np.moveaxis(np.linalg.solve(np.eye(pages) - moves.mT, entry)[..., 0], -2, 0)
    views = views * shown
    totals = np.stack(
        [views.sum(axis=-1), np.vecdot(until_goal, chain[..., UNTIL_GOAL, :pages, -1])], axis=-1
    )
    return np.append(views, totals, axis=-1)


def altered_share(flows: FloatArray) -> FloatArray:
    """Return about the share of sessions in which each change alters a decision, from [site, table, source, action].

    That is the total variation of each page's choices times its views, taken as a Poisson mean.
    """
    views = flows[:, VIEWS].sum(axis=2, keepdims=True)
    chains = flows[:, VIEWS] / (views + 1e-200)
    altered = (views[0] / views[0, NOWHERE] * np.abs(chains[1:] - chains[0])).sum(axis=(1, 2)) / 2
    return np.asarray(-np.expm1(-altered))


def expected_reach(flows: FloatArray, first_views: FloatArray) -> FloatArray:
    """Return the chance that a session views each page: its views, times the share of them that are a session's first.

    ``first_views`` [page] are summed over the sessions that gave the ``flows`` [table, source, action].
    """
    return np.asarray(
        np.minimum(outcomes(flows)[:-2] * first_views / (flows[VIEWS, :, :-2].sum(axis=0) + 1e-200), 1)
    )


@vector_kernel
def _flows(
    chances: FloatArray,
    odds: FloatArray,
    sources: IntArray,
    actions: IntArray,
    proposal: FloatArray,
    hazard: FloatArray,
    counts: FloatArray,
) -> FloatArray:
    flows = np.zeros((2, len(odds), len(odds) + 1))
    for t, source in enumerate(sources):
        if source == NOWHERE:
            weight, unmet = 1.0, 1.0
        weight *= counts[t]
        flows[UNTIL_GOAL, source, -1] += weight * unmet * hazard[t]
        unmet *= 1 - hazard[t]
        total = 1e-200
        for a in range(len(odds)):
            total += chances[t, a] * odds[source, a]
        weight /= total
        for a in range(len(odds)):
            flow = weight * chances[t, a] * odds[source, a]
            flows[VIEWS, source, a] += flow
            flows[UNTIL_GOAL, source, a] += flow * unmet
        weight *= chances[t, actions[t]] * odds[source, actions[t]] / proposal[t]
    return flows
