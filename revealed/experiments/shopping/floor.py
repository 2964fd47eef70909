"""The Bayes floor: the posterior mean of each person's weights, under the true population and choice rule."""

import numpy as np
from threadpoolctl import threadpool_limits

from revealed.agents.population_model import PopulationModel
from revealed.agents.shopping import shoppers
from revealed.agents.shopping.cohort import ShoppingCohort
from revealed.agents.shopping.maxent import MAX_SESSION, SoftOptimal
from revealed.agents.shopping.satiation import SHARPEST, Satiation
from revealed.agents.shopping.satiation_kernels import LEAST_LAPSE
from revealed.core.arrays import FloatArray
from revealed.core.threads import in_threads, pieces
from revealed.irl.inference.draws import PopulationDraw
from revealed.irl.inference.people import sample_people
from revealed.irl.inference.target import Target

MAX_CLICKS = 100_000
_DRAWS, _PEOPLE = 100, 80  # of each chain, and sampled together
_LEAST_SPREAD = 0.001  # stands in for equal rationality


def bayes_floor(cohort: ShoppingCohort, seed: int = 0) -> FloatArray | None:
    """Return the weights [person, page] that knowing how the cohort was made would give.

    The prior is that of the person's groups. None if that model is not one of ours (another agent or reward,
    drift, bots, a twin), or if the log has over ``MAX_CLICKS`` clicks.
    """
    if np.isnan(cohort.concentration).any():
        return None
    if cohort.site is None and cohort.shopper is shoppers.random:
        mean: FloatArray = cohort.concentration / cohort.concentration.sum(axis=1, keepdims=True)
        return mean
    if len(cohort.log) > MAX_CLICKS or (model := _true_model(cohort)) is None:
        return None
    population, pages = PopulationModel(model.parameters, outlier_share=0), len(model.pages)
    everyone = Target(
        model, population, model.sequences(cohort.log), np.zeros(len(cohort.weights), dtype=np.int64)
    )
    priors, prior_of = np.unique(cohort.concentration, axis=0, return_inverse=True)
    groups = [np.flatnonzero(prior_of == number) for number in range(len(priors))]
    batches = [group[piece] for group in groups for piece in pieces(len(group), _PEOPLE)]

    def posterior_mean(people: np.ndarray) -> FloatArray:
        vector = np.append(
            model.parameters[0].score(cohort.concentration[people[0]]), _true_choices(cohort, model)
        )
        rng = np.random.default_rng([seed, people[0]])
        draws = sample_people(everyone.take(people), PopulationDraw(vector, np.ones(1)), rng).advance(_DRAWS)
        return np.asarray(model.values(draws.all_positions(population.shared))[..., :pages].mean(axis=(0, 1)))

    with threadpool_limits(1):
        return np.concatenate(list(in_threads(posterior_mean, batches)))[np.argsort(np.concatenate(batches))]


def _true_model(cohort: ShoppingCohort) -> Satiation | None:
    population, task, lengths = cohort.population, cohort.task, cohort.log.lengths
    if cohort.site or population.drift or population.bots:
        return None
    if cohort.shopper in (shoppers.softmax, shoppers.greedy):
        return Satiation(task.pages, task.max_views)
    if cohort.shopper is shoppers.soft_optimal and not population.lapse and lengths.max() <= MAX_SESSION:
        return SoftOptimal(task.pages, task.max_views, lengths, lapses=False)
    return None


def _true_choices(cohort: ShoppingCohort, model: Satiation) -> list[float]:
    """Return the hyperparameters after the concentrations: the rationality's mean and spread, and any lapse rate."""
    population, task = cohort.population, cohort.task
    variance = np.log1p(population.rationality_spread**2)
    sharpness = max(population.rationality, 1e-6) * task.max_views / len(task.pages) * np.exp(-variance / 2)
    if cohort.shopper is shoppers.greedy:
        sharpness, variance = SHARPEST, 0.0
    lapse = np.clip(population.lapse, LEAST_LAPSE, 1 - LEAST_LAPSE)
    shared = [float(each.score(lapse)) for each in model.parameters if each.shared]
    return [np.log(min(sharpness, SHARPEST)), np.log(max(np.sqrt(variance), _LEAST_SPREAD)), *shared]
