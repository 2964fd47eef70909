"""Where a log's rows lie in a finite horizon (docs/planning.md, "Time under a horizon")."""

from dataclasses import replace
from typing import Literal

import numpy as np

from revealed.core.arrays import BoolArray, IntArray
from revealed.envs.planning.mdp import FiniteMDP
from revealed.logs.planning import PlanningLog


def with_first_step(
    task: FiniteMDP, log: PlanningLog, first_step: Literal["each"] | int | None = None
) -> FiniteMDP:
    """Return ``task`` with the step number at which its horizon starts: that given, or else the one ``log`` shows."""
    if task.horizon is None and first_step is not None:
        raise ValueError("first_step says where a horizon starts, but there is none. Give --horizon too.")
    if task.horizon is None or first_step == "each":
        return replace(task, first_step=None)
    if first_step is not None:
        return replace(task, first_step=int(first_step))
    steps, horizon = log.table["step"].to_numpy(), task.horizon
    if late := _late_by_date(log, horizon):
        raise ValueError(
            f"The log has dates but no steps, and {late:,} of its people are first seen after others have moved on. "
            f"Dates do not show how much of a horizon of {horizon} they have left. Add a column 'step', such as the "
            "age or the year. If everybody starts with the whole horizon ahead, give --first-step each."
        )
    low, high, starts = int(steps.min()), int(steps.max()), steps[log.offsets[:-1]]
    fits = not past_horizon(log, steps - low, horizon).any()
    if not fits and (log.lengths >= horizon).all():
        return replace(task, first_step=None)  # whatever the numbers mean, no session lacks a step
    # A counter that runs on through a person's sessions says nothing of their horizons.
    runs_on = len(starts) > len(log.people) and not log.table.duplicated(["person", "step"]).any()
    shows_start = low in (0, 1) or high - low >= horizon - 1 or (low > horizon and (starts == low).all())
    if not fits or runs_on or not shows_start:
        raise ValueError(
            f"The log's steps run from {low} to {high}, which does not show where each session lies in a horizon of "
            f"{horizon}. Give the number of the horizon's first step with --first-step. If every session starts "
            "with the whole horizon ahead, give --first-step each."
        )
    return replace(task, first_step=low)


def _late_by_date(log: PlanningLog, horizon: int) -> int:
    """Count the people of a panel with no step numbers who join after its first wave, and lack some steps."""
    times, second = log.detail("time"), log.positions == 1
    unnumbered = "equal times" in log.source.get("order", "")
    if times is None or not unnumbered or len(log.lengths) > len(log.people):
        return 0
    is_panel = times.diff()[second].median() >= np.timedelta64(1, "D")
    late = (times.iloc[log.offsets[:-1]] >= times[second].min()) & (log.lengths < horizon)
    return int(late.sum()) if is_panel else 0


def past_horizon(log: PlanningLog, place: IntArray, horizon: int) -> BoolArray:
    """Return the rows that only their ``place`` puts past the horizon. A last arrival may lie just at its end."""
    acts = log.table["action"].notna().to_numpy() if "action" in log.table else False
    return np.asarray((place + acts > horizon) & (place != log.positions))


def places(log: PlanningLog, task: FiniteMDP) -> IntArray:
    """Return how many steps have passed before each row, indexed [event]."""
    if task.horizon is None or task.first_step is None:
        return log.positions
    return np.asarray(log.table["step"], dtype=np.int64) - task.first_step
