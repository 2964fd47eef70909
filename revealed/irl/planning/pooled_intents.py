"""The planner with several intents as a model for pooling: each person has their own reward for each intent."""

from collections.abc import Mapping, Sequence
from itertools import permutations, product
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag

from revealed.agents.model import Likelihood, Parameter
from revealed.agents.planning.decisions import trail
from revealed.agents.planning.hierarchical import PooledPlanners
from revealed.agents.planning.model import PlanningModel
from revealed.agents.planning.planner import Planner
from revealed.agents.planning.purposes import Purposes
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.compiled import kernel
from revealed.core.storable import storable
from revealed.envs.intents import START, Switching
from revealed.irl.intents import SWITCH_WIDTH, SwitchingTerms
from revealed.logs.planning import PlanningLog
from revealed.logs.sequences import Sequences

_NANOSECONDS_A_ROW = 8
"""Of the forward and backward passes, for each intent."""


@storable()
class PooledIntents(PooledPlanners):
    """``purposes`` gives the number of intents. A session's state is the chance of each.

    The last parameters are shared, and say how everybody switches. They are ``SwitchingTerms``, except that a state
    adds to the log odds of ending an intent through its features: the mean ones of the moves that lead there.
    """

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

        task, count = planner.task, len(purposes)
        into = sparse.eye_array(task.end + 1, task.end, format="csr")[task.move_next].T
        features = (into @ task.move_features).toarray() / into.sum(axis=1)[:, None].clip(1)
        features, kind = np.unique(features / scales[: len(terms)], axis=0, return_inverse=True)
        self._kind = np.append(kind, len(features))
        """Of each place. States with the same features are of one kind."""
        switches, numbers = SwitchingTerms(len(features), count), range(1, count + 1)
        by_feature = np.kron(features, np.eye(count).repeat(count - 1, axis=0))
        self._design = switches.design @ block_diag(np.eye(switches.local.start), by_feature)
        names = [f"starting with intent {each}" for each in numbers[1:]]
        names += [f"switching from intent {one} to {other}" for one, other in permutations(numbers, 2)]
        names += [f"ending intent {each} at {term}" for term in terms for each in numbers]
        centres = np.pad(switches.prior_mean[: switches.local.start], (0, count * len(terms)))
        self.parameters = [*self.parameters] + [
            Parameter(name, mean, width=SWITCH_WIDTH, shared=True)
            for name, mean in zip(names, centres.tolist(), strict=True)
        ]

    @property
    def terms(self) -> Sequence[str]:
        return self.purposes.terms

    def sequences(self, log: PlanningLog) -> Sequences:
        """Give the rows with no decision their states too, since people may switch there."""
        return super().sequences(log).with_columns(state=trail(log, self.planner.task)[0])

    def switching(self, position: FloatArray) -> Switching:
        """Return the chances of switching at one ``position`` [parameter]."""
        return Switching(self._tables(position)[self._kind])

    def likelihood(self, sequences: Sequences) -> Likelihood:
        events, choice = self._made(sequences)
        # Every goal's tallies lie end to end, after one for the rows with no decision.
        column, groups, size, paths = np.zeros(len(sequences["choice"]), int), [], 1, self._paths(sequences)
        for goal, people, tallies, rows, tally in self._tallies(sequences, events, choice):
            column[events[rows]] = size + tally
            groups.append((goal, people, tallies, slice(size, size := size + len(tallies.step))))

        def log_likelihood(positions: FloatArray) -> tuple[FloatArray, FloatArray | None]:
            behaviours, tables = self.behaviour(positions), self._tables(positions)
            chances = tuple(np.ones((len(self._intents), len(positions), size)))
            plans = []
            for (z, (own, plain)), (goal, people, tallies, at) in product(enumerate(self._intents), groups):
                given = behaviours[part := np.s_[:, people[:, None], own]].copy()
                chances[z][:, at], _, values = plain._chances(goal, tallies, given, False)
                plans.append((z, plain, goal, tallies, at, part, given, values))
            total, _, times, switches = _forward_backward(chances, column, tables, *paths)
            if self._horizon is None:
                return total, None
            # By Fisher's identity, each decision counts for an intent by the posterior chance of that.
            gradient = np.zeros_like(behaviours)
            for z, plain, goal, tallies, at, part, given, values in plans:
                weighted = tallies._replace(times=times[z, :, at].copy())
                gradient[part] += plain._chances(goal, weighted, given, True, values)[1]
            switches -= tables * np.einsum("...z->...", switches)[..., None]
            by_switching = switches.reshape(*total.shape, -1) @ self._design
            return total, np.dstack([self._unconstrained_gradient(positions, gradient), by_switching])

        return log_likelihood

    def probabilities(self, sequences: Sequences, positions: FloatArray) -> FloatArray:
        behaviours, choice = self.behaviour(positions), sequences["choice"].clip(0)
        each = [plain._probabilities(sequences, behaviours[..., own].copy()) for own, plain in self._intents]
        rows = np.arange(len(choice))
        chances = tuple(table[:, rows, choice].copy() for table in each)
        priors = _forward_backward(chances, rows, self._tables(positions), *self._paths(sequences))[1]
        return np.asarray(sum(prior[..., None] * table for prior, table in zip(priors, each, strict=True)))

    def cost(self, sequences: Sequences) -> FloatArray:
        return len(self._intents) * (1.3 * super().cost(sequences) + _NANOSECONDS_A_ROW * sequences.sizes)

    def _tables(self, positions: FloatArray) -> FloatArray:
        """Return the chances of switching, indexed [..., kind of place, intent before, intent after]."""
        odds = np.exp((positions[..., -self._design.shape[1] :] @ self._design.T).clip(-100, 100))
        odds = odds.reshape(*positions.shape[:-1], -1, len(self.purposes), len(self.purposes))
        return np.asarray(odds / np.einsum("...z->...", odds)[..., None])

    def _paths(self, sequences: Sequences) -> tuple[Any, ...]:
        """Return the last arguments of ``_forward_backward``."""
        count, first = len(self.purposes), sequences.offsets[:-1]
        starts = sequences.states if sequences.states.size else np.full((len(first), count), np.nan)
        places = sequences["state"].copy()
        places[first[np.isnan(starts[:, 0])]] = START
        return (
            self._kind[places],
            sequences.offsets,
            sequences.event_person,
            np.nan_to_num(starts, nan=1 / count),
        )


