"""The planner with several intents as a model for pooling: each person has their own reward for each intent."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from revealed.agents.model import Likelihood
from revealed.agents.planning.decisions import trail
from revealed.agents.planning.hierarchical import PooledPlanners
from revealed.agents.planning.model import PlanningModel
from revealed.agents.planning.planner import Planner
from revealed.agents.planning.purposes import Purposes
from revealed.core.arrays import FloatArray
from revealed.core.storable import storable
from revealed.envs.intents import START, Filtered
from revealed.logs.planning import PlanningLog
from revealed.logs.sequences import Sequences

_NANOSECONDS_A_ROW = 20
"""Of the forward and backward passes, for each intent."""


@storable()
class PooledIntents(PooledPlanners):
    """Everybody switches as ``purposes`` says. A session's state is the chance of each intent."""

    def __init__(
        self,
        purposes: Purposes,
        planner: Planner,
        means: Mapping[str, float],
        discount: float,
        highest_discount: float | None,
        scales: FloatArray,
        model: PlanningModel,
    ) -> None:
        self.purposes = purposes
        super().__init__(planner, means, discount, highest_discount, scales, model)
        centre, terms = self.behaviour(self.centre), planner.task.terms
        self._intents = []
        """Each intent's columns of a behaviour, and what plans for it."""
        for own in (purposes.columns(intent, len(centre)) for intent in range(len(purposes))):
            typical = dict(zip(terms, centre[own], strict=False))
            self._intents.append((own, PooledPlanners(planner, typical, discount, None, model=model)))

    @property
    def terms(self) -> Sequence[str]:
        return self.purposes.terms

    def sequences(self, log: PlanningLog) -> Sequences:
        """Give the rows with no decision their states too, since people may switch there."""
        return super().sequences(log).with_columns(state=trail(log, self.planner.task)[0])

    def likelihood(self, sequences: Sequences) -> Likelihood:
        events = np.flatnonzero(sequences["choice"] >= 0)
        choice = self.planner.task.choice_offsets[sequences["state"][events]] + sequences["choice"][events]
        by_event, groups = sparse.eye_array(len(sequences["choice"]), format="csr"), []
        for goal, people, tallies, rows, tally in self._tallies(sequences, events, choice):
            by_tally = _totals(tally, len(tallies.step)) @ by_event[events[rows]]
            groups.append((goal, people, tallies, events[rows], tally, by_tally))
        by_person = _totals(sequences.event_person, len(sequences))

        def log_likelihood(positions: FloatArray) -> tuple[FloatArray, FloatArray | None]:
            behaviours = self.behaviour(positions)
            chances = np.ones((len(self._intents), len(sequences["choice"]), len(positions)))
            for emitted, (own, plain) in zip(chances, self._intents, strict=True):
                for goal, people, tallies, rows, tally, _ in groups:
                    planned = plain._chances(goal, tallies, _part(behaviours, people, own), False)[0]
                    emitted[rows] = planned.T.take(tally, axis=0)
            filtered = self._filter(sequences, chances)
            total, gradient = (by_person @ np.log(filtered.likelihoods)).T, np.zeros_like(behaviours)
            if self._horizon is None:
                return total, None
            # By Fisher's identity, each decision counts for an intent by the posterior chance of that.
            for posterior, (own, plain) in zip(filtered.smooth()[0], self._intents, strict=True):
                for goal, people, tallies, *_, by_tally in groups:
                    weighted = tallies._replace(times=np.ascontiguousarray((by_tally @ posterior).T))
                    slopes = plain._chances(goal, weighted, _part(behaviours, people, own), True)[1]
                    gradient[:, people[:, None], own] += slopes
            return total, self._unconstrained_gradient(positions, gradient)

        return log_likelihood

    def probabilities(self, sequences: Sequences, positions: FloatArray) -> FloatArray:
        behaviours, choice = self.behaviour(positions), sequences["choice"].clip(0)
        each = np.array(
            [plain._probabilities(sequences, behaviours[..., own].copy()) for own, plain in self._intents]
        )
        priors = self._filter(sequences, each[:, :, np.arange(len(choice)), choice].mT).priors
        return np.asarray(np.einsum("zed,zdec->dec", priors, each))

    def cost(self, sequences: Sequences) -> FloatArray:
        return len(self._intents) * (1.7 * super().cost(sequences) + _NANOSECONDS_A_ROW * sequences.sizes)

    def _filter(self, sequences: Sequences, chances: FloatArray) -> Filtered:
        starts = sequences.states if sequences.states.size else np.full((len(sequences.lengths), 1), np.nan)
        places, fresh = sequences["state"].copy(), np.isnan(starts[:, 0])
        places[sequences.offsets[:-1][fresh]] = START
        starts = np.nan_to_num(starts, nan=1 / len(chances))
        return self.purposes.switching.filter(chances, places, sequences.offsets, starts)


def _part(behaviours: FloatArray, people: Any, columns: Any) -> FloatArray:
    return np.asarray(behaviours.take(people, axis=1).take(columns, axis=2))


def _totals(group: Any, groups: int) -> sparse.csr_array:
    """Return the matrix [group, row] that sums rows by their ``group``."""
    return sparse.eye_array(groups, format="csr")[group].T.tocsr()
