"""Planning again under other moves: what the fitted people would then do."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from revealed.agents.planning.decisions import SessionDesign, observe
from revealed.agents.planning.planner import NoSolutionError, Planner
from revealed.agents.planning.walking import expected_visits
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.checks import check_count
from revealed.core.progress import Progress, silent
from revealed.envs.planning.changes import Changes
from revealed.envs.planning.conversion import TaskSource, load_task
from revealed.envs.planning.mdp import FiniteMDP
from revealed.envs.planning.reach import NO_GOAL
from revealed.irl.planning.estimate import RewardEstimate
from revealed.irl.planning.fit import PlanningFit
from revealed.logs.planning import PlanningLog

DRAWS, FEWEST_DRAWS = 100, 20
_WORK = 2e7
"""Draws are cut towards the fewest so as to keep moves × plans × draws within this."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class WhatIf:
    """Expected visits in a session, before and after a change of the moves."""

    visits: pd.DataFrame
    """``state, before, after, lower, upper``, with the 90% interval of ``after`` if the estimator has draws."""
    by_discount: pd.DataFrame | None
    """``discount, state, after`` across the discount's range, if it is not identified."""
    length: pd.Series
    """The same four columns for the whole session."""
    undetermined: list[str]
    """Terms that the log left open and that matter under the new moves. If there are any, there is no interval."""
    changes: Changes
    """How the new moves differ from the fitted ones. Its ``table`` is that of ``changes.csv``."""
    sessions_left_out: int
    """Those that the new moves cut off from their goal. They count neither before nor after."""

    def __repr__(self) -> str:
        lost = [f"Sessions left out, cut off from their goal: {self.sessions_left_out:,}."]
        visits = self.visits.round(3).to_string(index=False, max_rows=30)
        return "\n".join([visits, self.changes.describe(), *(lost if self.sessions_left_out else [])])

    def summary(self) -> dict[str, Any]:
        return {
            "visits_in_a_session": self.length,
            "undetermined_terms": self.undetermined,
            "changes": self.changes.summary(),
            "sessions_left_out": self.sessions_left_out,
        }

    def largest_changes(self, count: int) -> pd.DataFrame:
        """Return the rows of ``visits`` that change most."""
        change = (self.visits["after"] - self.visits["before"]).abs()
        return self.visits.loc[change.nlargest(count).index]

    def files(self) -> dict[str, Any]:
        extra = {} if self.by_discount is None else {"visits_by_discount.csv": self.by_discount}
        return {"visits.csv": self.visits, "changes.csv": self.changes.table, **extra}


