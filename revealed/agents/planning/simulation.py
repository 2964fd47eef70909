"""From the options of ``simulate planning`` to a cohort."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from revealed.agents.model import model_name
from revealed.agents.planning.cohort import PlanningCohort, TruePlanners
from revealed.agents.planning.model import OPTIMAL, LimitedDepth, PlanningModel, find_planning_model
from revealed.agents.planning.planner import HIGHEST_DISCOUNT, Planner
from revealed.agents.planning.scales import feature_scales, steps_from
from revealed.agents.planning.settings import MAXIMISERS, CohortSettings
from revealed.agents.planning.solving import as_series
from revealed.agents.planning.walking import sample_sessions
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.plugins import is_plugin, load_plugin
from revealed.envs.planning.catalogue import SHOP_REWARD, site_task
from revealed.envs.planning.conversion import load_task
from revealed.envs.planning.mdp import FiniteMDP
from revealed.envs.planning.reach import NO_GOAL
from revealed.envs.planning.rules import starting_states
from revealed.logs.planning import PlanningLog

CLICK_COST = 1.0
"""Soft agents enjoy having a choice, which is worth about this much a page. Without it they would never leave."""


@dataclass(frozen=True)
class OwnAgent(PlanningModel):
    """A user's ``function(task, reward, discount, goal)``, which takes and gives what ``solve_mdp`` does."""

    function: Callable[..., Any]

    def act(self, planner: Planner, extra_reward: Any, behaviour: FloatArray, goal: int) -> FloatArray:
        task, name = planner.task, model_name(self.function)
        if extra_reward.any():
            raise ValueError(f"The agent {name} is given a linear reward, so leave out interaction.")
        reward = dict(zip(task.terms, behaviour, strict=False))
        given = self.function(task, reward, behaviour[-2], None if goal == NO_GOAL else task.states[goal])
        rows = as_series(task, planner.uniform_policy(goal))
        if not isinstance(given, pd.Series) or not given.index.isin(rows.index).all():
            raise ValueError(f"The agent {name} must return a Series that is indexed {rows.index.names}.")
        weights = (
            (given.reindex(rows.index, fill_value=0.0) * (rows > 0)).to_numpy().reshape(planner.steps, -1)
        )
        totals = planner.by_state(np.add, weights)
        if not (np.isfinite(weights) & (weights >= 0) & (totals > 0))[:, planner.open_choices(goal)].all():
            raise ValueError(
                f"The agent {name} must give each state chances that are 0 or more, and not all 0."
            )
        return np.asarray(weights / (totals + 1e-300))


def draw_cohort(settings: CohortSettings) -> PlanningCohort:
    """Simulate people who plan, with known rewards. Each has the label ``group``, a or b."""
    rng, personal = np.random.default_rng([settings.seed, 3]), isinstance(settings.reward, pd.DataFrame)
    if settings.task is None:
        task = site_task(settings.pages, attributes=bool(settings.interaction), seed=settings.seed)
    else:
        task = settings.load(settings.task)
    task = load_task(task, horizon=settings.horizon)
    if not task.terms:
        raise ValueError(
            "The moves have no features, so there is no reward to plan for. Add a column for each."
        )
    goal = None if settings.goal is None else task.state_named(settings.goal, "goal")
    starts, chances = starting_states(task, settings.start, goal)
    coefficients = _own_rewards(task, settings) if personal else _drawn_rewards(task, starts, settings, rng)
    people = _draw_people(coefficients, NO_GOAL if goal is None else goal, settings, rng)
    first, steps = (
        rng.choice(starts, (len(people), settings.sessions), p=chances),
        task.horizon or settings.steps,
    )
    log = _play(Planner(task), people, first, steps, rng)
    if personal:
        person = log.table["person"].cat.rename_categories(settings.reward.index.astype(str))
        log = replace(log, table=log.table.assign(person=person))
    return PlanningCohort(
        log=log,
        truth=pd.DataFrame(coefficients, log.people, pd.Index(task.terms, name="term")),
        task=replace(task, reward=None),
        people=people,
        start=np.bincount(starts, chances, task.end).astype(float),
        steps=steps,
    ).with_groups(np.arange(len(people)) % 2)


