"""The mixed logit's mathematics, against quadrature, differences and dense algebra."""

import numpy as np
import pytest
from scipy import stats
from scipy.linalg import block_diag
from scipy.special import log_softmax, logsumexp, softmax

import revealed
from revealed import History
from revealed.agents.logit import Logit
from revealed.irl.inference.formula import Formula
from revealed.irl.inference.marginal import uncertainty
from revealed.irl.inference.marginal.curvature import MEAN_WIDTH, Curvature
from revealed.irl.inference.marginal.laplace import halton_normals
from revealed.irl.inference.marginal.likelihood import PeopleBatch
from revealed.irl.inference.marginal.people import Past, UnderMixture, fixed_normals
from revealed.irl.inference.marginal.population import Mixture
from revealed.irl.inference.marginal.shares import estimate_shares
from revealed.irl.shopping.browsing.estimate import click_sequences
from revealed.irl.shopping.browsing.layout import TermLayout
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
    history = History.replay("abc", np.tile(CLICKS, PEOPLE), np.full(PEOPLE, len(CLICKS)))
    layout = TermLayout.of(history, np.ones(len(history)), {}, np.empty(0))
    table = rng.normal(0, 0.15, layout.widths().values.shape)
    free = np.array([*np.log([0.6, 0.9, 1.1]), skew, *rng.normal(0, 0.5, 4 * segments)])
    sequences = sequences_of(np.tile(CLICKS, PEOPLE), PEOPLE, copies=np.ones(len(history)))
    batch = PeopleBatch(layout.predictor(history), sequences, 16, rng)
    batch.anchor(table, Mixture(free, 3))
    return batch, table + rng.normal(0, 0.02, table.shape), Mixture(free + rng.normal(0, 0.1, len(free)), 3)


def test_the_likelihood_is_the_integral_over_tastes(problem):
    batch, table, population = problem
    _, mass, chances = quadrature(batch.predictor.utilities(table)[EVENTS], population)
    estimates = np.exp(
        batch.evaluate(table, population).values - logsumexp(mass + chances[EVENTS, :, CLICKS].sum(axis=0))
    )
    # The proposal leaves out a far tail, which holds under 1% of the mass.
    assert estimates.mean() == pytest.approx(1, abs=0.01 + 4 * stats.sem(estimates))


def test_the_gradient_matches_differences(problem):
    batch, table, population = problem
    found, free = batch.evaluate(table, population), population.free
    by_table, by_free = batch.predictor.gradient(found.by_utilities), found.by_population.sum(axis=0)
    steps = [(np.random.default_rng(1).normal(0, 0.002, table.shape), 0 * free)]
    for in_table, in_free in steps + [(0 * table, 0.02 * unit) for unit in np.eye(len(free))]:
        up, down = (
            batch.evaluate(table + s * in_table, Mixture(free + s * in_free, 3)).values.sum() for s in (1, -1)
        )
        assert (up - down) / 2 == pytest.approx(
            np.vdot(by_table, in_table) + by_free @ in_free, rel=0.01, abs=1e-3
        )


def dense_blocks(batch, widths, widening=0.0):
    """Each page's block of the information, from the mixed-model equations of each person in turn."""
    membership, bounds = batch.anchored.membership, batch.sequences.bounds
    chances = sum(
        each.chances * share[batch.sequences.event_person, None]
        for each, share in zip(batch.anchors, membership, strict=True)
    )
    precision = membership.T @ [each.prior.precision for each in batch.anchors] * np.exp(-2 * widening)
    for page, columns in enumerate(batch.predictor.columns.T):
        design = np.column_stack([np.ones(len(chances)), batch.predictor.matrix.toarray()[:, columns]])
        information = np.diag(widths[:, page] ** -2)
        for person, copies in enumerate(batch.copies):
            rows = slice(*bounds[person : person + 2])
            joint = design[rows].T * (chances[rows, page] * (1 - chances[rows, page])) @ design[rows]
            taste = joint[0, 0] + precision[person, page]
            information += copies * (joint[1:, 1:] - np.outer(joint[0, 1:], joint[0, 1:]) / taste)
        yield information


