"""Linear programming for a reward under which the commonest choices are optimal (Ng and Russell, 2000, section 4).

It maximises Σ over visited states of the least p(Q(s, a*) − Q(s, a)) over other actions, with each coefficient
from −1 to 1, where a* is the commonest action, Q is under that policy, and p(x) is x, or 2x below 0.
"""

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from revealed.agents.planning.bellman import Plan
from revealed.agents.planning.decisions import Decisions
from revealed.agents.planning.model import OPTIMAL
from revealed.agents.planning.planner import HIGHEST_DISCOUNT, Planner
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
        # Under a policy with no noise, a choice's score is its advantage in each feature.
        plan = Plan(0 * policy, min(discount, HIGHEST_DISCOUNT), np.zeros((1, task.end + 1)), policy[None])
        gaps = -planner.scores(plan, 0 * rivals, rivals)[:, :-1]
        distinct, owner = np.unique(task.choice_state[rivals], return_inverse=True)
        margins.append(gaps)
        owners.append(states + owner)
        states += len(distinct)
    margin, owner = np.concatenate(margins), np.concatenate(owners)
    if len(margin) > MAX_CONSTRAINTS:
        raise ValueError(
            f"Linear programming takes up to {MAX_CONSTRAINTS:,} rival choices, not {len(margin):,}."
        )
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
