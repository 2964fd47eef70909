"""The Bayes floor: the posterior mean of each person's weights, under the true population and choice rule."""

import numpy as np
from scipy.special import logit
from threadpoolctl import threadpool_limits

from revealed.agents.population_model import PopulationModel
from revealed.agents.shopping import shoppers
from revealed.agents.shopping.click_model import SHARPEST
from revealed.agents.shopping.cohort import ShoppingCohort
from revealed.agents.shopping.maxent import MAX_SESSION
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.threads import in_threads, pieces
from revealed.irl.inference.draws import PopulationDraw
from revealed.irl.inference.people import sample_people
from revealed.irl.inference.target import Target
from revealed.irl.shopping.choice_rule import rule_model

MAX_CLICKS = 100_000
_DRAWS, _PEOPLE = 100, 80  # of each chain, and sampled together
_LEAST_SPREAD = 0.001  # stands in for equal rationality


def bayes_floor(cohort: ShoppingCohort, seed: int = 0) -> FloatArray | None:
    """Return the weights [person, page] that knowing how the cohort was made would give.

    The prior is that of the person's groups. None if that model is not one of ours (another agent or reward,
    drift, bots, a twin), or if the log has over ``MAX_CLICKS`` clicks.
    """
    log, truth, shopper, concentration = cohort.log, cohort.population, cohort.shopper, cohort.concentration
    if cohort.site or np.isnan(concentration).any():
        return None
    if shopper is shoppers.random:
        return np.asarray(concentration / concentration.sum(axis=1, keepdims=True))
    plans = shopper is shoppers.soft_optimal and not truth.lapse and log.lengths.max() <= MAX_SESSION
    if (
        not (plans or shopper in (shoppers.softmax, shoppers.greedy))
        or truth.drift
        or truth.bots
        or len(log) > MAX_CLICKS
    ):
        return None
    model = rule_model(shopper if plans else shoppers.softmax, log, cohort.task.max_views)
    population = PopulationModel(model.parameters, outlier_share=0)
    everyone = Target(model, population, model.sequences(log), np.zeros(len(log.people), int))
    priors, prior_of = np.unique(concentration, axis=0, return_inverse=True)
    groups = [np.flatnonzero(prior_of == number) for number in range(len(priors))]
    batches = [group[piece] for group in groups for piece in pieces(len(group), _PEOPLE)]

    def posterior_mean(people: IntArray) -> FloatArray:
        vector = np.append(model.parameters[0].score(concentration[people[0]]), _true_noise(cohort))
        rng = np.random.default_rng([seed, people[0]])
        draws = sample_people(everyone.take(people), PopulationDraw(vector, np.ones(1)), rng).advance(_DRAWS)
        return np.asarray(model.values(draws.all_positions(population.shared)).mean(axis=(0, 1)))

    with threadpool_limits(1):
        means = np.concatenate(list(in_threads(posterior_mean, batches)))
    return means[np.argsort(np.concatenate(batches)), : len(log.pages)]


def _true_noise(cohort: ShoppingCohort) -> list[float]:
    """Return the hyperparameters after the concentrations: the rationality's mean and spread, and the lapse rate."""
    truth, task = cohort.population, cohort.task
    variance = np.log1p(truth.rationality_spread**2)
    sharpness = max(truth.rationality, 1e-6) * task.max_views / len(task.pages) * np.exp(-variance / 2)
    if cohort.shopper is shoppers.greedy:
        sharpness, variance = SHARPEST, 0.0
    return [
        *np.log([min(sharpness, SHARPEST), max(variance**0.5, _LEAST_SPREAD)]),
        logit(truth.lapse).clip(-30, 30),
    ]
