"""Predicting decisions that a fit has not seen, beside baselines."""

import numpy as np
import pandas as pd

from revealed.agents.planning.decisions import observe
from revealed.envs.planning.mdp import FiniteMDP
from revealed.irl.comparison import Comparison
from revealed.irl.planning.baselines import FEWEST_UNITS, ChoiceCounts
from revealed.irl.planning.estimate import RewardEstimate
from revealed.irl.planning.fit import LEAST_CHANCE, PlanningFit
from revealed.irl.planning.likelihood import SharedLikelihood
from revealed.irl.planning.shared import fit_shared
from revealed.logs.continuation import continued_from
from revealed.logs.outline import LogOutline
from revealed.logs.planning import PlanningLog, StateReader
from revealed.logs.sources import Source

PLANNER, SHORT_SIGHTED = "planner", "short-sighted"
_HELD_OUT = 0.2
_MOST_WORK = 2_000_000
"""Above this ``SharedLikelihood.work``, fitting twice more for a held-out check would take longer than it is worth."""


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


def compare_look_ahead(fit: PlanningFit) -> Comparison | None:
    """Score one linear reward, with look-ahead and without, on a fifth of the people, beside the baselines.

    A log with few people is split by session. Returns None if the log is too small or the task too large.
    """
    log, planner, rng = fit.log, fit.planner, np.random.default_rng(fit.origin.settings.seed)
    unit = log.session_person if len(log.people) >= FEWEST_UNITS else np.arange(len(log.lengths))
    work = len(fit.task.move_next) * planner.steps * fit.sessions.starts["goal"].nunique()
    if unit[-1] + 1 < FEWEST_UNITS or work > _MOST_WORK:
        return None
    held_out = (rng.permutation(unit[-1] + 1) < _HELD_OUT * (unit[-1] + 1))[unit]
    try:
        train, test = (observe(log.select_sessions(part), planner) for part in (~held_out, held_out))
        likelihood = SharedLikelihood(planner, train)
        ahead = fit_shared(
            likelihood, fit.estimate.discount if fit.identification.discount == "given" else None
        )
    except ValueError:  # a part with no decisions, or none that bears on the reward
        return None
    estimates = {PLANNER: ahead.estimate, SHORT_SIGHTED: short_sighted(likelihood)}
    models = {name: each.chances(planner, test) for name, each in estimates.items()}
    chances = pd.DataFrame(models | ChoiceCounts.of(planner, train).chances(planner, test), test.row)
    return Comparison.of(chances.clip(lower=LEAST_CHANCE), log.select_sessions(held_out), "held-out sessions")


def short_sighted(likelihood: SharedLikelihood) -> RewardEstimate:
    """Fit with a discount of 0. Where no feature differs between a state's actions, that is a uniform guess."""
    try:
        return fit_shared(likelihood, 0.0).estimate
    except ValueError:
        return RewardEstimate(coefficients=np.zeros(len(likelihood.task.terms)), discount=0.0)
