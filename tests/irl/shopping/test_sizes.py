"""Where shopping changes its method with the size of a log, both methods give one answer."""

import numpy as np
import pandas as pd
import pytest

import revealed
from revealed import ShoppingLog
from revealed.experiments.shopping.floor import bayes_floor
from revealed.irl.held_out import split_log
from revealed.irl.shopping.baselines import visit_shares
from revealed.irl.shopping.markov import ClickCounts
from revealed.irl.shopping.softmax_choices import calibrate


@pytest.fixture(scope="module")
def cohort():
    return revealed.simulate_shopping(people=200, pages=4, rationality_spread=0.6)


@pytest.fixture(scope="module")
def browsed():
    log = revealed.simulate_shopping(reward="browsing", people=200, pages=4).log
    return log, revealed.fit_shopping(log, reward="browsing", intents=1)


@pytest.mark.parametrize(("reward", "module"), [("satiation", "shoppers"), ("browsing", "browsing")])
def test_sessions_played_in_batches_keep_their_own_people(reward, module, monkeypatch):
    def simulate():
        cohort = revealed.simulate_shopping(reward=reward, people=300, pages=4, sessions_spread=0.5)
        return (visit_shares(cohort.log) * cohort.weights).sum(axis=1), cohort.log.lengths

    whole = simulate()
    monkeypatch.setattr(f"revealed.agents.shopping.{module}._BATCH_CELLS", 200)
    for one, other in zip(whole, simulate(), strict=True):
        gaps = pd.Series(one - other)
        assert abs(gaps.mean()) <= 4 * gaps.sem()


@pytest.mark.parametrize("reward", ["satiation", "browsing"])
def test_the_most_pages_allowed_survive_simulating_fitting_and_saving(reward, tmp_path):
    cohort = revealed.simulate_shopping(reward=reward, people=140, sessions=1, steps=30, pages=100)
    assert (cohort.log.clicks.min(), cohort.log.clicks.max()) == (0, 99)
    fit = revealed.fit_shopping(cohort.log, method="grid", granularity=2)
    table = fit.rewards.pivot(index="person", columns="page", values="weight")
    np.testing.assert_array_equal(table.loc[fit.weights.index, fit.weights.columns], fit.weights)
    endings = revealed.load_fit(fit.save(tmp_path)).baselines.endings
    np.testing.assert_array_equal(endings[:, 1], cohort.log.clicks[cohort.log.offsets[1:] - 1])


def test_a_markov_chain_on_the_most_pages_allowed_learns_a_cycle():
    log = ShoppingLog.from_arrays([*map(str, range(100))], np.arange(6000) % 100, [200] * 30, np.arange(30))
    assert ClickCounts.of(log).chances(log)["Markov, order 2"][log.positions > 0].min() > 0.95


def test_browsing_terms_from_a_sample_or_in_many_batches_are_those_of_the_whole(browsed, monkeypatch):
    log, whole = browsed
    monkeypatch.setattr("revealed.irl.shopping.browsing.sample.MAX_CELLS", 4 * len(log) // 2)
    monkeypatch.setattr("revealed.irl.shopping.browsing.site.BATCH_CELLS", 4 * len(log) // 20)
    sampled = revealed.fit_shopping(log, reward="browsing", intents=1)
    assert sampled.people_behind_terms < 0.6 * whole.people_behind_terms
    both = sampled.terms.merge(whole.terms, on=["term", "source", "page"])
    gaps = (both["coefficient_x"] - both["coefficient_y"]) / both["standard_error_x"]
    assert len(gaps.dropna()) > 10
    assert np.sqrt((gaps**2).mean()) < 1.5  # half of the people differ from all by 0.7 of their own error
    widths = (whole.upper - whole.lower).to_numpy()
    assert (np.abs(sampled.weights - whole.weights).to_numpy() / widths).mean() < 0.15


def test_browsing_predictions_do_not_depend_on_the_batches(browsed, monkeypatch):
    log, fit = browsed
    whole = fit.probabilities(log)
    monkeypatch.setattr("revealed.irl.inference.marginal.people.BATCH_CELLS", 4 * len(log) // 10)
    np.testing.assert_allclose(fit.probabilities(log), whole, atol=1e-4)  # single precision


def test_a_large_logs_held_out_sample_has_whole_people_on_one_side_each(cohort):
    for room, people in (len(cohort.log), 200), (80 * 40, 40):
        split = split_log(cohort.log, cohort.log.positions > 0, room=room)
        assert len({*split.train.people, *split.test.people}) == people
        assert (len(split.train), len(split.test)) == (80 * people * 3 // 4, 80 * people // 4)


def test_the_noise_of_a_plug_in_from_a_sample_is_that_of_the_whole(cohort, monkeypatch):
    def rationality():
        choices = calibrate(cohort.weights, cohort.log, cohort.task)
        return choices.model.values(choices.positions)[0, -2]

    whole = rationality()
    monkeypatch.setattr("revealed.irl.shopping.softmax_choices._PEOPLE", 100)
    assert whole != rationality() == pytest.approx(whole, rel=0.15)  # 400 sessions give it to 3%


def test_the_floor_does_not_depend_on_its_batches(monkeypatch):
    cohort = revealed.simulate_shopping(people=12, pages=3, effect=1.0)
    whole = bayes_floor(cohort)
    monkeypatch.setattr("revealed.experiments.shopping.floor._PEOPLE", 4)
    # Each is a mean of over 100 effective draws, so they differ by under a seventh of their own error.
    assert np.abs(bayes_floor(cohort) - whole).mean() < 0.4 * np.abs(whole - cohort.weights.to_numpy()).mean()
