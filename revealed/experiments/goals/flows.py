"""Expected flows between pages, from simulated sessions (docs/goals.md, "How a what-if is computed").

The flow ``F[s, a]`` is the expected number of times that a session takes action ``a`` from page ``s``. Whatever the
shoppers remember, the Markov chain whose rows are in proportion to ``F`` has their expected views, since flow is
conserved. So a simulation need only estimate each page's *average* chances, which it does with little noise.

Sources are the pages, then the start. Actions are the pages, then leaving.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from revealed.agents.shopping.browsing import browse, log_preference
from revealed.agents.shopping.browsing_policy import BrowsingPolicy
from revealed.agents.shopping.browsing_replay import replay
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.compiled import vector_kernel
from revealed.envs.shopping.browsing import BrowsingReward
from revealed.envs.shopping.browsing_history import NOWHERE, History

VIEWS, UNTIL_GOAL = 0, 1
"""The two tables of ``Decisions.flows``: of whole sessions, and up to the goal, which is one more action."""


@dataclass(frozen=True, eq=False)
class Decisions:
    """Simulated sessions, with a row for each click and one for the session's end."""

    states: History
    actions: IntArray
    preference: FloatArray
    """The shopper's log preference, indexed [row, page]."""
    session: IntArray

    @classmethod
    def simulate(cls, sites: list[BrowsingReward], weights: FloatArray, rng: np.random.Generator) -> Self:
        """Let shoppers with these ``weights`` [session, page] have a session on each of ``sites``."""
        played = [browse(site, weights, np.full(len(weights), site.longest), rng) for site in sites]
        clicks, lengths = map(np.concatenate, zip(*played, strict=True))
        actions = np.insert(clicks.astype(np.int64), np.cumsum(lengths), weights.shape[1])
        session = np.repeat(np.arange(len(lengths)), lengths + 1)
        preference = log_preference(weights).take(session % len(weights), axis=0)
        return cls(replay(sites[0].pages, actions, lengths + 1), actions, preference, session)

    @property
    def starts(self) -> IntArray:
        return np.flatnonzero(self.states.steps == 0)

    def take(self, rows: IntArray) -> Self:
        """Keep ``rows``, which must be whole sessions."""
        return type(self)(self.states[rows], self.actions[rows], self.preference[rows], self.session[rows])

    def chances(self, policy: BrowsingPolicy, preference: FloatArray | None = None) -> FloatArray:
        """Return each action's chance, indexed [row, action]. At the site's limit a session ends for certain."""
        chances = policy.chances(self.preference if preference is None else preference, self.states)
        chances[self.states.steps >= policy.site.longest] = np.eye(chances.shape[1])[-1]
        return chances

    def proposal(self, chances: FloatArray, odds: list[FloatArray]) -> FloatArray:
        """Return the chance of each row's action under an even mixture of sessions from ``chances`` times ``odds``."""
        rows, so_far = np.arange(len(chances)), []
        for factors in odds:
            scaled = chances * factors[self.states.current]
            logs = np.log(np.maximum(scaled[rows, self.actions] / np.einsum("ra->r", scaled), 1e-100))
            totals = np.cumsum(logs)
            so_far.append(totals - (totals - logs)[self.starts][self.session])
        mixed = np.logaddexp.reduce(so_far, axis=0) - np.log(len(odds))
        return np.asarray(np.exp(mixed - np.where(self.states.steps > 0, np.roll(mixed, 1), 0)))

    def flows(
        self,
        chances: FloatArray,
        odds: FloatArray,
        proposal: FloatArray,
        hazard: FloatArray,
        counts: FloatArray,
    ) -> FloatArray:
        """Return the flows [table, source, action] of the policy ``chances`` times ``odds`` [source, action].

        Each row is weighted by the likelihood ratio of its session so far, against the ``proposal`` [row] that made
        it, and by the ``counts`` [session]. ``hazard`` [row] is the chance that the current view meets the goal.
        """
        flows = np.zeros((2, len(odds), len(odds) + 1))
        _add_flows(
            chances, odds, self.states.current, self.actions, proposal, hazard, counts[self.session], flows
        )
        return flows

    def own_flows(self, chances: FloatArray, hazard: FloatArray) -> FloatArray:
        """Return the ``flows`` of the policy that made these sessions, whose ``chances`` these are."""
        unchanged, taken = np.ones((chances.shape[1],) * 2), chances[np.arange(len(chances)), self.actions]
        return self.flows(chances, unchanged, taken, hazard, np.ones(len(self.starts)))


def expected_views(flows: FloatArray) -> FloatArray:
    """Return the views of each page in a session, from ``flows`` [..., source, action]."""
    pages, chain = flows.shape[-2] - 1, _chain(flows)
    moves, entry = chain[..., :pages, :pages], chain[..., pages, :pages, None]
    return np.asarray(np.linalg.solve(np.eye(pages) - moves.mT, entry)[..., 0])


def goal_values(flows: FloatArray) -> FloatArray:
    """Return the chain's chance of the last action from each source, given ``flows`` [..., source, action]."""
    pages, chain = flows.shape[-2] - 1, _chain(flows)
    values = np.linalg.solve(np.eye(pages) - chain[..., :pages, :pages], chain[..., :pages, -1:])
    return np.asarray(chain[..., -1] + (chain[..., :pages] @ values)[..., 0])


def expected_reach(flows_by_page: FloatArray) -> FloatArray:
    """Return the chance that a session views each page, from the sums of ``add_flows_by_page``."""
    flows_until = np.maximum(flows_by_page[-1] - flows_by_page[:-1], 0)
    pages = np.arange(len(flows_until))
    absorbing = np.dstack([flows_until, flows_until[pages, :, pages]])
    absorbing[pages, :, pages] = 0
    return goal_values(absorbing)[:, -1]


def _chain(flows: FloatArray) -> FloatArray:
    """Normalise each row. One without any flow leads nowhere."""
    chain: FloatArray = flows / (flows.sum(axis=-1, keepdims=True) * (1 + 1e-12) + 1e-200)
    return chain


@vector_kernel
def add_flows_by_page(chances: FloatArray, sources: IntArray, views: IntArray, flows: FloatArray) -> None:
    """Add to ``flows`` [page, source, action] those of the sessions that have ``views`` of the page, and last all."""
    for t in range(len(chances)):
        for page in range(len(flows)):
            if page == views.shape[1] or views[t, page] > 0:
                for a in range(chances.shape[1]):
                    flows[page, sources[t], a] += chances[t, a]


@vector_kernel
def _add_flows(
    chances: FloatArray,
    odds: FloatArray,
    sources: IntArray,
    actions: IntArray,
    proposal: FloatArray,
    hazard: FloatArray,
    counts: FloatArray,
    flows: FloatArray,
) -> None:
    weight = unmet = 1.0
    for t in range(len(chances)):
        source, total = sources[t], 1e-200
        if source == NOWHERE:
            source, weight, unmet = len(odds) - 1, counts[t], 1.0
        flows[UNTIL_GOAL, source, len(odds)] += weight * unmet * hazard[t]
        unmet *= 1 - hazard[t]
        for a in range(len(odds)):
            total += chances[t, a] * odds[source, a]
        weight /= total
        for a in range(len(odds)):
            flow = weight * chances[t, a] * odds[source, a]
            flows[VIEWS, source, a] += flow
            flows[UNTIL_GOAL, source, a] += flow * unmet
        weight *= chances[t, actions[t]] * odds[source, actions[t]] / proposal[t]