class Forecaster:
    """Expected visits in one version of a task, for sessions that start and are cut as the fitted log's."""

    def __init__(self, planner: Planner, sessions: SessionDesign, names: pd.Index) -> None:
        """The states of ``sessions`` are positions in ``names``. Those whose goal is out of reach are left out."""
        self.planner, self.task, self.sessions = planner, planner.task, sessions
        starts, position = sessions.starts, np.append(self.task.states.get_indexer(names), NO_GOAL)
        state, goal = position[starts["state"]], position[starts["goal"]]
        for lacking in starts["state"][state < 0][:1]:
            raise ValueError(
                f"Sessions start in the state {names[lacking]!r}, which the new moves do not have."
            )
        self.reached = (starts["goal"] == NO_GOAL).to_numpy(copy=True)
        """Whether each row of ``sessions.starts`` can still arrive."""
        for target, rows in starts.groupby(goal).indices.items():
            if target != NO_GOAL:
                self.reached[rows] = ~planner.reach.stranded(target, state[rows])
        if not self.reached.any():
            raise ValueError(
                f"Under the new moves no session can reach its goal, such as {names[starts['goal'].iloc[0]]!r} from "
                f"the state {names[starts['state'].iloc[0]]!r}."
            )
        self.starts = starts.assign(state=state, goal=goal, step=starts.get("step", 0))[self.reached]

    def visits(self, estimate: RewardEstimate, behaviours: FloatArray) -> FloatArray:
        """Return the visits [draw, state] of people with ``behaviours`` [draw, person, parameter].

        A draw under which sessions never end gives NaN.
        """
        task, planner, act = self.task, self.planner, estimate.policies(self.planner)
        result, counts = np.zeros((len(behaviours), task.end)), self.starts["sessions"].to_numpy()
        states, steps = self.starts["state"].to_numpy(), self.starts["step"].to_numpy()
        for (person, goal), rows in self.groups(estimate).items():
            entries = [
                (step, np.bincount(states[rows], counts[rows] * (steps[rows] == step), task.end))
                for step in np.unique(steps[rows])
            ]
            for draw, behaviour in enumerate(behaviours[:, person]):
                try:
                    policy = act(behaviour, goal)
                except NoSolutionError:
                    if len(behaviours) == 1:
                        raise
                    result[draw] = np.nan
                    continue
                for step, start in entries:
                    result[draw] += start.sum() * expected_visits(
                        planner, policy[step:], start / start.sum(), self.sessions.observed_from(step)
                    )
        return np.asarray(result / counts.sum())

    def groups(self, estimate: RewardEstimate) -> dict[tuple[int, int], IntArray]:
        """Return the rows of ``starts`` for each person and goal that needs a plan."""
        starts = self.starts if len(estimate.rewards) > 1 else self.starts.assign(person=0)
        return dict(starts.groupby(["person", "goal"]).indices)


def check_change(log: PlanningLog, task: FiniteMDP, changed: FiniteMDP) -> None:
    """Refuse new moves in which the sessions of ``log`` could not start, reach any of their goals, or end."""
    sessions, planner = observe(log, Planner(task)).sessions, Planner(changed)
    starts = Forecaster(planner, sessions, task.states).starts
    if sessions.observed[-1] > 0 and not changed.horizon:
        states = starts["state"][starts["goal"] == NO_GOAL].to_numpy()
        for state in states[planner.reach.search()[0][states] < 0][:1]:
            raise ValueError(
                f"Under the new moves, a session that starts in the state {changed.states[state]!r} may never end. "
                "Keep the ending moves, whose next is empty."
            )


def what_if_planning(
    fit: PlanningFit,
    moves: TaskSource,
    *,
    steps: int | None = None,
    draws: int = DRAWS,
    seed: int = 0,
    progress: Progress = silent,
) -> WhatIf:
    """Let the fitted people plan again under other moves, and forecast their visits.

    Args:
        fit: A result of ``fit_planning``.
        moves: The changed task, whole and with every feature, in any form that ``fit_planning`` takes. A table is
            read with the columns that were named for the fitted one.
        steps: Count only this many rows of a session. By default sessions are cut as the log's were.
        draws: The most draws of the rewards to plan with. A large task gets fewer, but at least 20.
        seed: Fixes every random draw.
        progress: Called with the name of a stage, the work done in it and its total.
    """
    check_count("draws", draws, FEWEST_DRAWS, 100_000)
    if steps is not None:
        check_count("steps", steps, 1, 1_000_000)
    sessions = (
        fit.sessions
        if steps is None
        else SessionDesign(starts=fit.sessions.starts, observed=np.append(np.ones(steps), 0))
    )
    new = Forecaster(Planner(load_task(moves, like=fit.task)), sessions, fit.task.states)
    old = Forecaster(fit.planner, replace(sessions, starts=sessions.starts[new.reached]), fit.task.states)
    rng, estimates = np.random.default_rng(seed), list(fit.alternatives or [fit.estimate])
    forecasts: list[tuple[FloatArray, ...]] = []
    for estimate in estimates:
        progress("Planning again", len(forecasts), len(estimates))
        forecasts.append(_forecast(old, new, estimate, len(estimates), draws, rng))
    progress("Planning again", 1, 1)
    states = fit.task.states.append(new.task.states).unique()

    def on_all(values: FloatArray, task: FiniteMDP) -> FloatArray:
        """Spread ``values`` over the states of both tasks, and append the total."""
        return np.append(pd.Series(values[:-1], task.states).reindex(states, fill_value=0.0), values[-1])

    central = forecasts[[each.discount for each in estimates].index(fit.estimate.discount)]
    _, afters, lowers, uppers = zip(*forecasts, strict=True)
    bounds = (np.fmin.reduce([*lowers, *afters]), np.fmax.reduce([*uppers, *afters]))
    undetermined = _undetermined(fit, new)
    if undetermined or not (fit.alternatives or fit.estimate.covariance.size):
        bounds = (np.full_like(central[1], np.nan),) * 2
    columns = zip(("after", "lower", "upper"), (central[1], *bounds), strict=True)
    table = pd.DataFrame(
        {
            "before": on_all(central[0], old.task),
            **{name: on_all(values, new.task) for name, values in columns},
        }
    )
    by_discount = [
        pd.DataFrame({"discount": each.discount, "state": states, "after": on_all(after, new.task)[:-1]})
        for each, after in zip(estimates, afters, strict=True)
    ]
    return WhatIf(
        visits=table.iloc[:-1].set_index(states.rename("state")).reset_index(),
        by_discount=pd.concat(by_discount, ignore_index=True) if fit.alternatives else None,
        length=table.iloc[-1].rename("visits in a session"),
        undetermined=undetermined,
        changes=Changes.between(old.task, new.task),
        sessions_left_out=int(sessions.starts["sessions"][~new.reached].sum()),
    )


