"""One version of a task, with sessions that start and are cut as a log's were."""

from collections.abc import Iterator
from functools import lru_cache, partial

import numpy as np
import pandas as pd

from revealed.agents.planning.decisions import SessionDesign
from revealed.agents.planning.people import Planners, Policies
from revealed.agents.planning.planner import Planner
from revealed.agents.planning.unfolding import Unfolded
from revealed.agents.planning.walking import expected_visits
from revealed.core.arrays import FloatArray
from revealed.envs.intents import START
from revealed.envs.planning.mdp import NO_GOAL


class World:
    """The planner's task, with ``sessions`` whose states are positions in ``names``.

    Sessions that can no longer reach their goal are left out.
    """

    def __init__(self, planner: Planner, sessions: SessionDesign, names: pd.Index) -> None:
        self.planner, self.task, self.sessions = planner.warm(), planner.task, sessions
        self._unfolded = lru_cache(1)(partial(Unfolded, self.planner))
        starts, position = sessions.starts, np.append(self.task.states.get_indexer(names), NO_GOAL)
        state, goal = position[starts["state"]], position[starts["goal"]]
        for lacking in starts["state"][state < 0][:1]:
            raise ValueError(
                f"Sessions start in the state {names[lacking]!r}, which the new moves do not have."
            )
        self.reached = (starts["goal"] == NO_GOAL).to_numpy(copy=True)
        """Whether each row of ``sessions.starts`` can still arrive."""
        for target, rows in starts.groupby(goal).indices.items():
            if target != NO_GOAL:
                self.reached[rows] = ~planner.reach.stranded(target, state[rows])
        if not self.reached.any():
            raise ValueError(
                f"Under the new moves no session can reach its goal, such as {names[starts['goal'].iloc[0]]!r} from "
                f"the state {names[starts['state'].iloc[0]]!r}."
            )
        self.starts = starts.assign(state=state, goal=goal)[self.reached]
        self._arrays = self.starts[["state", "sessions"]].to_numpy()
        self.groups = {
            personal: self.starts.groupby([self.starts["person"] * personal, "goal", "step"]).indices
            for personal in (False, True)
        }
        """The rows of ``starts`` for each person, goal and first step. Unless personal, everybody is person 0."""

    def plans(self, personal: bool) -> Iterator[tuple[int, int, int, FloatArray]]:
        """Yield each person, goal and first step, with the share of all sessions that start so in each state."""
        states, counts = self._arrays.T
        for (person, goal, step), rows in self.groups[personal].items():
            yield person, goal, step, np.bincount(states[rows], counts[rows], self.task.end) / counts.sum()

    def visits_of(self, people: Planners) -> FloatArray:
        """Return the ``visits`` of ``people``: one for each person of the sessions, or one for all."""
        personal = len(people.behaviours) > 1
        if not people.purposes:
            return self.visits(people.policies(self.planner), personal)
        nodes = self._unfolded(people.purposes)
        return np.asarray(
            np.bincount(nodes.state, self.visits(nodes.policies(people), personal, nodes)), float
        )

    def visits(self, policies: Policies, personal: bool, nodes: Unfolded | None = None) -> FloatArray:
        """Return the expected visits [state, or node] in a session. They are NaN if some sessions never end."""
        planner, first = (nodes.planner, nodes.switching.chances[START, 0]) if nodes else (self.planner, [1])
        total = np.zeros(planner.task.end)
        for person, goal, step, start in self.plans(personal):
            policy, observed = policies(person, goal)[step:], self.sessions.observed[step]
            start = np.append(np.outer(start, first), np.zeros(len(total) - len(start) * len(first)))
            total += start.sum() * expected_visits(planner, policy, start / start.sum(), observed)
        return total
