"""The shared fit reaches the maximum, says what the log leaves open, and is the same at every size."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import xlogy

import revealed
from revealed.agents.planning.decisions import observe
from revealed.agents.planning.planner import Planner
from revealed.irl.planning import fitting, likelihood, pooled, scoring
from revealed.report.planning.fit import fit_report
from tests.agents.planning.oracles import log_of, moves_of, random_task

CLIFF = {
    "task": "CliffWalking-v1",
    "reward": {"pays -100": -100, "pays -1": -3},
    "discount": 0.95,
    "steps": 40,
}


@pytest.fixture(scope="module")
def shop():
    """Pages with a type and a price."""
    moves = revealed.site_task(12).to_frame()
    moves["price"] = np.random.default_rng(0).uniform(0, 2.5, len(moves)) * moves["next"].notna()
    reward = dict.fromkeys(moves["type"].dropna(), -0.5) | {"checkout": 3, "price": -0.6}
    return moves, revealed.simulate_planning(task=moves, reward=reward, people=30, steps=25).log


def height(log, task, coefficients, discount):
    """From the public solver's policy."""
    policy = revealed.solve_mdp(
        task, dict(zip(task.terms, coefficients, strict=True)), discount=discount
    ).policy
    rows = log.to_frame().dropna(subset="action").astype({"state": str, "action": str})
    keys = ["step"] * bool(task.horizon) + ["state", "action"]
    return np.log(policy.loc[pd.MultiIndex.from_frame(rows[keys])]).sum()


def each_state_s_own(task):
    moves = task.to_frame()
    return moves.filter(["state", "action", "next", "probability"]).assign(node=moves["next"])


def as_a_large_task(monkeypatch):
    monkeypatch.setattr(likelihood, "QUICK_WORK", 0)


@pytest.mark.parametrize("large", [False, True])
def test_branches_that_nobody_entered_cost_no_likelihood(large, monkeypatch):
    """With a reward for each node of a tree, any shares of the moves can be matched, at any discount."""
    if large:
        as_a_large_task(monkeypatch)
    links = [(node, 2 * node + side) for node in range(15) for side in (1, 2)]
    rows = [(f"n{a}", f"n{b}", f"n{b}") for a, b in [*links, *((b, a) for a, b in links), (0, 0)]]
    moves = moves_of(*rows, columns=("state", "next", "node"))
    log = log_of(*["n0 n0 n1 n3"] * 3, *["n0 n1 n0 n1 n3"] * 2)
    fit = revealed.fit_planning(log, moves, shared=True)
    counts = [np.array([3, 7, 0]), np.array([2, 5, 0])]
    saturated = sum(xlogy(each, each / each.sum()).sum() for each in counts)
    assert fit.converged
    assert list(fit.profile.values()) == pytest.approx([saturated] * len(fit.profile), abs=0.01)
    for discount, column in fit.terms_by_discount.groupby("discount"):
        plan = revealed.solve_mdp(moves, dict(column[["term", "coefficient"]].to_numpy()), discount=discount)
        assert plan.policy["n0"][["n0", "n1", "n2"]].tolist() == pytest.approx([0.3, 0.7, 0], abs=1e-4)
        assert plan.policy["n1"][["n0", "n3", "n4"]].tolist() == pytest.approx([2 / 7, 5 / 7, 0], abs=1e-4)
    assert fit.identification.held == ["n0"]
    assert "n30" in fit.identification.unidentified


def test_the_maze_reaches_its_maximum_at_every_discount(real_data):
    fit = revealed.fit_planning(real_data / "maze/train.csv.gz", real_data / "maze/moves.csv.gz", shared=True)
    heights = [*fit.profile.values(), *(each.log_likelihood for each in fit.alternatives)]
    assert heights == pytest.approx([-4098.4] * len(heights), abs=0.01)
    assert fit.converged


