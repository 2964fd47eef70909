"""``revealed simulate planning``."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from revealed.agents.planning.cohort import People, PlanningCohort, simulate_people
from revealed.core.arrays import FloatArray
from revealed.core.options import gather, takes
from revealed.envs.planning.catalogue import SHOP_REWARD, site_task
from revealed.envs.planning.conversion import load_task
from revealed.envs.planning.mdp import FiniteMDP
from revealed.envs.planning.reach import NO_GOAL
from revealed.envs.planning.rules import starting_states
from revealed.experiments.planning.settings import MAXIMISERS, SHOP_PAGES, Agent, CohortSettings
from revealed.irl.planning.scoring import HIGHEST_DISCOUNT

CLICK_COST = 1.0
"""Soft agents enjoy having a choice, which is worth about this much a page. Without it they would never leave."""


@takes(CohortSettings)
def simulate_planning(
    *,
    task: Any = None,
    pages: int = SHOP_PAGES,
    horizon: int | None = None,
    start: str | None = None,
    goal: str | None = None,
    people: int = 200,
    sessions: int = 8,
    steps: int = 200,
    agent: Agent = "soft-optimal",
    depth: int = 2,
    reward: Mapping[str, float] | str | None = None,
    spread: float = 0.35,
    effect: float = 0.0,
    interaction: float = 0.0,
    discount: float = 0.8,
    discount_spread: float = 0.0,
    rationality_spread: float = 0.0,
    lapse: float = 0.0,
    seed: int = 0,
) -> PlanningCohort:
    """Simulate people who plan, with known rewards. Each has the label ``group``, a or b.

    In Python, ``task`` may also be a ``FiniteMDP``, a DataFrame of moves or a Gymnasium environment.
    """
    settings = gather(CohortSettings, locals())
    mdp = site_task(pages, attributes=bool(interaction), seed=seed) if task is None else task
    mdp, rng = load_task(mdp, horizon=horizon), np.random.default_rng([seed, 3])
    if not mdp.terms:
        raise ValueError(
            "The moves have no features, so there is no reward to plan for. Add a column for each."
        )
    target = None if goal is None else mdp.state_named(goal, "goal")
    starts, chances = starting_states(mdp, start, target)

    mean, in_b = _mean_reward(mdp, settings, rng), np.arange(people) % 2
    coefficients = mean + spread * rng.standard_normal((people, len(mean))) / mdp.feature_scales
    coefficients[:, -1] += effect * (in_b - 0.5)
    if rationality_spread:
        coefficients *= rng.lognormal(0, rationality_spread, (people, 1))
    discounts = np.full(people, float(discount))
    if discount_spread and 0 < discount < 1:
        discounts = np.minimum(expit(rng.normal(logit(discount), discount_spread, people)), HIGHEST_DISCOUNT)
    truth = People(
        agent=agent,
        coefficients=coefficients,
        discounts=discounts,
        lapses=rng.uniform(0, 2 * lapse, people),
        goal=NO_GOAL if target is None else target,
        depth=depth,
        interaction=interaction,
        seed=seed,
    )
    cohort = simulate_people(mdp, truth, starts, chances, sessions, steps, rng)
    table = cohort.log.table
    group = pd.Categorical.from_codes(in_b[table["person"].array.codes], ["a", "b"])
    return replace(cohort, log=replace(cohort.log, table=table.assign(group=group)))


def _mean_reward(task: FiniteMDP, settings: CohortSettings, rng: np.random.Generator) -> FloatArray:
    given = settings.mean_reward()
    if given is None and settings.task is None and settings.agent not in MAXIMISERS:
        given = {kind: worth - CLICK_COST for kind, worth in SHOP_REWARD.items()}
    if given is None and task.reward is None:
        return np.asarray(rng.standard_normal(len(task.terms)) / task.feature_scales)
    return task.coefficients(given)
