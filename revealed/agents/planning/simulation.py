"""Simulating planners: from the options of ``simulate planning``, or in the sessions of a fitted log."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from revealed.agents.extras import require
from revealed.agents.model import model_name
from revealed.agents.own_rewards import own_rewards
from revealed.agents.planning.cohort import PlanningCohort, record
from revealed.agents.planning.decisions import SessionDesign
from revealed.agents.planning.model import OPTIMAL, LimitedDepth, find_planning_model
from revealed.agents.planning.own_agent import OwnAgents
from revealed.agents.planning.people import Planners
from revealed.agents.planning.planner import HIGHEST_DISCOUNT
from revealed.agents.planning.purposes import Purposes
from revealed.agents.planning.scales import feature_scales
from revealed.agents.planning.settings import MAXIMISERS, CohortSettings
from revealed.agents.settings import parse_weights
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.plugins import is_plugin, load_plugin
from revealed.envs.intents import Switching
from revealed.envs.planning.catalogue import ATTRIBUTES, SHOP_REWARD, site_task
from revealed.envs.planning.mdp import FiniteMDP
from revealed.envs.planning.reach import steps_from
from revealed.envs.planning.rules import starting_states

CLICK_COST = 1.0
"""Soft agents enjoy having a choice, which is worth about this much a page. Without it they would never leave."""
GOAL_WORTH = 5.0
"""With several intents and no reward given, what each one's goal is worth, in nats for a typical feature."""
AT_GOAL, ELSEWHERE = 0.4, 0.02
"""The chance that a simulated intent ends on reaching its goal, and on reaching any other state."""


def draw_cohort(settings: CohortSettings) -> PlanningCohort:
    """Simulate people who plan, with known rewards. Each has the label ``group``, a or b."""
    rng = np.random.default_rng([settings.seed, 3])
    if settings.task is None:
        task = site_task(settings.pages, attributes=bool(settings.interaction), seed=settings.seed)
    else:
        task = settings.load(settings.task)
    task = task.with_horizon(settings.horizon)
    task.check_features()
    goal = task.goal_named(settings.goal)
    starts, chances = starting_states(task, settings.start, goal)
    if settings.personal:
        rewards, purposes = own_rewards(task, settings), None
    else:
        rewards, purposes = _drawn_rewards(task, starts, settings, rng)
    people = replace(_draw_people(rewards.to_numpy(), settings, rng), purposes=purposes)
    number = np.arange(len(rewards))
    sessions = pd.DataFrame({"person": number.repeat(settings.sessions), "goal": goal, "step": 0})
    sessions["state"] = rng.choice(starts, len(sessions), p=chances)
    sessions["limit"] = task.horizon or settings.steps
    cohort = _play(task, people, sessions, rng, rewards.index if settings.personal else None)
    agent = settings.agent if isinstance(settings.agent, str) else model_name(settings.agent)
    return replace(cohort, agent=agent).with_groups(number % 2)


def draw_twin(
    task: FiniteMDP, people: Planners, design: SessionDesign, longest: int, rng: np.random.Generator
) -> PlanningCohort:
    """Give each of ``people`` the starts and goals of somebody in a log, and cut their records as its were.

    With no horizon, no record has more than the ``longest`` number of decisions.
    """
    like = np.resize(rng.permutation(design.starts["person"].unique()), len(people.behaviours))
    sessions = pd.DataFrame({"like": like}).join(design.starts.set_index("person"), on="like")
    sessions = sessions.iloc[np.arange(len(sessions)).repeat(sessions["sessions"])].reset_index(
        names="person"
    )
    for step, rows in sessions.groupby("step").groups.items():
        survival = design.cut(task.horizon - step if task.horizon else longest).observed[step]
        sessions.loc[rows, "limit"] = np.searchsorted(-survival, -rng.random(len(rows)))
    return _play(task, people, sessions.astype(int), rng)


def _play(
    task: FiniteMDP, people: Planners, sessions: pd.DataFrame, rng: np.random.Generator, names: Any = None
) -> PlanningCohort:
    """Return the cohort that plays ``sessions``, which are as in ``record``."""
    sessions = sessions.sort_values(["person", "goal", "step"])
    played = record(task, people, sessions, rng)
    log, terms = played["log"], people.purposes.terms if people.purposes else task.terms
    if names is not None:
        log.table["person"] = log.table["person"].cat.rename_categories(names.astype(str))
    return PlanningCohort(
        **played,
        task=replace(task, reward=None),
        truth=pd.DataFrame(people.coefficients[:, : len(terms)], log.people, pd.Index(terms, name="term")),
        agent=model_name(people.model),
        people=people,
        steps=int(sessions["limit"].max()),
        sessions=sessions,
    )


