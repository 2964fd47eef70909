"""How far an estimated reward is from the true one (docs/planning.md, "Validation")."""

import numpy as np
import pandas as pd

from revealed.agents.planning.decisions import observe
from revealed.agents.planning.planner import HIGHEST_DISCOUNT, Planner
from revealed.core.arrays import FloatArray
from revealed.envs.planning.mdp import FiniteMDP
from revealed.logs.planning import PlanningLog


def finite_discount(planner: Planner, discount: float) -> float:
    """A wrong reward can make an agent go on for ever, which an undiscounted score could not price."""
    return discount if planner.task.horizon else min(discount, HIGHEST_DISCOUNT)


def canonical(planner: Planner, reward: FloatArray, discount: float, goal: int) -> FloatArray:
    """Return the uniform policy's advantage of each open choice, scaled to length 1.

    Potential shaping and a positive factor leave it as it is. This is the value-adjusted canonical form of
    STARC (Skalse and others, 2024), with the Euclidean norm.
    """
    task, policy = planner.task, planner.uniform_policy(goal)
    values = planner.evaluate(policy, reward, discount)
    q = reward + discount * task.expected(values[task.move_next])
    advantage = (q - np.bincount(task.choice_state, policy[0] * q)[task.choice_state])[policy[0] > 0]
    length = np.linalg.norm(advantage)
    return np.asarray(advantage / length if length > 1e-9 * (1e-9 + np.abs(q).max()) else 0 * advantage)


def distance(planner: Planner, truth: FloatArray, estimate: FloatArray, discount: float, goal: int) -> float:
    """Return 0 for rewards that differ by shaping and scale, about 0.71 for unrelated ones, and 1 for opposites."""
    ours, theirs = (canonical(planner, reward, discount, goal) for reward in (truth, estimate))
    return float(np.linalg.norm(ours - theirs) / 2)


def correlation(truth: FloatArray, estimate: FloatArray) -> float:
    """Return the mean over people of the correlation across terms, from arrays [person, term]."""
    ours, theirs = (values - values.mean(axis=1, keepdims=True) for values in (truth, estimate))
    sizes = np.linalg.norm(ours, axis=1) * np.linalg.norm(theirs, axis=1)
    defined = sizes > 1e-12
    return float(np.mean((ours * theirs).sum(axis=1)[defined] / sizes[defined])) if defined.any() else np.nan


def transfer_error(truth: FloatArray, forecast: FloatArray) -> float:
    """Return the summed error in the visits to each state, over the true total."""
    return float(np.abs(forecast - truth).sum() / truth.sum())


def mean_features(log: PlanningLog, task: FiniteMDP) -> pd.DataFrame:
    """Return the mean features of each person's choices [person, term]: on a site, their visit shares."""
    decisions = observe(log, Planner(task))
    chosen = pd.DataFrame(task.features[decisions.choice].toarray(), columns=task.terms)
    return chosen.groupby(log.people[decisions.person]).mean().reindex(log.people, fill_value=0.0)


def reward_scale(rewards: FloatArray) -> FloatArray:
    """Return how far each of ``rewards`` [person, term] goes along their mean, with the terms standardised."""
    return np.asarray(rewards @ (rewards.mean(axis=0) / rewards.var(axis=0)))
