"""Scores of intents, against cases that are worked by hand."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy

from revealed.experiments.intent_recovery import score_intents
from revealed.report.intents import intent_scores_report

TRUE = np.repeat([0, 1], [6, 2])
REWARDS = pd.DataFrame({"a": [0.0, 4], "b": [1.0, 1]})


def scored(beliefs, rewards, errors=None):
    return score_intents(TRUE, pd.DataFrame({"chance": np.ravel(beliefs)}), REWARDS, rewards, errors)


def test_the_order_of_intents_and_of_terms_does_not_matter():
    beliefs = np.array([[0.1, 0.9], [0.9, 0.1]])[TRUE]
    beliefs[0], beliefs[1] = [0.9, 0.1], np.nan
    rewards = pd.DataFrame({"b": [1.0, 1], "a": [3.0, 0], "unknown": 9.0})
    scores = scored(beliefs, rewards, 0 * rewards + 0.5)
    assert scores == pytest.approx(
        {
            "intents_found": 2,
            "intents_true": 2,
            "intent_accuracy": 6 / 7,
            "intent_log_loss": -np.log(0.9**6 * 0.1) / 7,
            "intent_accuracy_commonest": 5 / 7,
            "intent_log_loss_commonest": entropy([5, 2]),
            "intent_reward_error": 0.5,
            "intent_reward_error_one_reward": np.hypot(8 / 7, 20 / 7) / 2,
            "intent_coverage": 0.75,
        }
    )
    assert intent_scores_report(scores).checks[0].rows[-1][1:] == ["0.750", "–"]


def test_a_fit_with_one_intent_scores_as_the_baselines():
    scores = score_intents(TRUE, None, REWARDS, pd.DataFrame({"a": [1.0], "b": [1.0]}))
    for name in ("accuracy_commonest", "log_loss_commonest", "reward_error_one_reward"):
        fitted = name.removesuffix("_commonest").removesuffix("_one_reward")
        assert scores[f"intent_{fitted}"] == pytest.approx(scores[f"intent_{name}"])
    assert intent_scores_report(scores).support == "The fit found 1 intent, and the cohort has 2."


def test_a_surplus_intent_joins_the_true_one_that_it_splits():
    scores = scored(np.eye(3)[[2, 2, 2, 2, 0, 0, 1, 1]], pd.DataFrame({"a": [9.0, 4, 0], "b": 1.0}))
    assert [scores[key] for key in ("intents_found", "intent_accuracy", "intent_reward_error")] == [3, 1, 0]


def test_one_true_intent_leaves_only_the_counts():
    scores = score_intents(None, None, REWARDS[:1], REWARDS[:1])
    assert scores == {"intents_found": 1, "intents_true": 1}
    assert not intent_scores_report(scores).support
