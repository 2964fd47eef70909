"""The browsing fit where tastes vary between a person's sessions: estimates, predictions and the twin."""

import numpy as np
import pytest
from scipy.special import softmax

import revealed
from revealed import ShoppingLog
from revealed.experiments.shopping.twin_checks import FIT, check_recovery
from tests.irl.shopping.browsing.test_population import PAGES, log_of


def cohort(spread, sessions=4, people=200):
    rng, person = np.random.default_rng(0), np.arange(people).repeat(sessions)
    tastes = rng.normal(0, 0.6, (people, 4))
    weights = softmax(tastes[person] + rng.normal(0, spread, (len(person), 4)), axis=1)
    return log_of(weights, person, rng), weights.reshape(people, sessions, 4).mean(axis=1)


@pytest.fixture(scope="module")
def drifting():
    log, truth = cohort(0.8)
    return revealed.fit_shopping(log, reward="browsing", intents=1), truth


def test_mean_preferences_and_the_spread_between_sessions_come_back(drifting):
    """Between cohorts of this size the spread varies by about 0.1, and the coverage by 0.025."""
    fit, truth = drifting
    assert fit.converged
    assert fit.summary()["session_spread"] == pytest.approx(0.8, abs=0.3)
    assert ((fit.lower <= truth) & (truth <= fit.upper)).to_numpy().mean() == pytest.approx(0.9, abs=0.08)


def test_steady_tastes_show_little_spread_and_single_sessions_none():
    steady, once = (
        revealed.fit_shopping(each[0], reward="browsing", intents=1) for each in (cohort(0), cohort(0.8, 1))
    )
    assert steady.summary()["session_spread"] < 0.3
    assert once.summary()["session_spread"] is None


def test_the_twin_drifts_and_so_its_recovery_is_like_the_logs(drifting):
    fit, truth = drifting
    twin = revealed.make_twin(fit).simulate(500)
    effects = np.diff(np.log(twin.session_weights).reshape(500, 4, 4), axis=1) / 2**0.5
    assert np.sqrt(effects.var(axis=2, ddof=1).mean()) == pytest.approx(
        fit.summary()["session_spread"], rel=0.06
    )
    error = np.abs(fit.weights - truth).sum(axis=1).mean()
    assert check_recovery(fit).table["l1"][FIT] == pytest.approx(error, rel=0.2)


@pytest.mark.parametrize("step", [0, 12])
def test_a_saved_fit_goes_on_with_a_new_session_or_a_begun_one(step, tmp_path):
    log = cohort(0.8, people=60)[0]
    later = np.repeat(np.arange(len(log.lengths)) % 4 == 3, log.lengths) & (log.positions >= step)
    revealed.fit_shopping(log.select(~later), reward="browsing", intents=1).save(tmp_path)
    fit = revealed.load_fit(tmp_path)
    whole = fit.estimate.probabilities(log)[later]
    gaps, strangers = (np.abs(each.probabilities(log.select(later)) - whole) for each in (fit, fit.estimate))
    assert gaps.mean() < 0.15 * strangers.mean()


def test_sessions_that_keep_to_one_page_and_a_crawler_are_fitted():
    lengths, person = np.append(np.full(200, 10), 20_000), np.append(np.arange(50).repeat(4), 50)
    clicks = np.random.default_rng(0).integers(4, size=len(lengths)).repeat(lengths)
    fit = revealed.fit_shopping(ShoppingLog.from_arrays(PAGES, clicks, lengths, person), reward="browsing")
    assert fit.converged
    assert np.isfinite([fit.lower, fit.weights, fit.upper]).all()
