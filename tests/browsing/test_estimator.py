"""The browsing estimator: its mathematics against quadrature, and recovery of known shoppers."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import log_softmax, logsumexp, softmax

import revealed
from revealed import BrowsingReward, ShoppingLog
from revealed.irl.shopping.browsing import preferences
from revealed.irl.shopping.browsing.design import Layout
from revealed.irl.shopping.browsing.likelihood import Batch
from revealed.irl.shopping.browsing.sample import LEAST_CUT, draw_sample
from revealed.irl.shopping.browsing.tastes import TastePrior
from revealed.irl.shopping.browsing.trails import Trails

CLICKS = np.array([0, 0, 1, 0, 2, 2, 0, 0, 0, 1, 0, 0])


def trails_of(clicks, people=1):
    log = ShoppingLog.from_arrays("abc", np.tile(clicks, people), [len(clicks)] * people, np.arange(people))
    return Trails.of(log)


def quadrature(rewards, prior):
    """Tastes on a grid [point, page], their log prior masses, and log p(page) [click, point, page]."""
    axis = np.arange(-8, 5, 0.35)
    grid = np.stack(np.meshgrid(axis, axis, axis), axis=-1).reshape(-1, 3)
    density = stats.loggamma.logpdf(grid, prior.shape, -np.log(prior.shape) / prior.skew, 1 / prior.skew)
    return grid, density.sum(axis=1) + 3 * np.log(0.35), log_softmax(rewards[:, None] + grid, axis=2)


@pytest.fixture(params=[-20.0, 1.4], ids=["log-normal", "Dirichlet"])
def problem(request):
    """One trail of 64 people, with random terms."""
    rng, trails = np.random.default_rng(0), trails_of(CLICKS, 64)
    layout = Layout.of(trails.history(), np.ones(len(trails.clicks)), {})
    table, free = rng.normal(0, 0.2, (layout.terms, 3)), np.append(np.log([0.6, 0.9, 1.1]), request.param)
    batch = Batch(layout, trails, np.ones(64), rng)
    batch.anchor(table, TastePrior.of(free))
    return batch, table + rng.normal(0, 0.03, table.shape), free + 0.1


def test_the_likelihood_is_the_integral_over_tastes(problem):
    batch, table, free = problem
    _, mass, chances = quadrature(batch.design.rewards(table)[:12], TastePrior.of(free))
    exact = logsumexp(mass + chances[np.arange(12), :, CLICKS].sum(axis=0))
    assert batch.evaluate(table, TastePrior.of(free))[0] / 64 == pytest.approx(exact, abs=0.02)


def test_the_gradient_matches_differences(problem):
    batch, table, free = problem
    _, by_table, by_prior = batch.evaluate(table, TastePrior.of(free))
    steps = [(np.random.default_rng(1).normal(0, 0.002, table.shape), 0 * free)]
    for in_table, in_prior in steps + [(0 * table, 0.02 * unit) for unit in np.eye(4)]:
        up, down = (
            batch.evaluate(table + s * in_table, TastePrior.of(free + s * in_prior))[0] for s in (1, -1)
        )
        slope = np.vdot(by_table, in_table) + by_prior @ in_prior
        assert (up - down) / 2 == pytest.approx(slope, rel=0.01, abs=3e-4)


def test_the_information_matches_dense_algebra(problem):
    batch, table, _ = problem
    terms, page = len(table), 1
    found = np.zeros((2, terms, terms))
    batch.add_information(page, *found)
    units = np.eye(terms)[..., None] * (np.arange(3) == page)
    design = np.column_stack([batch.design.rewards(unit)[:12, page] for unit in units])
    variance = (batch.chances * (1 - batch.chances))[:12, page]

    def information(precision):
        cross = variance @ design
        return 64 * np.tril(
            design.T * variance @ design - np.outer(cross, cross) / (variance.sum() + precision)
        )

    precision = batch.prior.precision[page]
    assert np.allclose(found[0], information(precision))
    assert np.allclose(
        found[1], (information(1.0001 * precision) - information(precision)) / 0.0001, rtol=1e-3
    )


def test_preferences_and_predictions_are_the_posteriors(problem):
    batch, table, free = problem
    rewards, prior, trails = batch.design.rewards(table)[:12], TastePrior.of(free), trails_of(CLICKS)
    grid, mass, chances = quadrature(rewards, prior)
    seen = np.vstack([mass, chances[np.arange(12), :, CLICKS]]).cumsum(axis=0)
    posteriors = softmax(seen, axis=1)
    exact = np.einsum("tg,tga->ta", posteriors[:-1], np.exp(chances))
    assert preferences.predict(rewards, trails, prior) == pytest.approx(exact, abs=0.01)
    mean, lower, upper = preferences.summarise(rewards, trails, np.zeros(3), prior, np.zeros(3))[:, 0]
    shares = softmax(grid, axis=1)
    assert mean == pytest.approx(posteriors[-1] @ shares, abs=0.005)
    assert posteriors[-1] @ (shares < lower) == pytest.approx([0.05] * 3, abs=0.02)
    assert posteriors[-1] @ (shares > upper) == pytest.approx([0.05] * 3, abs=0.02)


def test_a_skew_of_one_gives_dirichlet_preferences():
    prior = TastePrior(np.array([0.5, 1.0]), 1.0)
    shares = softmax(prior.draw(5000, np.random.default_rng(0)) + np.log(prior.shape), axis=1)
    assert stats.kstest(shares[:, 0], stats.beta(4, 1).cdf).pvalue > 0.01


def test_preferences_and_terms_are_recovered_better_than_by_counting(validation):
    scores, fit = validation.scores, validation.fit
    assert fit.converged
    assert np.allclose(fit.weights.sum(axis=1), 1)
    assert ((fit.lower <= fit.weights) & (fit.weights <= fit.upper)).all(axis=None)
    assert scores["l1"] < 0.75 * scores["l1_shares"]
    assert 0.86 < scores["coverage"] < 0.94
    assert scores["links_error"] < 0.8 * scores["links_error_counts"]
    assert scores["history_error"] < 0.4 * scores["history_error_counts"]
    terms = validation.terms
    assert 0.6 < ((terms["coefficient"] - terms["truth"]) / terms["standard_error"]).std() < 1.4


def test_a_feature_of_ones_own_is_recovered_in_its_own_units():
    features = {"b after a": lambda h: 100.0 * h.is_page("b") * (h.counts[:, [0]] == 1)}
    site = BrowsingReward(pages=("a", "b", "c"), history={"b after a": 0.015}, features=features)
    task = revealed.ShoppingTask(site.pages, steps=8)
    log = revealed.simulate_cohort(task, revealed.Population(people=150), site=site).log
    terms = revealed.fit_shopping(log, features=features).terms.set_index(["term", "page"]).sort_index()
    ((coefficient, error),) = terms.loc[[("b after a", "b")], ["coefficient", "standard_error"]].to_numpy()
    assert abs(coefficient - 0.015) < 3 * error < 0.007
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


def test_a_large_log_is_sampled_by_person_and_its_crawler_is_cut(monkeypatch):
    rng, lengths = np.random.default_rng(0), np.array([5000] + [1] * 3000 + [6] * 1000)
    log = ShoppingLog.from_arrays(
        "abc", rng.integers(3, size=lengths.sum()), lengths, np.arange(len(lengths))
    )
    monkeypatch.setattr("revealed.irl.shopping.browsing.sample.MAX_CELLS", 3 * 20_000)
    whole = draw_sample(Trails.of(log), rng)
    assert whole.copies.sum() == pytest.approx(4001)
    assert whole.trails.sizes[whole.cut].tolist() == [LEAST_CUT]
    monkeypatch.setattr("revealed.irl.shopping.browsing.sample.MAX_CELLS", 3 * 4_000)
    part = draw_sample(Trails.of(log), rng)
    assert len(part.trails.clicks) <= 4_000
    assert np.average(part.trails.sizes == 1, weights=part.copies) == pytest.approx(0.75, abs=0.04)