def _play(
    planner: Planner, people: TruePlanners, first: IntArray, steps: int, rng: np.random.Generator
) -> PlanningLog:
    """Let people make sessions of at most ``steps`` from the states ``first`` [person, session]."""
    task, policy = planner.task, people.policies(planner)
    walks = [
        sample_sessions(planner, policy(p), starts, people.goal, steps, rng) for p, starts in enumerate(first)
    ]
    state, choice, lengths = map(np.concatenate, zip(*walks, strict=True))
    columns = {
        "state": pd.Categorical.from_codes(state, task.states),
        "action": pd.Categorical.from_codes(np.append(task.choice_action, -1)[choice], task.actions),
    }
    if people.goal != NO_GOAL:
        columns["goal"] = pd.Categorical.from_codes(0 * state, [task.states[people.goal]])
    return PlanningLog.from_columns(lengths, np.arange(len(first)).repeat(first.shape[1]), **columns)


def _draw_people(
    coefficients: FloatArray, goal: int, settings: CohortSettings, rng: np.random.Generator
) -> TruePlanners:
    """Draw all but the rewards. A model's own parameters come from the population on which its prior is centred."""
    count, agent, model = len(coefficients), settings.agent, _find_agent(settings.agent, settings.depth)
    discounts = np.full(count, float(settings.discount))
    if settings.discount_spread and 0 < settings.discount < 1:
        discounts = expit(rng.normal(logit(discounts), settings.discount_spread)).clip(max=HIGHEST_DISCOUNT)
    lapses = rng.uniform(0, 2 * settings.lapse, count)
    own = {
        each.name: each.value(rng.normal(each.score(each.typical), each.spread * (not each.shared), count))
        for each in (model.parameters if model else ())
    }
    return TruePlanners(
        agent=agent if isinstance(agent, str) else model_name(agent),
        model=model,
        coefficients=coefficients,
        own=pd.DataFrame(own, range(count), dtype=float),
        discounts=discounts,
        lapses=lapses,
        goal=goal,
        interaction=settings.interaction,
        seed=settings.seed,
    )


def _find_agent(choice: Any, depth: int) -> PlanningModel | None:
    found = load_plugin(choice) if is_plugin(choice) else choice() if isinstance(choice, type) else choice
    if callable(found):
        return OwnAgent(found)
    only_act = {"optimal": OPTIMAL, "short-sighted": LimitedDepth(1), "ppo": None}
    return only_act[found] if found in tuple(only_act) else find_planning_model(found, depth)


def _own_rewards(task: FiniteMDP, settings: CohortSettings) -> FloatArray:
    """Return the table ``settings.reward`` as an array [person, term]."""
    table = settings.reward
    if settings.people not in (CohortSettings.people, len(table)):
        raise ValueError(
            f"The table of rewards has {len(table):,} rows, one a person, but people is {settings.people}."
        )
    replace(settings, people=len(table))  # checks the size of the log
    if settings.spread not in (0, CohortSettings.spread) or settings.effect or settings.rationality_spread:
        raise ValueError(
            "The table has each person's own rewards: leave out spread, effect and rationality_spread."
        )
    if table.index.astype(str).has_duplicates or table.index.hasnans or table.columns.has_duplicates:
        raise ValueError(
            "A table of rewards needs a row for each person and a column for each term, each named once."
        )
    return np.array([task.coefficients(row) for row in table.to_dict("records")])


def _drawn_rewards(
    task: FiniteMDP, starts: IntArray, settings: CohortSettings, rng: np.random.Generator
) -> FloatArray:
    """Return coefficients [person, term] about the mean reward: that given, the task's own, or one at random."""
    scales = feature_scales(task, np.isfinite(steps_from(task, starts))[task.choice_state])
    given, people = settings.mean_reward(), settings.people
    if given is None and settings.task is None and settings.agent not in MAXIMISERS:
        given = {kind: worth - CLICK_COST for kind, worth in SHOP_REWARD.items()}
    mean = task.coefficients(given)
    if given is None and task.reward is None:
        mean = rng.standard_normal(len(mean)) / scales
    coefficients = mean + settings.spread * rng.standard_normal((people, len(mean))) / scales
    coefficients[:, -1] += settings.effect * (np.arange(people) % 2 - 0.5)
    if settings.rationality_spread:
        coefficients *= rng.lognormal(0, settings.rationality_spread, (people, 1))
    return coefficients
