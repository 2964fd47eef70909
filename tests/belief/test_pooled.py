import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from revealed import BeliefLog, fit_belief, predict_belief, read_belief_log, simulate_belief, validate_belief
from revealed.irl.belief.choice_models import CHOICE_MODELS
from revealed.irl.belief.hierarchy import MEAN_SCALE, SPREAD_SCALE, Hierarchy, first_guess
from revealed.logs.events import MISSED

TASKS = ["reversal", "tiger"]


def problem(task, **options):
    cohort = simulate_belief(task=task, **{"people": 3, "sessions": 2, "steps": 60, "missed": 0.15} | options)
    return cohort, CHOICE_MODELS[task](cohort.log, cohort.task)


@pytest.mark.parametrize("task", TASKS)
def test_the_likelihood_restates_the_agent(task):
    cohort, model = problem(task)
    log, agent, rng = cohort.log, cohort.agent, np.random.default_rng(0)
    chances, beliefs = model.replay(cohort.parameters.to_numpy())
    assert beliefs == pytest.approx(cohort.beliefs)
    nothing = [cohort.task.actions, cohort.task.observations]
    seen = np.where(log.actions[:, None] == MISSED, nothing, np.c_[log.actions, log.observations])
    seen = np.where(log.positions[:, None] == 0, nothing, np.roll(seen, 1, axis=0)).reshape(6, 60, 2)
    agent.reset(cohort.task, log.session_person, rng)
    own = np.stack([agent.probabilities(seen[:, step]) for step in range(60)], axis=1)
    assert own.ravel() == pytest.approx((chances[:, 1] if task == "reversal" else chances).ravel())

    scores = rng.normal(model.centre, 1.5, (3, len(model.centre)))
    taken = model.replay(model.from_scores(scores))[0][np.arange(len(log)), log.actions]
    expected = np.log(np.where(log.actions == MISSED, 1, taken)).reshape(3, -1).sum(axis=1)
    assert model.log_likelihood(scores[None])[0][0] == pytest.approx(expected)


@pytest.mark.parametrize("task", TASKS)
def test_the_posteriors_gradient_equals_differences(task):
    cohort, model = problem(task, steps=700, sessions=3)
    hierarchy = Hierarchy.around(model, cohort.log, first_guess(model, cohort.log)[None])
    position = np.random.default_rng(0).normal(size=(1, 5, len(model.centre)))
    shifts = 1e-5 * np.eye(position.size).reshape(-1, *position.shape[1:])
    slopes = (hierarchy.evaluate(position + shifts)[0] - hierarchy.evaluate(position - shifts)[0]) / 2e-5
    assert hierarchy.evaluate(position)[1].ravel() == pytest.approx(slopes, rel=1e-3, abs=1e-3)


def test_the_sampler_agrees_with_importance_sampling_from_the_prior():
    cohort, model = problem("reversal", people=2, sessions=1, steps=20)
    rng, shape = np.random.default_rng(0), (200_000, 1, 5)
    mean, spread = rng.normal(model.centre, MEAN_SCALE, shape), rng.rayleigh(SPREAD_SCALE, shape)
    scores = mean + spread * rng.standard_normal((200_000, 2, 5))
    weights = softmax(model.log_likelihood(scores)[0].sum(axis=1))
    posterior = fit_belief(cohort.log, task="reversal").posterior
    for ours, draws in ((posterior.scores[..., 2:], scores[..., 2:]), (posterior.spread, spread[:, 0])):
        centre = np.tensordot(weights, draws, 1)
        deviation = np.sqrt(np.tensordot(weights, (draws - centre) ** 2, 1))
        assert (np.abs(ours.mean(axis=0) - centre) < 0.25 * deviation).all()
        assert ours.std(axis=0) == pytest.approx(deviation, rel=0.2)


@pytest.mark.parametrize("task", TASKS)
def test_a_cohort_is_recovered_with_honest_intervals(task):
    # A cohort's people share the error in its population, so coverage varies by about 0.06 between cohorts.
    results = [validate_belief(task=task, missed=0.03, seed=seed) for seed in range(2)]
    assert all(result.fit.converged for result in results)
    scores, fit = pd.DataFrame([result.scores for result in results]).mean(), results[0].fit
    assert 0.78 <= scores["coverage"] < 0.99
    assert scores.filter(regex="^loss").nsmallest(2).index.tolist() == ["loss_true", "loss"]
    assert scores["belief_error"] < scores["belief_error_prior"]
    assert fit.information.rank == len(fit.population)
    assert "rationality" in fit.information.confounded[["parameter", "other"]].to_numpy()


def test_random_choices_identify_no_belief():
    rng = np.random.default_rng(0)
    log = BeliefLog.from_arrays(*rng.integers(2, size=(2, 600)), [100] * 6, range(6))
    fit = fit_belief(log, task="reversal", max_iterations=250)
    assert fit.population.query("identified")["parameter"].tolist() == ["stickiness"]
    assert set(fit.parameters.query("identified")["parameter"]) == {"stickiness"}


def test_someone_who_missed_every_trial_is_not_a_finding_and_the_cap_is_not_convergence():
    table = simulate_belief(task="reversal", people=4).log.table.copy()
    table.loc[table["person"] == "p0", ["action", "observation"]] = MISSED
    fit = fit_belief(BeliefLog(table), task="reversal", max_iterations=8)
    assert not fit.parameters.query("person == 'p0'")["identified"].any()
    assert fit.parameters.notna().all(axis=None)
    assert fit.converged is False


def test_real_people_are_predicted_better_than_by_the_published_models(real_data):
    log = read_belief_log(real_data / "reversal" / "trials.csv.gz")
    early = log.table["step"] < 125
    late = log.select(~early)
    chances = (
        predict_belief(fit_belief(log.select(early), task="reversal"), late).table[["0", "1"]].to_numpy()
    )
    assert -np.log(chances[np.arange(len(late)), late.actions.clip(0)]).mean() < 0.36


@pytest.mark.parametrize("task", [*TASKS, "random"])
def test_predictions_continue_sessions_and_use_earlier_rows_only(task):
    cohort = simulate_belief(task=task, people=3, sessions=2, steps=30, missed=0.1)
    log, late = cohort.log, (cohort.log.positions >= 20) | (cohort.log.table["person"] == "p2").to_numpy()
    fit = fit_belief(log.select(~late), task=task if task in TASKS else cohort.task, max_iterations=8)
    test = log.select(late).to_frame()
    predicted = predict_belief(fit, test).table
    assert list(predicted["step"]) == list(test["step"])
    assert predicted.iloc[:, 3:].to_numpy() == pytest.approx(fit.probabilities(log)[late])
    with pytest.raises(ValueError, match="out of range"):
        fit.infer(BeliefLog.from_arrays([9], [0], [1], [0]))
    test.loc[test["step"] >= 25, ["action", "observation"]] = 0
    changed, early = predict_belief(fit, test).table, test["step"] <= 25
    pd.testing.assert_frame_equal(changed[early], predicted[early])
    assert not np.allclose(changed[~early].iloc[:, 3:], predicted[~early].iloc[:, 3:])
