"""A simulated shopping log, with the truth behind it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from revealed.agents.cohort import Cohort, Sessions
from revealed.agents.model import Parameter, Weight
from revealed.agents.population_model import PopulationModel
from revealed.agents.shopping import shoppers
from revealed.agents.shopping.browsing import browse
from revealed.agents.shopping.browsing_terms import intent_table
from revealed.agents.shopping.choice import softmax
from revealed.agents.shopping.click_model import RATIONALITY
from revealed.agents.shopping.population import Population, check_size, spread_around
from revealed.agents.shopping.ppo import ppo_shopper
from revealed.agents.shopping.settings import CohortSettings
from revealed.core.arrays import FloatArray, IntArray
from revealed.envs.shopping.browsing import BrowsingReward, example_site, log_preference, mean_page_term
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
    """Each person's labels, rationality and any parameters of the shopper's own."""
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

    def by_session(self) -> tuple[Sequence[Parameter], FloatArray]:
        own = [] if self.site else [RATIONALITY, *shoppers.own_parameters(self.shopper, ())]
        values = self.people[[each.name for each in own]].to_numpy(float)[self.log.session_person]
        return [*map(Weight, self.task.pages), *own], np.hstack([self.session_weights, values])

    def typical(self, people: FloatArray) -> FloatArray:
        """A browsing fit's typical person has the mean log preference."""
        return softmax(np.log(people.clip(1e-300)).mean(axis=0)) if self.site else super().typical(people)

    def played_again(
        self, people: FloatArray, values: FloatArray, sessions: Sessions, rng: np.random.Generator
    ) -> Self:
        if sessions.steps and self.site and self.site.leave:
            raise ValueError("Browsing shoppers leave by themselves, so give sessions and not steps.")
        pages, counts = len(self.task.pages), np.bincount(sessions.person)
        names = [each.name for each in self.by_session()[0][pages:]]
        table = self.people.assign(**dict(zip(names, people.T[pages:], strict=True)))
        shopping = self.task, self.population, self.shopper, self.site, table, values[:, :pages]
        own = dict(zip(names, values.T[pages:], strict=True))
        played = play_cohort(*shopping, counts, sessions.limits(self.log.lengths), rng, own)
        return replace(
            self,
            log=played.log,
            intents=played.intents,
            truth=self.truth_of(_over_intents(people, self.site, played.intents)),
            session_weights=values[:, :pages],
            people=table,
            concentration=played.concentration,
        )

    def files(self) -> dict[str, Any]:
        files = super().files() | ({"true_terms.csv": intent_table(self.site)} if self.site else {})
        return files | {"truth.csv": files["truth.csv"].join(self.people, on="person")}


def draw_cohort(settings: CohortSettings) -> ShoppingCohort:
    """Simulate the cohort that the options of ``simulate shopping`` describe."""
    task, seed, site = settings.make_task(), settings.seed, None
    if settings.reward == "browsing":
        site = example_site(task.pages, task.steps, np.random.default_rng([seed, 2]), settings.true_intents)
    shopper = ppo_shopper(task, settings.policy, seed) if settings.agent == "ppo" else settings.agent
    return simulate_cohort(task, settings.make_population(), shopper, seed, site)