@pytest.mark.parametrize(
    "world",
    [
        {"task": "FrozenLake8x8-v1", "reward": {"pays 1": 100}, "discount": 0.99},
        {"task": each_state_s_own(revealed.grid_task(6, slip=0)), "discount": 0.99},
        {"task": each_state_s_own(revealed.grid_task(5, slip=0.2)), "discount": 0.9},
        {"task": each_state_s_own(revealed.grid_task(3, blocks=2, slip=0.1)), "discount": 0.9, "horizon": 8},
    ],
    ids=["lake", "grid", "slips", "horizon"],
)
def test_the_fit_is_never_below_the_truth(world):
    for seed in range(2):
        cohort = revealed.simulate_planning(**world, people=1, sessions=60, steps=30, spread=0, seed=seed)
        truth = height(cohort.log, cohort.task, cohort.people.coefficients[0], world["discount"])
        for discount in (world["discount"], None):
            fit = revealed.fit_planning(cohort.log, cohort.task, shared=True, discount=discount)
            reached = height(cohort.log, cohort.task, fit.estimate.coefficients, fit.estimate.discount)
            assert truth - 0.01 < reached == pytest.approx(fit.log_likelihood, abs=1e-3)


def test_a_search_that_is_cut_short_is_not_called_converged(shop, monkeypatch):
    monkeypatch.setattr(scoring, "_MOST_STEPS", 1)
    assert not any(
        revealed.fit_planning(shop[1], shop[0], shared=True, discount=d).converged for d in (0.8, None)
    )


@pytest.mark.parametrize(
    "rows",
    [
        [("x", "home", "home", 999_999), ("x", None, None, 0)],
        [("home", "x", "home", 999_999), ("x", None, None, 0)],
        [("home", "x", "home", 500), ("x", "y", "home", 1e6), ("y", "home", "home", 1e6)],
    ],
    ids=["unreachable", "never taken", "remote"],
)
def test_a_far_price_leaves_the_shared_fit_alone(shop, rows):
    moves, log = shop
    far = pd.concat([moves, moves_of(*rows, columns=moves.columns)])
    ours, theirs = (revealed.fit_planning(log, each, shared=True) for each in (moves, far))
    assert theirs.converged
    pd.testing.assert_frame_equal(ours.terms, theirs.terms, atol=1e-3)


def test_a_far_price_leaves_priors_and_networks_alone(shop, briefly, noisy, tmp_path):
    moves, log = shop
    far = pd.concat([moves, moves_of(("x", "home", "home", 500), columns=moves.columns)])
    ours, theirs = (revealed.fit_planning(log, each, discount=0.8, intents=1) for each in (moves, far))
    theirs.save(tmp_path)
    for other in (theirs, revealed.load_fit(tmp_path)):
        priors = [
            [(p.typical, p.width, p.spread) for p in fit.posterior.model.parameters] for fit in (ours, other)
        ]
        np.testing.assert_allclose(*priors, atol=1e-5)
    ours, theirs = (revealed.fit_planning(log, each, method="neural", discount=0.8) for each in (moves, far))
    np.testing.assert_allclose(ours.terms["coefficient"], theirs.terms["coefficient"], atol=0.05)


@pytest.mark.parametrize(("options", "lapse"), [({"shared": True}, 0), ({}, 0), ({}, 0.05)])
def test_a_cliff_has_no_lower_limit(options, lapse, briefly, noisy):
    """Nobody falls but by a lapse, so -100 and -10 fit alike."""
    cohort = revealed.simulate_planning(**CLIFF, people=12, sessions=6, spread=0.1, lapse=lapse)
    fit = revealed.fit_planning(cohort.log, cohort.task, discount=0.95, intents=1, **options)
    assert fit.identification.unbounded == ["pays -100"]
    assert np.isinf(fit.terms["standard_error"]).tolist() == [True, False]
    assert "avoid 'pays -1" in fit_report(fit, None, None).finding
    if options:
        visits = revealed.what_if_planning(fit, cohort.task).length
        assert visits["upper"] - visits["lower"] < 0.3 * visits["after"]  # no draw likes the cliff
    else:
        cliff = fit.rewards[fit.rewards["term"] == "pays -100"]
        assert (cliff["lower"] == -np.inf).all()
        assert np.isfinite(cliff["upper"]).all()


