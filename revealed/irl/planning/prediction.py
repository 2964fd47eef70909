"""Predicting decisions that a fit has not seen, beside baselines."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from revealed.agents.model import model_name
from revealed.agents.planning.decisions import observe
from revealed.agents.planning.model import find_planning_model
from revealed.agents.planning.planner import Planner
from revealed.core.progress import Progress
from revealed.envs.planning.mdp import FiniteMDP
from revealed.irl.comparison import Comparison
from revealed.irl.held_out import split_log
from revealed.irl.planning.baselines import ChoiceCounts
from revealed.irl.planning.estimate import RewardEstimate
from revealed.irl.planning.fit import LEAST_CHANCE, PlanningFit
from revealed.irl.planning.likelihood import SharedLikelihood
from revealed.irl.planning.settings import AIRL_TIMESTEPS
from revealed.irl.planning.shared import fit_shared
from revealed.logs.continuation import continued_from
from revealed.logs.outline import LogOutline
from revealed.logs.planning import PlanningLog, StateReader
from revealed.logs.sources import Source

PLANNER, SHORT_SIGHTED = "planner", "short-sighted"


def read_planning_test(
    source: PlanningLog | Source, fitted: PlanningLog | LogOutline, task: FiniteMDP
) -> PlanningLog:
    """Read a test log as the log ``fitted``, or its outline, was read."""
    if fitted.outline().pages and not isinstance(source, PlanningLog):
        raise ValueError(
            "This is a planning fit of clicks, which cannot read another log: it keeps no URLs by which to match the "
            "pages. Its report scores held-out people. To predict new clicks, fit another reward."
        )
    log = StateReader(fitted.outline()).read(source, None, {})
    if (continued_from(log, fitted) >= 0).any() and task.horizon and task.first_step is None:
        raise ValueError(
            "With a horizon, a test log must have whole sessions, and not go on with fitted ones."
        )
    return log


def compare_planners(fit: PlanningFit, progress: Progress) -> Comparison | None:
    """Score one linear reward for everybody on held-out decisions, with look-ahead and without, beside the baselines.

    If the model has rivals, it and they are pooled briefly and scored too. So is a fit with intents or habits.
    Returns None if the log is too small, or
    the task too large.
    """
    planner, settings = fit.planner, fit.origin.settings
    if fit.too_large_to_compare:
        return None
    rivals = settings.rival_models()
    rivals.pop(model_name(find_planning_model(settings.model, settings.depth)), None)

    def linear(train: PlanningLog, test: PlanningLog, repeat: int) -> pd.DataFrame:
        seen, unseen = observe(train, planner), observe(test, planner)
        likelihood = SharedLikelihood(planner, seen)
        estimates = {
            PLANNER: fit_shared(likelihood, settings.discount).estimate,
            SHORT_SIGHTED: short_sighted(likelihood),
        }
        models = {name: each.chances(planner, unseen) for name, each in estimates.items()}
        chances = models | ChoiceCounts.of(planner, seen).chances(planner, unseen)
        return pd.DataFrame(chances, unseen.row).clip(lower=LEAST_CHANCE)

    def refitted(
        name: str, changes: dict[str, Any], train: PlanningLog, test: PlanningLog, repeat: int
    ) -> pd.DataFrame:
        return (
            fit.refit(train, brief=True, seed=settings.seed + repeat, **changes)
            .forecast(test)
            .chances.iloc[:, :1]
            .set_axis([name], axis=1)
        )

    pooled: Any = {"method": "maxent", "shared": False, "timesteps": AIRL_TIMESTEPS}
    changes = (
        {fit.label: {}, **{name: pooled | {"model": model} for name, model in rivals.items()}}
        if rivals or fit.estimate.purposes
        else {}
    )
    log = explicit(fit.log, planner)
    split = split_log(log, log.table["action"].notna().to_numpy(), fit.event)
    try:
        return split and split.compare(
            [partial(refitted, *each) for each in changes.items()], [linear], progress
        )
    except ValueError:  # a part with no decision that bears on the reward
        if rivals:
            raise
        return None


def explicit(log: PlanningLog, planner: Planner) -> PlanningLog:
    """Return ``log`` with every decision's action and goal in its own row, so that sessions can be cut anywhere."""
    decisions, action = observe(log, planner), np.full(len(log), -1)
    action[decisions.row] = planner.task.choice_action[decisions.choice]
    table = log.table.assign(action=pd.Categorical.from_codes(action, planner.task.actions))
    if "goal" in table:
        table["goal"] = table.groupby(["person", "session"])["goal"].transform("first")
    return replace(log, table=table)


def short_sighted(likelihood: SharedLikelihood) -> RewardEstimate:
    """Fit with a discount of 0. Where no feature differs between a state's actions, that is a uniform guess."""
    try:
        return fit_shared(likelihood, 0.0).estimate
    except ValueError:
        return RewardEstimate(coefficients=np.zeros(len(likelihood.task.terms)), discount=0.0)
