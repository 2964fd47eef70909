"""A simulated shopping log, with the truth behind it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from revealed.agents.shopping import shoppers
from revealed.agents.shopping.population import Population, spread_around
from revealed.envs.arrays import FloatArray
from revealed.envs.shopping.task import MAX_STEPS, ShoppingTask
from revealed.logs.events import ShoppingLog

MAX_CLICKS = 100_000_000
MAX_WEIGHTS = 200_000_000


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ShoppingCohort:
    """Give an estimator ``log`` and ``task``. The rest is the truth."""

    log: ShoppingLog
    task: ShoppingTask
    population: Population
    shopper: shoppers.Shopper
    weights: pd.DataFrame
    """Indexed [person, page]. Under drift, the mean over the person's sessions."""
    session_weights: FloatArray
    """Indexed [session, page]."""
    people: pd.DataFrame
    """Each person's rationality and labels."""
    concentration: FloatArray
    """The Dirichlet distribution that each person was drawn from, indexed [person, page]."""

    def __repr__(self) -> str:
        return f"<ShoppingCohort: {self.log.describe()}>"

    def files(self) -> dict[str, pd.DataFrame]:
        """The tables that the command line writes, by file name."""
        truth = self.weights.stack().rename("weight").reset_index().join(self.people, on="person")
        return {"events.csv": self.log.to_frame(), "truth.csv": truth}


def check_size(task: ShoppingTask, population: Population) -> None:
    """Refuse a cohort that would not fit in memory."""
    sessions = population.people * population.sessions
    if sessions * task.steps > MAX_CLICKS or sessions * len(task.pages) > MAX_WEIGHTS:
        raise ValueError(
            f"{sessions:,} sessions of {task.steps:,} clicks on {len(task.pages)} pages are too many: a cohort "
            f"has at most {MAX_CLICKS:,} clicks, and {MAX_WEIGHTS:,} sessions × pages."
        )


def simulate_cohort(
    task: ShoppingTask, population: Population, shopper: shoppers.Shopper = shoppers.softmax, seed: int = 0
) -> ShoppingCohort:
    """Draw people from ``population`` and let them shop. One seed gives every ``shopper`` the same people."""
    check_size(task, population)
    for_groups, for_amounts, for_weights, for_clicks = np.random.default_rng(seed).spawn(4)
    people, concentration = population.draw_groups(len(task.pages), for_groups)
    rationality = spread_around(
        population.rationality, population.rationality_spread, len(people), for_amounts
    )
    sessions = spread_around(population.sessions, population.sessions_spread, len(people), for_amounts)
    session_counts = sessions.round().clip(1).astype(int)
    person = np.repeat(np.arange(len(people)), session_counts)
    steps = spread_around(task.steps, population.steps_spread, len(person), for_amounts)
    lengths = steps.round().clip(1, MAX_STEPS).astype(int)
    weights = population.draw_weights(concentration, session_counts, for_weights)

    clicks = shoppers.play(task, shopper, weights, lengths, for_clicks, rationality[person], population.lapse)
    log = ShoppingLog.from_arrays(task.pages, clicks, lengths, person)
    labels = {label: people[label].array[person].repeat(lengths) for label in people}
    means = np.add.reduceat(weights, np.cumsum(session_counts) - session_counts) / session_counts[:, None]
    return ShoppingCohort(
        log=ShoppingLog(log.table.assign(**labels)),
        task=task,
        population=population,
        shopper=shopper,
        weights=pd.DataFrame(means, log.people, pd.Index(task.pages, name="page")),
        session_weights=weights,
        people=people.assign(rationality=rationality).set_axis(log.people),
        concentration=concentration,
    )
