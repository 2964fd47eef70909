from dataclasses import replace

import numba
import numpy as np
import pandas as pd
import pytest

from revealed import (
    BeliefLog,
    fit_belief,
    random_task,
    score_belief,
    simulate_belief,
    tiger_task,
    validate_belief,
)
from revealed.logs.events import MISSED

SMALL = {"states": 3, "observations": 3}


def mean_scores(**options):
    results = [validate_belief(seed=seed, rivals="none", **options) for seed in range(2)]
    assert all(result.fit.converged for result in results)
    return pd.DataFrame([result.scores for result in results]).mean()


def test_the_default_beats_em_and_every_guess_and_improves_with_data():
    ours, paper = mean_scores(), mean_scores(method="em")
    assert ours["kernel_error"] < 0.13
    assert ours["mse_world"] == paper["mse_world"]  # the methods saw the same cohorts
    for score in ("kernel_error", "mse", "fisher_error", "excess_loss"):
        assert ours[score] < min(paper[score], *ours.filter(regex=f"^{score}_"))
    assert mean_scores(sessions=3)["kernel_error"] > ours["kernel_error"]


def test_a_belief_unrelated_to_the_world_is_recovered():
    result = validate_belief(seed=1, mismatch=1, rivals="none")
    assert result.scores["kernel_error"] < result.scores["kernel_error_near_world"] / 4
    assert result.fit.details["start"] == "uniform"


def test_each_person_gets_their_own_beliefs_on_request():
    options = {**SMALL, "people": 3, "individuality": 0.6, "rivals": "none"}
    shared, own = (validate_belief(**options, per_person=asked) for asked in (False, True))
    assert own.scores["kernel_error"] < shared.scores["kernel_error"]
    assert own.scores["loss"] < shared.scores["loss"]
    assert list(own.fit.files()["belief.json"]["people"]) == ["p0", "p1", "p2"]


def test_one_long_session_with_missed_trials_gets_a_held_out_split():
    result = validate_belief(**SMALL, people=1, sessions=1, steps=8000, missed=0.1, mismatch=0.5)
    assert result.fit.details["held_out_trials"] == pytest.approx(0.15 * 7200, rel=0.03)
    assert result.scores["kernel_error"] < result.scores["kernel_error_near_world"]
    beliefs = result.fit.beliefs.filter(like="state_")
    assert beliefs.shape == (8000, 3)
    assert beliefs.sum(axis=1).to_numpy() == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("method", ["conditional", "em"])
def test_the_cap_is_not_called_convergence(method):
    cohort = simulate_belief(sessions=5)
    fit = fit_belief(cohort.log, task=cohort.task, method=method, max_iterations=3)
    assert fit.converged is False
    assert "cap of 3" in fit.stop_reason


@pytest.mark.parametrize("method", ["conditional", "em"])
@pytest.mark.parametrize("task", [random_task(3, 2), tiger_task()])
def test_a_scrap_of_a_log_gives_numbers_and_no_finding(method, task):
    log = BeliefLog.from_arrays([1, 1, MISSED, 1], [0, 0, MISSED, 0], [2, 1, 1], [0, 1, 2])
    fit = fit_belief(log, task=task, model="latent", method=method, per_person=True)
    for model in (fit.model, *fit.people.values()):
        assert model.kernel().sum(axis=-1) == pytest.approx(1)
    assert np.isfinite(fit.replay(log)[0]).all()
    assert not fit.information.parameters["identified"].any()


def test_relabelling_a_fit_changes_no_prediction():
    cohort, order = simulate_belief(**SMALL, sessions=1), np.array([2, 0, 1])
    fit = fit_belief(cohort.log, task=cohort.task, method="em", max_iterations=2)
    assert fit.relabel(order).probabilities(cohort.log) == pytest.approx(fit.probabilities(cohort.log))
    assert fit.relabel(order).beliefs["state_0"].to_numpy() == pytest.approx(fit.beliefs["state_2"], abs=1e-6)


def test_the_result_does_not_depend_on_the_number_of_threads(monkeypatch):
    cohort, fits = simulate_belief(**SMALL, sessions=50), []
    for threads in (1, 3):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
        fits.append(fit_belief(cohort.log, task=cohort.task, max_iterations=8))
    assert (fits[0].model.transition == fits[1].model.transition).all()


@pytest.mark.parametrize(
    ("actions", "observations", "message"),
    [
        ([0, 2], [0, 0], "Step 1 of session '0' of 'p0' has the action 2"),
        ([0, 0], [6, 0], "Step 0 of session '0' of 'p0' has the observation 6"),
        ([0, MISSED], [0, 0], "Step 1 .* only half"),
        ([0, 0], [0, MISSED], "no place for .* trials without feedback"),
        ([0, MISSED], [0, MISSED], "trials that were not missed"),
    ],
)
def test_a_log_that_does_not_suit_the_task_is_refused(actions, observations, message):
    with pytest.raises(ValueError, match=message):
        fit_belief(BeliefLog.from_arrays(actions, observations, [2], [0]), task=random_task())


def test_the_truth_is_scored_under_its_own_assumptions():
    cohort = simulate_belief(states=4, sessions=30, seed=1)
    right, wrong = (
        score_belief(cohort, fit_belief(cohort.log, task=task, method="em", max_iterations=5)).scores
        for task in (cohort.task, replace(cohort.task, rationality=1.5))
    )
    assert wrong["loss_true"] == right["loss_true"] == pytest.approx(0.327, abs=0.012)  # 4 standard errors
    assert wrong["excess_loss"] > 0


def test_a_belief_has_not_seen_its_own_choice():
    cohort = simulate_belief(**SMALL, sessions=1)
    fit = fit_belief(cohort.log, task=cohort.task, max_iterations=5)
    table, early = cohort.log.table.copy(), cohort.log.positions <= 50
    table.loc[table["step"] >= 50, "action"] = 1 - table["action"]
    changed = fit.infer(BeliefLog(table))
    pd.testing.assert_frame_equal(*(each[early].drop(columns="action") for each in (changed, fit.beliefs)))
    assert not np.allclose(changed["state_0"], fit.beliefs["state_0"])
