"""From the options of ``simulate planning`` to a cohort."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from revealed.agents.planning.cohort import People, PlanningCohort, simulate_people
from revealed.agents.planning.planner import HIGHEST_DISCOUNT
from revealed.agents.planning.scales import feature_scales, steps_from
from revealed.agents.planning.settings import MAXIMISERS, CohortSettings
from revealed.core.arrays import FloatArray, IntArray
from revealed.envs.planning.catalogue import SHOP_REWARD, site_task
from revealed.envs.planning.conversion import load_task
from revealed.envs.planning.mdp import FiniteMDP
from revealed.envs.planning.reach import NO_GOAL
from revealed.envs.planning.rules import starting_states

CLICK_COST = 1.0
"""Soft agents enjoy having a choice, which is worth about this much a page. Without it they would never leave."""


def draw_cohort(settings: CohortSettings) -> PlanningCohort:
    """Simulate people who plan, with known rewards. Each has the label ``group``, a or b."""
    reward, people, seed, discount = settings.reward, settings.people, settings.seed, settings.discount
    if isinstance(reward, pd.DataFrame):
        if people not in (CohortSettings.people, len(reward)):
            raise ValueError(
                f"The table of rewards has {len(reward):,} rows, one a person, but people is {people}."
            )
        settings = replace(settings, people=(people := len(reward)))
    if settings.task is None:
        mdp = site_task(settings.pages, attributes=bool(settings.interaction), seed=seed)
    else:
        mdp = settings.load(settings.task)
    mdp, rng = load_task(mdp, horizon=settings.horizon), np.random.default_rng([seed, 3])
    if not mdp.terms:
        raise ValueError(
            "The moves have no features, so there is no reward to plan for. Add a column for each."
        )
    target = None if settings.goal is None else mdp.state_named(settings.goal, "goal")
    starts, chances = starting_states(mdp, settings.start, target)

    in_b, personal = np.arange(people) % 2, isinstance(reward, pd.DataFrame)
    coefficients = _own_rewards(mdp, settings) if personal else _drawn_rewards(mdp, starts, settings, rng)
    discounts = np.full(people, float(discount))
    if settings.discount_spread and 0 < discount < 1:
        discounts = np.minimum(
            expit(rng.normal(logit(discount), settings.discount_spread, people)), HIGHEST_DISCOUNT
        )
    truth = People(
        agent=settings.agent,
        coefficients=coefficients,
        discounts=discounts,
        lapses=rng.uniform(0, 2 * settings.lapse, people),
        goal=NO_GOAL if target is None else target,
        depth=settings.depth,
        interaction=settings.interaction,
        seed=seed,
    )
    cohort = simulate_people(mdp, truth, starts, chances, settings.sessions, settings.steps, rng)
    if personal:
        table = cohort.log.table
        log = replace(
            cohort.log,
            table=table.assign(person=table["person"].cat.rename_categories(reward.index.astype(str))),
        )
        cohort = replace(cohort, log=log, truth=cohort.truth.set_axis(log.people))
    return cohort.with_groups(in_b)


def _own_rewards(task: FiniteMDP, settings: CohortSettings) -> FloatArray:
    """Return the table ``settings.reward`` as an array [person, term]."""
    table = settings.reward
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
    scales = feature_scales(task, np.isfinite(steps_from(task, starts))[task.choice_state])
    mean, in_b = _mean_reward(task, settings, scales, rng), np.arange(settings.people) % 2
    coefficients = mean + settings.spread * rng.standard_normal((len(in_b), len(mean))) / scales
    coefficients[:, -1] += settings.effect * (in_b - 0.5)
    if settings.rationality_spread:
        coefficients *= rng.lognormal(0, settings.rationality_spread, (len(in_b), 1))
    return np.asarray(coefficients)


def _mean_reward(
    task: FiniteMDP, settings: CohortSettings, scales: FloatArray, rng: np.random.Generator
) -> FloatArray:
    given = settings.mean_reward()
    if given is None and settings.task is None and settings.agent not in MAXIMISERS:
        given = {kind: worth - CLICK_COST for kind, worth in SHOP_REWARD.items()}
    if given is None and task.reward is None:
        return np.asarray(rng.standard_normal(len(task.terms)) / scales)
    return task.coefficients(given)
