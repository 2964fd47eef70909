"""Biases of a choice that the plan does not foresee (docs/planning.md, "Many terms").

A planned chance π becomes π exp(h · b), scaled to sum to 1, where h marks the habits that a choice would follow and b
is their strength. A choice *aims* at its likeliest next state.
"""

from collections.abc import Sequence

import numpy as np

from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.envs.planning.mdp import FiniteMDP

TURNING_BACK, STAYING = "turning back", "staying put"
_MOST_ACTIONS = 40
"""More names of actions than this are ids, as those of links are, and get no habits."""


def habits_in(task: FiniteMDP) -> tuple[str, ...]:
    """Name the habits that people could have in ``task``."""
    possible = {TURNING_BACK: reversible(task).any(), STAYING: (_aims(task) == task.choice_state).any()}
    actions = task.actions[np.unique(task.choice_action)]
    named = not task.links and len(actions) <= _MOST_ACTIONS
    return tuple(filter(possible.get, possible)) + tuple("action " + actions.astype(str)) * named


def reversible(task: FiniteMDP) -> BoolArray:
    """Return whether each move leads to another state, from which some choice aims back."""
    size, source = task.end + 1, task.move_state
    aimed = np.isin(task.move_next * size + source, task.choice_state * size + _aims(task))
    return np.asarray(aimed & (task.move_next != source))


def habit_marks(task: FiniteMDP, habits: Sequence[str], choice: IntArray, previous: IntArray) -> FloatArray:
    """Return h [row, habit] for each ``choice`` of somebody who came from the state ``previous``, or −1 for none."""
    aim = _aims(task)[choice]
    stays = aim == task.choice_state[choice]
    marks = np.array(habits, str) == np.array("action " + task.actions.astype(str), str)[:, None]
    marks = marks[task.choice_action[choice]]
    for name, follows in ((TURNING_BACK, (aim == previous) & ~stays), (STAYING, stays)):
        marks |= follows[:, None] & (np.array(habits, str) == name)
    return np.asarray(marks, float)


def _aims(task: FiniteMDP) -> IntArray:
    return task.move_next[np.lexsort((-task.move_probability, task.move_choice))[task.move_offsets[:-1]]]
