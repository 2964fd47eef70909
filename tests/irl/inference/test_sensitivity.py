"""Power-scaling, where the posterior is known."""

import numpy as np
import pytest

from revealed import Parameter
from revealed.agents.population_model import PopulationModel
from revealed.irl.inference.sensitivity import SENSITIVE, prior_sensitivity


@pytest.mark.parametrize(("error", "follows"), [(1.0, True), (0.05, False)])
def test_an_estimate_far_from_the_priors_centre_follows_it_only_if_the_data_are_weak(error, follows):
    population, rng = PopulationModel([Parameter("x", 0.0, width=1.5)]), np.random.default_rng(0)
    vectors = np.tile(population.prior.centre, (4_000, 1))
    vectors[:, 0] = rng.normal(2, error, len(vectors))
    own, unrelated = prior_sensitivity(population, vectors, np.c_[vectors[:, 0], rng.random(len(vectors))])
    assert (own > SENSITIVE) == follows
    assert unrelated < SENSITIVE / 2
