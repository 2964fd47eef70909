"""``revealed simulate shopping``."""

from typing import Any

from revealed.agents.shopping import shoppers
from revealed.agents.shopping.cohort import ShoppingCohort, simulate_cohort
from revealed.experiments.plugins import is_plugin, load_plugin
from revealed.experiments.shopping.settings import CohortSettings

_SHOPPERS: dict[str, shoppers.Shopper] = {
    "softmax": shoppers.softmax,
    "greedy": shoppers.greedy,
    "lapsing": shoppers.greedy,
    "random": shoppers.random,
}


def simulate_shopping(*, seed: int = 0, **options: Any) -> ShoppingCohort:
    """Simulate shoppers with known weights. ``options`` are the fields of ``CohortSettings``.

    For labels of your own, or a concentration per page, give ``simulate_cohort`` a ``Population``.
    """
    settings = CohortSettings(**options)
    shopper = load_plugin(settings.agent) if is_plugin(settings.agent) else _SHOPPERS[settings.agent]
    return simulate_cohort(settings.make_task(), settings.make_population(), shopper, seed)
