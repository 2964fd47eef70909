"""Who is found to choose without noise."""

import numpy as np
import pytest

import revealed
from revealed.agents.planning.decisions import observe
from revealed.agents.planning.planner import Planner
from revealed.irl.planning.likelihood import SharedLikelihood
from revealed.irl.planning.noise import allow_for_no_noise
from revealed.irl.planning.shared import fit_shared
from tests.agents.planning.oracles import log_of, moves_of


def findings(log, task, discount=None):
    """``discount`` stands for one that the shared fit has arrived at."""
    planner = Planner(task)
    likelihood = SharedLikelihood(planner, observe(log, planner))
    shared = fit_shared(likelihood, None)
    if discount:
        shared = shared._replace(estimate=fit_shared(likelihood, discount).estimate)
    return allow_for_no_noise(likelihood, shared, log, 0)[0]


@pytest.mark.parametrize("discount", [None, 0.9999])
def test_optimal_people_who_lapse_are_found_whatever_the_shared_discount(discount):
    cohort = revealed.simulate_planning(agent="optimal", lapse=0.1, people=16, pages=16)
    found = findings(cohort.log, cohort.task, discount)
    assert found.identification.noiseless
    assert found.identification.discount_range[0] < 0.8 < found.identification.discount_range[1]
    assert found.estimate.lapse == pytest.approx(0.1, abs=0.08)  # people's rates are uniform up to 0.2


def test_soft_planners_who_wander_among_ties_are_noisy():
    cohort = revealed.simulate_planning(task="CliffWalking-v1", discount=0.95, steps=40, people=20)
    assert not findings(cohort.log, cohort.task).identification.noiseless


def test_people_who_rarely_leave_are_not_optimal_ones_who_lapse():
    moves = moves_of(("a", "a", 1.0), ("a", None, 0.0), columns=("state", "next", "stay"))
    log = log_of(*(" ".join("a" * length) for length in 1 + np.random.default_rng(0).geometric(0.02, 20)))
    assert not findings(log, revealed.read_moves(moves)).identification.noiseless


def test_people_without_noise_are_found_before_intents_are_sought(monkeypatch):
    """The search assumes noise. Where it took the lack of any for a second intent, intervals held a fifth."""
    monkeypatch.setattr("revealed.irl.planning.intents.IntentSearch.choose", lambda *_: (2, None))
    cohort = revealed.simulate_planning(agent="optimal", people=1, sessions=40, pages=12)
    fit = revealed.fit_planning(cohort.log, cohort.task, discount=0.8)
    assert fit.identification.noiseless
    assert fit.estimate.purposes is None
