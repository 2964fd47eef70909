"""Rolling an agent out into a log, and the cohort that keeps the truth beside it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from revealed.agents.belief.codes import Codes
from revealed.agents.belief.latent import BeliefModel, LatentAgent
from revealed.agents.belief.learner_model import LearnerAgent
from revealed.agents.belief.protocol import BeliefAgent as BeliefAgent
from revealed.agents.belief.protocol import check_agent
from revealed.agents.cohort import Cohort
from revealed.core.arrays import FloatArray
from revealed.core.checks import check_count, check_number, checked_actions
from revealed.envs.belief.task import MAX_EVENTS, BeliefTask
from revealed.envs.belief.vector import BeliefVectorEnv
from revealed.logs.events import MISSED, BeliefLog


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
        hint = " An environment's is env.unwrapped.task; its wrappers would not apply." * hasattr(
            task, "step"
        )
        raise ValueError(f"task must be a BeliefTask, such as reversal_task(), not {task!r:.80}.{hint}")
    check_agent(agent, f"{agent!r:.80}")
    for name, count in {"people": people, "sessions": sessions, "steps": steps}.items():
        check_count(name, count)
    check_count("people × sessions × steps", people * sessions * steps, 1, MAX_EVENTS)
    check_number("missed", missed, 0, 1)
    return play(task, agent, people, sessions, steps, missed, np.random.default_rng(seed))[0]


def play(
    task: BeliefTask,
    agent: BeliefAgent,
    people: int,
    sessions: int,
    steps: int,
    missed: float,
    rng: np.random.Generator,
) -> tuple[BeliefLog, FloatArray, FloatArray | None]:
    """Return the log, each trial's reward, and the agent's ``belief`` at each choice, if it shows one.

    A share ``missed`` of trials is missed: nothing is seen or paid, and the world moves as under action 0.
    """
    person = np.repeat(np.arange(people), sessions)
    env = BeliefVectorEnv(len(person), task, steps)
    env.np_random, agent_rng, lapse_rng = rng.spawn(3)
    absent, nothing = lapse_rng.random((steps, len(person))) < missed, task.nothing_seen
    trials, (rewards, beliefs) = np.empty((*absent.shape, 2), dtype=np.int16), np.empty((2, *absent.shape))
    agent.reset(task, person, agent_rng)
    seen, _ = env.reset()
    for step in range(steps):
        actions = checked_actions(agent.act(seen), task.actions, person.shape)
        beliefs[step] = getattr(agent, "belief", np.nan)
        seen, rewards[step], *_ = env.step(np.where(absent[step], 0, actions) if missed else actions)
        seen[absent[step]] = nothing
        trials[step] = seen
    trials[absent], rewards[absent] = MISSED, 0
    log = BeliefLog.from_arrays(trials.T[0].ravel(), trials.T[1].ravel(), np.full(len(person), steps), person)
    return log, rewards.T.ravel(), None if np.isnan(beliefs).all() else beliefs.T.ravel()


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BeliefCohort(Cohort):
    """A simulated log, with the truth that made it. A user's own agent has no known parameters."""

    log: BeliefLog
    task: BeliefTask
    agent: BeliefAgent
    rewards: FloatArray
    """What each trial paid [event]."""
    models: tuple[BeliefModel, ...] = ()
    """What sampled-latent agents believe: one model for all, or one for each person."""
    beliefs: FloatArray | None = None
    """The latent state, or the probability of state 1, at each choice [event]."""

    @property
    def parameters(self) -> pd.DataFrame | None:
        """The parameters of learners, indexed [person, parameter]."""
        return self.truth if self.truth.size else None

    def files(self) -> dict[str, Any]:
        """What the command line writes, by file name. ``task.json`` holds the world, and no belief."""
        files = super().files() | {"task.json": self.task.to_dict()}
        if self.models:
            own = [model.to_dict() for model in self.models]
            files["truth.json"] = (
                {"people": dict(zip(self.log.people, own, strict=True))} if own[1:] else own[0]
            )
        held: dict[str, Any] = {}
        if self.beliefs is not None:
            held = {"state": self.beliefs.astype(int)} if self.models else {"belief": self.beliefs}
        elif isinstance(self.agent, LearnerAgent):
            held = self.agent.replay(self.log)[1]
        if held:
            codes = Codes(list(map(str, range(self.task.actions))), [])
            files["true_beliefs.csv"] = codes.by_trial(self.log, held)
        return files


def played_cohort(
    task: BeliefTask,
    agent: BeliefAgent,
    people: int,
    sessions: int,
    steps: int,
    missed: float,
    rng: np.random.Generator,
) -> BeliefCohort:
    """Return what ``play`` records, with whatever truth the ``agent`` has."""
    log, rewards, beliefs = play(task, agent, people, sessions, steps, missed, rng)
    models, parameters = (
        tuple(agent.models) if isinstance(agent, LatentAgent) else (),
        pd.DataFrame(index=log.people),
    )
    if isinstance(agent, LearnerAgent):
        parameters = agent.parameters.iloc[:people].set_axis(log.people).rename_axis(columns="parameter")
    return BeliefCohort(
        log=log,
        task=task,
        agent=agent,
        rewards=rewards,
        beliefs=beliefs,
        models=models,
        truth=parameters,
    )
