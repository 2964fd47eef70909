"""Nulls with a confound: people whose weights do not differ, though something else about them does."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import revealed
from revealed.agents.shopping.cohort import simulate_cohort
from revealed.agents.shopping.population import Population
from revealed.envs.shopping.task import ShoppingTask
from revealed.experiments.identity.amounts import amounts, equal_amounts
from revealed.experiments.identity.crossvalidation import CrossValidation
from revealed.experiments.identity.decisiveness import decisiveness
from revealed.experiments.identity.discriminant import LogDiscriminant
from revealed.experiments.identity.settings import ClassifierSettings
from revealed.logs.events import ShoppingLog
from tests.experiments.identity.chance import Z, most_successes, null_auroc_margin
from tests.experiments.identity.estimators import Shrunken

SHRUNKEN = "tests.experiments.identity.estimators:Shrunken"
SHORTAGES = {
    "sessions": lambda table: table["session"] == "0",
    "lengths": lambda table: table["step"] < 5,
    "both": lambda table: (table["session"] == "0") & (table["step"] < 2 + table["person"].cat.codes % 9),
}


def with_less_data_from_women(shortage, seed, effect=0.0):
    log = revealed.simulate_shopping(people=300, sessions=5, effect=effect, seed=seed).log
    return log.select((log.table["gender"] == "male") | SHORTAGES[shortage](log.table))


@pytest.mark.parametrize("shortage", SHORTAGES)
def test_the_amount_of_data_is_not_taken_for_a_difference_in_weights(shortage):
    cohorts, areas, p_values = 30, [], []
    for seed in range(cohorts):
        log = with_less_data_from_women(shortage, seed)
        folds = CrossValidation(
            LogDiscriminant(),
            log.person_labels("gender"),
            np.arange(300),
            ClassifierSettings(permutations=99, seed=seed),
        )
        del folds.folds[5:]
        counts = Shrunken().fit(log.select(equal_amounts(log, folds.codes, seed)), None, seed)
        weights = counts / counts.sum(axis=1, keepdims=True)
        areas.append(folds.aurocs(weights).mean())
        p_values.append(folds.test(weights, areas[-1], "")[0])
    assert abs(np.mean(areas) - 0.5) < Z * stats.sem(areas)
    assert np.sum(np.array(p_values) <= 0.05) <= most_successes(cohorts, 0.05)


@pytest.mark.parametrize(
    "options",
    [{"reward": "satiation"}, {"method": "grid", "unit": "session"}],
    ids=["default", "grid by session"],
)
def test_identify_is_at_chance_there_and_shows_what_the_amount_predicts(options):
    result = revealed.identify(with_less_data_from_women("both", 0), "gender", permutations=99, **options)
    assert max(result.auroc, result.shares.auroc) < 0.5 + null_auroc_margin(300)
    assert result.scores["auroc_amount"] == 1
    assert result.events_used == pytest.approx(2 * 6 / (6 + 100), abs=0.02)


def test_a_real_difference_is_still_found_there():
    log = with_less_data_from_women("sessions", 0, effect=2)
    assert revealed.identify(log, "gender", method=SHRUNKEN, permutations=99).p_value == 0.01


def test_equal_amounts_are_left_whole_and_predict_nothing():
    log = revealed.simulate_shopping().log
    scores = (result := revealed.identify(log, "major", method=SHRUNKEN, permutations=19)).scores
    assert (result.events_used, scores["auroc_amount"], scores["p_value_amount"]) == (1, 0.5, 1)


@given(st.integers(0, 10_000), st.integers(2, 4))
def test_any_log_is_cut_to_alike_amounts_and_keeps_everybodys_start(seed, count):
    rng = np.random.default_rng(seed)
    classes = np.arange(300) % (count + 1) % count
    person = np.repeat(np.arange(300), rng.geometric(rng.uniform(0.2, 1, count)[classes]))
    lengths = rng.geometric(rng.uniform(0.05, 1, count)[classes[person]])
    log = ShoppingLog.from_arrays(["a", "b"], np.zeros(lengths.sum(), int), lengths, person)
    cut = log.select(equal_amounts(log, classes, seed))
    assert cut.people.equals(log.people)
    assert (cut.table["step"] == cut.positions).all()
    assert (cut.sessions.groupby("person", observed=True)["session"].first() == "0").all()
    for amount in pd.DataFrame(amounts(cut)).groupby(classes).agg(list).to_numpy().T:
        assert stats.ks_2samp(amount[0], amount[1], method="asymp").statistic < 0.3


def same_weights(seed, **options):
    weights = np.random.default_rng(seed).dirichlet(np.full(10, 2.0))
    population = Population(people=40, concentration=1e6 * weights, rationality_spread=0.8, **options)
    return simulate_cohort(ShoppingTask(), population, seed=seed)


def test_decisiveness_follows_rationality():
    cohort = same_weights(0, sessions=8)
    found = decisiveness(cohort.log, cohort.log.session_person)
    assert stats.spearmanr(found, cohort.people["rationality"]).statistic > 0.85


@pytest.mark.parametrize("options", [{}, {"sessions": 6, "sessions_spread": 0.6, "steps_spread": 0.8}])
def test_unequal_rationality_does_not_pass_for_consistent_weights(options):
    cohorts = 15
    results = [
        revealed.consistency(
            same_weights(seed, **options).log, method=SHRUNKEN, permutations=99, seed=seed
        ).scores
        for seed in range(cohorts)
    ]
    assert np.mean([scores["discriminability"] for scores in results]) > 0.55  # the confound is there
    assert sum(scores["p_value"] <= 0.05 for scores in results) <= most_successes(cohorts, 0.05)