def simulate_cohort(
    task: ShoppingTask,
    population: Population,
    shopper: shoppers.Shopper | type | str = "softmax",
    seed: int = 0,
    site: BrowsingReward | None = None,
) -> ShoppingCohort:
    """Draw people from ``population`` and let them shop.

    Args:
        task: The pages, M and the length of a session.
        population: Who the people are, and how much they shop.
        shopper: A ``ShoppingModel``, or a function from a batch of situations to the probabilities of clicks. A
            model's own parameters come from the population on which their prior is centred.
        seed: Fixes every random draw. One seed gives every ``shopper`` the same weights.
        site: A browsing reward. People then follow it by softmax at a rationality of 1, and leave as its terms say.
    """
    agent = shoppers.find_shopper(shopper)
    if site and (site.pages != task.pages or agent is not shoppers.softmax):
        raise ValueError("A site needs a task with the same pages, and its shoppers choose by softmax.")
    check_size(task, population)
    for_groups, for_amounts, for_weights, for_clicks = np.random.default_rng(seed).spawn(4)
    people, concentration = population.draw_groups(len(task.pages), for_groups)
    rationality = spread_around(
        population.rationality, population.rationality_spread, len(people), for_amounts
    )
    people["rationality"] = (1.0 if site else rationality) * (people.index >= population.bots)
    session_counts, lengths = population.draw_sessions(task.steps, for_amounts)
    if own := shoppers.own_parameters(agent, [*task.pages, *people]):
        typical = PopulationModel([RATIONALITY, *own])
        drawn = typical.draw(typical.prior.centre[None], np.zeros((1, len(people)), int), for_amounts)[0]
        for each, column in zip(own, drawn.T[1:], strict=True):
            people[each.name] = each.value(column)
    if population.minority:
        people["minority"] = population.in_minority()
    weights = population.draw_weights(concentration, session_counts, for_weights)
    cohort = play_cohort(task, population, agent, site, people, weights, session_counts, lengths, for_clicks)
    return replace(cohort, concentration=concentration)


def play_cohort(
    task: ShoppingTask,
    population: Population,
    shopper: shoppers.Shopper,
    site: BrowsingReward | None,
    people: pd.DataFrame,
    weights: FloatArray,
    session_counts: IntArray,
    lengths: IntArray,
    rng: np.random.Generator,
    by_session: Mapping[str, FloatArray] | None = None,
) -> ShoppingCohort:
    """Let ``people`` shop, whether they were drawn from ``population`` or from a fit.

    ``people`` has each one's parameters and labels, and ``session_counts`` their sessions. ``weights`` [session, page]
    and ``lengths`` [session] describe those. Under a ``site`` on which people leave, the lengths are not used.
    Any parameters ``by_session`` take the place of the people's.
    """
    person = np.repeat(np.arange(len(people)), session_counts)
    intents = None
    if site:
        limits = np.full_like(lengths, site.longest) if site.leave else lengths
        clicks, lengths, intents = browse(site, weights, limits, rng, population.lapse)
    else:
        values = {name: column.to_numpy()[person] for name, column in people.select_dtypes(float).items()}
        values.update(by_session or {})
        clicks = shoppers.play(task, shopper, weights, lengths, rng, lapse=population.lapse, **values)
    by_bots = lengths[person < population.bots].sum()
    clicks[:by_bots] = rng.integers(len(task.pages), size=by_bots)
    labels = {label: people[label].array[person].repeat(lengths) for label in population.groups}
    log = ShoppingLog(ShoppingLog.from_arrays(task.pages, clicks, lengths, person).table.assign(**labels))
    intents = intents if site and len(site.chain) > 1 else None
    means = (
        np.add.reduceat(_over_intents(weights, site, intents), log.person_offsets[:-1])
        / session_counts[:, None]
    )
    return ShoppingCohort(
        log=log,
        task=task,
        population=population,
        shopper=shopper,
        truth=pd.DataFrame(means, log.people, pd.Index(task.pages, name="page")),
        session_weights=weights,
        people=people.set_axis(log.people),
        concentration=np.broadcast_to(np.nan, means.shape),
        site=site,
        intents=intents,
    )


def _over_intents(weights: FloatArray, site: BrowsingReward | None, intents: IntArray | None) -> FloatArray:
    """Return ``weights`` [..., page] as a fit means them: with what the ``intents`` [click] add on average."""
    if site is None or intents is None:
        return weights
    shares = np.bincount(intents, minlength=len(site.chain)) / len(intents)
    return softmax(log_preference(weights) + site.page + mean_page_term(np.asarray(site.intents), shares))
