"""Where the log cannot tell two rewards apart."""

import numpy as np

from revealed import ShoppingLog, fit_shopping, load_fit


def test_independent_clicks_tie_the_rewards_and_the_intervals_cover_both(tmp_path):
    rng = np.random.default_rng(0)
    clicks = np.concatenate([rng.choice(3, 8, p=each) for each in rng.dirichlet([2, 2, 2], 12)])
    log = ShoppingLog.from_arrays(["a", "b", "c"], clicks, np.full(12, 8), np.arange(12))
    fit = fit_shopping(log)
    assert fit.held_out.tied("satiation", ["browsing"]) == ["browsing"]
    assert "cannot tell" in fit.cautions()[0]
    alone = fit_shopping(log, reward=fit.reward)
    assert (fit.lower <= np.minimum(alone.lower, fit.tie.lower)).all(axis=None)
    assert (fit.upper - fit.lower).mean(axis=None) > (alone.upper - alone.lower).mean(axis=None)
    loaded = load_fit(fit.save(tmp_path))
    assert loaded.lower.equals(fit.lower)
    assert loaded.summary()["tied_with"] == fit.tie.names
