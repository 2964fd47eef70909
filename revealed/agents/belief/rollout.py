"""Rolling an agent out into a log."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from revealed.agents.belief.batch import input_column
from revealed.agents.belief.rules import Rules
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.checks import check_count, check_number, checked_actions
from revealed.envs.belief.experiments import Columns, Experiment, respond
from revealed.envs.belief.task import MAX_EVENTS, BeliefTask
from revealed.logs.events import MISSED, BeliefLog
from revealed.logs.layouts import LAYOUTS
from revealed.logs.shown import open_column

_REWARD = "the task's reward"
"""What a tabular task pays, which its players see only through their observations."""


class BeliefAgent(Protocol):
    """A policy with memory that plays a batch of sessions side by side.

    If it has an attribute ``belief`` [session], the value after each ``act`` is kept as part of the truth.
    """

    def reset(self, task: BeliefTask, person: IntArray, rng: np.random.Generator) -> None:
        """Start one session for each entry of ``person``. Take all randomness from ``rng``."""

    def act(self, seen: IntArray) -> IntArray:
        """Return actions [session], given the environment's observations [session, (action, observation)].

        On the first trial and after a missed one, the pair is ``(task.actions, task.observations)``.
        """


Respond = Callable[[IntArray, IntArray, IntArray], Columns]
"""The world's side of a trial. Takes the events' numbers, the actions and the last observations, each [session].

It returns the ``observation``, and any ``pay`` and other outcomes. A session that has ended gets the event -1.
"""


class Rollout(NamedTuple):
    """What was played."""

    log: BeliefLog
    rewards: FloatArray
    """What each trial paid [event]."""
    beliefs: FloatArray | None
    """The agent's ``belief`` at each choice [event], if it shows one."""


def rollout_belief(
    task: BeliefTask | Experiment,
    agent: BeliefAgent,
    *,
    people: int,
    sessions: int = 1,
    steps: int,
    missed: float = 0,
    seed: int | np.random.Generator = 0,
) -> BeliefLog:
    """Play ``sessions`` of ``steps`` trials for each person, and return the log.

    Args:
        task: The world, such as ``reversal_task()``. An environment's own is ``env.unwrapped.task``.
        agent: Anything with the methods ``reset`` and ``act`` of ``BeliefAgent``.
        people: The number of people.
        sessions: Sessions per person.
        steps: Trials per session.
        missed: The share of trials missed.
        seed: Fixes every random draw.
    """
    if not isinstance(task, BeliefTask) and not (isinstance(task, Experiment) and hasattr(agent, "model")):
        hint = " An environment's is env.unwrapped.task; its wrappers would not apply."
        raise ValueError(
            f"task must be a BeliefTask, such as reversal_task(), not {task!r:.80}.{hint * hasattr(task, 'step')}"
        )
    check_agent(agent, f"{agent!r:.80}")
    for name, count in {"people": people, "sessions": sessions, "steps": steps}.items():
        check_count(name, count)
    check_count("people × sessions × steps", people * sessions * steps, 1, MAX_EVENTS)
    check_number("missed", missed, 0, 1)
    return play_task(task, agent, np.full((people, sessions), steps), np.random.default_rng(seed), missed).log


def check_agent(agent: object, name: str) -> None:
    """Refuse what is no ``BeliefAgent``."""
    if isinstance(agent, type):
        raise ValueError(f"The agent must be an instance: write {agent.__name__}(), not {agent.__name__}.")
    if not hasattr(agent, "reset") or not hasattr(agent, "act"):
        raise ValueError(
            f"{name} is no belief agent: it needs the methods reset(task, person, rng) and act(seen)."
        )


def play_task(
    task: BeliefTask | Experiment, agent: Any, limits: Any, rng: np.random.Generator, missed: float = 0
) -> Rollout:
    """Play sessions of ``limits`` [person][session] trials. With ``missed``, they must all be equally long.

    Only a ``LearnerAgent`` can play an experiment.
    """
    lengths, person = np.concatenate(limits), np.arange(len(limits)).repeat(list(map(len, limits)))
    for_world, for_agent, for_missing = rng.spawn(3)
    absent = for_missing.random(lengths.sum()) < missed
    if missed:
        absent = absent.reshape(lengths[0], -1).T.ravel()
    design = BeliefLog.from_arrays(np.int8(MISSED) * absent, 0, lengths, person)
    agent.reset(task, person, for_agent)
    if isinstance(task, BeliefTask):
        return play(agent, design, dynamics(task, len(person), for_world), task, {})
    (design, outcomes), rules = drawn_trials(task, design, for_world), agent.model.rules
    return play(agent, design, scheduled(outcomes, rules), rules, {**rules.trials(design).columns})


