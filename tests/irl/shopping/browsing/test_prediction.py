"""Held-out losses, the choice of reward, and ``predictions.csv``."""

import json

import numpy as np
import pandas as pd
import pytest

import revealed
from revealed import ShoppingLog
from revealed.irl.held_out import split_log
from revealed.irl.shopping.markov import ClickCounts
from revealed.irl.shopping.softmax_choices import calibrate

PAGES = ("a", "b", "c", "d")


@pytest.fixture(scope="module", params=[("browsing", "bayes"), ("satiation", "grid")], ids="-".join)
def small(request):
    reward, method = request.param
    log = revealed.simulate_shopping(reward=reward, people=12, sessions=2, steps=12, pages=4).log
    return log, {"reward": reward, "method": method}


def test_a_later_click_never_changes_an_earlier_prediction(small):
    log, options = small
    fit = revealed.fit_shopping(log.select_people(np.arange(12) < 8), **options)
    test = log.select_people(np.arange(12) >= 8)
    before = revealed.predict_shopping(fit, test).table.iloc[:, 3:].to_numpy()
    assert np.allclose(before.sum(axis=1), 1)
    for row in np.flatnonzero(np.roll(test.positions, -1))[::9]:
        clicks = test.clicks.copy()
        clicks[row:] = (clicks[row:] + 1) % 4
        changed = ShoppingLog(test.table.assign(page=pd.Categorical.from_codes(clicks, test.pages)))
        for later in (changed, changed.select(np.arange(len(test)) <= row + 1)):
            after = revealed.predict_shopping(fit, later).table.iloc[:, 3:].to_numpy()
            assert np.array_equal(after[: row + 1], before[: row + 1])
            assert not np.array_equal(after[row + 1], before[row + 1])


def test_a_session_continues_and_earlier_sessions_count(validation):
    log = validation.cohort.log.select_people(np.arange(150) < 15)
    last = np.repeat(np.arange(len(log.lengths)) % 4 == 3, log.lengths)
    later = last & (log.positions >= 2)
    fit = revealed.fit_shopping(log.select(~later), reward="browsing", intents=1)
    predicted = revealed.predict_shopping(fit, log.select(later)).table
    assert predicted["step"].tolist() == log.table["step"][later].tolist()
    # The fit remembers each person by a summary, where the whole log has their clicks.
    gaps = np.abs(predicted.iloc[:, 3:].to_numpy() - fit.estimate.probabilities(log)[later])
    strangers = np.abs(fit.estimate.probabilities(log.select(later)) - fit.estimate.probabilities(log)[later])
    assert gaps.mean() < 0.15 * strangers.mean()


def test_sessions_are_predicted_in_the_order_of_their_times(validation):
    def first_session(later_page):
        times = ["2024-01-01 10:00", "2024-01-01 10:01", "2024-02-01 10:00"]
        test = pd.DataFrame(
            {"person": "new", "session": [*"zzb"], "time": times, "page": ["home", "home", later_page]}
        )
        return revealed.predict_shopping(validation.fit, test).table.query("session == 'z'")

    assert first_session("search").equals(first_session("product"))


@pytest.mark.parametrize("reward", ["satiation", "browsing"])
def test_the_reward_that_made_a_log_is_chosen(reward):
    fit = revealed.fit_shopping(revealed.simulate_shopping(reward=reward, people=24, pages=5).log, brief=True)
    assert fit.reward == fit.comparison.losses.idxmin() == reward
    assert "6 held-out people" in fit.summary()["reward_reason"]


def test_no_person_is_on_both_sides_unless_people_are_few(validation):
    log = validation.cohort.log
    split = split_log(log, log.positions >= 0)
    assert not set(split.train.people) & set(split.test.people)
    assert len(split.train) + len(split.test) == len(log)
    two = log.select_people(np.arange(150) < 2)
    few = split_log(two, two.positions >= 0)
    assert len(few.train) + few.scored.sum() == len(few.test)
    assert few.train.table.merge(few.test.table[few.scored], on=["person", "session", "step"]).empty


