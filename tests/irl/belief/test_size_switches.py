"""Where belief code changes method with size, one side gives what the other does."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from revealed import compare_behaviour, fit_belief, simulate_belief, tiger_task
from revealed.agents.belief import catalogue
from revealed.agents.belief.learner import Rules
from revealed.experiments.belief import behaviour, design
from revealed.irl.belief import fisher, likelihood, parametric, rivals
from revealed.irl.belief.likelihood import Likelihood
from tests.agents.belief.oracles import random_problem, trials_of

pytestmark = pytest.mark.usefixtures("rough_fits")

QUICK = {"task": "reversal", "rivals": "none", "brief": True, "max_iterations": 20}


@pytest.fixture(scope="module")
def fit():
    return fit_belief(simulate_belief(task="reversal", people=5, steps=80).log, **QUICK)


def test_a_long_logs_comparison_is_that_of_its_first_trials(fit, monkeypatch):
    expected = fit.rivals.compare(fit.log.select(fit.log.positions < 30))
    monkeypatch.setattr(rivals, "ENOUGH_TRIALS", 100)
    monkeypatch.setattr(rivals, "ENOUGH_EACH", 30)
    pd.testing.assert_frame_equal(fit.rivals.compare(fit.log).nats, expected.nats)


def test_a_long_logs_behaviour_is_that_of_its_first_trials(fit, monkeypatch):
    kept = (fit.log.positions < 30) & fit.log.table["person"].isin(fit.log.people[:3]).to_numpy()
    expected = compare_behaviour(replace(fit, origin=replace(fit.origin, log=fit.log.select(kept))))
    monkeypatch.setattr(behaviour, "_MOST_STEPS", 30)
    monkeypatch.setattr(behaviour, "_MOST_EVENTS", 90)
    pd.testing.assert_frame_equal(compare_behaviour(fit), expected)


def test_a_long_logs_models_are_recovered_as_those_of_its_first_people(fit, monkeypatch):
    learners = fit.rivals.learners | {"habit": catalogue.learner_model("habit", fit.rules)}
    fit = replace(fit, rivals=replace(fit.rivals, learners=learners))
    fit = replace(fit, held_out=fit.comparison)
    first = fit.log.select(fit.log.table["person"].isin(fit.log.people[:2]).to_numpy())
    expected = design.recover_models(replace(fit, origin=replace(fit.origin, log=first)))
    monkeypatch.setattr(design, "MOST_TRIALS", 160)
    pd.testing.assert_frame_equal(design.recover_models(fit), expected)


def test_beliefs_from_few_draws_are_those_from_many(fit, monkeypatch):
    many = fit.beliefs
    monkeypatch.setattr(parametric, "_REPLAYED_EVENTS", 0)
    gaps = fit.infer(fit.log)["belief"] - many["belief"]
    assert 0 < gaps.abs().mean() < 3 * many["belief_sd"].mean() / np.sqrt(20)


def test_information_in_batches_is_each_persons_own(fit):
    sequences, scores = fit.model.sequences(fit.log), np.median(fit.posterior.scores(20), axis=0)
    people = np.arange(300) % 5  # more than one batch of 20,000 trials
    found = fisher.position_information(fit.model, sequences.take(people), scores[people])
    assert found == pytest.approx(fisher.position_information(fit.model, sequences, scores)[people])


def test_a_log_in_pieces_has_the_counts_of_the_whole(monkeypatch):
    task, model, log = random_problem(0, 3, [30, 5, 12, 40, 1, 20])
    total, counts = Likelihood(task, model).expect(trials_of(log, task))
    monkeypatch.setattr(likelihood, "_PIECE", 10)
    pieces = []
    monkeypatch.setattr(
        likelihood, "in_threads", lambda work, items: map(work, pieces.extend(items) or items)
    )
    found = Likelihood(task, model).expect(trials_of(log, task))
    assert len(pieces) > 2
    assert (found[0], found[1].moves) == (pytest.approx(total), pytest.approx(counts.moves))


def test_information_from_blocks_of_trials_is_that_from_single_ones(monkeypatch):
    cohort = simulate_belief(states=2, observations=2, rows="dense", people=1, sessions=40, steps=150)
    problem = cohort.task, cohort.models[0], trials_of(cohort.log, cohort.task)
    single = fisher.fisher_matrix(*problem)
    monkeypatch.setattr(fisher, "_BLOCKS", 1_500)
    # A sum of 1,500 squares with a kurtosis of up to 6 has a relative error of 0.06.
    assert np.diag(fisher.fisher_matrix(*problem)) == pytest.approx(np.diag(single), rel=0.25)


def test_planning_at_points_gives_the_values_of_the_grid(monkeypatch):
    task = replace(tiger_task(), believed={"reward": [["listening", -100, 10], ["listening", 10, -100]]})
    found = []
    for divisions in (catalogue.DIVISIONS, {}):
        monkeypatch.setattr(catalogue, "DIVISIONS", divisions)
        learner = catalogue.learner_model("bayes", Rules.of_task(task)).learner
        learner.parameter_values = np.array([-2.0])
        learner.prepare()
        learner.start()
        learner.update(0, 1, 0)
        found.append((type(learner), learner.value - learner.value[0]))
    assert found[0][0] is not found[1][0]
    assert found[0][1] == pytest.approx(found[1][1], abs=0.5)  # of values that span 100
