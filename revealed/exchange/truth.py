"""A cohort's truth in JSON's own types, and the cohort again from that and its log.

It is kept by person and session, so that any subset of the sessions makes a cohort too.
"""

from dataclasses import fields, replace
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from revealed.agents.belief.catalogue import learner_model
from revealed.agents.belief.cohort import BeliefCohort
from revealed.agents.belief.latent import BeliefModel, LatentAgent
from revealed.agents.belief.learner import Rules
from revealed.agents.belief.learner_model import LearnerAgent
from revealed.agents.belief.learners import BAYES, LEARNERS
from revealed.agents.shopping import shoppers
from revealed.agents.shopping.cohort import ShoppingCohort
from revealed.agents.shopping.population import Population
from revealed.core.arrays import FloatArray
from revealed.envs.belief.task import BeliefTask
from revealed.envs.shopping.browsing import BrowsingReward
from revealed.envs.shopping.task import ShoppingTask
from revealed.exchange.environments import Cohort
from revealed.logs.events import BeliefLog, ShoppingLog
from revealed.logs.pay import PayScale

_SHOPPERS = {
    shopper.__name__: shopper
    for shopper in (shoppers.softmax, shoppers.greedy, shoppers.soft_optimal, shoppers.random)
}
_LEARNERS = {name: name for name in (BAYES, *LEARNERS)} | {"ReversalAgent": BAYES, "TigerAgent": BAYES}
"""The learner for each recorded name. The last two are those of release 0.1.0."""


class UnrecordedAgent:
    """Stands for a trained policy or a user's own agent, of which a dataset keeps only the name."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __call__(self, *_: Any) -> NoReturn:
        raise ValueError(
            f"A dataset does not hold the agent {self.name}, so it cannot play new sessions. Put it back with "
            "dataclasses.replace(cohort, agent=...), or shopper=... for shopping."
        )

    reset = act = __call__


def describe_truth(cohort: Cohort) -> dict[str, Any]:
    """Return what the episodes do not hold: the agent's name, and the truth about each person."""
    agent = cohort.shopper if isinstance(cohort, ShoppingCohort) else cohort.agent
    truth: dict[str, Any] = {"people": list(cohort.log.people), "agent": _name(agent)}
    if isinstance(cohort, ShoppingCohort):
        truth["population"], truth["steps"] = (
            {item.name: getattr(cohort.population, item.name) for item in fields(Population)},
            cohort.task.steps,
        )
        truth["concentration"], truth["table"] = cohort.concentration, cohort.people.to_dict("list")
    else:
        truth["models"] = [model.to_dict() for model in cohort.models]
        truth["table"] = None if cohort.parameters is None else cohort.parameters.to_dict("list")
        if isinstance(cohort.agent, LearnerAgent):
            truth["pay"] = cohort.agent.model.rules.scale._asdict()
    plain: dict[str, Any] = _plain(truth)
    return plain


def shopping_cohort(
    truth: dict[str, Any],
    log: ShoppingLog,
    task: ShoppingTask,
    site: BrowsingReward | None,
    weights: FloatArray,
) -> ShoppingCohort:
    """Make the cohort whose sessions had these ``weights`` [session, page]."""
    rows = pd.Index(truth["people"]).get_indexer(log.people)
    groups = {label: tuple(names) for label, names in truth["population"]["groups"].items()}
    labels = {label: pd.CategoricalDtype(names) for label, names in groups.items()}
    means = np.add.reduceat(weights, log.person_offsets[:-1]) / np.diff(log.person_offsets)[:, None]
    people = pd.DataFrame(truth["table"]).astype(labels).iloc[rows].set_axis(log.people)
    person = np.repeat(log.session_person, log.lengths)
    return ShoppingCohort(
        log=ShoppingLog(log.table.assign(**{label: people[label].array[person] for label in labels})),
        task=replace(task, steps=truth["steps"]),
        population=Population(**truth["population"] | {"groups": groups}),
        shopper=_SHOPPERS.get(truth["agent"]) or UnrecordedAgent(truth["agent"]),
        truth=pd.DataFrame(means, log.people, pd.Index(task.pages, name="page")),
        session_weights=weights,
        people=people,
        concentration=np.array(truth["concentration"])[rows],
        site=site,
    )


def belief_cohort(
    truth: dict[str, Any], log: BeliefLog, task: BeliefTask, rewards: FloatArray, beliefs: FloatArray | None
) -> BeliefCohort:
    """Make the cohort whose trials had these ``rewards`` and ``beliefs`` [event]."""
    rows = pd.Index(truth["people"]).get_indexer(log.people)
    kept = [truth["models"][row] for row in rows] if truth["models"][1:] else truth["models"]
    models = tuple(BeliefModel(np.array(model["transition"]), np.array(model["emission"])) for model in kept)
    agent: Any = LatentAgent(models) if truth["agent"] == "LatentAgent" else UnrecordedAgent(truth["agent"])
    parameters = pd.DataFrame(index=log.people)
    if truth["table"]:
        parameters = (
            pd.DataFrame(truth["table"]).iloc[rows].set_axis(log.people).rename_axis(columns="parameter")
        )
        if name := _LEARNERS.get(truth["agent"]):
            rules = Rules.of_task(task)
            pay = rules.pay(np.arange(task.observations))  # up to release 0.2.0, its extremes were the scale
            scale = PayScale.between(pay.min(), pay.max())._replace(binary=len(set(pay)) == 2)
            rules = replace(rules, **truth.get("pay", scale._asdict()))
            agent = LearnerAgent(learner_model(name, rules), parameters)
    return BeliefCohort(
        log=log,
        task=task,
        agent=agent,
        models=models,
        truth=parameters,
        beliefs=beliefs,
        rewards=rewards,
    )


def _name(agent: Any) -> str:
    """Return the short name of an agent that can be made again, and ``module:name`` for any other."""
    if isinstance(agent, UnrecordedAgent):
        return agent.name
    if isinstance(agent, LearnerAgent):
        return agent.model.name
    named = agent if hasattr(agent, "__name__") else type(agent)
    known = named in (*_SHOPPERS.values(), LatentAgent)
    return str(named.__name__) if known else f"{named.__module__}:{named.__name__}"


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value
