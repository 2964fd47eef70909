"""The standard tasks' models, against their papers' equations worked by hand."""

import numpy as np
import pytest

import revealed


def prepared(task, name, **values):
    learner = revealed.simulate_belief(task=task, agent=name, people=1, steps=2).agent.model.learner
    vars(learner).update(values)
    learner.prepare()
    learner.start()
    return learner


def preferences(learner):
    return [learner.choose(action) for action in range(learner.actions)]


def test_a_punished_cue_holds_back_going():
    learner = prepared(
        "go-nogo", "pavlovian", learning_rate=0.5, sensitivity=4, go_bias=0.3, pavlovian_bias=0.6
    )
    learner.update(0, 0, -10)
    assert preferences(learner) == pytest.approx([-2, 0.3 + 0.6 * -2])


def test_outcome_representation_learning():
    weights = {"frequency_weight": 2, "perseverance_weight": 3, "perseverance_decay": 1}
    learner = prepared("iowa", "orl", gain_rate=0.5, loss_rate=0.3, **weights)
    learner.update(1, 0, -200)
    other = 2 * 0.5 / 3
    assert preferences(learner) == pytest.approx([other, 0.3 * -2 + 2 * -0.3 + 3 / 2, other, other])


@pytest.mark.parametrize(("name", "expected"), [("pvl-delta", [-2, 0.25]), ("pvl-decay", [-2, 0.5])])
def test_prospect_valence_learning(name, expected):
    learner = prepared(
        "iowa", name, learning_rate=0.5, retention=0.5, curvature=0.5, loss_aversion=2, rationality=1
    )
    learner.update(0, 0, -400)
    learner.update(1, 1, 25)
    assert preferences(learner) == pytest.approx([*expected, 0, 0])


def test_a_symbols_value_carries_into_a_new_pair():
    learner = prepared("selection", "gain-loss-q", gain_rate=0.4, loss_rate=0.2, rationality=10)
    pairs = revealed.simulate_belief(task="selection", people=1).log.table["stimulus"].cat.categories
    for pair, action, won in ("12", 1, 1), ("34", 0, 0):
        learner.stimulus = pairs.get_loc(pair)
        learner.update(action, won, won)
    learner.stimulus = pairs.get_loc("41")
    assert preferences(learner) == pytest.approx([7, 4])


@pytest.mark.parametrize("swapped", [0, 1])
@pytest.mark.parametrize(("name", "stays"), [("model-free", True), ("model-based", False)])
def test_pay_after_a_rare_trip_parts_planners_from_others_under_either_pairing(name, stays, swapped):
    values = {"learning_rate": 0.5, "rationality": 1, "second_rationality": 1, "stickiness": 0}
    learner = prepared("two-step", name, **values, **{"eligibility": 1} if stays else {})
    for _ in range(3):  # common trips, whose second stage is missed
        learner.update(0, 2 + swapped, 0)
        learner.miss()
    assert preferences(learner) == [0.5, 0.5]
    learner.update(0, 3 - swapped, 0)
    learner.update(1, 1, 1)
    assert preferences(learner) == pytest.approx([0.75, 0.5] if stays else [0.575, 0.675])


@pytest.mark.parametrize("loss", [-4, 4])
def test_prospect_theory(loss):
    learner = prepared(
        "risk", "prospect", curvature=0.5, loss_aversion=2, rationality=3, gain=25, loss=loss, cert=-1
    )
    assert preferences(learner) == pytest.approx([3 * -2, 3 * (5 - 2 * 2) / 2])


@pytest.mark.parametrize(
    ("name", "kept"),
    [("hyperbolic", 1 / 5), ("exponential", np.exp(-4)), ("constant-sensitivity", np.exp(-2))],
)
def test_discounting(name, kept):
    offer = {"amount_sooner": 10, "delay_sooner": 0, "amount_later": 30, "delay_later": 40}
    own = {"time_sensitivity": 0.5} if name == "constant-sensitivity" else {}
    learner = prepared("discounting", name, discount_rate=0.1, rationality=1, **offer, **own)
    assert preferences(learner) == pytest.approx([10, 30 * kept])
