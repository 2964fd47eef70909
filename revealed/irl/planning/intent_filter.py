"""The forward filter of people with intents and habits: what is known of them after each row of a log."""

import numpy as np

from revealed.agents.planning.decisions import observe, trail
from revealed.agents.planning.habits import habit_marks
from revealed.agents.planning.planner import Planner
from revealed.core.arrays import FloatArray, IntArray
from revealed.envs.intents import Filtered
from revealed.irl.intents import SwitchingTerms
from revealed.irl.planning.estimate import RewardEstimate
from revealed.logs.planning import PlanningLog


class IntentFilter:
    """What an ``estimate`` with ``Purposes`` says of each *offer* in ``log``: a choice at one of its decisions.

    Args:
        log: Any log in the planner's task.
        planner: Of the fitted task.
        estimate: Its point estimate is used.
        people: Each person's row of its behaviours. With −1, or with none given, they have the mean one.
        ends: For each session, a row of an earlier log's ``ends`` from which it goes on, or NaN.
    """

    def __init__(
        self,
        log: PlanningLog,
        planner: Planner,
        estimate: RewardEstimate,
        people: IntArray | None = None,
        ends: FloatArray | None = None,
    ) -> None:
        assert estimate.purposes is not None
        task, decisions = planner.task, observe(log, planner)
        self.log, self.switching, count = log, estimate.purposes.switching, len(estimate.purposes)
        (self.state, self.places, previous), first = trail(log, task), log.offsets[:-1]
        self._starts = np.full((len(first), count), 1 / count)
        if ends is not None:
            first = first[on := np.isfinite(ends[:, 0])]
            self.places[first] = self.state[first]
            self._starts[on] = ends[on, :-1]
            previous[first] = ends[on, -1]

        offers, self.decision = decisions.offers(task)
        self.offers, self.taken = offers, offers.choice == decisions.choice[self.decision]
        person = np.full(len(offers), -1) if people is None else people[offers.person]
        planners = estimate.people_and_mean()
        marks = habit_marks(task, estimate.purposes.habits, offers.choice, previous[offers.row])
        biases, lapse = np.exp(np.vecdot(marks, planners.habits[person])), planners.lapses[person]
        planned = (offers.chances(each.plans(planner.warm()), person) for each in planners.by_intent())
        meant = np.array([self.normalised(each * biases) for each in planned])
        self.chances = (1 - lapse) * meant + lapse * offers.at_random(planner)
        """Under each intent, indexed [intent, offer]."""

    def normalised(self, weights: FloatArray) -> FloatArray:
        """Scale ``weights`` [offer] to sum to 1 in each decision."""
        return np.asarray(weights / np.bincount(self.decision, weights)[self.decision])

    def filter(self, chances: FloatArray) -> Filtered:
        """Run the forward pass, with these ``chances`` [intent, offer]."""
        emitted = np.ones((len(chances), len(self.log), 1))
        emitted[:, self.offers.row[self.taken], 0] = chances[:, self.taken]
        return self.switching.filter(emitted, self.places, self.log.offsets, self._starts)

    def predicted(self, chances: FloatArray) -> FloatArray:
        """Return the chance of each offer given the earlier rows, from these ``chances`` [intent, offer]."""
        return np.asarray((self.filter(chances).priors[:, self.offers.row, 0] * chances).sum(axis=0))

    @property
    def beliefs(self) -> FloatArray:
        """The chance of each intent given the rows up to this one, indexed [row, intent].

        An action that only the next row shows does not count yet.
        """
        filtered, table = self.filter(self.chances), self.log.table
        shown = table["action"].notna() if "action" in table else False
        return np.asarray(np.where(shown, filtered.beliefs[..., 0], filtered.priors[..., 0]).T)

    @property
    def totals(self) -> FloatArray:
        """``Intents.totals`` of the log."""
        terms = SwitchingTerms(len(self.switching.chances) - 1, len(self.switching))
        return terms.totals(self.places, self.filter(self.chances).smooth()[1])

    @property
    def ends(self) -> FloatArray:
        """What it takes to go on with each session: its last beliefs, and then its last state."""
        return np.asarray(np.c_[self.beliefs, self.state][self.log.offsets[1:] - 1])
