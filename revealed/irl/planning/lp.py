"""Linear programming for a reward under which the commonest choices are optimal (Ng and Russell, 2000, section 4).

It maximises Σ over visited states of the least p(Q(s, a*) − Q(s, a)) over other actions, with each coefficient
from −1 to 1, where a* is the commonest action, Q is under that policy, and p(x) is x, or 2x below 0.
"""

import numpy as np
import pandas as pd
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
    task, margins, owners = planner.task, [], []
    if task.horizon:
        raise ValueError("Linear programming assumes one policy at every step, so it takes no horizon.")
    for goal, chosen in decisions.by_goal.items():
        counts = np.bincount(decisions.choice[chosen], minlength=task.choices)
        best = np.lexsort((-counts, task.choice_state))[task.choice_offsets[task.choice_state]]
        policy = np.where(counts[best], best == np.arange(task.choices), planner.uniform_policy(goal))
        rivals = np.flatnonzero(planner.open_choices(goal) & (policy[0] == 0))
        # Under a policy with no noise, a choice's score is its advantage in each feature.
        plan = Plan(policy[0], min(discount, HIGHEST_DISCOUNT), np.zeros((1, task.end + 1)), policy)
        margins.append(-planner.scores(plan, 0 * rivals, rivals)[:, :-1])
        owners.append(goal * task.end + task.choice_state[rivals])
    margin, (owner, states) = np.concatenate(margins), pd.factorize(np.concatenate(owners))
    if len(margin) > MAX_CONSTRAINTS:
        raise ValueError(
            f"Linear programming takes up to {MAX_CONSTRAINTS:,} rival choices, not {len(margin):,}."
        )
    least = sparse.eye_array(len(states), format="csr")[owner]
    solved = linprog(
        np.repeat([0, -1], [len(task.terms), len(states)]),
        A_ub=sparse.block_array([[-slope * margin, least] for slope in (1, _PENALTY)]),
        b_ub=np.zeros(2 * len(owner)),
        bounds=[(0, 0) if term in held else (-1, 1) for term in task.terms] + [(None, None)] * len(states),
    )
    if solved.x is None:
        raise ValueError(f"The linear programme could not be solved: {solved.message}")
    return RewardEstimate(
        coefficients=solved.x[: len(task.terms)] + 0.0,
        discount=discount,
        model=OPTIMAL,
        converged=solved.success,
    )
