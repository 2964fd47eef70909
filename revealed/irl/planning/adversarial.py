"""Running AIRL: on a task used only as a simulator, or on any Gymnasium environment of numbered states."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from revealed.agents.extras import require
from revealed.agents.planning.decisions import Decisions, refuse
from revealed.agents.planning.planner import Planner
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.checks import check_count
from revealed.core.progress import Progress, silent
from revealed.envs.planning.mdp import NO_GOAL
from revealed.envs.planning.names import positions
from revealed.envs.planning.vector import FiniteMDPVectorEnv
from revealed.envs.registration import make_environment
from revealed.irl.planning.settings import AIRL_TIMESTEPS, FitSettings
from revealed.logs.planning import PlanningLog, read_planning_log
from revealed.logs.sources import Source


def airl_on_task(planner: Planner, decisions: Decisions, settings: Any) -> FloatArray:
    """Return AIRL's coefficients. It is told the open actions and their mean features, but not where they lead."""
    airl, task = require("revealed.irl.planning.airl", "deep"), planner.task
    if task.horizon or len(decisions.by_goal) > 1:
        raise ValueError("AIRL trains one policy, so it takes neither a horizon nor more than one goal.")
    starts, (goal,) = decisions.sessions.starts, decisions.by_goal
    start = np.bincount(starts["state"], starts["sessions"], task.end) * (task.degrees > 0)
    env = FiniteMDPVectorEnv(
        airl.ENVIRONMENTS,
        replace(task.with_loops(False), start=start / start.sum()),
        reward={},
        goal=task.states[goal] if goal != NO_GOAL else None,
        steps=int(np.bincount(decisions.session).max()),
    )
    numbers = env.numbers

    def describe(seen: Any) -> Any:
        return task.features[numbers.choices(seen.state, seen.action)]

    masks = np.zeros((task.end, numbers.count), dtype=bool)
    masks[task.choice_state, numbers.of_choice] = planner.open_choices(goal)
    people, observed = (decisions.state, numbers.of_choice[decisions.choice]), decisions.sessions.observed[0]
    return np.asarray(airl.train_airl(env, people, describe, masks, observed, settings))


def fit_airl(
    log: PlanningLog | Source,
    make_env: str | Callable[[], gymnasium.Env[Any, Any]],
    *,
    discount: float,
    features: pd.DataFrame | ArrayLike | None = None,
    steps: int | None = None,
    timesteps: int = AIRL_TIMESTEPS,
    seed: int = 0,
    progress: Progress = silent,
) -> pd.Series:
    """Recover a reward by AIRL from an environment whose moves are unknown. Returns each term's coefficient.

    Args:
        log: Sessions in the environment, whose ``state`` and ``action`` are its numbers. A last row with no
            action is only an arrival.
        make_env: The id of a Gymnasium environment with discrete observations and actions, or a function that
            makes one. Its own reward is never read.
        discount: People's discount, which AIRL cannot estimate.
        features: The features [state, term] of arriving in each state. By default each state is a term.
        steps: The number of steps after which the log's sessions were cut; by default its longest one's.
        timesteps: How long PPO trains.
        seed: Fixes every random draw.
        progress: Called with the name of a stage, the work done in it and its total.
    """
    airl = require("revealed.irl.planning.airl", "deep")
    settings = FitSettings(
        None, method="airl", discount=discount, timesteps=timesteps, seed=seed, progress=progress
    )
    log = read_planning_log(log)
    if "action" not in log.table:
        raise ValueError("AIRL needs the log's action column, since it does not know the moves.")
    last = np.isin(np.arange(len(log)), log.offsets[1:] - 1)
    moved = np.flatnonzero(~last | log.table["action"].notna().to_numpy())
    if not len(moved):
        raise ValueError("The log has no decisions: each of its sessions is one row, with no action.")
    limit = int(log.positions[moved].max()) + 1 if steps is None else steps
    check_count("steps", limit)

    def limited() -> gymnasium.Env[Any, Any]:
        if isinstance(make_env, str):
            return make_environment(make_env, max_episode_steps=limit)
        return gymnasium.wrappers.TimeLimit(make_env(), limit)

    env = gymnasium.vector.SyncVectorEnv([limited] * airl.ENVIRONMENTS)
    spaces: Any = (env.single_observation_space, env.single_action_space)
    if not all(isinstance(space, gymnasium.spaces.Discrete) and space.start == 0 for space in spaces):
        raise ValueError(f"AIRL needs Discrete observations and actions that count from 0, not {spaces}.")
    states, actions = (int(space.n) for space in spaces)
    table = pd.DataFrame(np.eye(states) if features is None else features)
    if set(table.index.astype(str)) == set(map(str, range(states))):  # rows named by state, in any order
        table = table.sort_index(key=lambda names: names.astype(int))
    values = table.to_numpy(dtype=float)
    if len(table) != states or not np.isfinite(values).all():
        raise ValueError(f"features must have a row of finite numbers for each of the {states:,} states.")
    by_state = sparse.csr_array(values)
    people = _numbers(log, "state", states, moved), _numbers(log, "action", actions, moved)
    masks = np.ones((states, actions), dtype=bool)
    found = airl.train_airl(env, people, lambda seen: by_state[seen.following], masks, np.ones(1), settings)
    env.close()
    return pd.Series(found, table.columns.rename("term"), name="coefficient")


def _numbers(log: PlanningLog, column: str, count: int, rows: IntArray) -> IntArray:
    numbers = positions(log.table[column].array, pd.Index(map(str, range(count))))[rows]
    for row in rows[numbers < 0][:1]:
        refuse(
            log, row, f"the {column} {log.table[column].iloc[row]!r} is not a number from 0 to {count - 1}"
        )
    return numbers