def test_each_chain_learns_what_its_order_allows():
    clicks = np.tile([0, 0, 1, 1], 500)
    log = ShoppingLog.from_arrays(PAGES, clicks, [200] * 10, np.arange(10))
    losses = list(-np.log(ClickCounts.of(log).chances(log)[log.positions > 0]).mean())
    assert losses == pytest.approx([np.log(2), np.log(2), 0], abs=0.01)


def test_the_softmax_on_given_weights_finds_their_noise():
    cohort = revealed.simulate_shopping(people=120, rationality=4.0, lapse=0.15)
    choices = calibrate(cohort.weights, cohort.log, cohort.task)
    noise = choices.model.people(choices.positions)[1].iloc[0]
    assert (noise.rationality, noise.lapse) == (pytest.approx(4, rel=0.1), pytest.approx(0.15, abs=0.04))


def test_the_command_predicts_every_row_whatever_its_page(cli, tmp_path):
    rng = np.random.default_rng(0)
    rows = [(f"p{row // 8}", 0, row % 8, rng.choice(["person", "Step", "<b>$x$"])) for row in range(160)]
    pd.DataFrame(rows, columns=["person", "session", "step", "page"]).to_csv("log.csv", index=False)
    (tmp_path / "test.csv").write_text(
        "person,session,step,page\np0,0,8,Step\nq,0,0,person\nq,0,1,new\nq,0,2,Step\n"
    )
    arguments = ["fit", "shopping", "log.csv", "--reward", "browsing", "--test", "test.csv", "--out", "out"]
    result = cli(*arguments, "--what-if", "step > <b>$x$ = 3")
    assert result.code == 0
    assert "1 rows of the test log view a page that the fitted log does not have" in result.out
    table = pd.read_csv("out/predictions.csv")
    assert set(table) == {"person", "session", "step", "page: person", "page: Step", "<b>$x$", "new"}
    assert table["step"].tolist() == [8, 0, 1, 2]
    assert np.allclose(table.iloc[:, 3:].sum(axis=1), 1)
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert summary["test"]["loss"]["browsing"] == pytest.approx(-np.log(table["page: Step"][[0, 3]]).mean())
    assert len(summary["held_out"]["loss"]) == 4
    assert "<b>$x$" not in (tmp_path / "out/report.html").read_text()
    assert (pd.read_csv("out/terms.csv")["standard_error"] > 0).all()


def test_a_tiny_log_is_fitted_and_says_that_nothing_was_held_out(cli, tmp_path):
    (tmp_path / "log.csv").write_text("person,session,step,page\na,0,0,x\na,0,1,y\nb,0,0,x\n")
    result = cli("fit", "shopping", "log.csv", "--reward", "browsing")
    assert result.code == 0
    assert "too small to hold clicks out" in result.out


def test_a_model_that_does_not_suit_the_log_is_called_out(cli, validation):
    validation.cohort.log.select_people(np.arange(150) < 30).to_frame().to_csv("log.csv", index=False)
    assert "does not suit the log" in cli("fit", "shopping", "log.csv", "--method", "grid").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            ["fit", "shopping", "log.csv", "--reward", "browsing", "--method", "grid"],
            "fits the satiation reward",
        ),
        (["fit", "shopping", "log.csv", "--reward", "browse"], "reward must be one of"),
        (["fit", "shopping", "log.csv", "--what-if", "z=2"], "names no page or link"),
        (["fit", "shopping", "log.csv", "--what-if", "x"], "PAGE=FACTOR"),
        (
            ["fit", "shopping", "log.csv", "--what-if", "x>y=2", "--method", "grid"],
            "Only the browsing reward",
        ),
        (["fit", "shopping", "log.csv", "--test", "log.csv"], "is in both logs"),
        (
            ["simulate", "shopping", "--reward", "browsing", "--agent", "greedy"],
            "setting of the satiation reward",
        ),
    ],
)
def test_bad_input_is_refused_before_the_fit(cli, tmp_path, arguments, message):
    (tmp_path / "log.csv").write_text("person,session,step,page\na,0,0,x\na,0,1,y\n")
    result = cli(*arguments)
    assert result.code == 1
    assert message in result.err
