"""What-if questions, against enumeration of every session."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

import revealed
from revealed import BrowsingReward, History
from revealed.experiments.goals.changes import Change
from revealed.experiments.goals.forecast import forecast, forecast_small
from revealed.experiments.goals.simulator import PosteriorDeviation, Simulator
from revealed.irl.shopping.browsing.goal import FittedGoal

PAGES = ("a", "b", "c")
KINDS = np.array([[0.7, 0.2, 0.1], [0.2, 0.6, 0.2]])
SITE = BrowsingReward(
    pages=PAGES,
    history={"repeat": 0.5, "seen": -0.7},
    links={"has seen": [[0, 0, 0], [0, 0, 1.5], [0, 0, 0]]},
    leave={"leave": -0.5, "leave: has seen": [0.4, -1, 0.5]},
    longest=6,
)
GOAL = FittedGoal("c", 0.3, np.array([False, False, True]), {}, {}, 10.0, 0.0, [], np.zeros(3))
SIMULATOR = Simulator(SITE, lambda people, rng: rng.choice(KINDS, people), np.full(2500, 3), GOAL)


def enumerate_sessions(site):
    """Return each page's expected views and its reach, by following every session of each kind of shopper."""
    views, reach = np.zeros((2, 3))
    for weights in KINDS:
        history, chance = History.start(PAGES, 1), np.full(1, 1 / len(KINDS))
        for step in range(site.longest):
            goes_on = 1 - expit(site.leave_rewards(history, weights)) if step else 1
            clicks = (chance * goes_on)[:, None] * softmax(site.rewards(weights, history), axis=1)
            views += clicks.sum(axis=0)
            reach += (clicks * (history.counts == 0)).sum(axis=0)
            history = history[np.arange(len(history)).repeat(3)].after(np.tile(np.arange(3), len(history)))
            chance = clicks.ravel()
    return views, reach


def outcomes(site):
    views, reach = enumerate_sessions(site)
    return np.array([*views, views.sum(), reach[2], 10 * reach[2]])


@pytest.mark.parametrize(
    "change", [Change("b", 3), Change("b", 0), Change("c", 10, "b"), Change("b", 1.01, "a")], ids=str
)
def test_a_forecast_is_the_enumerated_change(change):
    answer = forecast(SIMULATOR, change)
    exact = outcomes(SITE.scaled(change.page, change.factor, source=change.source)) - outcomes(SITE)
    assert answer["before"].to_numpy() == pytest.approx(outcomes(SITE), rel=0.02)
    assert answer["change"].to_numpy() == pytest.approx(
        exact, abs=0.03 * np.abs(exact / outcomes(SITE)).max() * outcomes(SITE).max()
    )
    assert answer.loc[[change.page, "(conversions)"], "change"].to_numpy() == pytest.approx(
        exact[[PAGES.index(change.page), 4]], rel=0.1
    )


def test_a_factor_of_one_changes_nothing_and_a_link_after_the_goal_gains_no_conversion():
    assert (forecast(SIMULATOR, Change("a", 1)).loc[:, "change":] == 0).all(axis=None)
    assert forecast_small(SIMULATOR, [Change("a", 1.2, "c")]).tables[0].loc[
        "(conversions)", "change"
    ] == pytest.approx(0, abs=1e-12)


def test_the_interval_is_the_delta_methods():
    """With one doubt, the standard error is the derivative of the change along it."""
    doubt = BrowsingReward(pages=PAGES, page=[0, 0, 0.4], leave={"leave": -0.3})
    answer = forecast(replace(SIMULATOR, deviations=[PosteriorDeviation(doubt, np.zeros(3))]), Change("c", 2))
    up, down = (
        outcomes(SITE.plus(doubt, s).scaled("c", 2)) - outcomes(SITE.plus(doubt, s)) for s in (0.01, -0.01)
    )
    assert answer.loc["c", "standard_error"] == pytest.approx(abs(up - down)[2] / 0.02, rel=0.15)


def test_a_bypass_is_the_chain_without_that_page():
    """On a first-order site, the page's row without leaving is folded into the links that led to it."""
    links, leave, weights = np.random.default_rng(0).normal(size=(3, 3)), np.array([-0.5, 1, 0.5]), KINDS[0]
    site = BrowsingReward(pages=PAGES, links={"link": links}, leave={"leave: from page": leave})
    chain = np.vstack([softmax(links + np.log(weights), axis=1) * expit(-leave)[:, None], weights])
    folded = (chain + np.outer(chain[:, 1], chain[1]) / chain[1, [0, 2]].sum())[np.ix_([0, 2, 3], [0, 2])]
    a, c = folded[-1] @ np.linalg.inv(np.eye(2) - folded[:-1])
    converts = folded[-1, 1] + folded[-1, 0] * folded[0, 1] / (1 - folded[0, 0])
    people = replace(SIMULATOR, site=site, tastes=lambda count, rng: np.tile(weights, (count, 1)))
    change = Change("b", "bypass")
    chained = people.on(change.applied(site), 0, change.bypassed)
    for found in forecast(people, change)["after"], forecast(chained, Change("a", 1))["before"]:
        assert found.tolist() == pytest.approx([a, 0, c, a + c, converts, 10 * converts], rel=1e-5)


