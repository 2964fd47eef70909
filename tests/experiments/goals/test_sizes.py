"""Where a goal's analysis samples, batches or splits its work, both sides give the same answer."""

from dataclasses import replace

import numpy as np
import pytest

import revealed
from revealed import BrowsingReward
from revealed.experiments.goals import forecast, prediction, simulator
from revealed.experiments.goals.traffic import moves
from revealed.experiments.shopping import twin
from revealed.irl.shopping.browsing import goal
from tests.experiments.goals.test_forecast import PAGES, SIMULATOR, SITE, outcomes

DOUBT = simulator.PosteriorDeviation(
    BrowsingReward(pages=PAGES, page=[0, 0, 0.4], leave={"leave": -0.3}), np.zeros(3)
)


@pytest.mark.parametrize(
    ("most", "part", "replayed"),
    [(10**7, 10**7, 10**7), (120_000, 10**7, 10**7), (120_000, 3000, 10**7), (120_000, 10**7, 20_000)],
    ids=["whole", "capped", "in parts", "partly replayed"],
)
def test_a_forecast_and_its_error_are_the_enumerated_ones(monkeypatch, most, part, replayed):
    monkeypatch.setattr(simulator, "MOST_CELLS", most)
    monkeypatch.setattr(simulator, "PART_CELLS", part)
    monkeypatch.setattr(forecast, "REPLAYED_CELLS", replayed)
    change = forecast.Change("c", 2)
    answer = forecast.forecast(replace(SIMULATOR, deviations=[DOUBT]), change).loc["c"]
    noise = forecast.forecast(replace(SIMULATOR), change).loc["c", "standard_error"]
    up, exact, down = (
        (outcomes(site.scaled("c", 2)) - outcomes(site))[2]
        for site in (SITE.plus(DOUBT.terms, step) for step in (0.01, 0, -0.01))
    )
    assert answer["change"] == pytest.approx(exact, abs=4 * noise)
    assert answer["standard_error"] == pytest.approx(np.hypot((up - down) / 0.02, noise), rel=0.2)


def test_a_part_of_which_no_session_is_replayed_adds_nothing(monkeypatch):
    monkeypatch.setattr(forecast, "REPLAYED_CELLS", 30)
    answer = forecast.forecast(replace(SIMULATOR, deviations=[DOUBT]), forecast.Change("c", 2))
    assert np.isfinite(answer).all(axis=None)


def test_chances_are_the_same_in_batches(fit, shop, monkeypatch):
    test = revealed.read_shopping_log(shop(60, 1))
    whole = revealed.predict_goal(fit, test).table["chance"]
    monkeypatch.setattr(prediction, "BATCH_CELLS", 100)
    assert revealed.predict_goal(fit, test).table["chance"].to_numpy() == pytest.approx(whole, rel=1e-12)


def test_a_sample_of_the_sessions_gives_the_chances_of_all(fit, shop, monkeypatch):
    test = revealed.read_shopping_log(shop(300, 1))
    whole = revealed.predict_goal(fit.with_goal("purchase"), test).table["chance"]
    monkeypatch.setattr(goal, "SAMPLE_CELLS", 10_000)
    monkeypatch.setattr(goal, "SIMULATED_CELLS", 50_000)
    gap = revealed.predict_goal(fit.with_goal("purchase"), test).table["chance"] - whole
    assert 0 < gap.groupby(test.table["page"]).mean().abs().max() < 4 * 0.5 / 400**0.5


def test_a_satiation_what_if_is_continuous_where_it_stops_interpolating(monkeypatch):
    monkeypatch.setattr(twin, "POPULATION_DRAWS", 2)
    log = revealed.simulate_shopping(pages=4, people=10).log
    found = revealed.fit_shopping(log, method="grid")
    below, above = (
        found.what_if("product", np.exp(twin.LEAST_STEP + side), people=50)["change"]
        for side in (-1e-9, 1e-9)
    )
    assert below.to_numpy() == pytest.approx(above, abs=1e-6)


def test_a_twin_of_the_most_pages_counts_its_narrow_clicks_rightly():
    pages = tuple(map(str, range(100)))
    site = BrowsingReward(pages=pages, leave={"leave": -1.0})
    survey = simulator.Simulator(site, lambda people, rng: np.full((people, 100), 0.01), np.full(9, 4)).survey
    expected = np.zeros((101, 101), int)
    for clicks in np.split(survey.clicks, np.cumsum(survey.lengths)[:-1]):
        np.add.at(expected, ([100, *clicks.tolist()], [*clicks.tolist(), 100]), 1)
    assert np.array_equal(moves(survey), expected)
    assert set(survey.clicks.tolist()) == set(range(100))
