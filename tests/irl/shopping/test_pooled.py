"""Recovery on people whom the model assumes, and on people whom it does not."""

import json

import numpy as np
import pandas as pd
import pytest

from revealed import fit_shopping, simulate_shopping, validate_shopping
from revealed.experiments.shopping.floor import bayes_floor
from revealed.irl.inference import sample_posterior, tuning
from revealed.irl.shopping.baselines import visit_shares
from revealed.irl.shopping.choice_rule import choose_rules, order_statistic, rule_model
from revealed.irl.shopping.grid.fit import fit_grid
from revealed.irl.shopping.pooled import fit_pooled
from revealed.report.shopping.pooling import pooling_report
from revealed.report.style import png
from tests.irl.shopping import oracles


@pytest.fixture(autouse=True)
def short_chains(monkeypatch):
    """Estimates and intervals need far fewer draws than the standard of convergence does."""
    monkeypatch.setattr(tuning, "MOST_DRAWS", 64)


def error(cohort, weights):
    return (cohort.weights - weights).abs().sum(axis=1).mean()


def assert_honest(cohort, fit, people=slice(None)):
    """Coverage is 90%, to four standard errors across people and 0.04 for the errors that they share."""
    held = ((fit.lower <= cohort.weights) & (cohort.weights <= fit.upper))[people].mean(axis=1)
    assert abs(held.mean() - 0.9) < 0.04 + 4 * held.sem()


@pytest.mark.parametrize("sampled", [100, 50], ids=["jointly", "in two stages"])
def test_softmax_shoppers_come_back_at_the_floor_with_honest_intervals(sampled, monkeypatch):
    monkeypatch.setattr(tuning, "JOINT_PEOPLE", sampled)
    monkeypatch.setattr(tuning, "JOINT_WORK", 0)
    cohort = simulate_shopping(people=100, pages=5)
    fit = fit_pooled(cohort.log)
    assert fit.posterior.convergence.sampling["people"] == sampled
    # An M that is off by one standard error stretches everyone's weights by a tenth, which the floor is spared.
    stretch = 0.1 * np.sqrt(100 / sampled) * error(cohort, cohort.weights * 0 + 0.2)
    assert error(cohort, fit.weights) < np.hypot(error(cohort, bayes_floor(cohort)), 2 * stretch)
    assert_honest(cohort, fit)
    assert fit.rationality == pytest.approx(3, rel=0.25)
    assert fit.concentration.mean() == pytest.approx(2, rel=0.5)
    assert fit.lapse < 0.03


@pytest.mark.parametrize(
    "options", [{"max_views": 6}, {"max_views": 16}, {"rationality_spread": 0.8}, {"bots": 1}]
)
def test_what_a_user_cannot_know_is_learned(options):
    cohort = simulate_shopping(people=50, pages=5, **options)
    fit, people = fit_pooled(cohort.log), cohort.people["rationality"] > 0
    assert fit.max_views == pytest.approx(cohort.task.max_views, rel=0.15)
    assert fit.rationality_spread == pytest.approx(0.7 * ("rationality_spread" in options), abs=0.35)
    assert (fit.people["outlier"][~people] > 0.9).all()
    assert error(cohort, fit.weights) < error(cohort, visit_shares(cohort.log))
    assert_honest(cohort, fit, people)


def test_a_minority_with_opposite_tastes_keeps_honest_intervals():
    cohort = simulate_shopping(people=100, pages=6, taste_ratio=20, minority=0.12, concentration=4)
    fit, minority = fit_pooled(cohort.log), cohort.people["minority"]
    assert_honest(cohort, fit, minority)
    assert fit.people["outlier"][minority].mean() > 0.9 > 0.1 > fit.people["outlier"][~minority].mean()


def test_two_planted_segments_come_back():
    options = {"people": 40, "pages": 5, "taste_ratio": 20, "minority": 0.4, "concentration": 4}
    result = validate_shopping(segments=2, floor=False, **options)
    assert result.scores["rand_index"] > 0.89  # at most one person is misplaced
    home = result.fit.segment_profiles.query("parameter == 'home'")
    assert home["difference_lower"].iloc[0] > 0 > home["difference_upper"].iloc[1]
    np.testing.assert_allclose(home["share"], [0.6, 0.4], atol=0.1)


def test_a_groups_effect_is_not_shrunk():
    cohort = simulate_shopping(people=60, pages=5, sessions=1, effect=3)
    effects = fit_shopping(cohort.log, reward="satiation", by="gender").effects
    means = pd.DataFrame(cohort.concentration / cohort.concentration.sum(axis=1, keepdims=True))
    truth = means.groupby(cohort.people["gender"].to_numpy()).mean().diff().iloc[1].to_numpy()
    assert list(effects["parameter"]) == list(cohort.task.pages)
    assert (np.abs(effects["estimate"] - truth) < 4 * (effects["upper"] - effects["lower"]) / 3.29).all()
    assert effects["lower"][truth.argmax()] > 0 > effects["upper"][truth.argmin()]


@pytest.mark.parametrize("agent", ["greedy", "lapsing", "soft-optimal"])
def test_other_agents_come_back_better_than_by_the_search_or_shares(agent):
    cohort = simulate_shopping(people=16, pages=6, agent=agent)
    fit = fit_pooled(cohort.log, max_views=10)
    rivals = fit_grid(cohort.log, cohort.task).weights, visit_shares(cohort.log)
    assert error(cohort, fit.weights) < min(error(cohort, weights) for weights in rivals)
    assert fit.lapse == pytest.approx(cohort.population.lapse, abs=0.06)
    assert fit.rule == ("soft-optimal" if agent == "soft-optimal" else "softmax")