def _forecast(
    old: Forecaster,
    new: Forecaster,
    estimate: RewardEstimate,
    estimates: int,
    most: int,
    rng: np.random.Generator,
) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray]:
    """Return the visits before and after, and the bounds of the latter, each with the total appended.

    Pooled estimates are shrunk, so their forecast is the mean over draws, not the forecast at the means.
    """
    work = len(new.task.move_next) * new.planner.steps * len(new.groups(estimate)) * estimates
    draws = estimate.draws(int(np.clip(_WORK / work, FEWEST_DRAWS, most)), rng)
    drawn = _with_total(new.visits(estimate, draws))
    if estimate.posterior is not None:
        before, after = _with_total(old.visits(estimate, draws)), drawn
    else:
        before, after = (
            _with_total(version.visits(estimate, estimate.behaviour()[None])) for version in (old, new)
        )
    if any(np.isnan(part[:, -1]).mean() > 0.5 for part in (before, after)):
        raise ValueError(
            "Under these moves some sessions would never end, so their visits have no limit. Give every state a way "
            "to end, or count a fixed number of steps."
        )
    drawn = drawn[np.isfinite(drawn[:, -1])]
    # Weibull's positions keep the interval's chance at 90% however few the draws.
    bounds = (
        np.quantile(drawn, [0.05, 0.95], axis=0, method="weibull") if len(drawn) else np.nan * after[[0, 0]]
    )
    return np.nanmean(before, axis=0), np.nanmean(after, axis=0), bounds[0], bounds[1]


def _with_total(visits: FloatArray) -> FloatArray:
    return np.column_stack([visits, visits.sum(axis=1)])


def _undetermined(fit: PlanningFit, new: Forecaster) -> list[str]:
    """Return the terms whose change the log could not see, but the forecast does."""
    estimate, terms = replace(fit.estimate, posterior=None, personal=None, soft=True), []
    null_space = fit.identification.null_space
    if len(null_space):
        behaviours = np.tile(estimate.behaviour(), (len(null_space) + 1, 1, 1))
        behaviours[1:, 0, : len(fit.scales)] -= (
            null_space / np.abs(null_space * fit.scales).max(axis=1)[:, None]
        )
        visits = new.visits(estimate, behaviours)
        for direction in null_space[~(np.abs(visits[1:] - visits[0]).sum(axis=1) < 1e-3 * visits[0].sum())]:
            terms += [fit.task.terms[term] for term in np.flatnonzero(direction)]
    return list(dict.fromkeys(terms))
