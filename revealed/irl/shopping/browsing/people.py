"""Each fitted person's preference, and what a fit remembers of them in place of their clicks."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from revealed.agents.shopping.browsing_model import Browsing
from revealed.agents.shopping.return_visits import session_views
from revealed.core.arrays import FloatArray, IntArray, Singles
from revealed.core.intervals import INTERVAL
from revealed.core.progress import Progress
from revealed.core.ranges import joined_ranges
from revealed.core.storable import storable
from revealed.irl.inference.marginal.laplace import normalise, weighted_mean
from revealed.irl.inference.marginal.people import Past, UnderMixture
from revealed.irl.inference.marginal.shares import estimate_shares, mean_of_sessions
from revealed.irl.shopping.browsing.estimate import SiteEstimate
from revealed.logs.sequences import Sequences


@storable()
@dataclass(frozen=True, eq=False)
class Memory:
    """What it takes to go on with the fitted people and sessions. People with the same clicks share their rows."""

    past: Past
    """Its last row is for a person who is not known."""
    person_rows: IntArray
    states: Singles
    """``Browsing.final_states``."""
    session_rows: IntArray
    views: Singles | None = None
    """Each person's views of each page, indexed like ``past``; if anybody came back."""


def estimate_people(
    estimate: SiteEstimate,
    sequences: Sequences,
    variance: FloatArray,
    progress: Progress,
    interval: float = INTERVAL,
) -> tuple[list[FloatArray], Memory, int]:
    """Fit each person at the site's terms, whose typical log preference has this ``variance`` [page].

    Returns:
        What ``estimate_shares`` gives for their preferences, which include their levels; the ``Memory`` of them; and
        the number of modes that were not reached.
    """
    distinct, like = estimate.people(sequences).distinct()
    model = cast(Browsing, distinct.model)

    def work(people: UnderMixture) -> tuple[Any, ...]:
        particles, some = people.posterior(), people.sequences
        typical = np.add.reduceat(model.usual_preference(some), some.bounds[:-1]) / some.sizes[:, None]
        tastes = weighted_mean(normalise(particles.log_weights)[1], particles.positions)
        choices = model.likelihood(some)
        if model.drift:
            particles = mean_of_sessions(particles, typical, choices, tastes, some.person_offsets)
        return (
            *estimate_shares(particles, typical, variance, interval),
            *Past.of(choices, tastes),
            model.final_states(some, tastes).astype(np.float32),
            [people.unsettled],
        )

    *tables, tallies, odds, states, unsettled = distinct.each(work, progress)
    past = Past(np.pad(tallies, [(0, 1), (0, 0)]), np.pad(odds, [(0, 1), (0, 0)], constant_values=1))
    sessions = joined_ranges(distinct.sequences.person_offsets[like], np.diff(sequences.person_offsets))
    views, some = None, distinct.sequences
    if estimate.layout.returns:
        views = np.add.reduceat(
            session_views(some, len(model.pages)), some.person_offsets[:-1], dtype=np.float32
        )
        views = np.pad(views, [(0, 1), (0, 0)])
    memory = Memory(past, like.astype(np.int32), states, sessions.astype(np.int32), views)
    return [table[like] for table in tables], memory, unsettled.sum()
