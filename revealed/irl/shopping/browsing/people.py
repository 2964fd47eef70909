"""Each fitted person's preference, and what a fit remembers of them in place of their clicks."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from revealed.core.arrays import FloatArray, IntArray, Singles
from revealed.core.progress import Progress
from revealed.core.ranges import joined_ranges
from revealed.core.storable import storable
from revealed.irl.inference.marginal.people import Past, UnderMixture
from revealed.irl.inference.marginal.shares import component_logs, estimate_shares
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
    """``History.packed`` at the end of a session."""
    session_rows: IntArray


class Preferences(NamedTuple):
    """Arrays are indexed [person], or [person, page] or [person, segment]."""

    mean: FloatArray
    lower: FloatArray
    upper: FloatArray
    segments: FloatArray
    """The chance of each segment, if the person is no outlier."""
    outlier: FloatArray
    memory: Memory
    unsettled: int


def estimate_people(
    estimate: SiteEstimate, sequences: Sequences, doubt: FloatArray, progress: Progress
) -> Preferences:
    """``doubt`` [page] is the variance of the typical log preference. A preference includes the person's levels."""
    model, (distinct, like) = estimate.model, estimate.people(sequences).distinct()

    def work(people: UnderMixture) -> tuple[FloatArray | Singles, ...]:
        particles, some = people.posterior(), people.sequences
        typical = np.add.reduceat(model.usual_preference(some), some.bounds[:-1]) / some.sizes[:, None]
        logs = component_logs(particles)
        return (
            *estimate_shares(particles, typical, doubt),
            softmax(logs[:, :-1], axis=1),
            softmax(logs, axis=1)[:, -1],
            *Past.of(model.likelihood(some), particles),
            model.final_states(some, typical).astype(np.float32),
            np.full(1, float(people.unsettled)),
        )

    *tables, tallies, odds, states, unsettled = distinct.each(work, progress)
    past = Past(np.pad(tallies, [(0, 1), (0, 0)]), np.pad(odds, [(0, 1), (0, 0)], constant_values=1))
    sessions = joined_ranges(distinct.sequences.person_offsets[like], np.diff(sequences.person_offsets))
    memory = Memory(past, like.astype(np.int32), states, sessions.astype(np.int32))
    mean, lower, upper, segments, outlier = (table[like] for table in tables)
    return Preferences(mean, lower, upper, segments, outlier, memory, int(unsettled.sum()))
