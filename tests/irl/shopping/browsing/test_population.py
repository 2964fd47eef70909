"""The browsing fit's population: a minority, labels and segments; and fits that stop short."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.metrics import adjusted_rand_score, roc_auc_score

import revealed
from revealed import ShoppingLog
from revealed.agents.shopping.browsing import browse
from revealed.core.checks import StoppedShort
from revealed.envs.shopping.browsing import example_site
from revealed.irl.inference.marginal.uncertainty import Uncertainty
from revealed.irl.shopping.browsing.fit import fit_site
from revealed.irl.shopping.settings import FitSettings
from revealed.report.shopping.weights import weight_table

PAGES, USUAL = tuple("abcd"), np.array([16.0, 8, 4, 2])


def log_of(weights, person, rng, clicks=20, **labels):
    """Sessions with these ``weights`` [session, page]."""
    site = replace(example_site(PAGES, clicks, rng), leave={})
    log = ShoppingLog.from_arrays(
        PAGES, *browse(site, weights, np.full(len(weights), clicks), rng)[:2], person
    )
    return ShoppingLog(
        log.table.assign(**{name: np.repeat(values, clicks) for name, values in labels.items()})
    )


@pytest.fixture(scope="module")
def two_kinds():
    rng, minority = np.random.default_rng(0), np.arange(200) < 24
    weights = np.array([rng.dirichlet(USUAL[::-1] if odd else USUAL) for odd in minority])
    return log_of(weights.repeat(4, axis=0), np.arange(200).repeat(4), rng), weights, minority


def test_intervals_hold_for_a_minority_of_opposite_tastes(two_kinds):
    log, weights, minority = two_kinds
    fit = revealed.fit_shopping(log, reward="browsing", intents=1)
    held = ((fit.lower <= weights) & (weights <= fit.upper)).mean(axis=1)
    for kind in (minority, ~minority):
        assert held[kind].mean() > 0.88 - 3 * 0.2 / kind.sum() ** 0.5
    # So large a minority is explained about as well by a wider spread, so only its rank among outliers is sure.
    assert roc_auc_score(minority, fit.outliers) > 0.95


def test_auto_finds_two_segments_or_one(two_kinds):
    log, _, minority = two_kinds
    mixed, minority = log.select_people(np.arange(200) < 80), minority[:80]
    fit = revealed.fit_shopping(mixed, reward="browsing", intents=1, segments="auto")
    chances = fit.segments.pivot(index="person", columns="segment", values="chance")
    assert list(chances) == [1, 2]
    assert adjusted_rand_score(minority, chances.idxmax(axis=1)) > 0.9
    profile = fit.segment_profiles.set_index(["segment", "parameter"]).loc[2]
    assert profile.loc["a", "difference_upper"] < 0 < profile.loc["d", "difference_lower"]
    alike = log.select_people(np.arange(200) >= 120)
    assert set(
        revealed.fit_shopping(alike, reward="browsing", intents=1, segments="auto").segments["segment"]
    ) == {1}


def test_the_effect_of_a_label_is_found_at_its_size():
    rng, phone = np.random.default_rng(1), np.arange(200) % 2 == 1
    weights = rng.dirichlet(USUAL, 200) * np.where(phone[:, None], [1, 2, 1, 1], 1)
    weights /= weights.sum(axis=1, keepdims=True)
    log = log_of(weights, np.arange(200), rng, device=np.where(phone, "phone", "desktop"))
    effects = revealed.fit_shopping(log, reward="browsing", intents=1, by="device").effects
    truth = USUAL * [1, 2, 1, 1] / 38 - USUAL / 30
    assert (np.abs(effects["estimate"] - truth) < 4 / 3.29 * (effects["upper"] - effects["lower"])).all()
    assert effects["lower"][1] > 0


def test_a_condition_to_which_people_respond_each_their_own_way_gets_wider_intervals(monkeypatch):
    """A person's tastes in the two conditions are unrelated, which the model does not assume. The mean effect is 0."""
    rng = np.random.default_rng(2)
    weights, condition = (
        rng.dirichlet(np.full(4, 3.0), 80).repeat(10, axis=0),
        np.tile(["x", "y"], 40).repeat(10),
    )
    log = log_of(weights, np.arange(40).repeat(20), rng, clicks=5, condition=condition)
    effects = revealed.fit_shopping(log, reward="browsing", intents=1, by="condition").effects
    widths = effects["upper"] - effects["lower"]
    assert (effects["estimate"].abs() < 4 / 3.29 * widths).all()
    monkeypatch.setattr(Uncertainty, "resample", lambda self, rng: self.draw(rng)[0] * 0)
    trusting = revealed.fit_shopping(log, reward="browsing", intents=1, by="condition").effects
    assert widths.mean() > 1.2 * (trusting["upper"] - trusting["lower"]).mean()


def test_the_report_shows_the_populations_spread_and_not_the_shrunken_estimates():
    rng = np.random.default_rng(3)
    weights = rng.dirichlet(np.full(4, 2.0), 600)
    fit = revealed.fit_shopping(
        log_of(weights.repeat(3, axis=0), np.arange(600).repeat(3), rng, 2), reward="browsing", intents=1
    )
    table, true = weight_table(fit), np.ptp(np.quantile(weights, [0.1, 0.9]))
    assert (table["90%"] - table["10%"]).mean() == pytest.approx(true, rel=0.2)
    assert np.ptp(np.quantile(fit.weights, [0.1, 0.9], axis=0), axis=0).mean() < 0.85 * true


def test_with_one_short_session_each_the_spread_is_within_its_error_and_hardly_depends_on_the_draws():
    rng = np.random.default_rng(4)
    log = log_of(softmax(rng.normal(0, 1.4, (3000, 4)), axis=1), np.arange(3000), rng, clicks=4)
    fits = [revealed.fit_shopping(log, reward="browsing", intents=1, seed=seed) for seed in (0, 1)]
    spreads, error = (
        [np.log(fit.estimate.tastes.spread).mean() for fit in fits],
        fits[0].deviations.log_spreads.mean(axis=1).std(),
    )
    assert all(fit.converged for fit in fits)
    assert np.ptp(spreads) < error
    assert abs(spreads[0] - np.log(1.4)) < 3 * error


@pytest.mark.parametrize(
    ("cap", "value", "reason"),
    [
        ("inference.marginal.mode.MOST_ROUNDS", 1, "the last allowed"),
        ("inference.marginal.laplace.MOST_NEWTON_STEPS", 0, "Newton's method ran out"),
        ("shopping.browsing.hazards.DECREMENT", 0, "the terms of leaving"),
    ],
)
def test_no_iteration_cap_passes_silently(monkeypatch, cap, value, reason):
    log = revealed.simulate_shopping(reward="browsing", people=8, pages=3).log
    monkeypatch.setattr(f"revealed.irl.{cap}", value)
    fit = revealed.fit_shopping(log, reward="browsing")
    assert fit.converged is False
    assert reason in fit.stop_reason
    if "marginal" in cap:
        with pytest.warns(StoppedShort, match=reason):
            fit_site(log, FitSettings())


def test_a_saved_fit_asks_for_features_of_ones_own(tmp_path):
    features, log = (
        {"own": lambda h: h.counts == 2},
        revealed.simulate_shopping(reward="browsing", people=8, pages=3).log,
    )
    fit = revealed.fit_shopping(log, features=features)
    fit.save(tmp_path)
    assert np.array_equal(
        revealed.load_fit(tmp_path, features=features).probabilities(log), fit.probabilities(log)
    )
    with pytest.raises(ValueError, match="your own feature 'own'"):
        revealed.load_fit(tmp_path)
