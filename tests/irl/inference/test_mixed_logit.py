"""The mixed logit's mathematics, against quadrature, differences and dense algebra."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import log_softmax, logsumexp, softmax

import revealed
from revealed.agents.logit import Logit
from revealed.agents.shopping.browsing_replay import replay
from revealed.irl.inference.marginal import uncertainty
from revealed.irl.inference.marginal.curvature import Curvature, Point
from revealed.irl.inference.marginal.kernels import OPTIONS
from revealed.irl.inference.marginal.laplace import halton_normals
from revealed.irl.inference.marginal.likelihood import Batch
from revealed.irl.inference.marginal.people import Past, UnderMixture, fixed_normals
from revealed.irl.inference.marginal.population import Mixture
from revealed.irl.inference.marginal.shares import estimate_shares
from revealed.irl.shopping.browsing.estimate import click_sequences
from revealed.irl.shopping.browsing.layout import Layout
from revealed.irl.shopping.browsing.site import SiteFit
from revealed.logs.sequences import Sequences

CLICKS, PEOPLE = np.array([0, 0, 1, 0, 2, 2, 0, 0, 0, 1, 0, 0]), 256
EVENTS = np.arange(len(CLICKS))


class Tabled(Logit):
    """Its utilities are the rows of a table."""

    sequences = None

    def __init__(self, table):
        self.table = table

    def utilities(self, sequences):
        return self.table[sequences["row"]]


def sequences_of(clicks, people, **columns):
    log = revealed.ShoppingLog.from_arrays("abc", clicks, [len(clicks) // people] * people, np.arange(people))
    return Sequences.of(log, choice=clicks, **columns)


def quadrature(utilities, population):
    """Tastes on a grid [point, page], their log prior masses, and log p(page) [click, point, page]."""
    axis = np.arange(-8, 7, 0.4)
    grid = np.stack(np.meshgrid(axis, axis, axis), axis=-1).reshape(-1, 3)
    densities = [
        stats.loggamma.logpdf(
            grid, each.shape, each.mean - np.log(each.shape) / each.skew, 1 / each.skew
        ).sum(axis=1)
        for each in population.components
    ]
    mass = logsumexp(densities, axis=0, b=population.shares[:, None]) + 3 * np.log(0.4)
    return grid, mass, log_softmax(utilities[:, None] + grid, axis=2)


@pytest.fixture(scope="module", params=[(-20.0, 1), (1.4, 2)], ids=["log-normal", "two Dirichlets"])
def problem(request):
    """Many people with the same clicks, anchored at random parameters; and parameters a little way off."""
    (skew, segments), rng = request.param, np.random.default_rng(0)
    history = replay("abc", np.tile(CLICKS, PEOPLE), np.full(PEOPLE, len(CLICKS)))
    layout = Layout.of(history, np.ones(len(history)), {}, np.empty(0))
    table = rng.normal(0, 0.15, (layout.terms, 3))
    free = np.array([*np.log([0.6, 0.9, 1.1]), skew, *rng.normal(0, 0.5, 4 * segments)])
    batch = Batch(
        layout.design(history), sequences_of(np.tile(CLICKS, PEOPLE), PEOPLE), np.ones(PEOPLE), 16, rng
    )
    batch.anchor(table, Mixture(free, 3))
    return batch, table + rng.normal(0, 0.02, table.shape), Mixture(free + rng.normal(0, 0.1, len(free)), 3)


def test_the_likelihood_is_the_integral_over_tastes(problem):
    batch, table, population = problem
    _, mass, chances = quadrature(batch.design.utilities(table)[EVENTS], population)
    estimates = np.exp(
        batch.evaluate(table, population).values - logsumexp(mass + chances[EVENTS, :, CLICKS].sum(axis=0))
    )
    # The proposal leaves out a far tail, which holds under 1% of the mass.
    assert estimates.mean() == pytest.approx(1, abs=0.01 + 4 * stats.sem(estimates))


def test_the_gradient_matches_differences(problem):
    batch, table, population = problem
    found, free = batch.evaluate(table, population), population.free
    by_table, by_free = batch.design.gradient(found.by_utilities), found.by_population.sum(axis=0)
    steps = [(np.random.default_rng(1).normal(0, 0.002, table.shape), 0 * free)]
    for in_table, in_free in steps + [(0 * table, 0.02 * unit) for unit in np.eye(len(free))]:
        up, down = (
            batch.evaluate(table + s * in_table, Mixture(free + s * in_free, 3)).values.sum() for s in (1, -1)
        )
        assert (up - down) / 2 == pytest.approx(
            np.vdot(by_table, in_table) + by_free @ in_free, rel=0.01, abs=1e-3
        )


def test_the_information_matches_dense_algebra(problem):
    batch, table, _ = problem
    terms, page, membership = len(table), 1, batch.anchored.membership
    found = np.zeros((2, terms, terms, OPTIONS))
    batch.add_information(page, True, found)
    units = np.eye(terms)[..., None] * (np.arange(3) == page)
    design = np.column_stack([batch.design.utilities(unit)[EVENTS, page] for unit in units])
    exact = 0
    for chances in membership:
        variance = batch.integrals[chances.argmax()].chances[EVENTS, page].astype(float)
        precision, cross = (
            chances @ [each.prior.precision[page] for each in batch.integrals],
            variance @ design,
        )
        exact += design.T * variance @ design - np.outer(cross, cross) / (variance.sum() + precision)
    assert np.allclose(found[0, ..., 0], np.tril(exact), atol=1e-4)


def test_the_reml_term_is_the_slope_of_the_log_determinant_and_moves_the_spread(monkeypatch):
    log, rng = (
        revealed.simulate_shopping(reward="browsing", people=150, sessions=1, steps=4, pages=3).log,
        np.random.default_rng(0),
    )
    marginal = SiteFit.of(click_sequences(log), log.pages, {}, None, rng).marginal
    (batch,), widths, page = marginal.batches, marginal.widths.values, 1
    slope = Curvature([batch], widths, marginal.prior.precision).reml_slope[page]

    def half_log_determinant(widening):
        information = np.zeros((2, len(widths), len(widths), OPTIONS))
        with monkeypatch.context() as patch:
            for each in batch.integrals:
                patch.setattr(each, "prior", replace(each.prior, spread=each.prior.spread * np.exp(widening)))
            batch.add_information(0, False, information)
        return np.log(
            np.linalg.cholesky(information[0, ..., page] + np.diag(widths[:, page] ** -2)).diagonal()
        ).sum()

    assert slope == pytest.approx((half_log_determinant(-0.01) - half_log_determinant(0.01)) / 0.02, rel=0.01)
    marginal.anchor()
    with_term = marginal.loss()[1].population[page]
    marginal.curvature.reml_slope[:] = 0
    without = marginal.loss()[1].population[page]
    assert without - with_term == pytest.approx(slope, rel=0.2)


def test_preferences_and_predictions_are_the_posteriors(problem):
    """The points are fixed, so these tolerances are the method's accuracy, with no chance in them."""
    batch, table, population = problem
    utilities = batch.design.utilities(table)[EVENTS]
    grid, mass, chances = quadrature(utilities, population)
    posteriors = softmax(np.vstack([mass, chances[EVENTS, :, CLICKS]]).cumsum(axis=0), axis=1)
    exact = np.einsum("tg,tga->ta", posteriors[:-1], np.exp(chances))

    def person(events, past=None):
        sequences = sequences_of(CLICKS[events], 1, row=events)
        return UnderMixture(
            Tabled(utilities), sequences, population, fixed_normals(3), np.zeros(1, int), past
        )

    assert person(EVENTS).probabilities() == pytest.approx(exact, abs=0.015)
    assert person(EVENTS).evidence() == pytest.approx(
        logsumexp(mass + chances[EVENTS, :, CLICKS].sum(axis=0)), abs=0.05
    )

    mean, lower, upper = np.array(estimate_shares(person(EVENTS).posterior(), np.zeros((1, 3)), np.zeros(3)))[
        :, 0
    ]
    shares = softmax(grid, axis=1)
    assert mean == pytest.approx(posteriors[-1] @ shares, abs=0.01)
    assert posteriors[-1] @ (shares < lower) == pytest.approx([0.05] * 3, abs=0.02)
    assert posteriors[-1] @ (shares > upper) == pytest.approx([0.05] * 3, abs=0.02)

    early = person(EVENTS[:8])
    past = Past.of(early.model.likelihood(early.sequences), early.posterior())
    assert person(EVENTS[8:], past).probabilities() == pytest.approx(exact[8:], abs=0.015)


