"""Tastes that vary between sessions: the filter and its use, against brute force, differences and dense algebra."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp, softmax

from revealed import History, ShoppingLog
from revealed.irl.inference.marginal.curvature import Curvature
from revealed.irl.inference.marginal.likelihood import PeopleBatch
from revealed.irl.inference.marginal.people import UnderMixture, fixed_normals
from revealed.irl.inference.marginal.population import Mixture
from revealed.irl.shopping.browsing.layout import TermLayout
from revealed.logs.sequences import Sequences
from tests.irl.inference.test_mixed_logit import Tabled

SPREAD = 0.8
POPULATION = Mixture(np.r_[np.log([0.5, 0.6, 0.7]), np.zeros(5), np.log(SPREAD)], 3, drifts=True)


def played(people, sessions, clicks, rng):
    """Return a model, tastes [person, option], and choices made with a normal effect for each session."""
    tastes, utilities = rng.normal(0, 0.6, (people, 3)), rng.normal(size=(people * sessions * clicks, 3))
    person = np.arange(people).repeat(sessions)
    own = (tastes[person] + rng.normal(0, SPREAD, (len(person), 3))).repeat(clicks, axis=0)
    chosen = (utilities + own + rng.gumbel(size=own.shape)).argmax(axis=1)
    log, model = ShoppingLog.from_arrays("abc", chosen, [clicks] * len(person), person), Tabled(utilities)
    model.drift = SPREAD**2
    return model, tastes, Sequences.of(log, choice=chosen, row=np.arange(len(chosen)))


def test_the_filter_predicts_nearly_as_the_integral_over_a_sessions_effects_does():
    rng = np.random.default_rng(0)
    model, tastes, sequences = played(30, 1, 12, rng)
    logits = (model.table + tastes[sequences.event_person]).reshape(30, 12, 3)
    chances = softmax(logits + rng.normal(0, SPREAD, (3000, 1, 1, 3)), axis=3)
    taken = np.take_along_axis(chances, sequences["choice"].reshape(1, 30, 12, 1), axis=3)
    weights = taken.cumprod(axis=2) / taken
    exact = ((weights * chances).sum(axis=0) / weights.sum(axis=0)).reshape(-1, 3)
    filtered, ignored = (
        model.probabilities(sequences, tastes[None])[0],
        softmax(logits, axis=2).reshape(-1, 3),
    )
    assert stats.entropy(exact, filtered, axis=1).sum() < 0.05 * stats.entropy(exact, ignored, axis=1).sum()


def test_the_filter_does_not_shrink_the_utilities():
    """Their likeliest scale is about 0.92 without ``h``."""
    model, tastes, sequences = played(4000, 1, 10, np.random.default_rng(1))
    scales, utilities, values = [0.9, 1, 1.1], model.table, []
    for scale in scales:
        model.table = scale * utilities
        values.append(model.likelihood(sequences)(tastes[None])[0].sum())
    curve, slope, _ = np.polyfit(scales, values, 2)
    assert -slope / (2 * curve) == pytest.approx(1, abs=0.02 + 3 / np.sqrt(-2 * curve))


@pytest.mark.parametrize("resumed", [False, True])
def test_the_kernels_follow_the_plain_rule(resumed):
    rng = np.random.default_rng(2)
    model, _, sequences = played(4, 3, 9, rng)
    sequences = replace(sequences, states=rng.random((12, 6 * resumed)))
    tastes, choices = rng.normal(size=(20, 4, 3)), model.likelihood(sequences)

    def plain(tastes):
        taken = model.probabilities(sequences, tastes)[:, sequences["row"], sequences["choice"]]
        return np.log(taken).reshape(len(tastes), 4, -1).sum(axis=2)

    value, gradient = choices(tastes)
    differences = np.dstack([plain(tastes + step) - plain(tastes - step) for step in 1e-5 * np.eye(3)]) / 2e-5
    assert value == pytest.approx(plain(tastes), abs=1e-3)
    assert gradient == pytest.approx(differences, abs=1e-3)
    assert choices.log_likelihood(tastes[:1], np.exp(tastes[:1]))[0] == pytest.approx(
        plain(tastes[:1]), abs=1e-4
    )
    assert choices.at(tastes[0])[0] == pytest.approx(differences[0], abs=1e-4)


@pytest.mark.parametrize(("sessions", "clicks"), [(3, 15), (100, 2)])
def test_the_evidence_is_the_integral_over_tastes_however_many_the_sessions(sessions, clicks):
    rng = np.random.default_rng(3)
    model, _, sequences = played(1, sessions, clicks, rng)
    values = model.likelihood(sequences)(POPULATION.draw(30_000, rng)[:, None])[0][:, 0]
    error = stats.sem(weights := np.exp(values - values.max())) / weights.mean()
    people = UnderMixture(model, sequences, POPULATION, fixed_normals(3), np.zeros(1, int))
    exact = logsumexp(values) - np.log(len(values))
    assert people.evidence() == pytest.approx(exact, abs=0.05 + 4 * error)
    chained = np.log(people.probabilities()[sequences["row"], sequences["choice"]]).sum()
    assert chained == pytest.approx(exact, abs=0.15 + 4 * error)


@pytest.fixture(scope="module", params=[1, 3], ids=["one session", "three"])
def problem(request):
    rng = np.random.default_rng(4)
    sequences = played(20, request.param, 6, rng)[2]
    history = History.replay("abc", sequences["choice"], sequences.lengths)
    layout = TermLayout.of(history, np.ones(len(history)), {}, np.empty(0))
    table = rng.normal(0, 0.15, layout.widths().values.shape)
    batch = PeopleBatch(
        layout.predictor(history), sequences.with_columns(copies=np.ones(len(history))), 16, rng
    )
    batch.anchor(table, POPULATION)
    return batch, table


def test_the_gradient_matches_differences(problem):
    (batch, table), rng = problem, np.random.default_rng(5)
    population = POPULATION.moved(rng.normal(0, 0.1, 9))
    found = batch.evaluate(table, population)
    by_table, by_free = batch.predictor.gradient(found.by_utilities), found.by_population.sum(axis=0)
    steps = [
        (rng.normal(0, 0.005, table.shape), np.zeros(9)),
        *((0 * table, 0.02 * unit) for unit in np.eye(9)),
    ]
    for in_table, in_free in steps:
        up, down = (
            batch.evaluate(table + s * in_table, population.moved(s * in_free)).values.sum() for s in (1, -1)
        )
        assert (up - down) / 2 == pytest.approx(
            np.vdot(by_table, in_table) + by_free @ in_free, rel=0.01, abs=1e-4
        )


def test_the_reml_term_is_the_slope_of_the_log_determinant_of_the_nested_model(problem):
    batch, table = problem
    population = replace(POPULATION, outlier_share=0)
    batch.anchor(table, population)
    sequences, chances = batch.sequences, batch.anchors[0].chances.astype(float)
    person, session = sequences.event_person, np.arange(len(sequences.lengths)).repeat(sequences.lengths)

    def half_log_determinant(population):
        total = 0
        for page, columns in enumerate(batch.predictor.columns.T):
            design, p = batch.predictor.matrix.toarray()[:, columns], chances[:, page]
            covariance = np.diag(1 / (p * (1 - p))) + population.drift * (session[:, None] == session)
            covariance += population.spread[page] ** 2 * (person[:, None] == person)
            total += np.linalg.slogdet(design.T @ np.linalg.solve(covariance, design) + np.eye(len(columns)))[
                1
            ]
        return total / 2

    down, up = (
        np.array([half_log_determinant(population.moved(s * each)) for each in np.eye(9)])
        for s in (-1e-3, 1e-3)
    )
    slope = Curvature([batch], np.ones_like(table), population).reml_slope
    assert slope == pytest.approx((down - up) / 2e-3, rel=1e-3, abs=1e-6)
    batch.anchor(table, POPULATION)
