"""Learning the population from a bounded number of people, for as long as the diagnostics ask."""

from typing import NamedTuple

import numpy as np

from revealed.envs.arrays import FloatArray
from revealed.irl.progress import Progress
from revealed.irl.shopping.bayes.chains import tuning_rate
from revealed.irl.shopping.bayes.diagnostics import SETTLED_SHARE, effective_draws, r_hat, settled
from revealed.irl.shopping.bayes.histories import Histories
from revealed.irl.shopping.bayes.likelihood import ClickModel
from revealed.irl.shopping.bayes.population import PopulationChains
from revealed.irl.shopping.bayes.posterior import PeoplePosterior

# Work is counted in clicks scored, and handling a person costs about as much as 8 clicks for each page.
_PAGE_WORK = 8
_SAMPLE_WORK = 64_000
_MOST_CLICKS = 2_000
_TOTAL_WORK, _ITERATION_WORK = 48_000_000, 4_000
_FIRST_WARM_UP, _FIRST_DRAWS, _MOST_KEPT = 60, 200, 1_000
_STAGE = "Learning the population"


class Learned(NamedTuple):
    vectors: FloatArray
    """Draws of the population, indexed [iteration, chain, parameter], with no lapse if the model has none."""
    people: PeoplePosterior
    warm_up: int


def affordable(histories: Histories, pages: int, rng: np.random.Generator) -> Histories:
    """Return ``histories`` itself if it is small enough to sample jointly, or else a random part."""
    if _work(histories, pages).sum() <= _SAMPLE_WORK:
        return histories
    shuffled = histories[rng.permutation(len(histories))].first(_MOST_CLICKS)
    return shuffled[: np.searchsorted(_work(shuffled, pages).cumsum(), _SAMPLE_WORK)]


def learn(model: ClickModel, histories: Histories, rng: np.random.Generator, progress: Progress) -> Learned:
    """Warm up until the chains meet, then draw until they have settled or the work allowed is spent."""
    chains, pages = PopulationChains(model, histories, rng), len(model.task.pages)
    most = int(_TOTAL_WORK // (_work(histories, pages).sum() + _ITERATION_WORK))
    vectors: list[FloatArray] = []
    weights: list[FloatArray] = []

    def run(until: int, *, tuning: bool) -> None:
        while len(vectors) < until:
            chains.move(tuning_rate(len(vectors)) if tuning else 0)
            vectors.append(chains.vector[: pages + 1 + model.lapses].T)
            if not tuning:
                weights.append(chains.people.point.weights.astype(np.float32))
            if len(vectors) % 20 == 0:
                progress(_STAGE, len(vectors), max(until + 1, _FIRST_WARM_UP + _FIRST_DRAWS))

    run(_FIRST_WARM_UP, tuning=True)
    while len(vectors) < most // 2 and r_hat(np.array(vectors[len(vectors) // 2 :])).max() > 1.3:
        run(min(len(vectors) * 3 // 2, most // 2), tuning=True)
    warm_up, count = len(vectors), _FIRST_DRAWS
    while True:
        run(warm_up + count, tuning=False)
        draws, spent = np.array(vectors[warm_up:]), len(vectors) >= most
        if spent or settled(r_hat(draws), effective_draws(draws)).all():
            people = PeoplePosterior.of_chains(weights[:: -(-count // _MOST_KEPT)])
            if spent or people.settled.mean() >= SETTLED_SHARE:
                progress(_STAGE, len(vectors), len(vectors))
                return Learned(draws, people, warm_up)
        count = min(count * 3 // 2, most - warm_up)


def _work(histories: Histories, pages: int) -> FloatArray:
    return histories.lengths + float(_PAGE_WORK * pages)
