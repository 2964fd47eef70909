import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import revealed
from revealed.experiments.shopping import metrics


def fit_of(weights):
    return revealed.ShoppingFit(method="given", weights=weights, converged=True, stop_reason="")


def test_the_search_beats_both_baselines_on_softmax_shoppers():
    scores = revealed.validate_shopping(people=150, method="grid").scores
    assert scores["l1"] == pytest.approx(0.20, abs=0.02)
    assert scores["l1_shares"] == pytest.approx(0.28, abs=0.03)
    assert scores["l1_uniform"] == pytest.approx(0.51, abs=0.04)
    assert scores["regret"] < scores["regret_uniform"]


def test_the_truth_scores_perfectly_in_any_order():
    cohort = revealed.simulate_shopping()
    table = revealed.score_shopping(cohort, fit_of(cohort.weights.iloc[::-1, ::-1])).table
    assert table.loc["given"].tolist() == pytest.approx([0, 1, 1, 0])


def test_correlations_agree_with_scipy():
    cohort = revealed.simulate_shopping()
    result = revealed.score_shopping(cohort, revealed.fit_shopping(cohort.log, method="grid"))
    truth, shares = cohort.weights.to_numpy(), result.estimates["visit shares"].to_numpy()
    assert np.allclose(result.correlations["visit shares"], stats.pearsonr(truth, shares).statistic)
    ranks = [stats.spearmanr(*pair).statistic for pair in zip(truth, shares, strict=True)]
    assert result.scores["rank_agreement_shares"] == pytest.approx(np.mean(ranks))


@pytest.mark.parametrize(("agent", "expected"), [("greedy", 1), ("random", 0)])
def test_optimality_runs_from_random_to_greedy(agent, expected):
    cohort = revealed.simulate_shopping(people=1000, agent=agent, steps_spread=0.5)
    assert metrics.optimality(cohort) == pytest.approx(expected, abs=0.015)


def test_fit_on_the_written_log_repeats_validate(cli, tmp_path):
    assert cli("validate", "shopping", "--method", "grid", "--out", "v").code == 0
    assert cli("fit", "shopping", "v/events.csv", "--method", "grid", "--out", "f").code == 0
    summary = json.loads((tmp_path / "v/summary.json").read_text())
    both = pd.read_csv("v/rewards.csv").merge(pd.read_csv("v/truth.csv"), on=["person", "page"])
    assert (both["weight_x"] - both["weight_y"]).abs().sum() / 30 == pytest.approx(summary["l1"])
    assert "data:image/png" in (tmp_path / "v/report.html").read_text()
    validated, fitted = (
        pd.read_csv(f"{out}/sessions.csv").set_index(["person", "session", "page"]).sort_index()
        for out in "vf"
    )
    pd.testing.assert_frame_equal(validated, fitted)
    from_frame = revealed.fit_shopping(pd.read_csv("v/events.csv"), method="grid")
    assert np.allclose(from_frame.rewards["weight"], pd.read_csv("f/rewards.csv")["weight"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["validate", "shopping", "--method", "grid", "--granularity", 400], "too fine"),
        (["validate", "shopping", "--people", 0], "people must be"),
        (["validate", "shopping", "--lapse", 2], "lapse must be"),
        (["validate", "shopping", "--agent", "gready"], "agent must be one of"),
        (["simulate", "shopping", "--people", 10**9], "too many"),
        (["fit", "shopping", "no-page.csv"], "page"),
        (["fit", "shopping", "empty.csv"], "empty"),
        (["fit", "shopping", "absent.csv"], "absent.csv"),
    ],
)
def test_bad_input_gets_a_short_error_and_writes_nothing(cli, tmp_path, arguments, message):
    (tmp_path / "no-page.csv").write_text("person,session,step\na,0,0\n")
    (tmp_path / "empty.csv").write_text("person,session,step,page\n")
    result = cli(*arguments)
    assert result.code == 1
    assert message in result.err
    assert len(result.err) < 400
    assert not (tmp_path / "results").exists()
