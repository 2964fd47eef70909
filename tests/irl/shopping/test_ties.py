"""Where the log cannot tell two rewards apart."""

import numpy as np

from revealed import ShoppingLog, fit_shopping, load_fit, simulate_shopping
from revealed.irl.comparison import Comparison
from revealed.irl.shopping import fitting, pooled


def test_independent_clicks_tie_the_rewards_and_the_intervals_cover_both(tmp_path):
    rng = np.random.default_rng(0)
    clicks = np.concatenate([rng.choice(3, 30, p=each) for each in rng.dirichlet([2, 2, 2], 12)])
    log = ShoppingLog.from_arrays(["a", "b", "c"], clicks, np.full(12, 30), np.arange(12))
    fit = fit_shopping(log, brief=True)
    assert fit.held_out.tied("satiation", ["browsing"]) == ["browsing"]
    assert "cannot tell" in fit.cautions()[0]
    one, other = (fit_shopping(log, reward=reward, brief=True) for reward in ("satiation", "browsing"))
    assert fit.lower.equals(np.minimum(one.lower, other.lower))
    assert fit.upper.equals(np.maximum(one.upper, other.upper))
    loaded = load_fit(fit.save(tmp_path))
    assert loaded.lower.equals(fit.lower)
    assert loaded.summary()["tied_with"] == fit.tie.names


def test_planners_keep_the_satiation_reward_in_a_tie_and_their_rules_are_compared_once(
    least_effort, monkeypatch
):
    log, calls = simulate_shopping(people=12, pages=3, agent="soft-optimal", rationality=10).log, []
    for module in fitting, pooled:
        monkeypatch.setattr(module, "choose_rules", lambda *_: calls.append(1) or ["soft-optimal"])
    monkeypatch.setattr(Comparison, "tied", lambda _, name, among: ["browsing"] * (name == "satiation"))
    fit = fit_shopping(log)
    assert (fit.rule, fit.tie.names, len(calls)) == ("soft-optimal", ["the browsing reward"], 1)
