"""Correlations between a person's parameters, against brute force."""

import numpy as np
from scipy.special import expit

from revealed import Model, Parameter, Sequences, fit_model
from tests.irl.inference.coins import toss
from tests.irl.shopping.oracles import assert_quantiles, importance

DRAWS = 400_000


class TwoCoins(Model):
    """Each of a person's two sessions has its own bias."""

    parameters = (Parameter("first", 0.0, spread=1.5), Parameter("second", 0.0, spread=1.5))

    def sequences(self, log):
        return Sequences.of(
            log, choice=log.actions, second=np.arange(len(log.lengths)).repeat(log.lengths) % 2
        )

    def preferences(self, events, first, second):
        return 0.0, np.where(events["second"], second, first)


def test_a_correlation_has_the_posterior_of_brute_force():
    rng = np.random.default_rng(0)
    log = toss(np.array([[3], [-3], [3], [-3]]).repeat(2, axis=1), 3, rng)
    posterior, heads = fit_model(TwoCoins(), log, rivals="none"), log.actions.reshape(4, 2, 3).sum(axis=2)
    slope, standard = rng.normal(0, 0.5, (DRAWS, 1)), rng.standard_normal((DRAWS, 4, 2))
    outlier = rng.random((DRAWS, 4, 1)) < 0.05
    vague = np.sqrt(3) * 1.5 * standard
    standard[..., 1] += slope * standard[..., 0]
    scales = rng.lognormal(np.log([1.5, 1.5 / np.sqrt(1.25)]), 0.6, (DRAWS, 1, 2))
    chances = expit(np.where(outlier, vague, rng.normal(0, 1.5, (DRAWS, 1, 2)) + scales * standard))
    weights = importance(np.log(chances**heads * (1 - chances) ** (3 - heads) + 1e-300).sum(axis=(1, 2)))
    table = posterior.correlations
    assert table[["parameter", "other"]].to_numpy().tolist() == [["second", "first"]]
    assert table["estimate"][0] > 0.1
    found = table[["lower", "estimate", "upper"]].to_numpy().T
    assert_quantiles(found, [0.05, 0.5, 0.95], 400, slope / np.hypot(1, slope), weights)


def test_a_strong_correlation_is_recovered_and_new_people_have_it():
    rng = np.random.default_rng(1)
    biases = rng.multivariate_normal([0, 0], [[1, -0.8], [-0.8, 1]], 150)
    posterior = fit_model(TwoCoins(), toss(biases, 30, rng), rivals="none", max_iterations=64)
    # Its standard error is about 0.05.
    assert abs(posterior.correlations["estimate"][0] + 0.8) < 0.2
    assert abs(np.corrcoef(posterior.new_people(5_000, rng).T)[0, 1] + 0.8) < 0.2
