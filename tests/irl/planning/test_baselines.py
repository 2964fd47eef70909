"""The baselines are told all that a planner is told."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import revealed
from revealed.agents.planning.decisions import observe
from revealed.agents.planning.planner import Planner
from revealed.irl.planning.baselines import CLONING, SHARES, UNIFORM, ChoiceCounts
from tests.agents.planning.oracles import log_of, moves_of

FORK = revealed.read_moves(
    moves_of(("a", "l", 1), ("a", "r", 1), ("l", "x", 1), ("l", "y", 5), ("r", "x", 5), ("r", "y", 1))
)


def trips(*counted):
    sessions = [trip for trip, count in counted for _ in range(count)]
    return log_of(*sessions, goal=[trip[-1] for trip in sessions for _ in trip.split()])


def first_chances(train, test, task=FORK):
    planner = Planner(task)
    chances = ChoiceCounts.of(planner, observe(train, planner)).chances(planner, observe(test, planner))
    return {name: each[0] for name, each in chances.items()}


def test_the_goal_is_used_where_it_steers_people():
    log = trips(("a l x", 90), ("a r x", 10), ("a r y", 90), ("a l y", 10))
    chances = first_chances(log, trips(("a l x", 1)))
    assert chances == pytest.approx({CLONING: 0.9, SHARES: 0.9, UNIFORM: 0.5}, abs=0.02)


def test_counts_are_pooled_where_the_goal_tells_nothing():
    log = trips(("a l x", 16), ("a r x", 4), ("a l y", 14), ("a r y", 6))
    assert first_chances(log, trips(("a l x", 1)))[CLONING] == pytest.approx(30.5 / 41, abs=1e-3)


def test_a_goal_that_nobody_had_backs_off_to_everybody_s_counts():
    log = trips(("a l x", 30), ("a r y", 10))
    task = revealed.read_moves(pd.concat([FORK.to_frame(), moves_of(("l", "z", 1), ("r", "z", 1))]))
    assert first_chances(log, trips(("a l z", 1)), task)[CLONING] == pytest.approx(30.5 / 41)


def test_under_a_horizon_cloning_comes_near_the_true_policy_at_each_step():
    moves = moves_of(("a", "a", 0), ("a", "b", -3), ("b", "b", 1.5), ("b", "a", 0))
    cohort = revealed.simulate_planning(
        task=moves, horizon=6, reward={"cost": 1}, discount=1, spread=0, people=20, sessions=200
    )
    planner = Planner(cohort.task)
    decisions, truth = observe(cohort.log, planner), cohort.people.policies(planner)(0, -1)
    counts = ChoiceCounts.of(planner, decisions)
    cloned = counts.policies(CLONING, planner)(0, -1)
    assert np.ptp(truth[:, 0]) > 0.7
    visits = pd.crosstab(decisions.step, decisions.state).to_numpy()[:, cohort.task.choice_state]
    assert (np.abs(cloned - truth) * np.sqrt(visits) < 4 * 0.5).all()
    assert (counts.likeliest(planner)(0, -1)[[0, -1], :2] == [[0, 1], [1, 0]]).all()


def test_policies_carry_over_to_other_moves():
    planner = Planner(FORK)
    counts = ChoiceCounts.of(planner, observe(trips(("a l x", 30), ("a r y", 10)), planner))
    rows = pd.concat([moves_of(("a", "b", 1), ("b", "x", 1), ("a", "pit", 1)), FORK.to_frame()])
    changed = revealed.read_moves(rows, like=FORK)
    for name in (CLONING, SHARES):
        policy = pd.Series(counts.policies(name, Planner(changed))(0, changed.state_named("x"))[0])
        from_a = policy[changed.choice_state == changed.state_named("a")]
        from_a.index = changed.states[changed.move_next[from_a.index]]
        assert (from_a.sum(), from_a.idxmax(), from_a["pit"]) == (pytest.approx(1), "l", 0)


def test_saved_fits_score_as_before_with_contexts_and_without(tmp_path):
    log = trips(("a l x", 18), ("a r x", 2), ("a r y", 18), ("a l y", 2))
    fit = revealed.fit_planning(log, FORK, shared=True, discount=1)
    log = log.to_frame().assign(session="later")
    losses = []
    plain = replace(fit)
    vars(plain)["baselines"] = ChoiceCounts(fit.task, fit.baselines.choices)
    for same in (fit, plain):
        same.save(tmp_path)
        losses.append(revealed.predict_planning(revealed.load_fit(tmp_path), log).losses)
        pd.testing.assert_series_equal(losses[-1], revealed.predict_planning(same, log).losses)
    assert losses[1][CLONING] == pytest.approx(np.log(2) / 2)
    assert losses[0][CLONING] == pytest.approx(losses[0]["shared"], abs=0.01)