@kernel
def _forward_backward(
    chances: Any,
    column: IntArray,
    tables: Any,
    kind: IntArray,
    offsets: IntArray,
    person: IntArray,
    starts: Any,
) -> tuple[Any, Any, Any, Any]:
    """``Switching.filter`` and ``Filtered.smooth``, with one of ``tables`` for each draw and person.

    ``chances`` has an array [draw, ``column`` of a row] for each intent. It is a tuple, so that loops over it unroll.

    Returns:
        The log-likelihood [draw, person]; the priors [intent, draw, row]; the posteriors, summed to
        [intent, draw, column]; and the expected switches, indexed like ``tables``.
    """
    count, (draws, columns) = len(chances), chances[0].shape
    total, priors = np.zeros(tables.shape[:2]), np.empty((count, draws, len(kind)))
    times, switches = np.zeros((count, draws, columns)), np.zeros_like(tables)
    beliefs, ratios = np.empty((len(kind) + 1, count)), np.empty((len(kind), count))
    beta, ahead = np.empty(count), np.empty(count)
    for draw in range(draws):
        for session in range(len(starts)):
            first, last = offsets[session], offsets[session + 1]
            if first == last:
                continue
            table, expected = tables[draw, person[first]], switches[draw, person[first]]
            running = 1.0
            for z in range(count):
                beliefs[first, z], beta[z] = starts[session, z], 1.0
            for t in range(first, last):
                chance = 0.0
                for z in range(count):
                    prior = 0.0
                    for before in range(count):
                        prior += beliefs[t, before] * table[kind[t], before, z]
                    priors[z, draw, t], ratios[t, z] = prior, chances[z][draw, column[t]]
                    chance += prior * ratios[t, z]
                for z in range(count):
                    ratios[t, z] /= chance
                    beliefs[t + 1, z] = priors[z, draw, t] * ratios[t, z]
                running *= chance
                if not running > 1e-20 or t == last - 1:  # logarithms are slow, and so are taken seldom
                    total[draw, person[first]] += np.log(running)
                    running = 1.0
            for t in range(last - 1, first - 1, -1):
                for z in range(count):
                    ahead[z] = beta[z] * ratios[t, z]
                    times[z, draw, column[t]] += priors[z, draw, t] * ahead[z]
                for before in range(count):
                    beta[before] = 0.0
                    for z in range(count):
                        onward = table[kind[t], before, z] * ahead[z]
                        expected[kind[t], before, z] += beliefs[t, before] * onward
                        beta[before] += onward
    return total, priors, times, switches