def test_the_covariance_matches_dense_algebra(problem):
    batch, table, population = problem
    widths = np.random.default_rng(0).uniform(0.1, 0.5, table.shape)
    means = np.tile(np.eye(len(table))[:, batch.predictor.attributes], (3, 1))  # [(page, term), attribute]
    coupling = means * widths.T.reshape(-1, 1) ** -2
    of_means = means.T @ coupling + np.eye(means.shape[1]) / MEAN_WIDTH**2
    exact = np.linalg.inv(
        np.block([[block_diag(*dense_blocks(batch, widths)), -coupling], [-coupling.T, of_means]])
    )
    curvature = Curvature([batch], widths, population)
    root = np.column_stack([curvature.step(unit) for unit in np.eye(curvature.size)])
    assert np.allclose([curvature.pull_back(unit) for unit in np.eye(len(root))], root, atol=1e-6)
    by_page = root[np.arange(table.size).reshape(table.shape).T.ravel()]
    assert np.allclose(by_page @ by_page.T, exact[: table.size, : table.size], atol=1e-4)
    departures = np.hstack([np.eye(table.size), -means])
    assert curvature.variances.T.ravel() == pytest.approx(
        np.diag(departures @ exact @ departures.T), rel=1e-2
    )


def test_the_reml_term_is_the_slope_of_the_log_determinant_and_moves_the_spread():
    log = revealed.simulate_shopping(reward="browsing", people=150, sessions=1, steps=4, pages=3).log
    marginal = SiteFit(click_sequences(log), log.pages, {}, Formula(), np.random.default_rng(0)).marginal
    marginal.anchor()
    (batch,), curvature = marginal.batches, marginal.curvature
    slope = curvature.reml_slope.copy()
    down, up = (
        np.linalg.slogdet(list(dense_blocks(batch, marginal.widths.values, widening)))[1] / 2
        for widening in (-0.01, 0.01)
    )
    assert slope[:3] == pytest.approx((down - up) / 0.02, rel=0.01)
    with_term = marginal.loss(np.zeros(curvature.size))[1]
    curvature.reml_slope[:] = 0
    without = marginal.loss(np.zeros(curvature.size))[1]
    expected = curvature.pull_back(np.append(0 * marginal.table, slope))
    assert without - with_term == pytest.approx(expected, abs=1e-6)
    assert np.linalg.norm(with_term[-len(slope) :]) < 0.5 * np.linalg.norm(expected)


def test_preferences_and_predictions_are_the_posteriors(problem):
    """The points are fixed, so these tolerances are the method's accuracy, with no chance in them."""
    batch, table, population = problem
    utilities = batch.predictor.utilities(table)[EVENTS]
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

    (mean,), (lower,), (upper,), _ = estimate_shares(
        person(EVENTS).posterior(), np.zeros((1, 3)), np.zeros(3)
    )
    shares = softmax(grid, axis=1)
    assert mean == pytest.approx(posteriors[-1] @ shares, abs=0.01)
    assert posteriors[-1] @ (shares < lower) == pytest.approx([0.05] * 3, abs=0.02)
    assert posteriors[-1] @ (shares > upper) == pytest.approx([0.05] * 3, abs=0.02)

    early = person(EVENTS[:8])
    past = Past.of(early.model.likelihood(early.sequences), (posteriors[8] @ grid)[None])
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
    site = SiteFit(click_sequences(log), log.pages, {}, Formula(), rng)
    marginal, corrected = site.marginal, uncertainty.Uncertainty(site.marginal)
    blocks = marginal.curvature

    def deviations(draw):
        """Of the page features' means over the pages, of two links, and of the mean log spread."""
        draws = [draw() for _ in range(1500)]
        tables = np.array([site.layout.readable(table) for table, _ in draws])
        links = tables[:, site.layout.rows["link"]][:, [0, 1], [1, 2]]
        spreads = [population[:3].mean() for _, population in draws]
        return np.column_stack([tables[:, site.layout.contexts :].mean(axis=2), links, spreads]).std(axis=0)

    hessian = np.array([marginal.loss(x)[1] - marginal.loss(-x)[1] for x in 0.05 * np.eye(blocks.size)]) / 0.1
    values, vectors = np.linalg.eigh((hessian + hessian.T) / 2)
    idle = marginal.table.shape[
        0
    ]  # each term's mean: a context's changes no choice, and an attribute's is profiled
    assert np.abs(values[:idle]).max() < 0.1 * values[idle]
    root = vectors[:, idle:] / np.sqrt(values[idle:])
    exact = deviations(lambda: marginal.split(blocks.step(root @ rng.standard_normal(root.shape[1]))))
    assert deviations(lambda: corrected.draw(rng)) == pytest.approx(exact, rel=0.25)
    monkeypatch.setattr(corrected, "_second", lambda normals: normals)
    assert (deviations(lambda: corrected.draw(rng)) / exact).min() < 0.7
