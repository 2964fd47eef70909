"""The export to ArviZ: its log-likelihood against quadrature, and ``loo`` against leaving people out."""

import arviz_stats
import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

import revealed
from revealed import Parameter, fit_model, to_arviz
from revealed.agents.population_model import OUTLIER_SHARE
from revealed.irl.inference import tuning
from tests.irl.inference.coins import Coin, toss

RNG = np.random.default_rng(0)
LOG = toss(RNG.normal(0, 0.6, (20, 1)), 40, RNG, habit=1.0)


class NoHabit(Coin):
    parameters = (*Coin.parameters[:2], Parameter("habit", 0.0, shared=True, width=1e-3))


@pytest.fixture(scope="module")
def fit():
    return fit_model(Coin(), LOG, max_iterations=200)


@pytest.fixture(scope="module")
def exported(fit):
    return to_arviz(fit)


def test_each_parameter_is_a_variable_on_its_own_scale(fit, exported):
    population = fit.population.set_index("parameter")
    for name in fit.model.names:
        assert exported.posterior[name].median().item() == pytest.approx(population["estimate"][name])
    assert exported.posterior["bias_spread"].median().item() == pytest.approx(population["spread"]["bias"])
    assert "habit_spread" not in exported.posterior
    assert exported.sample_stats["diverging"].shape == exported.posterior["bias"].shape


def test_the_flags_are_the_divergences_that_were_counted(monkeypatch):
    monkeypatch.setattr(tuning, "MAX_DELTA_ENERGY", 0.5)
    fit = fit_model(Coin(), LOG, max_iterations=30)
    flags = to_arviz(fit, log_likelihood=False).sample_stats["diverging"]
    assert flags.dtype == bool
    assert flags.sum().item() == fit.convergence.divergences > 0


def test_a_persons_log_likelihood_has_their_own_parameters_integrated_out(exported):
    model, grid, prior = Coin(), np.linspace(-6, 6, 1201), Coin.parameters[0]
    likelihood, gaps = model.likelihood(model.sequences(LOG)), []
    for draw in range(0, 100, 10):
        at = exported.posterior.isel(chain=0, draw=draw)
        positions = np.zeros((len(grid), len(LOG.people), 3))
        positions[..., 0], positions[..., 2] = grid[:, None], at["habit"].item()
        density = (1 - OUTLIER_SHARE) * stats.norm.pdf(grid, at["bias"].item(), at["bias_spread"].item())
        density += OUTLIER_SHARE * stats.norm.pdf(grid, 0, np.sqrt(prior.width**2 + 2 * prior.spread**2))
        exact = logsumexp(likelihood(positions)[0], axis=0, b=0.01 * density[:, None])
        gaps.append(exported.log_likelihood["choices"].values[0, draw] - exact)
    assert np.abs(gaps).mean() < 0.05  # the error of 256 importance draws


def test_loo_is_what_leaving_a_person_out_gives_and_compare_finds_the_true_model(exported):
    loo = arviz_stats.loo(exported, pointwise=True)
    assert loo.pareto_k.max() < 0.7
    out = np.arange(len(LOG.people)) == loo.pareto_k.values.argmax()
    without = fit_model(Coin(), LOG.select_people(~out), max_iterations=200)
    assert loo.elpd_i.values[out] == pytest.approx(without.evidence(LOG.select_people(out)).values, abs=0.3)
    rival = to_arviz(fit_model(NoHabit(), LOG, max_iterations=200))
    assert arviz_stats.compare({"none": rival, "habit": exported}).index[0] == "habit"


def test_a_saved_fit_needs_its_log_again_and_pages_may_have_any_name(tmp_path):
    log = revealed.simulate_shopping(people=6, pages=3).log.to_frame()
    log["page"] = log["page"].map(dict(zip(log["page"].unique(), ["a/b", "draw", "lapse"], strict=True)))
    fit = revealed.fit_shopping(log, reward="satiation", brief=True)
    loaded = revealed.load_fit(fit.save(tmp_path))
    assert set(to_arviz(loaded).children) == {"posterior", "sample_stats"}
    again = to_arviz(loaded, people=True, log=log)
    assert again.equals(to_arviz(fit, people=True))
    assert {"a_b", "draw_", "lapse", "lapse_", "rationality_person"} <= set(again.posterior)
    with pytest.raises(ValueError, match="other people or sessions"):
        to_arviz(loaded, log=log[1:])
