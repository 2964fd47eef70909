"""Planners with intents and habits: the maths against enumeration, and the search on simulated people."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime
from scipy.special import softmax

import revealed
from revealed.agents.planning.decisions import observe
from revealed.agents.planning.habits import habits_in
from revealed.agents.planning.model import SOFT_OPTIMAL, LimitedDepth
from revealed.agents.planning.planner import Planner
from revealed.agents.planning.simulation import draw_twin
from revealed.experiments.planning.world import World
from revealed.irl.planning import fitting
from revealed.irl.planning.intent_filter import IntentFilter
from revealed.irl.planning.intents import IntentSearch
from revealed.irl.planning.likelihood import SharedLikelihood
from revealed.irl.planning.pooled_intents import PooledIntents
from revealed.irl.planning.settings import FitSettings
from revealed.irl.planning.sparse import IntentLikelihood, ModeSearch
from tests.agents.planning.oracles import dense_transitions, random_task, value_iteration

KINDS = {"discounted": {}, "goal": {"goal": "s3"}, "horizon": {"horizon": 4}}


def tree(nodes=63):
    """A maze in which node n has the children 2n + 1 and 2n + 2, with a term for each."""
    links = [(child, (child - 1) // 2) for child in range(1, nodes)]
    rows = [(a, b, f"n{b}") for link in links for a, b in (link, link[::-1])]
    return revealed.read_moves(pd.DataFrame(sorted(rows), columns=["state", "next", "node"]))


def anywhere(habits=True, **design):
    """Return a small log, and a search that stands at random parameters with three intents."""
    cohort = revealed.simulate_planning(task=random_task(3), people=4, sessions=3, steps=5, **design)
    likelihood = IntentLikelihood(cohort.log, Planner(cohort.task), habits_in(cohort.task) * habits, None)
    mode = ModeSearch(likelihood, np.zeros((3, 3)), np.ones(3))
    mode.parameters = np.random.default_rng(0).normal(0, 0.7, len(mode.parameters))
    return cohort.log, mode


def literal_chance(task, estimate, intent, choice, previous):
    terms, state = len(task.terms), task.choice_state[choice]
    reward = task.features @ estimate.coefficients[intent * terms : (intent + 1) * terms]
    moves, own = dense_transitions(task), np.flatnonzero(task.choice_state == state)
    q = reward + estimate.discount * moves @ value_iteration(task, reward, estimate.discount, sweeps=80)
    habits = dict(zip(estimate.purposes.habits, estimate.coefficients[3 * terms :], strict=True))
    for each in own:
        aim = moves[each].argmax()
        q[each] += habits[f"action {task.actions[task.choice_action[each]]}"]
        q[each] += habits["staying put"] if aim == state else habits["turning back"] * (aim == previous)
    return (1 - estimate.lapse) * softmax(q[own])[choice - own[0]] + estimate.lapse / len(own)


def test_the_likelihood_is_the_sum_over_every_path_of_intents():
    log, mode = anywhere()
    task, estimate = mode.likelihood.task, mode.estimate()
    decisions, switches, total = observe(log, Planner(task)), estimate.purposes.switching.chances, 0
    for session in range(len(log.lengths)):
        own = decisions.take(decisions.session == session)
        rows = list(zip(own.choice, [-1, *own.state], strict=False))
        chances = np.array([[literal_chance(task, estimate, z, *row) for z in range(3)] for row in rows])
        total += np.log(
            sum(
                (
                    switches[[-1, *own.state[1:]], [0, *path[:-1]], path] * chances[range(len(own)), path]
                ).prod()
                for path in product(range(3), repeat=len(own))
            )
        )
    assert estimate.log_likelihood == pytest.approx(total, abs=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_the_gradient_is_right_and_predictions_have_the_same_likelihood(kind):
    log, mode = anywhere(**KINDS[kind])
    found = mode.likelihood(mode.terms, mode.parameters)
    slopes = approx_fprime(mode.parameters, lambda at: mode.likelihood(mode.terms, at).log_likelihood, 1e-5)
    np.testing.assert_allclose(found.gradient, slopes, atol=1e-3)
    filtered = IntentFilter(log, mode.likelihood.planner, mode.estimate())
    chances = filtered.predicted(filtered.chances)[filtered.taken]
    assert np.log(chances).sum() == pytest.approx(found.log_likelihood)


@pytest.mark.parametrize("kind", KINDS)
def test_simulated_people_choose_as_predicted_and_visit_as_forecast(kind):
    log, mode = anywhere(**KINDS[kind])
    planner, estimate = mode.likelihood.planner, mode.estimate()
    task, design = planner.task, observe(log, planner).sessions.cut(5)
    many = replace(design, starts=design.starts.assign(person=0, sessions=1_000 * design.starts["sessions"]))
    twin = draw_twin(task, estimate.people(), many, 5, np.random.default_rng(0))
    visits = pd.crosstab(np.arange(12_000).repeat(twin.log.lengths), twin.log.table["state"], dropna=False)
    expected = World(planner, design, task.states).visits_of(estimate.people())
    assert (np.abs(visits.mean() - expected) <= 4 * visits.sem()).all()
    # At the true parameters the gradient, in the habits and the switches too, is noise with about this variance.
    found = IntentLikelihood(twin.log, planner, mode.likelihood.habits, None)(
        mode.terms, mode.parameters, True
    )
    variances = np.r_[
        found.information.diagonal(), mode.terms.information(found.switching, found.totals).diagonal()
    ]
    assert (np.abs(found.gradient) < 4 * np.sqrt(variances) + 1e-6).all()


@pytest.mark.parametrize(("kind", "way"), [*product(KINDS, [SOFT_OPTIMAL]), ("discounted", LimitedDepth(2))])
def test_the_pooled_model_agrees_with_the_shared_one_and_has_its_gradient(kind, way):
    log, mode = anywhere(habits=False, **KINDS[kind])
    planner, estimate = mode.likelihood.planner, replace(mode.estimate(), model=way)
    means = dict(zip(estimate.purposes.terms, estimate.coefficients, strict=True))
    model = PooledIntents(estimate.purposes, planner, means, estimate.discount, 1.0, np.ones(9), way)
    sequences, centre = model.sequences(log), model.behaviour(model.centre)
    likelihood, at = model.likelihood(sequences), np.tile(model.centre, (2, 4, 1))
    at[..., -17:] = np.random.default_rng(0).normal(size=17)
    purposes = replace(estimate.purposes, switching=model.switching(at[0, 0]))
    filtered = IntentFilter(log, planner, replace(estimate, lapse=centre[-1], purposes=purposes))
    rows, expected = (
        filtered.offers.row[filtered.taken],
        filtered.predicted(filtered.chances)[filtered.taken],
    )
    chances = model.probabilities(sequences, at)[0, rows, sequences["choice"][rows]]
    np.testing.assert_allclose(chances, expected, rtol=1e-3)
    assert likelihood(at)[0][0].sum() == pytest.approx(np.log(expected).sum(), rel=1e-3)
    at, step = (
        at + np.random.default_rng(1).normal(0, 0.2, at.shape),
        np.random.default_rng(2).normal(size=at.shape),
    )
    slopes = (likelihood(at + 0.01 * step)[0] - likelihood(at - 0.01 * step)[0]) / 0.02
    np.testing.assert_allclose(np.vecdot(likelihood(at)[1], step), slopes, rtol=0.02, atol=0.05)


@pytest.fixture(scope="module")
def maze():
    """The first 30 steps of each session are fitted."""
    design = {"people": 4, "sessions": 40, "steps": 40, "spread": 0, "discount": 0.9}
    cohort = revealed.simulate_planning(task=tree(), true_intents=2, seed=3, **design)
    events = cohort.log.to_frame()
    return cohort, events, revealed.fit_planning(events[events["step"] < 30], cohort.task)


def test_each_intent_in_a_maze_is_led_by_its_goal(maze, tmp_path):
    cohort, _, fit = maze
    truth = cohort.files()["truth.csv"].groupby(["intent", "term"])["reward"].mean().unstack()
    found = fit.terms.pivot(index="intent", columns="term", values="coefficient")
    assert sorted(found.idxmax(axis=1)) == sorted(truth.idxmax(axis=1))
    assert [wants[0] for wants in fit.intents.wants] == list(found.idxmax(axis=1))
    assert (fit.method, fit.converged, fit.settled()) == ("sparse", True, {"intents": 2})
    assert list(fit.rewards) == ["person", "intent", "term", "reward", "lower", "upper"]
    page = fit.report(tmp_path / "report.html").read_text()
    assert "With intent 2, people rank" in page
    assert "clearest of the 126" in page


def test_a_saved_fit_goes_on_with_its_sessions(maze, tmp_path):
    _, events, fit = maze
    renamed = events.assign(person=events["person"].astype(str) + " again")
    whole, saved = fit.predict(renamed).table, revealed.load_fit(fit.save(tmp_path))
    np.testing.assert_allclose(
        saved.predict(events[events["step"] >= 30]).table["chance"], whole[whole["step"] >= 30]["chance"]
    )
    pd.testing.assert_frame_equal(saved.terms, fit.terms)
    assert saved.simulate(2).intents.max() == 1


@pytest.mark.parametrize("left_out", [[], ["action"]])
def test_no_later_row_changes_an_intent_s_chance(maze, left_out):
    _, events, fit = maze
    events = (
        events.assign(person="new")
        .query("group == 'a'")
        .drop_duplicates(["session", "step"])
        .drop(columns=left_out)
    )
    early, whole = (
        fit.intent_chances(revealed.read_planning_log(each)) for each in (events[events["step"] < 9], events)
    )
    np.testing.assert_allclose(early["chance"], whole[whole["step"] < 9]["chance"])


def test_a_what_if_keeps_the_intents_and_allows_new_states(maze):
    cohort, _, fit = maze
    moves = cohort.task.to_frame().astype(str)
    moves.loc[len(moves)], moves.loc[len(moves) + 1] = ["40", "shed", "n40"], ["shed", "0", "n0"]
    visits = fit.what_if(moves, draws=20).visits.set_index("state")
    seen = fit.log.table["state"].value_counts() / 160
    assert (visits["before"] - seen).abs().sum() < 0.15 * 30
    assert visits["after"].sum() == pytest.approx(30)


def test_pooled_people_have_a_reward_for_each_intent(tmp_path):
    cohort = revealed.simulate_planning(people=20, true_intents=2)
    fit = revealed.fit_planning(cohort.log, cohort.task, intents=2, by="group", brief=True, discount=0.8)
    scores = revealed.score_planning(cohort, fit).scores
    assert scores["intent_log_loss"] < scores["intent_log_loss_commonest"]
    assert scores["transfer"] < scores["transfer_unchanged"]
    assert scores["rmse"] < scores["rmse_short_sighted"]
    assert "cart (intent 2)" in set(fit.effects["parameter"])
    assert (fit.estimates.nunique() > 1).all()
    assert set(fit.parameters["parameter"]) == set(fit.population["parameter"]) == {"rationality", "lapse"}
    assert fit.intents.totals.sum() == pytest.approx(len(cohort.log))
    test = (
        fit.simulate(2).log.to_frame().assign(session=lambda table: table["session"].astype(str) + " again")
    )
    pd.testing.assert_frame_equal(
        revealed.load_fit(fit.save(tmp_path)).predict(test).table, fit.predict(test).table
    )


@pytest.mark.parametrize(
    "people",
    [
        {},
        {"agent": "optimal", "lapse": 0.1},
        {"agent": "limited-depth"},
        {"sessions": 1, "people": 600, "spread": 0.7},
    ],
    ids=str,
)
def test_people_who_differ_are_not_taken_for_intents(people):
    cohort = revealed.simulate_planning(**{"people": 80, "seed": 5} | people)
    likelihood = SharedLikelihood(planner := Planner(cohort.task), observe(cohort.log, planner))
    assert IntentSearch(cohort.log, likelihood, (), FitSettings(cohort.task)).choose(3)[0] == 1


def test_people_with_few_decisions_share_their_intents_rewards_unless_groups_are_compared():
    cohort = revealed.simulate_planning(task=random_task(3), people=20, sessions=1, steps=4, true_intents=2)
    fit = revealed.fit_planning(cohort.log, cohort.task, intents=2, brief=True)
    assert fit.method == "sparse"
    assert "fewer decisions than the 6 rewards" in fit.notes[-1]
    assert fit.refit(cohort.log, intents=2, by="group", brief=True).method == "pooled"


def test_a_large_task_gets_intents_only_if_asked(maze, monkeypatch):
    monkeypatch.setattr(fitting, "MAX_INTENT_WORK", 0)
    assert [len(maze[2].refit(maze[2].log, intents=each).intents) for each in ("auto", 2)] == [1, 2]


def test_what_cannot_have_intents_is_refused(maze):
    cohort = maze[0]
    with pytest.raises(ValueError, match="Only the default method fits several intents"):
        revealed.fit_planning(cohort.log, cohort.task, shared=True, intents=2)
    with pytest.raises(ValueError, match="the task has 63 for each of 2 intents"):
        revealed.fit_planning(cohort.log, cohort.task, by="group", intents=2)
    with pytest.raises(ValueError, match="5 intents need a reward in which 4 or more terms"):
        revealed.simulate_planning(task=random_task(0), true_intents=5)


def test_thirsty_mice_want_water_and_then_home(real_data):
    fit = revealed.fit_planning(real_data / "maze/train.csv.gz", real_data / "maze/moves.csv.gz")
    assert fit.predict(real_data / "maze/test.csv.gz").losses.iloc[0] < 0.23
    assert {"n100", "n0"} <= {wants[0] for wants in fit.intents.wants}
