"""A simulated shopping log, with the truth behind it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from revealed.agents.cohort import Cohort
from revealed.agents.shopping import shoppers
from revealed.agents.shopping.browsing import browse
from revealed.agents.shopping.browsing_terms import term_table
from revealed.agents.shopping.population import Population, check_size, spread_around
from revealed.core.arrays import FloatArray
from revealed.envs.shopping.browsing import BrowsingReward
from revealed.envs.shopping.task import ShoppingTask
from revealed.logs.events import ShoppingLog


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ShoppingCohort(Cohort):
    """Shoppers, whose ``truth`` is their weights. Under drift, it is the mean over the person's sessions."""

    value_name = "weight"

    log: ShoppingLog
    task: ShoppingTask
    population: Population
    shopper: shoppers.Shopper
    session_weights: FloatArray
    """Indexed [session, page]."""
    people: pd.DataFrame
    """Each person's rationality and labels."""
    concentration: FloatArray
    """The Dirichlet distribution that each person was drawn from, indexed [person, page]. NaN in a twin."""
    site: BrowsingReward | None = None
    """The browsing reward's terms; None under the satiation reward."""

    @property
    def weights(self) -> pd.DataFrame:
        """The truth, indexed [person, page]."""
        return self.truth

    def env_arguments(self) -> dict[str, Any]:
        """Return JSON-safe arguments with which ``revealed/Shopping-v0`` can replay every session."""
        return {
            "pages": list(self.task.pages),
            "max_views": self.task.max_views,
            "steps": max(self.site.longest if self.site else self.task.steps, int(self.log.lengths.max())),
            "reward": self.site.to_dict() if self.site else "satiation",
        }

    def files(self) -> dict[str, Any]:
        files = super().files() | ({"true_terms.csv": term_table(self.site)} if self.site else {})
        return files | {"truth.csv": files["truth.csv"].join(self.people, on="person")}


def simulate_cohort(
    task: ShoppingTask,
    population: Population,
    shopper: shoppers.Shopper = shoppers.softmax,
    seed: int = 0,
    site: BrowsingReward | None = None,
) -> ShoppingCohort:
    """Draw people from ``population`` and let them shop.

    Args:
        task: The pages, M and the length of a session.
        population: Who the people are, and how much they shop.
        shopper: A function from a batch of situations to the probabilities of clicks.
        seed: Fixes every random draw. One seed gives every ``shopper`` the same people.
        site: A browsing reward. People then follow it by softmax at a rationality of 1, and leave as its terms say.
    """
    if site and (site.pages != task.pages or shopper is not shoppers.softmax):
        raise ValueError("A site needs a task with the same pages, and its shoppers choose by softmax.")
    check_size(task, population)
    for_groups, for_amounts, for_weights, for_clicks = np.random.default_rng(seed).spawn(4)
    people, concentration = population.draw_groups(len(task.pages), for_groups)
    rationality = spread_around(
        population.rationality, population.rationality_spread, len(people), for_amounts
    )
    session_counts, lengths = population.draw_sessions(task.steps, for_amounts)
    person = np.repeat(np.arange(len(people)), session_counts)
    weights = population.draw_weights(concentration, session_counts, for_weights)

    if site:
        limits = np.full_like(lengths, site.longest) if site.leave else lengths
        clicks, lengths = browse(site, weights, limits, for_clicks, population.lapse)
        rationality[:] = 1
    else:
        clicks = shoppers.play(
            task, shopper, weights, lengths, for_clicks, rationality[person], population.lapse
        )
    by_bots = lengths[person < population.bots].sum()
    clicks[:by_bots], rationality[: population.bots] = for_clicks.integers(len(task.pages), size=by_bots), 0
    truth = {"rationality": rationality} | (
        {"minority": population.in_minority()} if population.minority else {}
    )
    log = ShoppingLog.from_arrays(task.pages, clicks, lengths, person)
    labels = {label: people[label].array[person].repeat(lengths) for label in people}
    means = np.add.reduceat(weights, np.cumsum(session_counts) - session_counts) / session_counts[:, None]
    return ShoppingCohort(
        log=ShoppingLog(log.table.assign(**labels)),
        task=task,
        population=population,
        shopper=shopper,
        truth=pd.DataFrame(means, log.people, pd.Index(task.pages, name="page")),
        session_weights=weights,
        people=people.assign(**truth).set_axis(log.people),
        concentration=concentration,
        site=site,
    )
