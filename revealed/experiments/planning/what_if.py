"""Planning again under other moves: what the fitted people would then do."""

from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from revealed.agents.planning.decisions import SessionDesign, observe
from revealed.agents.planning.model import OPTIMAL, SOFT_OPTIMAL
from revealed.agents.planning.planner import NoSolutionError, Planner
from revealed.core.arrays import FloatArray
from revealed.core.checks import check_count
from revealed.core.intervals import bounds_of_few
from revealed.core.progress import Progress, silent
from revealed.envs.planning.changes import Changes
from revealed.envs.planning.conversion import TaskSource, load_task
from revealed.envs.planning.mdp import NO_GOAL, FiniteMDP
from revealed.experiments.planning.world import World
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
    """``state, before, after, lower, upper``, with the interval of ``after`` if the estimator has draws."""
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


def check_change(log: PlanningLog, task: FiniteMDP, changed: FiniteMDP) -> None:
    """Refuse new moves in which the sessions of ``log`` could not start, reach any of their goals, or end."""
    sessions, planner = observe(log, Planner(task)).sessions, Planner(changed)
    starts = World(planner, sessions, task.states).starts
    if not changed.horizon and sessions.observed[0][-1] > 0:
        states = starts["state"][starts["goal"] == NO_GOAL].to_numpy()
        for state in states[np.isinf(planner.reach.search()[0][states])][:1]:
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
    sessions = fit.sessions
    if steps is not None:
        check_count("steps", steps, 1, 1_000_000)
        sessions = SessionDesign(sessions.starts, dict.fromkeys(sessions.observed, np.ones(1))).cut(steps)
    new = World(Planner(load_task(moves, like=fit.task)), sessions, fit.task.states)
    old = World(fit.planner, replace(sessions, starts=sessions.starts[new.reached]), fit.task.states)
    rng = np.random.default_rng(seed)
    states = fit.task.states.append(new.task.states).unique().rename("state")
    plans = len(new.groups[len(fit.estimate.rewards) > 1]) * len(fit.across_discounts)
    count = int(np.clip(_WORK / (new.planner.work * plans), FEWEST_DRAWS, draws))
    before, after, drawn = {}, {}, list[FloatArray]()
    for estimate in fit.across_discounts:
        progress("Planning again", len(drawn), len(fit.across_discounts))
        behaviours, centres = estimate.draws(count, rng), estimate.behaviour()[None]
        drawn.append(_visits(new, estimate, behaviours, states))
        before[estimate.discount] = _visits(old, estimate, behaviours if fit.posterior else centres, states)
        after[estimate.discount] = drawn[-1] if fit.posterior else _visits(new, estimate, centres, states)
    progress("Planning again", 1, 1)

    # Pooled estimates are shrunk, so their forecast comes from the draws, at every discount, and not from the means.
    central = list(after) if fit.posterior else [fit.estimate.discount]
    table = pd.DataFrame(
        {
            name: _typical(np.vstack([side[each] for each in central]))
            for name, side in (("before", before), ("after", after))
        }
    )
    afters = {
        discount: pd.Series(_typical(each)[:-1], states, name="after") for discount, each in after.items()
    }
    ends = [table["after"].to_numpy(), *map(_typical, after.values())]
    for each in drawn:
        if len(finite := each[np.isfinite(each[:, -1])]):
            ends += list(bounds_of_few(finite, fit.interval).clip(0))
    undetermined = _undetermined(fit, new)
    known = not undetermined and bool(fit.alternatives or fit.estimate.covariance.size)
    table["lower"], table["upper"] = np.where(known, [np.min(ends, axis=0), np.max(ends, axis=0)], np.nan)
    return WhatIf(
        visits=table[:-1].set_axis(states).reset_index(),
        by_discount=pd.concat(afters, names=["discount"]).reset_index() if fit.alternatives else None,
        length=table.iloc[-1].rename("visits in a session"),
        undetermined=undetermined,
        changes=Changes.between(old.task, new.task),
        sessions_left_out=int(sessions.starts["sessions"][~new.reached].sum()),
    )


def _visits(world: World, estimate: RewardEstimate, draws: FloatArray, states: pd.Index) -> FloatArray:
    """Return the visits [draw, each of ``states`` and then their total] at behaviours [draw, person, parameter].

    A draw under which sessions never end, or which has no plan, has NaN.
    """
    visits = np.full((len(draws), world.task.end), np.nan)
    for row, behaviours in zip(visits, draws, strict=True):
        try:
            row[:] = world.visits_of(estimate.people(behaviours))
        except NoSolutionError:
            if len(draws) == 1:
                raise
    on_all = np.pad(visits, ((0, 0), (0, 1)))[:, world.task.states.get_indexer(states)]
    return np.column_stack([on_all, visits.sum(axis=1)])


def _typical(visits: FloatArray) -> FloatArray:
    """Average the draws of ``_visits`` so that each counts for as many visits, and not for as many sessions.

    A few draws under which people go round for long would swamp a plain mean. This has the least expected χ² error.
    """
    if np.isnan(visits[:, -1]).mean() > 0.5:
        raise ValueError(
            "Under these moves some sessions would never end, so their visits have no limit. Give every state a way "
            "to end, or count a fixed number of steps."
        )
    finite = visits[np.isfinite(visits[:, -1])]
    return np.asarray(np.average(finite, axis=0, weights=1 / finite[:, -1]))


def _undetermined(fit: PlanningFit, new: World) -> list[str]:
    """Return the terms whose change the log could not see, but the forecast does."""
    estimate, null_space = fit.estimate, fit.identification.null_space
    if not len(null_space):
        return []
    behaviours = np.tile(estimate.behaviour().mean(axis=0), (len(null_space) + 1, 1, 1))
    behaviours[1:, 0, : len(fit.scales)] -= null_space / np.abs(null_space * fit.scales).max(axis=1)[:, None]
    smooth = replace(estimate, model=SOFT_OPTIMAL) if estimate.model == OPTIMAL else estimate
    visits = _visits(new, smooth, behaviours, new.task.states)[:, :-1]
    matters = ~(np.abs(visits[1:] - visits[0]).sum(axis=1) < 1e-3 * visits[0].sum())
    return list(compress(fit.task.terms, null_space[matters].any(axis=0)))
