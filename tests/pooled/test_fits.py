import json

import numpy as np
import pandas as pd
import pytest

from revealed import simulate_shopping
from revealed.experiments.shopping.floor import bayes_floor
from revealed.irl.shopping.baselines import visit_shares
from revealed.irl.shopping.bayes import fit_bayes, learning
from revealed.irl.shopping.grid.fit import fit_grid
from revealed.irl.shopping.maxent import fit_maxent
from revealed.report.shopping.pooling import pooling_cautions, pooling_panels, pooling_tables
from revealed.report.style import png
from tests.pooled import oracles


def error(cohort, weights):
    return (cohort.weights - weights).abs().sum(axis=1).mean()


def coverage(cohort, fit):
    return ((fit.lower <= cohort.weights) & (cohort.weights <= fit.upper)).mean(axis=None)


@pytest.mark.parametrize("sample_work", [learning._SAMPLE_WORK, 12_000], ids=["jointly", "in two stages"])
def test_softmax_shoppers_come_back_at_the_floor_with_honest_intervals(sample_work, monkeypatch):
    monkeypatch.setattr(learning, "_SAMPLE_WORK", sample_work)
    cohort = simulate_shopping(people=150, seed=3)
    fit = fit_bayes(cohort.log, cohort.task)
    assert fit.converged
    assert fit.sampling["people"] == min(150, sample_work // 160 - 1)
    assert error(cohort, fit.weights) < 1.05 * error(cohort, bayes_floor(cohort))
    assert 0.87 <= coverage(cohort, fit) <= 0.93
    assert fit.rationality == pytest.approx(3, rel=0.15)
    assert fit.concentration.mean() == pytest.approx(2, rel=0.3)
    assert fit.lapse < 0.03


@pytest.mark.parametrize(
    ("agent", "estimator"),
    [
        ("greedy", fit_bayes),
        ("lapsing", fit_bayes),
        ("soft-optimal", fit_bayes),
        ("soft-optimal", fit_maxent),
    ],
)
def test_other_agents_come_back_better_than_by_the_search_or_shares(agent, estimator):
    cohort = simulate_shopping(people=16, agent=agent)
    fit = estimator(cohort.log, cohort.task)
    rivals = fit_grid(cohort.log, cohort.task).weights, visit_shares(cohort.log)
    assert error(cohort, fit.weights) < min(error(cohort, weights) for weights in rivals)
    assert fit.lapse == pytest.approx(cohort.population.lapse, abs=0.04)


def test_a_very_long_session_fixes_the_weights_and_is_predicted_as_well_as_by_the_truth():
    cohort, stranger = (simulate_shopping(people=1, sessions=1, steps=2_000, seed=seed) for seed in (0, 1))
    fit = fit_bayes(cohort.log, cohort.task)
    assert error(cohort, fit.weights) < 0.02
    clicks = stranger.log.clicks  # the ids are the fitted ones, so no fitted session comes before
    truth = oracles.softmax_policy(cohort.task, 3 * stranger.weights.to_numpy())
    ours = np.log(fit.probabilities(stranger.log)[np.arange(2_000), clicks]).sum()
    assert (oracles.log_likelihood(truth, [clicks], 10).item() - ours) / 2_000 < 0.06


def test_one_click_by_one_person_leaves_wide_intervals_and_a_whole_report():
    fit = fit_bayes(oracles.make_log([[[1]]], pages=5), oracles.make_task(5))
    weights = fit.weights.iloc[0]
    assert weights.sum() == pytest.approx(1)
    assert weights.argmax() == 1
    assert (fit.upper - fit.lower).min(axis=None) > 0.2
    assert list(fit.files()["people.csv"]) == ["person", "clicks", "own_share", "r_hat", "effective_draws"]
    assert json.loads(json.dumps(fit.summary(), allow_nan=False))["own_share"] < 0.5
    assert "owe more to the population" in pooling_cautions(fit)[0]
    assert [len(table.rows) for table in pooling_tables(fit)] == [7, 3]
    assert png(pooling_panels(fit)[0].figure).startswith(b"\x89PNG")


def test_a_large_log_gives_like_clicks_like_weights_whatever_the_threads(monkeypatch):
    monkeypatch.setattr(learning, "_SAMPLE_WORK", 1_000)
    monkeypatch.setattr("revealed.irl.shopping.bayes.people._PIECE_CELLS", 12)
    cohort = simulate_shopping(people=12, pages=3, steps=8, max_views=4)
    people = [oracles.sessions_of(cohort.log, person) for person in range(12)]
    log = oracles.make_log([*people, *people, [[0]], [[0, 0]], [[0], [0]]])
    fits = []
    for threads in (1, 2):
        monkeypatch.setattr("numba.config.NUMBA_NUM_THREADS", threads)
        fits.append(fit_bayes(log, cohort.task))
    pd.testing.assert_frame_equal(fits[0].rewards, fits[1].rewards, check_exact=True)
    weights, own = fits[0].weights.to_numpy(), fits[0].people["own_share"].to_numpy()
    np.testing.assert_array_equal(weights[:12], weights[12:24])
    assert not np.array_equal(weights[-1], weights[-2])
    assert own[24] < own[:12].min()