def test_changes_forecast_together_share_their_doubt_and_their_noise():
    doubt = PosteriorDeviation(BrowsingReward(pages=PAGES, page=[0, 0, 0.4]), np.zeros(3))
    for deviations in [doubt], []:
        changes = [Change("c", 1.25), Change("c", 1.24)]
        tables, covariance = forecast_small(replace(SIMULATOR, deviations=deviations), changes)
        errors = np.array([table.loc["(conversions)", "standard_error"] for table in tables])
        assert errors.min() > 0
        assert covariance == pytest.approx(np.outer(errors, errors), rel=0.01)


def test_a_bypassed_step_loses_nobody_and_is_not_logged(fit):
    """Half of the sessions have a cart, and 0.52 of those at the checkout pay."""
    twin = revealed.make_twin(fit)
    answer, skipped = twin.what_if("cart", "bypass"), twin.changed("cart", "bypass")
    assert answer.loc["cart", "after"] == 0
    assert answer.loc["(conversions)", "after"] == pytest.approx(0.26, abs=4 * 0.25 / 750**0.5)
    cohort = skipped.simulate(5000)
    visits = pd.DataFrame(cohort.log.visits(), columns=twin.task.pages)
    assert visits.mean().tolist() == pytest.approx(answer["after"][:-3].tolist(), abs=4 / 5000**0.5)
    assert not visits["cart"].any()
    assert np.array_equal(cohort.log.table["step"], cohort.log.positions)
    assert cohort.truth.index.equals(cohort.log.people)
    both = skipped.what_if("checkout", "bypass")
    assert (both.loc["cart"] == 0).all()
    assert both.loc["(conversions)", "after"] > 0.4
    assert revealed.compare_twin(skipped, fit.log).reach.loc["cart", "twin"] == 0


def test_a_bypass_that_means_nothing_is_refused(fit):
    for each, question, message in [
        (fit, ("thanks", "bypass"), "The goal is met on 'thanks'"),
        (fit.with_goal("purchase"), ("thanks", "bypass"), "The goal is met on 'thanks'"),
        (replace(fit, goal=None), ("thanks", "bypass"), "Hardly anybody goes on from 'thanks'"),
        (fit, ("cart", "skip"), "bypass"),
    ]:
        with pytest.raises(ValueError, match=message):
            each.what_if(*question)
    with pytest.raises(ValueError, match="whole page"):
        fit.what_if("cart", "bypass", source="list")


def test_a_link_wins_back_those_who_would_leave(fit):
    """Half of the sessions have a cart and half of those are abandoned, so the gain is (10/11 − 1/2) / 2."""
    twin = revealed.make_twin(fit)
    answer, reach = twin.what_if("checkout", 10, source="cart"), twin.simulator().survey.reach
    gained = twin.changed("checkout", 10, source="cart").simulator().survey.reach - reach
    assert gained[twin.task.pages.index("checkout")] == pytest.approx(0.205, abs=4 * 0.006)
    conversions = answer.loc["(conversions)"]
    assert abs(conversions["change"] - 0.2045 * 0.65 * 0.8) < 4 * conversions["standard_error"] < 0.03


def test_a_crawler_changes_no_answer(fit, shop):
    frame = shop(3000, 0).query("event_name == 'page_view'")[["person", "session", "time", "page"]]
    times = pd.Timestamp("2024-05-06") + pd.to_timedelta(np.arange(50_000), unit="s")
    bot = pd.DataFrame(
        {"person": "bot", "session": 0, "time": times, "page": np.resize(["cart", "checkout"], 50_000)}
    )
    crawled = revealed.fit_shopping(pd.concat([frame, bot]), reward="browsing")
    assert crawled.crawlers == 1
    assert crawled.weights.loc["bot", ["cart", "checkout"]].sum() > 0.5
    answer, usual = (
        revealed.make_twin(each).what_if("cart", 2).loc["(all pages)"] for each in (crawled, fit)
    )
    assert answer["change"] == pytest.approx(usual["change"], abs=3 * usual["standard_error"])


def test_under_satiation_a_small_factor_has_a_small_effect_of_the_right_sign(monkeypatch):
    twin = revealed.make_twin(revealed.fit_shopping(revealed.simulate_shopping(pages=4).log, method="grid"))
    monkeypatch.setattr("revealed.experiments.shopping.twin.POPULATION_DRAWS", 8)
    small, large = (twin.what_if("product", factor, people=500).loc["product"] for factor in (1.01, 1.3))
    assert small["change"] / np.log(1.01) == pytest.approx(large["change"] / np.log(1.3), rel=0.15)
    assert small["lower"] > 0
    noise = twin._paired_views("product", 1.3, 500)[1][:, twin.task.pages.index("product")].std() / 500**0.5
    assert large["standard_error"] > 1.01 * noise
