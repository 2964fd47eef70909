"""What a user's own shopping estimator returns is matched to the log by name."""

from types import SimpleNamespace
from unittest import mock

import pandas as pd
import pytest

import revealed
from revealed.irl.shopping.baselines import visit_shares
from revealed.irl.shopping.protocol import fit_with

COHORT = revealed.simulate_shopping(people=6)
SHARES = visit_shares(COHORT.log)
SHUFFLED = SHARES.iloc[::-1].sort_index(axis=1)


def fitted(result):
    with mock.patch(
        "revealed.irl.estimators.load_plugin", return_value=SimpleNamespace(fit=lambda *_: result)
    ):
        return fit_with("mine", COHORT.log, COHORT.task, 0)


def as_fit(weights, **bounds):
    return revealed.ShoppingFit(method="mine", weights=weights, converged=True, stop_reason="done", **bounds)


@pytest.mark.parametrize("result", [SHUFFLED, dict(SHUFFLED), SHARES.to_numpy() * 3, as_fit(SHUFFLED * 3)])
def test_weights_come_back_in_the_logs_order_and_sum_to_one(result):
    pd.testing.assert_frame_equal(fitted(result).weights, SHARES)


def test_bounds_follow_the_weights():
    fit = fitted(as_fit(SHUFFLED * 2, lower=SHARES, upper=SHUFFLED.iloc[:, ::-1] * 4))
    pd.testing.assert_frame_equal(fit.lower, SHARES / 2)
    pd.testing.assert_frame_equal(fit.upper, SHARES * 2)


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (SHUFFLED.rename(index=str.upper), "each of log.people once"),
        (as_fit(SHARES.iloc[1:]), "each of log.people once"),
        (as_fit(SHARES.rename(columns={"home": "start"})), "the page 'start'"),
        (as_fit(-SHARES), "not negative"),
        (SHARES.to_numpy().T, "the shape"),
        (object(), "a table of numbers"),
    ],
)
def test_what_cannot_be_matched_is_refused(result, message):
    with pytest.raises(ValueError, match=f"mine returned estimates that cannot be used: .*{message}"):
        fitted(result)
