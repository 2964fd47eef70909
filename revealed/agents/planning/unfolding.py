"""A larger task in which people with intents and habits have no memory, so that they walk as plain planners do.

Its states, or *nodes*, are a state of the task, the state before it if they could turn back there, and an intent.
A move of the task and the switch that follows it are one move between nodes.
"""

from dataclasses import replace
from functools import lru_cache

import numpy as np
import pandas as pd
from scipy import sparse

from revealed.agents.planning.habits import TURNING_BACK, habit_marks, reversible
from revealed.agents.planning.people import Planners, Policies
from revealed.agents.planning.planner import Planner
from revealed.agents.planning.purposes import Purposes
from revealed.core.arrays import FloatArray
from revealed.core.ranges import joined_ranges


class Unfolded:
    """The nodes of the ``base`` planner's task. A session starts in the node ``state × intents + intent``."""

    def __init__(self, base: Planner, purposes: Purposes) -> None:
        task, count = base.task, len(purposes)
        self.base, self.switching, going = base, purposes.switching_in(task), task.move_next < task.end
        remembered = reversible(task) & (TURNING_BACK in purposes.habits)
        keys = (task.move_state + 1) * remembered * task.end + task.move_next * going
        keys, arrival = np.unique(np.append(keys, np.arange(task.end)), return_inverse=True)
        previous, self.state = np.divmod(keys.repeat(count), task.end)
        """The task's state, indexed [node]."""
        node, self.choice = task.choices_at(self.state)
        """The task's choice, indexed [choice at a node]."""
        self._intent = node % count
        self._marks = habit_marks(task, purposes.habits, self.choice, previous[node] - 1)
        outcomes = np.diff(task.move_offsets)[self.choice]
        move = joined_ranges(task.move_offsets[self.choice], outcomes)
        following = arrival[move, None] * count + np.arange(count)
        switches = self.switching.chances[task.move_next[move], self._intent.repeat(outcomes)]
        nodes = replace(
            task,
            states=pd.RangeIndex(len(self.state)),
            choice_offsets=np.append(0, task.degrees[self.state].cumsum()),
            choice_action=task.choice_action[self.choice],
            move_offsets=np.append(0, count * outcomes.cumsum()),
            move_next=np.where(going[move, None], following, len(self.state)).ravel(),
            move_probability=(task.move_probability[move, None] * switches).ravel(),
            move_features=sparse.csr_array((following.size, 0)),
        )
        self.planner = Planner(nodes)

    def policies(self, people: Planners) -> Policies:
        """Return what ``people`` do at each node."""
        each = [plain.plans(self.base.warm()) for plain in people.by_intent()]
        at_random = lru_cache(1)(self.base.uniform_policy)

        def policy(person: int, goal: int) -> FloatArray:
            planned = np.stack([own(person, goal) for own in each], axis=1)[:, self._intent, self.choice]
            weights = np.ascontiguousarray(planned * np.exp(self._marks @ people.habits[person]))
            meant, lapse = weights / (self.planner.by_state(np.add, weights) + 1e-300), people.lapses[person]
            return np.asarray((1 - lapse) * meant + lapse * at_random(goal)[:, self.choice])

        return policy
