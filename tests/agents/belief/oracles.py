"""Slow, literal versions of the belief algorithms, and small random problems to try them on."""

from copy import deepcopy
from dataclasses import replace
from itertools import pairwise, product

import numpy as np
from scipy.special import softmax

from revealed.agents.belief.batch import input_column
from revealed.agents.belief.latent import BeliefModel
from revealed.agents.belief.learner import Rules
from revealed.envs.belief.task import BeliefTask
from revealed.logs.events import MISSED, BeliefLog


def random_problem(seed, states, lengths, *, by_action=False, missed=0.2, observations=3, actions=2):
    """A task, beliefs, and a log of arbitrary symbols."""
    rng = np.random.default_rng(seed)

    def rows(*shape):
        return rng.dirichlet(np.ones(shape[-1]), shape[:-1])

    shapes = (actions, states, states), ((actions,) if by_action else ()) + (states, observations)
    task = BeliefTask(
        *(rows(*shape) for shape in shapes), rng.random((states, actions)), 0.7, 3, rows(states)
    )
    absent = rng.random(sum(lengths)) < missed
    symbols = (
        np.where(absent, MISSED, rng.integers(count, size=len(absent))) for count in (actions, observations)
    )
    log = BeliefLog.from_arrays(*symbols, lengths, np.arange(len(lengths)) // 2)
    return task, BeliefModel(*(rows(*shape) for shape in shapes)), log


def trials_of(log, task):
    return Rules.of_task(task).trials(log)


def sessions(log):
    return [list(zip(log.actions[a:b], log.observations[a:b], strict=True)) for a, b in pairwise(log.offsets)]


def soft_value_iteration(task, transition):
    values = np.zeros(task.states)
    for _ in range(400):
        q = task.reward + task.discount * (transition @ values).T
        values = np.log(np.exp(task.rationality * q).sum(axis=1)) / task.rationality
    return np.exp(task.rationality * (q - values[:, None]))


def enumerate_paths(task, model, session, joint=False):
    """Sum over every hidden path: the likelihood, the posterior [step, state] and the moves [action, i, j]."""
    policy, moves = soft_value_iteration(task, model.transition), model.transition
    signals = np.broadcast_to(model.emission, (task.actions, task.states, task.observations))
    total, posterior, counts = 0, np.zeros((len(session), task.states)), np.zeros(moves.shape)
    for path in product(range(task.states), repeat=len(session) + 1):
        chance, taken = task.initial[path[0]], np.zeros(moves.shape)
        for (a, o), (i, j) in zip(session, pairwise(path), strict=True):
            if a == MISSED:
                ways = policy[i] * moves[:, i, j]
                chance *= ways.sum()
                taken[:, i, j] += ways / ways.sum()
            else:
                evidence = 1 if joint else moves[a, i] @ signals[a, :, o]
                chance *= policy[i, a] * moves[a, i, j] * signals[a, j, o] / evidence
                taken[a, i, j] += 1
        total += chance
        posterior[range(len(session)), path[:-1]] += chance
        counts += chance * taken
    return total, posterior / total, counts / total


def torch_log_chances(task, transition, emission, log):
    """Return log p(action | earlier trials) for each trial played, differentiably."""
    import torch

    values, reward = torch.zeros(task.states, dtype=torch.float64), torch.tensor(task.reward)
    for _ in range(80):
        q = reward + task.discount * (transition @ values).T
        values = torch.logsumexp(task.rationality * q, 1) / task.rationality
    policy, signals = torch.softmax(task.rationality * q, 1), emission.expand(task.actions, -1, -1)
    terms = []
    for session in sessions(log):
        latent = torch.tensor(task.initial)
        for a, o in session:
            if a == MISSED:
                latent = torch.einsum("i,ia,aij->j", latent, policy, transition)
                continue
            terms.append(torch.log(chance := latent @ policy[:, a]))
            kernel = transition[a] * signals[a, :, o]
            latent = (latent * policy[:, a] / chance) @ (kernel / kernel.sum(1, keepdim=True))
    return torch.stack(terms)


def tiger_value_iteration(accuracy, discount, leads=150):
    """Return Q [lead from -leads to leads, action] by Bayes' rule and plain value iteration."""
    odds = (accuracy / (1 - accuracy)) ** np.arange(-leads, leads + 1.0).clip(-100, 100)
    right, values = odds / (1 + odds), np.zeros(2 * leads + 1)
    up = right * accuracy + (1 - right) * (1 - accuracy)
    for _ in range(700):
        padded = np.pad(values, 1, "edge")
        listen = -1 + discount * (up * padded[2:] + (1 - up) * padded[:-2])
        doors = (
            np.array([10 * right - 100 * (1 - right), 10 * (1 - right) - 100 * right])
            + discount * values[leads]
        )
        values = np.maximum(listen, doors.max(axis=0))
    return np.stack([listen, *doors], axis=1)


def plain_python(model, log, values, rows=None):
    """Play a learner's own methods, uncompiled and in the log's order, and return p(action) [event, action]."""
    trials, learners, chances = model.sequences(log), {}, []
    owner = trials.event_person if model.carries_over else np.arange(len(log.lengths)).repeat(log.lengths)
    for event, row in enumerate(trials.event_person if rows is None else rows):
        stream = owner[event], model.apart and trials["stimulus"][event]
        learner = learners.get(stream) or deepcopy(model.learner)
        if not np.array_equal(getattr(learner, "parameter_values", None), values[row]):
            vars(learner).update(zip(model.names, values[row], strict=True), parameter_values=values[row])
            learner.prepare()
        if stream not in learners:
            learner.start()
            learners[stream] = learner
        vars(learner).update({name: trials[input_column(name)][event] for name in model.inputs})
        is_open = np.array([not trials["closed"][event] >> each & 1 for each in range(model.rules.actions)])
        preferences = np.where(is_open, [learner.choose(each) for each in range(len(is_open))], -np.inf)
        chances.append((1 - learner.lapse) * softmax(preferences) + learner.lapse * is_open / is_open.sum())
        action, observation = int(trials["choice"][event]), int(trials["observation"][event])
        if MISSED in (action, observation):
            learner.miss()
        else:
            learner.update(action, observation, trials["pay"][event])
        learner.last = learner.last if action == MISSED else action
    return np.array(chances)


def hint_task(**changes):
    """A reversal task in which action 2 pays nothing and shows the better arm."""
    pays = [[0.2, 0.8, 0, 0], [0.8, 0.2, 0, 0]]
    named = [["rest", "pay_rate", 0, 0], ["pay_rate", "rest", 0, 0]]
    hint = [[0, 0, 1, 0], [0, 0, 0, 1]]
    believed = {
        "transition": [[["rest", "switch"], ["switch", "rest"]]] * 3,
        "emission": [named, named[::-1], hint],
        "reward": [[0.8, 0.2, "hint"], [0.2, 0.8, "hint"]],
    }
    tables = [[[0.9, 0.1], [0.1, 0.9]]] * 3, [pays, pays[::-1], hint], [[0.8, 0.2, 0.2], [0.2, 0.8, 0.2]]
    return replace(BeliefTask(*tables, 0.9, 8, believed=believed), **changes)