@pytest.mark.parametrize("limit", ["MAX_POOLING_COST", "MAX_POOLED_TERMS"])
def test_a_shared_reward_gives_nobody_an_interval(shop, limit, monkeypatch):
    moves, log = shop
    monkeypatch.setattr(pooled, limit, 0)
    fit, asked = (
        revealed.fit_planning(log, moves, discount=0.8, shared=each, intents=1) for each in (False, True)
    )
    pd.testing.assert_frame_equal(fit.terms, asked.terms)
    assert fit.rewards[["lower", "upper"]].isna().all(axis=None)
    alone = revealed.fit_planning(log.to_frame().query("person == 'p00'"), moves, discount=0.8, shared=True)
    assert alone.rewards["lower"].notna().any()


@pytest.mark.parametrize("discount", [0.8, None])
def test_a_large_task_s_shortcuts_give_the_same_fit(discount, monkeypatch):
    cohort = revealed.simulate_planning(
        task=random_task(4, states=12, terms=9), people=25, spread=0, steps=30
    )
    small = revealed.fit_planning(cohort.log, cohort.task, shared=True, discount=discount)
    as_a_large_task(monkeypatch)
    monkeypatch.setattr("revealed.agents.planning.planner._MOST_VALUES_KEPT", 0)
    monkeypatch.setattr(likelihood, "_ROWS_AT_ONCE", 5)
    monkeypatch.setattr(scoring, "_SMALL_WORK", 0)
    large = revealed.fit_planning(cohort.log, cohort.task, shared=True, discount=discount)
    assert large.discount == pytest.approx(small.discount, abs=2e-3)
    errors = small.terms["standard_error"]
    assert ((large.terms["coefficient"] - small.terms["coefficient"]).abs() < 0.03 * errors).all()
    np.testing.assert_allclose(large.terms["standard_error"], errors, rtol=0.03)


@pytest.mark.parametrize("terms", [7, 15, 16, 33])
@pytest.mark.parametrize("cost", [0, np.inf])
def test_derivatives_are_right_across_blocks_of_terms_and_rows(terms, cost, monkeypatch):
    monkeypatch.setattr("revealed.agents.planning.linear.ITERATIVE_COST", cost)
    task = random_task(0, states=70, terms=terms, ending=False)
    planner, point = Planner(task), np.append(np.full(terms, 0.1), 0.7)
    log = revealed.simulate_planning(task=task, reward={}, people=5, spread=0, steps=30).log
    whole = likelihood.SharedLikelihood(planner, observe(log, planner))
    found = whole.expand(point[:-1], point[-1])
    rises = [
        whole.log_likelihood((point + step)[:-1], (point + step)[-1])
        - whole.log_likelihood((point - step)[:-1], (point - step)[-1])
        for step in 1e-4 * np.eye(terms + 1)
    ]
    np.testing.assert_allclose(found.gradient, np.array(rises) / 2e-4, atol=0.01)
    assert found.log_likelihood == pytest.approx(height(log, task, point[:-1], point[-1]))


def test_too_many_derivatives_are_refused(shop, monkeypatch):
    monkeypatch.setattr(likelihood, "MAX_DERIVATIVES", 100)
    with pytest.raises(ValueError, match="too many for a task and log of this size"):
        revealed.fit_planning(shop[1], shop[0])


def test_a_network_with_many_kinds_of_move_claims_no_discount(monkeypatch):
    from revealed.irl.planning import neural

    monkeypatch.setattr(neural, "fit_neural", lambda _, linear, *__: replace(linear))
    cohort = revealed.simulate_planning(people=60, spread=0)
    few = revealed.fit_planning(cohort.log, cohort.task, method="neural")
    monkeypatch.setattr(fitting, "_MOST_KINDS", 0)
    many = revealed.fit_planning(cohort.log, cohort.task, method="neural")
    assert many.discount is None
    assert many.identification.discount_range[0] < few.discount < many.identification.discount_range[1]


def test_a_few_people_s_errors_are_clustered_by_session(shop):
    moves, log = shop[0], shop[1].to_frame()
    sessions = log["person"].astype(str) + " " + log["session"].astype(str)
    one, many = (
        revealed.fit_planning(log.assign(person=person, session=sessions), moves, shared=True, discount=0.8)
        for person in ("all", sessions)
    )
    pd.testing.assert_frame_equal(one.terms, many.terms)