@pytest.mark.parametrize("seed", range(3))
def test_planners_are_taken_for_planners_although_a_larger_m_lets_the_softmax_come_close(seed):
    """They lead by 1.1 nats a person, with a standard error of 0.2."""
    assert (
        choose_rules(simulate_shopping(people=40, agent="soft-optimal", seed=seed).log, None, seed)[0]
        == "soft-optimal"
    )


def test_planners_evidence_is_found_from_nothing_although_their_likelihood_has_saddles():
    """Over 30 cohorts it falls short of the chains' by 0.6 nats a person, and by 11 at worst."""
    log = simulate_shopping(people=40, agent="soft-optimal", seed=2).log
    posterior = sample_posterior(rule_model("soft-optimal", log, None), log, brief=True, seed=2)
    gaps = (posterior.fitted_evidence(log) - posterior.evidence(log)).abs()
    assert gaps.mean() < 1.5
    assert gaps.max() < 25


def test_planners_who_lapse_are_taken_for_planners_although_their_favourites_come_late():
    cohort = simulate_shopping(
        people=1_000, pages=4, steps=10, agent="soft-optimal", rationality=10, lapse=0.2
    )
    assert order_statistic(cohort.log) < -4
    assert choose_rules(cohort.log, 10, seed=0)[0] == "soft-optimal"


def test_maxent_finds_the_lapses_of_shoppers_who_plan_again_after_each():
    cohort = simulate_shopping(people=60, pages=3, steps=10, agent="soft-optimal", rationality=10, lapse=0.1)
    assert (
        0.04 < fit_pooled(cohort.log, "maxent", max_views=10, brief=True).lapse < 0.25
    )  # the prior has 0.01


def test_the_order_statistic_is_standard_normal_for_planners_alone():
    found = [
        order_statistic(simulate_shopping(agent="soft-optimal", people=10, seed=seed).log)
        for seed in range(100)
    ]
    assert abs(np.mean(found)) < 0.4
    assert np.std(found) == pytest.approx(1, abs=0.3)
    assert order_statistic(simulate_shopping().log) > 4


def test_a_very_long_session_fixes_the_weights_and_is_predicted_as_well_as_by_the_truth():
    cohort, stranger = (simulate_shopping(people=1, sessions=1, steps=2_000, seed=seed) for seed in (0, 1))
    fit = fit_pooled(cohort.log, max_views=10)
    assert error(cohort, fit.weights) < 0.03
    clicks = stranger.log.clicks  # the ids and steps are the fitted ones, so this counts as a stranger
    truth = oracles.softmax_policy(cohort.task, 3 * stranger.weights.to_numpy())
    ours = np.log(fit.probabilities(stranger.log)[np.arange(2_000), clicks]).sum()
    assert (oracles.log_likelihood(truth, [clicks], 10).item() - ours) / 2_000 < 0.06


def test_one_click_by_one_person_leaves_wide_intervals_and_a_whole_report():
    fit = fit_pooled(oracles.make_log([[[1]]], pages=5))
    weights = fit.weights.iloc[0]
    assert weights.sum() == pytest.approx(1)
    assert weights.argmax() == 1
    assert (fit.upper - fit.lower).min(axis=None) > 0.15
    assert list(fit.files()["people.csv"])[:5] == [
        "person",
        "clicks",
        "own_share",
        "r_hat",
        "effective_draws",
    ]
    assert json.loads(json.dumps(fit.summary(), allow_nan=False))["own_share"] < 0.5
    assert any("owe more to the population" in caution for caution in fit.cautions())
    assert [len(table.rows) for table in pooling_report(fit).tables] == [9, 5]
    assert png(pooling_report(fit).panels[0].figure).startswith(b"\x89PNG")


def test_a_large_log_gives_like_clicks_like_weights_whatever_the_threads(monkeypatch):
    for name, value in {
        "JOINT_PEOPLE": 10,
        "JOINT_WORK": 0,
        "BATCH_PARAMETERS": 24,
        "THREADED_WORK": 0,
    }.items():
        monkeypatch.setattr(tuning, name, value)
    cohort = simulate_shopping(people=12, pages=3, steps=8, max_views=4)
    people = [oracles.sessions_of(cohort.log, person) for person in range(12)]
    log = oracles.make_log([*people, *people, [[0]], [[0, 0]], [[0], [0]]])
    fits = []
    for threads in (1, 2):
        monkeypatch.setattr("numba.config.NUMBA_NUM_THREADS", threads)
        fits.append(fit_pooled(log, brief=True))
    pd.testing.assert_frame_equal(fits[0].rewards, fits[1].rewards, check_exact=True)
    weights, own = fits[0].weights.to_numpy(), fits[0].people["own_share"].to_numpy()
    np.testing.assert_array_equal(weights[:12], weights[12:24])
    assert not np.array_equal(weights[-1], weights[-2])
    assert own[24] < own[:12].mean()


def test_validation_crosses_models_and_keeps_m_from_the_estimator():
    small = {"people": 6, "pages": 3, "max_views": 6, "floor": False, "brief": True}
    assert validate_shopping(fit_reward="browsing", **small).fit.reward == "browsing"
    crossed = validate_shopping(reward="browsing", fit_reward="satiation", **small).fit
    assert validate_shopping(reward="browsing", method="grid", **small).fit.reward == "satiation"
    assert (crossed.reward, crossed.model.max_views) == ("satiation", None)
    assert validate_shopping(fit_max_views=4, **small).fit.max_views == 4
    assert validate_shopping(method="grid", **small).fit.task.max_views == 6
