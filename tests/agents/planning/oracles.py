"""Slow, literal versions of the planner, and small random tasks to try it on."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from revealed.envs.planning.mdp import FiniteMDP
from revealed.logs.planning import read_planning_log


def random_task(seed, states=6, actions=3, terms=3, outcomes=2, ending=True, horizon=None):
    """Some actions are missing, and some moves end the session."""
    rng = np.random.default_rng(seed)
    rows = [
        (state, action, following, chance)
        for state in range(states)
        for action in range(actions)
        if action < 2 or rng.random() < 0.7
        for following, chance in zip(
            rng.choice(np.arange(-ending, states), outcomes, replace=False),
            rng.dirichlet(np.ones(outcomes)),
            strict=True,
        )
    ]
    state, action, following, chance = map(np.array, zip(*rows, strict=True))
    task = FiniteMDP.from_moves(
        [f"s{number}" for number in range(states)],
        state,
        following,
        rng.standard_normal((len(rows), terms)),
        [f"t{number}" for number in range(terms)],
        actions=[f"a{number}" for number in range(actions)],
        action=action,
        probability=chance,
    )
    return replace(task, horizon=horizon)


def dense_transitions(task):
    """[choice, state or end]."""
    matrix = np.zeros((task.choices, task.end + 1))
    np.add.at(matrix, (task.move_choice, task.move_next), task.move_probability)
    return matrix


def value_iteration(task, reward, discount, soft=True, sweeps=400):
    transitions, values = dense_transitions(task), np.zeros(task.end + 1)
    for _ in range(task.horizon or sweeps):
        q = np.full((task.end, len(task.actions)), -np.inf)
        q[task.choice_state, task.choice_action] = reward + discount * transitions @ values
        values[:-1] = logsumexp(q, axis=1) if soft else q.max(axis=1)
    return values


def autograd_log_likelihood(task, decisions, parameters, sweeps=120):
    """Unrolled value iteration in torch. ``parameters``: the coefficients, the discount and the lapse rate."""
    import torch

    parameters = torch.tensor(parameters, requires_grad=True)
    reward, (discount, lapse) = torch.tensor(task.features.toarray()) @ parameters[:-2], parameters[-2:]
    transitions, values = torch.tensor(dense_transitions(task)), torch.zeros(task.end + 1).double()
    place, policies = (torch.tensor(task.choice_state), torch.tensor(task.choice_action)), []
    for _ in range(task.horizon or sweeps):
        q = torch.full((task.end, len(task.actions)), -torch.inf).double()
        q = q.index_put(place, reward + discount * transitions @ values)
        values = torch.cat([q.logsumexp(1), values[-1:]])
        policies.insert(0, q.softmax(1)[place])
    planned = torch.stack(policies)[decisions.step, decisions.choice]
    total = torch.log((1 - lapse) * planned + lapse / torch.tensor(task.degrees[decisions.state])).sum()
    total.backward()
    return total.item(), parameters.grad.numpy()


def paths(task, state, goal, longest):
    """Yield every sequence of choices from ``state`` that first arrives at ``goal``, in a task of certain moves."""
    if state == goal:
        yield []
    elif longest and state < task.end:
        for choice in range(*task.choice_offsets[state : state + 2]):
            for rest in paths(task, task.move_next[choice], goal, longest - 1):
                yield [choice, *rest]


def log_of(*sessions, **columns):
    """One person for each session, which is a string of states."""
    rows = [
        (f"p{n}", "0", step, state)
        for n, each in enumerate(sessions)
        for step, state in enumerate(each.split())
    ]
    return read_planning_log(
        pd.DataFrame(rows, columns=["person", "session", "step", "state"]).assign(**columns)
    )


def moves_of(*rows, columns=("state", "next", "cost")):
    return pd.DataFrame(rows, columns=list(columns))
