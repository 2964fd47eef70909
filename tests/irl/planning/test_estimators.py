"""The estimators: published estimates, recovery, coverage, and what a log cannot tell."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

import revealed
from revealed.agents.planning.planner import Planner
from revealed.experiments.planning import metrics
from tests.agents.planning.oracles import log_of, moves_of, random_task
from tests.irl.planning.buses import rust_s_estimator


def coefficients(fit):
    return fit.terms.set_index("term")["coefficient"]


@pytest.fixture(scope="module")
def alike():
    return revealed.simulate_planning(spread=0, seed=1)


def test_the_buses_give_rust_s_estimates(real_data):
    files = (real_data / "buses/months.csv.gz", real_data / "buses/moves.csv.gz")
    fit = revealed.fit_planning(*files, shared=True, discount=0.9999)
    months = pd.read_csv(files[0])
    estimates, errors = rust_s_estimator(months, jointly=True)
    assert (estimates.round(4).tolist(), errors.round(3).tolist()) == ([-2.2930, -10.0750], [0.639, 1.582])
    np.testing.assert_allclose(fit.terms.iloc[:, 1:].T, rust_s_estimator(months, jointly=False), atol=1e-6)
    assert fit.log_likelihood == pytest.approx(-163.584, abs=5e-4)
    myopic = revealed.fit_planning(*files, shared=True, discount=0)
    np.testing.assert_allclose(myopic.terms["coefficient"], [-71.5133, -7.6358], atol=1e-4)
    assert revealed.fit_planning(*files, shared=True).identification.discount_range == (0, 0.9999)


def test_the_routes_give_the_published_estimates(real_data):
    fit = revealed.fit_planning(
        real_data / "routes/trips.csv.gz", real_data / "routes/moves.csv.gz", discount=1
    )
    np.testing.assert_allclose(fit.terms["coefficient"], [-2.494, -0.933, -0.411, -4.459], atol=5e-4)
    assert fit.log_likelihood == pytest.approx(-6302.93, abs=5e-3)
    assert "too large" in fit.notes[0]


def test_one_choice_has_the_closed_form():
    moves = moves_of(("a", "b", 1), ("a", "c", 0))
    fit = revealed.fit_planning(log_of(*["a b"] * 6, *["a c"] * 2), moves, shared=True, discount=1)
    assert fit.terms.iloc[0, 1:].tolist() == pytest.approx([logit(0.75), (8 * 0.75 * 0.25) ** -0.5])


@pytest.mark.parametrize(
    "world",
    [
        {"task": random_task(4, states=12), "discount": 0.7},
        {"task": random_task(5, states=12, ending=False), "horizon": 6, "discount": 1},
        {
            "task": revealed.grid_task(5, blocks=2, slip=0.1),
            "goal": "r4c4",
            "discount": 0.9,
            "reward": "block-1=-2",
        },
    ],
    ids=["discounted", "horizon", "goal"],
)
def test_shared_intervals_hold_the_truth(world):
    errors = []
    for seed in range(40):
        cohort = revealed.simulate_planning(**world, people=1, sessions=150, steps=30, spread=0, seed=seed)
        fit = revealed.fit_planning(cohort.log, cohort.task, discount=world["discount"], shared=seed > 0)
        assert fit.converged
        errors.append(
            (fit.terms["coefficient"] - cohort.people.coefficients[0]) / fit.terms["standard_error"]
        )
    # Forty independent fits: four standard errors of a root mean square.
    assert np.sqrt(np.mean(np.square(errors))) == pytest.approx(1, abs=4 / np.sqrt(80))


def test_errors_allow_for_people_who_differ():
    """Each person always makes the same choice, so ten times the sessions tell no more."""
    log = log_of(*["a b"] * 200, *["a c"] * 200).to_frame()
    number = log["person"].astype(str).str[1:].astype(int)
    log = log.assign(person=(number // 10).astype(str), session=(number % 10).astype(str))
    fit = revealed.fit_planning(log, moves_of(("a", "b", 1), ("a", "c", 0)), shared=True, discount=1)
    assert fit.terms["standard_error"][0] == pytest.approx((39 * 0.25) ** -0.5)


def test_means_are_not_taken_for_ends():
    reward = dict.fromkeys(revealed.site_task().terms, -1.0) | {"checkout": 6.0}
    cohort = revealed.simulate_planning(reward=reward, spread=0, people=60)
    fit = revealed.fit_planning(cohort.log, cohort.task, shared=True)
    assert coefficients(fit).idxmax() == "checkout"
    assert abs(fit.discount - 0.8) < 4 * fit.estimate.discount_error
    moves = cohort.task.to_frame()
    cut = moves[moves["next"] != "checkout"]
    truth = revealed.score_planning(cohort, fit, what_if=cut).visits["truth"]
    forecast = revealed.what_if_planning(fit, cut, steps=cohort.steps).visits.set_index("state")
    assert forecast.loc["checkout", "after"] == 0
    before, after, lower, upper = forecast.loc["cart"]
    assert abs(after - truth["cart"]) < upper - lower  # about 3.3 standard errors
    assert after / forecast["after"].sum() < 0.5 * before / forecast["before"].sum()


def test_a_free_reward_for_each_page_leaves_the_discount_open(alike):
    moves, changed = (each.to_frame() for each in (alike.task, revealed.redesign(alike.task)))
    fit = revealed.fit_planning(alike.log, moves.assign(type=moves["next"]), shared=True)
    assert fit.discount is None
    assert fit.identification.discount_range[0] == 0
    assert np.ptp([each.log_likelihood for each in fit.alternatives]) < 1e-3
    terms = fit.terms.set_index("term").dropna()
    across = fit.terms_by_discount.pivot(index="term", columns="discount", values="coefficient").loc[
        terms.index
    ]
    assert len(terms) > 30
    assert (
        across.sub(terms["coefficient"], axis=0).abs().max(axis=1) <= 1.645 * terms["standard_error"]
    ).all()
    answer = revealed.what_if_planning(fit, changed.assign(type=changed["next"]))
    each, visits = answer.by_discount.groupby("state")["after"], answer.visits.set_index("state")
    assert (visits["lower"] <= each.min()[visits.index]).all()
    assert (visits["upper"] >= each.max()[visits.index]).all()


def test_terms_that_the_log_cannot_tell_are_named(alike):
    moves = alike.task.to_frame()
    island = moves_of(("island", "home", "home", 1.0), ("island", None, None, 0.0), columns=[*moves, "ferry"])
    moves = pd.concat([moves.assign(ferry=0.0), island]).assign(
        paying=lambda table: 2.0 * (table["type"] == "checkout")
    )
    fit = revealed.fit_planning(alike.log, moves, shared=True, discount=0.8)
    assert (fit.identification.silent, fit.identification.confounded) == (["ferry"], [["checkout", "paying"]])
    assert set(fit.terms["term"][fit.terms["standard_error"].isna()]) == {"ferry", "checkout", "paying"}
    assert revealed.what_if_planning(fit, moves.iloc[1:]).undetermined == []
    moves.iloc[0, moves.columns.get_loc("ferry")] = 1
    answer = revealed.what_if_planning(fit, moves)
    assert answer.undetermined == ["ferry"]
    assert answer.visits["lower"].isna().all()


@pytest.mark.parametrize("discount", [0.99, 0.9999])
def test_leaving_is_seen_however_far_people_look(alike, discount):
    """Under most rewards such people would never leave, which must not hide that these did."""
    fit = revealed.fit_planning(alike.log, alike.task, shared=True, discount=discount)
    assert fit.converged
    assert fit.identification.held == fit.identification.unbounded == []
    length = revealed.what_if_planning(fit, alike.task).length["before"]
    assert length == pytest.approx(alike.log.lengths.mean(), rel=0.1)


def test_with_no_way_to_leave_rewards_are_relative(alike):
    moves = alike.task.to_frame()
    moves = moves[moves["next"].notna() & (moves["next"] != "checkout")]
    cohort = revealed.simulate_planning(task=moves, people=1, sessions=100, steps=40, spread=0)
    fit = revealed.fit_planning(cohort.log, moves, discount=0.8, intents=1)
    assert fit.identification.references == ["cart"]
    truth = cohort.rewards.iloc[0] - cohort.rewards["cart"].iloc[0]
    assert ((coefficients(fit) - truth).abs().to_numpy() <= 4.5 * fit.terms["standard_error"]).all()


def test_a_move_that_is_never_taken_has_no_bound():
    moves = moves_of(
        ("a", "b", 1, 0), ("a", "c", 0, 0), ("a", "d", 0, 1), columns=("state", "next", "x", "never")
    )
    fit = revealed.fit_planning(log_of("a b", "a b", "a c"), moves, shared=True, discount=1)
    assert fit.identification.unbounded == ["never"]
    assert coefficients(fit)["x"] == pytest.approx(np.log(2))


def test_an_undiscounted_task_with_no_solution_is_refused():
    with pytest.raises(ValueError, match="from the state 'a' a session may never end"):
        revealed.fit_planning(
            log_of("a b a a"), moves_of(("a", "b", 1), ("a", "a", 0), ("b", "a", 0)), discount=1
        )


def test_the_distance_ignores_shaping_and_scale():
    task, rng = random_task(0), np.random.default_rng(0)
    reward, potential = rng.standard_normal(task.choices), np.append(rng.standard_normal(task.end), 0)
    shaped = 3 * reward + 0.8 * task.expected(potential[task.move_next]) - potential[task.choice_state]
    distances = [metrics.distance(Planner(task), reward, other, 0.8, -1) for other in (shaped, -reward)]
    assert distances == pytest.approx([0, 1], abs=1e-8)


def test_linear_programming_makes_the_seen_policy_optimal():
    task = revealed.grid_task(6, blocks=3)
    result = revealed.validate_planning(
        task=task, agent="optimal", method="lp", spread=0, people=1, sessions=300, steps=10
    )
    assert coefficients(result.fit).idxmax() == "block-8"
    assert result.scores["regret"] < result.scores["regret_short_sighted"]


def test_linear_programming_takes_the_widest_margin_and_looks_ahead():
    rows = [("a", "b", 0, 0), ("b", "c", 1, 0), ("a", "d", 0, 1), ("a", "e", -1, 0)]
    moves = moves_of(*rows, columns=("state", "next", "later", "now"))
    fit = revealed.fit_planning(log_of("a b c", "a b c", "a d"), moves, method="lp", discount=0.5)
    assert coefficients(fit).to_dict() == {"later": 1, "now": -1}


def test_the_neural_reward_finds_what_does_not_add_up():
    cohort = revealed.simulate_planning(interaction=1, spread=0, people=60, seed=2)
    test = revealed.simulate_planning(interaction=1, spread=0, people=120, seed=2).log.select_people(
        np.arange(120) >= 60
    )
    fits = [
        revealed.fit_planning(cohort.log, cohort.task, discount=0.8, shared=True, method=m)
        for m in ("maxent", "neural")
    ]
    linear, neural = (revealed.score_planning(cohort, fit).scores["distance"] for fit in fits)
    assert neural < linear / 2
    linear, neural = (revealed.predict_planning(fit, test).losses.iloc[0] for fit in fits)
    assert neural < linear


def test_airl_s_reward_transfers_where_cloning_fails(alike):
    fit = revealed.fit_planning(alike.log, alike.task, method="airl", discount=0.8, timesteps=120_000)
    scores = revealed.score_planning(alike, fit).scores
    assert scores["return_after"] > 0.9 > scores["return_after_cloning"]


def test_airl_needs_only_an_environment():
    best = revealed.solve_mdp("FrozenLake-v1", {"pays 1": 30}, discount=0.9).policy.unstack()
    chances, rng = best.rename(int).reindex(range(16), fill_value=0.25).to_numpy(), np.random.default_rng(0)
    log = revealed.rollout_planning(
        lambda states, _: rng.multinomial(1, chances[states]).argmax(axis=1), "FrozenLake-v1", sessions=400
    )
    features = pd.DataFrame({"goal": np.arange(16) == 15, "hole": np.isin(np.arange(16), [5, 7, 11, 12])})
    found = revealed.fit_airl(log, "FrozenLake-v1", discount=0.9, features=features, timesteps=40_000)
    assert found["goal"] > found["hole"] + 1
