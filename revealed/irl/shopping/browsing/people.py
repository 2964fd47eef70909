"""Each fitted person's preference, and what a fit remembers of them in place of their clicks."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from revealed.core.arrays import FloatArray, IntArray
from revealed.core.progress import Progress
from revealed.core.ranges import joined_ranges
from revealed.irl.inference.marginal.choices import Past
from revealed.irl.inference.marginal.kernels import Singles
from revealed.irl.inference.marginal.people import Estimates, Posterior, estimate_shares, summarise_past
from revealed.irl.shopping.browsing.model import BrowsingModel
from revealed.logs.sequences import Sequences


@dataclass(frozen=True, eq=False)
class Memory:
    """What it takes to go on with the fitted people and sessions. People with the same clicks share their rows."""

    past: Past
    """Its last row is for a person who is not known."""
    person_rows: IntArray
    states: Singles
    """``History.packed`` at the end of a session."""
    session_rows: IntArray

    def resume(
        self, sequences: Sequences, people: IntArray, sessions: IntArray
    ) -> tuple[Sequences, IntArray]:
        """Return ``sequences`` with the states from which they start, and each person's row of ``past``.

        ``people`` and ``sessions`` give the position of each among the fitted ones, or -1.
        """
        if (sessions >= 0).any():
            states = np.where(sessions[:, None] >= 0, self.states[self.session_rows[sessions]], np.nan)
            sequences = replace(sequences, states=states.astype(float))
        return sequences, np.where(people >= 0, self.person_rows[people], -1)


class People(NamedTuple):
    """Arrays are indexed [person], or [person, page] or [person, segment]."""

    preferences: Estimates
    segments: FloatArray
    """The chance of each segment, if the person is no outlier."""
    outlier: FloatArray
    memory: Memory
    unsettled: int


def estimate_people(
    model: BrowsingModel, sequences: Sequences, doubt: FloatArray, progress: Progress
) -> People:
    """``doubt`` [page] is the variance of the typical log preference. A preference includes the person's levels."""
    first, like = sequences.distinct()
    distinct = sequences.take(first)

    def work(_: IntArray, some: Sequences) -> tuple[FloatArray | Singles, ...]:
        choices, history = model.choices(some)
        posterior = Posterior.of(choices, model.prior)
        typical = np.add.reduceat(model.usual_preference(some), some.bounds[:-1]) / some.sizes[:, None]
        last = some.offsets[1:] - 1
        return (
            *estimate_shares(posterior, typical, doubt),
            softmax(posterior.evidence[:, :-1] + np.log(model.tastes.segment_shares), axis=1),
            posterior.membership[:, -1],
            *summarise_past(choices, posterior),
            history[last].after(some["choice"][last]).packed().astype(np.float32),
            np.full(1, float(posterior.unsettled)),
        )

    parts, done = [], 0
    for part in model.in_batches(distinct, work):
        parts.append(part)
        progress("Estimating each person's preference", done := done + len(part[0]), len(distinct))
    *shares, segments, outlier, tallies, odds, states, unsettled = map(
        np.concatenate, zip(*parts, strict=True)
    )
    nobody = Past.empty(1, len(model.pages))
    past = Past(np.vstack([tallies, nobody.tallies]), np.vstack([odds, nobody.odds]))
    sessions = joined_ranges(distinct.person_offsets[like], np.diff(sequences.person_offsets))
    memory = Memory(past, like.astype(np.int32), states, sessions.astype(np.int32))
    estimates = Estimates(*(values[like] for values in shares))
    return People(estimates, segments[like], outlier[like], memory, int(unsettled.sum()))