def _draw_people(coefficients: FloatArray, settings: CohortSettings, rng: np.random.Generator) -> Planners:
    """Draw all but the rewards. A model's own parameters come from the population on which its prior is centred."""
    count, agent = len(coefficients), settings.agent
    agent = load_plugin(agent) if is_plugin(agent) else agent() if isinstance(agent, type) else agent
    kind: Any = Planners
    if callable(agent):
        kind = partial(OwnAgents, function=agent)
    elif agent == "ppo":
        kind = partial(require("revealed.agents.planning.ppo", "deep").Learners, seed=settings.seed)
    if callable(agent) or agent in MAXIMISERS:
        agent = OPTIMAL
    model = find_planning_model(LimitedDepth(1) if agent == "short-sighted" else agent, settings.depth)
    discounts = np.full(count, settings.discount)
    if settings.discount_spread and 0 < settings.discount < 1:
        discounts = expit(rng.normal(logit(discounts), settings.discount_spread)).clip(max=HIGHEST_DISCOUNT)
    lapses = rng.uniform(0, 2 * settings.lapse, count)
    own = [
        each.value(rng.normal(each.score(each.typical), each.spread * (not each.shared), count))
        for each in model.parameters
    ]
    nonlinear = partial(interaction_reward, settings.interaction) if settings.interaction else None
    return kind(model, np.column_stack([coefficients, *own, discounts, lapses]), nonlinear)  # type: ignore[no-any-return]


def interaction_reward(worth: float, task: FiniteMDP) -> FloatArray:
    """Return a reward [choice] that no linear one can express: ``worth`` times the product of the two attributes."""
    pair = task.move_features[:, [task.terms.index(name) for name in ATTRIBUTES]].toarray()
    return np.asarray(worth * task.expected(pair.prod(axis=1)))


def _drawn_rewards(
    task: FiniteMDP, starts: IntArray, settings: CohortSettings, rng: np.random.Generator
) -> tuple[pd.DataFrame, Purposes | None]:
    """Return coefficients [person, term] about the mean reward: that given, the task's own, or one at random."""
    scales = feature_scales(task, np.isfinite(steps_from(task, starts))[task.choice_state])
    given = parse_weights(settings.reward)
    people = settings.people
    count = settings.true_intents
    purposes = None
    if given is None and settings.task is None and settings.agent not in MAXIMISERS:
        given = {kind: worth - CLICK_COST for kind, worth in SHOP_REWARD.items()}
    mean = task.coefficients(given)
    if given is None and task.reward is None:
        mean = rng.standard_normal(len(mean)) / scales
        if count > 1:
            mean = GOAL_WORTH / scales * (np.arange(len(mean)) == rng.integers(len(mean)))
    if count > 1:
        (mean, purposes), scales = _intents(task, mean, scales, count, rng), np.tile(scales, count)
    coefficients = mean + settings.spread * rng.standard_normal((people, len(mean))) / scales
    coefficients[:, -1] += settings.effect * (np.arange(people) % 2 - 0.5)
    if settings.rationality_spread:
        coefficients *= rng.lognormal(0, settings.rationality_spread, (people, 1))
    return pd.DataFrame(coefficients), purposes


def _intents(
    task: FiniteMDP, mean: FloatArray, scales: FloatArray, count: int, rng: np.random.Generator
) -> tuple[FloatArray, Purposes]:
    """Return the coefficients of ``count`` intents, each with a goal, and how they switch.

    The first has the ``mean`` reward, and its best term as its goal. In each other, that term and one drawn at random
    have changed places. A goal is reached in the states that its moves lead to.
    """
    worth = np.tile(mean * scales, (count, 1))
    if len(others := np.flatnonzero(worth[0] < worth.max())) < count - 1:
        raise ValueError(
            f"{count} intents need a reward in which {count - 1} or more terms lie below the best."
        )
    goals, intents = np.append(worth.argmax(), rng.choice(others, count - 1, replace=False)), np.arange(count)
    worth[intents, goals[0]], worth[intents, goals] = worth[0, goals], worth.max()
    paid = task.move_features[:, goals].toarray() > 0
    reached = np.array([np.bincount(task.move_next, each, task.end + 1)[:-1] > 0 for each in paid.T])
    ends, same = np.where(reached.T, AT_GOAL, ELSEWHERE)[..., None], np.eye(count)
    switching = Switching.of(1 / count, (1 - ends) * same + ends * (1 - same) / (count - 1))
    return (worth / scales).ravel(), Purposes(task, switching)
