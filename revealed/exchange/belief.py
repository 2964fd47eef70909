"""The codec of the belief tasks (see ``episodes.py``). An observation is the pair (last action, outcome)."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from revealed.agents.belief.catalogue import learner_model
from revealed.agents.belief.cohort import BeliefCohort
from revealed.agents.belief.latent import BeliefModel, LatentAgent
from revealed.agents.belief.learner import Rules
from revealed.agents.belief.learner_agent import LearnerAgent
from revealed.agents.belief.learners import BAYES, PLACES
from revealed.core.arrays import IntArray
from revealed.envs.belief.task import BeliefTask
from revealed.exchange.episodes import Episode, checked_symbols
from revealed.exchange.truth import UnrecordedAgent, agent_name, kept_people
from revealed.logs.events import MISSED, BeliefLog
from revealed.logs.pay import PayScale
from revealed.logs.reading import read_belief_log

ENVIRONMENT, NEEDS_TASK = "revealed/BeliefTask-v0", True
_LATENT = "LatentAgent"
_LEARNERS = {name: name for name in (BAYES, *PLACES)} | {"ReversalAgent": BAYES, "TigerAgent": BAYES}
"""The learner for each recorded name. The last two are those of release 0.1.0."""


def encode(log: BeliefLog, task: BeliefTask, cohort: Any) -> tuple[dict[str, Any], dict[int, Episode]]:
    """Cut the log into sessions, none of which terminates. A log has rewards only where the outcome is the pay."""
    if log.shown or "open" in log.table:
        raise ValueError(
            "This log has stimuli or inputs, for which BeliefTask-v0 has no place. Save it as a table."
        )
    log = read_belief_log(log, actions=task.actions, observations=task.observations)
    if missed := (log.actions == MISSED).sum():
        raise ValueError(
            f"The log has {missed:,} missed trials, for which the environment has no action. Simulate with "
            "missed=0, or leave them out of a log with log.select(log.actions >= 0)."
        )
    paid = None if task.payout is None else task.payout[log.observations]
    rewards, beliefs = (cohort.rewards, cohort.beliefs) if cohort else (paid, None)
    trials = np.column_stack([log.actions, log.observations])
    return {"task": task, "steps": int(log.lengths.max())}, {
        session: Episode(
            np.vstack([task.nothing_seen, trials[rows]]),
            log.actions[rows],
            None if rewards is None else rewards[rows],
            infos={} if beliefs is None else {"belief": np.append(beliefs[rows], np.nan)},
        )
        for session, rows in enumerate(map(np.arange, log.offsets, log.offsets[1:]))
    }


def decode(task: BeliefTask, episodes: Sequence[Episode]) -> Iterator[IntArray]:
    """Yield each episode's trials [event, (action, observation)]."""
    for episode in episodes:
        seen = np.asarray(episode.observations)
        actions = checked_symbols("action", episode.actions, task.actions)
        if seen.shape != (len(actions) + 1, 2) or (seen[1:, 0] != actions).any():
            raise ValueError(
                "it must have one more observation than actions, each the pair (last action, outcome)"
            )
        yield np.column_stack([actions, checked_symbols("observation", seen[1:, 1], task.observations)])


def make_log(task: BeliefTask, keys: pd.DataFrame, trials: IntArray) -> BeliefLog:
    return BeliefLog(keys.assign(action=trials[:, 0], observation=trials[:, 1]))


def describe_truth(cohort: BeliefCohort) -> dict[str, Any]:
    """A learner has its parameters and its scale of ``pay``, and a sampled-latent agent its believed ``models``."""
    agent = cohort.agent
    truth = {"table": cohort.truth.to_dict("list"), "models": cohort.models}
    if isinstance(agent, LearnerAgent):
        rules = agent.model.rules
        return truth | {
            "agent": agent.model.name,
            "pay": rules.scale._asdict(),
            "experiment": rules.experiment,
        }
    return truth | {"agent": agent_name(agent, {_LATENT: LatentAgent})}


def make_cohort(truth: dict[str, Any], log: BeliefLog, env: Any, episodes: Sequence[Episode]) -> BeliefCohort:
    rows, parameters = kept_people(truth, log)
    parameters.columns.name, name, task = "parameter", truth["agent"], env.task
    kept = [truth["models"][row] for row in rows] if truth["models"][1:] else truth["models"]
    models = tuple(BeliefModel(np.array(model["transition"]), np.array(model["emission"])) for model in kept)
    agent: Any = LatentAgent(models) if name == _LATENT else UnrecordedAgent(name)
    if name in _LEARNERS and parameters.size:
        rules = Rules.of_task(task)
        pay = rules.payout  # up to release 0.2.0, its extremes were the scale
        scale = PayScale.between(pay.min(), pay.max())._replace(binary=len(set(pay)) == 2)
        rules = replace(rules, experiment=truth.get("experiment"), **truth.get("pay", scale._asdict()))
        agent = LearnerAgent(learner_model(_LEARNERS[name], rules), parameters)
    beliefs = [episode.infos["belief"][:-1] for episode in episodes if episode.infos]
    return BeliefCohort(
        log=log,
        task=task,
        agent=agent,
        models=models,
        truth=parameters,
        beliefs=np.concatenate(beliefs) if beliefs else None,
        rewards=np.concatenate([episode.rewards for episode in episodes]),
    )
