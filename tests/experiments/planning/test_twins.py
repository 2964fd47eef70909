"""New people from a planning fit, in sessions like its log's."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import revealed
from tests.agents.planning.oracles import log_of, random_task
from tests.envs.planning.test_moves import ROADS
from tests.envs.planning.test_time import LATE, LIVES, SCHOOL, panel

TASK = random_task(4, states=8)


def test_a_pooled_twin_is_like_the_people_and_is_recovered(tmp_path):
    cohort = revealed.simulate_planning(task=TASK, people=40, sessions=15, steps=30, discount=0.7, spread=0.6)
    fit = revealed.fit_planning(cohort.log, TASK, discount=0.7, intents=1, brief=True)
    assert fit.posterior.draws.vector.shape[1] <= 16
    fit.save(tmp_path)
    twin = revealed.load_fit(tmp_path).simulate(300, seed=1)
    assert twin.log.table.equals(fit.simulate(300, seed=1).log.table)
    assert (len(twin.log.people), len(twin.log.lengths)) == (300, 4_500)
    # Four standard errors of forty people's mean and spread.
    np.testing.assert_allclose(twin.rewards.mean(), cohort.rewards.mean(), atol=4 * 0.6 / np.sqrt(40))
    np.testing.assert_allclose(twin.rewards.std(), cohort.rewards.std(), atol=4 * 0.6 / np.sqrt(80))
    scores = fit.recover().scores
    assert scores["rmse"] < 0.6
    assert scores["coverage"] > 0.9 - 4 * np.sqrt(0.09 / 40)


@pytest.mark.parametrize("kind", ["cut", "late", "goals"])
def test_a_twin_makes_the_visits_that_are_forecast(kind):
    if kind == "cut":
        table = revealed.simulate_planning(task=TASK, people=30, sessions=2, steps=12).log.to_frame()
        log = table[table["step"] <= table["person"].cat.codes % 6]
        fit = revealed.fit_planning(log, TASK, shared=True, discount=0.8)
    elif kind == "late":
        log = panel(LIVES | LATE | {"f": "101 201"}, 2011)
        fit = revealed.fit_planning(log, SCHOOL, shared=True, discount=0.95, horizon=4)
    else:
        log = log_of("1 2 4", "1 2 3 4", "1 3 4", "1 2 3", "1 3", goal=["4"] * 10 + ["3"] * 5)
        fit = revealed.fit_planning(log, ROADS, shared=True, discount=1)
    twin = fit.simulate(3_000)
    sessions = np.arange(len(twin.log.lengths)).repeat(twin.log.lengths)
    each = pd.crosstab(sessions, twin.log.table["state"].astype(str).to_numpy())
    expected = revealed.what_if_planning(fit, fit.task).visits.set_index("state")["before"]
    assert ((each.mean() - expected[each.columns]).abs() <= 4.5 * each.sem() + 1e-9).all()
    again = fit.refit(twin.log)
    errors = (again.terms["coefficient"] - fit.terms["coefficient"]) / again.terms["standard_error"]
    assert errors.abs().max() < 4.5
    true = revealed.score_planning(twin, replace(again, estimate=fit.estimate)).scores
    assert [true["transfer"], true["rmse"]] == pytest.approx([0, 0], abs=1e-6)
