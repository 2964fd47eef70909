"""The browsing estimator on simulated shoppers whose truth is known."""

import numpy as np
import pytest

import revealed
from revealed import BrowsingReward, ShoppingLog
from revealed.irl.shopping.browsing.estimate import click_sequences
from revealed.irl.shopping.browsing.sample import LEAST_CUT, draw_sample


def test_preferences_and_terms_are_recovered_better_than_by_counting(validation):
    scores, fit = validation.scores, validation.fit
    assert fit.converged
    assert np.allclose(fit.weights.sum(axis=1), 1)
    assert ((fit.lower <= fit.weights) & (fit.weights <= fit.upper)).all(axis=None)
    errors = {
        name: (each - validation.cohort.weights).abs().sum(axis=1)
        for name, each in validation.estimates.items()
    }
    gains = errors["visit shares"] - errors["bayes"]
    assert gains.mean() > 6 * gains.sem()
    held = ((fit.lower <= validation.cohort.weights) & (validation.cohort.weights <= fit.upper)).mean(axis=1)
    # People share the error of the population's estimate, which is about as large again as their own.
    assert held.mean() == pytest.approx(0.9, abs=4 * 2**0.5 * held.sem())
    assert scores["links_error"] < scores["links_error_counts"]
    assert scores["history_error"] < scores["history_error_counts"]
    # The terms of leaving are left out: most are truly 0, and their priors learn that.
    terms = validation.terms.query("kind != 'leaving'")
    z = (terms["coefficient"] - terms["truth"]) / terms["standard_error"]
    assert np.log((z**2).mean()) / 2 == pytest.approx(0, abs=4 / len(z) ** 0.5)


def test_intervals_hold_on_a_site_of_many_pages_where_preferences_are_skewed():
    """Were tastes taken as log-normal, intervals would hold about 82%."""
    cohort = revealed.simulate_shopping(
        reward="browsing", people=100, sessions=1, steps=50, pages=30, concentration=1.0
    )
    fit = revealed.fit_shopping(cohort.log, reward="browsing", intents=1)
    assert fit.converged
    assert fit.estimate.tastes.skew > 0.3
    held = (fit.lower <= cohort.weights) & (cohort.weights <= fit.upper)
    assert held.mean(axis=None) == pytest.approx(0.9, abs=0.06)


def test_a_feature_of_ones_own_is_recovered_in_its_own_units():
    features = {"b after a": lambda h: 100.0 * h.is_page("b") * (h.counts[:, [0]] == 1)}
    site = BrowsingReward(pages=("a", "b", "c"), history={"b after a": 0.015}, features=features)
    task = revealed.ShoppingTask(site.pages, steps=8)
    log = revealed.simulate_cohort(task, revealed.Population(people=150), site=site).log
    terms = revealed.fit_shopping(log, features=features).terms.set_index(["term", "page"]).sort_index()
    ((coefficient, error),) = terms.loc[[("b after a", "b")], ["coefficient", "standard_error"]].to_numpy()
    assert abs(coefficient - 0.015) < 4 * error < 0.015
    with pytest.raises(ValueError, match=r"'flat' must give an array indexed \[shopper, page\]"):
        revealed.fit_shopping(log, features={"flat": lambda h: h.steps})


def test_the_entry_click_alone_informs_a_preference():
    clicks = np.random.default_rng(0).integers(3, size=200)
    fit = revealed.fit_shopping(
        ShoppingLog.from_arrays("abc", clicks, [1] * 200, np.arange(200)), reward="browsing"
    )
    assert ((fit.weights - fit.weights.mean()).to_numpy().argmax(axis=1) == clicks).all()
    assert revealed.make_twin(fit).simulate().log.lengths.max() == 1


def test_the_result_does_not_depend_on_the_threads(monkeypatch):
    import numba

    monkeypatch.setattr("revealed.irl.shopping.browsing.site.BATCH_CELLS", 600)
    log, fits = revealed.simulate_shopping(reward="browsing", people=8, pages=3).log, []
    for threads in (1, 3):
        monkeypatch.setitem(vars(numba.config), "NUMBA_NUM_THREADS", threads)
        fits.append(revealed.fit_shopping(log, reward="browsing"))
    assert fits[0].rewards.equals(fits[1].rewards)
    assert fits[0].terms.equals(fits[1].terms)


def test_a_large_log_is_sampled_by_person_without_its_crawler(monkeypatch):
    rng, lengths = np.random.default_rng(0), np.array([50_000] + [1500] * 50 + [1] * 3000 + [6] * 1000)
    log = ShoppingLog.from_arrays(
        "abc", rng.integers(3, size=lengths.sum()), lengths, np.arange(len(lengths))
    )
    monkeypatch.setattr("revealed.irl.shopping.browsing.sample.MAX_CELLS", 3 * 80_000)
    sequences = draw_sample(click_sequences(log), 3, rng)
    copies = sequences["copies"][sequences.bounds[:-1]]
    assert copies.sum() == pytest.approx(4050)
    assert sequences.sizes[sequences.unfinished].tolist() == [LEAST_CUT] * 50
    monkeypatch.setattr("revealed.irl.shopping.browsing.sample.MAX_CELLS", 3 * 20_000)
    sequences = draw_sample(click_sequences(log), 3, rng)
    copies = sequences["copies"][sequences.bounds[:-1]]
    assert sequences.sizes.sum() <= 20_000
    assert np.average(sequences.sizes == 1, weights=copies) == pytest.approx(
        3000 / 4050, abs=4 * 0.44 / copies.sum() ** 0.5
    )


def test_exported_draws_have_the_terms_standard_errors():
    log = revealed.simulate_shopping(reward="browsing", people=60, sessions=1, pages=4).log
    fit = revealed.fit_shopping(log, reward="browsing", intents=1)
    draws = revealed.to_arviz(fit).posterior
    terms = fit.terms.loc[draws["row"]]
    z = (draws["coefficient"][0].to_numpy() - terms["coefficient"].to_numpy()) / terms[
        "standard_error"
    ].to_numpy()
    assert z.std() == pytest.approx(1, abs=0.15)
    assert draws["typical"].mean(["chain", "draw"]).to_numpy() == pytest.approx(fit.weights.mean(), abs=0.05)
    with pytest.raises(ValueError, match=r"fit_model\(fit.model"):
        revealed.to_arviz(fit, people=True)
