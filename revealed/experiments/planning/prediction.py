"""Predicting decisions that a fit has not seen, beside baselines."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from revealed.agents.planning.decisions import Decisions, observe
from revealed.agents.planning.planner import Planner
from revealed.agents.planning.walking import with_lapses
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.ranges import joined_ranges
from revealed.envs.planning.mdp import FiniteMDP
from revealed.irl.comparison import Comparison
from revealed.irl.planning.baselines import FEWEST_UNITS, Counts
from revealed.irl.planning.estimate import Estimate
from revealed.irl.planning.fit import PlanningFit
from revealed.irl.planning.likelihood import Likelihood
from revealed.irl.planning.shared import fit_shared
from revealed.logs.continuation import continued_from
from revealed.logs.events import KEYS
from revealed.logs.outline import LogOutline
from revealed.logs.planning import PlanningLog, StateReader
from revealed.logs.sources import Source

PLANNER, SHORT_SIGHTED = "planner", "short-sighted"
_HELD_OUT = 0.2
_MOST_WORK = 2_000_000
"""Above this ``Likelihood.work``, fitting twice more for a held-out check would take longer than it is worth."""
_LEAST_CHANCE = 1e-6
"""What a decision that a model rules out is scored as."""


@dataclass(frozen=True, eq=False, repr=False)
class PlanningPredictions:
    """The chance of each action at each decision of a test log."""

    table: pd.DataFrame
    """The table of ``predictions.csv``: ``person, session, step, action, chance, taken``."""
    scores: pd.DataFrame
    """``model, loss, difference, standard_error``: nats a decision, and the gap to the fit, paired by person."""
    notes: tuple[str, ...] = ()
    """What was left out of the test log."""

    def __repr__(self) -> str:
        return "\n".join([self.scores.round(4).to_string(index=False), *self.notes])

    @property
    def losses(self) -> pd.Series:
        """Nats a decision, indexed [model]: the fit, then the baselines."""
        return self.scores.set_index("model")["loss"]

    def summary(self) -> dict[str, Any]:
        return {"losses": self.losses, "decisions": int(self.table["taken"].sum()), "notes": list(self.notes)}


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


def predict_planning(fit: PlanningFit, test: PlanningLog | Source) -> PlanningPredictions:
    """Predict each decision of ``test``. A pooled fit learns about each person from their earlier rows only.

    Args:
        fit: A result of ``fit_planning`` or ``load_fit``.
        test: A log, a DataFrame or files, in the fit's task.
    """
    log, task = read_planning_test(test, fit.outline, fit.task), fit.task
    decisions = observe(log, fit.planner)
    degrees = task.degrees[decisions.state]
    decision = np.repeat(np.arange(len(decisions)), degrees)
    choice = joined_ranges(task.choice_offsets[decisions.state], degrees)
    if fit.posterior is None:
        chances = _chances(fit.planner, fit.estimate, decisions, decision, choice)
    else:
        slot = choice - task.choice_offsets[decisions.state[decision]]
        chances = np.asarray(fit.posterior.probabilities(log))[decisions.row[decision], slot]
    taken = choice == decisions.choice[decision]
    table = log.table[list(KEYS)].iloc[decisions.row[decision]].reset_index(drop=True)
    table["action"] = pd.Categorical.from_codes(
        task.choice_action[choice], task.actions
    ).remove_unused_categories()
    models = {fit.method: chances[taken], **fit.counts.chances(fit.planner, decisions)}
    return PlanningPredictions(
        table.assign(chance=chances, taken=taken.astype(int)), _scores(models, decisions), decisions.notes
    )


def held_out_scores(fit: PlanningFit, log: PlanningLog, seed: int = 0) -> pd.DataFrame | None:
    """Score one linear reward, with look-ahead and without, on a fifth of the people, beside the baselines.

    A log with few people is split by session. Returns None if the log is too small or the task too large.
    """
    planner, rng = fit.planner, np.random.default_rng(seed)
    unit = log.session_person if len(log.people) >= FEWEST_UNITS else np.arange(len(log.lengths))
    work = len(fit.task.move_next) * planner.steps * fit.sessions.starts["goal"].nunique()
    if unit[-1] + 1 < FEWEST_UNITS or work > _MOST_WORK:
        return None
    held_out = (rng.permutation(unit[-1] + 1) < _HELD_OUT * (unit[-1] + 1))[unit]
    try:
        train, test = (observe(log.select_sessions(part), planner) for part in (~held_out, held_out))
        likelihood = Likelihood(planner, train)
        ahead = fit_shared(
            likelihood, fit.estimate.discount if fit.identification.discount == "given" else None
        )
    except ValueError:  # a part with no decisions, or none that bears on the reward
        return None
    estimates = {PLANNER: ahead.estimate, SHORT_SIGHTED: short_sighted(likelihood)}
    everything = np.arange(len(test))
    models = {
        name: _chances(planner, each, test, everything, test.choice) for name, each in estimates.items()
    }
    return _scores(models | Counts.of(planner, train).chances(planner, test), test)


def short_sighted(likelihood: Likelihood) -> Estimate:
    """Fit with a discount of 0. Where no feature differs between a state's actions, that is a uniform guess."""
    try:
        return fit_shared(likelihood, 0.0).estimate
    except ValueError:
        return Estimate(coefficients=np.zeros(len(likelihood.task.terms)), discount=0.0)


def _chances(
    planner: Planner, estimate: Estimate, decisions: Decisions, decision: IntArray, choice: IntArray
) -> FloatArray:
    """Return the chance of each ``choice`` at its ``decision``, under a shared reward."""
    reward = planner.task.features @ estimate.coefficients + estimate.extra_reward(planner.task)
    chances, goals = np.empty(len(choice)), pd.Series(decisions.goal[decision])
    for goal, rows in goals.groupby(goals).indices.items():
        plan = planner.solve(reward, estimate.discount, goal=goal, soft=estimate.soft)
        policy = with_lapses(planner, plan.policy, estimate.lapse, goal)
        chances[rows] = policy[decisions.step[decision[rows]], choice[rows]]
    return chances


def _scores(models: dict[str, FloatArray], decisions: Decisions) -> pd.DataFrame:
    """Return each model's loss, and its gap to the first with a standard error clustered by person."""
    losses = pd.DataFrame(
        {name: -np.log(np.maximum(chances, _LEAST_CHANCE)) for name, chances in models.items()}
    )
    return Comparison.of(losses, decisions.person, decisions.session).gaps(models, next(iter(models)))
