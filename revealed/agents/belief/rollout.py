"""Rolling an agent out into a log."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from revealed.core.arrays import FloatArray, IntArray
from revealed.core.checks import check_count, check_number, checked_actions
from revealed.envs.belief.task import MAX_EVENTS, BeliefTask
from revealed.logs.events import MISSED, BeliefLog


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


Respond = Callable[[IntArray, IntArray], tuple[IntArray, FloatArray]]
"""The world's side of a trial. Takes the events' numbers and the actions, and returns the observations and the pay.

All are indexed [session]. A session that has ended gets the event -1.
"""


class Rollout(NamedTuple):
    """What was played."""

    log: BeliefLog
    rewards: FloatArray
    """What each trial paid [event]."""
    beliefs: FloatArray | None
    """The agent's ``belief`` at each choice [event], if it shows one."""


def rollout_belief(
    task: BeliefTask,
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
    if not isinstance(task, BeliefTask):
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
    task: BeliefTask, agent: BeliefAgent, limits: Any, rng: np.random.Generator, missed: float = 0
) -> Rollout:
    """Play sessions of ``limits`` [person][session] trials. With ``missed``, they must all be equally long."""
    lengths, person = np.concatenate(limits), np.arange(len(limits)).repeat(list(map(len, limits)))
    for_world, for_agent, for_missing = rng.spawn(3)
    absent = for_missing.random(lengths.sum()) < missed
    if missed:
        absent = absent.reshape(lengths[0], -1).T.ravel()
    design = BeliefLog.from_arrays(np.int8(MISSED) * absent, 0, lengths, person)
    agent.reset(task, person, for_agent)
    return play(agent, design, task.nothing_seen, dynamics(task, len(person), for_world))


def dynamics(task: BeliefTask, sessions: int, rng: np.random.Generator) -> Respond:
    """Start so many ``sessions`` of the task."""
    states = task.start(rng, sessions)

    def respond(events: IntArray, actions: IntArray) -> tuple[IntArray, FloatArray]:
        states[:], observations, pay = task.advance(states, actions, rng)
        return observations, pay

    return respond


def play(
    agent: Any, design: BeliefLog, nothing: IntArray, respond: Respond, *, show_pay: bool = False
) -> Rollout:
    """Let an ``agent`` that was just reset play the sessions of ``design``, and miss the trials that it has as missed.

    On those nothing is paid, the agent sees the pair ``nothing``, and the world moves as under action 0. With
    ``show_pay``, the agent's ``act`` also takes the last pay [session].
    """
    # Each record has one more row, for the sessions that have ended.
    absent, firsts = np.append(design.actions == MISSED, True), design.offsets[:-1]
    trials, (rewards, beliefs) = np.empty((len(absent), 2), np.int16), np.zeros((2, len(absent)))
    seen, events = np.tile(nothing, (len(firsts), 1)), firsts
    for step in range(design.lengths.max()):
        actions = agent.act(seen, rewards[events]) if show_pay else agent.act(seen)
        events = np.where(step < design.lengths, firsts + step, -1)
        actions = checked_actions(actions, nothing[0], events.shape) * ~absent[events]
        observations, rewards[events] = respond(events, actions)
        trials[events] = seen = np.where(
            absent[events, None], nothing, np.column_stack([actions, observations])
        )
        beliefs[events] = getattr(agent, "belief", np.nan)
    trials[absent], rewards[absent] = MISSED, 0
    table = design.table.assign(action=trials[:-1, 0], observation=trials[:-1, 1])
    log = replace(design, table=table, details=None, source={})
    return Rollout(log, rewards[:-1], None if np.isnan(beliefs[:-1]).all() else beliefs[:-1])