def test_the_points_are_normal_uncorrelated_and_more_even_than_chance():
    points = halton_normals(12, 3000, np.random.default_rng(0))
    assert stats.kstest(points, "norm").statistic.max() < 0.4 / 3000**0.5
    assert np.abs(np.cov(points.T) - np.eye(12)).mean() < 0.4 / 3000**0.5


def test_a_skew_of_one_gives_dirichlet_preferences():
    population = Mixture(np.array([*np.log([0.5, 1.0]), np.log(0.98 / 0.25), 0, 0, 0]), 2, 0)
    shares = softmax(population.draw(5000, np.random.default_rng(0)) + np.log([4, 1]), axis=1)
    assert stats.kstest(shares[:, 0], stats.beta(4, 1).cdf).pvalue > 1e-4


def test_the_populations_moments_are_those_of_its_draws(problem):
    population = problem[2]
    tastes, (mean, deviation) = population.draw(40_000, np.random.default_rng(0)), population.moments
    assert tastes.mean(axis=0) == pytest.approx(mean, abs=4 * deviation.max() / 200)
    assert tastes.std(axis=0) == pytest.approx(deviation, rel=4 * 1.5 / 200)


def test_standard_errors_are_those_of_the_dense_hessian(monkeypatch):
    """With one short session each, history terms and tastes compete. Only the Krylov correction sees that."""
    log, rng = (
        revealed.simulate_shopping(reward="browsing", people=500, sessions=1, steps=4, pages=3).log,
        np.random.default_rng(0),
    )
    monkeypatch.setattr("revealed.irl.shopping.browsing.layout.MAX_PATHS", 0)
    site = SiteFit.of(click_sequences(log), log.pages, {}, None, rng)
    marginal, corrected = site.marginal, uncertainty.Uncertainty(site.marginal)
    sizes = np.cumsum([marginal.point.table.size, len(marginal.point.shared), len(marginal.point.population)])

    def point(vector):
        table, shared, population = np.split(vector, sizes[:-1])
        return Point(table.reshape(-1, 3), shared, population)

    def slope(vector):
        gradient = marginal.loss(point(vector))[1]
        return np.concatenate([gradient.table.ravel(), gradient.shared, gradient.population])

    def deviations(draw):
        """Of the page features' means over the pages, of two links, and of the mean log spread."""
        draws = [draw() for _ in range(1500)]
        tables = np.array([site.layout.readable(each.totals()) for each in draws])
        links = tables[:, site.layout.rows["link"]][:, [0, 1], [1, 2]]
        spreads = [each.population[:3].mean() for each in draws]
        return np.column_stack([tables[:, site.layout.contexts :].mean(axis=2), links, spreads]).std(axis=0)

    hessian = np.array([slope(0.01 * unit) - slope(-0.01 * unit) for unit in np.eye(sizes[-1])]) / 0.02
    root = np.linalg.cholesky(np.linalg.inv((hessian + hessian.T) / 2))
    exact = deviations(lambda: point(root @ rng.standard_normal(len(root))))
    assert deviations(lambda: corrected.draw(rng)) == pytest.approx(exact, rel=0.25)
    monkeypatch.setattr(corrected, "_stretch", 0 * corrected._stretch)
    assert (deviations(lambda: corrected.draw(rng)) / exact).min() < 0.7
