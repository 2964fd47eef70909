import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.spatial.distance import cdist

import revealed
from revealed.experiments.identity import halves
from revealed.experiments.identity.reliability import intraclass_correlations
from revealed.experiments.identity.settings import PermutationSettings
from tests.experiments.identity.chance import Z, margin, most_successes

# Shrout and Fleiss (1979), Table 2: six targets, four judges.
RATINGS = np.array(
    [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]], float
)


def compare(early, late, seed=0):
    return SimpleNamespace(
        **halves.compare_halves(
            early,
            late,
            pd.DataFrame(index=range(len(early))),
            PermutationSettings(permutations=99, seed=seed),
        )
    )


def test_icc_of_the_textbook_example():
    row = intraclass_correlations(RATINGS.reshape(-1, 1), np.full(6, 4)).iloc[0]
    assert row[["icc", "icc_mean", "lower", "upper"]].round(2).tolist() == [0.17, 0.44, -0.13, 0.72]


def test_icc_with_unequal_sessions_recovers_the_variance_share_and_skips_constant_pages():
    rng = np.random.default_rng(0)
    sessions = rng.choice([2, 3, 12], 3000)
    values = rng.normal(0, [0, 1, 2, 0], (3000, 4)).repeat(sessions, axis=0)
    table = intraclass_correlations(values + rng.normal(0, [1, 1, 1, 0], values.shape), sessions)
    np.testing.assert_allclose(
        table["icc"], [0, 0.5, 0.8, np.nan, 5 / 8], atol=Z * 0.01
    )  # the standard error at 0.5


def test_the_interval_over_all_pages_has_the_width_of_the_literal_jackknife():
    rng = np.random.default_rng(0)
    sessions = rng.integers(2, 6, 12)
    person = np.arange(12).repeat(sessions)
    values = rng.gamma(0.5, size=(12, 3))[person] + rng.normal(size=(len(person), 3))

    def log_f(kept):
        rows = pd.DataFrame(values[kept])
        means, people = rows.groupby(person[kept]).transform("mean"), len(set(person[kept]))
        between, within = (np.square(each).to_numpy().sum() for each in (means - rows.mean(), rows - means))
        return np.log(between / (people - 1) / (within / (len(rows) - people)))

    error = np.std([log_f(person != each) for each in range(12)]) * 11**0.5
    found = intraclass_correlations(values, sessions).iloc[-1]
    size = (len(person) - (sessions**2).sum() / len(person)) / 11
    ratio, lower, upper = (
        np.log1p(size * found[name] / (1 - found[name])) for name in ("icc", "lower", "upper")
    )
    assert (ratio, upper - lower) == pytest.approx((log_f(person >= 0), 2 * stats.t.ppf(0.975, 11) * error))


def test_icc_intervals_cover_when_tails_are_long():
    rng = np.random.default_rng(0)
    values = rng.gamma(0.3, size=(300, 1600)).repeat(3, axis=0) + rng.gamma(0.3, size=(900, 1600))
    table = intraclass_correlations(values, np.full(300, 3))
    covered = ((table["lower"] < 0.5) & (table["upper"] > 0.5)).mean()
    assert covered == pytest.approx(0.94, abs=margin(1600, 0.94))  # the F interval alone holds about 0.8


def test_distances_and_matches_equal_those_of_all_pairs():
    rng = np.random.default_rng(0)
    early = rng.normal(size=(40, 5))
    late = early + rng.normal(0.3, 0.8, early.shape)
    result, squares, others = compare(early, late), cdist(early, late) ** 2, ~np.eye(40, dtype=bool)
    assert [result.within**2, result.between**2] == pytest.approx(
        [squares.diagonal().mean(), squares[others].mean()]
    )
    angles = cdist(early - early.mean(axis=0), late - late.mean(axis=0), "cosine")
    assert result.matched == pytest.approx((angles.argmin(axis=1) == np.arange(40)).mean())
    assert result.discriminability == pytest.approx((angles > angles.diagonal()[:, None])[others].mean())


def test_identical_people_match_at_chance_in_lineups(monkeypatch):
    monkeypatch.setattr(halves, "LINEUP", 10)
    result = compare(np.full((95, 4), 0.25), np.full((95, 4), 0.25))
    assert result.matched == pytest.approx(10 / 95) == result.matched_chance
    assert (result.p_value, result.discriminability) == (1, 0.5)


def test_unequal_amounts_of_data_do_not_pass_for_consistency():
    rng = np.random.default_rng(0)
    noise = rng.lognormal(size=(200, 1, 60, 1)) * rng.normal(size=(200, 2, 60, 5))
    results = [compare(*pair, seed) for seed, pair in enumerate(noise)]
    assert sum(result.p_value <= 0.05 for result in results) <= most_successes(200, 0.05)
    assert np.mean([result.discriminability for result in results]) == pytest.approx(0.5, abs=0.015)


def assert_at_chance(scores):
    assert abs(scores["icc"]) < Z * (scores["icc_upper"] - scores["icc_lower"]) / (2 * 1.96)
    assert scores["p_value"] > 0.001


def test_stable_drifting_and_fickle_shoppers():
    logs = (revealed.simulate_shopping(people=60, drift=drift, steps=40).log for drift in (0, 0.4, 1))
    stable, drifting, fickle = [revealed.consistency(log, method="grid") for log in logs]
    for name in ("icc", "matched", "discriminability"):
        assert stable.scores[name] > drifting.scores[name] > fickle.scores[name]
    assert stable.scores["p_value"] == drifting.scores["p_value"] == 0.001
    assert_at_chance(fickle.scores)
    assert np.ptp(stable.by_gap["correlation"]) < 0.1 < np.ptp(drifting.by_gap["correlation"])


def test_pooling_cannot_fake_agreement():
    log = revealed.simulate_shopping(people=40, sessions=2, drift=1).log
    scores = revealed.consistency(log, reward="satiation").scores
    assert_at_chance(scores)


def test_no_fit_can_tell_whose_sessions_it_has():
    log = revealed.simulate_shopping(people=200).log
    scores = revealed.consistency(log, method="tests.experiments.identity.estimators:ByPosition").scores
    assert_at_chance(scores)


def test_the_command_counts_people_with_one_session(cli, tmp_path):
    log = revealed.simulate_shopping(people=40, sessions=2, sessions_spread=0.8).log
    log.to_frame().to_csv(tmp_path / "log.csv", index=False)
    run = cli("consistency", "log.csv", "--method", "grid", "--out", "out")
    single = (np.diff(log.person_offsets) == 1).sum()
    assert f"single session: {single} of 40 people" in run.out
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert (summary["people"], summary["matched_chance"]) == (40 - single, 1 / (40 - single))
    assert summary["within"] < summary["between"]


def test_a_log_of_single_sessions_is_refused():
    with pytest.raises(ValueError, match="two or more sessions, and this log has 0 among its 30"):
        revealed.consistency(revealed.simulate_shopping(sessions=1).log)
