"""The baseline and the nuisance of ``identify`` and ``consistency`` in planning (docs/identity.md, "Tasks")."""

import pandas as pd

from revealed.agents.planning.decisions import observe
from revealed.agents.planning.planner import Planner
from revealed.envs.planning.mdp import FiniteMDP
from revealed.logs.planning import PlanningLog


def mean_features(log: PlanningLog, task: FiniteMDP) -> pd.DataFrame:
    """Return the mean features of each person's choices [person, term]: on a site, their visit shares."""
    decisions = observe(log, Planner(task))
    chosen = pd.DataFrame(task.features[decisions.choice].toarray(), columns=task.terms)
    return chosen.groupby(log.people[decisions.person]).mean().reindex(log.people, fill_value=0.0)


def reward_scale(rewards: pd.DataFrame) -> pd.Series:
    """Return how far each of ``rewards`` [person, term] goes along their mean, with the terms standardised."""
    return rewards @ (rewards.mean() / rewards.var())
