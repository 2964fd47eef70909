"""Linear programming for a reward under which the commonest choices are optimal (Ng and Russell, 2000, section 4).

It maximises Σ over visited states of the least p(Q(s, a*) − Q(s, a)) over other actions, with each coefficient
from −1 to 1, where a* is the commonest action, Q is under that policy, and p(x) is x, or 2x below 0.
"""

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from revealed.agents.planning.decisions import Decisions
from revealed.agents.planning.model import OPTIMAL
from revealed.agents.planning.planner import HIGHEST_DISCOUNT, Planner
from revealed.envs.planning.mdp import NO_GOAL
from revealed.irl.planning.estimate import RewardEstimate

_PENALTY = 2.0
MAX_CONSTRAINTS = 200_000


def fit_lp(planner: Planner, decisions: Decisions, discount: float, held: list[str]) -> RewardEstimate:
    """Return the reward, up to its scale. The ``held`` terms are worth 0."""
    task, terms = planner.task, len(planner.task.terms)
    if task.horizon:
        raise ValueError("Linear programming assumes one policy at every step, so it takes no horizon.")
    margins, owners, states = [], [], 0
    for goal, chosen in decisions.by_goal.items():
        is_open = planner.open_choices(goal)
        counts = np.bincount(decisions.choice[chosen], minlength=task.choices)
        best = np.lexsort((-counts, task.choice_state))[task.choice_offsets[task.choice_state]]
        visited = counts[best] > 0
        policy = np.where(visited, best == np.arange(task.choices), planner.uniform_policy(goal)[0])
        rivals = np.flatnonzero(visited & is_open & (policy == 0))
        gaps = np.empty((len(rivals), terms))
        for term in range(terms):
            feature = task.features[:, [term]].toarray()[:, 0]
            values = planner.evaluate(policy[None], feature, min(discount, HIGHEST_DISCOUNT))
            q = feature + discount * task.expected(values[task.move_next])
            gaps[:, term] = q[best[rivals]] - q[rivals]
        distinct, owner = np.unique(task.choice_state[rivals], return_inverse=True)
        margins.append(gaps)
        owners.append(states + owner)
        states += len(distinct)
    margin, owner = np.concatenate(margins), np.concatenate(owners)
    if len(margin) > MAX_CONSTRAINTS:
        raise ValueError(
            f"Linear programming takes up to {MAX_CONSTRAINTS:,} rival choices, not {len(margin):,}."
        )
    if discount == 1 and NO_GOAL in decisions.by_goal:
        planner.first_values(np.zeros(task.choices), discount, NO_GOAL)  # refuses a task that need not end
    least = sparse.csr_array((np.ones(len(owner)), (np.arange(len(owner)), owner)))
    solved = linprog(
        np.append(np.zeros(terms), -np.ones(states)),
        A_ub=sparse.block_array([[sparse.csr_array(-slope * margin), least] for slope in (1, _PENALTY)]),
        b_ub=np.zeros(2 * len(owner)),
        bounds=[(0, 0) if term in held else (-1, 1) for term in task.terms] + [(None, None)] * states,
    )
    if solved.x is None:
        raise ValueError(f"The linear programme could not be solved: {solved.message}")
    return RewardEstimate(
        coefficients=solved.x[:terms] + 0.0, discount=discount, model=OPTIMAL, converged=solved.success
    )