def drawn_trials(
    experiment: Experiment, design: BeliefLog, rng: np.random.Generator
) -> tuple[BeliefLog, Columns]:
    """Return ``design`` with what a schedule of the ``experiment`` shows, and its outcomes [event, action]."""
    lengths = design.lengths
    used = np.arange(lengths.max()) < lengths[:, None]
    drawn = {name: column[used] for name, column in experiment.draw(rng, *used.shape).items()}
    outcomes = {name: column for name, column in drawn.items() if column.ndim > 1}
    # Until it is played, a trial has the outcomes of action 0.
    shown: dict[str, Any] = {
        name: each.reshape(len(each), -1)[:, 0]
        for name, each in drawn.items()
        if name not in ("pay", "planet")
    }
    inputs = tuple(name for name in shown if name not in design.optional)
    if "stimulus" in shown:
        shown["stimulus"] = pd.Categorical.from_codes(shown["stimulus"], experiment.stimuli)
    if "open" in shown:
        shown["open"] = open_column(shown["open"])
    layout = experiment.name if experiment.name in LAYOUTS else ""
    return replace(design, table=design.table.assign(**shown), inputs=inputs, layout=layout), outcomes


def scheduled(outcomes: Columns, rules: Rules) -> Respond:
    """Respond with a schedule's ``outcomes`` [event, action]. A bandit's observation is whether its pay was high."""

    def advance(events: IntArray, actions: IntArray, last: IntArray) -> Columns:
        brought = respond({name: column[events] for name, column in outcomes.items()}, actions, last)
        if "observation" in brought:
            return {"observation": brought["observation"], _REWARD: brought["pay"]}
        pay = brought.get("pay", np.nan * actions)
        return brought | {"observation": np.where(np.isnan(pay), rules.observations, pay > rules.middle)}

    return advance


def dynamics(task: BeliefTask, sessions: int, rng: np.random.Generator) -> Respond:
    """Start so many ``sessions`` of the task."""
    states = task.start(rng, sessions)

    def advance(events: IntArray, actions: IntArray, last: IntArray) -> Columns:
        states[:], observations, reward = task.advance(states, actions, rng)
        return {"observation": observations, _REWARD: reward}

    return advance


def play(agent: Any, design: BeliefLog, world: Respond, task: BeliefTask | Rules, shown: Columns) -> Rollout:
    """Let an ``agent`` that was just reset play the sessions of ``design``, and miss the trials that it has as missed.

    On those nothing is paid or seen, and the ``world`` moves as under action 0. With columns ``shown`` [event], the
    agent is a ``LearnerAgent``, and is told those of each trial, and then its outcomes.
    """
    # Each record has one more row, for the sessions that have ended.
    absent, firsts = np.append(design.actions == MISSED, True), design.offsets[:-1]
    nothing = np.array([task.actions, task.observations])
    brought = dict[str, FloatArray]()
    told = dict[str, Any]()
    trials = np.empty((len(absent), 2), np.int16)
    beliefs = np.zeros(len(absent))
    seen = np.tile(nothing, (len(firsts), 1))
    for step in range(design.lengths.max()):
        events = np.where(step < design.lengths, firsts + step, -1)
        actions = (
            agent.act(seen, {name: each[events] for name, each in shown.items()}, told)
            if shown
            else agent.act(seen)
        )
        actions = checked_actions(actions, task.actions, events.shape) * ~absent[events]
        outcomes = world(events, actions, seen[:, 1])
        seen = np.where(
            absent[events, None], nothing, np.column_stack([actions, outcomes.pop("observation")])
        )
        trials[events] = np.where(seen == nothing, MISSED, seen)
        beliefs[events] = getattr(agent, "belief", np.nan)
        for name, column in outcomes.items():
            if name not in brought:
                brought[name] = np.zeros(len(absent))
            brought[name][events] = told[name if name == "pay" else input_column(name)] = column
    brought = {
        name: np.where(trials[:, 1] == MISSED, np.nan, column)[:-1] for name, column in brought.items()
    }
    own = {name: brought[name] for name in design.inputs if name in brought}
    table = design.table.assign(action=trials[:-1, 0], observation=trials[:-1, 1], **own)
    log = replace(
        design,
        table=table,
        details=pd.DataFrame({"pay": brought["pay"]}) if "pay" in brought else None,
        source={},
    )
    rewards = np.nan_to_num(brought.get("pay", brought.get(_REWARD, np.zeros(len(log)))))
    return Rollout(log, rewards, None if np.isnan(beliefs[:-1]).all() else beliefs[:-1])
