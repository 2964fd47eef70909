"""The codec of planning (see ``episodes.py``). States and actions are numbered as in ``revealed/FiniteMDP-v0``.

An episode has an observation after every action, and a log need not (docs/agents.md, "Planning episodes"):

- A log may stop at an action. The likeliest outcome then stands in, and the identity says that it is ``imputed``.
- A last row with no action means that the person left, wherever they can. So an episode that is cut off in such a
  state gives no row for it. The log keeps that state in its detail ``next``.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from revealed.agents.model import Parameter
from revealed.agents.planning.clock import with_first_step
from revealed.agents.planning.cohort import PlanningCohort
from revealed.agents.planning.decisions import observe
from revealed.agents.planning.model import LimitedDepth, Optimal, PlanningModel
from revealed.agents.planning.people import Planners
from revealed.agents.planning.planner import Planner
from revealed.agents.planning.simulation import interaction_reward
from revealed.core.arrays import IntArray
from revealed.envs.planning.mdp import FiniteMDP
from revealed.envs.planning.names import positions
from revealed.envs.planning.rules import ActionNumbers
from revealed.exchange.episodes import Episode, checked_symbols
from revealed.exchange.truth import UnrecordedAgent, kept_people
from revealed.logs.planning import PlanningLog

ENVIRONMENT, NEEDS_TASK = "revealed/FiniteMDP-v0", True
_MODELS: dict[str, Any] = {"Optimal": Optimal, "LimitedDepth": LimitedDepth}


@dataclass(frozen=True)
class UnrecordedModel(UnrecordedAgent, PlanningModel):
    """Stands for a way of planning that a dataset does not hold. It keeps the names of its ``parameters``."""

    parameters: Sequence[Parameter] = ()
    policy = UnrecordedAgent.act  # type: ignore[assignment]


def encode(log: PlanningLog, task: FiniteMDP, cohort: Any) -> tuple[dict[str, Any], dict[int, Episode]]:
    """Make an episode of each session's decisions. It pays that person's reward, or for a log the task's own."""
    decisions = observe(log, Planner(with_first_step(task, log, task.first_step)))
    choice, following, recorded = decisions.choice, decisions.following, log.detail("next")
    if recorded is not None:
        following = positions(recorded.array, task.states)[decisions.row]
    move = np.where(following < 0, _likeliest_moves(task)[choice], task.find_moves(choice, following))
    reached = task.move_next[move]
    ends = task.terminal[reached] | (decisions.step + 1 == task.horizon)
    ends |= (following >= 0) & (following == decisions.goal)
    reached = np.where(reached == task.end, decisions.state, reached)
    played = task.with_loops(True)
    actions = ActionNumbers(played).of_choice[
        played.find_choices(decisions.state, task.choice_action[choice])
    ]
    rewards = task.move_features[move] @ task.coefficients() if task.reward else None
    if cohort:
        people, *others = cohort.people.by_intent()
        if others:
            raise ValueError(
                "A dataset holds one reward for each person, and these have several: export the log alone."
            )
        rewards = (task.move_features[move] * people.coefficients[decisions.person]).sum(axis=1)
        rewards += people.nonlinear(task)[choice] if people.nonlinear else 0
    start = _only_state(task, decisions.sessions.starts["state"])
    arguments = {
        "task": task,
        "reward": cohort.rewards.mean().to_dict() if cohort else task.reward or {},
        "steps": cohort.steps if cohort else log.lengths.max(),
        "start": start,
        "goal": _only_state(task, decisions.goal) if start or task.start is not None else None,
    }
    episodes, steps = {}, log.table["step"].to_numpy()[decisions.row]
    for session, rows in pd.Series(choice).groupby(decisions.session).indices.items():
        first, last = rows[[0, -1]]
        if np.ptp(decisions.step[rows]) >= len(rows):
            raise ValueError(
                f"Time passes unseen in a session of {log.people[decisions.person[first]]!r}, which an episode "
                "cannot show. Start a new session after each gap in the steps."
            )
        episodes[session] = Episode(
            np.append(decisions.state[rows], reached[last]),
            actions[rows],
            None if rewards is None else rewards[rows],
            bool(ends[last]),
            {
                "goal": _only_state(task, decisions.goal[first]),
                "first_step": int(steps[first]),
                "imputed": bool(following[last] < 0),
            },
        )
    return arguments, episodes


