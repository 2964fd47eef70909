"""Satiation shoppers whose weights vary between sessions."""

import numpy as np

from revealed import fit_shopping, simulate_shopping
from revealed.agents.shopping.satiation import Satiation
from revealed.irl.inference import sample_posterior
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


def test_strong_variation_is_not_explained_by_lapses():
    """Without it, long chains on such cohorts end where three clicks in four are random."""
    log = simulate_shopping(people=24, pages=3, drift=0.9, seed=5).log
    posterior = sample_posterior(Satiation(log.pages), log, max_iterations=32)
    assert posterior.median["lapse"].iloc[0] < 0.1
