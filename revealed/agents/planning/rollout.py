"""Recording any agent in a task, as a planning log."""

from typing import Any

import numpy as np

from revealed.core.checks import check_count
from revealed.envs.planning.conversion import TaskSource, load_task
from revealed.envs.planning.vector import FiniteMDPVectorEnv
from revealed.logs.planning import PlanningLog


def rollout_planning(
    agent: Any,
    task: TaskSource,
    *,
    sessions: int = 100,
    steps: int = 200,
    start: str | None = None,
    goal: str | None = None,
    seed: int = 0,
) -> PlanningLog:
    """Record one person's sessions in ``revealed/FiniteMDP-v0``.

    Args:
        agent: A Stable-Baselines3 model, or a function from states [session] and masks [session, action] to actions.
        task: In any form that ``fit_planning`` takes.
        sessions: How many to record.
        steps: With no horizon, a session's record is cut after this many steps.
        start: The state that sessions start in; by default the task's own.
        goal: A state at which sessions end.
        seed: Fixes the environment's draws. The agent's are its own.
    """
    check_count("sessions", sessions)
    env = FiniteMDPVectorEnv(sessions, load_task(task).with_loops(False), {}, start, goal, steps)
    mdp, going = env.task, np.ones(sessions, dtype=bool)
    target = mdp.goal_named(goal)
    states, rows = env.reset(seed=seed)[0], []
    while going.any():
        if not hasattr(agent, "predict"):
            actions = np.asarray(agent(states, env.action_masks()))
        elif "Maskable" in type(agent).__name__:
            actions = agent.predict(states, action_masks=env.action_masks())[0]
        else:
            actions = agent.predict(states)[0]
        following, _, terminated, truncated, _ = env.step(actions)
        chosen = env.numbers.choices(states, actions)
        rows.append(np.array([np.arange(sessions), states, chosen])[:, going])
        arrived = np.flatnonzero(going & (mdp.terminal[following] | (following == target)))
        rows.append(np.array([arrived, following[arrived], np.full_like(arrived, -1)]))
        states, going = following, going & ~terminated & ~truncated
    table = np.hstack(rows)
    session, state, choice = table[:, table[0].argsort(kind="stable")]
    columns = mdp.named(state, choice, np.full_like(state, target))
    return PlanningLog.from_columns(np.bincount(session), np.zeros(sessions, int), **columns)