def decode(task: FiniteMDP, episodes: Sequence[Episode]) -> Iterator[IntArray]:
    """Yield each episode's rows [event, (state, choice, next state, goal, first step)], with −1 for none."""
    task = task.with_loops(True)
    numbers = ActionNumbers(task)
    ending = task.transitions[:, [task.end]].toarray()[:, 0]
    can_leave = np.bincount(task.choice_state, np.isclose(ending, 1), task.end) > 0
    for episode in episodes:
        identity = episode.options | episode.identity
        states = checked_symbols("observation", episode.observations, task.end)
        actions = checked_symbols("action", episode.actions, numbers.count)
        if len(states) != len(actions) + 1 or not len(actions):
            raise ValueError("it must have an action, and one more observation than actions")
        choices = numbers.choices(states[:-1], actions)
        possible = (task.transitions[choices, states[1:]] > 0) & ~task.terminal[states[:-1]]
        stopped = not possible[-1] or (episode.terminated and states[-1] == states[-2])
        unseen = identity.get("imputed") or (stopped and ending[choices[-1]] > 0)
        for step in np.flatnonzero(~possible[: -1 if unseen else None])[:1]:
            origin, target = task.states[states[step : step + 2]]
            raise ValueError(
                f"at step {step}, the action {actions[step]} cannot lead from {origin!r} to {target!r}"
            )
        goal = task.goal_named(identity.get("goal"))
        rows = np.full((len(states), 5), [-1, -1, -1, goal, identity.get("first_step", 0)])
        rows[:, 0], rows[:-1, 1], rows[:-1, 2] = states, choices, states[1:]
        if unseen:
            rows[-2, 2] = -1
        yield rows[:-1] if unseen or (can_leave[states[-1]] and states[-1] != goal) else rows


def make_log(task: FiniteMDP, keys: pd.DataFrame, rows: IntArray) -> PlanningLog:
    state, choice, following, goal, first_step = rows.T
    table = keys.assign(step=keys["step"] + first_step, **task.with_loops(True).named(state, choice, goal))
    return PlanningLog(
        table, details=pd.DataFrame({"next": pd.Categorical.from_codes(following, task.states)})
    )


def describe_truth(cohort: PlanningCohort) -> dict[str, Any]:
    """``model`` is None unless a built-in one, and any built-in ``interaction``, say all that people do."""
    people, nonlinear = cohort.people.by_intent()[0], cohort.people.nonlinear
    interaction = (
        nonlinear.args[0] if isinstance(nonlinear, partial) and nonlinear.func is interaction_reward else 0
    )
    built_in = type(cohort.people) is Planners and type(people.model) in _MODELS.values()
    known = built_in and people is cohort.people and (interaction or not nonlinear)
    return {
        "agent": cohort.agent,
        "table": cohort.traits.to_dict("list"),
        "rewards": people.coefficients,
        "model": (type(people.model).__name__, vars(people.model)) if known else None,
        "interaction": interaction,
    }


def make_cohort(
    truth: dict[str, Any], log: PlanningLog, env: Any, episodes: Sequence[Episode]
) -> PlanningCohort:
    rows, traits = kept_people(truth, log)
    rewards = pd.DataFrame(
        np.array(truth["rewards"])[rows], log.people, pd.Index(env.task.terms, name="term")
    )
    model = UnrecordedModel(truth["agent"], [Parameter(name, 0) for name in traits.columns[:-2]])
    if truth["model"]:
        name, arguments = truth["model"]
        model = _MODELS[name](**arguments)
    nonlinear = partial(interaction_reward, truth["interaction"]) if truth["interaction"] else None
    people = Planners(model, np.hstack([rewards, traits]), nonlinear)
    return PlanningCohort(
        log=log, task=env.task, truth=rewards, agent=truth["agent"], people=people, steps=env.batch.steps
    )


def _likeliest_moves(task: FiniteMDP) -> IntArray:
    """Return the move [choice] that a log most likely means by a last action with no row after it.

    That is an ending move, if the choice has one. An arrival in an end state would have had a row, so it comes last.
    """
    rank = np.where(task.move_next == task.end, -1, task.terminal[task.move_next])
    return np.lexsort((-task.move_probability, rank, task.move_choice))[task.move_offsets[:-1]]


def _only_state(task: FiniteMDP, states: Any) -> str | None:
    """Return the name of the one state that all of ``states`` are, if there is one."""
    state, *others = np.unique(states)
    return None if others or state < 0 else task.states[state]
