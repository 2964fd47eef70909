"""Other ways of planning: the built-in limited depth, and a user's own model."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import revealed
from revealed import Parameter
from revealed.agents.planning import hierarchical
from revealed.agents.planning.hierarchical import PooledPlanners
from revealed.agents.planning.model import SOFT_OPTIMAL, LimitedDepth
from revealed.agents.planning.planner import Planner
from tests.agents.planning.oracles import moves_of, random_task

HERE = __name__
TASK = random_task(4, states=8)
WORLD = {"task": TASK, "steps": 40, "discount": 0.9, "reward": {"t0": 2, "t1": -1.5, "t2": 1}}


class Backups(revealed.PlanningModel):
    def __init__(self, count):
        self.count = count

    def action_values(self, reward, discount, backup):
        q = reward
        for _ in range(self.count):
            q = reward + discount * backup(q)
        return q


class PresentBiased(revealed.PlanningModel):
    parameters = (Parameter("patience", 0.5, 0, 1, spread=1.0),)

    def action_values(self, reward, discount, backup, patience):
        return reward + patience * discount * backup(reward + discount * backup(reward))


@pytest.mark.parametrize("world", [{}, {"horizon": 2}, {"horizon": 5}, {"goal": "s3"}])
@pytest.mark.parametrize(("compiled", "backups"), [(LimitedDepth(3), 2), (SOFT_OPTIMAL, 60)])
def test_the_compiled_likelihood_is_that_of_repeated_backups(compiled, backups, world, monkeypatch):
    monkeypatch.setattr(hierarchical, "_CELLS_AT_ONCE", 1_000)
    cohort = revealed.simulate_planning(**WORLD, **world, people=5, sessions=4)
    fast, plain = (
        PooledPlanners(Planner(cohort.task), dict.fromkeys(TASK.terms, 0.0), 0.5, 0.8, model=model)
        for model in (compiled, Backups(backups))
    )
    sequences, point = fast.sequences(cohort.log), np.random.default_rng(0).normal(size=(1, 5, 6))
    np.testing.assert_allclose(*(each.probabilities(sequences, point) for each in (fast, plain)), atol=1e-3)
    steps = 1e-5 * np.eye(6)[:, None]
    heights, none = plain.likelihood(sequences)(np.concatenate([point, point + steps, point - steps]))
    height, gradient = fast.likelihood(sequences)(point)
    assert none is None
    np.testing.assert_allclose(height[0], heights[0], atol=2e-3)
    np.testing.assert_allclose(gradient[0].T, (heights[1:7] - heights[7:]) / 2e-5, atol=0.01, rtol=1e-3)


def test_limited_depth_planners_are_recovered():
    cohort = revealed.simulate_planning(pages=24, agent="limited-depth", people=40, sessions=100, steps=25)
    fit = revealed.fit_planning(cohort.log, cohort.task, model="limited-depth", intents=1, brief=True)
    scores = revealed.score_planning(cohort, fit).scores
    assert scores["rmse"] < scores["rmse_short_sighted"] / 2
    assert scores["coverage"] > 0.9 - 4 * np.sqrt(0.09 / 40)
    assert scores["transfer"] < scores["transfer_unchanged"] / 4
    lower, upper = fit.identification.discount_range
    assert abs(fit.discount - 0.8) < 1.25 * (upper - lower)  # four standard errors


@pytest.mark.parametrize("truth", ["limited-depth", "soft-optimal"])
def test_held_out_choices_show_how_far_people_look(truth):
    """Only somebody who looks three moves ahead sees that the dull way pays."""
    rows = [("a", "a", 1), ("a", "b", 0), ("b", "a", 1), ("b", "c", 0), ("c", "a", 6), ("c", "c", 0)]
    moves = moves_of(*rows, columns=("state", "next", "pay"))
    cohort = revealed.simulate_planning(
        task=moves, reward={"pay": 1}, agent=truth, discount=0.95, spread=0.1, people=12, steps=30
    )
    fit = revealed.fit_planning(
        cohort.log, moves, model="limited-depth", discount=0.95, intents=1, brief=True
    )
    assert fit.comparison.beats(truth, *{"limited-depth", "soft-optimal"} - {truth})


def test_a_model_s_own_parameters_are_recovered_and_saved(tmp_path):
    found = revealed.validate_planning(
        **WORLD,
        agent=PresentBiased,
        model=PresentBiased,
        people=24,
        sessions=100,
        fit_discount=0.9,
        intents=1,
        brief=True,
    )
    patience, fit = found.by_parameter.loc["patience"], found.fit
    assert patience["error"] < 0.7 * patience["error_prior"]
    assert patience["coverage"] > 0.9 - 4 * np.sqrt(0.09 / 24)
    assert fit.population["parameter"].tolist() == ["rationality", "lapse", "patience"]
    assert list(fit.simulate(3).traits) == ["patience", "discount", "lapse"]
    fit.save(tmp_path)
    with pytest.raises(ValueError, match="your own model, presentbiased"):
        revealed.load_fit(tmp_path)
    test = revealed.simulate_planning(**WORLD, people=2, sessions=2).log
    loaded = revealed.load_fit(tmp_path, model=f"{HERE}:PresentBiased")
    pd.testing.assert_frame_equal(loaded.predict(test).table, fit.predict(test).table)


def test_the_default_model_takes_rivals(cli):
    cli("simulate", "planning", "--pages", 12, "--people", 4, "--out", "sim")
    given = ("fit", "planning", "sim/events.csv", "--task", "sim/moves.csv", "--discount", 0.8, "--shared")
    result = cli(*given, "--rivals", "all", "--depth", 3, "--out", "fit")
    assert result.code == 0, result.err
    held_out = json.loads(Path("fit/summary.json").read_text())["held_out"]
    assert [row["model"] for row in held_out][:3] == ["shared", "limited-depth", "planner"]


class Clash(PresentBiased):
    parameters = (Parameter("lapse", 0.5, 0, 1),)


class Scalar(revealed.PlanningModel):
    def action_values(self, reward, discount, backup):
        return 0.0


class Undefined(revealed.PlanningModel):
    def action_values(self, reward, discount, backup):
        return reward * np.nan


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "limited-depth", "shared": True}, "only the default method"),
        ({"model": "deep"}, "model must be one of soft-optimal, limited-depth"),
        ({"rivals": "deep"}, "model must be one of"),
        ({"depth": 3}, "depth is a setting of"),
        ({"model": revealed.Model}, "does not plan"),
        ({"model": revealed.PlanningModel}, "needs the method action_values"),
        ({"model": Clash}, "'lapse', a name that is taken"),
        ({"model": Scalar}, "with the shape of reward"),
        ({"model": Undefined}, "not finite"),
    ],
)
def test_unusable_models_are_refused(options, message):
    log = revealed.simulate_planning(**WORLD, people=2).log
    with pytest.raises(ValueError, match=message):
        revealed.fit_planning(log, TASK, discount=0.9, intents=1, **options)
