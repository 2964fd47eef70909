"""From the options of ``simulate shopping`` to a cohort."""

import numpy as np

from revealed.agents.shopping import shoppers
from revealed.agents.shopping.cohort import ShoppingCohort, simulate_cohort
from revealed.agents.shopping.ppo import ppo_shopper
from revealed.agents.shopping.settings import CohortSettings
from revealed.core.plugins import is_plugin, load_plugin
from revealed.envs.shopping.browsing import example_site

_SHOPPERS: dict[str, shoppers.Shopper] = {
    "softmax": shoppers.softmax,
    "greedy": shoppers.greedy,
    "lapsing": shoppers.greedy,
    "soft-optimal": shoppers.soft_optimal,
    "random": shoppers.random,
}


def draw_cohort(settings: CohortSettings) -> ShoppingCohort:
    """Simulate shoppers with known weights."""
    seed = settings.seed
    task, site = settings.make_task(), None
    if settings.reward == "browsing":
        site = example_site(task.pages, task.steps, np.random.default_rng([seed, 2]))
    if settings.agent == "ppo":
        shopper = ppo_shopper(task, policy=settings.policy, seed=seed)
    else:
        shopper = load_plugin(settings.agent) if is_plugin(settings.agent) else _SHOPPERS[settings.agent]
    return simulate_cohort(task, settings.make_population(), shopper, seed, site)
