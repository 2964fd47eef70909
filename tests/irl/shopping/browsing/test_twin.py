"""A fit turned into a population."""

import numpy as np
import pytest

import revealed
from revealed import BrowsingReward
from revealed.experiments.shopping.twin_checks import check_recovery


def test_the_twin_looks_like_its_log(validation):
    twin = revealed.make_twin(validation.fit)
    distances = revealed.compare_twin(twin, validation.cohort.log).distances
    # Chance alone puts n draws from k cells about the root of k / (2 π n) from their distribution.
    sessions = len(validation.cohort.log.lengths)
    assert (distances["twin"] < 2.5 * np.sqrt(np.array([10, 6, 36]) / (2 * np.pi * sessions))).all()
    assert distances.loc["transitions", "independent"] > 2 * distances.loc["transitions", "twin"]
    assert len(twin.simulate().log.lengths) == len(validation.cohort.log.lengths)


def test_the_twins_recovery_foretells_the_true_recovery(validation):
    recovery = check_recovery(validation.fit)
    assert recovery.people == 150  # whose errors have a standard deviation of 0.4 of their mean
    assert recovery.table.loc["this method", "l1"] == pytest.approx(
        validation.scores["l1"], rel=4 * 0.4 * (2 / 150) ** 0.5
    )


@pytest.mark.parametrize("leave", [{}, {"leave": -2.0}], ids=["one length", "cut at a cap"])
def test_sessions_that_end_at_a_limit_do_not_count_as_leaving(leave):
    site = BrowsingReward(pages=("a", "b", "c"), leave=leave, longest=5)
    log = revealed.simulate_cohort(
        revealed.ShoppingTask(site.pages, steps=5), revealed.Population(people=200), site=site
    ).log
    twin = revealed.make_twin(revealed.fit_shopping(log, reward="browsing", intents=1)).simulate(2000).log
    assert twin.lengths.max() == 5
    assert (twin.lengths == 5).mean() == pytest.approx(
        (log.lengths == 5).mean(), abs=4 * 0.5 / len(twin.lengths) ** 0.5 + 0.01
    )


def test_a_satiation_twin_keeps_the_logs_lengths_and_has_no_links(monkeypatch):
    monkeypatch.setattr("revealed.experiments.shopping.twin.POPULATION_DRAWS", 2)
    log = revealed.simulate_shopping(steps_spread=0.5, sessions_spread=0.5).log
    twin = revealed.make_twin(revealed.fit_shopping(log, method="grid"))
    assert sorted(twin.simulate().log.lengths) == sorted(log.lengths)
    answer = twin.what_if("cart", 3, people=200)
    assert answer["change"].idxmax() == "cart"
    with pytest.raises(ValueError, match="no links"):
        twin.what_if("cart", 2, source="home")


def test_one_click_each_is_never_said_to_fix_the_weights():
    log = revealed.simulate_shopping(people=60, sessions=1, steps=1, pages=3).log
    fit = revealed.fit_shopping(log, method="grid")
    errors = revealed.assess_shopping(fit).recovery.table["l1"]
    assert fit.recover().scores["l1"] == pytest.approx(errors["this method"])
    assert errors["this method"] > 0.5 * errors["population mean"]
