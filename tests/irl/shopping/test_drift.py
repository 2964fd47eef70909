"""Satiation shoppers whose weights vary between sessions."""

import numpy as np

from revealed import fit_shopping, simulate_shopping
from revealed.irl.shopping.baselines import visit_shares


def test_they_are_not_taken_for_browsers_and_their_twin_varies_as_they_do():
    cohort = simulate_shopping(people=40, pages=4, sessions=3, drift=0.8)
    fit = fit_shopping(cohort.log, brief=True)
    assert fit.reward == "satiation"
    assert fit.posterior.hierarchy.slots == 3
    ours, theirs = (
        (each - cohort.truth).abs().mean(axis=None) for each in (fit.weights, visit_shares(cohort.log))
    )
    assert ours < theirs
    real, twin = (
        np.abs(each.session_weights - each.truth.to_numpy().repeat(3, axis=0)).mean()
        for each in (cohort, fit.simulate(400))
    )
    assert 0.7 < twin / real < 1.4  # the real one has an error of 7%, and the fitted spread as much
