"""Evidence and predictions for any model under a fitted population (docs/inference.md, "Prediction").

Both are averages over weighted draws of a person's unconstrained parameters.
In a prediction each choice reweighs the draws. They are made afresh when few of them still count, and at the latest
when what is known of the person has grown by half. The work stays in proportion to the events.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from revealed.agents.model import Model
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.progress import Progress, silent
from revealed.core.ranges import joined_ranges
from revealed.core.threads import in_threads, pieces
from revealed.irl.inference import tuning
from revealed.logs.sequences import Sequences


class Particles(NamedTuple):
    """Importance draws from people's posteriors. Each array is indexed [draw, person, ...]."""

    positions: FloatArray
    components: IntArray
    log_weights: FloatArray

    def evidence(self) -> FloatArray:
        """Return the log probability of each person's choices, which is the log of their mean weight."""
        return np.asarray(logsumexp(self.log_weights, axis=0) - np.log(len(self.positions)))


class ImportanceSampler(ABC):
    """Draws some people's posteriors under a fitted population. Each method of fitting has its own proposal."""

    model: Model
    sequences: Sequences
    kinds: IntArray
    """People of one kind start from the same prior, so that equal sequences give them equal results."""
    earlier: Any = 0
    """The number of each person's fitted events, which lets their first draws serve for longer."""

    @abstractmethod
    def take(self, people: IntArray) -> Self:
        """Keep ``people``, in this order."""

    @abstractmethod
    def batches(self) -> list[IntArray]:
        """Cut the people into runs whose draws fit in memory."""

    @abstractmethod
    def particles(self, people: IntArray, seen: IntArray) -> Particles:
        """Draw the positions of ``people``, given the first ``seen`` events of each. The first call is for everyone."""

    def distinct(self) -> tuple[Self, IntArray]:
        """Return one person of each sequence and kind, and which of these each person is like."""
        labelled = self.sequences
        if np.ptp(self.kinds):
            labelled = labelled.with_columns(kind=self.kinds[labelled.event_person])
        first, like = labelled.distinct()
        return self.take(first), like

    def each(
        self,
        work: Callable[[Self], Sequence[NDArray[Any]]],
        progress: Progress = silent,
        batches: Sequence[IntArray] = (),
    ) -> list[NDArray[Any]]:
        """Do ``work`` on one batch of people after another, in threads, and join each of the arrays that it returns."""
        batches, parts = batches or self.batches(), []
        results = in_threads(lambda people: work(self.take(people)), batches)
        for people, part in zip(batches, results, strict=True):
            parts.append(part)
            progress("Fitting each person", int(people[-1]) + 1, len(self.sequences))
        return [np.concatenate(arrays) for arrays in zip(*parts, strict=True)]

    def posterior(self) -> Particles:
        """Draw everyone's positions, given all their events."""
        return self.particles(np.arange(len(self.sequences)), self.sequences.sizes)

    def evidence(self) -> FloatArray:
        """Return the log probability of each person's choices."""
        distinct, like = self.distinct()
        return distinct.each(lambda some: [some.posterior().evidence()])[0][like]

    def probabilities(self) -> FloatArray:
        """Return p(choice | the person's earlier events), indexed [event, choice]."""
        distinct, like = self.distinct()
        return distinct.each(lambda some: [some._filter()])[0][distinct.sequences.events(like)]

    def _filter(self) -> FloatArray:
        sizes, seen = self.sequences.sizes, np.zeros(len(self.sequences), dtype=np.int64)
        blocks, events = [], []
        while len(people := np.flatnonzero(seen < sizes)):
            until = np.minimum(seen + 2 + (seen + self.earlier) // 2, sizes)
            particles = self.particles(people, seen[people])
            block = self.sequences.take(people).first(until[people])
            chances, effective_draws = self.average(block, seen[people], particles)
            own = joined_ranges(self.sequences.bounds[:-1] + seen, until - seen)
            person, rank = self.sequences.event_person[own], self.sequences.ranks[own]
            soonest = seen + 1 + (seen + self.earlier) // tuning.SOONEST_REDRAW
            spent = (effective_draws < tuning.SPENT_PARTICLES) & (rank >= soonest[person])
            np.minimum.at(until, person[spent], rank[spent])
            blocks.append(chances[kept := rank < until[person]])
            events.append(own[kept])
            seen = until
        return np.concatenate(blocks)[np.argsort(np.concatenate(events))]

    def average(
        self, block: Sequences, seen: IntArray, particles: Particles
    ) -> tuple[FloatArray, FloatArray]:
        """Average p(choice) over the draws at each event past those ``seen``, reweighing them by each choice after.

        Also returns the effective draws [event].
        """
        positions, new = particles.positions, np.flatnonzero(block.ranks >= seen[block.event_person])
        # A few outsized weights would stand for the whole posterior, so the largest are made equal.
        log_weights = particles.log_weights.clip(max=np.sort(particles.log_weights, axis=0)[-tuning.CLIPPED])
        log_weights = np.fmax(log_weights, -1e9)
        person, choice = block.event_person[new], block["choice"][new]
        opening = np.searchsorted(person, person)
        top, total, squares = np.full(len(new), -np.inf), np.zeros((len(new), 1)), np.zeros(len(new))
        for draws in pieces(
            len(positions), max(tuning.BATCH_CELLS // (block.offsets[-1] * positions.shape[2]), 1)
        ):
            chances = np.nan_to_num(self.model.probabilities(block, positions[draws])[:, new], copy=False)
            each = np.log(np.maximum(chances[:, np.arange(len(new)), choice], 1e-300)) * (choice >= 0)
            before = each.cumsum(axis=1) - each
            logs = log_weights[draws, person] + before - before[:, opening]
            earlier, top = top, np.maximum(top, logs.max(axis=0))
            weights, faded = np.exp(logs - top), np.exp(earlier - top)
            total = total * faded[:, None] + np.einsum("de,dea->ea", weights, chances)
            squares = squares * faded**2 + np.square(weights).sum(axis=0)
        weight = np.maximum(total.sum(axis=1), 1e-300)
        return total / weight[:, None], weight**2 / squares
